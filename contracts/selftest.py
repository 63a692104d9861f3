"""What a self-test found."""

from typing import Literal

from contextsafe.contracts.base import Contract
from contextsafe.contracts.outcomes import Reason

Catch = Literal["caught", "caught_if_exported", "hidden", "not_applicable"]


class Trial(Contract):
    """One fault, begun at one boundary.

    `setting` is what hides it, or lets an export leave out what would show it, or keeps it from arising.
    `noticed_at` is a later boundary at which a hidden fault does fail.
    """

    fault: str
    title: str
    boundary: str
    status: Catch
    reasons: tuple[Reason, ...] = ()
    setting: str | None = None
    noticed_at: str | None = None


class SelfTest(Contract):
    """By boundary, `formats` gives what was simulated, and `healthy_failures` the rules that fail with no fault."""

    writes_nulls = True

    boundaries: tuple[str, ...]
    formats: dict[str, str]
    summary: dict[Catch, int]
    healthy_failures: dict[str, tuple[str, ...]]
    trials: tuple[Trial, ...]
