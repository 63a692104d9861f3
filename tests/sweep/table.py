"""The walk over a table's row, which is a dict of its filled cells."""

import csv
import io

from support import AS_OF
from sweep.spot import Spot, shortened
from sweep.tree import put as put


def rows(export):
    return [{name: cell for name, cell in row.items() if cell} for row in csv.DictReader(io.StringIO(export.decode()))]


def kind(row):
    return "order" if "Order" in row else "patient"


def spots(row):
    has_ended = row.get("SPCU end", "9999") < str(AS_OF)
    for heading, cell in row.items():
        label = "(ended)" if has_ended and heading.startswith("SPCU") else ""
        yield Spot(heading + label, (heading,), cell, "row")
    yield Spot("row", (), row)


def cuts(spot):
    """A row keeps the first half of its cells."""
    if spot.path:
        return shortened(spot.value)
    return [dict(list(spot.value.items())[: len(spot.value) // 2])]


def later(row):
    """A row has no time: it is later by coming last."""
    return row
