"""What the steps of one run share."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import TYPE_CHECKING, Any

from contextsafe.contracts.build import StepRecord
from contextsafe.contracts.receipt import Receipt
from contextsafe.importers.streams import Source
from contextsafe.tasks.engine.folder import BuildFolder
from contextsafe.tasks.engine.store import Store
from contextsafe.tasks.engine.workspace import Workspace

if TYPE_CHECKING:
    from contextsafe.contracts.plan import CompiledPlan


@dataclass
class FinishedStep:
    """`document` holds what its file says, once that is known. `was_shown` is set when this run writes its files."""

    record: StepRecord
    files: dict[str, bytes]
    ran: bool
    document: Any = None
    was_shown: bool = False


@dataclass(eq=False, repr=False, kw_only=True)
class Job:
    """`label` is the same wherever the same work is asked for, so that a central scheduler can share it out.

    With no `store`, nothing is reused or kept.
    """

    folder: BuildFolder
    store: Store | None = None
    label: str = ""
    lang: str = "en-US"
    token: str = field(default_factory=lambda: secrets.token_hex(8))
    finished: dict[str, FinishedStep] = field(default_factory=dict)
    errors: list[BaseException] = field(default_factory=list)

    def __repr__(self) -> str:
        # luigi formats a task's arguments each time that it makes one.
        return self.label


@dataclass(eq=False, repr=False, kw_only=True)
class BuildJob(Job):
    """One build of one pathway."""

    workspace: Workspace
    build: str
    since: datetime | None = None
    plan: "CompiledPlan | None" = None
    pack_is_approved: bool = False
    # Gives a receipt's known issues, each with its last day.
    accepted: Callable[[Receipt], dict[str, date]] | None = None
    # Tasks that put exports in the evidence folders. No step looks there until they are complete.
    producers: Sequence[Any] = ()
    # Hears how many bytes of a boundary were just read.
    progress: Callable[[str, int], None] | None = None
    hashed: dict[str, list[Source]] = field(default_factory=dict)

    def exports(self, boundary: str) -> list[Source]:
        """A boundary's files, as they were when they were first asked for."""
        if boundary not in self.hashed:
            self.hashed[boundary] = self.workspace.sources(boundary, self.build)
        return self.hashed[boundary]

    def all_exports(self) -> dict[str, list[Source]]:
        return {boundary: self.exports(boundary) for boundary in self.workspace.pathway.boundaries}
