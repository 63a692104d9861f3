"""Find the files that a boundary's `files` pattern names."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path, PurePath

from contextsafe.contracts.errors import Refusal, unreadable
from contextsafe.importers.streams import is_litter


def matching_files(root: Path, pattern: str) -> Iterator[str]:
    """Named as the pattern names them. A broken link is listed, so that reading it is refused."""
    if "\0" in pattern:
        raise Refusal("invalid_document", "files", "a pattern holds a NUL character", "Use / in paths.")
    if pattern.endswith("**"):
        pattern += "/*"
    elif (root / pattern).is_dir():
        pattern = f"{pattern.rstrip('/')}/**/*"
    _refuse_closed_folders(root, pattern)
    for name in _glob(root, pattern):
        path = root / name
        if not is_litter(path.name) and (path.is_file() or not path.exists()):
            yield name.replace(os.sep, "/")


def _glob(root: Path, pattern: str) -> Iterator[str]:
    # Path.glob takes no absolute pattern, and does not enter a linked folder.
    return glob.iglob(pattern, root_dir=root, recursive=True, include_hidden=True)  # noqa: PTH207


def _refuse_closed_folders(root: Path, pattern: str) -> None:
    """glob passes over a folder that it may not list, and evidence that is left out could hide a fault."""
    for above in PurePath(pattern).parents:
        if glob.has_magic(str(above)) or above == PurePath(pattern).parent:
            for name in _glob(root, f"{above}/"):
                try:
                    os.scandir(root / name).close()
                except PermissionError as error:
                    raise unreadable(name, error) from None
