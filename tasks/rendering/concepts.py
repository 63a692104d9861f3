"""Each concept in plain words: its name, why it matters to a patient, and where it travels."""

from typing import NamedTuple

from contextsafe.contracts.values import Subject
from contextsafe.tasks.rendering.language import N_, _


class ConceptWords(NamedTuple):
    name: str
    why: str
    carriers: str


_DISCLOSURE = N_("Information that reaches people who do not need it can out a patient, and cannot be taken back.")

CONCEPT_WORDS: dict[Subject, ConceptWords] = {
    "name_to_use": ConceptWords(
        N_("name to use"),
        N_("Staff call, label and write to the patient by this name. The wrong one can out them in a waiting room."),
        "PID-5, Patient.name",
    ),
    "pronouns": ConceptWords(
        N_("pronouns"),
        N_("Without the right pronouns, staff guess, and the patient is misgendered or has to explain again."),
        "GSP-5, OBX-5, individual-pronouns",
    ),
    "gender_identity": ConceptWords(
        N_("gender identity"),
        N_("The patient said who they are. Staff who see something else, or nothing, may treat them as someone else."),
        "GSP-5, OBX-5, individual-genderIdentity",
    ),
    "recorded_sex_or_gender": ConceptWords(
        N_("recorded sex or gender"),
        N_("A record that disagrees with the patient's ID or insurance can fail a match or get a claim denied."),
        "PID-8, GSR-4, Patient.gender, individual-recordedSexOrGender",
    ),
    "sex_parameter_for_clinical_use": ConceptWords(
        N_("sex parameter for clinical use"),
        N_("A clinician set this for one order. If it is lost or wrong, the lab may use the wrong range or cancel."),
        "GSC-4, OBX-5, patient-sexParameterForClinicalUse",
    ),
    "lab_result": ConceptWords(
        N_("lab result"),
        N_("Clinicians act on the result as it is shown. A wrong or missing one can delay or misdirect care."),
        "OBX-5, Observation",
    ),
    "legal_name": ConceptWords(N_("legal name"), _DISCLOSURE, "PID-5, Patient.name"),
    "patient": ConceptWords(N_("patient record"), _DISCLOSURE, "PID, Patient"),
}


def concept_name(concept: Subject) -> str:
    return _(CONCEPT_WORDS[concept].name)


def item_name(item: str | None) -> str:
    """The label of one of a case's several values of a concept, such as "order 2", or else nothing."""
    if item and item.startswith("order-"):
        return _("order {number}", number=item.removeprefix("order-"))
    return "" if item in (None, "forbidden") else str(item)
