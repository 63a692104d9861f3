"""A mapping profile explains local tokens, and cannot hide a fault."""

import pytest

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.mapping import MappingProfile
from contextsafe.contracts.mapping_checks import check_profile
from hospital import Judged, changed, chart, export, glossary

IDENTITY, SEX, SPCU = "gender_identity", "recorded_sex_or_gender", "sex_parameter_for_clinical_use"
LAB, NAME = "lab_result", "name_to_use"


def row(concept, token, value, carrier=None, to=None):
    source = {"concept": concept, "token": token, "carrier": carrier}
    return {"source": source, "target": {"concept": to or concept, "value": value}}


def accepted(*rows):
    profile = MappingProfile(rows=rows)
    check_profile(profile, glossary())
    return profile


@pytest.mark.parametrize(
    ("rows", "code"),
    [
        ([row(SEX, "W", "446141000124107", to=IDENTITY)], "cross_concept_mapping"),
        ([row(IDENTITY, "W", "446141000124107", "PID-8")], "cross_concept_mapping"),
        ([row(SEX, "F", "female-typical", to=SPCU)], "prohibited_spcu_mapping"),
        ([row(SPCU, "446141000124107", "female-typical")], "prohibited_spcu_mapping"),
        ([row(SEX, "F", "X")], "standard_value_rebound"),
        ([row(SEX, "u", "X")], "standard_value_rebound"),
        ([row(SEX, "O", "X")], "standard_value_rebound"),
        ([row(SEX, "NB", {"value": "X", "context": "payer"}, "PID-8")], "standard_value_rebound"),
        ([row(SEX, "ADM", "administrative", "context")], "standard_value_rebound"),
        ([row(SEX, "payer", "government-id", "context")], "standard_value_rebound"),
        ([row(IDENTITY, "UNK", {"status": "declined"})], "standard_value_rebound"),
        ([row("pronouns", "he/him", "they/them")], "standard_value_rebound"),
        ([row("pronouns", "She / Her / Hers", "they/them")], "standard_value_rebound"),
        ([row(IDENTITY, "Woman", "33791000087105")], "standard_value_rebound"),
        ([row("pronouns", '""', "they/them")], "standard_value_rebound"),
        ([row(LAB, "N", "H", "flag")], "standard_value_rebound"),
        ([row(LAB, "H^High^HL70078", "H", "flag")], "standard_value_rebound"),
        ([row(LAB, "g/L", "mg/dL", "unit")], "standard_value_rebound"),
        ([row(LAB, "CS-BETA", "CS-ALPHA", "analyte")], "standard_value_rebound"),
        ([row(LAB, "4", "5")], "invalid_mapping_row"),
        ([row(NAME, "CSYN-BASIL", "CSYN-BRIAR")], "prohibited_name_mapping"),
        ([row(NAME, "csyn-indigo", "CSYN-ZO\u00cb")], "prohibited_name_mapping"),
        ([row(NAME, "CSYN-ZO?", "CSYN-ZO\u00cb")], "prohibited_name_mapping"),
        ([row(SEX, "NB", "X"), row(SEX, "nb", "F", "PID-8")], "mapping_conflict"),
    ],
)
def test_a_row_that_could_hide_a_fault_is_refused(rows, code):
    with pytest.raises(Refusal) as refused:
        accepted(*rows)

    assert (refused.value.code, refused.value.where) == (code, f"rows[{len(rows) - 1}]")


def test_several_spellings_may_share_a_target_and_a_row_may_be_for_one_carrier():
    profile = accepted(row(SEX, "NB", "X", "PID-8"), row(SEX, "NB", "F", "GSR-4"), row(SEX, "ENBY", "X"))
    content = changed(changed(export("hl7v2", chart("CTP-010")), "|X\r", "|NB\r"), "F^Female^HL70001", "NB")

    assert not Judged({"ehr": changed(content, "X^Non-binary^HL70001", "enby")}, profile=profile).failures


def test_asku_may_be_bound_to_declined():
    content = changed(export("hl7v2", chart("CTP-007")), "asked-declined", "ASKU")
    profile = accepted(row(IDENTITY, "ASKU", {"status": "declined"}))

    assert Judged({"ehr": content}, profile=profile).failures == {("CTP-007", "pronouns", "declined_lost")}


@pytest.mark.parametrize(
    ("case_id", "standard", "local"),
    [
        ("CTP-002", "446141000124107^Identifies as female gender^SCT", "TW^^L"),
        ("CTP-002", "LA29519-8^she/her^LN", "SHE"),
        ("CTP-002", "female-typical^^SPCU", "FT^^L"),
        ("CTP-002", "U/L^^UCUM", "units"),
        ("CTP-002", "NM|CS-ALPHA", "NM|4711"),
        ("CTP-002", "CS-HORMONE", "HRT"),
        ("CTP-003", "|L|||F", "|LO|||F"),
        ("CTP-001", "government-id", "DMV"),
        ("CTP-001", "drivers-license", "DL"),
    ],
)
def test_a_local_code_fails_until_the_suggested_row_is_added(case_id, standard, local):
    content = changed(export("hl7v2", chart(case_id)), standard, local)

    unmapped = Judged({"ehr": content})

    [(_, _, reason)] = unmapped.failures
    assert reason == "semantic_mismatch"
    [suggested] = [each.suggested_row for each in unmapped.details if each.suggested_row]
    assert not Judged({"ehr": content}, profile=accepted(suggested)).failures


def test_no_row_is_suggested_that_a_profile_would_refuse():
    content = changed(export("hl7v2", chart("CTP-007")), "|X\r", "|O\r")

    assert not any(each.suggested_row for each in Judged({"ehr": content}).details)


def test_an_order_with_stagings_own_number_is_matched_by_its_mapped_test_code():
    content = changed(changed(export("hl7v2", chart("CTP-002")), "ORDER-CSYN-002-A", "771"), "CS-ALPHA", "ALP")

    assert Judged({"lis": content}).of("CTP-002", "A-026") == ("indeterminate", "missing_evidence")
    judged = Judged({"lis": content}, profile=accepted(row(LAB, "ALP", "CS-ALPHA", "test")))
    assert {status for key, (status, _) in judged.outcomes.items() if key[0] == "CTP-002"} == {"pass"}


def test_an_order_with_an_unknown_number_and_test_is_matched_by_its_analyte():
    content = changed(changed(export("hl7v2", chart("CTP-002")), "ORDER-CSYN-002-A", "771"), "||CS-ALPHA", "||PANEL")

    assert Judged({"lis": content}).result("CTP-002", "A-026").status == "pass"


def test_a_row_cannot_restore_a_source_that_a_message_lost():
    content = changed(export("hl7v2", chart("CTP-001")), "drivers-license^^L", "")
    profile = accepted(row(SEX, "X", {"value": "X", "source": "drivers-license"}))

    assert Judged({"ehr": content}, profile=profile).failures == {("CTP-001", SEX, "source_lost")}
