"""Sort a message's segments into patients and their orders."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from contextsafe.contracts.errors import Refusal
from contextsafe.importers.hl7v2.syntax import Syntax
from contextsafe.importers.raw_values import Coded

# GSP and GSR after one of these describe that person, until the message returns to the patient.
OTHER_PEOPLE = ("NK1", "GT1", "IN1")
BACK_TO_THE_PATIENT = ("PID", "PD1", "PV1", "PV2", "ORC", "OBR")


@dataclass(eq=False)
class Segment:
    """`occurrence` counts segments of this name over the whole message, as an ERL does."""

    name: str
    occurrence: int
    fields: dict[int, str]
    syntax: Syntax
    order: "OrderGroup | None" = None
    of_specimen: bool = False

    def __getitem__(self, number: int) -> str:
        return self.fields.get(number, "")

    def text(self, number: int, component: int = 1, subcomponent: int = 1) -> str:
        return self.syntax.text(self[number], component, subcomponent)

    def coded(self, number: int) -> Coded:
        return self.syntax.coded(self[number])

    def repeats(self, number: int) -> list[str]:
        return self.syntax.repeats(self[number])

    def pointer(self, number: int) -> str:
        return f"/{self.name}[{self.occurrence}]-{number}"


@dataclass(eq=False)
class OrderGroup:
    heads: dict[str, Segment] = field(default_factory=dict)
    specimens: list[Segment] = field(default_factory=list)


@dataclass(eq=False)
class PatientGroup:
    pid: Segment
    segments: list[Segment] = field(default_factory=list)
    orders: list[OrderGroup] = field(default_factory=list)

    def named(self, name: str) -> list[Segment]:
        return [segment for segment in self.segments if segment.name == name]


def patient_groups(
    segments: Iterable[tuple[str, dict[int, str]]], syntax: Syntax, *, orc_may_follow: bool
) -> list[PatientGroup]:
    """`orc_may_follow` is for the message types that put an order's ORC after its OBR."""
    patients: list[PatientGroup] = []
    occurrences: Counter[str] = Counter()
    of_other_person = False
    for name, fields in segments:
        if name == "MSH":
            # What follows belongs to another message, and perhaps to another patient.
            cause = "the next message's MSH does not declare its delimiters"
            raise Refusal("malformed_message", "", cause, "Export it again, unedited.")
        occurrences[name] += 1
        segment = Segment(name, occurrences[name], fields, syntax)
        if name == "PID":
            patients.append(PatientGroup(segment))
        if name in (*OTHER_PEOPLE, *BACK_TO_THE_PATIENT):
            of_other_person = name in OTHER_PEOPLE
        if patients and not (of_other_person and name in ("GSP", "GSR")):
            patients[-1].segments.append(segment)
    for patient in patients:
        _group_orders(patient, orc_may_follow)
    return patients


def _group_orders(patient: PatientGroup, orc_may_follow: bool) -> None:
    """Structures differ on what comes first, so the message's own sequence decides."""
    sequence = [segment.name for segment in patient.segments if segment.name in ("ORC", "OBR", "SPM")]
    specimens_first = sequence[:1] == ["SPM"]
    first_head = next((name for name in sequence if name != "SPM"), None)
    second_head = "ORC" if orc_may_follow and first_head == "OBR" else "OBR"
    order, specimen = None, None
    has_observations = of_specimen = False
    for segment in patient.segments:
        name = segment.name
        if name in ("ORC", "OBR"):
            if order is None or name != second_head or name in order.heads:
                order = OrderGroup(specimens=[specimen] if specimen else [])
                patient.orders.append(order)
            order.heads[name] = segment
            has_observations = of_specimen = False
        elif name == "SPM" and specimens_first:
            order, specimen = None, segment
        elif name == "SPM" and order:
            order.specimens.append(segment)
            # An SPM that comes before all of its order's OBX is followed by the results.
            of_specimen = has_observations
        elif name == "OBX":
            has_observations = True
        segment.order, segment.of_specimen = order, of_specimen
