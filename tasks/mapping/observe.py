"""Turn a boundary's reading into an observation set."""

from collections.abc import Sequence
from itertools import count

from contextsafe.contracts.glossary import Glossary
from contextsafe.contracts.mapping import MappingProfile
from contextsafe.contracts.observations import MappingNote, Observation, ObservationSet, SightedOrder, Sighting
from contextsafe.contracts.outcomes import Place
from contextsafe.contracts.readings import (
    ROUTE_MARK,
    VIA,
    AnyRawValue,
    Content,
    OrderKey,
    RawName,
    RawResult,
    RawSighting,
    Reading,
    Undelivered,
    WhenAndWhere,
)
from contextsafe.contracts.values import CONCEPTS, LAB, LabResult, Period, Value, has_ended
from contextsafe.tasks.mapping.code_mapper import CodeMapper

# Not the package's version: an upgrade that maps the same way must give the same results.
_BUILT_IN_MAPPING = "1.0.0"


def observe(reading: Reading, profile: MappingProfile | None, glossary: Glossary) -> ObservationSet:
    """A raw sighting that matches several of the pack's orders becomes a sighting of each."""
    observer = _Observer(reading, profile, glossary)
    sightings = [observer.sighting(raw, order) for raw in reading.sightings for order in observer.orders(raw.content)]
    return ObservationSet.of(sightings, reading)


def _feed_names(feeds: set[str]) -> dict[str, str]:
    """Routes are numbered where one type of message takes several."""
    routes: dict[str, set[str]] = {}
    for feed in feeds:
        name, _, route = feed.partition(ROUTE_MARK)
        routes.setdefault(name.partition(VIA)[0], set()).add(route)
    names = {}
    for feed in feeds:
        name, _, route = feed.partition(ROUTE_MARK)
        own = sorted(routes[name.partition(VIA)[0]])
        names[feed] = name if len(own) == 1 else f"{name} route {own.index(route) + 1}"
    return names


class _Observer:
    def __init__(self, reading: Reading, profile: MappingProfile | None, glossary: Glossary) -> None:
        self._boundary, self._glossary = reading.checkpoint, glossary
        self._traits = {traits.family: traits for traits in reading.traits}
        self._mapper = CodeMapper(profile, glossary)
        stamp = {"profile_sha256": profile.digest(), "profile_version": profile.version} if profile else {}
        self._notes = {
            concept: MappingNote(
                source_concept=concept, target_concept=concept, mapping_version=_BUILT_IN_MAPPING, **stamp
            )
            for concept in CONCEPTS
        }
        orders = glossary.orders.items()
        self._by_test = {(order.case_id, order.test): order_id for order_id, order in orders if order.test}
        self._by_analyte = {(order.case_id, order.analyte): order_id for order_id, order in orders if order.analyte}
        self._numbers = count(1)
        self._feed_names = _feed_names({sighting.content.feed for sighting in reading.sightings})
        has_destinations = any(VIA in sighting.content.feed for sighting in reading.sightings)
        self._unrouted: Undelivered | None = "filtered" if has_destinations else None

    def orders(self, content: Content) -> list[SightedOrder | None]:
        """The pack's orders that a content is about: by id, else by test, else by its results' analytes."""
        return [None] if content.order is None else [*self._matched(content.case_id, content.order, content.values)]

    def _matched(self, case_id: str, key: OrderKey, values: Sequence[AnyRawValue] = ()) -> list[SightedOrder]:
        owner = key.owner or case_id
        test = self._mapper.word(LAB, "test", key.tests) or next(iter(key.tests), None)
        results = (value for value in values if isinstance(value, RawResult))
        analytes = (self._mapper.word(LAB, "analyte", result.analytes or ()) for result in results)
        matched = (
            [order_id for order_id in key.ids if order_id in self._glossary.orders]
            or list(filter(None, [self._by_test.get((owner, test or ""))]))
            or list(filter(None, (self._by_analyte.get((owner, analyte or "")) for analyte in analytes)))
        )
        if not matched:
            return [SightedOrder(owner=key.owner, test=test)]
        named = {self._mapper.word(LAB, "test", (code,)) for code in (*key.tests, *key.also_named)}
        orders = []
        for order_id in dict.fromkeys(matched):
            known = self._glossary.orders[order_id]
            others = sorted(name for name in named if name and known.test not in (None, name))
            order = SightedOrder(
                order_id=order_id,
                owner=known.case_id,
                test=test,
                is_by_number=order_id in key.ids or (None if key.lacks_a_number else False),
                specimen_ids=key.specimens or None,
                other_tests=tuple(others) or None,
            )
            orders.append(order)
        return orders

    def _also_says(self, raw: AnyRawValue, value: Value) -> tuple[str, ...] | None:
        """A result's text names a test, which is right if that test has this analyte."""
        if not isinstance(value, LabResult):
            return raw.also_says
        own = {order.test for order in self._glossary.orders.values() if order.analyte == value.analyte}
        return tuple(test for test in raw.also_says or () if test not in own) or None

    def sighting(self, raw: RawSighting, order: SightedOrder | None) -> Sighting:
        content, traits, place = raw.content, self._traits[raw.content.family], raw.places[0]
        written_id = next(iter(content.order.ids), None) if content.order else None
        order_id = order.order_id or written_id if order else None
        uses_of_the_name_to_use = ("usual",) if self._has_a_usual_name(content) else ("usual", "customary")
        observations: list[Observation] = []
        other_names: list[Observation] = []
        for raw_value in content.values:
            value, unbound = self._mapper.value(raw_value, content, traits, order_id)
            is_other_name = isinstance(raw_value, RawName) and raw_value.use not in uses_of_the_name_to_use
            if isinstance(raw_value, RawName) and not is_other_name:
                value = value.model_copy(update={"use": "usual"})
            observation = Observation(
                observation_id=f"OBS-{next(self._numbers):04}",
                case_id=content.case_id,
                checkpoint=self._boundary,
                concept=raw_value.concept,
                value=value,
                evidence=Place(
                    source_sha256=place.source_sha256, source_pointer=place.source_pointer + raw_value.field
                ),
                mapping=self._notes[raw_value.concept],
                carrier=raw_value.carrier,
                state=raw_value.state,
                unreadable=raw_value.unreadable,
                unbound=unbound or None,
                also_says=self._also_says(raw_value, value),
                unread_range=raw_value.unread_range if isinstance(raw_value, RawResult) else None,
            )
            (other_names if is_other_name else observations).append(observation)
        beside = (order.order_id for key in content.sent_with for order in self._matched(content.case_id, key))
        return Sighting(
            case_id=content.case_id,
            checkpoint=self._boundary,
            family=content.family,
            kind=self._feed_names[content.feed],
            carries=content.carries,
            order=order,
            merged_with=content.merged_with,
            observation_ids=tuple(observation.observation_id for observation in observations),
            other_names=tuple(other_names),
            update=content.update,
            sent_with=tuple(filter(None, beside)) or None,
            is_void=content.is_void or None,
            undelivered=self._unrouted if content.undelivered == "unrouted" else content.undelivered,
            mentions=content.mentions or None,
            **{name: getattr(raw, name) for name in WhenAndWhere.model_fields},
        ).holding(observations, traits)

    def _has_a_usual_name(self, content: Content) -> bool:
        """A customary name, which is v2's type D, is the name to use only where there is no current usual one."""
        usual = [name for name in content.values if isinstance(name, RawName) and name.use == "usual" and name.written]
        return any(not has_ended(Period(end=name.end), self._glossary.as_of) for name in usual)
