"""A finding is remediated only by a later receipt in which the same rules pass."""

import re
from collections import defaultdict
from itertools import product
from pathlib import Path
from typing import Any

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.outcomes import Result
from contextsafe.contracts.receipt import Receipt
from contextsafe.contracts.review import ReviewedFinding
from contextsafe.pipeline.explaining.builds import natural_order
from contextsafe.tasks.diffing.endings import mended_statuses
from contextsafe.tasks.engine.documents import read_receipt
from contextsafe.tasks.engine.workspace import build_of


class Rerun:
    """A later receipt of the same pathway, with its rules paired with those of the receipt that failed."""

    def __init__(self, path: Path, failed: Receipt, failed_path: Path) -> None:
        self.receipt = read_receipt(path)
        if self.receipt.payload.scope.pathway != failed.payload.scope.pathway:
            raise Refusal("not_remediated", str(path), "this is another pathway's receipt", "Give one of the same.")
        _check_is_later(path, self.receipt, failed_path, failed)
        statuses = {_rule(result): result.status for result in self.receipt.payload.results}
        # Each earlier result with its later status, which is None if the rule is gone or expects another value.
        self._moves: dict[tuple[str, str, str], list[tuple[Result, str | None]]] = defaultdict(list)
        for result in failed.payload.results:
            self._moves[result.checkpoint, result.case_id, result.concept].append((result, statuses.get(_rule(result))))

    def check_passes(self, finding_id: str, outcome: ReviewedFinding) -> None:
        """Refuse unless the finding's rules pass in the later receipt."""
        moves = []
        for case_id, concept in product(outcome.case_ids, outcome.concepts):
            moves += self._moves[outcome.checkpoint, case_id, concept]
        if outcome.status == "fail":
            now = {status for before, status in moves if before.status == "fail"}
            mended = mended_statuses(self.receipt.payload, outcome.reason, outcome.case_ids[0], outcome.checkpoint)
            now = {"pass" if status in mended else status for status in now}
        else:
            # Where nothing was read, even the rules that a boundary may omit were undecided.
            now = {status for before, status in moves if before.reason == outcome.reason} - {"not_applicable"}
        if now != {"pass"}:
            others = sorted(status or "gone or changed" for status in now - {"pass"}) or ["not_applicable"]
            cause = f"the finding does not pass in the later receipt, where its rules are {' and '.join(others)}"
            raise Refusal("not_remediated", finding_id, cause, "Name a build in which they pass.")


def _rule(result: Result) -> tuple[str | None, ...]:
    return result.checkpoint, result.case_id, result.concept, result.rule_id, result.item, result.expected_sha256


def _check_is_later(path: Path, receipt: Receipt, failed_path: Path, failed: Receipt) -> None:
    """A receipt has no trusted time, so some sign must put it later and none earlier.

    A file's own time is no sign: copying a folder or running an old build again changes it.
    """
    signs = {
        _is_after(receipt.payload.scope.as_of, failed.payload.scope.as_of),
        _is_after(receipt.envelope.claimed_generated_at, failed.envelope.claimed_generated_at),
        _is_filed_after(path, failed_path),
    }
    if False in signs:
        cause = "this receipt is earlier than the one with the finding"
        raise Refusal("not_remediated", str(path), cause, "Run the build that has the fix, and name that.")
    if True not in signs:
        cause = "nothing shows that this receipt is later than the one with the finding"
        mend = (
            "Run the fix under the same label with a higher number (2027.3 after 2027.2), or with a later as_of. "
            "Receipts from `evaluate` can have a --claimed-generated-at."
        )
        raise Refusal("not_remediated", str(path), cause, mend)


def _is_after(one: Any, other: Any) -> bool | None:
    """None if either is missing or the two are equal."""
    return None if one is None or other is None or one == other else bool(one > other)


def _is_filed_after(receipt: Path, other: Path) -> bool | None:
    build, other_build = build_of(receipt), build_of(other)
    if not (build and other_build):
        return None
    if build == other_build:  # The current receipt comes after those in the build's history.
        return _is_after(receipt.resolve().parent == build, other.resolve().parent == build)
    labels = build.name.casefold(), other_build.name.casefold()
    words, other_words = (re.findall(r"[^\W\d_]+", label) for label in labels)
    if words != other_words and "baseline" not in labels:
        return None
    return _is_after(*map(natural_order, labels))
