"""An append-only log of JSON lines, in which each line's hash covers the line before it.

`extend` replaces the file in one step, and `add` writes one line in one call, so a crash leaves no half line.
Whatever else is found in the file is therefore damage. Only whole lines cut from the end leave a valid log:
to show that, keep `head` somewhere else, as the review log does.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import orjson
from filelock import FileLock, Timeout

from contextsafe.contracts.base import Contract
from contextsafe.contracts.canonical import canonical_json, digest
from contextsafe.contracts.errors import Refusal
from contextsafe.tasks.engine.documents import read_bytes
from contextsafe.tasks.engine.files import make_folder, unwritable, write_atomically

Event = TypeVar("Event", bound=Contract)

GENESIS = "0" * 64
_LOCK_SECONDS = 60
_TAIL_BYTES = 65_536


@dataclass(frozen=True)
class LogLine(Generic[Event]):
    """`sha256` covers this event and all before it."""

    event: Event
    sha256: str


EntriesCheck = Callable[[list[LogLine[Event]]], object]


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """One writer at a time reads, changes and replaces this file."""
    make_folder(path.parent)
    try:
        with FileLock(path.with_name(f".{path.name}.lock"), timeout=_LOCK_SECONDS):
            yield
    except Timeout:
        raise Refusal("file_busy", str(path), "another program is writing this file", "Try again.") from None
    except OSError as error:
        raise unwritable(path, error) from None


def head(entries: Sequence[LogLine[Any]]) -> str:
    """The hash that covers all of these lines."""
    return entries[-1].sha256 if entries else GENESIS


@dataclass(frozen=True)
class Chain(Generic[Event]):
    path: Path
    model: type[Event]

    def read(self) -> list[LogLine[Event]]:
        """Every entry, verified. A log that is not there yet is empty."""
        return self._replay(self._content())

    def extend(self, events: Sequence[Event], check: EntriesCheck[Event] | None = None) -> list[LogLine[Event]]:
        """Add all of the events or none, and give every entry. `check` sees the earlier ones, and may refuse."""
        path = self.path.resolve()
        with locked(path):
            lines = [self._content()]
            entries = self._replay(lines[0])
            if check:
                check(entries)
            for event in events:
                line, sha256 = _line(len(entries), head(entries), event.to_data())
                lines.append(line)
                entries.append(LogLine(event, sha256))
            mode = path.stat().st_mode if path.exists() else None
            write_atomically(path, b"".join(lines))
            if mode is not None:  # A new log is private. One that its owner has opened to a team stays open.
                path.chmod(mode)
        return entries

    def add(self, event: Event) -> None:
        """For a long log of events that do not depend on each other. Only its last line is verified."""
        path = self.path.resolve()
        with locked(path):
            line, _ = _line(*self._end(), event.to_data())
            _append(path, line)

    def check_end(self) -> None:
        """Refuse now if `add` would."""
        with locked(self.path.resolve()):
            self._end()

    def _end(self) -> tuple[int, str]:
        """The next entry's sequence, and the hash that it follows."""
        with suppress(OSError, ValueError, LookupError, TypeError), self.path.open("rb") as file:
            file.seek(max(self.path.stat().st_size - _TAIL_BYTES, 0))
            written = file.readlines()[-1]
            last = orjson.loads(written)
            line, sha256 = _line(last["sequence"], last["previous_record_sha256"], last["event"])
            if line == written:
                return last["sequence"] + 1, sha256
        entries = self.read()  # The log is new, or this names the damage.
        return len(entries), head(entries)

    def _content(self) -> bytes:
        return read_bytes(self.path) if self.path.exists() or self.path.is_symlink() else b""

    def _replay(self, content: bytes) -> list[LogLine[Event]]:
        entries: list[LogLine[Event]] = []
        for sequence, written in enumerate(content.splitlines(keepends=True)):
            try:
                data = orjson.loads(written)["event"]
                event = self.model.model_validate(data)
                line, sha256 = _line(sequence, head(entries), data)
            except (ValueError, LookupError, TypeError, Refusal):
                raise self._damaged(sequence, written) from None
            if line != written:
                raise self._damaged(sequence, written)
            entries.append(LogLine(event, sha256))
        return entries

    def _damaged(self, sequence: int, written: bytes) -> Refusal:
        cause = "this line was changed or moved, or one before it was removed"
        mend = "Restore the log from a copy. It is never edited by hand."
        if written.endswith(b"\r\n"):
            cause = "the log's line ends were changed to CRLF"
            mend = "Change them back to LF. In Git, mark the file -text in .gitattributes."
        elif not written.endswith(b"\n"):
            cause = "this line is cut short, or its end was changed"
            mend = (
                "The lines before it are whole. Restore the log from a copy, or delete this line and record it again."
            )
        return Refusal("log_chain_broken", f"{self.path}, line {sequence + 1}", cause, mend)


def _line(sequence: int, previous: str, event: object) -> tuple[bytes, str]:
    record = {"sequence": sequence, "previous_record_sha256": previous, "event": event}
    sha256 = digest(record)
    return canonical_json(record | {"record_sha256": sha256}) + b"\n", sha256


def _append(path: Path, line: bytes) -> None:
    path.touch(mode=0o600)
    size = path.stat().st_size
    try:
        with path.open("ab") as file:
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        os.truncate(path, size)  # A full disk must not leave half a line.
        raise
