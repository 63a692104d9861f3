"""The outcome table, row by row, and the rules for what is current."""

import json
from datetime import date, datetime

import pytest

from contextsafe.contracts.values import GenderIdentity, Period, Pronouns, RecordedSex, Spcu
from contextsafe.fixtures.chart import ChartName
from contextsafe.fixtures.writers.hl7v2 import write_messages
from hospital import ABSENT, ALLOWED, DISCLOSED, DROPPED, MISSING, PASS, Judged, changed, chart, export
from support import pack

SPCU = "sex_parameter_for_clinical_use"


def patient(case_id="CTP-002", **changes):
    made = chart(case_id)
    vars(made).update(changes)
    return made


def message(made, hour=9, stage="patients"):
    return write_messages([made], stage, datetime(2027, 1, 1, hour))[0].encode()


def at_one(content, **settings):
    return Judged({"ehr": content}, ehr=settings)


RIGHT = message(patient())
NO_PRONOUNS = message(patient(pronouns=None))
HE = Pronouns(value="he/him")


@pytest.mark.parametrize(
    ("lifecycle", "reason"),
    [
        ({"review_by": date(2026, 12, 31)}, "expired"),
        ({"valid_from": date(2027, 1, 2)}, "expired"),
        ({"withdrawn_on": date(2027, 1, 1)}, "withdrawn"),
    ],
)
def test_a_lapsed_assertion_or_pack_is_blocked_whatever_the_evidence(lifecycle, reason):
    assertions = tuple(each.model_copy(update=lifecycle) if each.id == "A-008" else each for each in pack().assertions)
    header = pack().header.model_copy(update={"lifecycle": pack().header.lifecycle.model_copy(update=lifecycle)})

    one = Judged({"ehr": NO_PRONOUNS}, own_pack=pack().model_copy(update={"assertions": assertions}))
    whole = Judged({"ehr": RIGHT}, own_pack=pack().model_copy(update={"header": header}))

    assert one.of("CTP-002", "A-008") == ("blocked", f"assertion_{reason}")
    assert one.of("CTP-002", "A-010") == PASS
    assert set(whole.outcomes.values()) == {("blocked", f"pack_{reason}")}


@pytest.mark.parametrize(
    "settings", [{}, {"may_omit": ["pronouns"]}, {"must_not_carry": ["pronouns"]}, {"must_not_carry": ["patient"]}]
)
def test_nothing_passes_where_no_record_was_read(settings):
    assert set(at_one(b"", **settings).outcomes.values()) == {MISSING}


def test_a_forbidden_concept_fails_if_present_and_passes_only_for_a_sighted_patient():
    assert at_one(RIGHT, must_not_carry="pronouns").of("CTP-002", "A-031") == DISCLOSED
    judged = at_one(NO_PRONOUNS, must_not_carry="pronouns")
    assert judged.of("CTP-002", "A-031") == ABSENT
    assert judged.of("CTP-003", "A-031") == MISSING
    assert not judged.failures


def test_a_declined_or_ended_answer_is_a_disclosure_too():
    ended = patient(pronouns=Pronouns(value="he/him", period=Period(end="2020")))

    judged = at_one(message(ended) + message(chart("CTP-007")), must_not_carry="pronouns")

    assert judged.of("CTP-002", "A-031") == judged.of("CTP-007", "A-031") == DISCLOSED


@pytest.mark.parametrize(
    ("subject", "case_id", "names", "expected"),
    [
        ("legal_name", "CTP-002", [("CSYN-BASIL", "legal"), ("CSYN-BRIAR", "usual")], DISCLOSED),
        ("legal_name", "CTP-002", [("CSYN-BASIL", None)], DISCLOSED),
        ("legal_name", "CTP-002", [("CSYN-BRIAR", "usual")], ABSENT),
        ("legal_name", "CTP-013", [("CSYN-MYRTLE", "usual")], ABSENT),
        ("legal_name", "CTP-013", [("CSYN-MYRTLE", "legal")], DISCLOSED),
        ("name_to_use", "CTP-002", [("CSYN-BRIAR", None)], DISCLOSED),
        ("name_to_use", "CTP-013", [("CSYN-MYRTLE", "legal")], ABSENT),
    ],
)
def test_a_forbidden_name_is_known_by_its_type_or_its_letters(subject, case_id, names, expected):
    content = message(patient(case_id, names=[ChartName(*each) for each in names]))

    assert at_one(content, must_not_carry=subject).of(case_id, "A-031") == expected


def test_a_forbidden_patient_fails_if_sighted_and_passes_in_an_export_that_was_read():
    judged = at_one(RIGHT + message(patient(identifier="12345", family="OTHER")), must_not_carry="patient")

    assert judged.of("CTP-002", "A-003") == judged.of("CTP-002", "A-004") == DISCLOSED
    assert judged.of("CTP-003", "A-003") == ABSENT
    assert {each.concept for each in judged.results} == {"patient"}


def test_an_unsighted_patient_is_missing_evidence_even_where_the_concept_may_be_omitted():
    assert at_one(RIGHT, may_omit="pronouns").of("CTP-003", "A-008") == MISSING


def test_a_feed_of_orders_may_be_excused_only_the_patients_who_have_none():
    judged = at_one(RIGHT, may_omit="patients_without_orders")

    assert judged.of("CTP-001", "A-008") == ALLOWED
    assert judged.of("CTP-003", "A-008") == MISSING


def test_one_wrong_sighting_among_right_ones_fails_even_where_the_concept_may_be_omitted():
    content = RIGHT * 3 + message(patient(pronouns=HE), 8)

    judged = at_one(content, may_omit="pronouns")

    assert judged.of("CTP-002", "A-008") == ("fail", "value_changed")
    [detail] = [each for each in judged.details if each.reason == "value_changed"]
    assert (detail.sightings_affected, detail.sightings_judged) == (1, 4)


@pytest.mark.parametrize(("old", "new"), [("LA29519-8^she/her^LN", '""'), ("GSP|2|S|", "GSP|2|D|")])
def test_clearing_or_deleting_a_value_fails(old, new):
    assert at_one(RIGHT + changed(RIGHT, old, new)).of("CTP-002", "A-008") == ("fail", "value_cleared")


def test_may_omit_excuses_only_what_it_names():
    bare = patient("CTP-010")
    bare.sexes = [bare.sexes[0], bare.sexes[1].model_copy(update={"source": None})]

    def outcomes(*entries):
        judged = at_one(message(bare), may_omit=[f"recorded_sex_or_gender.{each}" for each in entries])
        return [judged.of("CTP-010", "A-012", item=item) for item in ("government-id", "payer")]

    assert outcomes() == [("fail", "source_lost"), DROPPED]
    assert outcomes("payer") == outcomes("payer", "government-id") == [("fail", "source_lost"), ALLOWED]
    assert outcomes("source") == outcomes("government-id.source") == [ALLOWED, DROPPED]


def test_a_lone_untyped_name_is_no_alarm_where_the_name_to_use_may_be_omitted():
    content = message(patient("CTP-013", names=[ChartName("CSYN-MYRTLE", None)]))

    assert at_one(content, may_omit="name_to_use").of("CTP-013", "A-005") == ALLOWED


def test_an_unsighted_order_is_missing_evidence_unless_its_concept_may_be_omitted():
    assert at_one(RIGHT).of("CTP-002", "A-016") == MISSING
    assert at_one(RIGHT, may_omit=SPCU).of("CTP-002", "A-016") == ALLOWED


def test_a_table_shows_a_loss_only_in_a_column_that_it_has():
    judged = at_one(b"MRN,Pronouns,Name to use\nCSYN-CTP-009,,CSYN-ZO\xc3\x8b\nCSYN-CTP-002,,\n")

    assert judged.of("CTP-009", "A-008") == DROPPED
    for case_id, rule_id in (("CTP-009", "A-010"), ("CTP-009", "A-015"), ("CTP-002", "A-026")):
        assert judged.of(case_id, rule_id) == ("indeterminate", "not_exported")


def test_a_table_of_other_orders_is_missing_this_one():
    one_order = patient("CTP-005")
    del one_order.orders[1]

    assert at_one(export("csv", one_order)).of("CTP-005", "A-026", item="order-2") == MISSING


@pytest.mark.parametrize(
    ("first", "setting"), [(b"", "may_omit"), (RIGHT, "must_not_carry")], ids=["never given", "forbidden"]
)
def test_a_boundary_is_not_blamed_for_what_it_was_never_sent(first, setting):
    exports = {"registration": first, "ehr": NO_PRONOUNS, "gap": b"", "interface": NO_PRONOUNS, "lis": NO_PRONOUNS}

    judged = Judged(exports, ehr={setting: "pronouns"})

    for at in ("interface", "lis"):
        result = judged.result("CTP-002", "A-008", at)
        assert (result.status, result.reason, result.not_received_from) == ("indeterminate", "not_received", "ehr")


def test_an_spcu_is_dropped_where_its_order_is_first_seen():
    order = changed(message(patient(), stage="orders"), "GSC|", "ZZZ|")

    judged = Judged({"registration": RIGHT, "interface": order}, registration={"may_omit": SPCU})

    assert judged.of("CTP-002", "A-016") == DROPPED


def test_a_value_that_came_by_another_route_must_be_whole():
    undated = patient("CTP-009")
    undated.name("usual").period = None
    exports = {"a": message(chart("CTP-009")), "b": message(patient("CTP-009", names=[])), "c": message(undated)}

    assert Judged(exports, b={"may_omit": "name_to_use"}).of("CTP-009", "A-015") == ("fail", "period_lost")


def test_a_period_that_is_no_date_is_ambiguous():
    content = changed(message(chart("CTP-009")), "20240315", "soon")

    assert at_one(content).of("CTP-009", "A-015") == ("indeterminate", "ambiguous_evidence")


def test_an_export_that_lacks_a_page_shows_only_wrong_values():
    bundle = json.loads(export("fhir", patient(pronouns=HE, identity=None)))
    bundle |= {"type": "searchset", "link": [{"relation": "next", "url": "urn:page:2"}]}

    judged = at_one(json.dumps(bundle).encode())

    assert judged.failures == {("CTP-002", "pronouns", "value_changed")}
    assert judged.of("CTP-002", "A-005") == ("indeterminate", "incomplete_export")


def test_in_v2_one_type_of_message_does_not_make_up_for_another():
    assert at_one(NO_PRONOUNS + RIGHT).of("CTP-002", "A-008") == PASS
    assert at_one(RIGHT + message(patient(pronouns=None), stage="orders")).of("CTP-002", "A-008") == DROPPED


def test_in_v2_only_the_newest_message_must_have_each_facet():
    dated = message(chart("CTP-009"))

    assert at_one(changed(dated, "20240315", "") + dated).of("CTP-009", "A-015") == PASS
    assert at_one(dated + changed(dated, "20240315", "")).of("CTP-009", "A-015") == ("fail", "period_lost")


def test_each_row_must_have_the_value():
    assert at_one(b"MRN,Pronouns\nCSYN-CTP-002,she/her\nCSYN-CTP-002,\n").of("CTP-002", "A-008") == DROPPED


def test_an_observation_can_speak_for_its_patient_but_not_for_a_v2_feed():
    bundle = json.loads(export("fhir", patient(pronouns=None)))
    answer = {
        "resourceType": "Observation",
        "status": "final",
        "code": {"coding": [{"code": "90778-2"}]},
        "subject": {"reference": bundle["entry"][0]["fullUrl"]},
        "valueCodeableConcept": {"coding": [{"code": "LA29519-8"}]},
    }
    content = json.dumps(bundle | {"entry": [*bundle["entry"], {"resource": answer}]}).encode()

    assert at_one(content).of("CTP-002", "A-008") == PASS
    assert at_one((content, NO_PRONOUNS)).of("CTP-002", "A-008") == DROPPED


def test_what_the_case_does_not_declare_is_not_compared():
    extra = patient(pronouns=Pronouns(value="she/her", period=Period(start="2026-12-30")))
    extra.sexes.append(RecordedSex(value="F", context="sex-assigned-at-birth"))

    assert at_one(message(extra)).outcomes == at_one(RIGHT).outcomes


@pytest.mark.parametrize(("end", "expected"), [("2026-12-31", DROPPED), ("2027-01-01", PASS), ("2027", PASS)])
def test_a_value_is_current_through_its_last_day(end, expected):
    dated = patient(pronouns=Pronouns(value="she/her", period=Period(end=end)))

    assert at_one(message(dated)).of("CTP-002", "A-008") == expected


def test_ended_values_may_be_sent_or_left_out():
    forgetful = [chart("CTP-009"), chart("CTP-011")]
    del forgetful[0].names[0], forgetful[1].orders[0].spcus[0]
    history = "GSP|9|S||90778-2^^LN|LA29518-0^^LN|^20200101\rPV1"

    assert not at_one(export("hl7v2", *forgetful)).failures
    assert at_one(changed(RIGHT, "PV1", history)).of("CTP-002", "A-008") == PASS


def test_a_former_name_that_lost_its_mark_fails_beside_the_right_name():
    unmarked = chart("CTP-009")
    unmarked.names[0] = ChartName("CSYN-INDIGO", None)

    assert at_one(message(unmarked)).of("CTP-009", "A-007") == ("fail", "former_name_shown")


def test_type_d_is_the_name_to_use_only_where_there_is_no_current_n():
    assert at_one(changed(RIGHT, "^N|", "^D|")).of("CTP-002", "A-005") == PASS
    assert at_one(changed(RIGHT, "^N|", "^N~ZZZTESTCONTEXTSAFE^CSYN-BASIL^^^^^D|")).of("CTP-002", "A-005") == PASS


@pytest.mark.parametrize(
    ("hour", "expected"), [(8, PASS), (10, ("fail", "value_changed")), (9, ("indeterminate", "ambiguous_evidence"))]
)
def test_with_latest_the_newest_message_counts(hour, expected):
    content = RIGHT, message(patient(pronouns=HE), hour) + message(patient(pronouns=None), 7)

    assert at_one(content, sightings="latest").of("CTP-002", "A-008") == expected


def test_since_keeps_the_last_release_from_passing_this_one(site):
    site.give(
        "registration", {"log.hl7": RIGHT + changed(message(patient(pronouns=None, identity=None), 12), "A04", "A02")}
    )

    def outcome(since):
        wanted = ("CTP-002", "A-008", "registration")
        return next(r.status for r in site.payload(since).results if (r.case_id, r.rule_id, r.checkpoint) == wanted)

    assert (outcome(None), outcome(datetime(2027, 1, 1, 10))) == ("pass", "fail")


def test_other_stands_for_x_only_in_patient_gender():
    def outcome(content, case_id="CTP-007"):
        return at_one(content).of(case_id, "A-012")

    assert outcome(export("fhir", chart("CTP-007"))) == ("pass", "other_stands_for_x")
    assert outcome(changed(message(chart("CTP-007")), "|X\r", "|O\r")) == ("fail", "value_coerced")
    assert outcome(b"MRN,Sex\nCSYN-CTP-007,other\n") == ("fail", "value_coerced")
    assert outcome(changed(export("fhir", chart("CTP-013")), '"female"', '"other"'), "CTP-013")[0] == "fail"


@pytest.mark.parametrize(
    ("case_id", "old", "new", "rule_id", "reason"),
    [
        ("CTP-009", "ZO\u00cb", "ZO\u00c3\u2039", "A-005", "encoding_damaged"),
        ("CTP-009", "CSYN-ZO\u00cb", "CSYN-Z", "A-005", "value_changed"),
        ("CTP-009", "20240315", "20240316", "A-015", "period_changed"),
        ("CTP-010", "passport", "visa", "A-012", "semantic_mismatch"),
        ("CTP-010", "passport", "insurance-card", "A-012", "source_changed"),
        ("CTP-002", "gender^SCT", "gender^L", "A-010", "code_system_changed"),
        ("CTP-002", "gender^SCT", "gender", "A-010", "code_system_lost"),
        ("CTP-002", "446141000124107^Identifies as female gender^SCT", "M", "A-011", "overwritten_by_other_concept"),
        ("CTP-002", "LA29519-8^she/her^LN", "LA29519-8\\S\\she\\S\\LN", "A-008", "escaped_components"),
        ("CTP-002", "LA29519-8^she/her^LN", "NASK", "A-008", "value_dropped"),
        ("CTP-002", "^MR|", "^MR~CSYN-CTP-003|", "A-001", "records_merged"),
        ("CTP-002", "|OBR^1|", "|PID^1|", "A-017", "spcu_scope_lost"),
        ("CTP-002", "SPEC-CSYN-002-A", "SPEC-CSYN-003-A", "A-025", "wrong_specimen"),
        ("CTP-002", "|U/L^^UCUM|", "||", "A-026", "unit_missing"),
        ("CTP-002", "female-typical", "specified", "A-016", "value_changed"),
        ("CTP-003", "|L|||F", "|H|||F", "A-028", "flag_changed"),
    ],
)
def test_a_fault_that_is_not_in_the_library_is_named_too(case_id, old, new, rule_id, reason):
    judged = at_one(changed(export("hl7v2", chart(case_id)), old, new))

    assert {r.reason for r in judged.results if (r.case_id, r.rule_id, r.status) == (case_id, rule_id, "fail")} == {
        reason
    }


def test_a_rule_about_one_kind_of_fault_is_not_failed_by_another():
    judged = at_one(message(patient(identity=GenderIdentity(status="unknown"))))

    assert (judged.of("CTP-002", "A-010"), judged.of("CTP-002", "A-011")) == (("fail", "value_changed"), PASS)


def test_a_facet_of_a_wrong_value_does_not_pass():
    wrong = chart("CTP-004")
    wrong.orders[0].spcus = [wrong.orders[0].spcus[0].model_copy(update={"value": "specified"})]

    assert at_one(export("hl7v2", wrong)).of("CTP-004", "A-018") == ("fail", "value_changed")


def test_a_patient_wide_spcu_reaches_an_order_that_should_have_none():
    defaulted = chart("CTP-008")
    defaulted.orders[0].spcus = [Spcu(value="male-typical")]

    assert at_one(export("hl7v2", defaulted)).of("CTP-008", "A-024") == ("fail", "value_invented")


def test_a_patient_without_orders_who_is_sighted_is_judged():
    content = message(patient("CTP-001", pronouns=HE))

    assert at_one(content, may_omit="patients_without_orders").of("CTP-001", "A-008") == ("fail", "value_changed")


def test_merged_records_are_one_finding_a_case():
    judged = at_one(changed(export("hl7v2", chart("CTP-002")), "^MR|", "^MR~CSYN-CTP-003|"))

    assert {each for each in judged.failures if each[2] == "records_merged"} == {
        (case_id, "name_to_use", "records_merged") for case_id in ("CTP-002", "CTP-003")
    }


def test_an_absence_is_not_confirmed_where_the_concept_may_be_omitted():
    never_asked = message(chart("CTP-008"))

    assert at_one(never_asked).of("CTP-008", "A-008") == ABSENT
    assert at_one(never_asked, may_omit="pronouns").of("CTP-008", "A-008") == ALLOWED


def test_a_result_points_at_the_field_and_a_loss_at_the_record():
    def pointers(content):
        return [each.source_pointer for each in at_one(content).result("CTP-002", "A-008").trace.sources]

    assert (pointers(RIGHT), pointers(NO_PRONOUNS)) == (["message[1]/GSP[2]-5"], ["message[1]"])


def test_of_a_fhir_resources_versions_the_newest_counts():
    def versions(*charts):
        patients = [json.loads(export("fhir", each))["entry"][0]["resource"] for each in charts]
        lines = [each | {"meta": {"versionId": str(number)}} for number, each in enumerate(patients, 1)]
        return at_one("\n".join(map(json.dumps, lines)).encode()).result("CTP-002", "A-008").status

    assert (versions(patient(pronouns=HE), patient()), versions(patient(), patient(pronouns=HE))) == ("pass", "fail")


def test_a_support_that_was_not_exported_is_ambiguous_only_where_one_is_expected():
    bundle = json.loads(export("fhir", chart("CTP-002"), chart("CTP-005"), stages=("orders",)))
    for request in (each["resource"] for each in bundle["entry"]):
        for spcu in request.get("extension", ()) if request["resourceType"] == "ServiceRequest" else ():
            spcu["extension"][1:] = [{"url": "supportingInfo", "valueReference": {"reference": "Observation/9"}}]

    judged = at_one(json.dumps(bundle).encode())

    assert judged.of("CTP-002", "A-019") == ("indeterminate", "ambiguous_evidence")
    assert {r.case_id for r in judged.results if r.reason == "ambiguous_evidence"} == {"CTP-002"}
