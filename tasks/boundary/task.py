from collections.abc import Callable
from functools import cached_property, partial

import orjson

from contextsafe.contracts.build import Sources
from contextsafe.contracts.canonical import digest
from contextsafe.contracts.readings import Reading
from contextsafe.importers.scan import read_boundary
from contextsafe.importers.timeline import Batch
from contextsafe.tasks.engine.step import BoundaryStep, BuildStep, Needs
from contextsafe.tasks.engine.store import Store, code_digest
from contextsafe.tasks.engine.workspace import listed_sources


class ListSources(BuildStep):
    """Only this file and the findings name the exports, so renaming one reruns no other step."""

    name, files, model = "sources", ("sources.json",), Sources
    reads_exports = True
    priority = 1  # A receipt is not shown before the list of what it judged.

    def needs(self) -> Needs:
        names = self.job.workspace.pathway.boundaries
        return {"readings": [self.clone(ReadBoundary, boundary=name) for name in names]}

    def settings(self) -> dict[str, object]:
        # A name could be guessed from a hash of it, so the key too has only the names that are listed.
        return {"files": self._listed}

    def compute(self, readings: list[Reading]) -> Sources:
        return self._listed

    @cached_property
    def _listed(self) -> Sources:
        """The readings are taken as plain JSON, since a run that reuses every step builds no model of them."""
        ours = {}
        for step in self._needed:
            reading = orjson.loads(self.job.finished[step.name].files[step.files[0]])
            ours[reading["checkpoint"]] = {file["sha256"] for file in reading["sources"] if file["has_test_patients"]}
        return listed_sources(self.job.all_exports()).naming_only(ours)


class ReadBoundary(BoundaryStep):
    kind, folder, model = "boundary", "boundaries", Reading
    reads_exports = True

    def settings(self) -> dict[str, object]:
        return {"evidence": sorted({source.sha256 for source in self.job.exports(self.boundary)}), **self._how}

    def compute(self) -> Reading:
        job = self.job
        intake = job.workspace.intake(self.boundary, job.since)
        intake.progress = partial(job.progress, self.boundary) if job.progress else None
        how = digest([self.name, self._how, code_digest()])
        remember = partial(self._remembered, job.store, how) if job.store else None
        return read_boundary(job.exports(self.boundary), intake, remember)

    @cached_property
    def _how(self) -> dict[str, object]:
        """All but the files that the reading depends on."""
        intake = self.job.workspace.intake(self.boundary)
        return {
            "settings": intake.settings.to_data(),
            "patients": intake.gate.roster.to_data(),
            "since": self.job.since,
            "leaks": [intake.borrowed_fields, intake.leaks and intake.leaks.to_data()],
        }

    def _remembered(self, store: Store, how: str, names: list[str], read: Callable[[], Batch]) -> Batch:
        key = digest([how, names])
        if recalled := store.recall(key):
            return Batch.model_validate_json(recalled[1]["batch"])
        batch = read()
        store.save(key, {"batch": batch.model_dump_json(by_alias=True, exclude_none=True).encode()}, self.job.token)
        return batch
