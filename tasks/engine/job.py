"""What the steps of one run share."""

import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from contextsafe.contracts.build import SourceFile, Sources, StepRecord
from contextsafe.contracts.canonical import digest
from contextsafe.importers.streams import Source
from contextsafe.tasks.engine.store import CACHE_FOLDER, Store, code_digest
from contextsafe.tasks.engine.workspace import Workspace, build_folder


@dataclass
class Done:
    """A finished step. `documents` holds its outputs once they are parsed."""

    record: StepRecord
    files: dict[str, bytes]
    ran: bool
    documents: dict[str, Any] = field(default_factory=dict)


@dataclass(eq=False, repr=False, kw_only=True)
class Work:
    """`label` is the same wherever the same work is asked for, so that a central scheduler can share it out."""

    store: Store
    label: str
    lang: str = "en-US"
    token: str = field(default_factory=lambda: secrets.token_hex(8))
    done: dict[str, Done] = field(default_factory=dict)
    errors: list[BaseException] = field(default_factory=list)

    def __repr__(self) -> str:
        # luigi formats a task's arguments each time that it makes one.
        return self.label


@dataclass(eq=False, repr=False, kw_only=True)
class Job(Work):
    """One build of one pathway. `progress` hears how many bytes of a boundary were just read."""

    workspace: Workspace
    build: str
    since: datetime | None
    sources: dict[str, list[Source]]
    progress: Callable[[str, int], None] | None = None

    @classmethod
    def prepare(
        cls,
        pathway_file: Path,
        build: str,
        since: datetime | None,
        lang: str,
        meanwhile: Callable[[], None],
    ) -> "Job":
        """Hashing the evidence leaves the interpreter free, so `meanwhile` and the pack are done beside it."""
        build_folder(pathway_file, build)
        workspace = Workspace.open(pathway_file)
        with ThreadPoolExecutor(1) as aside:
            hashing = {name: aside.submit(workspace.sources, name, build) for name in workspace.pathway.boundaries}
            documents = [each.digest() for each in (workspace.pathway, workspace.pack, *workspace.profiles.values())]
            asked = [documents, workspace.sign_off_digests(), build, since, lang, code_digest()]
            meanwhile()
        sources = {name: each.result() for name, each in hashing.items()}
        asked.append([[(source.name, source.sha256) for source in each] for each in sources.values()])
        return cls(
            store=Store(pathway_file.parent / CACHE_FOLDER),
            label=f"{workspace.pathway.name}/{build}/{digest(asked)[:12]}",
            lang=lang,
            workspace=workspace,
            build=build,
            since=since,
            sources=sources,
        )

    @property
    def folder(self) -> Path:
        return build_folder(self.workspace.file, self.build)

    def source_files(self) -> Sources:
        return Sources(
            boundaries={
                checkpoint: tuple(SourceFile(path=each.name, sha256=each.sha256, size=each.size) for each in sources)
                for checkpoint, sources in self.sources.items()
            }
        )
