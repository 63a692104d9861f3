from dataclasses import dataclass

from contextsafe.contracts.delta import Delta
from contextsafe.contracts.receipt import Receipt
from contextsafe.tasks.diffing.compare import compare_receipts
from contextsafe.tasks.engine.folder import DELTA, DELTA_PAGE
from contextsafe.tasks.engine.job import Job
from contextsafe.tasks.engine.step import Needs, Step
from contextsafe.tasks.rendering.pages import delta_page


@dataclass(eq=False, repr=False, kw_only=True)
class DiffJob(Job):
    """Two stored receipts, taken as they are. The folder is the later build's."""

    before: Receipt
    after: Receipt
    builds: tuple[str, str]


class Diff(Step):
    job: DiffJob
    name, model = "diff", Delta

    @property
    def files(self) -> tuple[str, ...]:
        return (f"diff-{self.job.builds[0]}/{DELTA}",)

    def settings(self) -> dict[str, object]:
        return {"before": self.job.before.payload_sha256, "after": self.job.after.payload_sha256, "files": self.files}

    def compute(self) -> Delta:
        return compare_receipts(self.job.before, self.job.after)


class RenderDiff(Step):
    job: DiffJob
    name = "render:delta"

    @property
    def files(self) -> tuple[str, ...]:
        return (f"diff-{self.job.builds[0]}/{DELTA_PAGE}",)

    def needs(self) -> Needs:
        return {"delta": self.clone(Diff)}

    def settings(self) -> dict[str, object]:
        return {"lang": self.job.lang, "builds": self.job.builds}

    def compute(self, delta: Delta) -> bytes:
        return delta_page(delta, self.job.lang, " → ".join(self.job.builds))
