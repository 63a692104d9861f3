"""Tell a resource's versions apart."""

from collections.abc import Iterator
from datetime import datetime

from contextsafe.importers.fhir.links import Node

# The time of the update, the version number, and the place in a history, which lists the newest first.
_Recency = tuple[datetime, int, int]


def newest_versions(nodes: list[Node], deletions: list[Node], histories: set[str]) -> Iterator[Node]:
    """Leave out superseded and deleted resources. Copies that nothing tells apart all stay, unless one is void."""
    untimed = {node.key for node in nodes if node.version and not node.updated}
    void = {(node.key, node.cases) for node in nodes if node.standing == "void" and node.key}
    newest: dict[tuple[str, tuple[str, ...]], tuple[_Recency, Node]] = {}
    for node in nodes:
        if recency := _recency(node, histories, untimed):
            known = newest.get((node.key, node.cases))
            if known is None or recency >= known[0]:
                newest[node.key, node.cases] = recency, node
    deleted: dict[str, list[Node]] = {}
    for deletion in deletions:
        deleted.setdefault(deletion.key, []).append(deletion)
    for node in nodes:
        best, latest = newest.get((node.key, node.cases)) or (None, node)
        is_deleted = any(not _came_after(latest, deletion, histories) for deletion in deleted.get(node.key, ()))
        if recency := best and _recency(node, histories, untimed):
            is_superseded = recency != best
        else:
            is_superseded = node.standing != "void" and (node.key, node.cases) in void
        if not (is_deleted or is_superseded):
            yield node


def _came_after(node: Node, deletion: Node, histories: set[str]) -> bool:
    """A deletion may be on any page or in a file of its own. It stands unless something shows that it is older."""
    if node.scope == deletion.scope:  # A transaction deletes first, wherever it lists that.
        return node.scope not in histories or node.position < deletion.position
    if node.version and deletion.version:
        return node.version > deletion.version
    return bool(node.updated and deletion.updated and node.updated > deletion.updated)


def _recency(node: Node, histories: set[str], untimed: set[str]) -> _Recency | None:
    """Where one version has only its number, the others' times must not put them after it."""
    in_history = node.scope in histories
    if not node.key or node.container is not None or not (node.updated or node.version or in_history):
        return None
    updated = None if node.key in untimed and node.version else node.updated
    return updated or datetime.min, node.version, -node.position if in_history else 0
