from collections.abc import Callable
from functools import partial

from contextsafe.contracts.base import Contract
from contextsafe.contracts.canonical import digest
from contextsafe.contracts.readings import Reading
from contextsafe.importers.reading import read_boundary
from contextsafe.tasks.engine.step import BoundaryStep
from contextsafe.tasks.engine.store import code_digest


class ReadBoundary(BoundaryStep):
    @property
    def name(self) -> str:
        return f"boundary:{self.checkpoint}"

    def _how_to_read(self) -> dict[str, object]:
        workspace = self.job.workspace
        settings = workspace.pathway.boundaries[self.checkpoint].read_settings
        watch = workspace.watch(self.checkpoint)
        return {
            "settings": settings.to_data(),
            "patients": workspace.roster.to_data(),
            "since": self.job.since,
            "watch": watch.to_data() if watch else None,
        }

    def settings(self) -> dict[str, object]:
        return {
            "evidence": sorted({source.sha256 for source in self.job.sources[self.checkpoint]}),
            **self._how_to_read(),
        }

    def compute(self) -> dict[str, Contract]:
        intake = self.job.workspace.intake(self.checkpoint, self.job.since)
        intake.progress = partial(self.job.progress, self.checkpoint) if self.job.progress else None
        remember = partial(self._remembered, digest([self.name, self._how_to_read(), code_digest()]))
        return {
            f"boundaries/{self.checkpoint}.json": read_boundary(self.job.sources[self.checkpoint], intake, remember)
        }

    def _remembered(self, how: str, batch: list[str], read: Callable[[], Reading]) -> Reading:
        key = digest([how, batch])
        if recalled := self.job.store.recall(key):
            return Reading.model_validate_json(recalled[1]["batch"])
        reading = read()
        self.job.store.save(key, {"batch": reading.model_dump_json(exclude_none=True).encode()}, self.job.token)
        return reading
