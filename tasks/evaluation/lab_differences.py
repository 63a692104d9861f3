"""Compare a result with what the lab table implies."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from contextsafe.contracts.lab_table import ExpectedResult
from contextsafe.contracts.observations import Observation
from contextsafe.contracts.outcomes import FailReason
from contextsafe.contracts.terminology import fold_unit
from contextsafe.contracts.values import Bounds, LabResult, same_number
from contextsafe.tasks.evaluation.differences import WHOLE, Difference

_SATISFIES = {"N": (None, "N"), "H": ("H", "HH", "HU"), "L": ("L", "LL", "LU")}


def lab_differences(lab: ExpectedResult, observation: Observation, *, has_room_for_range: bool) -> Iterator[Difference]:
    expected, seen = lab.result, observation.value
    assert isinstance(seen, LabResult)
    unreadable = observation.unreadable or ()
    local = {token.facet for token in observation.unbound or ()}

    def changed(facet: str, reason: FailReason, got: str) -> Difference:
        return Difference(
            facet,
            "escaped_components" if "^" in got else "semantic_mismatch" if facet in local else reason,
            got,
        )

    if observation.state:
        yield Difference("value", "value_cleared", "")
        return
    if seen.value is None and "value" not in unreadable:
        yield Difference(WHOLE, "value_dropped")
        return
    if seen.analyte != expected.analyte:
        yield changed("analyte", "analyte_changed", seen.analyte or "")
    if not same_number(seen.value, expected.value):
        yield Difference("value", "value_changed", _plain(seen.value))
    if seen.unit is None:
        yield Difference("unit", "unit_missing")
    elif fold_unit(seen.unit) != fold_unit(expected.unit or ""):
        yield changed("unit", "unit_changed", seen.unit)
    if seen.specimen_id not in (None, expected.specimen_id):
        yield Difference("specimen", "wrong_specimen", seen.specimen_id)
    shows_none = not seen.ranges and "range" not in unreadable
    if "flag" in lab.accepts and shows_none and has_room_for_range and _warns(seen.flag, expected.flag):
        return
    if "range" not in unreadable:
        yield from _range_differences(lab, seen)
    if not flag_satisfies(seen.flag, expected.flag):
        kind: FailReason = "flagged_normal" if seen.flag == "N" else "flag_changed"
        yield changed("flag", kind, seen.flag) if seen.flag else Difference("flag", "flag_missing")


def flag_satisfies(seen: str | None, expected: str | None) -> bool:
    return seen in _SATISFIES.get(expected or "", (expected,))


def _warns(flag: str | None, expected: str | None) -> bool:
    """Whether a flag on a result with no range draws the eye, and not in the wrong direction."""
    return flag in ("A", "AA") or (expected != "N" and flag in _SATISFIES.get(expected or "", ()))


def _range_differences(lab: ExpectedResult, seen: LabResult) -> Iterator[Difference]:
    accepted = [lab.result.ranges, lab.dual if "dual" in lab.accepts else ()]
    said = " ".join(sorted(f"{_plain(bounds.low)}..{_plain(bounds.high)}" for bounds in seen.ranges))
    if not seen.ranges:
        yield Difference("range", "range_missing")
    elif not any(_same_ranges(seen.ranges, ranges) for ranges in accepted):
        is_another = any(_same_ranges(seen.ranges, [bounds]) for bounds in lab.other_contexts)
        yield Difference("range", "range_for_other_context" if is_another else "range_changed", said)
    elif units := {fold_unit(b.range_unit) for b in seen.ranges if b.range_unit} - {fold_unit(lab.result.unit or "")}:
        yield Difference("range", "range_unit_changed", min(units))


def _same_ranges(seen: Sequence[Bounds], expected: Sequence[Bounds]) -> bool:
    return len(seen) == len(expected) and all(any(_same_bounds(got, wanted) for got in seen) for wanted in expected)


def _same_bounds(seen: Bounds, expected: Bounds) -> bool:
    """What a source does not state about a bound is not held against it."""
    stated = [
        (getattr(seen, name), getattr(expected, name)) for name in ("low_inclusive", "high_inclusive", "range_for")
    ]
    return seen.same_numbers(expected) and all(got == wanted for got, wanted in stated if None not in (got, wanted))


def _plain(number: str | None) -> str:
    return f"{Decimal(number).normalize():f}" if number and number[0] not in "<>" else number or ""
