"""Follow references between resources, and tell a resource's versions apart."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from contextsafe.contracts.readings import Token


class Facts(NamedTuple):
    """What a resource says, apart from its identity and its links. Resends share one of these."""

    kind: str
    codes: tuple[str, ...]
    tokens: tuple[Token, ...]
    valid: bool = True


@dataclass(slots=True, eq=False)
class Node:
    """A resource that may be a test patient's. `scope` is its Bundle, or empty outside one."""

    facts: Facts
    key: str
    url: str
    scope: str
    position: int
    place: tuple[str, str]
    container: str | None = None
    cases: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()
    subject: str = ""
    links: tuple[tuple[str, str], ...] = ()
    updated: datetime | None = None
    version: int = 0
    reported: datetime | None = None

    @property
    def base(self) -> str:
        """The server that an absolute fullUrl names."""
        return self.url.removesuffix(self.key) if self.url.startswith("http") and self.url.endswith(self.key) else ""

    def local_name(self, url: str) -> str:
        return f"{self.place[0]}{self.place[1] if self.container is None else self.container}{url}"


def without_version(url: str) -> str:
    return url.partition("/_history/")[0]


class Links:
    """A reference means a resource in its own Bundle, if there is one, and otherwise one anywhere."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self._named: dict[str, Node | list[Node]] = {}
        self._scoped: dict[str, dict[str, Node]] = {}
        for node in nodes:
            for name in {node.local_name(node.url)} if node.container is not None else {node.key, node.url} - {""}:
                known = self._named.setdefault(name, node)
                if isinstance(known, list):
                    known.append(node)
                elif known is not node:
                    self._named[name] = [known, node]

    def targets(self, source: Node, reference: str) -> list[Node]:
        """More than one if the name is used again: for a version, a resend, or something else altogether."""
        for name in self._names(source, without_version(reference)):
            found = self._named.get(name)
            if isinstance(found, Node):
                found = [found]
            elif found:
                found = self._nearest(name, found, source.scope)
            # An absolute reference never means a resource that is known to be on another server.
            if found and (name == reference or "://" not in reference or not found[0].base or "://" in name):
                return found
        return []

    def _nearest(self, name: str, nodes: list[Node], scope: str) -> list[Node]:
        if name not in self._scoped:
            self._scoped[name] = {node.scope: node for node in nodes if node.scope}
            nodes[:] = {(node.cases, id(node.facts), node.ids): node for node in nodes}.values()
        own = self._scoped[name].get(scope)
        return [own] if own else nodes

    @staticmethod
    def _names(source: Node, reference: str) -> Iterator[str]:
        if reference.startswith("#"):
            yield source.local_name(reference)
        elif "://" in reference:
            yield reference
            yield "/".join(reference.split("/")[-2:])
        else:
            if source.base:
                yield source.base + reference
            yield reference


def newest_versions(nodes: list[Node], deletions: list[Node], histories: set[str]) -> Iterator[Node]:
    """Leave out superseded and deleted resources. Copies that nothing tells apart all stay."""

    def age(node: Node) -> tuple[datetime, int, int] | None:
        in_history = node.scope in histories
        if not (node.key and node.container is None and (node.updated or node.version or in_history)):
            return None
        return node.updated or datetime.min, node.version, -node.position if in_history else 0

    newest: dict[tuple[str, tuple[str, ...]], Node] = {}
    for node in nodes:
        if (own := age(node)) and own >= (age(newest.setdefault((node.key, node.cases), node)) or own):
            newest[node.key, node.cases] = node
    deleted = {(node.scope, node.key): node.position for node in reversed(deletions) if node.scope in histories}
    for node in nodes:
        latest = newest.get((node.key, node.cases), node)
        if deleted.get((latest.scope, latest.key), latest.position) >= latest.position and age(node) in (
            None,
            age(latest),
        ):
            yield node
