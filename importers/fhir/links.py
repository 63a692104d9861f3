"""The resources that may be a test patient's, and the references between them."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from contextsafe.contracts.readings import AnyRawValue, Mention
from contextsafe.importers.fhir.standing import Standing
from contextsafe.importers.record import Field, Patient


class Facts(NamedTuple):
    """What a resource says, apart from its identity and its links. Resends share one of these."""

    kind: str
    codes: tuple[str, ...]
    values: tuple[AnyRawValue, ...]
    valid: bool = True
    has_support: bool = False
    also_named: tuple[str, ...] = ()
    mentions: tuple[Mention, ...] = ()


class Words(NamedTuple):
    """What is held of a resource's text: what its prose mentions, and the fields that will be searched."""

    prose: tuple[Mention, ...] = ()
    spare_text: tuple[Field, ...] = ()
    with_clues: tuple[Field, ...] = ()


_NO_WORDS = Words()


@dataclass(slots=True, eq=False)
class Node:
    """One resource. `key` is its `Type/id`, `url` its fullUrl, and `scope` its Bundle, or empty outside one.

    `links` pairs an element's name with the reference in it. Only a Patient has a `patient`.
    """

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
    standing: Standing | None = None
    patient: Patient | None = None
    words: Words = _NO_WORDS

    @property
    def base(self) -> str:
        """The server that an absolute fullUrl names."""
        on_a_server = self.key and self.url.startswith("http") and self.url.endswith(self.key)
        return self.url.removesuffix(self.key) if on_a_server else ""

    @property
    def names(self) -> set[str]:
        """What a reference to this resource may say."""
        return {self.key, self.url} - {""} if self.container is None else {self.local_name(self.url)}

    def local_name(self, reference: str) -> str:
        """`#id` means something only within one container."""
        sha256, pointer = self.place
        return f"{sha256}{pointer if self.container is None else self.container}{reference}"

    def references(self, element: str) -> list[str]:
        return [url for name, url in self.links if name == element]


def without_version(url: str) -> str:
    return url.partition("/_history/")[0]


def id_in(url: str) -> str:
    return without_version(url).rpartition("/")[2]


def key_in(url: str) -> str:
    return "/".join(without_version(url).split("/")[-2:])


class Links:
    """A reference means a resource in its own Bundle, if there is one, and otherwise one anywhere."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        # Most names have one bearer, and a list for each would double the memory.
        self._named: dict[str, Node | list[Node]] = {}
        self._by_scope: dict[str, dict[str | None, list[Node]]] = {}
        for node in nodes:
            for name in node.names:
                known = self._named.setdefault(name, node)
                if isinstance(known, list):
                    known.append(node)
                elif known is not node:
                    self._named[name] = [known, node]

    def targets(self, source: Node, reference: str) -> list[Node]:
        """More than one if the name is used again: for a version, a resend, or something else altogether."""
        reference = without_version(reference)
        if reference.startswith("#"):
            return self._bearers(source.local_name(reference), source.scope)
        if "://" in reference:
            # It never means a resource that is known to be on another server.
            exact = self._bearers(reference, source.scope)
            return exact or [node for node in self._bearers(key_in(reference), source.scope) if not node.base]
        base = source.base
        if not base:
            return self._bearers(reference, source.scope)
        # Nor does a relative one, unless the two resources were bundled together.
        exact = self._bearers(base + reference, source.scope)
        return exact or [n for n in self._bearers(reference, source.scope) if not n.base or n.scope == source.scope]

    def _bearers(self, name: str, scope: str) -> list[Node]:
        found = self._named.get(name)
        if not isinstance(found, list):
            return [found] if found else []
        if name not in self._by_scope:
            self._by_scope[name] = _by_scope(found)
        return self._by_scope[name].get(scope) or self._by_scope[name][None]


def _by_scope(nodes: list[Node]) -> dict[str | None, list[Node]]:
    """The nodes of each Bundle, and under None all of them. Of those that say the same, one is enough."""
    distinct: dict[str | None, dict[object, Node]] = {}
    for node in nodes:
        content = (node.cases, id(node.facts), node.ids, node.base, node.standing)
        for scope in (None, node.scope or None):
            distinct.setdefault(scope, {})[content] = node
    return {scope: list(alike.values()) for scope, alike in distinct.items()}
