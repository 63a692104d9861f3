"""Keep a build's evidence, and give it back."""

import re
from collections import Counter
from datetime import date
from pathlib import Path
from typing import Literal

from contextsafe.contracts.build import SourceFile, Sources
from contextsafe.contracts.errors import Refusal, there_already
from contextsafe.contracts.evidence import KeptBuild
from contextsafe.importers.streams import Source
from contextsafe.pipeline.evidence.kept import KEPT_FOLDER, KeptEvidence, locate
from contextsafe.pipeline.evidence.strict import read_strictly
from contextsafe.tasks.engine.documents import read_document
from contextsafe.tasks.engine.files import copy_exactly, unchanged
from contextsafe.tasks.engine.folder import RECEIPT, BuildFolder
from contextsafe.tasks.engine.locks import in_use
from contextsafe.tasks.engine.workspace import Workspace, build_folder, listed_sources

State = Literal["kept", "expired", "damaged"]
Exports = dict[str, list[Source]]


def keep(workspace: Workspace, build: str, expires: date | None, kept_id: str | None = None) -> KeptBuild:
    """With no `expires`, a date that was given before and has not passed still holds."""
    BuildFolder.of(workspace.file, build)  # This refuses a path, a pattern, and another pathway's build.
    evidence, today = KeptEvidence(workspace.file.parent), date.today()
    with in_use(workspace.file.parent):
        present = {name: workspace.sources(name, build) for name in workspace.pathway.boundaries}
        if kept_id:
            candidates = _kept_as(evidence, build, kept_id)
            listed = candidates[0].sources
        else:
            candidates = [kept for kept in evidence.builds() if kept.build == build]
            listed = _judged_sources(workspace.file, build) or listed_sources(present)
        earlier = next((kept for kept in candidates if kept.sources.hashes == listed.hashes), None)
        kept = KeptBuild(build=build, expires=expires, sources=earlier.sources if earlier else listed)
        if not kept.files:
            mend = "Check the build's label. To change the date of what is kept already, add --id."
            raise Refusal("no_evidence", build, "this build has no exports", mend)
        if earlier and expires is None and not earlier.has_expired(today):
            kept = earlier
        if earlier and kept.has_expired(today):
            evidence.add(kept, [])  # Nothing may stand in the way of ending access.
            return kept
        found = _found(workspace.file, listed, present)
        if not earlier:  # These bytes have passed before, whatever has become of the pathway since.
            ours = {boundary: _checked(workspace, boundary, sources) for boundary, sources in found.items()}
            kept = KeptBuild(build=build, expires=expires, sources=listed.naming_only(ours))
        if not kept_id:
            _refuse_left_out(kept, present)
        evidence.add(kept, [source for sources in found.values() for source in sources])
    return kept


def _judged_sources(pathway_file: Path, build: str) -> Sources | None:
    folder = build_folder(pathway_file, build)
    return read_document(folder / "sources.json", Sources) if (folder / RECEIPT).exists() else None


def _checked(workspace: Workspace, boundary: str, sources: list[Source]) -> set[str]:
    """The hashes of the files that hold a test patient. Anyone else is refused."""
    if boundary not in workspace.pathway.boundaries:
        cause = "the build was run with a boundary that the pathway no longer has"
        raise Refusal("unknown_boundary", boundary, cause, "Run the build again, and then keep it.")
    mend = "Nothing was kept. Export the test patients' records alone, run the build again, and then keep it."
    reading = read_strictly(workspace, boundary, sources, mend)
    return {source.sha256 for source in reading.sources if source.has_test_patients}


def _found(pathway_file: Path, listed: Sources, present: Exports) -> Exports:
    """An export that was renamed is as good."""
    by_hash = {source.sha256: source for sources in present.values() for source in sources}

    def find(file: SourceFile) -> Source:
        source = by_hash.get(file.sha256) or locate(pathway_file, file)
        if source is None:
            cause = "this export is gone, or has changed since the build was run"
            raise Refusal("source_changed", file.path, cause, "Put it back, or run the build again, and then keep it.")
        return source

    return {boundary: list(map(find, files)) for boundary, files in listed.boundaries.items()}


def _refuse_left_out(kept: KeptBuild, present: Exports) -> None:
    """Whoever is told that a build is kept will delete its exports."""
    for source in (source for sources in present.values() for source in sources):
        if source.sha256 not in kept.files:
            cause = "this export was added or changed after the build was run, so it would not be kept"
            raise Refusal("source_changed", source.name, cause, "Run the build again, or move the file away.")


def state_of(evidence: KeptEvidence, kept: KeptBuild) -> State:
    if kept.has_expired(date.today()):
        return "expired"
    whole = all(evidence.store.get_file(file.sha256, file.path) for file in kept.files.values())
    return "kept" if whole else "damaged"


def export(pathway_file: Path, build: str, output: Path, kept_id: str | None = None) -> list[Path]:
    """Write each boundary's files to a folder of its own. All is checked before anything is written."""
    evidence = KeptEvidence(pathway_file.parent)
    copies: dict[Path, Source] = {}
    for boundary, files in _chosen(evidence, pathway_file, build, kept_id).sources.boundaries.items():
        for name, file in _export_names(files).items():
            copies[output / boundary / name] = _whole_copy(evidence, file)
    for target, source in copies.items():
        if target.exists() and not unchanged(target, str(target), source.sha256):
            raise there_already(str(target))
    for target, source in copies.items():
        if not target.exists():
            copy_exactly(source, target)
    return list(copies)


def _kept_as(evidence: KeptEvidence, build: str, kept_id: str | None) -> list[KeptBuild]:
    candidates = [kept for kept in evidence.builds() if kept.build == build and kept_id in (None, kept.id)]
    if not candidates:
        raise Refusal("not_kept", build, "no such evidence is kept", "See `contextsafe evidence list`.")
    return candidates


def _chosen(evidence: KeptEvidence, pathway_file: Path, build: str, kept_id: str | None) -> KeptBuild:
    candidates = _kept_as(evidence, build, kept_id)
    if len(candidates) > 1:
        judged = _judged_sources(pathway_file, build)
        candidates = [kept for kept in candidates if judged and kept.sources.hashes == judged.hashes]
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
