"""Where one line of the outcome table meets another."""

import json

import pytest

from contextsafe.contracts.mapping import MappingProfile
from contextsafe.contracts.rules import Rule
from hospital import Judged, changed, chart, export
from support import pack


def test_latest_does_not_excuse_a_patient_resource_with_two_current_values():
    bundle = json.loads(export("fhir", chart("CTP-002")))
    extensions = bundle["entry"][0]["resource"]["extension"]
    extensions.append(json.loads(json.dumps(extensions[1]).replace("LA29519-8", "LA29518-0")))
    answer = {"resourceType": "Observation", "status": "final", "subject": {"reference": bundle["entry"][0]["fullUrl"]}}
    answer |= {"code": {"coding": [{"code": "90778-2"}]}, "valueString": "she/her"}
    bundle["entry"].append({"resource": answer})

    judged = Judged({"ehr": json.dumps(bundle).encode()}, ehr={"sightings": "latest"})

    assert judged.of("CTP-002", "A-008") == ("fail", "value_changed")


def test_a_facet_with_no_column_is_excused_with_its_concept():
    table = "MRN,Name to use\nCSYN-CTP-009,CSYN-ZO\u00cb\n".encode()

    assert Judged({"ehr": table}, ehr={"may_omit": "name_to_use"}).result("CTP-009", "A-015").status == "not_applicable"


def test_a_table_with_no_range_column_does_not_show_that_the_range_was_left_out_on_purpose():
    rows = [
        row.model_copy(update={"accepts": ("flag",)}) if row.context == "none" else row for row in pack().lab_table.rows
    ]
    own = pack().model_copy(update={"lab_table": pack().lab_table.model_copy(update={"rows": tuple(rows)})})
    table = b"MRN,Test,Value,Unit,Flag\nCSYN-CTP-012,CS-BYSEX,47,mg/dL,H\n"

    assert Judged({"lis": table}, own_pack=own).of("CTP-012", "A-027") == ("indeterminate", "not_exported")


def test_a_legal_name_does_not_disclose_the_name_to_use_of_a_case_that_has_none():
    case = pack().cases[0]
    nameless = case.model_copy(update={"concepts": case.concepts.model_copy(update={"name_to_use": None})})
    table = b"MRN,Last name,Legal first name\nCSYN-CTP-001,ZZZTESTCONTEXTSAFE,SOMEONE\n"

    judged = Judged(
        {"ehr": table}, own_pack=pack().model_copy(update={"cases": (nameless,)}), ehr={"must_not_carry": "name_to_use"}
    )

    assert judged.of("CTP-001", "A-031") == ("pass", "confirmed_absent")


def test_merged_records_are_not_a_disclosure():
    table = b"MRN,Patient identifier,Pronouns\nCSYN-CTP-002,CSYN-CTP-003,\n"

    assert Judged({"ehr": table}, ehr={"must_not_carry": "name_to_use"}).result("CTP-002", "A-031").status == "pass"


def test_a_disclosure_is_an_echo_across_an_unobserved_boundary_that_forbids_it_too():
    leak = export("hl7v2", chart("CTP-002"))

    judged = Judged({"a": leak, "b": b"", "c": leak}, **{name: {"must_not_carry": "pronouns"} for name in "abc"})

    assert [(each.checkpoint, each.echoes) for each in judged.divergence.findings] == [("a", ("c",))]


def test_a_wrong_value_after_a_cleared_one_is_a_new_finding():
    right = export("hl7v2", chart("CTP-002"))
    exports = {"a": changed(right, "LA29519-8^she/her^LN", '""'), "b": changed(right, "LA29519-8", "LA29518-0")}

    assert [each.checkpoint for each in Judged(exports).divergence.findings] == ["a", "b"]


def test_clearing_a_value_that_a_rule_expects_to_be_absent_passes():
    about = {"case_id": "CTP-002", "checkpoint": "ehr", "concept": "pronouns", "expected": {"status": "absent"}}
    own = pack().model_copy(update={"rules": (Rule(rule_id="T-001", version="1", **about),)})
    cleared = changed(export("hl7v2", chart("CTP-002")), "LA29519-8^she/her^LN", '""')

    assert Judged({"ehr": cleared}, own_pack=own).result("CTP-002", "T-001").status == "pass"


def test_a_result_names_the_mapping_that_it_was_read_under():
    profile = MappingProfile(version="7", rows=())

    [trace] = (
        Judged({"ehr": export("hl7v2", chart("CTP-002"))}, profile=profile).result("CTP-002", "A-008").trace.mappings
    )

    assert (trace.mapping_sha256, trace.mapping_version) == (profile.digest(), "7")


@pytest.mark.parametrize(
    ("old", "new", "concept"),
    [
        ("she/her^LN", "she/her^LN|20100101^20110101", "pronouns"),
        ("BRIAR^^^^^N", "BRIAR^^^^^NOUSE", "name_to_use"),
    ],
)
def test_one_message_that_ends_a_value_fails_among_right_ones(old, new, concept):
    right = export("hl7v2", chart("CTP-002"))

    assert Judged({"ehr": right + changed(right, old, new)}).failures == {("CTP-002", concept, "value_cleared")}


@pytest.mark.parametrize(
    ("old", "new", "concept", "reason"),
    [
        ("CSYN-BASIL", "CSYN-ALDER", "name_to_use", "wrong_patient"),
        ("|OBX^2", "|OBX^1", "sex_parameter_for_clinical_use", "support_detached"),
        ("446141000124107", "LA29519-8", "gender_identity", "overwritten_by_other_concept"),
    ],
    ids=["another patient's legal name", "support that points at the result", "pronouns as identity"],
)
def test_a_value_of_the_pack_in_the_wrong_place_is_named_for_what_it_is(old, new, concept, reason):
    judged = Judged({"ehr": changed(export("hl7v2", chart("CTP-002")), old, new)})

    assert judged.failures == {("CTP-002", concept, reason)}


def test_a_result_that_has_lost_its_status_does_not_pass():
    judged = Judged({"lis": changed(export("hl7v2", chart("CTP-012")), "|||F", "|||")})

    assert judged.of("CTP-012", "A-026") == ("indeterminate", "ambiguous_evidence")
