"""Any number of commands may write to a workspace at once, but none while `cleanup` deletes."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from contextsafe.contracts.errors import Refusal
from contextsafe.tasks.engine.files import make_folder
from contextsafe.tasks.engine.store import CACHE_FOLDER

# Each writer holds a seat, and passes the door to take one. No build label starts with a dot.
_DOOR, _SEAT = ".door", ".seat-"


def locks_folder(workspace: Path) -> Path:
    return workspace / CACHE_FOLDER / "locks"


@contextmanager
def in_use(*workspaces: Path) -> Iterator[None]:
    """Keep `cleanup` out of these folders. If it is deleting now, wait for it."""
    with ExitStack() as held:
        for locks in map(locks_folder, workspaces):
            make_folder(locks)
            with FileLock(locks / _DOOR, mode=0o600):
                next(number for number in count() if _take(locks / f"{_SEAT}{number}", held))
        yield


@contextmanager
def alone(workspace: Path) -> Iterator[None]:
    locks = locks_folder(workspace)
    make_folder(locks)
    with FileLock(locks / _DOOR, mode=0o600), ExitStack() as held:
        if not all(_take(seat, held) for seat in locks.glob(f"{_SEAT}*")):
            cause = "another command is writing to this workspace"
            raise Refusal("workspace_busy", "--workspace", cause, "Nothing was deleted. Try again when it has ended.")
        yield


def _take(seat: Path, held: ExitStack) -> bool:
    try:
        held.enter_context(FileLock(seat, mode=0o600, timeout=0))
    except Timeout:
        return False
    return True
