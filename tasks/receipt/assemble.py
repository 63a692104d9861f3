"""Put a receipt together. `evaluate` and `run` both end here."""

from collections import Counter
from collections.abc import Iterator, Sequence

from contextsafe.contracts import VERSION
from contextsafe.contracts.base import Contract
from contextsafe.contracts.canonical import digest
from contextsafe.contracts.divergence import Divergence
from contextsafe.contracts.outcomes import STATUSES
from contextsafe.contracts.receipt import (
    LIMITATIONS,
    Envelope,
    Hashes,
    Inputs,
    Loosening,
    Payload,
    Receipt,
    Relaxation,
    Relaxations,
    Scope,
)
from contextsafe.contracts.rulebook import Results
from contextsafe.importers.streams import Source
from contextsafe.tasks.engine.job import BuildJob


class Provenance(Contract):
    """What a receipt says of its run, apart from the outcomes."""

    scope: Scope
    inputs: Inputs
    settings: tuple[Relaxation, ...] = ()


def assemble(
    provenance: Provenance,
    rule_set_sha256: str,
    outcomes: Results,
    divergence: Divergence,
) -> Receipt:
    results = outcomes.results
    tally = Counter(result.status for result in results)
    payload = Payload(
        runner_version=VERSION,
        scope=provenance.scope,
        limitations=LIMITATIONS,
        hashes=Hashes(
            input_sha256=provenance.inputs.digest(),
            rule_set_sha256=rule_set_sha256,
            result_sha256=digest([result.model_dump(mode="json") for result in results]),
        ),
        inputs=provenance.inputs,
        relaxations=Relaxations(settings=provenance.settings, counts=outcomes.counts),
        summary={status: tally[status] for status in STATUSES},
        results=results,
        divergence=divergence,
    )
    return Receipt(envelope=Envelope(), payload=payload, payload_sha256=payload.digest())


def evidence_digests(exports: dict[str, list[Source]]) -> dict[str, str]:
    """Each boundary's evidence, whatever the names, order or copies of its files."""
    return {boundary: digest(sorted({file.sha256 for file in files})) for boundary, files in exports.items()}


def provenance_of(job: BuildJob, evidence: dict[str, str]) -> Provenance:
    workspace, pathway, pack = job.workspace, job.workspace.pathway, job.workspace.pack
    # Paths and labels change no outcome, so they are not settings.
    unhashed = {"files", "mapping", "system"}
    boundaries = [(name, pathway.boundary(name).model_dump(exclude=unhashed)) for name in pathway.boundaries]
    return Provenance(
        scope=Scope(
            pathway=pathway.name,
            as_of=pathway.as_of,
            pack_id=pack.header.pack_id,
            pack_version=pack.header.version,
            pack_approval="declared" if job.pack_is_approved else "unapproved",
            cases=tuple(case.case_id for case in pack.cases),
            controls=tuple(case.case_id for case in pack.cases if case.control),
            systems={name: boundary.system for name, boundary in pathway.boundaries.items() if boundary.system},
        ),
        inputs=Inputs(
            evidence=evidence,
            mappings={name: profile.digest() for name, profile in workspace.profiles.items()},
            pack=pack.digest(),
            settings=digest([pathway.as_of, pathway.patients, boundaries, job.since]),
            plan=job.plan.digest() if job.plan else None,
        ),
        settings=tuple(_relaxations(job)),
    )


def _relaxations(job: BuildJob) -> Iterator[Relaxation]:
    workspace, since = job.workspace, job.since
    if since:
        yield Relaxation(checkpoint=None, setting="since", values=(since.isoformat(),))
    for name, boundary in workspace.pathway.boundaries.items():
        profile = workspace.profiles.get(name)
        loosened: dict[Loosening, Sequence[str]] = {
            "may_omit": sorted(set(boundary.may_omit)),
            "messages": sorted(f"{kind}: {entry}" for kind, own in boundary.messages.items() for entry in own.may_omit),
            "other_patients": ["skip"] * (boundary.other_patients == "skip"),
            "allow_production_flag": ["true"] * boundary.allow_production_flag,
            "message_types": boundary.message_types,
            "sightings": ["latest"] * (boundary.sightings == "latest"),
            "mapping": sorted({row.source.concept for row in profile.rows}) if profile else [],
        }
        yield from (
            Relaxation(checkpoint=name, setting=key, values=tuple(values)) for key, values in loosened.items() if values
        )
