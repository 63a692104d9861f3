"""Write files so that a crash leaves the old bytes or the new, and only their owner can read them."""

import hashlib
import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from contextsafe.contracts.errors import Refusal
from contextsafe.importers.streams import BLOCK_BYTES, Source

TEMPORARY_PREFIX = ".tmp-"
_PAUSES_FOR_A_READER = (0.01, 0.05, 0.2, 0.75)


def unwritable(path: Path, error: OSError) -> Refusal:
    mend = "Check that the disk has room, that you may write there, and that no other program has the file open."
    return Refusal("output_io_error", str(path), f"this cannot be written ({error.strerror})", mend)


def make_folder(folder: Path) -> None:
    """`mkdir(parents=True)` would give the folders in between the default mode."""
    if not folder.is_dir():
        if folder.parent != folder:  # A Windows drive that is not there is its own parent.
            make_folder(folder.parent)
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise unwritable(folder, error) from None


def write_atomically(path: Path, content: bytes) -> None:
    write_blocks(path, [content])


def write_blocks(path: Path, blocks: Iterable[bytes]) -> None:
    """If `blocks` raises, nothing is written."""
    make_folder(path.parent)
    try:
        descriptor, temporary = tempfile.mkstemp(prefix=TEMPORARY_PREFIX, dir=path.parent)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.writelines(blocks)
                file.flush()
                os.fsync(file.fileno())
            replace_file(Path(temporary), path)
        except BaseException:
            Path(temporary).unlink(missing_ok=True)
            raise
        sync_folder(path.parent)
    except OSError as error:
        raise unwritable(path, error) from None


def replace_file(source: Path, target: Path) -> None:
    """Windows refuses while either file is open, and another run or a virus scanner has it open only briefly."""
    for pause in _PAUSES_FOR_A_READER:
        try:
            source.replace(target)
            return
        except PermissionError:
            time.sleep(pause)
    source.replace(target)


def copy_exactly(source: Source, target: Path) -> None:
    """Copy a file of any size, unless it no longer has its hash."""

    def blocks() -> Iterator[bytes]:
        hashed = hashlib.sha256()
        with source.path.open("rb") as file:
            while block := file.read(BLOCK_BYTES):
                hashed.update(block)
                yield block
        if hashed.hexdigest() != source.sha256:
            raise Refusal("source_changed", source.name, "the file changed while it was being copied", "Try again.")

    write_blocks(target, blocks())


def sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def read_if_there(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None


def unchanged(path: Path, name: str, sha256: str) -> Source | None:
    """The file, if it is there and has this hash."""
    source = Source.at(path, name) if path.is_file() else None
    return source if source and source.sha256 == sha256 else None
