"""Observation sets, arranged for the questions that judging asks."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from contextsafe.contracts.observations import Observation, ObservationSet, Sighting
from contextsafe.contracts.readings import Count


class Evidence:
    def __init__(self, sets: Iterable[ObservationSet]) -> None:
        self.counts: dict[str, Counter[Count]] = {}
        self._sightings: dict[tuple[str, str], list[Sighting]] = defaultdict(list)
        self._misfiled: dict[tuple[str, str | None], list[Sighting]] = defaultdict(list)
        self._bare: dict[tuple[str, str, str], list[Observation]] = defaultdict(list)
        for observed in sets:
            for boundary, counts in (observed.counts or {}).items():
                self.counts.setdefault(boundary, Counter()).update(counts)
            if observed.sightings is None:
                for observation in observed.observations:
                    self._bare[observation.checkpoint, observation.case_id, observation.concept].append(observation)
            for sighting in observed.sightings or ():
                self._sightings[sighting.checkpoint, sighting.case_id].append(sighting)
                if sighting.order and sighting.is_misfiled:
                    self._misfiled[sighting.checkpoint, sighting.order.order_id].append(sighting)

    def count(self, boundary: str, name: Count) -> int:
        return self.counts[boundary][name] if boundary in self.counts else 0

    def sightings(self, boundary: str, case_id: str) -> list[Sighting]:
        return self._sightings.get((boundary, case_id), [])

    def filed_elsewhere(self, boundary: str, order_id: str | None) -> list[Sighting]:
        """The sightings of an order under another case."""
        return self._misfiled.get((boundary, order_id), []) if order_id else []

    def bare_observations(self, boundary: str, case_id: str, concept: str) -> list[Observation]:
        """Those of a set that has no sightings."""
        return self._bare.get((boundary, case_id, concept), [])


def sightings_of(observations: Iterable[Observation]) -> list[Sighting]:
    return [observation.sighting for observation in observations if observation.sighting]
