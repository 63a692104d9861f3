"""File an export command's output as a boundary's evidence."""

import os
import re
import shutil
import tempfile
from collections import Counter
from pathlib import Path, PurePosixPath

from contextsafe.contracts.errors import Refusal, there_already
from contextsafe.contracts.evidence import Capture
from contextsafe.contracts.readings import Count
from contextsafe.importers.scan import is_linked, read_boundary, records_in
from contextsafe.importers.streams import Source
from contextsafe.pipeline.evidence.export_command import ExportCommand
from contextsafe.pipeline.evidence.strict import read_strictly
from contextsafe.tasks.engine.files import TEMPORARY_PREFIX, make_folder, sync_folder, unchanged, write_atomically
from contextsafe.tasks.engine.locks import in_use
from contextsafe.tasks.engine.store import CACHE_FOLDER
from contextsafe.tasks.engine.workspace import Workspace, build_folder

CAPTURES_FOLDER = "captures"
_OUTPUT = "the command's output"
_ONLY_TEST_PATIENTS = (
    "Nothing was filed. If this is a test patient, list it under [patients], and capture FHIR Patients first. "
    "If the export is shared, filter it in your command, "
    'or save it into the evidence folder yourself and set other_patients = "skip".'
)
_WILDCARD = re.compile(r"[*?[]")


def capture(workspace: Workspace, build: str, boundary: str, command: ExportCommand) -> tuple[Capture, Path]:
    """The record of the capture, and where its output was filed."""
    build_folder(workspace.file, build)
    workspace.check_boundary(boundary, "--boundary")
    workspace.intake(boundary)  # A fault in the pack shows now, and not after a long export.
    place, program = _place(workspace, build, boundary), command.program()
    root = workspace.file.parent
    with in_use(root):
        # Outside the evidence folder, where a run would take it for evidence.
        descriptor, name = tempfile.mkstemp(prefix=TEMPORARY_PREFIX, dir=root / CACHE_FOLDER)
        try:
            with os.fdopen(descriptor, "wb") as file:
                command.run(file)
                file.flush()
                os.fsync(file.fileno())
            output = Source.at(Path(name), _OUTPUT)
            _refuse_strangers(workspace, build, boundary, output)
            counts = _gated(workspace, build, boundary, output)
            target = place.with_name(place.name.replace("*", f"capture-{output.sha256[:12]}", 1).replace("*", ""))
            _file(output, target)
        finally:
            Path(name).unlink(missing_ok=True)
        record = Capture(
            build=build,
            boundary=boundary,
            program_sha256=_program_hash(program),
            sha256=output.sha256,
            size=output.size,
            records=counts["records"],
        )
        write_atomically(root / CAPTURES_FOLDER / build / boundary / f"{output.sha256}.json", record.to_bytes())
    return record, target


def _place(workspace: Workspace, build: str, boundary: str) -> Path:
    """A path that the boundary's `files` will find. A * in its name is still to be filled in."""
    for pattern in workspace.patterns(boundary, build):
        is_folder = pattern.endswith(("/", "**")) or workspace.path(pattern).is_dir()
        parts = [part for part in PurePosixPath(pattern).parts if part != "**"]
        *folders, name = [*parts, "*"] if is_folder else parts
        if not _WILDCARD.search("".join(folders) + name.replace("*", "")):
            return workspace.path(str(PurePosixPath(*folders, name)))
    cause = "no pattern says which folder a new file should go in"
    mend = f'Add one, such as "evidence/{{build}}/{boundary}/*".'
    raise Refusal("no_evidence_folder", f"boundaries.{boundary}.files", cause, mend)


def _refuse_strangers(workspace: Workspace, build: str, boundary: str, output: Source) -> None:
    def refusal_of(*sources: Source) -> Refusal | None:
        try:
            read_strictly(workspace, boundary, sources, _ONLY_TEST_PATIENTS)
        except Refusal as refusal:
            return refusal
        return None

    refusal, intake = refusal_of(output), workspace.intake(boundary)
    if refusal and refusal.code == "other_patient" and is_linked(output, intake):
        # Its Patients may have been filed earlier. A shared file that was saved by hand cannot vouch for it.
        earlier = [source for source in workspace.sources(boundary, build) if is_linked(source, intake)]
        refusal = refusal_of(*(source for source in earlier if not refusal_of(source)), output)
    if refusal:
        raise refusal


def _gated(workspace: Workspace, build: str, boundary: str, output: Source) -> Counter[Count]:
    """What the output holds, if it is whole and the gate accepts it."""
    intake = workspace.intake(boundary)
    counts: Counter[Count] = Counter()
    try:
        counts.update(read_boundary([output], intake).counts)
    except Refusal as refusal:
        if refusal.code != "other_patient" or not is_linked(output, intake):
            raise
    if not counts["records"] and is_linked(output, intake):
        # Such results are known as a test patient's by the Patients that an earlier capture filed.
        together = read_boundary([*workspace.sources(boundary, build), output], workspace.intake(boundary))
        counts["records"] = sum(1 for _ in records_in(output, intake)) if together.sightings else 0
        counts["missing_parts"] = together.counts.get("missing_parts", 0)
    if not counts["records"]:
        cause = "there is no patient's record in it"
        mend = "Run the command by itself: it must print its export, and not an error. Capture FHIR Patients first."
        raise Refusal("no_records", _OUTPUT, cause, mend)
    if counts["missing_parts"]:
        cause = "it is only part of an export: a page or some messages of a batch are missing"
        raise Refusal("truncated_source", _OUTPUT, cause, "Have the command fetch every page.")
    return counts


def _file(output: Source, target: Path) -> None:
    if target.exists():
        if unchanged(target, str(target), output.sha256):
            return
        raise there_already(str(target), "Move it away, or use another build label.")
    make_folder(target.parent)
    # A move to another disk is a copy, so the file arrives under a name that runs pass over.
    arriving = target.with_name(f"._{output.path.name}")
    try:
        shutil.move(output.path, arriving)
        arriving.replace(target)
    finally:
        arriving.unlink(missing_ok=True)
    sync_folder(target.parent)


def _program_hash(program: Path) -> str | None:
    """None for a program that may be run but not read."""
    try:
        return Source.at(program, "COMMAND").sha256
    except Refusal:
        return None
