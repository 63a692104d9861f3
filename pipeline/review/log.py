"""A review log, and the note of its head that shows when whole lines were cut from its end."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.pathway import REVIEW_LOG
from contextsafe.contracts.review import LoggedEvent
from contextsafe.contracts.signatures import LogHead
from contextsafe.pipeline.chain import GENESIS, Chain, EntriesCheck, LogLine, head
from contextsafe.tasks.engine.documents import read_document
from contextsafe.tasks.engine.files import write_atomically
from contextsafe.tasks.engine.folder import BuildFolder
from contextsafe.tasks.engine.workspace import Workspace, build_of, head_file

Entries = list[LogLine[LoggedEvent]]


@dataclass(frozen=True)
class ReviewLog:
    """`home` is the workspace that keeps the head. The log may lie elsewhere, and may run ahead of the head."""

    path: Path
    home: Path

    @classmethod
    def of(cls, workspace: Workspace) -> "ReviewLog":
        return cls(workspace.review_log, workspace.file.parent)

    @classmethod
    def of_build(cls, folder: BuildFolder) -> "ReviewLog":
        owner = folder.owner()
        return cls.of(Workspace.open(owner)) if owner else cls._usual_in(folder.path.parent.parent)

    @classmethod
    def of_receipt(cls, receipt: Path) -> "ReviewLog":
        """The log of the receipt's pathway. A receipt that is filed elsewhere has its log beside it."""
        build = build_of(receipt)
        return cls.of_build(BuildFolder(build)) if build else cls._usual_in(receipt.parent)

    @classmethod
    def _usual_in(cls, home: Path) -> "ReviewLog":
        pathway = home / "pathway.toml"
        return cls.of(Workspace.open(pathway)) if pathway.exists() else cls(home / REVIEW_LOG, home)

    @property
    def head_file(self) -> Path:
        return head_file(self.home, self.path)

    def read(self) -> Entries:
        """Every entry, refused unless the log still holds all that the head has seen."""
        noted = self._noted()  # First, because a writer changes it last.
        entries = Chain(self.path, LoggedEvent).read()
        self._check(entries, noted)
        return entries

    def extend(self, events: Sequence[LoggedEvent], check: EntriesCheck[LoggedEvent]) -> Entries:
        """Add all of the events or none. `check` sees the earlier ones, and may refuse."""

        def check_all(earlier: Entries) -> None:
            self._check(earlier, self._noted())
            check(earlier)

        return Chain(self.path, LoggedEvent).extend(events, check_all)

    def note_head(self, entries: Entries) -> None:
        """Move the head on to these entries. It never moves back."""
        if len(entries) > _head_in(self.head_file).events:
            write_atomically(self.head_file, LogHead(events=len(entries), head_sha256=head(entries)).to_bytes())
            self.head_file.chmod(self.path.stat().st_mode | 0o600)  # Whoever may read the log may read this.

    def _noted(self) -> LogHead:
        """A decision that was recorded with `--log` left its head beside the log."""
        heads = map(_head_in, {self.head_file, head_file(self.path.parent, self.path)})
        return max(heads, key=lambda noted: (noted.events, noted.head_sha256))

    def _check(self, entries: Entries, noted: LogHead) -> None:
        if head(entries[: noted.events]) == noted.head_sha256:
            return
        if not self.path.exists():
            cause = f"the review log is gone, and it held {noted.events} decisions"
        elif len(entries) < noted.events:
            cause = f"the review log was cut short: it held {noted.events} decisions, and now holds {len(entries)}"
        else:
            cause = f"the review log no longer begins with the {noted.events} decisions that it held"
        mend = (
            "Restore it from a copy. "
            f"If there is none, delete {self.head_file.name} and record the lost decisions again."
        )
        raise Refusal("log_head_mismatch", str(self.path), cause, mend)


def _head_in(file: Path) -> LogHead:
    if not file.exists():
        return LogHead(events=0, head_sha256=GENESIS)
    try:
        return read_document(file, LogHead)
    except Refusal:
        cause = "this note of where the review log ends is damaged, or cannot be read"
        mend = "Check its permissions, or restore it. If you know the log to be whole, you may delete this file."
        raise Refusal("log_head_damaged", str(file), cause, mend) from None
