"""A finding is remediated only by a later receipt in which the same rules pass."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.outcomes import Result
from contextsafe.contracts.receipt import Receipt, read_receipt
from contextsafe.contracts.review import Outcome
from contextsafe.tasks.workspace import build_of

# A rule's status before and after, by boundary, case and concept. None: the rule is gone, or expects another value.
_Moves = dict[tuple[str, str, str], list[tuple[Result, str | None]]]


@dataclass(frozen=True)
class Rerun:
    receipt: Receipt
    _moves: _Moves

    @classmethod
    def read(cls, path: Path, failed: Receipt, failed_path: Path) -> "Rerun":
        later = read_receipt(path)
        if later.payload.scope.pathway != failed.payload.scope.pathway:
            raise Refusal("not_remediated", str(path), "this is another pathway's receipt", "Give one of the same.")
        if _is_earlier(path, later, failed_path, failed):
            cause = "this receipt is earlier than the one with the finding"
            raise Refusal("not_remediated", str(path), cause, "Run the build that has the fix, and name that.")
        statuses = {_rule(result): result.status for result in later.payload.results}
        moves: _Moves = defaultdict(list)
        for result in failed.payload.results:
            moves[result.checkpoint, result.case_id, result.concept].append((result, statuses.get(_rule(result))))
        return cls(later, moves)

    def check_passes(self, finding_id: str, outcome: Outcome) -> None:
        moves = [
            move
            for case_id in outcome.case_ids
            for concept in outcome.concepts
            for move in self._moves[outcome.checkpoint, case_id, concept]
        ]
        if outcome.status == "fail":
            now = {status for before, status in moves if before.status == "fail"}
        else:
            # Where nothing was read, even the rules that a boundary may omit were undecided.
            now = {status for before, status in moves if before.reason == outcome.reason} - {"not_applicable"}
        if now != {"pass"}:
            others = sorted(status or "gone or changed" for status in now - {"pass"}) or ["not_applicable"]
            cause = f"the finding does not pass in the later receipt, where its rules are {' and '.join(others)}"
            raise Refusal("not_remediated", finding_id, cause, "Name a build in which they pass.")


def _rule(result: Result) -> tuple[str | None, ...]:
    return result.checkpoint, result.case_id, result.concept, result.rule_id, result.item, result.expected_sha256


def _is_earlier(path: Path, receipt: Receipt, other_path: Path, other: Receipt) -> bool:
    """A receipt has no trusted time, so this goes by the best sign of order that the two have."""
    if (receipt.payload.scope.as_of or date.max) < (other.payload.scope.as_of or date.min):
        return True
    claimed, other_claimed = receipt.envelope.claimed_generated_at, other.envelope.claimed_generated_at
    if claimed and other_claimed:
        return claimed < other_claimed
    (words, numbers), (other_words, other_numbers) = _label_parts(path), _label_parts(other_path)
    if words == other_words and numbers and other_numbers and numbers != other_numbers:
        return numbers < other_numbers
    return path.stat().st_mtime_ns < other_path.stat().st_mtime_ns


def _label_parts(receipt: Path) -> tuple[list[str], list[int]]:
    folder = build_of(receipt)
    label = folder.name if folder else ""
    return re.findall(r"[^\W\d_]+", label), [int(number) for number in re.findall(r"\d+", label)]
