"""Write files so that a crash leaves the old bytes or the new, and only their owner can read them."""

import os
import tempfile
from pathlib import Path

from contextsafe.contracts.errors import Refusal

TEMPORARY_PREFIX = ".tmp-"


def unwritable(path: Path, error: OSError) -> Refusal:
    mend = "Check that the disk has room, that you may write there, and that no other program has the file open."
    return Refusal("output_io_error", str(path), f"this cannot be written ({error.strerror})", mend)


def make_folder(folder: Path) -> None:
    """`mkdir(parents=True)` would give the folders in between the default mode."""
    if not folder.is_dir():
        make_folder(folder.parent)
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise unwritable(folder, error) from None


def write_atomically(path: Path, content: bytes) -> None:
    make_folder(path.parent)
    try:
        descriptor, temporary = tempfile.mkstemp(prefix=TEMPORARY_PREFIX, dir=path.parent)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            Path(temporary).replace(path)
        except BaseException:
            Path(temporary).unlink(missing_ok=True)
            raise
        sync_folder(path.parent)
    except OSError as error:
        raise unwritable(path, error) from None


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
