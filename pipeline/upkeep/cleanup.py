"""List what can be deleted from a workspace, and delete exactly that."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from contextsafe.contracts.canonical import digest
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.upkeep import Amount, CleanupReport, Removable, Retained
from contextsafe.pipeline.upkeep.inventory import Item, inventory
from contextsafe.tasks.engine.locks import alone, locks_folder

_REMOVABLE = get_args(Removable)


def clean_up(workspace: Path, plan_sha256: str | None, *, remove: bool) -> CleanupReport:
    """List what can be deleted. With `remove`, delete it, unless the listing no longer has `plan_sha256`."""
    workspace = workspace.resolve()
    items = _as_planned(workspace, plan_sha256 if remove else None)
    if remove and any(item.kind in _REMOVABLE for item in items):
        _refuse_link(locks_folder(workspace))
        with alone(workspace):
            items = _as_planned(workspace, plan_sha256)
            # Keys and records go before their objects, so that after a crash none names a missing one.
            for item in sorted(items, key=lambda item: item.path.parent.name == "objects"):
                if item.kind in _REMOVABLE:
                    _refuse_link(item.path.parent)
                    item.path.unlink(missing_ok=True)
    return CleanupReport(
        workspace_present=workspace.is_dir(),
        removable=amounts(items, _REMOVABLE),
        retained=amounts(items, get_args(Retained)),
        plan_sha256=_plan_hash(workspace, items),
        removed=remove,
    )


def amounts(items: Sequence[Item], kinds: Sequence[Any]) -> dict[Any, Amount]:
    totals = {}
    for kind in kinds:
        sizes = [item.size for item in items if item.kind == kind]
        totals[kind] = Amount(files=len(sizes), bytes=sum(sizes))
    return totals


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
