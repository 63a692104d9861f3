"""What the team's reports are made from: the receipt, and the values and file names that it leaves out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from contextsafe.contracts.build import Sources
from contextsafe.contracts.divergence import Finding
from contextsafe.contracts.receipt import Receipt
from contextsafe.contracts.rulebook import Detail
from contextsafe.contracts.values import Value


@dataclass(frozen=True)
class Report:
    build: str
    receipt: Receipt
    details: Sequence[Detail]
    sources: Sources
    accepted: Mapping[str, date] = field(default_factory=dict)

    def rows(self, finding: Finding) -> Iterator[tuple[str, str, str, str]]:
        """Expected value, seen value, file and field."""
        about = (finding.case_id, finding.checkpoint, finding.concept)
        for detail in self.details:
            if (
                detail.case_id,
                detail.checkpoint,
                detail.concept,
            ) == about and detail.reason in finding.reasons:
                for seen in detail.seen:
                    path = self.sources.path_of(detail.checkpoint, seen.evidence.source_sha256) or ""
                    yield _shown(detail.expected), _shown(seen.value), path, seen.evidence.source_pointer


def _shown(value: Value | None) -> str:
    return ", ".join(f"{facet}: {part}" for facet, part in value.to_data().items()) if value else "nothing"
