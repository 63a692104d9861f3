"""A pack: the cases, the lab table and the assertions that a pathway is held to."""

from datetime import date
from typing import Literal

from contextsafe.contracts.base import Contract, Id, Label, Text
from contextsafe.contracts.case import Case
from contextsafe.contracts.lab_table import LabTable
from contextsafe.contracts.outcomes import FailReason
from contextsafe.contracts.rules import Rule
from contextsafe.contracts.values import Subject

Condition = Literal[
    "always",
    "declared",
    "not_declared",
    "declined",
    "differs_from_legal_name",
    "has_former_name",
    "x_unknown_or_absent",
    "several_records",
    "has_period",
    "has_support",
    "has_ended_value",
    "another_order_has_one",
    "administrative_x",
    "abnormal",
    "forbidden",
]


class Lifecycle(Contract):
    status: Literal["draft", "active", "withdrawn"] = "draft"
    valid_from: date | None = None
    review_by: date | None = None
    withdrawn_on: date | None = None

    def lapse(self, as_of: date) -> Literal["withdrawn", "expired"] | None:
        """Why this cannot be relied on at `as_of`. Not yet valid counts as expired."""
        if self.status == "withdrawn" or (self.withdrawn_on and self.withdrawn_on <= as_of):
            return "withdrawn"
        current = (self.valid_from or date.min) <= as_of <= (self.review_by or date.max)
        return None if current else "expired"


class Assertion(Lifecycle):
    """It becomes a rule for each value of `concepts` that meets `when`, at each boundary.

    It fails if the value is lacking, or on a fault in one of `facets` of a kind in `reasons` (empty: any).
    """

    id: Id
    version: Label = "1"
    holds: Text
    concepts: tuple[Subject, ...]
    when: Condition = "always"
    facets: tuple[Text, ...] = ()
    reasons: tuple[FailReason, ...] = ()


class Assertions(Contract):
    assertion: tuple[Assertion, ...]


class PackHeader(Contract):
    pack_id: Id
    version: Label
    lifecycle: Lifecycle


class Pack(Contract):
    header: PackHeader
    cases: tuple[Case, ...]
    lab_table: LabTable
    assertions: tuple[Assertion, ...]
    rules: tuple[Rule, ...] = ()
