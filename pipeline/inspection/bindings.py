"""Suggest mapping rows for a boundary's local codes."""

from collections.abc import Iterator

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.glossary import Glossary
from contextsafe.contracts.mapping import MappingProfile, MappingRow, RowSource, RowTarget
from contextsafe.contracts.mapping_checks import check_row
from contextsafe.contracts.observations import ObservationSet
from contextsafe.contracts.readings import Reading
from contextsafe.contracts.rulebook import Rulebook
from contextsafe.contracts.values import LAB, Concept
from contextsafe.tasks.evaluation.evaluate import evaluate
from contextsafe.tasks.mapping.observe import observe

# Binding a test brings its result into view, and with it that result's own local codes.
_ROUNDS = 3


def suggest_rows(
    reading: Reading, profile: MappingProfile | None, glossary: Glossary, rulebook: Rulebook
) -> tuple[list[MappingRow], ObservationSet]:
    """The rows to add, and what would be observed with them."""
    own = profile.rows if profile else ()
    added: list[MappingRow] = []
    observed = observe(reading, profile, glossary)
    for _ in range(_ROUNDS):
        if not any(each.unbound for each in observed.observations) and not any(_test_rows(observed, glossary)):
            break
        rows = [each.suggested_row for each in evaluate(rulebook, [observed]).details if each.suggested_row]
        new = _unanimous([*rows, *_test_rows(observed, glossary)], glossary)
        if not new:
            break
        added += new
        observed = observe(reading, MappingProfile(rows=(*own, *added)), glossary)
    return sorted(added, key=lambda row: (row.source.concept, row.source.carrier or "", row.source.token)), observed


def unbound_codes(observed: ObservationSet, glossary: Glossary) -> dict[str, list[str]]:
    """The codes that nothing explains, by concept and facet."""
    codes: dict[str, set[str]] = {}
    for each in observed.observations:
        for token in each.unbound or ():
            if token.carrier != "Patient.gender":  # FHIR fixes its codes, so `other` is not the site's own.
                codes.setdefault(_label(each.concept, token.facet), set()).add(token.token)
    for order in (each.order for each in observed.sightings or () if each.order):
        if order.test and not order.order_id and not glossary.spelling("test", order.test):
            codes.setdefault(_label(LAB, "test"), set()).add(order.test)
    return {label: sorted(tokens) for label, tokens in sorted(codes.items())}


def _label(concept: Concept, facet: str) -> str:
    return concept if facet == "value" else f"{concept} {facet}"


def _unanimous(rows: list[MappingRow], glossary: Glossary) -> list[MappingRow]:
    """One code for two different values is a loss, and no row can mend it."""
    targets: dict[RowSource, set[RowTarget]] = {}
    for row in rows:
        targets.setdefault(row.source, set()).add(row.target)
    agreed = [MappingRow(source=source, target=each.pop()) for source, each in targets.items() if len(each) == 1]
    return [row for row in agreed if _is_allowed(row, glossary)]


def _is_allowed(row: MappingRow, glossary: Glossary) -> bool:
    try:
        check_row(row, glossary)
    except Refusal:
        return False
    return True


def _test_rows(observed: ObservationSet, glossary: Glossary) -> Iterator[MappingRow]:
    """A local test code can only be a test that every patient who has it is still waiting for."""
    orders = [(each.case_id, each.order) for each in observed.sightings or () if each.order]
    sighted = {order.order_id for _, order in orders}
    waiting: dict[str, set[str]] = {}
    for order_id, known in glossary.orders.items():
        if known.test and order_id not in sighted:
            waiting.setdefault(known.case_id, set()).add(known.test)
    analytes = {each.observation_id: each.value for each in observed.observations}
    candidates: dict[str, set[str]] = {}
    for sighting in (each for each in observed.sightings or () if each.order and each.order.order_id is None):
        results = (getattr(analytes[each], "analyte", None) for each in sighting.observation_ids)
        if code := (sighting.order and sighting.order.test) or next(filter(None, results), None):
            tests = waiting.get(sighting.case_id, set())
            candidates[code] = candidates.get(code, tests) & tests
    for code, tests in candidates.items():
        if len(tests) == 1:
            source = RowSource(concept=LAB, carrier="test", token=code)
            yield MappingRow(source=source, target=RowTarget(concept=LAB, value=min(tests)))
