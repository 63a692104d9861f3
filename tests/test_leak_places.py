import pytest

from contextsafe.contracts.pathway import Pathway
from support import AS_OF, emitted, findings

FORBIDDING = {"must_not_carry": ["gender_identity", "recorded_sex_or_gender"]}


def watched(**boundaries):
    return Pathway(name="lab", as_of=AS_OF, boundaries=boundaries).boundaries["billing"].fields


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
