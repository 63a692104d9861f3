"""Suggest mapping rows for a boundary's local codes."""

from collections.abc import Iterator

from contextsafe.contracts.glossary import Glossary
from contextsafe.contracts.mapping import MappingProfile, MappingRow, RowSource, RowTarget
from contextsafe.contracts.mapping_checks import is_allowed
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
        if not any(seen.unbound for seen in observed.observations) and not any(_test_rows(observed, glossary)):
            break
        rows = [detail.suggested_row for detail in evaluate(rulebook, [observed]).details if detail.suggested_row]
        new = _unanimous([*rows, *_test_rows(observed, glossary)], glossary)
        if not new:
            break
        added += new
        observed = observe(reading, MappingProfile(rows=(*own, *added)), glossary)
    return sorted(added, key=lambda row: (row.source.concept, row.source.carrier or "", row.source.token)), observed


def unbound_codes(observed: ObservationSet, glossary: Glossary) -> dict[str, list[str]]:
    """The codes that nothing explains, by concept and facet."""
    codes: dict[str, set[str]] = {}
    for seen in observed.observations:
        # A field that cannot say X has a fixed list of codes, so none of them is the site's own.
        if not any(seen.carrier in traits.stands_for_x for traits in seen.traits):
            for token in seen.unbound or ():
                codes.setdefault(_label(seen.concept, token.facet), set()).add(token.token)
    for order in (sighting.order for sighting in observed.sightings or () if sighting.order):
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
    agreed = [MappingRow(source=source, target=found.pop()) for source, found in targets.items() if len(found) == 1]
    return [row for row in agreed if is_allowed(row, glossary)]


def _test_rows(observed: ObservationSet, glossary: Glossary) -> Iterator[MappingRow]:
    """A local test code can only be a test that every patient who has it is still waiting for."""
    orders = [(sighting, sighting.order) for sighting in observed.sightings or () if sighting.order]
    sighted = {order.order_id for _, order in orders}
    waiting: dict[str, set[str]] = {}
    for order_id, known in glossary.orders.items():
        if known.test and order_id not in sighted:
            waiting.setdefault(known.case_id, set()).add(known.test)
    candidates: dict[str, set[str]] = {}
    for sighting, order in orders:
        analytes = (getattr(seen.value, "analyte", None) for seen in sighting.observations)
        if order.order_id is None and (code := order.test or next(filter(None, analytes), None)):
            tests = waiting.get(sighting.case_id, set())
            candidates[code] = candidates.get(code, tests) & tests
    for code, tests in candidates.items():
        if len(tests) == 1:
            source = RowSource(concept=LAB, carrier="test", token=code)
            yield MappingRow(source=source, target=RowTarget(concept=LAB, value=min(tests)))
