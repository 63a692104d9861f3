"""What a boundary carries of all that the pack declares, and so what `may_omit` would have to list."""

from collections.abc import Iterator
from typing import cast

from contextsafe.contracts.observations import ObservationSet
from contextsafe.contracts.pathway import WITHOUT_ORDERS
from contextsafe.contracts.rulebook import JudgedBoundary, Rulebook
from contextsafe.contracts.values import CONCEPTS, FACETS, LAB, SEX, Concept, RecordedSex, Value, presence


def _entries(concept: Concept, value: Value) -> Iterator[tuple[str, str]]:
    """The `may_omit` entries that a value has no need of, each with the entry that it is a part of."""
    whole: str = concept
    yield concept, ""
    if isinstance(value, RecordedSex) and value.context:
        whole = f"{SEX}.{value.context}"
        yield whole, concept
    for facet in FACETS[concept]:
        if facet != "context" and getattr(value, "ranges" if concept == LAB and facet == "range" else facet, None):
            yield f"{whole}.{facet}", whole


def carried_concepts(observed: ObservationSet) -> list[Concept]:
    carried = {seen.concept for seen in observed.observations if presence(seen.value) != "absent"}
    return [concept for concept in CONCEPTS if concept in carried]


def carried_entries(observed: ObservationSet) -> set[str]:
    """All that the boundary carries, in the words of `may_omit`."""
    return {entry for seen in observed.observations for entry, _ in _entries(seen.concept, seen.value)}


def suggest_omissions(observed: ObservationSet, rulebook: Rulebook, boundary: JudgedBoundary) -> list[str]:
    """Only what no patient has here. What some patients lack is a finding."""
    sighted = {sighting.case_id for sighting in observed.sightings or ()}
    present = carried_entries(observed)
    declared: dict[str, str] = {}
    for expectation in rulebook.expectations:
        concept, value = expectation.concept, expectation.expected
        is_due = expectation.case_id in sighted and concept not in boundary.must_not_carry
        if is_due and value and presence(value) != "absent":
            declared.update(_entries(cast(Concept, concept), value))
    lacking = [
        entry for entry, parent in declared.items() if entry not in present and (not parent or parent in present)
    ]
    without_orders = {case.case_id for case in rulebook.cases if not case.orders}
    if sighted and without_orders and sighted.isdisjoint(without_orders):
        lacking.append(WITHOUT_ORDERS)
    return (
        [] if "patient" in boundary.must_not_carry else [entry for entry in lacking if entry not in boundary.may_omit]
    )
