"""Say what each file in ContextSafe's own folders is. No link is followed."""

import os
import re
import stat
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import NamedTuple

from contextsafe.contracts.upkeep import FileKind
from contextsafe.importers.streams import is_litter
from contextsafe.pipeline.evidence.capture import CAPTURES_FOLDER
from contextsafe.pipeline.evidence.kept import KEPT_FOLDER, read_record
from contextsafe.tasks.engine.files import TEMPORARY_PREFIX
from contextsafe.tasks.engine.folder import MANIFEST, BuildFolder
from contextsafe.tasks.engine.store import CACHE_FOLDER

_HASH = re.compile(r"[0-9a-f]{64}")
_OUR_TEMPORARY = re.compile(rf"{re.escape(TEMPORARY_PREFIX)}[a-z0-9_]{{8}}")

Listing = dict[Path, os.stat_result]


class Item(NamedTuple):
    path: Path
    kind: FileKind
    size: int
    changed: int


def inventory(workspace: Path) -> list[Item]:
    """Of the build and capture folders, which users write to as well, only crash leftovers are listed."""
    cache, kept, builds, captures = (
        dict(_walk(workspace / name)) for name in (CACHE_FOLDER, KEPT_FOLDER, "builds", CAPTURES_FOLDER)
    )
    kinds: dict[Path, FileKind] = dict.fromkeys(cache | kept, "unclassifiable")
    kinds |= _cache_kinds(workspace / CACHE_FOLDER, _files(cache), _used_hashes(workspace, _files(builds)))
    kinds |= _kept_kinds(workspace / KEPT_FOLDER, kept)
    found = cache | kept | builds | captures
    kinds |= {path: "leftover" for path in _files(found) if _OUR_TEMPORARY.fullmatch(path.name)}
    return [Item(path, kind, found[path].st_size, found[path].st_mtime_ns) for path, kind in sorted(kinds.items())]


def _walk(path: Path) -> Iterator[tuple[Path, os.stat_result]]:
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return
    is_junction = getattr(status, "st_reparse_tag", 0) == 0xA0000003  # A Windows link that has a folder's mode.
    if stat.S_ISDIR(status.st_mode) and not is_junction:
        for child in path.iterdir():
            yield from _walk(child)
    else:
        yield path, status


def _files(listing: Listing) -> list[Path]:
    return [path for path, status in listing.items() if stat.S_ISREG(status.st_mode)]


def _used_hashes(workspace: Path, in_builds: list[Path]) -> set[str]:
    folders = [path.parent for path in in_builds if path.name == MANIFEST and path.parents[1] == workspace / "builds"]
    manifests = filter(None, (BuildFolder(folder).manifest() for folder in folders))
    return {sha for manifest in manifests for step in manifest.steps for sha in (step.key, *step.outputs.values())}


def _cache_kinds(root: Path, files: list[Path], used: set[str]) -> dict[Path, FileKind]:
    kinds: dict[Path, FileKind] = {}
    stored = (root / "objects", root / "keys")
    for path in files:
        if path.parent in stored and _HASH.fullmatch(path.name):
            kinds[path] = "used_cache" if path.name in used else "unused_cache"
        elif path.parent == root / "locks":
            kinds[path] = "lock"
    return kinds


def _kept_kinds(root: Path, listing: Listing) -> dict[Path, FileKind]:
    files = set(_files(listing))
    folder = root / "records"
    records = {
        path: read_record(path) if path in files else None
        for path in listing
        if path.is_relative_to(folder) and not path.name.startswith(TEMPORARY_PREFIX) and not is_litter(path.name)
    }
    kinds: dict[Path, FileKind] = {}
    live: set[str] = set()
    expired: set[str] = set()
    for path, kept in records.items():
        if kept:
            has_expired = kept.has_expired(date.today())
            kinds[path] = "expired_evidence" if has_expired else "kept_evidence"
            (expired if has_expired else live).update(kept.files)
    # A record that cannot be read might need any of the copies.
    all_known = folder.is_dir() and all(records.values())
    for path in files:
        if path.parent == root / "objects" and _HASH.fullmatch(path.name):
            if path.name in live:
                kinds[path] = "kept_evidence"
            elif all_known:
                kinds[path] = "expired_evidence" if path.name in expired else "leftover"
    return kinds
