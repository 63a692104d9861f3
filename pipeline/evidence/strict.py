"""The check of a file that will be stored. A run reads only parts of it, but every byte is stored."""

from collections.abc import Sequence

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.readings import Reading
from contextsafe.importers.gate import Admission, Gate
from contextsafe.importers.intake import Intake
from contextsafe.importers.record import Patient
from contextsafe.importers.scan import read_boundary
from contextsafe.importers.streams import Source
from contextsafe.tasks.engine.workspace import Workspace


class _StrictGate(Gate):
    """Someone with no identifier, such as a relative, is invented only if they bear the test family name."""

    def _admit(self, patient: Patient) -> Admission:
        if patient.identifiers:
            return super()._admit(patient)
        if self.has_a_test_name(patient.names):
            return Admission(())
        raise Refusal("other_patient", "", "this person does not bear the test patients' family name", "")


def read_strictly(workspace: Workspace, boundary: str, sources: Sequence[Source], mend: str) -> Reading:
    """Put all of each file through the gate. Anyone else, or what cannot be checked, is refused with `mend`."""
    settings = workspace.pathway.boundary(boundary).read_settings
    gate = _StrictGate(workspace.roster, skip_others=False)
    try:
        return read_boundary(sources, Intake(boundary, settings, gate, reads_everything=True))
    except Refusal as refusal:
        if refusal.code not in ("other_patient", "unchecked_content"):
            raise
        raise Refusal(refusal.code, refusal.where, refusal.cause, mend) from None
