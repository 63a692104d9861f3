"""The base of every luigi task. Keys, reuse and storage live here, once."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import luigi

from contextsafe.contracts.base import Contract
from contextsafe.contracts.build import StepRecord
from contextsafe.contracts.canonical import digest
from contextsafe.tasks.engine.job import Done, Job, Work
from contextsafe.tasks.engine.store import code_digest

Document = TypeVar("Document", bound=Contract)


class WorkParameter(luigi.Parameter):
    """Tasks hold the work itself. A scheduler is told only its label."""

    def serialize(self, work: Work) -> str:
        return work.label

    def _warn_on_wrong_param_type(self, param_name: str, param_value: object) -> None:
        pass


class Step(luigi.Task):
    """A step is keyed by content: its own inputs, what its requirements gave, and the code."""

    task_namespace = "contextsafe"
    retry_count = 1  # The same input fails in the same way, and other workers should not wait for it.
    job: Any = WorkParameter()

    @property
    def name(self) -> str:
        raise NotImplementedError

    def requires(self) -> dict[str, Any]:
        return {}

    def settings(self) -> dict[str, object]:
        """Everything that `compute` uses, other than what it requires."""
        return {}

    def compute(self) -> Mapping[str, Contract | bytes]:
        """The step's files, by their place in the build folder."""
        raise NotImplementedError

    def _inputs(self) -> dict[str, str] | None:
        """None until every requirement is done."""
        inputs: dict[str, str] = {}
        for required in self.requires().values():
            if (done := required.done()) is None:
                return None
            inputs |= done.record.outputs
        if not hasattr(self, "_settings"):
            self._settings = {
                name: value.digest() if isinstance(value, Contract) else digest(value)
                for name, value in self.settings().items()
            }
        return inputs | self._settings

    def _key(self, inputs: dict[str, str]) -> str:
        return digest({"step": self.name, "inputs": inputs, "code": code_digest()})

    def done(self) -> Done | None:
        job: Work = self.job
        if self.name not in job.done and (inputs := self._inputs()) is not None:
            key = self._key(inputs)
            if recalled := job.store.recall(key):
                entry, files = recalled
                record = StepRecord(step=self.name, key=key, inputs=inputs, outputs=entry.outputs)
                job.done[self.name] = Done(record, files, ran=entry.made_by == job.token)
        return job.done.get(self.name)

    def complete(self) -> bool:
        return self.done() is not None

    def run(self) -> None:
        # A requirement that was run again may have come out the same, and then this step is done already.
        inputs = self._inputs()
        if inputs is None or self.complete():
            return
        made = self.compute()
        files = {name: each.to_bytes() if isinstance(each, Contract) else each for name, each in made.items()}
        self.job.store.save(self._key(inputs), files, self.job.token)
        if done := self.done():
            done.documents |= made

    def on_failure(self, exception: BaseException) -> str:
        """luigi would send the traceback to the scheduler, and a traceback can quote evidence."""
        self.job.errors.append(exception)
        return type(exception).__name__

    def load(self, model: type[Document]) -> Document:
        """The one document that this finished step made."""
        done: Done = self.job.done[self.name]
        ((name, content),) = done.files.items()
        if name not in done.documents:
            done.documents[name] = model.model_validate_json(content)
        document: Document = done.documents[name]
        return document

    def with_requirements(self, seen: set[str] | None = None) -> Iterator["Step"]:
        """Every step up to this one, each after those that it requires."""
        seen = set() if seen is None else seen
        if self.name not in seen:
            seen.add(self.name)
            for required in self.requires().values():
                yield from required.with_requirements(seen)
            yield self


class BuildStep(Step):
    job: Job


class BoundaryStep(BuildStep):
    checkpoint: str = luigi.Parameter()
