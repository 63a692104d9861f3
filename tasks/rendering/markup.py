"""The few pieces that a table's cells are made of. Whatever is passed in as plain text is escaped."""

from collections.abc import Sequence
from typing import NamedTuple

from markupsafe import Markup

from contextsafe.tasks.rendering.language import _
from contextsafe.tasks.rendering.report import ShownFacet
from contextsafe.tasks.rendering.statuses import MARKS

Cell = str | Markup


class HtmlTable(NamedTuple):
    """The first cell of a row is its heading. On a narrow screen, a table that `stacks` has one cell a line."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    style: str = "stacks"


def code(text: str) -> Markup:
    return Markup("<code>%s</code>") % text


def note(text: Cell) -> Cell:
    return text and Markup("<small>%s</small>") % text


def beside(text: Cell, detail: str) -> Markup:
    return Markup(" ").join(filter(None, (text, note(detail))))


def listed(ids: Sequence[str]) -> Markup:
    """A line may break between ids, and not at the hyphen inside one."""
    return Markup(", ").join(Markup('<span class="id">%s</span>') % name for name in ids)


def lines(*cells: Cell) -> Markup:
    return Markup("<br>").join(filter(None, cells))


def mark(status: str, detail: str = "") -> Markup:
    """A status as its symbol and its word."""
    symbol, word = MARKS[status]
    shown = Markup('<span class="status %s"><i aria-hidden="true">%s</i> %s</span>') % (status, symbol, _(word))
    return beside(shown, detail)


def parts(side: Sequence[ShownFacet], faulty_tag: str) -> Markup:
    """One side of a mismatch, a facet a line, with each faulty facet in `faulty_tag`."""
    cells = []
    for part in side:
        tag = faulty_tag if part.at_fault else "span"
        label = note(f"{part.label} ") if part.label else ""
        cells.append(Markup("%s<%s>%s</%s>") % (label, tag, part.text, tag))
    return lines(*cells)
