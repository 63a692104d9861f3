"""The base of every luigi task. Keys, reuse and storage live here, once."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import luigi

from contextsafe.contracts.base import Contract
from contextsafe.contracts.build import StepRecord
from contextsafe.contracts.canonical import digest, sha256
from contextsafe.tasks.engine.job import BuildJob, FinishedStep, Job
from contextsafe.tasks.engine.store import code_digest, step_key

Needs = Mapping[str, "Step | list[Step]"]


class JobParameter(luigi.Parameter):
    """Tasks hold the job itself. A scheduler is told only its label."""

    def serialize(self, job: Job) -> str:
        return job.label

    def _warn_on_wrong_param_type(self, param_name: str, param_value: object) -> None:
        pass


class JobTask(luigi.Task):
    task_namespace = "contextsafe"
    retry_count = 1  # The same input fails in the same way, and other workers should not wait for it.

    job: Any = JobParameter()

    def on_failure(self, exception: BaseException) -> str:
        """luigi would send the traceback to the scheduler, and a traceback can quote evidence."""
        self.job.errors.append(exception)
        return type(exception).__name__


class Step(JobTask):
    """A step is keyed by content: its settings, what the steps that it needs gave, and the code.

    `compute` is given those steps' documents, by the names in `needs`. It gives the content of the step's one file,
    or a tuple for several. `files` are their places in the build's folder, and `model` reads the first.
    """

    name: str
    files: Any
    model: type[Contract]
    compute: Callable[..., Contract | bytes | tuple[bytes, ...]]
    reads_exports = False

    def needs(self) -> Needs:
        return {}

    def settings(self) -> dict[str, object]:
        """Everything else that `compute` uses."""
        return {}

    def requires(self) -> list[luigi.Task]:
        return [*self._needed, *self._producers]

    def output(self) -> list[luigi.LocalTarget]:
        return [luigi.LocalTarget(str(self.job.folder.path / name)) for name in self.files]

    def complete(self) -> bool:
        """An output counts only if it has the content that the present inputs give."""
        finished = self.finished()
        # Another run of this label may have replaced it since. Publishing settles that.
        return finished is not None and (finished.was_shown or self.job.folder.shows(finished.files))

    def run(self) -> None:
        finished = self.make()
        self.job.folder.show(finished.files)
        finished.was_shown = True

    def finished(self) -> FinishedStep | None:
        """What this step gave for the present inputs, in this run or an earlier one."""
        job: Job = self.job
        if self.name not in job.finished and job.store and (inputs := self._inputs()) is not None:
            key = step_key(self.name, inputs, code_digest())
            if recalled := job.store.recall(key):
                stored, files = recalled
                record = StepRecord(step=self.name, key=key, inputs=inputs, outputs=stored.outputs)
                job.finished[self.name] = FinishedStep(record, files, ran=stored.made_by == job.token)
        return job.finished.get(self.name)

    def make(self) -> FinishedStep:
        """Compute the step, unless it is finished: one that it needs may have been run again and come out the same."""
        if finished := self.finished():
            return finished
        inputs = self._inputs()
        assert inputs is not None  # A step is made only after those that it needs.
        documents = {
            name: [step.document() for step in needed] if isinstance(needed, list) else needed.document()
            for name, needed in self.needs().items()
        }
        made = self.compute(**documents)
        contents = made if isinstance(made, tuple) else [made if isinstance(made, bytes) else made.to_bytes()]
        files = dict(zip(self.files, contents, strict=True))
        key = step_key(self.name, inputs, code_digest())
        if self.job.store:
            self.job.store.save(key, files, self.job.token)
        outputs = {name: sha256(content) for name, content in files.items()}
        record = StepRecord(step=self.name, key=key, inputs=inputs, outputs=outputs)
        finished = self.job.finished[self.name] = FinishedStep(record, files, ran=True, document=made)
        return finished

    def document(self) -> Any:
        """What this finished step's file says."""
        finished = self.job.finished[self.name]
        if finished.document is None:
            finished.document = self.model.model_validate_json(finished.files[self.files[0]])
        return finished.document

    def with_requirements(self, seen: set[str] | None = None) -> Iterator["Step"]:
        """Every step up to this one, each after those that it needs."""
        seen = set() if seen is None else seen
        if self.name not in seen:
            seen.add(self.name)
            for step in self._needed:
                yield from step.with_requirements(seen)
            yield self

    @cached_property
    def _needed(self) -> list["Step"]:
        return list(luigi.task.flatten(self.needs()))

    @property
    def _producers(self) -> list[luigi.Task]:
        return list(self.job.producers) if self.reads_exports else []

    @cached_property
    def _settings(self) -> dict[str, str]:
        settings = self.settings().items()
        return {name: value.digest() if isinstance(value, Contract) else digest(value) for name, value in settings}

    def _inputs(self) -> dict[str, str] | None:
        """None until all that it requires is there."""
        inputs: dict[str, str] = {}
        for step in self._needed:
            if (finished := step.finished()) is None:
                return None
            inputs |= finished.record.outputs
        return inputs | self._settings if all(task.complete() for task in self._producers) else None


class BuildStep(Step):
    job: BuildJob


class BoundaryStep(BuildStep):
    """A step that each boundary has. `kind` begins its name, and its file is in `folder`."""

    boundary: str = luigi.Parameter()
    kind: str
    folder: str

    def __init__(self, **parameters: object) -> None:
        super().__init__(**parameters)
        self.name, self.files = f"{self.kind}:{self.boundary}", (f"{self.folder}/{self.boundary}.json",)
