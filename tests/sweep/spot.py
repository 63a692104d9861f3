"""What every walk over a record yields.

A walk is a module with `spots(record)`, `put(record, path, value, insert)`, `cuts(spot)`, `later(record)` and
`kind(record)`. Putting None blanks a spot, and no record is changed in place.
"""

import re
from typing import Any, NamedTuple


class Spot(NamedTuple):
    """One part of a record. Its place tells like parts apart by a label, as in `PID-5(N).2`.

    `parent` is the place that holds it, and `is_item` says that it is one of a list.
    """

    place: str
    path: tuple
    value: Any
    parent: str | None = None
    is_item: bool = False


def unlabelled(place):
    return re.sub(r"\(.*?\)", "", place)


def shortened(text):
    """The text without its last character, and its first half."""
    return [text[:-1], text[: len(text) // 2]] if len(text) > 1 else []
