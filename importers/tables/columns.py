"""Tell which column holds what, from the usual headings and from `fields`."""

from collections.abc import Iterable

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.pathway import FIELD_NAMES, RECORDED_SEX_FIELD
from contextsafe.contracts.spreadsheet import heading_key
from contextsafe.contracts.terminology import BIRTH
from contextsafe.contracts.values import ADMINISTRATIVE, IDENTITY, NAME, PRONOUNS, SEX, SPCU

ADMINISTRATIVE_SEX = f"{SEX}.{ADMINISTRATIVE}"

_VALUE_HEADINGS = {
    NAME: "name to use, preferred name, preferred first name, chosen name, chosen first name, affirmed name, "
    "usual name, lived name",
    PRONOUNS: "pronouns, pronoun, personal pronouns, preferred pronouns",
    IDENTITY: "gender identity, gender identity code",
    ADMINISTRATIVE_SEX: "sex, administrative sex, admin sex, administrative gender, legal sex, patient sex, sex code, "
    "recorded sex, recorded sex or gender",
    f"{SEX}.{BIRTH}": "sex assigned at birth, birth sex, sex at birth, assigned sex at birth",
    f"{SEX}.government-id": "government id sex, sex on government id, sex on id",
    f"{SEX}.payer": "payer sex, insurance sex, sex with payer",
    SPCU: "spcu, sex parameter for clinical use, sex for clinical use",
}
_FACET_SUFFIXES = {
    "start": "start, start date, from, effective date",
    "end": "end, end date, until",
    "source": "source",
    "code_system": "code system, system",
    "support": "support, supporting observation",
}
_OTHER_HEADINGS = {
    "patient_id": "mrn, patient mrn, medical record number, patient identifier, patient number, patient no, pat id",
    "family_name": "last name, surname, family, legal last name, legal family name, patient last name",
    "given_name": "first name, given, patient first name",
    "full_name": "patient name",
    "legal_name": "legal first name, legal given name",
    "former_name": "former first name, previous name",
    "time": "result time, result date, reported, resulted, reported at",
    "order": "order id, order number, order no, placer order number",
    "test": "test code, order code",
    "analyte": "analyte code, component, component code, result code, loinc, loinc code",
    "value": "result, result value",
    "unit": "units, uom, result unit, result units",
    "range": "reference range, ref range, normal range, reference interval",
    "low": "range low, reference low, ref low, lower limit",
    "high": "range high, reference high, ref high, upper limit",
    "flag": "abnormal flag, abnormal flags, result flag, interpretation",
    "specimen": "specimen id, accession, accession number",
    "status": "result status",
}
# These only add to what a row says. Of two such columns the first is read, so that neither refuses the table.
_FURTHER_HEADINGS = {
    "birth_date": "dob, date of birth, patient dob, birth dt",
    "title": "prefix, name prefix, salutation, honorific, patient title",
    "middle_name": "middle, middle names, patient middle name",
    "display_name": "patient display name",
    "patient_status": "active, record status",
    "order_status": "order state",
}
# Where no column is known to hold the name, one of these is held against the identifier.
LIKELY_NAME_HEADINGS = {"name", "patname", "ptname", "personname", "patientfullname", "lname", "patlastname"}
LIKELY_NAME_HEADINGS |= {"clientname", "patfullname", "patfullnm", "namelastfirst"}
_EITHER_SEX_OR_IDENTITY = {"gender", "patientgender", "gendercode", "sexgender"}


def _usual_headings() -> dict[str, str]:
    usual = {heading_key(name): name for name in FIELD_NAMES}
    usual |= {
        heading_key(h): name
        for name, headings in (_OTHER_HEADINGS | _FURTHER_HEADINGS).items()
        for h in headings.split(",")
    }
    for name, headings in _VALUE_HEADINGS.items():
        for heading in (name, *headings.split(",")):
            usual[heading_key(heading)] = name
            for facet, suffixes in _FACET_SUFFIXES.items():
                if f"{name}.{facet}" in FIELD_NAMES or RECORDED_SEX_FIELD.fullmatch(f"{name}.{facet}"):
                    usual |= {heading_key(heading + suffix): f"{name}.{facet}" for suffix in suffixes.split(",")}
    return usual


_USUAL = _usual_headings()


class Headings:
    def __init__(self, fields: dict[str, str]) -> None:
        self._named = {heading_key(h): ADMINISTRATIVE_SEX if name == SEX else name for name, h in fields.items()}

    def is_header(self, cells: list[str]) -> bool:
        return "patient_id" in self.candidates(cells)

    def header_among(self, rows: Iterable[list[str]]) -> list[str] | None:
        """A title may mention "MRN" too. The header is the row that names the most."""
        return max(filter(self.is_header, rows), key=lambda row: len(self.candidates(row)), default=None)

    def candidates(self, header: list[str]) -> dict[str, list[int]]:
        """The columns that could hold each field. One named in `fields` beats those with a usual heading."""
        named: dict[str, list[int]] = {}
        usual: dict[str, list[int]] = {}
        for index, heading in enumerate(header):
            key = heading_key(heading)
            if key in self._named:
                named.setdefault(self._named[key], []).append(index)
            elif name := heading.strip() if RECORDED_SEX_FIELD.fullmatch(heading.strip()) else _USUAL.get(key):
                usual.setdefault(name, []).append(index)
        return usual | named

    def columns(self, header: list[str]) -> dict[str, list[int]]:
        """Only `patient_id` may have several columns."""
        found = self.candidates(header)
        taken = {index for indexes in found.values() for index in indexes}
        for index, heading in enumerate(header):
            if heading_key(heading) in _EITHER_SEX_OR_IDENTITY and index not in taken:
                if IDENTITY not in found:
                    mend = f'Say which under `fields`: {SEX} = "{heading.strip()}" or {IDENTITY} = "{heading.strip()}".'
                    raise _ambiguous(f'"{heading.strip()}" could be administrative sex or gender identity', mend)
                found.setdefault(ADMINISTRATIVE_SEX, [index])
        for name, indexes in found.items():
            if len(indexes) > 1 and name != "patient_id" and name not in _FURTHER_HEADINGS:
                both = " and ".join(f'"{header[index].strip()}"' for index in indexes)
                raise _ambiguous(
                    f"{both} could each hold {name}",
                    "Name the right one under `fields`, or rename the other.",
                )
        return found


def _ambiguous(cause: str, mend: str) -> Refusal:
    return Refusal("ambiguous_header", "header", f"the heading {cause}", mend)
