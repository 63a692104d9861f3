"""What FHIR resources say."""

import json

import pytest

from reading import FAMILY, OURS, STRUCTURE, bundle, codes, concept, fhir_xml, observation, patient, read, tokens

US_CORE = "http://hl7.org/fhir/us/core/StructureDefinition/us-core-"
DECLINED = {"extension": [{"url": STRUCTURE + "data-absent-reason", "valueCode": "asked-declined"}]}
SEX, SPCU = "recorded_sex_or_gender", "sex_parameter_for_clinical_use"


def nested(name, value, *parts):
    return {"url": STRUCTURE + name, "extension": [{"url": "value", "valueCodeableConcept": value}, *parts]}


@pytest.mark.parametrize("write", [json.dumps, fhir_xml])
@pytest.mark.parametrize(
    ("extension", "name", "code"),
    [
        (nested("individual-genderIdentity", concept("407376001")), "gender_identity", "407376001"),
        (nested("individual-genderIdentity", {"text": "Two-spirit"}), "gender_identity", "Two-spirit"),
        (nested("individual-pronouns", DECLINED), "pronouns", "asked-declined"),
        (nested("individual-recordedSexOrGender", concept("X")), SEX, "X"),
        (nested("patient-sexParameterForClinicalUse", concept("specified")), SPCU, "specified"),
        ({"url": STRUCTURE + "patient-genderIdentity", "valueCodeableConcept": concept("a")}, "gender_identity", "a"),
        ({"url": US_CORE + "genderIdentity", "valueCodeableConcept": concept("ASKU")}, "gender_identity", "ASKU"),
        ({"url": US_CORE + "birthsex", "valueCode": "F"}, SEX, "F"),
        ({"url": US_CORE + "sex", "valueCode": "248152002"}, SEX, "248152002"),
        ({"url": US_CORE + "individual-sex", "valueCoding": {"code": "248152002"}}, SEX, "248152002"),
        ({"url": "https://ehr.example/pronouns", "valueString": "xe/xem"}, "pronouns", "xe/xem"),
    ],
)
def test_each_form_of_extension_gives_its_own_concept_and_no_other(write, extension, name, code):
    reading = read(write(patient(extension=[extension], name=[])), fields={"pronouns": "https://ehr.example/pronouns"})

    assert [(token.concept, token.written) for token in reading.sightings[0].content.values] == [(name, code)]


def test_gender_is_administrative_sex_even_when_it_is_an_absent_reason():
    (token,) = tokens(read(patient(_gender=DECLINED)), SEX)

    assert (token.written, token.context) == ("asked-declined", "administrative")


@pytest.mark.parametrize("text", [f"Bri {FAMILY}", f"{FAMILY}, Bri", f"Mx. Bri {FAMILY}"])
def test_a_name_that_is_only_text_gives_its_first_given_name(text):
    assert codes(read(patient(name=[{"use": "usual", "text": text}])), "name_to_use") == ["Bri"]


def test_an_observation_that_answers_a_question_is_no_result_and_may_be_about_someone_else():
    ours = observation(None, code="90778-2", valueCodeableConcept=concept("LA29519-8"))
    theirs = ours | {"valueCodeableConcept": concept("LA29518-0"), "focus": [{"reference": "RelatedPerson/1"}]}
    called = observation(None, code="CALLED", valueString="CSYN-BRI")

    reading = read(bundle(patient(name=[]), ours, theirs, called), fields={"name_to_use": "Observation:CALLED"})

    assert (codes(reading, "pronouns"), codes(reading, "lab_result")) == (["LA29519-8"], [])
    assert [(token.written, token.use) for token in tokens(reading, "name_to_use")] == [("CSYN-BRI", "usual")]


REFERENCE = {"reference": "Observation/s"}


@pytest.mark.parametrize(
    "support",
    [
        {"valueReference": REFERENCE},
        {"valueCodeableReference": {"reference": REFERENCE}},
        {"extension": [{"url": "reference", "valueReference": REFERENCE}]},
        {"valueCodeableConcept": concept("NOTE")},
    ],
)
def test_an_r5_orders_spcu_has_its_support_in_each_form(support):
    spcu = nested("patient-sexParameterForClinicalUse", concept("specified"), {"url": "supportingInfo", **support})
    order = {"resourceType": "ServiceRequest", "subject": {"reference": "Patient/p1"}, "extension": [spcu]}
    order["code"] = {"concept": concept("T")}

    statement = read(bundle(patient(), order, observation(code="NOTE", id="s"))).sightings[1].content

    assert (statement.order.tests, statement.values[0].support) == (("T",), ("NOTE",))


@pytest.mark.parametrize(
    "more",
    [
        {"subject": {"reference": "https://ehr.example/Patient/p1/_history/2"}},
        {"subject": {"identifier": {"value": OURS}}},
        {"subject": {"reference": f"Patient?identifier=urn:x%7C{OURS}"}},
        {"subject": {"reference": "#c"}, "contained": [patient(id="c")]},
    ],
)
def test_a_subject_is_followed_in_each_form(more):
    assert codes(read(patient(), observation() | more), "lab_result") == ["43.0"]


def test_a_result_whose_focus_is_the_patients_own_specimen_counts():
    specimen = {"resourceType": "Specimen", "id": "s", "subject": {"reference": "Patient/p1"}}

    assert codes(read(patient(), specimen, observation(focus=[{"reference": "Specimen/s"}])), "lab_result") == ["43.0"]


def test_a_decimal_keeps_its_digits():
    assert codes(read(patient(), json.dumps(observation("4.10")).replace('"4.10"', "4.10")), "lab_result") == ["4.10"]


def test_a_panel_is_not_a_result_that_lost_its_value():
    panel = observation(None, hasMember=[{"reference": "Observation/o"}])

    assert codes(read(bundle(patient(), panel, observation(id="o"))), "lab_result") == ["43.0"]


def test_a_range_in_text_is_read_or_marked_unreadable():
    results = [observation(referenceRange=[{"text": text}]) for text in ("3-5", "see note")]

    readable, other = tokens(read(bundle(patient(), *results)), "lab_result")

    assert (readable.ranges[0].high, other.unreadable) == ("5", ("range",))


def test_an_invalid_resource_is_read_and_counted():
    reading = read(bundle(patient(colour="blue"), observation(id="o_1"), observation("1")))

    assert reading.counts["invalid_resources"] == 2
    assert codes(reading, "lab_result") == ["43.0", "1"]


def test_only_the_newest_version_counts():
    new, old = (patient(given=given, meta={"versionId": n}) for given, n in (("New", "10"), ("Old", "9")))
    history = bundle(patient(given="New"), patient(given="Old"), type="history")

    assert codes(read(old, new), "name_to_use") == codes(read(history), "name_to_use") == ["New"]


def test_a_deleted_result_and_an_order_entered_in_error_do_not_count():
    order = {"resourceType": "ServiceRequest", "id": "r", "subject": {"reference": "Patient/p1"}}
    history = bundle(order | {"status": "entered-in-error"}, order, observation(id="o"), patient(), type="history")
    history["entry"].insert(0, {"request": {"method": "DELETE", "url": "Observation/o"}})

    assert [each.content.feed for each in read(history).sightings] == ["Patient"]


def test_a_search_is_incomplete_until_its_next_page_is_there():
    def page(**links):
        return bundle(patient(), type="searchset", link=[{"relation": r, "url": url} for r, url in links.items()])

    assert read(page(self="1", next="2")).counts["missing_parts"] == 1
    assert read(page(self="1", next="2"), page(self="3", previous="2", next="4")).counts["missing_parts"] == 2
    assert "missing_parts" not in read(page(self="1", next="2"), page(self="2")).counts


@pytest.mark.parametrize("other_patients", ["refuse", "skip"])
@pytest.mark.parametrize("before", [0, 1, 2])
def test_results_count_once_each_wherever_their_patient_stands_in_the_bundle(other_patients, before):
    resources = [observation(id=name) for name in ("first", "second")]
    resources.insert(before, patient())

    reading = read(bundle(*resources), other_patients=other_patients)

    assert [each.count for each in reading.sightings if each.content.feed == "Observation"] == [2]
