"""A check is one expected value at one boundary. Each row of the table that fits it gives an outcome."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from contextsafe.contracts.case import Case
from contextsafe.contracts.lab_table import LabTable
from contextsafe.contracts.observations import Observation, Sighting
from contextsafe.contracts.outcomes import Reason, Status
from contextsafe.contracts.readings import Mention
from contextsafe.contracts.rulebook import Expectation, JudgedBoundary
from contextsafe.contracts.values import LAB, SPCU, RecordedSex, Value, presence
from contextsafe.tasks.evaluation.evidence import Evidence

# The facet of an outcome that is about all of a value.
WHOLE = "whole"


@dataclass(frozen=True)
class Outcome:
    """What one row says of one facet, and on what grounds. `seen` is what was there instead; None if it is lacking.

    `lost_from` names the feeds that have no record to show for it.
    `mention` is the ground of a fault that is beside the value. `expected` is set where it is not the check's own.
    """

    status: Status
    reason: Reason
    facet: str = WHOLE
    seen: str | None = None
    observations: Sequence[Observation] = ()
    sightings: Sequence[Sighting] = ()
    not_received_from: str | None = None
    lost_from: Sequence[str] = ()
    mention: Mention | None = None
    expected: Value | str | None = None


@dataclass
class Check:
    """`compare` gives the ways in which one observation differs from what is expected.

    `pack_names` holds every given name of the pack, folded.
    `upstream` has this value's outcomes at the earlier boundaries, nearest first.
    `tells` has the concepts whose faults beside the value, such as a wrong title, are told under this check.
    """

    expectation: Expectation
    boundary: JudgedBoundary
    case: Case
    pack_names: set[str]
    as_of: date
    evidence: Evidence
    compare: Callable[["Check", Observation], Iterable[Outcome]]
    upstream: Mapping[str, Sequence[Outcome]] = field(default_factory=dict)
    passes_as: Reason = "affirmative_evidence_match"
    counts_records: bool = False
    lab_table: LabTable | None = None
    tells: Collection[str] = ()
    cases_with_orders: Collection[str] = ()

    def __post_init__(self) -> None:
        self.concept, self.expected = self.expectation.concept, self.expectation.expected
        self.sightings = self.evidence.sightings(self.boundary.checkpoint, self.case.case_id)
        self.set_aside = self.evidence.set_aside(self.boundary.checkpoint, self.case.case_id)
        self.bare_observations = self.evidence.bare_observations(
            self.boundary.checkpoint, self.case.case_id, self.concept
        )

    @property
    def is_forbidden(self) -> bool:
        return self.expectation.item == "forbidden"

    @property
    def expects_no_value(self) -> bool:
        return self.expected is None or (self.concept != LAB and presence(self.expected) == "absent")

    @property
    def is_about_no_order(self) -> bool:
        """Whether it expects that a case with no order has no SPCU or result."""
        return self.concept in (SPCU, LAB) and self.expected is None and self.expectation.order_id is None

    def name_of(self, facet: str) -> str:
        """How `carries` and `may_omit` name the value or its facet. A recorded sex goes by its context."""
        if isinstance(self.expected, RecordedSex):
            return f"{self.expected.context}" if facet == WHOLE else f"{self.expected.context}.{facet}"
        return "value" if facet == WHOLE else facet

    def may_omit(self, facet: str, sightings: Sequence[Sighting] = ()) -> bool:
        """Whether the boundary may, or else the type of each of these messages."""
        names = {self.concept if facet == WHOLE else f"{self.concept}.{facet}", f"{self.concept}.{self.name_of(facet)}"}
        events = {sighting.event for sighting in sightings} or {None}
        return all(not names.isdisjoint(self.boundary.omissions(event)) for event in events)
