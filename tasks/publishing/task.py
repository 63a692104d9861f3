import luigi

from contextsafe.contracts.build import Manifest
from contextsafe.tasks.engine.folder import BuildFolder, visible_files
from contextsafe.tasks.engine.job import Done, Job
from contextsafe.tasks.engine.step import Step, WorkParameter
from contextsafe.tasks.engine.store import code_digest
from contextsafe.tasks.receipt.task import IssueReceipt
from contextsafe.tasks.rendering.task import RenderFindings, RenderReceipt


class PublishBuild(luigi.Task):
    """The whole pipeline. It is complete when the build's folder shows what the present inputs give."""

    task_namespace = "contextsafe"
    job: Job = WorkParameter()

    def requires(self) -> list[Step]:
        return [self.clone(RenderReceipt), self.clone(RenderFindings)]

    def output(self) -> luigi.LocalTarget:
        return luigi.LocalTarget(str(self.job.folder / "receipt.json"))

    def steps(self) -> list[Step]:
        seen: set[str] = set()
        steps = [step for last in self.requires() for step in last.with_requirements(seen)]
        return sorted(steps, key=lambda step: not step.name.startswith("boundary:"))

    def finished(self) -> list[Done]:
        return [done for step in self.steps() if (done := step.done())]

    def is_finished(self) -> bool:
        return all(step.complete() for step in self.requires())

    def _files(self) -> dict[str, bytes]:
        complete = self.is_finished()
        # The receipt of a run that did not finish would look current, so it waits in the store.
        steps = [done for done in self.finished() if complete or not done.record.step.startswith(("receipt", "render"))]
        manifest = Manifest(
            build=self.job.build,
            since=self.job.since.isoformat() if self.job.since else None,
            complete=complete,
            code_sha256=code_digest(),
            steps=tuple(done.record for done in steps),
        )
        return visible_files(manifest, steps)

    def shows_current_receipt(self) -> bool:
        done = self.clone(IssueReceipt).done()
        return done is not None and BuildFolder(self.job.folder).shows(done.files)

    def complete(self) -> bool:
        return self.is_finished() and BuildFolder(self.job.folder).shows(self._files())

    def run(self) -> None:
        BuildFolder(self.job.folder).publish(self._files())
