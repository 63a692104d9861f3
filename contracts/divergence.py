"""Where each value first went wrong, and what could not be told."""

from typing import Annotated, Literal

from pydantic import StringConstraints

from contextsafe.contracts.base import LEFT_OUT_IF_EMPTY, Contract, Id, Label, Sha256, Text
from contextsafe.contracts.outcomes import FailReason, GapReason
from contextsafe.contracts.values import Subject

Agreement = Literal["agreed_where_observed", "diverged", "unobserved", "indeterminate"]
FindingId = Annotated[str, StringConstraints(pattern=r"^[FG]-[0-9a-f]{8}$")]


class Finding(Contract):
    """One origin, with its echoes folded in.

    The id stays while the same case and concept fail at the same boundary. `failure_sha256` changes
    when they fail in another way. Of the boundaries between `after` and `checkpoint`, `unobserved` lists those that
    showed nothing, and `omitted_at` those that were allowed to leave it out. Any of them could have lost it.
    """

    finding_id: FindingId
    case_id: Id
    concept: Subject
    checkpoint: Label
    after: Label | None
    unobserved: tuple[Label, ...]
    reason: FailReason
    reasons: tuple[FailReason, ...]
    rule_ids: tuple[Id, ...]
    echoes: tuple[Label, ...]
    failure_sha256: Sha256
    omitted_at: Annotated[tuple[Label, ...], LEFT_OUT_IF_EMPTY] = ()
    feeds: Annotated[tuple[Text, ...], LEFT_OUT_IF_EMPTY] = ()


class Gap(Contract):
    """The indeterminate or blocked rules that share a boundary and a reason."""

    finding_id: FindingId
    checkpoint: Label
    status: Literal["indeterminate", "blocked"]
    reason: GapReason
    case_ids: tuple[Id, ...]
    concepts: tuple[Subject, ...]
    rules: int
    failure_sha256: Sha256


class CheckpointState(Contract):
    checkpoint: Label
    state: Literal["observed", "unobserved", "ambiguous"]
    value_sha256s: tuple[Sha256, ...]


class FromExpected(Contract):
    status: Agreement
    at: Label | None


class FromPrevious(FromExpected):
    after: Label | None


class ConceptPath(Contract):
    case_id: Id
    concept: Subject
    checkpoints: tuple[CheckpointState, ...]
    from_expected: FromExpected
    from_previous: FromPrevious


class Divergence(Contract):
    """`follows` gives the boundary that each one comes after."""

    writes_nulls = True

    pathway: tuple[Label, ...]
    follows: dict[Label, Label | None]
    findings: tuple[Finding, ...]
    gaps: tuple[Gap, ...]
    concepts: tuple[ConceptPath, ...]
