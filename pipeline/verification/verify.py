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
from contextsafe.pipeline.review.ledger import Ledger
from contextsafe.pipeline.signing.envelope import envelope_path
from contextsafe.pipeline.signing.statement import Record
from contextsafe.pipeline.verification.artifacts import check_hashes, check_history, check_schemas, listed_hashes
from contextsafe.pipeline.verification.differences import Difference, Kind
from contextsafe.pipeline.verification.pages import check_pages
from contextsafe.pipeline.verification.recompute import (
    as_version,
    changed_inputs,
    check_deltas,
    compare,
    find_evidence,
    recompute,
)
from contextsafe.tasks.engine.documents import read_document
from contextsafe.tasks.engine.folder import MANIFEST, RECEIPT, BuildFolder
from contextsafe.tasks.engine.store import code_digest
from contextsafe.tasks.engine.workspace import Workspace, build_folder


@dataclass
class Verification:
    """`same_code` is false if the run was made by other code or libraries than these."""

    receipt: Receipt | None = None
    exports: int = 0
    artifacts: int = 0
    recomputed: bool = False
    same_code: bool = True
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
            self.differences.append(Difference.of(kind, refusal))


def verify(pathway_file: Path, build: str, languages: tuple[str, ...]) -> Verification:
    workspace, folder = Workspace.open(pathway_file), build_folder(pathway_file, build)
    if not folder.is_dir():
        BuildFolder(folder).receipt()  # This refuses a build that was never run.
    found = Verification()
    with found.checking("artifact"):
        found.receipt = BuildFolder(folder).receipt()
    with found.checking("artifact"):
        _check_run(found, workspace, build, read_document(folder / MANIFEST, Manifest), languages)
    found.differences += [*check_schemas(folder), *check_history(folder)]
    with found.checking("review"):
        Ledger.read(workspace.review_log)
    if (signatures := envelope_path(folder / RECEIPT)).exists():
        with found.checking("signature"):
            Record.read(folder / RECEIPT, workspace.review_log).signed_in(read_document(signatures, DsseEnvelope))
    # One cause can stop several checks. It is told once.
    found.differences = list({(each.where, each.what): each for each in found.differences}.values())
    return found


def _check_run(
    found: Verification, workspace: Workspace, build: str, manifest: Manifest, languages: tuple[str, ...]
) -> None:
    folder = build_folder(workspace.file, build)
    found.artifacts, found.same_code = len(listed_hashes(manifest)), manifest.code_sha256 == code_digest()
    found.differences += check_hashes(folder, manifest)
    if manifest.build.casefold() != build.casefold():
        found.differences.append(Difference("artifact", MANIFEST, "it is the manifest of another build"))
    if not manifest.complete:
        found.differences.append(Difference("artifact", MANIFEST, "the last run did not finish"))
        return
    since = _since(manifest)
    if found.receipt:
        with found.checking("input"):
            found.differences += changed_inputs(workspace, found.receipt.payload, since)
    # Another version may word these differently, and then only their hashes and schemas can be checked.
    if found.receipt and found.same_code:
        with found.checking("artifact"):
            found.differences += check_pages(folder, manifest, found.receipt, workspace.review_log, languages)
        with found.checking("artifact"):
            found.differences += check_deltas(folder, found.receipt)
    with found.checking("evidence"):
        recorded = read_document(folder / "sources.json", Sources)
        found.exports = sum(map(len, recorded.boundaries.values()))
        evidence, differences = find_evidence(workspace, build, recorded)
        found.differences += differences
        if evidence is not None:
            documents = recompute(workspace, evidence, since)
            if found.receipt and not found.same_code:
                documents = as_version(documents, found.receipt.payload.runner_version)
            found.differences += compare(folder, documents, found.receipt)
            found.recomputed = True


def _since(manifest: Manifest) -> datetime | None:
    try:
        return datetime.fromisoformat(manifest.since) if manifest.since else None
    except ValueError:
        raise Refusal("invalid_document", MANIFEST, "since is not a time", "Run the build again.") from None
