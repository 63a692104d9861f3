"""What narrows a run, in plain words: settings that loosen a check, and records that were not judged."""

from typing import NamedTuple

from contextsafe.contracts.pathway import WITHOUT_ORDERS
from contextsafe.contracts.readings import Count
from contextsafe.contracts.receipt import Loosening, Payload, Relaxation
from contextsafe.tasks.rendering.concepts import CONCEPT_WORDS, concept_name
from contextsafe.tasks.rendering.language import N_, _

SETTING_WORDS: dict[Loosening, str] = {
    "may_omit": N_("May be missing without failing: {values}"),
    "messages": N_("May be missing from one type of message: {values}"),
    "other_patients": N_("Other patients' records are skipped, not refused"),
    "allow_production_flag": N_("Messages marked as production are read"),
    "message_types": N_("Only these message types are judged: {values}"),
    "sightings": N_("Only the newest message is judged"),
    "since": N_("Messages sent before {values} are left out"),
    "mapping": N_("Local codes are accepted through a mapping for: {values}"),
}
COUNT_WORDS: dict[Count, str] = {
    "records": N_("patient records read"),
    "other_patients": N_("records of other patients, skipped"),
    "unlisted_test_patients": N_("skipped records that look like test patients but are not under [patients]"),
    "shared_identifiers": N_("skipped records that have a test patient's identifier and someone else's name"),
    "without_patient": N_("records that name no patient"),
    "other_message_types": N_("messages of other types, left out"),
    "before_since": N_("messages from before --since, left out"),
    "invalid_resources": N_("resources that are not valid FHIR, read all the same"),
    "missing_parts": N_("pages or batches missing from an incomplete export"),
    "unread_sheets": N_("sheets or lists with no header and no test patient, not read"),
}
# These say that something is wrong with the export. The rest follow from a setting, or are ordinary.
_WARNINGS: tuple[Count, ...] = ("missing_parts", "unlisted_test_patients", "shared_identifiers", "invalid_resources")


class RecordCount(NamedTuple):
    boundary: str
    name: Count
    number: int

    @property
    def is_warning(self) -> bool:
        return self.name in _WARNINGS

    @property
    def words(self) -> str:
        return f"{_(COUNT_WORDS[self.name])}: {self.number:,}"


def tallies(payload: Payload) -> list[RecordCount]:
    """Each boundary's counts of records, leaving out those that are zero."""
    found = []
    for boundary in payload.divergence.pathway:
        counts = payload.relaxations.counts.get(boundary, {})
        found += [RecordCount(boundary, name, counts[name]) for name in COUNT_WORDS if counts.get(name)]
    return found


def warnings(payload: Payload) -> list[str]:
    """What is wrong with the exports, and that ranges were judged without an SPCU if they were."""
    found = [f"{tally.boundary}: {tally.words}" for tally in tallies(payload) if tally.is_warning]
    if any(result.reason == "judged_without_spcu" for result in payload.results):
        found.append(
            _(
                "This pathway carries no sex parameter for clinical use (SPCU) to the lab, "
                "so the lab may use the range for the sex that it was sent."
            )
        )
    return found


def setting_words(relaxation: Relaxation) -> str:
    return _(SETTING_WORDS[relaxation.setting], values=", ".join(map(_value_words, relaxation.values)))


def setting_place(relaxation: Relaxation) -> str:
    return relaxation.checkpoint or _("every boundary")


def _value_words(value: str) -> str:
    concept, _dot, part = value.partition(".")
    if concept in CONCEPT_WORDS:
        return concept_name(concept) + (f" ({part})" if part else "")
    return _("patients who have no order") if value == WITHOUT_ORDERS else value
