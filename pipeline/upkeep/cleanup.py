"""List what can be deleted from a workspace, and delete exactly that."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from contextsafe.contracts.canonical import digest
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.upkeep import Amount, CleanupReport, Removable, Retained
from contextsafe.pipeline.upkeep.inventory import Item, inventory
from contextsafe.pipeline.upkeep.locks import alone, locks_folder

_REMOVABLE = get_args(Removable)


def plan(workspace: Path) -> CleanupReport:
    workspace = workspace.resolve()
    return _report(workspace, inventory(workspace), removed=False)


def remove(workspace: Path, plan_sha256: str | None = None) -> CleanupReport:
    workspace = workspace.resolve()
    items = _as_planned(workspace, plan_sha256)
    if any(item.kind in _REMOVABLE for item in items):
        _refuse_link(locks_folder(workspace))
        with alone(workspace):
            items = _as_planned(workspace, plan_sha256)
            # Keys and records go before their objects, so that after a crash none names a missing one.
            for item in sorted(items, key=lambda item: item.path.parent.name == "objects"):
                if item.kind in _REMOVABLE:
                    _refuse_link(item.path.parent)
                    item.path.unlink(missing_ok=True)
    return _report(workspace, items, removed=True)


def amounts(items: Sequence[Item], kinds: Sequence[Any]) -> dict[Any, Amount]:
    sizes = {kind: [item.size for item in items if item.kind == kind] for kind in kinds}
    return {kind: Amount(files=len(each), bytes=sum(each)) for kind, each in sizes.items()}


def _as_planned(workspace: Path, plan_sha256: str | None) -> list[Item]:
    items = inventory(workspace)
    if plan_sha256 is not None and plan_sha256.strip().lower() != _plan_hash(workspace, items):
        cause = "the workspace is not as it was when that plan was listed"
        raise Refusal("plan_changed", "--plan-sha256", cause, "Nothing was deleted. List it again.")
    return items


def _refuse_link(folder: Path) -> None:
    if folder.resolve() != folder:
        cause = "one of ContextSafe's folders here is a link, and cleanup follows none"
        raise Refusal("linked_folder", "--workspace", cause, "Put the folder itself in the link's place.")


def _plan_hash(workspace: Path, items: Sequence[Item]) -> str:
    """Locks are left out, because deleting takes one."""
    return digest(
        [
            (os.fsencode(item.path.relative_to(workspace)).hex(), item.kind, item.size, item.changed)
            for item in items
            if item.kind != "lock"
        ]
    )


def _report(workspace: Path, items: Sequence[Item], *, removed: bool) -> CleanupReport:
    return CleanupReport(
        workspace_present=workspace.is_dir(),
        removable=amounts(items, _REMOVABLE),
        retained=amounts(items, get_args(Retained)),
        plan_sha256=_plan_hash(workspace, items),
        removed=removed,
    )
