"""Sort a message's segments into patients and their orders."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from contextsafe.importers.hl7v2.syntax import Syntax
from contextsafe.importers.tokens import Coded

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
    segments: Iterable[tuple[str, dict[int, str]]], syntax: Syntax, *, specimens_first: bool
) -> list[PatientGroup]:
    """`specimens_first` is the layout of OUL: a specimen, then its orders, each with ORC after OBR."""
    patients: list[PatientGroup] = []
    occurrences: Counter[str] = Counter()
    order, specimen = None, None
    of_other_person = of_specimen = False
    for name, fields in segments:
        occurrences[name] += 1
        segment = Segment(name, occurrences[name], fields, syntax)
        if name == "PID":
            patients.append(PatientGroup(segment))
            order, specimen = None, None
        if name in BACK_TO_THE_PATIENT:
            of_other_person = of_specimen = False
        of_other_person |= name in OTHER_PEOPLE
        if not patients or (of_other_person and name in ("GSP", "GSR")):
            continue
        if name in ("ORC", "OBR"):
            completes = order is not None and name not in order.heads and (name == "OBR") != specimens_first
            if order is None or not completes:
                order = OrderGroup(specimens=[specimen] if specimen and specimens_first else [])
                patients[-1].orders.append(order)
            order.heads[name] = segment
        elif name == "SPM":
            specimen, of_specimen = segment, True
            if order and not specimens_first:
                order.specimens.append(segment)
        segment.order, segment.of_specimen = order, of_specimen
        patients[-1].segments.append(segment)
    return patients
