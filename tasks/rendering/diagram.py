"""The layout of the pathway's picture: a box for each boundary, and under them a track for each concept."""

from collections import defaultdict
from typing import NamedTuple

from contextsafe.contracts.receipt import Payload
from contextsafe.tasks.rendering.concepts import CONCEPT_WORDS, concept_name
from contextsafe.tasks.rendering.grid import Marks, is_trouble, worst_first
from contextsafe.tasks.rendering.language import _, ngettext
from contextsafe.tasks.rendering.statuses import MARKS

# In pixels. A letter's width is an estimate, since the reader's fonts are unknown.
_LETTER = 8
_LEAST_WIDTH = 1000
_GUTTER = 44
_BOX_HEIGHT = 48
_TRACK = 36
_BEND = 16
_PILL = 24


class Box(NamedTuple):
    """A boundary, or the mark of a concept at one. `x` and `y` are its centre."""

    style: str
    x: int
    y: int
    width: int
    height: int
    text: str
    note: str = ""


class Diagram(NamedTuple):
    """`lines` are styles with their SVG paths. `summary` says in words what the picture shows."""

    width: int
    height: int
    lines: list[tuple[str, str]]
    boxes: list[Box]
    labels: list[tuple[int, str]]
    summary: str


def draw(payload: Payload, marks: Marks) -> Diagram:
    follows, names = payload.divergence.follows, payload.divergence.pathway
    cases: dict[tuple[str, str], dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for (case_id, concept, boundary), mark in marks.items():
        cases[concept, boundary][mark].add(case_id)
    concepts = [concept for concept in CONCEPT_WORDS if any((concept, name) in cases for name in names)]
    left = _LETTER * max((len(concept_name(concept)) for concept in concepts), default=0)
    least = max(110, _LETTER * max(map(len, names)) + 24) + _GUTTER
    pitch = max(least, (_LEAST_WIDTH - left) // len(names))
    box_width = min(pitch - _GUTTER, max(least, 220))
    x = {name: left + pitch * index + pitch // 2 for index, name in enumerate(names)}
    links = [(before, name) for name in names if (before := follows.get(name)) in x and before]
    branches = [link for link in links if x[link[1]] - x[link[0]] != pitch]
    top = 10 * len(branches) + (14 if branches else 2)

    lines, boxes, labels, told = [], [], [], []
    for link in links:
        rise = 10 * branches.index(link) + 20 if link in branches else 0
        lines.append(("arrow", _arrow(x[link[0]], x[link[1]], top, box_width, rise)))
    for name in names:
        note = _note(payload, name, box_width // (_LETTER - 1))
        boxes.append(Box("boundary", x[name], top + _BOX_HEIGHT // 2, box_width, _BOX_HEIGHT, name, note))
    y = top + _BOX_HEIGHT - 6
    for concept in concepts:
        y += _TRACK
        labels.append((y, concept_name(concept)))
        shown = {name: worst_first(cases[concept, name]) for name in names}
        for before, name in links:
            lines.append((_flow(shown[before][0], shown[name][0]), _track(x[before], x[name], y, pitch)))
        for name in names:
            counts = {mark: len(cases[concept, name][mark]) for mark in shown[name]}
            boxes += _pills(counts, x[name], y)
            told += [
                f"{concept_name(concept)}, {name}: {_(MARKS[mark][1])} ({count})."
                for mark, count in counts.items()
                if is_trouble(mark)
            ]
    route = ", ".join(f"{before} → {name}" for before, name in links) or names[0]
    return Diagram(left + pitch * len(names), y + 20, lines, boxes, labels, " ".join([f"{route}.", *told]))


def _note(payload: Payload, name: str, room: int) -> str:
    counts = payload.relaxations.counts.get(name)
    if counts is not None and not counts.get("records"):
        return _("not observed")
    if system := payload.scope.systems.get(name):
        return system if len(system) <= room else system[: room - 1] + "…"
    return ngettext("{n} record", "{n} records", counts["records"]) if counts else ""


def _arrow(start: int, end: int, top: int, box_width: int, rise: int) -> str:
    """Straight to the next box, or for a branch over the boxes in between."""
    if rise:
        return f"M{start} {top}v{8 - rise}q0-8 8-8H{end - 8}q8 0 8 8V{top - 2}m-5-6l5 6l5-6"
    return f"M{start + box_width // 2 + 4} {top + _BOX_HEIGHT // 2}H{end - box_width // 2 - 5}m-6-5l6 5l-6 5"


def _track(start: int, end: int, y: int, pitch: int) -> str:
    if end - start == pitch:
        return f"M{start} {y}H{end}"
    # A branch's track curves in from above, as its arrow does. Drawn in full, it would cross the marks in between.
    return f"M{end - pitch // 2 + 10} {y - _BEND}q0 {_BEND} {_BEND} {_BEND}H{end}"


def _flow(before: str, after: str) -> str:
    if after == "echo" or (after == "fail" and before in ("fail", "echo")):
        return "lost"
    return "flows" if before == "pass" and after in ("pass", "fail") else "idle"


def _pills(counts: dict[str, int], centre: int, y: int) -> list[Box]:
    """A concept's marks at one boundary, side by side. Those worse than a pass show their number of patients."""
    texts = {}
    for mark, count in counts.items():
        number = ngettext("{n} patient", "{n} patients", count) if len(counts) == 1 and mark == "fail" else count
        texts[mark] = MARKS[mark][0] + (f" {number}" if is_trouble(mark) else "")
    widths = {mark: _PILL + (_LETTER - 1) * (len(text) - 1) for mark, text in texts.items()}
    edge, pills = centre - (sum(widths.values()) + 2 * len(widths) - 2) // 2, []
    for mark, width in widths.items():
        pills.append(Box(mark, edge + width // 2, y, width, _PILL, texts[mark]))
        edge += width + 2
    return pills
