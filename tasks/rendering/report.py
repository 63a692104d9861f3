"""What the team's reports are made from: the receipt, and the values and file names that it leaves out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import NamedTuple

from contextsafe.contracts.build import Sources
from contextsafe.contracts.divergence import Finding
from contextsafe.contracts.mapping import MappingRow
from contextsafe.contracts.outcomes import Reason
from contextsafe.contracts.receipt import Receipt
from contextsafe.contracts.rulebook import Detail, SeenValue
from contextsafe.contracts.values import Value
from contextsafe.tasks.rendering.language import N_, _
from contextsafe.tasks.rendering.reasons import WORDINGS
from contextsafe.tasks.rendering.values import FACET_NAMES, ROUTINE_FACETS, facets, mention_words

# For these reasons the record itself is what was seen.
_RECORDS: dict[Reason, str] = {
    "disclosed": N_("a record of this patient"),
    "records_merged": N_("a record that bears two patients' identifiers"),
    "wrong_patient": N_("an order under another patient"),
    "wrong_order": N_("a result under another order"),
    "message_rejected": N_("a message that was rejected"),
    "test_changed": N_("another test, or none"),
    "wrong_specimen": N_("another specimen"),
    "order_cancelled": N_("a cancellation"),
    "legal_name_changed": N_("another name"),
}


class ShownFacet(NamedTuple):
    """One facet on one side of a comparison. The value itself has no label."""

    label: str
    text: str
    at_fault: bool


class FieldLocation(NamedTuple):
    file: str
    pointer: str
    carrier: str | None


class Mismatch(NamedTuple):
    """An expected value beside one that was seen, and the places where that one stood."""

    item: str | None
    expected: list[ShownFacet]
    seen: list[ShownFacet]
    places: list[FieldLocation]
    affected: int
    judged: int


@dataclass(frozen=True)
class Report:
    """`accepted` gives the last day of each finding's accepted risk."""

    build: str
    receipt: Receipt
    details: Sequence[Detail]
    sources: Sources
    accepted: Mapping[str, date] = field(default_factory=dict)

    @cached_property
    def _details(self) -> dict[tuple[str, str, str], list[Detail]]:
        found: dict[tuple[str, str, str], list[Detail]] = {}
        for detail in self.details:
            found.setdefault((detail.case_id, detail.checkpoint, detail.concept), []).append(detail)
        return found

    @cached_property
    def _paths(self) -> dict[tuple[str, str], str]:
        boundaries = self.sources.boundaries.items()
        return {(name, file.sha256): file.path for name, files in boundaries for file in reversed(files)}

    def details_of(self, finding: Finding) -> list[Detail]:
        there = self._details.get((finding.case_id, finding.checkpoint, finding.concept), [])
        return [detail for detail in there if detail.reason in finding.reasons]

    def suggested_rows(self, findings: Sequence[Finding]) -> list[MappingRow]:
        rows = (detail.suggested_row for finding in findings for detail in self.details_of(finding))
        return list(dict.fromkeys(row for row in rows if row))

    def mismatches(self, finding: Finding) -> list[Mismatch]:
        """One value can be wrong in several ways. It is shown once, with each faulty part marked."""
        alike: dict[tuple[object, ...], list[tuple[Detail, SeenValue | None]]] = {}
        for detail in self.details_of(finding):
            for seen in detail.seen or [None]:
                key = detail.item, detail.expected or detail.expected_words, seen and (seen.value or seen.mention)
                alike.setdefault(key, []).append((detail, seen))
        return [self._mismatch(pairs) for pairs in alike.values()]

    def _mismatch(self, pairs: list[tuple[Detail, SeenValue | None]]) -> Mismatch:
        first, first_seen = pairs[0]
        reasons = [detail.reason for detail, _seen in pairs]
        got: Value | str | None = first_seen.value if first_seen else None
        if first_seen and first_seen.mention:
            got = mention_words(first_seen.mention)
        places = []
        for _detail, seen in pairs:
            if seen:
                file = self._paths.get((first.checkpoint, seen.evidence.source_sha256), "")
                places.append(FieldLocation(file, seen.evidence.source_pointer, seen.carrier))
        return Mismatch(
            first.item,
            *side_by_side(first.expected or first.expected_words, got, reasons),
            places=list(dict.fromkeys(places)),
            affected=max(detail.sightings_affected for detail, _seen in pairs),
            judged=max(detail.sightings_judged for detail, _seen in pairs),
        )


def side_by_side(
    expected: Value | str | None, seen: Value | str | None, reasons: Sequence[Reason]
) -> tuple[list[ShownFacet], list[ShownFacet]]:
    """The facets to show of each value. Reasons decide which are faulty, as unequal text (5.0, 5.00) may be right."""
    wanted = facets(expected) if expected and "disclosed" not in reasons else {"value": _("nothing")}
    is_unnamed = "legal_name_changed" in reasons and not getattr(
        seen, "value", seen
    )  # Only the pack's names are taken.
    got = facets(seen) if seen and not is_unnamed else {"value": _(_RECORDS.get(reasons[0], N_("nothing")))}
    if "value_cleared" in reasons:
        got = {"value": _("cleared")}
    faulty = {wording.facet for reason, wording in WORDINGS.items() if reason in reasons}
    if None in faulty:
        faulty |= {name for name in got if wanted.get(name, got[name]) != got[name]}
    names = ["value", *(name for name in FACET_NAMES if name in faulty or name not in ROUTINE_FACETS)]

    def side(parts: dict[str, str]) -> list[ShownFacet]:
        return [
            ShownFacet(_(FACET_NAMES[name]) if name != "value" else "", parts.get(name) or _("none"), name in faulty)
            for name in names
            if name in parts or name in faulty
        ]

    return side(wanted), side(got)


def in_one_line(parts: list[ShownFacet]) -> str:
    return ", ".join(f"{part.label}: {part.text}" if part.label else part.text for part in parts)
