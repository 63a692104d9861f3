"""Find, in raw bytes, the few records of a shared export that are worth taking apart."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence

from ahocorasick_rs import BytesAhoCorasick, MatchKind

# Past this, most records are ours, and the automaton would cost more than it saves.
_MAX_NEEDLES = 5000


def plain_run(clue: str) -> bytes:
    """The longest part of a clue that has the same bytes in every encoding and under any delimiters."""
    return max(re.findall(rb"[A-Za-z0-9]+", clue.encode("ascii", "replace")), key=len, default=b"")


class Selector:
    """It only ever spares work: what it selects still goes through the gate. No needles selects all."""

    def __init__(self, needles: Iterable[bytes] | None) -> None:
        distinct = set(needles or ())
        self._search = None
        if 0 < len(distinct) <= _MAX_NEEDLES and b"" not in distinct:
            self._search = BytesAhoCorasick(sorted(distinct), matchkind=MatchKind.LeftmostFirst)

    def select(self, block: bytes, starts: Sequence[int]) -> Sequence[int]:
        """Which of the records that begin at `starts` hold a needle."""
        if self._search is None:
            return range(len(starts))
        hits = {bisect_right(starts, start) - 1 for _, start, _ in self._search.find_matches_as_indexes(block)}
        return sorted(hits - {-1})
