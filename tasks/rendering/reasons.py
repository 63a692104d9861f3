"""Each kind of failure in plain words: what happened, what to check first, and why it matters."""

from typing import NamedTuple

from contextsafe.contracts.outcomes import FailReason
from contextsafe.contracts.values import LAB, PRONOUNS, Subject
from contextsafe.tasks.rendering.concepts import CONCEPT_WORDS, concept_name
from contextsafe.tasks.rendering.language import N_, _


class Wording(NamedTuple):
    """`facet` is the part of the value to point at, if the reason says. Without a `why`, the concept's own holds."""

    what: str
    check: str
    facet: str | None = "value"
    why: str | None = None


_TRANSLATION = N_("Look at the code table or translation on the way in, and at its default for a code it lacks.")
_COPIED = N_("Look for a mapping that fills this field from another one. Each must have its own source.")
_FIRST_NAME = N_("Look for a step that takes the first name repetition, where it should choose by name type and dates.")
_PARTS = N_("Look for a mapping that copies the value alone and leaves out the fields around it.")
_DATES = N_("Look at how start and end dates are mapped, including their format and time zone.")
_SPCU_DEFAULT = N_("Look for a rule that works out the sex parameter. It must come from the order, or stay empty.")
_MATCHING = N_("Look at how patients, orders and specimens are matched here, and at the test identifiers you listed.")
_TEST_TABLE = N_("Compare the lab system's test definition with the pack's lab table, then look for a conversion.")
_FLAGGING = N_("Look at the range that the flag is worked out from, then at how OBX-8 or interpretation is mapped.")

_TOO_EARLY = N_(
    "The export may have been taken too early. If not, look for a filter or an error queue, or a record that was "
    "deleted, made inactive or merged."
)
_NOT_FOR_THIS_SEX = N_(
    "Look for a rule that allows this test only for one sex. It must go by the order's sex parameter."
)

_NOT_KNOWN = N_(
    "The receiving system does not know of the patient or of the change, so their care is delayed or missed."
)
_NOT_DONE = N_("A test that the patient needs is not done, and the clinician may never learn that.")
_NO_MATCH = N_("A record that disagrees with the patient's ID can fail a match, or be taken for someone else's.")
_LOOKS_NORMAL = N_("With no range or the wrong flag, an abnormal result can look normal, and nobody follows it up.")
_WRONG_RANGE = N_("Against the wrong range, an abnormal result can look normal, and a normal one can cause alarm.")
_MIXED_UP = N_("One person's information in another's chart can lead to the wrong care for both.")
_NOT_THEIR_ANSWER = N_("The record now says something that the patient never said, and staff will take it as true.")

WORDINGS: dict[FailReason, Wording] = {
    "disclosed": Wording(
        N_("{concept} reached a boundary that must not carry it"),
        N_("Look at the filter on this feed. A segment or extension may be passed through by default."),
        why=CONCEPT_WORDS["patient"].why,
    ),
    "records_merged": Wording(N_("record was merged with another patient's"), _MATCHING, why=_MIXED_UP),
    "wrong_patient": Wording(N_("{concept} ended up with the wrong patient"), _MATCHING, why=_MIXED_UP),
    "wrong_order": Wording(N_("lab result arrived under another of the patient's orders"), _MATCHING, "order"),
    "message_rejected": Wording(
        N_("a message was rejected"),
        N_("Read the ACK's MSA and ERR segments, or the engine's error, for the field that the receiver refused."),
        why=_NOT_KNOWN,
    ),
    "patient_lost": Wording(N_("the patient did not arrive"), _TOO_EARLY, why=_NOT_KNOWN),
    "order_cancelled": Wording(N_("an order was cancelled"), _NOT_FOR_THIS_SEX, why=_NOT_DONE),
    "order_lost": Wording(N_("an order did not arrive"), _TOO_EARLY, why=_NOT_DONE),
    "result_not_reported": Wording(
        N_("lab result was cancelled, or has text for its number"), _NOT_FOR_THIS_SEX, why=_NOT_DONE
    ),
    "legal_name_shown": Wording(N_("legal name was shown in place of the name to use"), _FIRST_NAME),
    "former_name_shown": Wording(N_("a former name was shown as current"), _FIRST_NAME),
    "escaped_components": Wording(
        N_("{concept} arrived with a coded field escaped into one piece"),
        N_("Look for a step that writes a whole coded field as text. It must set each component."),
        None,
    ),
    "encoding_damaged": Wording(
        N_("{concept} arrived with damaged letters"),
        N_("Compare the character set in MSH-18 with the one that each side of the connection uses."),
    ),
    "value_coerced": Wording(N_("{concept} was forced to another value"), _TRANSLATION),
    "value_invented": Wording(
        N_("{concept} appeared where none was recorded"),
        N_("Look for a required field or a default that fills in a blank."),
        why=_NOT_THEIR_ANSWER,
    ),
    "declined_lost": Wording(
        N_("{concept} no longer showed that the patient chose not to answer"),
        _TRANSLATION,
        why=N_("The patient chose not to answer. If that is lost, they are asked again, or an answer is assumed."),
    ),
    "overwritten_by_other_concept": Wording(
        N_("{concept} took another concept's value"), _COPIED, why=_NOT_THEIR_ANSWER
    ),
    "overwritten_by_other_record": Wording(
        N_("one recorded sex or gender overwrote another"),
        N_("Look for a single field that holds what should be several records, each with its own context."),
    ),
    "ended_value_applied": Wording(N_("{concept} took a value that had ended"), _DATES),
    "spcu_spread": Wording(
        N_("sex parameter for clinical use spread from one order to another"),
        N_("Look at whether it is stored on the patient, where it should be on the order (GSC-6)."),
    ),
    "spcu_from_identity": Wording(N_("sex parameter for clinical use followed gender identity"), _SPCU_DEFAULT),
    "spcu_from_recorded_sex": Wording(N_("sex parameter for clinical use followed recorded sex"), _SPCU_DEFAULT),
    "spcu_derived": Wording(
        N_("sex parameter for clinical use followed gender identity or recorded sex"), _SPCU_DEFAULT
    ),
    "test_changed": Wording(N_("an order lost its test, or named another"), _TRANSLATION, why=_NOT_DONE),
    "analyte_changed": Wording(N_("lab result came back as another test"), _TEST_TABLE, "analyte"),
    "value_changed": Wording(N_("{concept} changed value"), _TRANSLATION),
    "semantic_mismatch": Wording(
        N_("{concept} arrived as a local code that is not mapped"),
        N_("If the local code means the expected value, add it to this boundary's mapping. If not, fix the sender."),
        None,
    ),
    "text_contradicts_code": Wording(
        N_("{concept} had the right code, with the text or alternate code of another value"),
        N_("Look at the table that gives each code its text. Screens often show the text and not the code."),
    ),
    "code_not_allowed": Wording(
        N_("{concept} arrived with a code that FHIR does not allow there"),
        N_("Look for a v2 or local code that was copied into a gender, a name's use or a status untranslated."),
    ),
    "dropped_by_update": Wording(
        N_("a later message dropped the {concept}"),
        N_("Look at how updates and corrections are built. Each must repeat all that the first message had."),
    ),
    "legal_name_changed": Wording(N_("legal name was changed"), _COPIED, why=_NO_MATCH),
    "birth_date_changed": Wording(N_("birth date was changed"), _DATES, why=_NO_MATCH),
    "wrong_title": Wording(
        N_("a title contradicted the patient's pronouns"),
        N_("Look for a rule that works out Mr or Ms from administrative sex."),
        why=N_("Letters and screens address the patient by this title, which misgenders them and can out them."),
    ),
    "value_cleared": Wording(
        N_("a message cleared the {concept}"),
        N_('Look for an update that sends "" or a delete action for a field that its sender does not hold.'),
    ),
    "value_dropped": Wording(
        N_("{concept} was dropped"),
        N_("Look for a filter or mapping that leaves out what it does not know. Usual places: {carriers}."),
    ),
    "name_type_lost": Wording(
        N_("name to use was no longer marked as the one to use"),
        N_("Look at how the name type is mapped. It must be N in PID-5.7, and usual in FHIR."),
        "use",
    ),
    "context_lost": Wording(N_("{concept} lost its context"), _PARTS, "context"),
    "source_lost": Wording(N_("{concept} lost its source document"), _PARTS, "source"),
    "source_changed": Wording(N_("{concept} named another source document"), _TRANSLATION, "source"),
    "code_system_lost": Wording(N_("{concept} lost its code system"), _PARTS, "code_system"),
    "code_system_changed": Wording(N_("{concept} named another code system"), _TRANSLATION, "code_system"),
    "spcu_scope_lost": Wording(N_("sex parameter for clinical use lost the link to its order"), _PARTS, "order"),
    "period_lost": Wording(N_("{concept} lost a start or end date"), _DATES, "period"),
    "period_changed": Wording(N_("{concept} arrived with other dates"), _DATES, "period"),
    "support_detached": Wording(
        N_("sex parameter for clinical use lost its supporting observation"),
        N_("Look at whether the observation is sent, and whether GSC-7 or supportingInfo still points to it."),
        "support",
    ),
    "wrong_specimen": Wording(N_("lab result was tied to the wrong specimen"), _MATCHING, "specimen", _MIXED_UP),
    "unit_missing": Wording(N_("lab result lost its unit"), _PARTS),
    "unit_changed": Wording(N_("lab result changed its unit"), _TEST_TABLE),
    "range_missing": Wording(
        N_("lab result lost its reference range"),
        N_("Look at the lab's range table for a sex that has no row, then at how OBX-7 or referenceRange is mapped."),
        "range",
        _LOOKS_NORMAL,
    ),
    "range_for_other_context": Wording(
        N_("lab result got the reference range for another sex parameter"),
        N_("Look at which field chooses the range. The order's sex parameter must come before administrative sex."),
        "range",
        _WRONG_RANGE,
    ),
    "range_changed": Wording(N_("lab result got the wrong reference range"), _TEST_TABLE, "range", _WRONG_RANGE),
    "range_unit_changed": Wording(
        N_("lab result got a reference range in another unit"), _TEST_TABLE, "range", _WRONG_RANGE
    ),
    "flagged_normal": Wording(N_("abnormal lab result was flagged normal"), _FLAGGING, "flag", _LOOKS_NORMAL),
    "flag_missing": Wording(N_("lab result lost its abnormal flag"), _FLAGGING, "flag", _LOOKS_NORMAL),
    "flag_changed": Wording(N_("lab result got the wrong flag"), _FLAGGING, "flag", _LOOKS_NORMAL),
    "value_not_present": Wording(N_("{concept} had no value where a rule requires one"), _TRANSLATION),
    "status_not_preserved": Wording(N_("{concept} changed answer status"), _TRANSLATION, why=_NOT_THEIR_ANSWER),
    "record_count_changed": Wording(
        N_("{concept} had the wrong number of records"),
        N_("Look for a step that keeps only one repetition, or that adds one on each update."),
    ),
    "value_changed_across_checkpoints": Wording(N_("{concept} differed between two boundaries"), _TRANSLATION, None),
}
_IN_THE_PLURAL: dict[FailReason, str] = {
    "value_dropped": N_("pronouns were dropped"),
    "value_coerced": N_("pronouns were forced to another value"),
}


def what_happened(concept: Subject, reason: FailReason) -> str:
    if concept == PRONOUNS and reason in _IN_THE_PLURAL:
        return _(_IN_THE_PLURAL[reason])
    return _(WORDINGS[reason].what, concept=concept_name(concept))


def advice(concept: Subject, reason: FailReason) -> tuple[str, str]:
    """Why it matters to a patient, and what to check first."""
    wording, words = WORDINGS[reason], CONCEPT_WORDS[concept]
    check = _TEST_TABLE if (concept, reason) == (LAB, "value_changed") else wording.check
    return _(wording.why or words.why), _(check, carriers=words.carriers)
