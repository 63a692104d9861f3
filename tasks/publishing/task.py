import luigi

from contextsafe.contracts.build import Manifest
from contextsafe.tasks.engine.folder import MANIFEST, RECEIPT, SUMS, checksums
from contextsafe.tasks.engine.job import BuildJob, FinishedStep
from contextsafe.tasks.engine.step import JobTask, Step
from contextsafe.tasks.engine.store import code_digest
from contextsafe.tasks.rendering.task import RenderFindings, RenderReceipt


class PublishBuild(JobTask):
    """The whole pipeline. It is complete when the build's folder shows just what the present inputs give."""

    job: BuildJob

    def requires(self) -> list[Step]:
        return [self.clone(RenderReceipt), self.clone(RenderFindings)]

    def output(self) -> luigi.LocalTarget:
        return luigi.LocalTarget(str(self.job.folder.path / RECEIPT))

    def complete(self) -> bool:
        return self._is_finished() and self.job.folder.shows(self.visible_files())

    def run(self) -> None:
        self.job.folder.publish(self.visible_files())

    def finished_steps(self) -> list[FinishedStep]:
        """The boundaries first, and then the others in the order in which they are needed."""
        seen: set[str] = set()
        steps = [step for last in self.requires() for step in last.with_requirements(seen)]
        steps.sort(key=lambda step: not step.name.startswith("boundary:"))
        return [finished for step in steps if (finished := step.finished())]

    def visible_files(self) -> dict[str, bytes]:
        """Each finished step's files, with the manifest and the checksums."""
        steps, is_finished = self.finished_steps(), self._is_finished()
        if not is_finished:  # The receipt of such a run would look current, so it waits in the store.
            steps = [step for step in steps if not step.record.step.startswith(("receipt", "render"))]
        manifest = Manifest(
            build=self.job.build,
            pathway_file=self.job.workspace.file.name.encode(errors="replace").decode(),
            since=self.job.since.isoformat() if self.job.since else None,
            complete=is_finished,
            code_sha256=code_digest(),
            steps=tuple(step.record for step in steps),
        )
        files = {name: content for step in steps for name, content in step.files.items()}
        files[MANIFEST] = manifest.to_bytes()
        files[SUMS] = checksums(manifest, files[MANIFEST])
        return files

    def _is_finished(self) -> bool:
        return all(step.finished() for step in self.requires())
