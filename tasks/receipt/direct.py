"""A receipt without luigi or the store, from the same functions that the tasks call."""

from collections.abc import Sequence
from datetime import date, datetime

from contextsafe.contracts.base import Contract
from contextsafe.contracts.canonical import digest, sha256
from contextsafe.contracts.case import Case
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.observations import Observation, ObservationSet, Sighting
from contextsafe.contracts.readings import Reading
from contextsafe.contracts.receipt import Inputs, Receipt, Scope
from contextsafe.contracts.rulebook import Results, Rulebook
from contextsafe.contracts.rules import RuleSet
from contextsafe.tasks.divergence.origins import find_divergence
from contextsafe.tasks.engine.workspace import Workspace
from contextsafe.tasks.evaluation.evaluate import evaluate
from contextsafe.tasks.mapping.observe import observe
from contextsafe.tasks.receipt.assemble import Provenance, assemble, evidence_digest, provenance_of
from contextsafe.tasks.rules.expand import expand, rulebook_for


def documents_from_readings(
    workspace: Workspace, readings: Sequence[Reading], since: datetime | None = None
) -> dict[str, Contract]:
    """The receipt and every document that it follows from, by their places in a build's folder."""
    rulebook = expand(workspace.pack, workspace.pathway.stations, workspace.pathway.as_of)
    observed = {
        each.checkpoint: observe(each, workspace.profiles.get(each.checkpoint), workspace.glossary) for each in readings
    }
    evidence = {each.checkpoint: evidence_digest(source.sha256 for source in each.sources) for each in readings}
    provenance = provenance_of(workspace, evidence, since)
    outcomes, receipt = _judged(provenance, sha256(rulebook.to_bytes()), rulebook, list(observed.values()))
    return {
        **({"compiled-plan.json": workspace.plan} if workspace.plan else {}),
        **{f"boundaries/{each.checkpoint}.json": each for each in readings},
        **{f"mapped/{checkpoint}.json": each for checkpoint, each in observed.items()},
        "rules.json": rulebook,
        "results.json": outcomes,
        "divergence.json": receipt.payload.divergence,
        "receipt.json": receipt,
    }


def checked_rulebook(case: Case, observed: Sequence[ObservationSet], rule_set: RuleSet, as_of: date | None) -> Rulebook:
    """Without `as_of`, any value whose period has an end is taken as ended, unless a rule expects it."""
    found: list[Observation | Sighting] = [each for one in observed for each in one.observations]
    found += [each for one in observed for each in one.sightings or ()]
    if any(each.case_id != case.case_id for each in found):
        raise Refusal(
            "case_mismatch",
            "observations",
            "an observation is of another case",
            "Give the case that it is of.",
        )
    periods = (getattr(rule.expected, "period", None) for rule in rule_set.rules)
    ends = [date.fromisoformat(f"{period.end}-01-01"[:10]) for period in periods if period and period.end]
    return rulebook_for(case, rule_set.rules, [each.checkpoint for each in found], as_of or min(ends, default=date.max))


def receipt_from_rules(
    case: Case, observed: Sequence[ObservationSet], rule_set: RuleSet, as_of: date | None
) -> Receipt:
    rulebook = checked_rulebook(case, observed, rule_set, as_of)
    observations = [each for one in observed for each in one.observations]
    evidence: dict[str, list[str]] = {}
    mappings: dict[str, set[str]] = {}
    for each in observations:
        evidence.setdefault(each.checkpoint, []).append(each.digest())
        mappings.setdefault(each.checkpoint, set()).add(each.mapping.profile_sha256 or each.mapping.mapping_version)
    for sighting in (each for one in observed for each in one.sightings or ()):
        evidence.setdefault(sighting.checkpoint, []).append(sighting.digest())
    inputs = Inputs(
        evidence={checkpoint: digest(sorted(digests)) for checkpoint, digests in evidence.items()},
        mappings={checkpoint: digest(sorted(names)) for checkpoint, names in mappings.items()},
        pack=digest([case.digest(), as_given(rule_set)]),
        settings=digest(as_of),
    )
    provenance = Provenance(scope=Scope(cases=(case.case_id,), as_of=as_of), inputs=inputs)
    _, receipt = _judged(provenance, as_given(rule_set), rulebook, observed)
    return receipt


def as_given(rule_set: RuleSet) -> str:
    """The hash of a rule set without the defaults that reading it fills in."""
    return digest(rule_set.model_dump(mode="json", exclude_unset=True))


def _judged(
    provenance: Provenance,
    rule_set_sha256: str,
    rulebook: Rulebook,
    observed: Sequence[ObservationSet],
) -> tuple[Results, Receipt]:
    outcomes = evaluate(rulebook, observed)
    divergence = find_divergence(rulebook.stations, outcomes.results)
    return outcomes, assemble(provenance, rule_set_sha256, outcomes, divergence)
