"""Find the bytes that a build was judged on."""

from pathlib import Path

from contextsafe.contracts.build import SourceFile
from contextsafe.importers.streams import Source
from contextsafe.pipeline.evidence.kept import KeptEvidence
from contextsafe.tasks.engine.files import unchanged


def locate(pathway_file: Path, file: SourceFile) -> Source | None:
    """The export if it still has this hash, else its kept copy while that is unexpired and whole."""
    folder = pathway_file.parent
    return unchanged(folder / file.path, file.path, file.sha256) or KeptEvidence(folder).copy_of(file)
