"""What `validate` and `evaluate` share: one case, its observations and a rule set, with no pathway."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from contextsafe.contracts.canonical import digest
from contextsafe.contracts.case import Case
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.observations import Observation, ObservationSet, Sighting
from contextsafe.contracts.receipt import Inputs, Receipt, Scope
from contextsafe.contracts.rulebook import Rulebook
from contextsafe.contracts.rules import RuleSet
from contextsafe.pipeline.options import path_option
from contextsafe.tasks.divergence.origins import find_divergence
from contextsafe.tasks.engine.documents import read_document
from contextsafe.tasks.evaluation.evaluate import evaluate
from contextsafe.tasks.receipt.assemble import Provenance, assemble
from contextsafe.tasks.rules.expand import rulebook_for


def single_case_options(command: Any) -> Any:
    command = path_option("--rules", "A rule set.")(command)
    command = path_option("--observations", "An observation set. Give one for each boundary.", multiple=True)(command)
    return path_option("--case", "The test patient.")(command)


@dataclass(frozen=True)
class SingleCase:
    """`found` is every observation and sighting of the sets. `rule_set_sha256` leaves out the defaults."""

    case: Case
    sets: list[ObservationSet]
    found: list[Observation | Sighting]
    rulebook: Rulebook
    rule_set_sha256: str
    as_of: date | None

    @classmethod
    def read(cls, case_file: Path, set_files: tuple[Path, ...], rules_file: Path, as_of: date | None) -> "SingleCase":
        """Without `as_of`, any value whose period has an end is taken as ended, unless a rule expects it."""
        sets = [read_document(path, ObservationSet) for path in set_files]
        case, rule_set = read_document(case_file, Case), read_document(rules_file, RuleSet)
        found: list[Observation | Sighting] = []
        for observed in sets:
            found += [*observed.observations, *(observed.sightings or ())]
        if any(item.case_id != case.case_id for item in found):
            mend = "Give the case that it is of."
            raise Refusal("case_mismatch", "observations", "an observation is of another case", mend)
        periods = (getattr(rule.expected, "period", None) for rule in rule_set.rules)
        ends = [date.fromisoformat(f"{period.end}-01-01"[:10]) for period in periods if period and period.end]
        day = as_of or min(ends, default=date.max)
        rulebook = rulebook_for(case, rule_set.rules, [item.checkpoint for item in found], day)
        return cls(case, sets, found, rulebook, digest(rule_set.model_dump(mode="json", exclude_unset=True)), as_of)

    def receipt(self) -> Receipt:
        evidence: dict[str, list[str]] = defaultdict(list)
        mappings: dict[str, set[str]] = defaultdict(set)
        for item in self.found:
            evidence[item.checkpoint].append(item.digest())
            if isinstance(item, Observation):
                mappings[item.checkpoint].add(item.mapping.profile_sha256 or item.mapping.mapping_version)
        inputs = Inputs(
            evidence={boundary: digest(sorted(digests)) for boundary, digests in evidence.items()},
            mappings={boundary: digest(sorted(names)) for boundary, names in mappings.items()},
            pack=digest([self.case.digest(), self.rule_set_sha256]),
            settings=digest(self.as_of),
        )
        provenance = Provenance(scope=Scope(cases=(self.case.case_id,), as_of=self.as_of), inputs=inputs)
        results = evaluate(self.rulebook, self.sets)
        divergence = find_divergence(self.rulebook.follows, results.results)
        return assemble(provenance, self.rule_set_sha256, results, divergence)
