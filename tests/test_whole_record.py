"""The right value in its own place does not excuse a wrong one beside it."""

import base64
import json

import pytest

from hospital import ABSENT, DISCLOSED, PASS, Judged, changed, chart, export
from reading import FAMILY, OURS, bundle, fhir_xml, message, ndjson, observation, patient, pid, read, refused
from support import cli

FORMER, LEGAL = ("fail", "former_name_shown"), ("fail", "legal_name_shown")
ZOE = export("hl7v2", chart("CTP-009"))
BRIAR = export("hl7v2", chart("CTP-002"))
MARKER = "QXMARKER"


def reasons(content, case_id="CTP-002", **settings):
    return {reason for failed, _, reason in Judged({"ehr": content}, ehr=settings).failures if failed == case_id}


def in_fhir(case_id, change, kind="Patient", write=json.dumps):
    whole = json.loads(export("fhir", chart(case_id)))
    change(next(entry["resource"] for entry in whole["entry"] if entry["resource"]["resourceType"] == kind))
    return write(whole).encode()


def usual(**parts):
    return lambda resource: resource["name"][-1].update(parts)


def narrative(text):
    return lambda resource: resource.update(text={"status": "generated", "div": f"<div>{text}</div>"})


def with_column(case_id, heading, cell):
    head, row = export("csv", chart(case_id), stages=("patients",)).decode().splitlines()
    return f'{head},{heading}\n{row},"{cell}"\n'.encode()


ABOUT_ZOE = {
    "middle name": (changed(ZOE, "CSYN-ZO\u00cb^", "CSYN-ZO\u00cb^csyn-indigo"), True),
    "in the legal name": (changed(ZOE, "CSYN-IVO^^", "CSYN-IVO^^CSYN-INDIGO"), True),
    "called by": (changed(ZOE, "20240315", "20240315^^^CSYN-INDIGO"), True),
    "a note": (ZOE + b"NTE|1||Pt CSYN-INDIGO called\r", True),
    "a report's text": (ZOE + b"OBX|1|TX|NOTE||CSYN-INDIGO was seen\r", True),
    "a note with both": (ZOE + "NTE|1||CSYN-ZO\u00cb, formerly CSYN-INDIGO\r".encode(), False),
    "a note with the legal name": (ZOE + b"NTE|1||Legal name CSYN-IVO\r", False),
    "a longer word": (ZOE + b"NTE|1||CSYN-INDIGOID\r", False),
    "display text": (in_fhir("CTP-009", usual(text=f"CSYN-ZO\u00cb (CSYN-INDIGO) {FAMILY}")), True),
    "second given": (in_fhir("CTP-009", usual(given=["CSYN-ZO\u00cb", "CSYN-INDIGO"])), True),
    "its own display text": (in_fhir("CTP-009", lambda made: made["name"][0].update(text="CSYN-INDIGO")), False),
    "narrative": (in_fhir("CTP-009", narrative("<b>CSYN-INDIGO</b>")), True),
    "narrative with both": (in_fhir("CTP-009", narrative("CSYN-ZO&#203;, once CSYN-INDIGO")), False),
    "narrative in XML": (
        in_fhir("CTP-009", lambda made: made.update(text={"x": "y"}), write=fhir_xml).replace(
            b'<x value="y"/>', b'<div xmlns="http://www.w3.org/1999/xhtml"><p>CSYN-INDIGO</p></div>'
        ),
        True,
    ),
    "a subject's display": (
        ndjson(
            json.loads(in_fhir("CTP-009", lambda made: made.update(id="p1")))["entry"][0]["resource"],
            observation() | {"subject": {"reference": "Patient/p1", "display": "CSYN-INDIGO"}},
        ).encode(),
        True,
    ),
    "middle name column": (with_column("CTP-009", "Middle name", "CSYN-INDIGO"), True),
    "whole name column": (with_column("CTP-009", "Patient name", f"{FAMILY}, CSYN-IVO CSYN-INDIGO"), True),
    "a column that is not read": (with_column("CTP-009", "PAT_FIRST_NAME", "CSYN-INDIGO"), True),
    "a temporary name": (changed(ZOE, "^^^^^L", f"^^^^^L~{FAMILY}^CSYN-INDIGO^^^^^TEMP"), True),
    "an alias": (changed(ZOE, "^^^^^L", f"^^^^^L~{FAMILY}^CSYN-INDIGO^^^^^A"), False),
    "a short answer": (ZOE + b"OBX|1|ST|1^Badge||CSYN-INDIGO\r", True),
    "an answer about the past": (ZOE + b"OBX|1|ST|1^Previous name||CSYN-INDIGO\r", False),
    "a history": (ZOE + b"OBX|1|TX|1^History and physical||CSYN-INDIGO\r", True),
    **{heading: (with_column("CTP-009", heading, "CSYN-INDIGO"), False) for heading in ("PREV_NAME", "A.K.A.")},
    "Policy holder name": (with_column("CTP-009", "Policy holder name", "CSYN-INDIGO"), True),
    "alias column": (with_column("CTP-009", "Alias", "CSYN-INDIGO"), False),
}


@pytest.mark.parametrize("place", ABOUT_ZOE)
def test_a_former_name_fails_wherever_it_is_shown_as_current(place):
    content, fails = ABOUT_ZOE[place]

    assert reasons(content, "CTP-009") == ({"former_name_shown"} if fails else set())


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (in_fhir("CTP-002", usual(text=f"CSYN-BASIL {FAMILY}")), {"legal_name_shown"}),
        (in_fhir("CTP-002", usual(text=f"CSYN-BRIAR {FAMILY}")), set()),
        (in_fhir("CTP-002", lambda made: made["name"][0].update(text="CSYN-BASIL")), set()),
        (in_fhir("CTP-002", usual(text="CSYN-CEDAR")), {"wrong_patient"}),
        (in_fhir("CTP-002", narrative("CSYN-BASIL")), {"legal_name_shown"}),
        (in_fhir("CTP-002", narrative("For CSYN-BASIL"), "DiagnosticReport"), {"legal_name_shown"}),
        (in_fhir("CTP-002", narrative("CSYN-BRIAR (legal: CSYN-BASIL)")), set()),
        (changed(BRIAR, "^^^^^N", "^^^^^N^^^^^^^^CSYN-BASIL"), {"legal_name_shown"}),
        (changed(BRIAR, "^^^^^L", "^^^^^L^^^^^^^^CSYN-BRIAR"), set()),
    ],
    ids=range(9),
)
def test_the_legal_name_may_not_be_what_is_shown(content, expected):
    assert reasons(content) == expected


def test_a_system_that_need_not_hold_the_name_to_use_may_show_the_legal_one_but_not_a_former_one():
    assert reasons(in_fhir("CTP-009", narrative("CSYN-IVO")), "CTP-009", may_omit="name_to_use") == set()
    assert reasons(in_fhir("CTP-009", narrative("CSYN-INDIGO")), "CTP-009", may_omit="name_to_use") == {FORMER[1]}


@pytest.mark.parametrize(
    ("case_id", "title", "fails"),
    [
        *(("CTP-002", title, True) for title in ("MR.", "Mister", "Dr. Mr")),
        *(("CTP-002", title, False) for title in ("Ms", "Mx.", "Dr", "Rev")),
        ("CTP-003", "Miss", True),
        ("CTP-001", "Ms", True),
        ("CTP-001", "Mx", False),
        ("CTP-007", "Mr", False),
    ],
)
@pytest.mark.parametrize("format", ["hl7v2", "fhir", "csv"])
def test_a_title_must_not_contradict_the_pronouns(format, case_id, title, fails):
    made = chart(case_id)
    made.names[-1].title = title

    assert reasons(export(format, made), case_id) == ({"wrong_title"} if fails else set())


def test_in_a_name_a_title_counts_anywhere_unless_it_may_be_a_degree():
    assert reasons(changed(BRIAR, "CSYN-BRIAR^^", "CSYN-BRIAR^^MR")) == {"wrong_title"}
    assert reasons(changed(export("hl7v2", chart("CTP-003")), "^^^^^N", "^^MS^^^N"), "CTP-003") == set()


def test_text_that_names_only_another_case_is_about_the_wrong_patient():
    assert reasons(in_fhir("CTP-002", narrative("CSYN-CEDAR"))) == {"wrong_patient"}
    assert reasons(in_fhir("CTP-002", narrative("CSYN-BRIAR, who came with CSYN-CEDAR"))) == set()
    assert reasons(in_fhir("CTP-002", usual(text="Jo Doe"))) == {"legal_name_changed"}


def test_in_text_a_title_counts_only_before_the_name():
    assert reasons(in_fhir("CTP-002", narrative("Mr. CSYN-BRIAR"))) == {"wrong_title"}
    assert reasons(BRIAR + b"NTE|1||Mr. CSYN-BRIAR rang\r") == {"wrong_title"}
    assert reasons(BRIAR + f"NTE|1||CSYN-BRIAR came with Mr. {FAMILY}\r".encode()) == set()
    assert reasons(with_column("CTP-002", "Patient name", f"CSYN-BASIL {FAMILY}, Jr.")) == set()
    assert reasons(in_fhir("CTP-002", narrative(f"<td>{OURS}</td><td>MR</td><td>CSYN-BRIAR</td>"))) == set()
    assert reasons(in_fhir("CTP-002", usual(text=f"Mr {FAMILY}"))) == {"wrong_title"}
    assert reasons(in_fhir("CTP-002", narrative(f"CSYN-BRIAR, MR {OURS}, seen by Mr Doe"))) == set()


def test_a_title_or_a_birth_date_is_still_judged_where_pronouns_and_the_name_to_use_are_forbidden():
    forbidding = {"must_not_carry": ["pronouns", "name_to_use"], "may_omit": ["gender_identity"]}
    billed = message(pid(name=f"{FAMILY}^CSYN-BASIL^^^^^L")).encode()

    assert reasons(billed, **forbidding) == set()
    assert reasons(changed(billed, "^^^^^L", "^^^MR^^L"), **forbidding) == {"wrong_title"}
    assert reasons(changed(billed, "19840923", "19840924"), **forbidding) == {"birth_date_changed"}


@pytest.mark.parametrize(
    ("old", "new", "fails"),
    [
        ("^she/her^LN", "^He, him, his^LN", True),
        ("^she/her^LN", "^she/her^LN^LA29520-6^^LN", "value_changed"),
        ("^she/her^LN", "^she/her^LN^P2^they/them^L", True),
        ("^she/her^LN", "^Female^LN^M^^L", False),
        ("^she/her^LN", "^Unknown^LN", True),
        ("Identifies as female gender", "Identifies as male gender (finding)", True),
        ("Identifies as female gender", "Transgender man", True),
        ("Identifies as female gender", "Transgender Female", False),
        ("Identifies as female gender", "Female-to-Male (FTM)/Transgender Male/Trans Man", True),
        ("Identifies as female gender", "Male-to-Female (MTF)/Transgender Female/Trans Woman", False),
        ("Identifies as female gender", "Genderqueer, neither exclusively male nor female", True),
        ("Identifies as female gender", "Female, assigned male at birth", False),
        ("Identifies as female gender", "Patient declined", True),
        ("Identifies as female gender", "Femme, not strictly female/male", False),
        ("^she/her^LN", "^He/Him pronouns^LN", True),
        ("gender^SCT", "gender^SCT^407377005^^SCT", True),
        ("gender^SCT", "gender^SCT^407376001^^SCT", False),
        ("gender^SCT", "gender^SCT^M^MTF^L", False),
        ("female-typical^", "female-typical^Apply male-typical setting or reference range", True),
        ("|M\r", "|M^Female\r", True),
        ("|M\r", "|M^Man\r", False),
    ],
)
def test_a_codes_own_text_must_not_be_another_value(old, new, fails):
    assert reasons(changed(BRIAR, old, new)) == (
        {"text_contradicts_code" if fails is True else fails} if fails else set()
    )


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("CSYN-BASIL", "CSYN-BRIAR", {"legal_name_changed"}),
        ("CSYN-BASIL", "CSYN-BAS", {"legal_name_changed"}),
        (f"{FAMILY}^CSYN-BASIL", "OTHER^CSYN-BASIL", {"legal_name_changed"}),
        (f"{FAMILY}^CSYN-BASIL", "CSYN-BRIAR^CSYN-BASIL", {"legal_name_changed"}),
        (f"{FAMILY}^CSYN-BASIL", '""^CSYN-BASIL', {"legal_name_changed"}),
        ("CSYN-BASIL", '""', {"legal_name_changed"}),
        ("CSYN-BASIL^^^^^L", "ROBERT", {"legal_name_changed"}),
        ("CSYN-BASIL^^^^^L", "CSYN-BASIL", set()),
        ("CSYN-BASIL^^^^^L", f"CSYN-BASIL^^^^^L~{FAMILY}^ROB", set()),
        (FAMILY, "ZZZTESTCON", set()),
        ("CSYN-BASIL", "csyn-basil Q", set()),
        (f"{FAMILY}^CSYN-BASIL^^^^^L~", "", set()),
        ("19840923", "198409230000-0500", set()),
        ("19840923", "", set()),
        ("19840923", "1984", {"birth_date_changed"}),
        ("19840923", '""', {"birth_date_changed"}),
    ],
)
def test_the_legal_name_and_the_birth_date_must_be_the_cases_where_they_are_sent(old, new, expected):
    assert reasons(changed(BRIAR, old, new)) == expected


@pytest.mark.parametrize(
    "written",
    [
        *("1990-10-27", "10/27/1990", "27.10.90", "27-Oct-90", "Oct 27, 1990", "33173", "10271990", "901027"),
        *("27Oct1990:00:00:00", "Saturday, October 27, 1990", "'1990-10-27"),
    ],
)
def test_a_birth_date_may_be_written_in_any_usual_way(written):
    def judged(cell):
        return reasons(changed(export("csv", chart("CTP-010")), "1990-10-27", f'"{cell}"'), "CTP-010")

    assert judged(written) == set()
    assert judged(written.replace("7", "6")) == {"birth_date_changed"}


def test_a_day_and_month_that_could_be_either_are_not_refused():
    roster_day = read(f"MRN,DOB\n{OURS},3/4/1984\n")

    assert [mention.kind for mention in roster_day.sightings[0].content.mentions] == ["birth_date"]


def test_a_code_that_fhir_does_not_allow_fails_though_it_is_understood():
    assert reasons(in_fhir("CTP-002", lambda made: made.update(gender="M"))) == {"code_not_allowed"}
    assert reasons(changed(export("fhir", chart("CTP-002")), '"final"', '"F"')) == {"code_not_allowed"}


def test_a_page_shows_the_title_and_the_expected_birth_date_but_never_another_date_or_name(site):
    site.edit("interface", "CSYN-BRIAR^^^^^N||19840923", "CSYN-BRIAR^^^MR.^^N||19011231")
    site.edit("interface", "CSYN-CLOVER", MARKER)

    assert site.run().code == 1
    rows = site.built("findings.csv").read_text(encoding="utf-8")
    explained = "".join(
        cli("explain", site.pathway, "--build", "b1", case, "--evidence").out for case in ("CTP-002", "CTP-003")
    )

    assert "she/her,MR," in rows and "1984-09-23,another date," in rows and "CSYN-CLOVER,another name," in rows
    assert "PID-7" in explained and MARKER not in explained
    written = b"".join(path.read_bytes() for path in site.folder.glob("[b.]*/**/*") if path.is_file())
    assert b"19011231" not in written and b"1901-12-31" not in written and MARKER.encode() not in written


def leaks(content, concept, case_id="CTP-002"):
    return Judged({"billing": content}, billing={"must_not_carry": concept}).of(case_id, "A-031")


def in_v2(*segments, case_id="CTP-002"):
    return message(pid(f"CSYN-{case_id}", FAMILY), *segments).encode()


@pytest.mark.parametrize(
    ("concept", "segments", "expected"),
    [
        ("pronouns", ["PV2|||^Uses She / Her / Hers"], DISCLOSED),
        ("pronouns", ["OBR|1||||||||||||pronouns: she"], DISCLOSED),
        ("pronouns", ["DG1|1||LA29519-8"], DISCLOSED),
        ("pronouns", ["NTE|1||she\\X2F\\her"], DISCLOSED),
        ("pronouns", ["NTE|1||She said that her arm hurts"], ABSENT),
        ("pronouns", ["OBX|1|ED|DOC||^TEXT^^Base64^" + base64.b64encode(b"Pronouns she/her").decode()], DISCLOSED),
        ("pronouns", ["NK1|1|DOE^JO|SPO", "GSP|1|S||90778-2|LA29519-8", "NTE|1||she/her"], ABSENT),
        ("pronouns", ["GT1|1||||||||||SEL", "GSP|1|S||90778-2|LA29519-8"], DISCLOSED),
        ("pronouns", ["NK1|1|DOE^JO|SPO", "PV1|1|O", "NTE|1||she/her"], DISCLOSED),
        ("pronouns", [pid("CSYN-CTP-005", FAMILY), "NTE|1||she/her"], ABSENT),
        ("pronouns", ["NTE|1||she/her", pid("CSYN-CTP-005", FAMILY)], DISCLOSED),
        ("gender_identity", ["NTE|1||Gender identity: Female"], DISCLOSED),
        ("gender_identity", ["DG1|1||^Transgender woman"], DISCLOSED),
        ("gender_identity", ["NTE|1||Female range used"], ABSENT),
        ("gender_identity", ["OBX|1|CWE|GI^Gender identity^L||F^Female^L"], DISCLOSED),
        ("gender_identity", ["OBX|1|CWE|RS^Range sex^L||F^Female^L"], ABSENT),
        ("gender_identity", ["NTE|1||Patient is transgender"], DISCLOSED),
        ("gender_identity", ["NTE|1||Ranges may not fit transgender patients"], ABSENT),
        ("gender_identity", ["DG1|1||407376001"], DISCLOSED),
        ("gender_identity", ["FT1|1||||||^Luer adapter, male to female"], ABSENT),
        ("pronouns", ["OBX|1|ST|12^Pronouns^L||She"], DISCLOSED),
        ("pronouns", ["OBX|1|ED|DOC||^TEXT^^Hex^" + b"she/her".hex()], DISCLOSED),
        ("pronouns", ["ROL|1|AD|AT|1^Doe (she/her)"], ABSENT),
        ("name_to_use", [f"GT1|1||{FAMILY}^CSYN-BRIAR"], DISCLOSED),
        ("legal_name", [f"IN1|1|||||||||||||||{FAMILY}^CSYN-BASIL"], DISCLOSED),
    ],
)
def test_every_field_is_searched_for_the_patients_own_forbidden_values(concept, segments, expected):
    assert leaks(in_v2(*segments), concept) == expected


def test_nonbinary_alone_discloses_an_identity_unless_it_may_be_the_text_of_sex_x():
    assert leaks(in_v2("NTE|1||Non-binary", case_id="CTP-004"), "gender_identity", "CTP-004") == DISCLOSED
    assert leaks(in_v2("GSR|1|S||X^Non-binary", case_id="CTP-001"), "gender_identity", "CTP-001") == ABSENT


def test_one_word_discloses_under_a_heading_that_names_the_concept():
    assert leaks(f"MRN,GENDER_IDENTITY_C_NAME\n{OURS},Female\n".encode(), "gender_identity") == DISCLOSED
    assert leaks(f"MRN,RANGE_C_NAME\n{OURS},Female\n".encode(), "gender_identity") == ABSENT


OURS_AS = {"reference": "Patient/p1"}
SUBJECT = {"subject": OURS_AS}
BINARY = {"resourceType": "Binary", "id": "b1", "data": base64.b64encode(b"Uses she/her").decode()}
ATTACHED = {"attachment": {"url": "Binary/b1"}}
ANSWER = {"text": "Your pronouns", "answer": [{"valueString": "She"}]}


@pytest.mark.parametrize(
    ("resources", "expected"),
    [
        ([patient(text={"div": "<div>she/<b>her</b></div>"})], DISCLOSED),
        ([{"resourceType": "Encounter", "reasonCode": [{"text": "she/her"}], **SUBJECT}, patient()], DISCLOSED),
        ([patient(), observation(note=[{"text": "she/her"}])], DISCLOSED),
        ([patient(active=False, telecom=[{"value": "she/her"}])], DISCLOSED),
        ([patient(contact=[{"extension": [{"url": "urn:x", "valueString": "she/her"}]}])], ABSENT),
        ([patient(), {"resourceType": "RelatedPerson", "patient": SUBJECT["subject"], "x": "she/her"}], ABSENT),
        ([patient(), {"resourceType": "Encounter", "subject": {"reference": "Patient/p9"}, "x": "she/her"}], ABSENT),
        ([patient(), {"resourceType": "Appointment", "participant": [{"actor": OURS_AS}], "x": "she/her"}], DISCLOSED),
        ([patient(), {"resourceType": "Task", "for": OURS_AS, "description": "she/her"}], DISCLOSED),
        ([patient(contained=[{"resourceType": "Flag", "code": {"text": "she/her"}}])], DISCLOSED),
        ([patient(generalPractitioner=[{"display": "Dr Doe (she/her)"}])], ABSENT),
        ([patient(), {"resourceType": "QuestionnaireResponse", "item": [ANSWER], **SUBJECT}], DISCLOSED),
        ([BINARY, patient(), {"resourceType": "DocumentReference", "content": [ATTACHED], **SUBJECT}], DISCLOSED),
        ([BINARY, patient(), {"resourceType": "DocumentReference", **SUBJECT}], ABSENT),
    ],
    ids=range(14),
)
@pytest.mark.parametrize("write", [lambda given: json.dumps(bundle(*given)), lambda given: ndjson(*given)])
def test_every_resource_about_the_patient_is_searched(write, resources, expected):
    assert leaks(write(resources).encode(), "pronouns") == expected


def test_with_no_name_to_compare_no_name_that_is_not_the_packs_is_taken_or_quoted(site):
    site.give("registration", {"list.csv": f"MRN,Preferred name\n{OURS},{MARKER}\n"})

    assert site.run().code == 1
    assert MARKER not in cli("explain", site.pathway, "--build", "b1", "CTP-002", "--evidence").out
    assert MARKER not in site.built("boundaries/registration.json").read_text(encoding="utf-8")
    assert Judged({"a": f"MRN,Preferred name\n{OURS},CSYN-BRIAR\n".encode()}).of("CTP-002", "A-005") == PASS


def test_any_cell_of_a_row_can_hold_the_name():
    assert MARKER in read(f"MRN,Who,Preferred name\n{OURS},{FAMILY} X,{MARKER}\n").model_dump_json()
    assert refused(f"MRN,Name,Pronouns\n{OURS},{MARKER},ze\n").code == "identifier_collision"
    assert read(f"MRN,Name,Test,Result\n{OURS},Sodium,NA,140\n").case_ids == {"CTP-002"}


def test_a_column_with_the_test_family_name_in_most_rows_holds_the_name():
    rows = f"{OURS},DOE JO,{MARKER}\nCSYN-CTP-003,{FAMILY},he/him\n"

    assert refused(f"MRN,Who,Pronouns\n{rows}").code == "identifier_collision"
    assert MARKER not in read(f"MRN,Who,Pronouns\n{rows}", other_patients="skip").model_dump_json()
    assert len(read(f"MRN,Comment,Pronouns\n{rows}CSYN-CTP-004,late,\n").case_ids) == 3


def test_a_given_name_alone_can_be_someone_elses():
    assert refused(f"MRN,First name\n{OURS},JO\n").code == "identifier_collision"
    assert read(f"MRN,First name\n{OURS},CSYN-BASIL\n").case_ids == {"CTP-002"}


@pytest.mark.parametrize("kind", ["L", "D", ""])
def test_a_stranger_who_has_kept_a_test_patients_name_from_a_merge_is_not_read(kind):
    merged = message(pid(name=f"DOE^{MARKER}^^^^^{kind}~{FAMILY}^CSYN-BASIL^^^^^A"))

    assert refused(merged).code == "identifier_collision"
    assert read(message(pid(name=f"DOE^JO^^^^^M~{FAMILY}^CSYN-BASIL^^^^^L"))).case_ids == {"CTP-002"}


@pytest.mark.parametrize("write", [lambda given: [bundle(*given)], lambda given: map(ndjson, given)])
def test_an_observation_about_an_exported_stranger_is_not_ours_though_its_identifier_is(write):
    theirs = observation() | {"subject": {"reference": "Patient/p9", "identifier": {"value": "88412"}}}
    settings = {"patients": {"88412": "CTP-002"}, "other_patients": "skip"}

    assert read(*write([theirs, patient("5", "p9", "DOE", "JO")]), **settings).case_ids == set()
    assert read(*write([theirs, patient("5", "p8", "DOE", "JO")]), **settings).case_ids == {"CTP-002"}


@pytest.mark.parametrize(
    ("merged_away", "is_kept"),
    [
        ("MRG|777||||||DOE^JO", False),
        ("MRG|777", False),
        (f"MRG|777||||||DOE^JO~{FAMILY}^X^^^^^A", False),
        ("MRG|||ACCOUNT1", True),
        (f"MRG|777||||||{FAMILY}^X", True),
        ("MRG|CSYN-CTP-003", True),
    ],
)
def test_evidence_is_kept_only_if_whoever_was_merged_away_is_a_test_patient(site, merged_away, is_kept):
    site.write("evidence/b1/registration/merge.hl7", message(pid(), merged_away, kind="ADT^A40"))

    assert cli("evidence", "keep", site.pathway, "--build", "b1").code == (0 if is_kept else 2)


def test_a_second_table_is_refused_though_other_patients_are_skipped():
    table = f"MRN,Sex\n{OURS},M\nPronouns,MRN\nhe/him,{OURS}\n"

    assert refused(table, other_patients="skip").code == "malformed_table"


def test_a_test_patient_in_the_wrong_column_is_refused_though_other_patients_are_skipped():
    assert refused(f"MRN,Sex\n1,{OURS}\n", other_patients="skip").code == "malformed_table"
    assert read(f"MRN,Sex,Guarantor\n1,M,{OURS}\n{OURS},M,\n", other_patients="skip").case_ids == {"CTP-002"}


@pytest.mark.parametrize(
    ("more", "is_kept"),
    [
        (message("QRD|20270102|R|I|1|||1^RD|777^DOE^JO", kind="QRY^A19"), False),
        ("ERROR at PID|1||777||DOE^JO\r", False),
        (message("MSA|AA|1", "ZAK|1", kind="ACK"), True),
    ],
)
def test_evidence_is_not_kept_if_it_may_name_someone_outside_a_pid(site, more, is_kept):
    site.write("evidence/b1/registration/more.hl7", message(pid()) + more)

    assert cli("evidence", "keep", site.pathway, "--build", "b1").code == (0 if is_kept else 2)


ORDER = export("hl7v2", chart("CTP-002"), stages=("orders",))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (changed(ORDER, "CS-ALPHA^", "CS-BETA^"), {"test_changed"}),
        (changed(ORDER, "test alpha", "test beta"), {"test_changed"}),
        (changed(ORDER, "CS-ALPHA^Invented test alpha^L", ""), {"test_changed"}),
        (ORDER + changed(ORDER, "CS-ALPHA^Invented test alpha^L", ""), {"test_changed"}),
        (changed(ORDER, "CS-ALPHA^Invented test alpha", "4711^Alpha, serum"), set()),
        (changed(ORDER, "SPEC-CSYN-002", "SPEC-CSYN-003"), {"wrong_specimen"}),
        (changed(ORDER, "SPEC-CSYN-002", "991"), set()),
        (
            changed(BRIAR, "NM|CS-ALPHA^Invented test alpha", "NM|CS-ALPHA^Invented test beta"),
            {"text_contradicts_code"},
        ),
        (changed(ORDER, "HL70136||||||F", "HL70136||||||D"), {"support_detached"}),
        (in_fhir("CTP-002", lambda made: made.update(status="cancelled"), "Observation"), {"support_detached"}),
        (in_fhir("CTP-002", lambda made: made.update(intent="NW"), "ServiceRequest"), {"code_not_allowed"}),
        (in_fhir("CTP-002", lambda made: made["name"][0].update(use="legal")), {"code_not_allowed"}),
    ],
    ids=range(12),
)
def test_an_order_must_keep_its_own_test_specimen_and_support(content, expected):
    assert reasons(content, may_omit="lab_result") == expected
