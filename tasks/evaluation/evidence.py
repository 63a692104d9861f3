"""Observation sets, arranged for the questions that judging asks."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache

from contextsafe.contracts.observations import Observation, ObservationSet, Sighting
from contextsafe.contracts.readings import UNREAD_FIELDS, Count

# A case, and one of its orders or else None for the patient.
PatientOrOrder = tuple[str, str | None]


class Evidence:
    """A sighting stands if it arrived and is not void. Only those give values."""

    def __init__(self, sets: Iterable[ObservationSet]) -> None:
        self.counts: dict[str, Counter[Count]] = {}
        self._sightings: dict[tuple[str, str], list[Sighting]] = defaultdict(list)
        self._set_aside: dict[tuple[str, str], list[Sighting]] = defaultdict(list)
        self._sighted: dict[str, dict[PatientOrOrder, list[Sighting]]] = defaultdict(dict)
        self._messages: dict[str, dict[tuple[str, str], set[PatientOrOrder]]] = defaultdict(dict)
        self._misfiled: dict[tuple[str, str | None], list[Sighting]] = defaultdict(list)
        self._bare: dict[tuple[str, str, str], list[Observation]] = defaultdict(list)
        self.has_orders = cache(self._has_orders)
        for observed in sets:
            for boundary, counts in (observed.counts or {}).items():
                self.counts.setdefault(boundary, Counter()).update(counts)
            if observed.sightings is None:
                for observation in observed.observations:
                    self._bare[observation.checkpoint, observation.case_id, observation.concept].append(observation)
            for sighting in observed.sightings or ():
                self._add(sighting)

    def _add(self, sighting: Sighting) -> None:
        boundary, order = sighting.checkpoint, sighting.order
        if sighting.undelivered or sighting.is_void:
            self._set_aside[boundary, sighting.case_id].append(sighting)
            return
        self._sightings[boundary, sighting.case_id].append(sighting)
        if order and sighting.is_misfiled:
            self._misfiled[boundary, order.order_id].append(sighting)
        if sighting.feed == UNREAD_FIELDS:
            return
        # An order shows that its patient is known, though the export may have no record of the patient alone.
        about: list[PatientOrOrder] = [(sighting.case_id, None)]
        if order and order.order_id and order.owner:
            about.append((order.owner, order.order_id))
        for patient_or_order in about:
            self._sighted[boundary].setdefault(patient_or_order, []).append(sighting)
        if sighting.event:
            self._messages[boundary].setdefault((sighting.feed, sighting.event), set()).update(about)

    def count(self, boundary: str, name: Count) -> int:
        return self.counts[boundary][name] if boundary in self.counts else 0

    def sightings(self, boundary: str, case_id: str) -> list[Sighting]:
        return self._sightings.get((boundary, case_id), [])

    def set_aside(self, boundary: str, case_id: str) -> list[Sighting]:
        """The sightings that do not stand."""
        return self._set_aside.get((boundary, case_id), [])

    def sighted(self, boundary: str) -> dict[PatientOrOrder, list[Sighting]]:
        """Each patient and each of the pack's orders that is sighted there."""
        return self._sighted[boundary]

    def messages(self, boundary: str) -> dict[tuple[str, str], set[PatientOrOrder]]:
        """By feed and event, the patients and orders that are sighted there."""
        return self._messages[boundary]

    def _has_orders(self, boundary: str, feed: str, event: str) -> bool:
        return any(order for _, order in self._messages[boundary][feed, event])

    def filed_elsewhere(self, boundary: str, order_id: str | None) -> list[Sighting]:
        """The sightings of an order under another case."""
        return self._misfiled.get((boundary, order_id), []) if order_id else []

    def bare_observations(self, boundary: str, case_id: str, concept: str) -> list[Observation]:
        """Those of a set that has no sightings."""
        return self._bare.get((boundary, case_id, concept), [])


def sightings_of(observations: Iterable[Observation]) -> list[Sighting]:
    return [observation.sighting for observation in observations if observation.sighting]
