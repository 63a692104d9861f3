"""Find a build's evidence, work its documents out again without the store, and compare."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import cast

from contextsafe.contracts.base import Contract
from contextsafe.contracts.build import Sources
from contextsafe.contracts.delta import Delta
from contextsafe.contracts.receipt import Payload, Receipt
from contextsafe.importers.reading import read_boundary
from contextsafe.importers.streams import Source
from contextsafe.pipeline.evidence.locate import locate
from contextsafe.pipeline.verification.differences import Difference
from contextsafe.tasks.diffing.compare import compare_receipts
from contextsafe.tasks.engine.documents import read_document, read_receipt
from contextsafe.tasks.engine.files import read_if_there
from contextsafe.tasks.engine.folder import RECEIPT
from contextsafe.tasks.engine.workspace import Workspace
from contextsafe.tasks.receipt.assemble import provenance_of
from contextsafe.tasks.receipt.direct import documents_from_readings

Evidence = dict[str, list[Source]]


def find_evidence(workspace: Workspace, build: str, recorded: Sources) -> tuple[Evidence | None, list[Difference]]:
    """The bytes that the build was judged on, or None if some are lost. A renamed or kept file is as good."""
    evidence: Evidence = {}
    differences, lost = [], False
    for checkpoint, files in recorded.boundaries.items():
        present = workspace.sources(checkpoint, build) if checkpoint in workspace.pathway.boundaries else []
        by_name, by_hash = {each.name: each for each in present}, {each.sha256: each for each in present}
        evidence[checkpoint] = []
        for file in files:
            source = by_hash.get(file.sha256) or locate(workspace.file, file)
            if source:
                evidence[checkpoint].append(source)
            else:
                lost = True
            if file.path in by_name and by_name[file.path].sha256 != file.sha256:
                differences.append(Difference("evidence", file.path, "the export was changed after the run"))
            elif source is None:
                differences.append(Difference("evidence", file.path, "the export is gone, and no copy is kept"))
            elif file.sha256 not in by_hash and source.path == workspace.file.parent / file.path:
                differences.append(Difference("evidence", file.path, f"the pathway no longer reads it at {checkpoint}"))
        names, hashes = {file.path for file in files}, {file.sha256 for file in files}
        added = [each.name for each in present if each.name not in names and each.sha256 not in hashes]
        differences += [Difference("evidence", name, "the export was added after the run") for name in added]
    return None if lost else evidence, differences


def changed_inputs(workspace: Workspace, stored: Payload, since: datetime | None) -> Iterator[Difference]:
    now = provenance_of(workspace, stored.inputs.evidence, since)
    for checkpoint in sorted(now.inputs.mappings.keys() | stored.inputs.mappings.keys()):
        if now.inputs.mappings.get(checkpoint) != stored.inputs.mappings.get(checkpoint):
            boundary = workspace.pathway.boundaries.get(checkpoint)
            where = (boundary and boundary.mapping) or workspace.file.name
            yield Difference("input", where, f"the mapping of {checkpoint} is not the one that the run used")
    if now.inputs.pack != stored.inputs.pack:
        yield Difference("input", workspace.pathway.pack, "the pack is not the one that the run used")
    if now.scope.pack_approval != stored.scope.pack_approval:
        yield Difference("input", workspace.pathway.pack, "the pack's approval is not as the receipt states")
    if now.inputs.plan != stored.inputs.plan:
        where = workspace.pathway.plan or workspace.file.name
        yield Difference("input", where, "the plan is not the one that the run used")
    labels, stored_labels = ((scope.pathway, scope.systems) for scope in (now.scope, stored.scope))
    if now.inputs.settings != stored.inputs.settings or labels != stored_labels:
        yield Difference("input", workspace.file.name, "the settings are not those that the run used")


def recompute(workspace: Workspace, evidence: Evidence, since: datetime | None) -> dict[str, Contract]:
    readings = [
        read_boundary(evidence.get(checkpoint, ()), workspace.intake(checkpoint, since))
        for checkpoint in workspace.pathway.boundaries
    ]
    return documents_from_readings(workspace, readings, since)


def as_version(documents: dict[str, Contract], version: str) -> dict[str, Contract]:
    """A later release that comes to the same results agrees with the receipt, though its number is another."""
    receipt = cast(Receipt, documents[RECEIPT])
    payload = receipt.payload.model_copy(update={"runner_version": version})
    return documents | {RECEIPT: receipt.model_copy(update={"payload": payload, "payload_sha256": payload.digest()})}


def compare(folder: Path, documents: dict[str, Contract], stored: Receipt | None) -> Iterator[Difference]:
    for name, document in documents.items():
        if read_if_there(folder / name) != document.to_bytes():
            parts = _differing_parts(stored, document) if stored and isinstance(document, Receipt) else []
            detail = f" (in {', '.join(parts)})" if parts else ""
            yield Difference("recomputed", name, f"the evidence and the present inputs give another{detail}")


def _differing_parts(stored: Receipt, fresh: Receipt) -> list[str]:
    return [name for name in Payload.model_fields if getattr(stored.payload, name) != getattr(fresh.payload, name)]


def check_deltas(folder: Path, receipt: Receipt) -> Iterator[Difference]:
    """No manifest lists a comparison. It is checked for as long as the receipt that it compares with is there."""
    for path in sorted(folder.glob("diff-*/delta.json")):
        delta, other = read_document(path, Delta), folder.with_name(path.parent.name.removeprefix("diff-"))
        places = (other / "history" / f"{delta.before_payload_sha256}.json", other / RECEIPT)
        before = next((read_receipt(place) for place in places if place.exists()), None)
        if not before or before.payload_sha256 != delta.before_payload_sha256:
            continue
        if compare_receipts(before, receipt) != delta:
            yield Difference("recomputed", path.relative_to(folder).as_posix(), "the two receipts give another")
