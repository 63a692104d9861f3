from datetime import date

from contextsafe.contracts.build import Sources
from contextsafe.contracts.receipt import Receipt
from contextsafe.contracts.rulebook import Results
from contextsafe.tasks.boundary.task import ListSources
from contextsafe.tasks.engine.folder import FINDINGS_FILES
from contextsafe.tasks.engine.step import BuildStep, Needs
from contextsafe.tasks.evaluation.task import Evaluate
from contextsafe.tasks.receipt.task import IssueReceipt
from contextsafe.tasks.rendering.findings_files import findings_files
from contextsafe.tasks.rendering.pages import receipt_page
from contextsafe.tasks.rendering.report import Report


class RenderReceipt(BuildStep):
    name, files = "render:receipt", ("receipt.html",)

    def needs(self) -> Needs:
        return {"receipt": self.clone(IssueReceipt)}

    def settings(self) -> dict[str, object]:
        return {"lang": self.job.lang}

    def compute(self, receipt: Receipt) -> bytes:
        return receipt_page(receipt, self.job.lang)


class RenderFindings(BuildStep):
    name, files = "render:findings", FINDINGS_FILES

    def needs(self) -> Needs:
        return {
            "receipt": self.clone(IssueReceipt),
            "results": self.clone(Evaluate),
            "sources": self.clone(ListSources),
        }

    def settings(self) -> dict[str, object]:
        accepted = self._accepted(self.clone(IssueReceipt).document()) if self.job.accepted else {}
        return {"build": self.job.build, "lang": self.job.lang, "accepted": accepted}

    def compute(self, receipt: Receipt, results: Results, sources: Sources) -> tuple[bytes, ...]:
        report = Report(self.job.build, receipt, results.details, sources, self._accepted(receipt))
        return tuple(findings_files(report, self.job.lang).values())

    def _accepted(self, receipt: Receipt) -> dict[str, date]:
        """What the gate sets aside, so that no report shows an acceptance that has ended."""
        return self.job.accepted(receipt) if self.job.accepted else {}
