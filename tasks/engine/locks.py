"""Any number of commands may write to a workspace at once, but none while `cleanup` deletes."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from contextsafe.contracts.errors import Refusal
from contextsafe.tasks.engine.files import make_folder
from contextsafe.tasks.engine.store import CACHE_FOLDER

# Each writer holds a lock of its own, and takes it under the entry lock, which `cleanup` holds while it deletes.
# No build label starts with a dot, so these names cannot clash with a build's lock.
_ENTRY_LOCK, _WRITER_LOCK = ".door", ".seat-"


def locks_folder(workspace: Path) -> Path:
    return workspace / CACHE_FOLDER / "locks"


@contextmanager
def in_use(*workspaces: Path) -> Iterator[None]:
    """Keep `cleanup` out of these folders. If it is deleting now, wait for it."""
    with ExitStack() as held:
        for locks in map(locks_folder, workspaces):
            make_folder(locks)
            with FileLock(locks / _ENTRY_LOCK, mode=0o600):
                for number in count():
                    if _take(locks / f"{_WRITER_LOCK}{number}", held):
                        break
        yield


@contextmanager
def alone(workspace: Path) -> Iterator[None]:
    """Keep every other writer out of the workspace. Refuse if one is at work."""
    locks = locks_folder(workspace)
    make_folder(locks)
    with FileLock(locks / _ENTRY_LOCK, mode=0o600), ExitStack() as held:
        if not all(_take(lock, held) for lock in locks.glob(f"{_WRITER_LOCK}*")):
            cause = "another command is writing to this workspace"
            raise Refusal("workspace_busy", "--workspace", cause, "Nothing was deleted. Try again when it has ended.")
        yield


def _take(lock: Path, held: ExitStack) -> bool:
    try:
        held.enter_context(FileLock(lock, mode=0o600, timeout=0))
    except Timeout:
        return False
    return True
