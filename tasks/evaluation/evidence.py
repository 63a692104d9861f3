"""Observation sets, arranged for the questions that judging asks."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from contextsafe.contracts.observations import Observation, ObservationSet, Sighting
from contextsafe.contracts.readings import Count
from contextsafe.contracts.values import NAME, NameToUse


@dataclass(eq=False)
class Record:
    sighting: Sighting
    observations: dict[str, list[Observation]]

    def of(self, concept: str) -> list[Observation]:
        return self.observations.get(concept, [])

    @property
    def names(self) -> list[tuple[Observation, NameToUse]]:
        """Every name, of whatever type."""
        observations = (*self.of(NAME), *self.sighting.other_names)
        return [(each, each.value) for each in observations if isinstance(each.value, NameToUse)]

    @property
    def is_misfiled(self) -> bool:
        order = self.sighting.order
        return order is not None and order.owner not in (None, self.sighting.case_id)


class Said(NamedTuple):
    """An observation and its record. Only sets without sightings have no record."""

    observation: Observation
    record: Record | None


def records_of(said: Iterable[Said]) -> list[Record]:
    return [each.record for each in said if each.record]


class Evidence:
    def __init__(self, sets: Iterable[ObservationSet]) -> None:
        self._records: dict[tuple[str, str], list[Record]] = defaultdict(list)
        self._misfiled: dict[tuple[str, str | None], list[Record]] = defaultdict(list)
        self._loose: dict[tuple[str, str, str], list[Observation]] = defaultdict(list)
        self.counts: dict[str, dict[Count, int]] = {}
        for each in sets:
            self._add(each)

    def _add(self, observation_set: ObservationSet) -> None:
        for checkpoint, counts in (observation_set.counts or {}).items():
            total = self.counts.setdefault(checkpoint, {})
            total |= {name: total.get(name, 0) + count for name, count in counts.items()}
        if observation_set.sightings is None:
            for each in observation_set.observations:
                self._loose[each.checkpoint, each.case_id, each.concept].append(each)
            return
        by_id = {each.observation_id: each for each in observation_set.observations}
        for sighting in observation_set.sightings:
            record = Record(sighting, {})
            for each in map(by_id.__getitem__, sighting.observation_ids):
                record.observations.setdefault(each.concept, []).append(each)
            self._records[sighting.checkpoint, sighting.case_id].append(record)
            if sighting.order and record.is_misfiled:
                self._misfiled[sighting.checkpoint, sighting.order.order_id].append(record)

    def was_read(self, checkpoint: str) -> bool:
        return bool(self.counts.get(checkpoint, {}).get("records"))

    def is_incomplete(self, checkpoint: str) -> bool:
        return bool(self.counts.get(checkpoint, {}).get("missing_parts"))

    def records(self, checkpoint: str, case_id: str) -> list[Record]:
        return self._records.get((checkpoint, case_id), [])

    def filed_elsewhere(self, checkpoint: str, order_id: str) -> list[Record]:
        """The sightings of an order under another case."""
        return self._misfiled.get((checkpoint, order_id), [])

    def without_sightings(self, checkpoint: str, case_id: str, concept: str) -> list[Observation]:
        return self._loose.get((checkpoint, case_id, concept), [])
