"""rules.json and results.json: everything that a pathway is judged by, and what it gave."""

from datetime import date
from typing import Literal

from pydantic import Field

from contextsafe.contracts.base import Contract, Id, Label, Text
from contextsafe.contracts.case import Case
from contextsafe.contracts.lab_table import ExpectedResult, LabTable
from contextsafe.contracts.mapping import MappingRow
from contextsafe.contracts.outcomes import Place, Reason, Result
from contextsafe.contracts.pack import Assertion, PackHeader
from contextsafe.contracts.pathway import JudgeSettings
from contextsafe.contracts.readings import Count, Mention
from contextsafe.contracts.rules import Rule
from contextsafe.contracts.values import ConceptValue, Subject


class JudgedBoundary(JudgeSettings):
    checkpoint: Label


class Expectation(Contract):
    """One value that a case declares, or declares absent, and the rules on it at each boundary."""

    case_id: Id
    concept: Subject
    item: Text | None = None
    order_id: Text | None = None
    expected: ConceptValue | None = None
    lab: ExpectedResult | None = None
    rules: dict[Label, tuple[Id, ...]] = {}


class Rulebook(Contract):
    schema_version: Literal["contextsafe.rulebook/1.0.0", "contextsafe.rulebook/1.1.0"] = "contextsafe.rulebook/1.1.0"
    as_of: date
    pack: PackHeader | None = None
    boundaries: tuple[JudgedBoundary, ...] = Field(alias="stations")
    cases: tuple[Case, ...]
    lab_table: LabTable | None = None
    assertions: tuple[Assertion, ...] = ()
    expectations: tuple[Expectation, ...] = ()
    team_rules: tuple[Rule, ...] = ()

    @property
    def follows(self) -> dict[str, str | None]:
        """The boundary that each one comes after, in the pathway's order."""
        return {boundary.checkpoint: boundary.after for boundary in self.boundaries}


class SeenValue(Contract):
    """A value, a mention, or the record from which a value is lacking."""

    concept: Subject
    value: ConceptValue | None = None
    mention: Mention | None = None
    carrier: Text | None = None
    evidence: Place


class Detail(Contract):
    """The values behind one kind of failure or gap. For the team, never for the receipt."""

    case_id: Id
    checkpoint: Label
    concept: Subject
    item: Text | None = None
    reason: Reason
    expected: ConceptValue | None = None
    expected_words: Text | None = None
    seen: tuple[SeenValue, ...]
    sightings_affected: int
    sightings_judged: int
    suggested_row: MappingRow | None = None


class Results(Contract):
    schema_version: Literal["contextsafe.results/1.0.0", "contextsafe.results/1.1.0"] = "contextsafe.results/1.1.0"
    counts: dict[Label, dict[Count, int]]
    results: tuple[Result, ...]
    details: tuple[Detail, ...]
