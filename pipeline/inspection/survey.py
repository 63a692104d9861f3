"""Read a boundary as far as it can be read, noting what `run` would refuse and whom it would not know."""

from collections.abc import Sequence
from dataclasses import dataclass

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.pathway import ReadSettings
from contextsafe.contracts.readings import Reading
from contextsafe.contracts.terminology import fold
from contextsafe.importers.gate import Admission, Gate, Roster
from contextsafe.importers.intake import Intake
from contextsafe.importers.record import Identifier, Name, Patient
from contextsafe.importers.scan import read_boundary
from contextsafe.importers.streams import Source

MOST_REFUSALS = 10
_MOST_TEXTS = 8


class LenientGate(Gate):
    """A gate that also knows a test patient by their synthetic name, and that skips where it would refuse."""

    def __init__(self, roster: Roster) -> None:
        super().__init__(roster, skip_others=True)
        self.unlisted: dict[Identifier, set[str]] = {}
        self.collisions: set[str] = set()

    def _admit(self, patient: Patient) -> Admission:
        given = [identifier for identifier in patient.identifiers if identifier.value]
        admission = super()._admit(patient)
        if admission.collision:
            self.collisions.update(value for value, _ in given if value in self.identifiers)
            return admission
        cases = {case_id for name in patient.names for case_id in self._named(name)}
        if admission.cases or len(cases) != 1 or not given:
            return admission
        self.unlisted.setdefault(given[0], set()).update(cases)
        return Admission(tuple(cases))

    def passes_over(self, identifier: str, family: str) -> bool:
        # Where a table has no family name column, the reader gives the identifier twice.
        return family.strip() != identifier and super().passes_over(identifier, family)

    def _named(self, name: Name) -> list[str]:
        words = fold(name.given).replace(",", " ").split()
        cases = [self.roster.given_names[word] for word in words if word in self.roster.given_names]
        return [case_id for case_id in cases if self.roster.family_names[case_id] in fold(name.family)]


@dataclass
class Survey:
    """`unread` holds, by place and case, what test patients have in the fields that are not read."""

    gate: LenientGate
    settings: ReadSettings
    reading: Reading
    refusals: list[Refusal]
    unread: dict[str, dict[str, set[str]]]


def survey(boundary: str, sources: Sequence[Source], settings: ReadSettings, roster: Roster) -> Survey:
    """Read again without each file that is refused, and with the production flag allowed if it is met."""
    readable, refusals = list(sources), []
    unread: dict[str, dict[str, set[str]]] = {}

    def note(case_id: str, place: str, text: str) -> None:
        texts = unread.setdefault(place, {}).setdefault(case_id, set())
        if text and len(texts) < _MOST_TEXTS:
            texts.add(text)

    while True:
        gate = LenientGate(roster)
        try:
            reading = read_boundary(readable, Intake(boundary, settings, gate, survey=note))
        except Refusal as refusal:
            if refusal.code == "production_flag":
                settings = settings.model_copy(update={"allow_production_flag": True})
                continue
            refusals.append(refusal)
            others = [file for file in readable if not f"{refusal.where},".startswith(f"{file.name},")]
            readable = others if len(others) < len(readable) and len(refusals) < MOST_REFUSALS else []
        else:
            return Survey(gate, settings, reading, refusals, unread)


def patient_entries(gates: Sequence[LenientGate]) -> dict[str, str]:
    """Lines for [patients]. An identifier takes its authority where it would otherwise mean two people."""
    unlisted = [entry for gate in gates for entry in gate.unlisted.items()]
    cases_by_value: dict[str, set[str]] = {}
    for identifier, cases in unlisted:
        cases_by_value.setdefault(identifier.value, set()).update(cases)
    shared = {value for value, cases in cases_by_value.items() if len(cases) > 1}
    shared.update(*(gate.collisions for gate in gates))
    entries = {}
    for (value, authorities), cases in unlisted:
        authority = next(filter(None, authorities), "")
        if len(cases) == 1 and (authority or value not in shared):
            entries[f"{value}^^^{authority}" if value in shared else value] = min(cases)
    return dict(sorted(entries.items(), key=lambda entry: (entry[1], entry[0])))
