"""A synthetic patient."""

from datetime import date
from typing import Literal, Self

from pydantic import model_validator

from contextsafe.contracts.base import Contract, Id, Text
from contextsafe.contracts.terminology import SYNTHETIC_PREFIX
from contextsafe.contracts.values import (
    ADMINISTRATIVE,
    GenderIdentity,
    NameToUse,
    Period,
    Pronouns,
    RecordedSex,
    Spcu,
    has_ended,
)

Position = Literal["below", "lower_bound", "inside", "upper_bound", "above"]


class SyntheticIdentifier(Contract):
    system: Literal["urn:contextsafe:synthetic"]
    value: Text


class LegalName(Contract):
    family: Text
    given: Text


class FormerName(Contract):
    given: Text
    period: Period | None = None


class Order(Contract):
    """The result's value, range and flag follow from `test` and `position` in the lab table."""

    order_id: Text
    test: Text
    position: Position
    specimen_id: Text | None = None


class SupportingObservation(Contract):
    observation_id: Text
    code: Text
    name: Text


class Concepts(Contract):
    """A concept that is left out is not checked. To expect no value, give `status = "absent"`."""

    gender_identity: GenderIdentity | None = None
    pronouns: Pronouns | None = None
    name_to_use: NameToUse | None = None
    recorded_sex_or_gender: tuple[RecordedSex, ...] = ()
    sex_parameter_for_clinical_use: tuple[Spcu, ...] = ()

    @model_validator(mode="after")
    def _values_match_their_status(self) -> Self:
        for name in ("gender_identity", "pronouns", "name_to_use"):
            declared = getattr(self, name)
            if declared and (declared.status == "specified") != (declared.value is not None):
                raise ValueError(f"{name} needs a value if its status is specified, and none otherwise")
        if not all(sex.value and sex.context for sex in self.recorded_sex_or_gender):
            raise ValueError("each recorded_sex_or_gender needs a value and a context")
        if not all(spcu.value and spcu.context_id for spcu in self.sex_parameter_for_clinical_use):
            raise ValueError("each sex_parameter_for_clinical_use needs a value and its order as context_id")
        return self


class Case(Contract):
    schema_version: Literal["contextsafe.case/0.1.0", "contextsafe.case/1.0.0"] = "contextsafe.case/1.0.0"
    case_id: Id
    title: Text | None = None
    control: bool = False
    synthetic_identifier: SyntheticIdentifier | None = None
    legal_name: LegalName | None = None
    former_names: tuple[FormerName, ...] = ()
    birth_date: date | None = None
    concepts: Concepts
    orders: tuple[Order, ...] = ()
    supporting_observations: tuple[SupportingObservation, ...] = ()
    prohibited_inferences: tuple[Literal["gender_identity_to_spcu", "recorded_sex_or_gender_to_spcu"], ...] = ()

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.synthetic_identifier and self.synthetic_identifier.value != self.identifier:
            raise ValueError("synthetic_identifier must be CSYN- followed by the case_id")
        if len({order.test for order in self.orders}) != len(self.orders):
            raise ValueError("a case can order each test only once, because orders are matched by test")
        return self

    @property
    def identifier(self) -> str:
        return SYNTHETIC_PREFIX + self.case_id

    @property
    def given_names(self) -> set[str]:
        usual = self.concepts.name_to_use
        names = [usual and usual.value, self.legal_name and self.legal_name.given]
        return {name for name in names if isinstance(name, str)} | {name.given for name in self.former_names}

    def administrative_sex(self, as_of: date) -> str | None:
        records = self.concepts.recorded_sex_or_gender
        return next((s.value for s in records if s.context == ADMINISTRATIVE and not has_ended(s.period, as_of)), None)

    def spcu_for(self, order_id: str, as_of: date) -> Spcu | None:
        declared = self.concepts.sex_parameter_for_clinical_use
        return next((s for s in declared if s.context_id == order_id and not has_ended(s.period, as_of)), None)
