"""Find a build's evidence, work its documents out again without the store, and compare."""

from collections.abc import Iterator

from contextsafe.contracts.build import Sources
from contextsafe.contracts.receipt import Payload, Receipt
from contextsafe.importers.streams import Source
from contextsafe.pipeline.evidence.kept import locate
from contextsafe.pipeline.verification.differences import Difference
from contextsafe.tasks.engine.folder import RECEIPT
from contextsafe.tasks.engine.job import BuildJob
from contextsafe.tasks.engine.workspace import Workspace
from contextsafe.tasks.receipt.assemble import provenance_of

Exports = dict[str, list[Source]]


def find_evidence(workspace: Workspace, build: str, recorded: Sources) -> tuple[Exports | None, list[Difference]]:
    """The bytes that the build was judged on, or None if some are lost. A renamed or kept file is as good."""
    evidence: Exports = {}
    differences, lost = [], False
    for boundary, files in recorded.boundaries.items():
        present = workspace.sources(boundary, build) if boundary in workspace.pathway.boundaries else []
        by_name, by_hash = {export.name: export for export in present}, {export.sha256: export for export in present}
        evidence[boundary] = []
        for file in files:
            source = by_hash.get(file.sha256) or locate(workspace.file, file)
            if source:
                evidence[boundary].append(source)
            else:
                lost = True
            if file.path in by_name and by_name[file.path].sha256 != file.sha256:
                differences.append(Difference("evidence", file.path, "the export was changed after the run"))
            elif source is None and file == file.unnamed():
                differences.append(Difference("evidence", file.path, f"an export of {boundary} is changed or gone"))
            elif source is None:
                differences.append(Difference("evidence", file.path, "the export is gone, and no copy is kept"))
            elif file.sha256 not in by_hash and source.path == workspace.file.parent / file.path:
                differences.append(Difference("evidence", file.path, f"the pathway no longer reads it at {boundary}"))
        names, hashes = {file.path for file in files}, {file.sha256 for file in files}
        added = [export.name for export in present if export.name not in names and export.sha256 not in hashes]
        differences += [Difference("evidence", name, "the export was added after the run") for name in added]
    return None if lost else evidence, differences


def changed_inputs(job: BuildJob, stored: Payload) -> Iterator[Difference]:
    """Each input besides the evidence that is no longer what the receipt pins."""
    workspace, now = job.workspace, provenance_of(job, stored.inputs.evidence)
    for boundary in sorted(now.inputs.mappings.keys() | stored.inputs.mappings.keys()):
        if now.inputs.mappings.get(boundary) != stored.inputs.mappings.get(boundary):
            settings = workspace.pathway.boundaries.get(boundary)
            where = (settings and settings.mapping) or workspace.file.name
            yield Difference("input", where, f"the mapping of {boundary} is not the one that the run used")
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


def recompute(job: BuildJob) -> tuple[Receipt, dict[str, bytes]]:
    """Make the pipeline's own steps up to the receipt, and give their files. With no store, none is reused."""
    from contextsafe.tasks.receipt.task import IssueReceipt

    last = IssueReceipt(job=job)
    files = {name: content for step in last.with_requirements() for name, content in step.make().files.items()}
    return last.document(), files


def not_reproduced(name: str, stored: Receipt | None, fresh: Receipt) -> Difference:
    parts = []
    if stored and name == RECEIPT:
        parts = [part for part, value in stored.payload if value != getattr(fresh.payload, part)]
    detail = f" (in {', '.join(parts)})" if parts else ""
    return Difference("recomputed", name, f"the evidence and the present inputs give another{detail}")
