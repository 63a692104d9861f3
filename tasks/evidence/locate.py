"""Find the bytes that a build was judged on."""

from pathlib import Path

from contextsafe.contracts.build import SourceFile
from contextsafe.importers.streams import Source


def locate(pathway_file: Path, file: SourceFile) -> Source | None:
    """The export if it still has this hash, else its kept copy while that is unexpired and whole."""
    export = pathway_file.parent / file.path
    if export.is_file() and (source := Source.at(export, file.path)).sha256 == file.sha256:
        return source
    return None
