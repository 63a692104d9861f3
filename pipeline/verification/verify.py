"""Is a build still what its receipt says? Nothing is written, and the store's results are not used."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from contextsafe.contracts.build import Manifest, Sources
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.receipt import Receipt
from contextsafe.contracts.signatures import DsseEnvelope
from contextsafe.pipeline.jobs import build_job
from contextsafe.pipeline.launcher import forget_tasks, import_luigi
from contextsafe.pipeline.review.ledger import Ledger
from contextsafe.pipeline.review.log import ReviewLog
from contextsafe.pipeline.signing.envelope import envelope_path
from contextsafe.pipeline.signing.statement import ReviewedReceipt
from contextsafe.pipeline.verification.artifacts import check_hashes, check_history, check_schemas
from contextsafe.pipeline.verification.deltas import check_deltas
from contextsafe.pipeline.verification.differences import Difference, Kind
from contextsafe.pipeline.verification.other_version import check_other_version
from contextsafe.pipeline.verification.pages import check_pages
from contextsafe.pipeline.verification.recompute import (
    changed_inputs,
    find_evidence,
    not_reproduced,
    recompute,
)
from contextsafe.tasks.engine.documents import read_document
from contextsafe.tasks.engine.files import read_if_there
from contextsafe.tasks.engine.folder import MANIFEST, RECEIPT, BuildFolder
from contextsafe.tasks.engine.store import code_digest
from contextsafe.tasks.engine.workspace import Workspace, build_folder


@dataclass
class Verification:
    """`same_code` is false if the run was made by other code or libraries than these.

    `settled` names the files that the evidence gave again, and those that are in another version's layout.
    """

    receipt: Receipt | None = None
    exports: int = 0
    artifacts: int = 0
    recomputed: bool = False
    same_code: bool = True
    settled: set[str] = field(default_factory=set)
    differences: list[Difference] = field(default_factory=list)

    @property
    def agrees(self) -> bool:
        return self.recomputed and not self.differences

    @contextmanager
    def checking(self, kind: Kind) -> Iterator[None]:
        """What the run could read and can no longer be read is a difference too."""
        try:
            yield
        except Refusal as refusal:
            # Running the build again does not mend a log, so the way to do that is told.
            what = f"{refusal.cause}. {refusal.mend}" if refusal.code.startswith("log_") else refusal.cause
            self.differences.append(Difference(kind, refusal.where, what))


def verify(pathway_file: Path, build: str) -> Verification:
    workspace, folder = Workspace.open(pathway_file), BuildFolder.of(pathway_file, build).path
    if not folder.is_dir():
        BuildFolder(folder).receipt()  # This refuses a build that was never run.
    found = Verification()
    with found.checking("artifact"):
        found.receipt = BuildFolder(folder).receipt()
    log, ledger = ReviewLog.of(workspace), Ledger()  # A log that is refused bears out no acceptance.
    with found.checking("review"):
        ledger = Ledger.read(log)
    import_luigi()
    with found.checking("artifact"):
        _check_run(found, workspace, build, read_document(folder / MANIFEST, Manifest), ledger)
    forget_tasks()
    found.differences += [*check_schemas(folder, but_for=found.settled), *check_history(folder)]
    if (signatures := envelope_path(folder / RECEIPT)).exists():
        with found.checking("signature"):
            ReviewedReceipt.read(folder / RECEIPT, log).signed_in(read_document(signatures, DsseEnvelope))
    # One cause can stop several checks. It is told once.
    found.differences = list(
        {(difference.where, difference.what): difference for difference in found.differences}.values()
    )
    return found


def _check_run(found: Verification, workspace: Workspace, build: str, manifest: Manifest, ledger: Ledger) -> None:
    folder = build_folder(workspace.file, build)
    found.artifacts, found.same_code = len(manifest.hashes), manifest.code_sha256 == code_digest()
    found.differences += check_hashes(folder, manifest)
    if not found.same_code:
        found.settled = set(manifest.hashes)
    if manifest.build.casefold() != build.casefold():
        found.differences.append(Difference("artifact", MANIFEST, "it is the manifest of another build"))
    if not manifest.complete:
        found.differences.append(Difference("artifact", MANIFEST, "the last run did not finish"))
        return
    since = _since(manifest)
    if found.receipt:
        with found.checking("input"):
            found.differences += changed_inputs(build_job(workspace, build, since), found.receipt.payload)
        with found.checking("artifact"):
            found.differences += check_deltas(folder, found.receipt, same_code=found.same_code)
        with found.checking("artifact"):
            found.differences += check_pages(
                BuildFolder(folder), manifest, found.receipt, ledger, same_code=found.same_code
            )
    with found.checking("evidence"):
        recorded = read_document(folder / "sources.json", Sources)
        found.exports = sum(map(len, recorded.boundaries.values()))
        evidence, differences = find_evidence(workspace, build, recorded)
        found.differences += differences
        if evidence is not None:
            job = build_job(workspace, build, since)
            job.hashed = {boundary: evidence.get(boundary, []) for boundary in workspace.pathway.boundaries}
            receipt, files = recompute(job)
            if found.same_code:
                found.settled = {name for name, content in files.items() if read_if_there(folder / name) == content}
                differing = [name for name in files if name not in found.settled]
                found.differences += [not_reproduced(name, found.receipt, receipt) for name in differing]
            elif found.receipt:
                found.differences += check_other_version(folder, manifest, found.receipt, receipt)
            found.recomputed = True


def _since(manifest: Manifest) -> datetime | None:
    try:
        return datetime.fromisoformat(manifest.since) if manifest.since else None
    except ValueError:
        raise Refusal("invalid_document", MANIFEST, "since is not a time", "Run the build again.") from None
