from dataclasses import dataclass

from contextsafe.contracts.base import Contract
from contextsafe.contracts.delta import Delta
from contextsafe.contracts.receipt import Receipt
from contextsafe.tasks.diffing.compare import compare_receipts
from contextsafe.tasks.engine.job import Work
from contextsafe.tasks.engine.step import Step
from contextsafe.tasks.rendering.pages import delta_page


@dataclass(eq=False, repr=False, kw_only=True)
class TwoReceipts(Work):
    """Two stored receipts, taken as they are."""

    before: Receipt
    after: Receipt
    builds: tuple[str, str]


class Diff(Step):
    job: TwoReceipts
    name = "diff"

    def settings(self) -> dict[str, object]:
        return {"before": self.job.before.payload_sha256, "after": self.job.after.payload_sha256}

    def compute(self) -> dict[str, Contract]:
        return {"delta.json": compare_receipts(self.job.before, self.job.after)}


class RenderDiff(Step):
    job: TwoReceipts
    name = "render:delta"

    def requires(self) -> dict[str, Step]:
        return {"delta": self.clone(Diff)}

    def settings(self) -> dict[str, object]:
        return {"lang": self.job.lang, "builds": self.job.builds}

    def compute(self) -> dict[str, bytes]:
        delta = self.requires()["delta"].load(Delta)
        return {"delta.html": delta_page(delta, self.job.lang, " → ".join(self.job.builds))}
