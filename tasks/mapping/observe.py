"""Turn a boundary's reading into an observation set."""

from itertools import count

from contextsafe.contracts.glossary import Glossary
from contextsafe.contracts.mapping import MappingProfile
from contextsafe.contracts.observations import (
    MappingNote,
    Observation,
    ObservationSet,
    SightedOrder,
    Sighting,
)
from contextsafe.contracts.outcomes import Evidence
from contextsafe.contracts.readings import RawSighting, Reading, Statement, Token
from contextsafe.contracts.values import CONCEPTS, LAB, NAME, NameToUse, Period, has_ended
from contextsafe.tasks.mapping.binder import Binder

# Not the package's version: an upgrade that maps the same way must give the same results.
_BUILT_IN_MAPPING = "1.0.0"


def observe(reading: Reading, profile: MappingProfile | None, glossary: Glossary) -> ObservationSet:
    observer = _Observer(reading.checkpoint, profile, glossary)
    sightings = [observer.sighting(raw, order) for raw in reading.sightings for order in observer.orders(raw.statement)]
    return ObservationSet(
        observations=tuple(observer.observations),
        sightings=tuple(sightings),
        counts={reading.checkpoint: reading.counts},
    )


class _Observer:
    def __init__(self, checkpoint: str, profile: MappingProfile | None, glossary: Glossary) -> None:
        self._checkpoint, self._glossary = checkpoint, glossary
        self._binder = Binder(profile, glossary)
        stamp = {"profile_sha256": profile.digest(), "profile_version": profile.version} if profile else {}
        self._notes = {
            c: MappingNote(source_concept=c, target_concept=c, mapping_version=_BUILT_IN_MAPPING, **stamp)
            for c in CONCEPTS
        }
        self._by_test = {(order.case_id, order.test): id_ for id_, order in glossary.orders.items() if order.test}
        self._by_analyte = {
            (order.case_id, order.analyte): id_ for id_, order in glossary.orders.items() if order.analyte
        }
        self._numbers = count(1)
        self.observations: list[Observation] = []

    def orders(self, statement: Statement) -> list[SightedOrder | None]:
        """The pack's orders that a statement is about: by id, else by test, else by its results' analytes."""
        key = statement.order
        if key is None:
            return [None]
        owner = key.owner or statement.case_id
        test = self._binder.word(LAB, "test", key.tests) or next(iter(key.tests), None)
        analytes = (self._binder.word(LAB, "analyte", token.analytes or ()) for token in statement.tokens)
        matched = (
            [each for each in key.ids if each in self._glossary.orders]
            or list(filter(None, [self._by_test.get((owner, test or ""))]))
            or list(filter(None, (self._by_analyte.get((owner, analyte or "")) for analyte in analytes)))
        )
        return [
            SightedOrder(order_id=each, owner=self._glossary.orders[each].case_id, test=test)
            for each in dict.fromkeys(matched)
        ] or [SightedOrder(owner=key.owner, test=test)]

    def sighting(self, raw: RawSighting, order: SightedOrder | None) -> Sighting:
        statement = raw.statement
        written_id = next(iter(statement.order.ids), None) if statement.order else None
        order_id = order.order_id or written_id if order else None
        # Type D is the name to use only where there is no current type N.
        usual = ("usual",) if any(map(self._is_current_usual, statement.tokens)) else ("usual", "customary")
        own: list[Observation] = []
        other_names: list[Observation] = []
        for token in statement.tokens:
            is_other_name = token.concept == NAME and token.context not in usual
            observation = self._observation(token, raw, order_id, is_other_name)
            (other_names if is_other_name else own).append(observation)
        self.observations += own
        return Sighting(
            case_id=statement.case_id,
            checkpoint=self._checkpoint,
            family=statement.family,
            kind=statement.kind,
            carries=statement.carries,
            order=order,
            merged_with=statement.merged_with,
            observation_ids=tuple(observation.observation_id for observation in own),
            other_names=tuple(other_names),
            count=raw.count,
            sent=raw.sent,
            reported=raw.reported,
            places=raw.places,
        )

    def _is_current_usual(self, token: Token) -> bool:
        is_usual = token.concept == NAME and token.context == "usual" and token.code is not None
        return is_usual and not (token.end and has_ended(Period(end=token.end), self._glossary.as_of))

    def _observation(self, token: Token, raw: RawSighting, order_id: str | None, is_other_name: bool) -> Observation:
        value, unbound = self._binder.value(token, raw.statement, order_id)
        if isinstance(value, NameToUse) and not is_other_name and value.use != "usual":
            value = value.model_copy(update={"use": "usual"})
        place = raw.places[0]
        return Observation(
            observation_id=f"OBS-{next(self._numbers):04}",
            case_id=raw.statement.case_id,
            checkpoint=self._checkpoint,
            concept=token.concept,
            value=value,
            evidence=Evidence(source_sha256=place.source_sha256, source_pointer=place.source_pointer + token.field),
            mapping=self._notes[token.concept],
            carrier=token.carrier,
            state=token.state,
            unreadable=token.unreadable,
            unbound=unbound or None,
        )
