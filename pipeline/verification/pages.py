"""People read the pages, so a matching hash in a manifest that anyone can rewrite is not enough."""

import csv
import io
from collections.abc import Iterator
from datetime import date
from pathlib import Path

from contextsafe.contracts.build import Manifest, Sources
from contextsafe.contracts.canonical import digest
from contextsafe.contracts.receipt import Receipt
from contextsafe.contracts.review import LoggedEvent
from contextsafe.contracts.rulebook import Results
from contextsafe.pipeline.chain import Chain
from contextsafe.pipeline.verification.differences import Difference
from contextsafe.tasks.engine.documents import read_document
from contextsafe.tasks.engine.files import read_if_there
from contextsafe.tasks.rendering.exports import findings_csv, junit_xml
from contextsafe.tasks.rendering.pages import findings_page, receipt_page
from contextsafe.tasks.rendering.report import Report


def check_pages(
    folder: Path, manifest: Manifest, receipt: Receipt, log: Path, languages: tuple[str, ...]
) -> Iterator[Difference]:
    used = {step.inputs.get("lang") for step in manifest.steps}
    lang = next((each for each in languages if digest(each) in used), languages[0])
    if read_if_there(folder / "receipt.html") != receipt_page(receipt, lang):
        yield Difference("recomputed", "receipt.html", "this is not the page that receipt.json gives")
    details = read_document(folder / "results.json", Results).details
    sources = read_document(folder / "sources.json", Sources)
    report = Report(manifest.build, receipt, details, sources, _accepted_at_the_run(folder, receipt, log))
    reports = {
        "findings.html": findings_page(report, lang),
        "findings.csv": findings_csv(report),
        "junit.xml": junit_xml(receipt, report.accepted),
    }
    for name, content in reports.items():
        if read_if_there(folder / name) != content:
            yield Difference("recomputed", name, "this is not what the receipt and the review log give")


def _accepted_at_the_run(folder: Path, receipt: Receipt, log: Path) -> dict[str, date]:
    """The log may have grown since. findings.csv says what was accepted then, and the log must bear it out."""
    text = (read_if_there(folder / "findings.csv") or b"").decode("utf-8-sig", errors="replace")
    try:
        rows = list(csv.DictReader(io.StringIO(text, newline="")))
    except csv.Error:
        return {}
    shown = {(row.get("finding_id"), row.get("accepted_until")) for row in rows}
    events = [entry.event for entry in Chain(log, LoggedEvent).read()]
    return {
        event.finding_id: event.expires_on
        for event in events
        if event.expires_on
        and event.outcome.pathway == receipt.payload.scope.pathway
        and (event.finding_id, event.expires_on.isoformat()) in shown
    }
