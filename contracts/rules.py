"""Rules that a team writes, each with one predicate."""

from typing import Literal, Self

from pydantic import Field, model_validator

from contextsafe.contracts.base import Contract, Id, Label, Text
from contextsafe.contracts.values import Concept, ConceptValue, Value

Predicate = Literal[
    "exact",
    "present",
    "status_preserved",
    "not_coerced",
    "record_count",
    "preserved_across",
    "not_overwritten_by",
]
_ARGUMENTS = {
    "not_coerced": "forbidden",
    "record_count": "expected_count",
    "preserved_across": "preserved_from",
}


class Rule(Contract):
    rule_id: Id
    version: Label
    case_id: Id
    checkpoint: Label
    concept: Concept
    expected: ConceptValue
    required: bool = True
    predicate: Predicate = "exact"
    forbidden: tuple[ConceptValue | Text, ...] | None = Field(default=None, min_length=1)
    expected_count: int | None = Field(default=None, ge=1)
    preserved_from: Label | None = None

    @model_validator(mode="after")
    def _has_its_argument(self) -> Self:
        for predicate, argument in _ARGUMENTS.items():
            if (self.predicate == predicate) != (getattr(self, argument) is not None):
                raise ValueError(f"{argument} and the predicate {predicate} go together")
        if self.preserved_from == self.checkpoint:
            raise ValueError("preserved_from must be another checkpoint")
        return self

    @property
    def forbidden_values(self) -> list[Value]:
        kind = type(self.expected)
        return [kind(value=given) if isinstance(given, str) else given for given in self.forbidden or ()]


class RuleSet(Contract):
    schema_version: Literal["contextsafe.rule-set/0.1.0", "contextsafe.rule-set/0.2.0"]
    rules: tuple[Rule, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _ids_are_unique(self) -> Self:
        if len({rule.rule_id for rule in self.rules}) != len(self.rules):
            raise ValueError("two rules have the same rule_id")
        return self
