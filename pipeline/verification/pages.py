"""People read the pages, so a matching hash in a manifest that anyone can rewrite is not enough."""

import csv
import io
from collections.abc import Iterator
from datetime import date
from functools import partial
from pathlib import Path

from contextsafe.contracts.build import Manifest, Sources
from contextsafe.contracts.canonical import digest
from contextsafe.contracts.receipt import Receipt
from contextsafe.contracts.review import LoggedEvent
from contextsafe.contracts.rulebook import Results
from contextsafe.pipeline.chain import Chain
from contextsafe.pipeline.options import LANGUAGES
from contextsafe.pipeline.verification.differences import Difference
from contextsafe.tasks.engine.documents import read_document
from contextsafe.tasks.engine.files import read_if_there
from contextsafe.tasks.engine.folder import BuildFolder
from contextsafe.tasks.engine.job import BuildJob
from contextsafe.tasks.engine.workspace import Workspace


def check_pages(workspace: Workspace, folder: Path, manifest: Manifest, receipt: Receipt) -> Iterator[Difference]:
    """Render the stored documents again, by the pipeline's own steps."""
    from contextsafe.tasks.rendering.task import RenderFindings, RenderReceipt

    used = {step.inputs.get("lang") for step in manifest.steps}
    job = BuildJob(folder=BuildFolder(folder), workspace=workspace, build=manifest.build)
    job.lang = next((lang for lang in LANGUAGES if digest(lang) in used), LANGUAGES[0])
    job.accepted = partial(_accepted_at_the_run, folder, workspace.review_log)
    if read_if_there(folder / "receipt.html") != RenderReceipt(job=job).compute(receipt):
        yield Difference("recomputed", "receipt.html", "this is not the page that receipt.json gives")
    results, sources = read_document(folder / "results.json", Results), read_document(folder / "sources.json", Sources)
    reports = RenderFindings(job=job).compute(receipt, results, sources)
    for name, content in zip(RenderFindings.files, reports, strict=True):
        if read_if_there(folder / name) != content:
            yield Difference("recomputed", name, "this is not what the receipt and the review log give")


def _accepted_at_the_run(folder: Path, log: Path, receipt: Receipt) -> dict[str, date]:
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
