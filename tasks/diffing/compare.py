"""Pair two receipts' results and findings, and say how each moved."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from contextsafe.contracts.delta import Change, ChangedInputs, Delta, FindingChange, Movement, Outcome, Story
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.outcomes import Result
from contextsafe.contracts.receipt import Payload, Receipt, Relaxation

Key = tuple[str, str, str, str, str]


def compare_receipts(before: Receipt, after: Receipt) -> Delta:
    old, new = results_by_key(before.payload), results_by_key(after.payload)
    if old.keys().isdisjoint(new):
        cause = "the receipts have no case, boundary and rule in common"
        raise Refusal("incompatible_receipts", "results", cause, "Compare two builds of one pathway.")
    moves = {key: _movement(old.get(key), new.get(key)) for key in sorted(old.keys() | new.keys())}
    tally = Counter(moves.values())
    return Delta(
        before_payload_sha256=before.payload_sha256,
        after_payload_sha256=after.payload_sha256,
        summary={movement: tally[movement] for movement in get_args(Movement)},
        inputs_changed=_changed_inputs(before.payload, after.payload),
        findings=tuple(_finding_changes(before.payload, after.payload, new)),
        changes=tuple(_change(old.get(key), new.get(key), move) for key, move in moves.items() if move != "unchanged"),
    )


def _key(result: Result) -> Key:
    return result.case_id, result.checkpoint, result.concept, result.rule_id, result.item or ""


def results_by_key(payload: Payload) -> dict[Key, Result]:
    return {_key(result): result for result in payload.results}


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
        before=Outcome(status=old.status, reason=old.reason) if old else None,
        after=Outcome(status=new.status, reason=new.reason) if new else None,
        change=movement,
    )


def _finding_changes(before: Payload, after: Payload, now: dict[Key, Result]) -> Iterator[FindingChange]:
    old = {finding.finding_id: finding for finding in before.divergence.findings}
    for finding in after.divergence.findings:
        was = old.pop(finding.finding_id, None)
        same = was and was.failure_sha256 == finding.failure_sha256
        story: Story = "still_failing" if same else "failing_differently" if was else "newly_broken"
        yield FindingChange(story=story, before=was, after=finding)
    failed = failed_rules(before)
    for gone in old.values():
        yield FindingChange(story=ending(failed[gone.finding_id], now), before=gone, after=None)


def failed_rules(payload: Payload) -> dict[str, list[Key]]:
    """The rules behind each finding, by its id."""
    failed: dict[tuple[str, ...], list[Key]] = {}
    for result in (each for each in payload.results if each.status == "fail"):
        failed.setdefault(_key(result)[:3], []).append(_key(result))
    findings = payload.divergence.findings
    return {each.finding_id: failed.get((each.case_id, each.checkpoint, each.concept), []) for each in findings}


def ending(failed: list[Key], now: dict[Key, Result]) -> Story:
    """A finding is fixed only if its rules pass. One that still fails now has its origin further up."""
    statuses = {now[key].status if key in now else None for key in failed}
    return "fixed" if statuses == {"pass"} else "failing_differently" if "fail" in statuses else "no_longer_checked"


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
        loosened=tuple(_only_in(after, before)),
        tightened=tuple(_only_in(before, after)),
    )


def _only_in(payload: Payload, other: Payload) -> Iterator[Relaxation]:
    theirs = {(each.checkpoint, each.setting, value) for each in other.relaxations.settings for value in each.values}
    for each in payload.relaxations.settings:
        if values := tuple(value for value in each.values if (each.checkpoint, each.setting, value) not in theirs):
            yield each.model_copy(update={"values": values})
