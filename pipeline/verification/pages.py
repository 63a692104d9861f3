"""People read the pages, so a matching hash in a manifest that anyone can rewrite is not enough."""

import csv
import io
from collections.abc import Iterator
from datetime import date

from contextsafe.contracts.build import Manifest, Sources
from contextsafe.contracts.receipt import Receipt
from contextsafe.contracts.rulebook import Results
from contextsafe.pipeline.review.ledger import Ledger
from contextsafe.pipeline.review.reports import language_of
from contextsafe.pipeline.verification.differences import Difference
from contextsafe.tasks.engine.documents import read_document
from contextsafe.tasks.engine.files import read_if_there
from contextsafe.tasks.engine.folder import FINDINGS_FILES, BuildFolder
from contextsafe.tasks.rendering.findings_files import findings_files
from contextsafe.tasks.rendering.pages import receipt_page
from contextsafe.tasks.rendering.report import Report


def check_pages(
    folder: BuildFolder, manifest: Manifest, receipt: Receipt, ledger: Ledger, *, same_code: bool
) -> Iterator[Difference]:
    """Draw the pages again. Another version may word them differently, so then only their acceptances are checked."""
    shown = _acceptances_shown(folder)
    # A page gives each acceptance's last day, so it stays true once that has passed.
    standing = ledger.accepted(receipt, date.min)
    accepted = {finding_id: day for finding_id, day in standing.items() if (finding_id, day.isoformat()) in shown}
    if same_code and not folder.shows({"receipt.html": receipt_page(receipt, language_of(manifest))}):
        yield Difference("recomputed", "receipt.html", "this is not the page that receipt.json gives")
    if len(accepted) < len(shown):
        fault = "it shows an acceptance that the review log does not bear out. Run the build again"
        yield from (Difference("recomputed", name, fault) for name in FINDINGS_FILES)
    elif same_code:
        details = read_document(folder.path / "results.json", Results).details
        sources = read_document(folder.path / "sources.json", Sources)
        report = Report(manifest.build, receipt, details, sources, accepted)
        for name, content in findings_files(report, language_of(manifest)).items():
            if not folder.shows({name: content}):
                yield Difference("recomputed", name, "this is not what the receipt and the review log give")


def _acceptances_shown(folder: BuildFolder) -> set[tuple[str | None, str]]:
    """Each finding and its last day, as findings.csv has them. What was accepted after the run is not there."""
    text = (read_if_there(folder.path / "findings.csv") or b"").decode("utf-8-sig", errors="replace")
    try:
        rows = list(csv.DictReader(io.StringIO(text, newline="")))
    except csv.Error:
        return set()
    return {(row.get("finding_id"), row["accepted_until"]) for row in rows if row.get("accepted_until")}
