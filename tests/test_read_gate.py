"""Who may be read, and what may be taken from them."""

import gzip
import json

import pytest

from contextsafe.contracts.errors import Refusal
from contextsafe.importers.gate import Roster
from reading import (
    FAMILY,
    HE,
    OURS,
    SHE,
    STRUCTURE,
    bundle,
    codes,
    connector,
    fhir_xml,
    message,
    mirth,
    ndjson,
    observation,
    patient,
    pid,
    read,
    refused,
    xlsx,
)
from support import pack

MARKER = "QXMARKER"
SKIP = {"other_patients": "skip"}
LISTED = {"patients": {"88412": "CTP-002"}}


def v2(people):
    return [message(pid(number, f"{family}^{given}^^^^^N")) for number, family, given in people]


def resources(people):
    return [patient(number, f"p{n}", family, given) for n, (number, family, given) in enumerate(people)]


def rows(people):
    return [("MRN", "Last name", "Preferred name"), *people]


# Each writes people, given as identifier, family name and name to use.
FORMATS = {
    "v2": lambda people: "".join(v2(people)),
    "mirth": lambda people: "".join(mirth(connector(1, encoded=each)) for each in v2(people)),
    "bundle": lambda people: bundle(*resources(people)),
    "ndjson": lambda people: ndjson(*resources(people)),
    "xml": lambda people: fhir_xml(bundle(*resources(people))),
    "csv": lambda people: "".join(",".join(row) + "\n" for row in rows(people)),
    "xlsx": lambda people: xlsx(rows(people)),
    "gzip": lambda people: gzip.compress("".join(v2(people)).encode()),
}
in_each_format = pytest.mark.parametrize("write", FORMATS.values(), ids=FORMATS)
TEST_PATIENT, STRANGER = (OURS, FAMILY, "CSYN-BRIAR"), (MARKER + "1", MARKER, MARKER)


@in_each_format
def test_another_patient_refuses_the_source_by_position_and_is_not_quoted(write):
    refusal = refused(write([TEST_PATIENT, STRANGER]))

    assert refusal.code == "other_patient"
    assert refusal.where.startswith("export1, ")
    assert "[patients]" in refusal.mend and "skip" in refusal.mend
    assert MARKER not in str(refusal)


@in_each_format
def test_skipped_patients_are_counted_and_nothing_of_theirs_is_kept(write):
    reading = read(write([STRANGER, STRANGER, TEST_PATIENT, STRANGER]), **SKIP)

    assert reading.counts == {"records": 4, "other_patients": 3}
    assert codes(reading, "name_to_use") == ["CSYN-BRIAR"]
    assert MARKER not in reading.model_dump_json()


@in_each_format
def test_an_identifier_that_only_contains_a_cases_is_a_strangers(write):
    reading = read(write([(OURS + "1", MARKER, MARKER), ("X" + OURS, MARKER, MARKER)]), **SKIP)

    assert reading.sightings == ()


@in_each_format
def test_an_unlisted_patient_with_the_test_family_name_is_counted_but_not_read(write):
    reading = read(write([("777", FAMILY, MARKER), STRANGER]), **SKIP)

    assert (reading.counts["unlisted_test_patients"], reading.sightings) == (1, ())


@in_each_format
@pytest.mark.parametrize("family", [FAMILY.title(), FAMILY[:10], FAMILY[:10] + "#", ""])
def test_a_listed_identifier_counts_whatever_the_names_case_or_truncation(write, family):
    assert read(write([("88412", family, family and "Bri"), STRANGER]), **LISTED, **SKIP).case_ids == {"CTP-002"}


@in_each_format
@pytest.mark.parametrize("family", [MARKER, "Z", FAMILY + "SON"])
@pytest.mark.parametrize("identifier", ["88412", "CSYN-CTP-003"])
def test_a_test_identifier_with_someone_elses_name_is_a_strangers(write, family, identifier):
    export = write([(identifier, family, MARKER), TEST_PATIENT])

    refusal, skipping = (
        refused(export, patients={"88412": "CTP-003"}),
        read(export, patients={"88412": "CTP-003"}, **SKIP),
    )

    assert refusal.code == "identifier_collision"
    assert skipping.case_ids == {"CTP-002"} and skipping.counts["shared_identifiers"] == 1
    assert MARKER not in str(refusal) + skipping.model_dump_json()


def test_a_name_in_one_cell_is_checked_too():
    assert read(f'MRN,Patient name\n88412,"{FAMILY}, BRI"\n', **LISTED).case_ids == {"CTP-002"}
    assert refused('MRN,Patient name\n88412,"DOE, BRI"\n', **LISTED).code == "identifier_collision"


def test_an_entry_with_an_authority_matches_only_that_authority():
    listed = {"patients": {"88412^^^LAB": "CTP-002", "urn:mrn|5": "CTP-003"}} | SKIP
    ours, theirs = ({**patient(), "identifier": [{"system": s, "value": "5"}]} for s in ("urn:mrn", "urn:other"))

    assert read(message(pid("88412^^^LAB&1.2&ISO")), ours, **listed).case_ids == {"CTP-002", "CTP-003"}
    assert read(message(pid("88412^^^EHR")), message(pid("88412")), theirs, **listed).case_ids == set()


def test_an_entry_without_a_number_admits_nobody():
    assert refused(message(pid("^^^LAB", "")), patients={"^^^LAB": "CTP-002"}).code == "other_patient"


@pytest.mark.parametrize("patients", [{"1": "CTP-999"}, {OURS: "CTP-003"}])
def test_an_entry_must_name_a_case_and_not_take_anothers_identifier(patients):
    with pytest.raises(Refusal, match="not a case"):
        Roster.of(pack().cases, patients)


def test_the_production_flag_refuses_a_test_patients_message_unless_allowed():
    flagged = message(pid(), flag="P^T")

    assert refused(flagged).code == "production_flag"
    assert read(flagged, allow_production_flag=True).case_ids == {"CTP-002"}


@pytest.mark.parametrize("text", ["123-45-6789", "call (555) 123-4567", "bri@example.org"])
def test_taken_text_shaped_like_a_direct_identifier_is_refused_and_not_quoted(text):
    extension = {"url": STRUCTURE + "individual-pronouns", "valueCodeableConcept": {"text": text}}
    for export in (
        message(pid(), f"GSP|1|S||90778-2|^{text}^"),
        message(pid(), f"ZPD|{text}"),
        message(pid(name=f"{FAMILY}^{text}^^^^^N")),
        message(pid(), f"GSR|1|S||F^^HL70001||{text}"),
        message(pid(), f"GSR|1|S||F^^HL70001|{text}"),
        patient(extension=[extension]),
        f"MRN,Pronouns\n{OURS},{text}\n",
    ):
        refusal = refused(export, fields={"pronouns": "ZPD-1"})
        assert refusal.code == "direct_identifier"
        assert text not in str(refusal)


def test_a_name_with_a_long_number_is_refused_but_a_nine_digit_code_is_not():
    assert refused(message(pid(name=f"{FAMILY}^123456789^^^^^N"))).code == "direct_identifier"
    assert codes(read(f"MRN,Gender identity\n{OURS},407376001\n"), "gender_identity") == ["407376001"]


def test_an_essay_in_a_taken_field_is_refused():
    assert refused(f"MRN,Pronouns\n{OURS},{'word ' * 101}\n").code == "value_too_long"


def test_fields_that_are_not_taken_never_reach_the_reading():
    m = MARKER
    in_v2 = message(
        f"PID|1||{OURS}~{m}||{FAMILY}^{m}^{m}^^^^L~{m}^{m}^^^^^A|{m}|{m}|M|{m}||{m}||555-123-4567",
        f"{SHE}||{m}",
        f"NK1|1|{m}",
        f"GSP|1|S||76691-5|{m}",
        f"ORC|RE|{m}|{m}",
        f"OBR|1|{m}|{m}|CS-ALPHA^{m}",
        f"OBX|1|TX|CS-NOTE^{m}||{m}||{m}||||F",
        f"OBX|2|CWE|76690-7||{m}||||||F",
        f"NTE|1||{m}",
        f"SPM|1|{m}||{m}",
        kind="ORU^R01",
    )
    pronouns = {"url": STRUCTURE + "individual-pronouns", "valueCodeableConcept": {"text": m}}
    in_fhir = bundle(
        patient(id=m, family=m, telecom=[{"value": m}], extension=[{"url": m, "valueString": m}], text={"div": m}),
        observation(None, f"Patient/{m}", id=m, valueString=m, note=[{"text": m}], basedOn=[{"reference": m}]),
        {"resourceType": "RelatedPerson", "patient": {"reference": f"Patient/{m}"}, "extension": [pronouns]},
    )
    in_table = f"MRN,Last name,First name,Address,Order,Test,Result,Specimen\n{OURS},{FAMILY},{m},{m},{m},T,{m},{m}\n"

    reading = read(in_v2, in_fhir, in_table)

    assert len(codes(reading, "lab_result")) == 3
    assert MARKER not in reading.model_dump_json()


@pytest.mark.parametrize(
    "export",
    [
        message(pid("\\X43\\SYN-CTP-002", "")) + message(pid("9", "A^B")),
        message(pid("CS\\H\\YN-CTP-002", "")) + message(pid("9", "A^B")),
        (message(pid("?X43?SYN-CTP-002", "")) + message(pid("9", "A^B"))).replace("\\", "?"),
        ndjson(patient(name=[]), patient("9", "p9", "A", "B")).replace("CSYN", "\\u0043SYN"),
    ],
)
def test_an_identifier_spelt_with_escapes_is_not_skipped(export):
    assert read(export, **SKIP).case_ids == {"CTP-002"}


def test_a_strangers_segments_in_a_shared_message_are_not_the_test_patients():
    shared = message(pid(), SHE, pid("9", "DOE^J"), HE, "OBR|1|||T", "OBX|1|NM|T||7||||||F", kind="ORU^R01")
    reading = read(shared, **SKIP)

    assert (codes(reading, "pronouns"), codes(reading, "lab_result")) == (["LA29519-8"], [])


def test_segments_after_a_damaged_header_are_not_given_to_the_patient_before():
    assert refused(message(pid(), "MSH||APP", HE), **SKIP).code == "malformed_message"


def test_a_test_patient_is_followed_to_a_new_identifier():
    assert read(message(pid("555"), f"MRG|{OURS}", kind="ADT^A47")).case_ids == {"CTP-002"}


def test_a_merge_into_a_listed_patient_is_followed_without_a_name():
    merge = message(pid("88412", ""), "MRG|CSYN-CTP-003", kind="ADT^A40")

    assert read(merge, **LISTED).case_ids == {"CTP-002", "CTP-003"}


def test_a_merge_of_two_cases_is_noted_on_both():
    reading = read(message(pid(), "MRG|CSYN-CTP-003", kind="ADT^A40"))

    merges = {each.content.case_id: each.content.merged_with for each in reading.sightings}
    assert merges == {"CTP-002": ("CTP-003",), "CTP-003": ("CTP-002",)}


def test_a_stranger_into_whom_a_test_patient_is_merged_stays_a_stranger():
    merge = message(pid("555", f"{MARKER}^{MARKER}^^^^^N"), f"MRG|{OURS}", kind="ADT^A40")

    assert refused(merge).code == "other_patient"
    assert read(merge, **SKIP).sightings == ()


def test_a_servers_own_id_that_equals_a_listed_number_needs_the_name_too():
    assert read(patient("7", "88412"), **LISTED).case_ids == {"CTP-002"}
    assert read(patient("7", "88412", "DOE"), **LISTED, **SKIP).case_ids == set()
    assert read(patient("7", "88412") | {"name": []}, **LISTED, **SKIP).case_ids == set()


def test_a_cases_own_identifier_counts_as_a_resource_id_too():
    assert codes(read(observation(subject=f"Patient/{OURS}")), "lab_result") == ["43.0"]


def test_a_test_patients_row_is_not_skipped_for_its_other_identifier_or_a_shifted_cell():
    assert read(f"Patient ID,MRN,Sex\n77,{OURS},F\n", **SKIP).case_ids == {"CTP-002"}
    assert refused(f"Ward,MRN,Sex\n4,West,{OURS},F\n", **SKIP).code == "malformed_table"


A, B = "https://a.example/", "https://b.example/"
OTHER = patient("9", family="DOE", given="J")
OUR_RESULT, THEIR_RESULT = observation("1", id="o1"), observation("666", id="o2")


@pytest.mark.parametrize(
    "exports",
    [
        [bundle(patient(), OUR_RESULT, base=A), bundle(OTHER, THEIR_RESULT, base=B)],
        [bundle(patient(), OUR_RESULT, base=A), bundle(THEIR_RESULT, base=B)],
        [bundle(patient(), OUR_RESULT, base=A), observation("666", B + "Patient/p1")],
        [bundle(patient(), OUR_RESULT), observation("666", "Group/p1")],
        [ndjson(bundle(patient(), OUR_RESULT), bundle(OTHER, THEIR_RESULT))],
    ],
)
def test_a_result_of_someone_else_with_the_same_id_is_not_taken(exports):
    assert codes(read(*exports, **SKIP), "lab_result") == ["1"]


@pytest.mark.parametrize(
    "exports",
    [
        [patient(), OTHER, THEIR_RESULT],
        [bundle(patient(), OTHER, THEIR_RESULT)],
        [bundle(OTHER, patient(), THEIR_RESULT)],
    ],
)
def test_a_subject_that_could_be_either_of_two_patients_is_refused(exports):
    assert refused(*exports, **SKIP).code == "ambiguous_reference"


def test_a_result_whose_patient_is_not_exported_is_another_patients():
    assert refused(patient(), observation(subject="Patient/p2")).code == "other_patient"


def test_a_subject_named_by_a_listed_number_is_checked_against_the_name_shown():
    def result_of(name):
        return observation() | {"subject": {"identifier": {"value": "88412"}, "display": name}}

    assert read(result_of(f"Bri {FAMILY}"), **LISTED).case_ids == {"CTP-002"}
    assert refused(result_of("Jo Doe"), **LISTED).code == "identifier_collision"


def test_a_row_without_an_identifier_is_never_given_to_the_patient_above():
    assert refused(f"MRN,Test,Result\n{OURS},A,1\n,B,2\n", **SKIP).code == "missing_patient_id"


@pytest.mark.parametrize(
    "broken",
    [
        f'{{"resourceType": "Patient", "{MARKER}": 1, "{MARKER}": 2}}',
        f'{{"resourceType": "Patient", "name": {MARKER}}}',
        f'<Patient xmlns="http://hl7.org/fhir"><{MARKER}></Patient>',
        f'MRN,Sex\n"{MARKER}"x,F\n',
        json.dumps({"records": [{"field_code": MARKER}], MARKER: 1}),
        f"{MARKER} {MARKER}",
    ],
)
def test_a_parsers_complaint_does_not_quote_the_file(broken):
    assert MARKER not in str(refused(broken))
