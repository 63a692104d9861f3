"""What a boundary carries of all that the pack declares, and so what `may_omit` would have to list."""

from collections.abc import Iterator

from contextsafe.contracts.observations import ObservationSet
from contextsafe.contracts.pathway import WITHOUT_ORDERS
from contextsafe.contracts.rulebook import Rulebook, Station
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
    seen = {each.concept for each in observed.observations if each.value.value or presence(each.value) != "absent"}
    return [concept for concept in CONCEPTS if concept in seen]


def carried_entries(observed: ObservationSet) -> set[str]:
    return {entry for each in observed.observations for entry, _ in _entries(each.concept, each.value)}


def suggest_omissions(observed: ObservationSet, rulebook: Rulebook, station: Station) -> list[str]:
    """Only what no patient has here. What some patients lack is a finding."""
    sighted = {each.case_id for each in observed.sightings or ()}
    present = carried_entries(observed)
    declared = {
        pair: None
        for each in rulebook.expectations
        if each.case_id in sighted and each.expected and presence(each.expected) != "absent"
        for concept in CONCEPTS
        if concept == each.concept and concept not in station.must_not_carry
        for pair in _entries(concept, each.expected)
    }
    lacking = [entry for entry, parent in declared if entry not in present and (not parent or parent in present)]
    without_orders = {case.case_id for case in rulebook.cases if not case.orders}
    if sighted and without_orders and sighted.isdisjoint(without_orders):
        lacking.append(WITHOUT_ORDERS)
    return [] if "patient" in station.must_not_carry else [entry for entry in lacking if entry not in station.may_omit]
