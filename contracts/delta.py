"""What changed between two receipts."""

from typing import Literal

from contextsafe.contracts.base import Contract, Id, Label, Sha256, Text
from contextsafe.contracts.divergence import Finding
from contextsafe.contracts.outcomes import Reason, Status
from contextsafe.contracts.receipt import Relaxation
from contextsafe.contracts.values import Subject

Movement = Literal["regressed", "improved", "unchanged", "changed_other"]
Story = Literal["newly_broken", "fixed", "still_failing", "failing_differently", "no_longer_checked"]
# Why a fix is in doubt. `check_changed`: it came with a looser setting, another mapping or another expected value.
# `not_exercised`: a lab result passes, but the sex that chooses its range now goes wrong on the way there.
Doubt = Literal["check_changed", "not_exercised"]


class RuleState(Contract):
    status: Status
    reason: Reason


class Change(Contract):
    """A rule whose outcome moved. A side is null where that receipt has no such rule."""

    case_id: Id
    checkpoint: Label
    rule_id: Id
    concept: Subject
    item: Text | None
    before: RuleState | None
    after: RuleState | None
    change: Movement


class FindingChange(Contract):
    story: Story
    before: Finding | None
    after: Finding | None
    doubt: Doubt | None = None


class ChangedInputs(Contract):
    """A fix that was made by loosening a setting shows under `loosened`."""

    evidence: tuple[Label, ...]
    mappings: tuple[Label, ...]
    pack: bool
    settings: bool
    plan: bool
    runner: bool
    loosened: tuple[Relaxation, ...]
    tightened: tuple[Relaxation, ...]


class Delta(Contract):
    """`undecided` counts the later build's indeterminate and blocked checks, whether or not they moved."""

    writes_nulls = True

    schema_version: Literal["contextsafe.delta/1.0.0"] = "contextsafe.delta/1.0.0"
    before_payload_sha256: Sha256
    after_payload_sha256: Sha256
    summary: dict[Movement, int]
    undecided: int
    inputs_changed: ChangedInputs
    findings: tuple[FindingChange, ...]
    changes: tuple[Change, ...]
