"""Keep a build's evidence, and give it back."""

import re
from collections import Counter
from datetime import date
from pathlib import Path
from typing import Literal

from contextsafe.contracts.build import SourceFile, Sources
from contextsafe.contracts.documents import read_document
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.evidence import KeptBuild
from contextsafe.importers.streams import Source
from contextsafe.tasks.evidence.kept import KEPT_FOLDER, KeptEvidence
from contextsafe.tasks.evidence.locate import locate
from contextsafe.tasks.evidence.strangers import refuse_strangers
from contextsafe.tasks.files import copy_exactly, unchanged
from contextsafe.tasks.publishing.folder import RECEIPT
from contextsafe.tasks.upkeep.locks import in_use
from contextsafe.tasks.workspace import Workspace, build_folder

State = Literal["kept", "expired", "damaged"]


def keep(workspace: Workspace, build: str, expires: date | None) -> KeptBuild:
    """With no `expires`, a date that was given before and has not passed still holds."""
    evidence = KeptEvidence(workspace.file.parent)
    listed = _judged_sources(workspace.file, build) or _present_sources(workspace, build)
    kept = KeptBuild(build=build, expires=expires, sources=listed)
    if not kept.files:
        raise Refusal("no_evidence", build, "this build has no evidence", "Check the build's label.")
    with in_use(workspace.file.parent):
        sources: list[Source] = []
        for boundary, files in listed.boundaries.items():
            found = [_found(workspace.file, file) for file in files]
            refuse_strangers(workspace, boundary, found)
            sources += found
        earlier = next((each for each in evidence.builds() if each.id == kept.id), None)
        if expires is None and earlier and not earlier.has_expired(date.today()):
            kept = earlier
        evidence.add(kept, sources)
    return kept


def _judged_sources(pathway_file: Path, build: str) -> Sources | None:
    folder = build_folder(pathway_file, build)
    return read_document(folder / "sources.json", Sources) if (folder / RECEIPT).exists() else None


def _present_sources(workspace: Workspace, build: str) -> Sources:
    return Sources(
        boundaries={
            name: tuple(
                SourceFile(path=each.name, sha256=each.sha256, size=each.size)
                for each in workspace.sources(name, build)
            )
            for name in workspace.pathway.boundaries
        }
    )


def _found(pathway_file: Path, file: SourceFile) -> Source:
    source = locate(pathway_file, file)
    if source is None:
        cause = "this export is gone, or has changed since the build was run"
        raise Refusal("source_changed", file.path, cause, "Put it back, or run the build again, and then keep it.")
    return source


def state_of(evidence: KeptEvidence, kept: KeptBuild) -> State:
    if kept.has_expired(date.today()):
        return "expired"
    whole = all(evidence.store.get_file(file.sha256, file.path) for file in kept.files.values())
    return "kept" if whole else "damaged"


def export(pathway_file: Path, build: str, output: Path, kept_id: str | None = None) -> list[Path]:
    """Write each boundary's files to a folder of its own. All is checked before anything is written."""
    evidence = KeptEvidence(pathway_file.parent)
    with in_use(pathway_file.parent):
        copies: dict[Path, Source] = {}
        for boundary, files in _chosen(evidence, pathway_file, build, kept_id).sources.boundaries.items():
            for name, file in _export_names(files).items():
                copies[output / boundary / name] = _whole_copy(evidence, file)
        for target, source in copies.items():
            if target.exists() and not unchanged(target, str(target), source.sha256):
                cause = "this file is there already, with other content"
                raise Refusal("output_exists", str(target), cause, "Choose an empty folder, or move the file away.")
        for target, source in copies.items():
            if not target.exists():
                copy_exactly(source, target)
    return list(copies)


def _chosen(evidence: KeptEvidence, pathway_file: Path, build: str, kept_id: str | None) -> KeptBuild:
    candidates = [kept for kept in evidence.builds() if kept.build == build and kept_id in (None, kept.id)]
    if not candidates:
        raise Refusal("not_kept", build, "no such evidence is kept", "See `contextsafe evidence list`.")
    if len(candidates) > 1:
        judged = _judged_sources(pathway_file, build)
        candidates = [kept for kept in candidates if kept.sources == judged]
    if not candidates:
        cause = "this label was kept more than once, with other evidence"
        raise Refusal("ambiguous_build", build, cause, "Choose one with --id; `contextsafe evidence list` shows them.")
    kept = candidates[0]
    if kept.has_expired(date.today()):
        cause = f"this evidence was kept until {kept.expires}"
        raise Refusal("evidence_expired", build, cause, "If you still have the exports, keep them again.")
    return kept


def _whole_copy(evidence: KeptEvidence, file: SourceFile) -> Source:
    source = evidence.store.get_file(file.sha256, file.path)
    if source is None:
        cause = "the kept copy is missing or damaged"
        mend = f"Restore {KEPT_FOLDER} from a backup, or keep the build again from its exports."
        raise Refusal("evidence_damaged", file.path, cause, mend)
    return source


def _export_names(files: tuple[SourceFile, ...]) -> dict[str, SourceFile]:
    """Each file's own name, without its folders. Where two share one, their hashes tell them apart."""
    names = [re.sub(r"[\\:]|^\.*$", "_", file.path.rpartition("/")[2]) for file in files]
    uses = Counter(name.casefold() for name in names)
    return {
        name if uses[name.casefold()] == 1 else f"{file.sha256[:12]}-{name}": file
        for name, file in zip(names, files, strict=True)
    }
