import json

import pytest

from contextsafe.contracts.pathway import Pathway
from reading import FAMILY, OURS, SHE, bundle, message, observation, patient, pid
from support import AS_OF, emitted, findings

FORBIDDING = {"must_not_carry": ["gender_identity", "recorded_sex_or_gender"]}


def watched(**boundaries):
    return Pathway(name="lab", as_of=AS_OF, boundaries=boundaries).boundary("billing").fields


def has(place, name="gender_identity"):
    return {"fields": {name: place}}


def test_a_local_segment_that_is_copied_to_a_forbidden_boundary_fails(site):
    site.configure("interface", 'may_omit = ["lab_result"]\nfields = { gender_identity = "ZPD-3" }')
    site.configure("billing", 'after = "interface"\nmust_not_carry = ["gender_identity"]')
    clean = b"\r".join(line for line in emitted()["adt.hl7"].split(b"\r") if b"76691-5" not in line)
    disclosed = []
    for content in (clean, clean.replace(b"\rPV1|", b"\rZPD|1||nonbinary\rPV1|")):
        site.give("billing", {"adt.hl7": content})
        disclosed.append(("CTP-001", "gender_identity", "billing", "disclosed") in findings(site.payload()))

    assert disclosed == [False, True]


def test_a_table_is_still_read_when_it_is_watched_for_a_v2_place(site):
    site.configure("interface", 'may_omit = ["lab_result"]\nfields = { gender_identity = "ZPD-3" }')
    site.configure("billing", 'must_not_carry = ["gender_identity"]')
    site.give("billing", {"claims.csv": "patient_id,pronouns\nCSYN-CTP-001,they/them\n"})

    results = site.payload().results

    assert "confirmed_absent" in {each.reason for each in results if each.checkpoint == "billing"}


@pytest.mark.parametrize("place", ["ZPD-3", "zpd.3.1", "OBX:LOCAL-GI", "https://ehr.example/identity"])
def test_the_nearest_upstream_place_is_the_one_watched(place):
    billing = FORBIDDING | {"after": "engine"}

    assert watched(adt=has("ZAA-1"), engine=has(place), lab=has("ZBB-1"), billing=billing) == has(place)["fields"]


def test_a_place_on_another_branch_and_each_context_are_watched_too():
    payer = has("IN1-43", "recorded_sex_or_gender.payer")

    assert watched(billing=FORBIDDING, lab=payer) == payer["fields"]


@pytest.mark.parametrize("engine", [has("Gender"), has("ZPD-2", "pronouns"), has("ZPD-4", "gender_identity.end")])
def test_columns_facets_and_allowed_concepts_are_not_inherited(engine):
    assert watched(engine=engine, billing=FORBIDDING) == {}


@pytest.mark.parametrize("own", [has("ZBI-1"), has("ZPD-3", "pronouns")])
def test_a_boundarys_own_key_or_place_stands(own):
    assert watched(engine=has("ZPD-3"), billing=FORBIDDING | own) == own["fields"]


def disclosed(site, forbidden, files):
    site.configure("billing", f'must_not_carry = ["{forbidden}"]')
    site.give("billing", files)
    return {case_id for case_id, _, at, reason in findings(site.payload()) if (at, reason) == ("billing", "disclosed")}


@pytest.mark.parametrize(
    ("forbidden", "segment"),
    [
        ("gender_identity", "ZGI|1|446141000124107^Female^SCT"),
        ("gender_identity", "OBX|1|CWE|LOCAL^Identity^L||446141000124107||||||F"),
        ("gender_identity", "GSP|1|S||999^Identity^L|446141000124107^^SCT"),
        ("pronouns", "NTE|1||Patient uses She/Her pronouns."),
        ("sex_parameter_for_clinical_use", "ZCU|female-typical"),
        ("name_to_use", "ZPN|csyn-briar"),
        ("legal_name", "NTE|1||Legally CSYN-BASIL"),
    ],
)
def test_the_patients_own_value_is_a_leak_in_a_field_that_no_one_named(site, forbidden, segment):
    plain = pid(name=FAMILY)

    assert disclosed(site, forbidden, {"a.hl7": message(plain, "ZZZ|1|nothing", "NTE|1||CSYN-BASILICA")}) == set()
    assert disclosed(site, forbidden, {"a.hl7": message(plain, segment)}) == {"CTP-002"}


def test_so_it_is_in_an_unknown_column_or_extension(site):
    extension = {"url": "https://ehr.example/x", "valueCode": "446141000124107"}

    assert disclosed(site, "gender_identity", {"a.csv": f"MRN,X7\n{OURS},446141000124107\n"}) == {"CTP-002"}
    assert disclosed(site, "gender_identity", {"a.json": json.dumps(patient(extension=[extension]))}) == {"CTP-002"}


def test_a_next_of_kins_answer_is_no_leak(site):
    assert disclosed(site, "pronouns", {"a.hl7": message(pid(), "NK1|1", SHE)}) == set()


def test_every_place_that_a_boundary_names_is_watched(site):
    site.configure("interface", 'may_omit = ["lab_result"]\nfields = { gender_identity = "ZPD-3" }')
    site.configure("lis_return", 'fields = { gender_identity = "https://lis.example/identity" }')

    assert disclosed(site, "gender_identity", {"a.hl7": message(pid(), "ZPD|1||W")}) == {"CTP-002"}


def with_extension(url, **value):
    return json.dumps(patient(extension=[{"url": url, **value}]))


@pytest.mark.parametrize(
    ("place", "leaking"),
    [
        ("StructureDefinition/pronouns", with_extension("StructureDefinition/pronouns", valueCode="P1")),
        ("urn:pronouns", with_extension("urn:pronouns", extension=[{"url": "code", "valueCode": "P1"}])),
        ("Observation:PRN", json.dumps(bundle(patient(), observation(None, code="PRN", valueString="P1")))),
        ("ZPD-5", message("ZPD|1||||P1", pid())),
        ("ZPD-5.2", message(pid(), "ZPD|1||||^P1")),
    ],
)
def test_a_local_code_is_a_leak_in_any_place_that_a_further_boundary_names(site, place, leaking):
    site.configure("ehr", f'fields = {{ pronouns = "{place}" }}')
    site.configure("lis_return", 'fields = { pronouns = "ZAA-1" }')

    assert disclosed(site, "pronouns", {"export": leaking.replace("P1", "")}) == set()
    assert disclosed(site, "pronouns", {"export": leaking}) == {"CTP-002"}


def test_another_systems_column_heading_is_no_place_for_a_leak(site):
    site.configure("ehr", 'fields = { pronouns = "Code" }')

    assert disclosed(site, "pronouns", {"a.csv": f"MRN,Code\n{OURS},P1\n"}) == set()
