"""The six concepts. Each has its own type, and none is ever inferred from another."""

from datetime import date
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, StringConstraints, ValidationInfo

from contextsafe.contracts.base import Contract, Text
from contextsafe.contracts.text import NUMBER

CodedConcept = Literal["gender_identity", "pronouns", "recorded_sex_or_gender", "sex_parameter_for_clinical_use"]
Concept = Literal[
    "gender_identity",
    "pronouns",
    "name_to_use",
    "recorded_sex_or_gender",
    "sex_parameter_for_clinical_use",
    "lab_result",
]
CONCEPTS: tuple[Concept, ...] = get_args(Concept)
IDENTITY, PRONOUNS, NAME, SEX, SPCU, LAB = CONCEPTS

# What a rule can be about: a concept, or one of the two other things that `must_not_carry` can name.
Subject = Literal[Concept, "legal_name", "patient"]
Presence = Literal["specified", "declined", "unknown", "absent"]
# `finalised` makes an earlier result final, and need not repeat it. `cancelled` says that there will be none.
ResultStatus = Literal["preliminary", "final", "finalised", "corrected", "withdrawn", "cancelled"]

ADMINISTRATIVE = "administrative"

# The parts of a value that can be lost while the value itself arrives.
FACETS: dict[Concept, tuple[str, ...]] = {
    IDENTITY: ("code_system", "period"),
    PRONOUNS: ("period",),
    NAME: ("use", "period"),
    SEX: ("context", "source", "period"),
    SPCU: ("context_id", "supporting_observation_ids", "period"),
    LAB: ("unit", "range", "flag"),
}

Day = Annotated[
    str,
    StringConstraints(pattern=r"^[0-9]{4}(-[0-9]{2}){0,2}$"),
    BeforeValidator(lambda given: given.isoformat() if isinstance(given, date) else given),
]
Number = Annotated[str, StringConstraints(pattern=f"^{NUMBER}$")]


class Period(Contract):
    """Both days are included. A year or a month stands for all of it."""

    start: Day | None = None
    end: Day | None = None


def has_ended(period: Period | None, as_of: date) -> bool:
    return bool(period and period.end and period.end < as_of.isoformat()[: len(period.end)])


class GenderIdentity(Contract):
    status: Presence = "specified"
    value: Text | None = None
    code_system: Text | None = None
    period: Period | None = None


class Pronouns(Contract):
    status: Presence = "specified"
    value: Text | None = None
    period: Period | None = None


class NameToUse(Contract):
    """`value` is the first given name."""

    status: Presence = "specified"
    value: Text | None = None
    use: Text | None = None
    period: Period | None = None


class RecordedSex(Contract):
    value: Text | None = None
    context: Text | None = None
    source: Text | None = None
    period: Period | None = None


class Spcu(Contract):
    """Sex parameter for clinical use. `context_id` is the order that it governs."""

    value: Text | None = None
    context_id: Text | None = None
    supporting_observation_ids: tuple[Text, ...] | None = None
    period: Period | None = None


def same_number(one: str | None, other: str | None) -> bool:
    """5.0 is 5.00. A value with a comparator, such as >5, equals only itself."""
    try:
        return one == other or Decimal(one or "") == Decimal(other or "")
    except InvalidOperation:
        return False


class Bounds(Contract):
    """Inclusivity is left out where the source does not state it. Ages are in years."""

    low: Number | None = None
    high: Number | None = None
    low_inclusive: bool | None = None
    high_inclusive: bool | None = None
    range_unit: Text | None = None
    range_for: Literal["F", "M"] | None = None
    from_age: Number | None = None
    to_age: Number | None = None

    def same_numbers(self, other: "Bounds") -> bool:
        return same_number(self.low, other.low) and same_number(self.high, other.high)


class LabResult(Bounds):
    analyte: Text | None = None
    value: Text | None = None
    unit: Text | None = None
    other_ranges: tuple[Bounds, ...] | None = None
    flag: Text | None = None
    order_id: Text | None = None
    specimen_id: Text | None = None
    status: ResultStatus | None = None

    @property
    def ranges(self) -> tuple[Bounds, ...]:
        return () if self.low is None and self.high is None else (self, *(self.other_ranges or ()))


Value = GenderIdentity | Pronouns | NameToUse | RecordedSex | Spcu | LabResult

VALUE_TYPES: dict[str, type[Value]] = {
    IDENTITY: GenderIdentity,
    PRONOUNS: Pronouns,
    NAME: NameToUse,
    SEX: RecordedSex,
    SPCU: Spcu,
    LAB: LabResult,
    "legal_name": NameToUse,
}


def _as_its_concept(given: Any, info: ValidationInfo) -> Any:
    kind = VALUE_TYPES.get(info.data.get("concept", ""))
    return kind.model_validate(given) if kind and isinstance(given, dict) else given


# A value in a model whose `concept` field comes before it and decides its type.
ConceptValue = Annotated[Value, BeforeValidator(_as_its_concept)]


def presence(value: Value) -> Presence:
    if isinstance(value, GenderIdentity | Pronouns | NameToUse):
        return value.status
    return "absent" if value.value is None else "specified"
