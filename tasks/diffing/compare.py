"""Pair two receipts' results and findings, and say how each moved."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from contextsafe.contracts.delta import Change, ChangedInputs, Delta, FindingChange, Movement, RuleState, Story
from contextsafe.contracts.divergence import Finding
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.outcomes import Result
from contextsafe.contracts.receipt import Payload, Receipt
from contextsafe.tasks.diffing.endings import Checks, Key, doubt, ending, settings_only_in


def compare_receipts(before: Receipt, after: Receipt) -> Delta:
    earlier, later = Checks(before.payload), Checks(after.payload)
    old, new = earlier.results, later.results
    if old.keys().isdisjoint(new):
        cause = "the receipts have no case, boundary and rule in common"
        raise Refusal("incompatible_receipts", "results", cause, "Compare two builds of one pathway.")
    moves = {key: _movement(old.get(key), new.get(key)) for key in sorted(old.keys() | new.keys())}
    tally = Counter(moves.values())
    return Delta(
        before_payload_sha256=before.payload_sha256,
        after_payload_sha256=after.payload_sha256,
        summary={movement: tally[movement] for movement in get_args(Movement)},
        undecided=sum(result.status in ("indeterminate", "blocked") for result in after.payload.results),
        inputs_changed=_changed_inputs(before.payload, after.payload),
        findings=tuple(_finding_changes(earlier, later, moves)),
        changes=tuple(_change(old.get(key), new.get(key), move) for key, move in moves.items() if move != "unchanged"),
    )


def _movement(old: Result | None, new: Result | None) -> Movement:
    was, now = old and old.status, new and new.status
    if was != now and (now == "fail" or was == "pass"):
        return "regressed"
    if was != now and now == "pass":
        return "improved"
    same = old and new and (old.status, old.reason, old.failure_sha256) == (new.status, new.reason, new.failure_sha256)
    return "unchanged" if same else "changed_other"


def _change(old: Result | None, new: Result | None, movement: Movement) -> Change:
    either = new or old
    assert either is not None
    return Change(
        **either.model_dump(include={"case_id", "checkpoint", "rule_id", "concept", "item"}),
        before=RuleState(status=old.status, reason=old.reason) if old else None,
        after=RuleState(status=new.status, reason=new.reason) if new else None,
        change=movement,
    )


def _finding_changes(before: Checks, after: Checks, moves: dict[Key, Movement]) -> Iterator[FindingChange]:
    old = {finding.finding_id: finding for finding in before.payload.divergence.findings}
    for finding in after.payload.divergence.findings:
        was = old.pop(finding.finding_id, None)
        story = _story(was, finding, {moves[key] for key in after.failed(finding)})
        yield FindingChange(story=story, before=was, after=finding)
    for gone in old.values():
        story = ending(gone, before, after)
        doubted = doubt(gone, before, after) if story == "fixed" else None
        yield FindingChange(story=story, before=gone, after=None, doubt=doubted)


def _story(was: Finding | None, finding: Finding, moved: set[Movement]) -> Story:
    if was:
        return "still_failing" if was.failure_sha256 == finding.failure_sha256 else "failing_differently"
    if "regressed" in moved:
        return "newly_broken"
    # It was an echo, and became a finding when the boundary before it was mended or went unobserved.
    return "still_failing" if moved == {"unchanged"} else "failing_differently"


def _changed_inputs(before: Payload, after: Payload) -> ChangedInputs:
    def differing(old: dict[str, str], new: dict[str, str]) -> tuple[str, ...]:
        order = dict.fromkeys((*after.divergence.pathway, *before.divergence.pathway))
        return tuple(name for name in order if old.get(name) != new.get(name))

    return ChangedInputs(
        evidence=differing(before.inputs.evidence, after.inputs.evidence),
        mappings=differing(before.inputs.mappings, after.inputs.mappings),
        pack=before.inputs.pack != after.inputs.pack,
        settings=before.inputs.settings != after.inputs.settings,
        plan=before.inputs.plan != after.inputs.plan,
        runner=before.runner_version != after.runner_version,
        loosened=tuple(settings_only_in(after, before)),
        tightened=tuple(settings_only_in(before, after)),
    )
