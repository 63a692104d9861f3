"""Compare a result with what the lab table implies."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from contextsafe.contracts.lab_table import ExpectedResult
from contextsafe.contracts.observations import Observation
from contextsafe.contracts.outcomes import FailReason
from contextsafe.contracts.readings import UnreadRange
from contextsafe.contracts.terminology import fold_unit
from contextsafe.contracts.values import LAB, Bounds, LabResult, same_number
from contextsafe.tasks.evaluation.check import WHOLE, Outcome
from contextsafe.tasks.evaluation.differences import local_facets
from contextsafe.tasks.evaluation.newest import result_of

_SATISFIES: dict[str | None, tuple[str | None, ...]] = {
    "N": (None, "N"),
    "H": ("H", "HH", "HU"),
    "L": ("L", "LL", "LU"),
}


def lab_differences(lab: ExpectedResult, observation: Observation, age: float | None = None) -> Iterator[Outcome]:
    """A result's number, unit, range and flag are each judged apart. `age` is the patient's, in years."""
    expected, seen, unreadable = lab.result, result_of(observation), observation.unreadable or ()
    if no_number := _without_a_number(observation):
        yield no_number
        return

    if seen.analyte != expected.analyte:
        yield _changed(observation, "analyte", "analyte_changed", seen.analyte or "")
    elif observation.also_says:
        yield Outcome("fail", "text_contradicts_code", "analyte", min(observation.also_says))
    if not same_number(seen.value, expected.value):
        yield Outcome("fail", "value_changed", "value", _plain(seen.value))
    if seen.unit is None:
        yield Outcome("fail", "unit_missing", "unit")
    elif fold_unit(seen.unit) != fold_unit(expected.unit or ""):
        yield _changed(observation, "unit", "unit_changed", seen.unit)
    if seen.specimen_id not in (None, expected.specimen_id):
        yield Outcome("fail", "wrong_specimen", "specimen", seen.specimen_id)
    if not _warns_in_place_of_a_range(lab, observation):
        if observation.unread_range:
            yield from _unread_range_differences(lab, observation.unread_range)
        elif "range" not in unreadable:
            yield from _range_differences(lab, [bounds for bounds in seen.ranges if _is_for(age, bounds)])
        yield from _flag_differences(expected, observation)


def _without_a_number(observation: Observation) -> Outcome | None:
    if observation.state:
        return Outcome("fail", "value_cleared", WHOLE, "")
    if "value" in (observation.unreadable or ()):
        return Outcome("fail", "result_not_reported", WHOLE, "")
    return Outcome("fail", "value_dropped", WHOLE) if observation.value.value is None else None


def flag_satisfies(seen: str | None, expected: str | None) -> bool:
    """An in-range result may have flag N or none. HH and LL satisfy H and L."""
    return seen in _SATISFIES.get(expected, (expected,))


def _changed(observation: Observation, facet: str, reason: FailReason, seen: str) -> Outcome:
    if "^" in seen:
        reason = "escaped_components"
    elif facet in local_facets(observation):
        reason = "semantic_mismatch"
    return Outcome("fail", reason, facet, seen)


def _warns_in_place_of_a_range(lab: ExpectedResult, observation: Observation) -> bool:
    """A table may accept no range, with a flag that draws the eye and not in the wrong direction."""
    seen, expected = result_of(observation), lab.result
    has_room = observation.sighting is not None and observation.sighting.can_carry(LAB, "range")
    shows_no_range = has_room and not seen.ranges and "range" not in (observation.unreadable or ())
    warns = seen.flag in ("A", "AA") or (expected.flag in ("H", "L") and flag_satisfies(seen.flag, expected.flag))
    return "flag" in lab.accepts and shows_no_range and warns


def _flag_differences(expected: LabResult, observation: Observation) -> Iterator[Outcome]:
    flag = result_of(observation).flag
    if flag_satisfies(flag, expected.flag):
        return
    if flag is None:
        yield Outcome("fail", "flag_missing", "flag")
    else:
        yield _changed(observation, "flag", "flagged_normal" if flag == "N" else "flag_changed", flag)


def _is_for(age: float | None, bounds: Bounds) -> bool:
    """A band that ends at 17 takes in all of that year."""
    return age is None or float(bounds.from_age or 0) <= age < float(bounds.to_age or "inf") + 1


def _range_differences(lab: ExpectedResult, seen: Sequence[Bounds]) -> Iterator[Outcome]:
    if not seen:
        yield Outcome("fail", "range_missing", "range")
    elif any(_same_ranges(seen, right) for right in _right_ranges(lab)):
        units = {fold_unit(bounds.range_unit) for bounds in seen if bounds.range_unit}
        if other_units := units - {fold_unit(lab.result.unit or "")}:
            yield Outcome("fail", "range_unit_changed", "range", min(other_units))
    else:
        said = " ".join(sorted(f"{_plain(bounds.low)}..{_plain(bounds.high)}" for bounds in seen))
        is_another = any(_same_ranges(seen, [bounds]) for bounds in lab.other_contexts)
        yield Outcome("fail", "range_for_other_context" if is_another else "range_changed", "range", said)


def _unread_range_differences(lab: ExpectedResult, seen: UnreadRange) -> Iterator[Outcome]:
    """It is right if it begins with the table's range, wrong if it lacks the table's numbers, and else undecided."""
    numbers = {abs(Decimal(number)) for number in seen.numbers}
    has_the_numbers = False
    for right in _right_ranges(lab):
        if _same_ranges(seen.begins_with, right):
            yield from _range_differences(lab, seen.begins_with)
            return
        wanted = {abs(Decimal(bound)) for bounds in right for bound in (bounds.low, bounds.high) if bound}
        has_the_numbers |= wanted <= numbers
    if has_the_numbers:
        yield Outcome("indeterminate", "ambiguous_evidence", "range", "")
    else:
        yield Outcome("fail", "range_changed", "range", "")


def _right_ranges(lab: ExpectedResult) -> list[Sequence[Bounds]]:
    return [ranges for ranges in (lab.result.ranges, lab.dual if "dual" in lab.accepts else ()) if ranges]


def _same_ranges(seen: Sequence[Bounds], expected: Sequence[Bounds]) -> bool:
    return len(seen) == len(expected) and all(any(_same_bounds(got, wanted) for got in seen) for wanted in expected)


def _same_bounds(seen: Bounds, expected: Bounds) -> bool:
    """What a source does not state about a bound is not held against it."""
    for name in ("low_inclusive", "high_inclusive", "range_for"):
        got, wanted = getattr(seen, name), getattr(expected, name)
        if got is not None and wanted is not None and got != wanted:
            return False
    return seen.same_numbers(expected)


def _plain(number: str | None) -> str:
    """One spelling for each number, so that the same failure has the same hash."""
    return f"{Decimal(number).normalize():f}" if number and number[0] not in "<>" else number or ""
