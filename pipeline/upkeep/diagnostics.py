"""What an installation can do. Nothing here says what it has seen."""

import os
import re
import sys
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import get_args

from contextsafe.contracts import VERSION
from contextsafe.contracts.upkeep import Capabilities, Diagnostics, Library, WorkspaceCounts
from contextsafe.pipeline.evidence.kept import KeptEvidence
from contextsafe.tasks.engine.store import CACHE_FOLDER


def diagnose(workspace: Path | None) -> Diagnostics:
    libraries = {name: _installed(name) for name in get_args(Library)}
    return Diagnostics(
        contextsafe=_numbers(VERSION),
        python=_numbers(sys.version),
        interpreter=sys.implementation.name if sys.implementation.name in ("cpython", "pypy") else "other",
        platform=sys.platform if sys.platform in ("linux", "darwin", "win32") else "other",
        libraries=libraries,
        capabilities=Capabilities(
            owner_only_files=os.name == "posix",
            folder_sync=os.name == "posix",
            mcp_server=libraries["mcp"] is not None,
        ),
        workspace=None if workspace is None else _counts(workspace),
    )


def _counts(workspace: Path) -> WorkspaceCounts:
    return WorkspaceCounts(
        present=workspace.is_dir(),
        writable=os.access(workspace, os.W_OK),
        builds=len(list(workspace.glob("builds/*/manifest.json"))),
        cache_entries=len(list(workspace.glob(f"{CACHE_FOLDER}/keys/[0-9a-f]*"))),
        kept_builds=len(KeptEvidence(workspace).builds()),
    )


def _installed(library: str) -> str | None:
    try:
        return _numbers(version(library))
    except PackageNotFoundError:
        return None


def _numbers(written: str) -> str:
    """The version without its suffix, which could be free text."""
    numbers = re.match(r"[0-9]{1,4}(\.[0-9]{1,4}){0,3}", written)
    return numbers[0] if numbers else "0"
