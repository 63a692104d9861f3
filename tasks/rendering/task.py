from datetime import date

from contextsafe.contracts.base import Contract
from contextsafe.contracts.build import Sources
from contextsafe.contracts.receipt import Receipt
from contextsafe.contracts.rulebook import Results
from contextsafe.tasks.engine.step import BuildStep, Step
from contextsafe.tasks.evaluation.task import Evaluate
from contextsafe.tasks.receipt.task import IssueReceipt
from contextsafe.tasks.rendering.exports import findings_csv, junit_xml
from contextsafe.tasks.rendering.pages import findings_page, receipt_page
from contextsafe.tasks.rendering.report import Report


class ListSources(BuildStep):
    name = "sources"

    def settings(self) -> dict[str, object]:
        return {
            "files": {name: [(each.name, each.sha256) for each in files] for name, files in self.job.sources.items()}
        }

    def compute(self) -> dict[str, Contract]:
        return {"sources.json": self.job.source_files()}


class RenderReceipt(BuildStep):
    name = "render:receipt"

    def requires(self) -> dict[str, Step]:
        return {"receipt": self.clone(IssueReceipt)}

    def settings(self) -> dict[str, object]:
        return {"lang": self.job.lang}

    def compute(self) -> dict[str, bytes]:
        return {"receipt.html": receipt_page(self.requires()["receipt"].load(Receipt), self.job.lang)}


class RenderFindings(BuildStep):
    name = "render:findings"

    def requires(self) -> dict[str, Step]:
        return {
            "receipt": self.clone(IssueReceipt),
            "results": self.clone(Evaluate),
            "sources": self.clone(ListSources),
        }

    def settings(self) -> dict[str, object]:
        return {"build": self.job.build, "lang": self.job.lang, "accepted": self._accepted()}

    def _accepted(self) -> dict[str, date]:
        """What the gate sets aside, so that no report shows an acceptance that has ended."""
        review = self.job.workspace.review
        return review.accepted_now(self.requires()["receipt"].load(Receipt)) if review else {}

    def compute(self) -> dict[str, bytes]:
        steps = self.requires()
        details = steps["results"].load(Results).details
        receipt, sources = steps["receipt"].load(Receipt), steps["sources"].load(Sources)
        report = Report(self.job.build, receipt, details, sources, self._accepted())
        return {
            "findings.html": findings_page(report, self.job.lang),
            "findings.csv": findings_csv(report),
            "junit.xml": junit_xml(receipt, report.accepted),
        }
