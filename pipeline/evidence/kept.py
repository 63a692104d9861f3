"""The store of kept evidence: each file under its hash, and a record for each build that was kept."""

from datetime import date
from functools import lru_cache
from pathlib import Path

from pydantic import ValidationError

from contextsafe.contracts.build import SourceFile
from contextsafe.contracts.evidence import KeptBuild
from contextsafe.importers.streams import Source
from contextsafe.tasks.engine.files import make_folder, read_if_there, unchanged, write_atomically
from contextsafe.tasks.engine.store import Store

KEPT_FOLDER = "kept-evidence"


class KeptEvidence:
    def __init__(self, workspace: Path) -> None:
        self.store = Store(workspace / KEPT_FOLDER)
        self.records_folder = self.store.root / "records"

    def records(self) -> dict[Path, KeptBuild | None]:
        """None stands for a damaged record."""
        return {path: read_record(path) for path in sorted(self.records_folder.glob("[!.]*.json"))}

    def builds(self) -> list[KeptBuild]:
        return sorted(filter(None, self.records().values()), key=lambda kept: kept.build)

    def add(self, kept: KeptBuild, sources: list[Source]) -> None:
        """The record goes last, so that a build is kept whole or not at all."""
        make_folder(self.records_folder)
        for source in sources:
            self.store.put_file(source)
        write_atomically(self.records_folder / f"{kept.id}.json", kept.to_bytes())


def locate(pathway_file: Path, file: SourceFile) -> Source | None:
    """The export if it still has this hash, else its kept copy while that is unexpired and whole."""
    if export := unchanged(pathway_file.parent / file.path, file.path, file.sha256):
        return export
    evidence, today = KeptEvidence(pathway_file.parent), date.today()
    if any(file.sha256 in kept.files and not kept.has_expired(today) for kept in evidence.builds()):
        return evidence.store.get_file(file.sha256, file.path)
    return None


def read_record(path: Path) -> KeptBuild | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return _parsed(path, (status.st_ino, status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=4096)
def _parsed(path: Path, version: tuple[int, ...]) -> KeptBuild | None:
    """Cached, because each of a build's files is looked up by itself."""
    try:
        kept = KeptBuild.model_validate_json(read_if_there(path) or b"")
    except ValidationError:
        return None
    return kept if kept.id == path.stem else None
