"""The reports that show acceptances. A run draws them, and so does a decision that ends one."""

from contextsafe.tasks.engine.folder import FINDINGS_FILES
from contextsafe.tasks.rendering.exports import findings_csv, junit_xml
from contextsafe.tasks.rendering.pages import findings_page
from contextsafe.tasks.rendering.report import Report


def findings_files(report: Report, lang: str) -> dict[str, bytes]:
    contents = findings_page(report, lang), findings_csv(report), junit_xml(report.receipt, report.accepted)
    return dict(zip(FINDINGS_FILES, contents, strict=True))
