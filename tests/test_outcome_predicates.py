"""A team's own rule about an order, a result, an answer's status or a count of records."""

import json
from datetime import date

import pytest

from contextsafe.contracts.rules import Rule
from hospital import Judged, changed, chart, export
from support import pack

SEX, SPCU = "recorded_sex_or_gender", "sex_parameter_for_clinical_use"
THEY = "LA29520-6^they/them^LN"


def judge(case_id, content, own_pack=None, settings=None, earlier=b"", **fields):
    rule = Rule(rule_id="T-001", version="1", case_id=case_id, checkpoint="ehr", **fields)
    own = (own_pack or pack()).model_copy(update={"rules": (rule,), "assertions": ()})
    return Judged({"registration": earlier, "ehr": content}, own_pack=own, ehr=settings or {}).result(case_id, "T-001")


def right(case_id):
    return export("hl7v2", chart(case_id))


@pytest.mark.parametrize(
    ("expected", "status"),
    [
        ({"value": "43.00"}, "pass"),
        ({"value": "44"}, "fail"),
        ({"low": "32", "high": "54"}, "pass"),
        ({"low": "33", "high": "54"}, "fail"),
        ({"low": "32", "high": "55"}, "fail"),
        ({"unit": "U/L"}, "pass"),
        ({"unit": "mg/dL"}, "fail"),
    ],
)
def test_a_rule_on_a_result_compares_numbers_as_numbers_and_every_facet_that_it_declares(expected, status):
    fields = {"concept": "lab_result", "expected": {"analyte": "CS-ALPHA"} | expected}

    assert judge("CTP-002", right("CTP-002"), **fields).status == status


@pytest.mark.parametrize(("order", "status"), [("A", "pass"), ("B", "fail")])
@pytest.mark.parametrize(
    ("concept", "value", "link"), [(SPCU, "male-typical", "context_id"), ("lab_result", "63", "order_id")]
)
def test_a_rule_that_names_an_order_is_judged_on_that_order_alone(concept, value, link, order, status):
    expected = {"value": value, link: f"ORDER-CSYN-005-{order}"}

    assert judge("CTP-005", right("CTP-005"), concept=concept, expected=expected).status == status


@pytest.mark.parametrize(
    ("expected", "answer", "status"),
    [
        ({"value": "THEY/THEM", "status": "specified"}, THEY, "pass"),
        ({"value": "he/him"}, THEY, "fail"),
        ({"value": "they/them", "period": {"start": "2020-01-01"}}, THEY, "fail"),
        ({"status": "declined", "period": {"start": "2020-01-01"}}, "asked-declined", "pass"),
        ({"status": "declined"}, "UNK", "fail"),
    ],
)
def test_exact_ignores_letter_case_and_the_facets_of_an_answer_that_was_not_given(expected, answer, status):
    content = changed(right("CTP-010"), THEY, answer)

    assert judge("CTP-010", content, concept="pronouns", expected=expected).status == status


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [("GSP|2|S|", "GSP|2|D|", "value_cleared"), (THEY, '""', "value_cleared"), (THEY, "UNK", "value_not_present")],
)
def test_a_deleted_or_wrong_value_fails_a_rule_even_where_it_may_be_omitted(old, new, reason):
    fields = {"concept": "pronouns", "expected": {"value": "they/them"}, "predicate": "present"}

    result = judge("CTP-010", changed(right("CTP-010"), old, new), settings={"may_omit": "pronouns"}, **fields)

    assert (result.status, result.reason) == ("fail", reason)


def test_one_forbidden_value_among_several_is_enough():
    fields = {"concept": SEX, "expected": {"value": "X"}, "predicate": "not_coerced", "forbidden": ["F", "M"]}

    statuses = [judge("CTP-007", changed(right("CTP-007"), "|X\r", f"|{sex}\r"), **fields).status for sex in "FMX"]

    assert statuses == ["fail", "fail", "pass"]


@pytest.mark.parametrize(
    ("case_id", "extra", "count"),
    [
        ("CTP-001", "", 2),
        ("CTP-001", "GSR|2|S||F^^HL70001|payer^^L\r", 3),
        ("CTP-010", "GSR|3|S||M^^HL70001|payer^^L||||20100101^20200101\r", 3),
        ("CTP-010", "GSR|3|S||M^^HL70001|payer^^L||||20100101^20990101\r", 4),
    ],
    ids=["as declared", "another context", "an ended record", "a record that ends later"],
)
def test_only_current_records_are_counted(case_id, extra, count):
    fields = {"concept": SEX, "expected": {"value": "X", "context": "government-id"}, "predicate": "record_count"}
    content = right(case_id) + extra.encode()

    statuses = [judge(case_id, content, expected_count=number, **fields).status for number in (count, count + 1)]

    assert statuses == ["pass", "fail"]


def test_an_administrative_sex_is_not_counted_where_the_case_declares_none():
    case = pack().cases[0]
    on_id = tuple(sex for sex in case.concepts.recorded_sex_or_gender if sex.context == "government-id")
    case = case.model_copy(update={"concepts": case.concepts.model_copy(update={SEX: on_id})})
    own = pack().model_copy(update={"cases": (case,)})
    fields = {"concept": SEX, "expected": on_id[0], "predicate": "record_count", "expected_count": 1}

    assert judge("CTP-001", right("CTP-001"), own, **fields).status == "pass"
    assert judge("CTP-001", right("CTP-001") + b"GSR|2|S||F^^HL70001|payer^^L\r", own, **fields).status == "fail"


def test_earlier_messages_that_agree_give_one_value_to_preserve():
    fields = {"concept": "pronouns", "expected": {"value": "they/them"}, "predicate": "preserved_across"}
    earlier = right("CTP-010") + changed(right("CTP-010"), "CSYN-JAY", "JAY")

    assert judge("CTP-010", right("CTP-010"), earlier=earlier, preserved_from="registration", **fields).status == "pass"


def test_a_lapsed_pack_blocks_a_teams_own_rule_too():
    lifecycle = pack().header.lifecycle.model_copy(update={"review_by": date(2026, 12, 31)})
    lapsed = pack().model_copy(update={"header": pack().header.model_copy(update={"lifecycle": lifecycle})})

    result = judge("CTP-010", right("CTP-010"), lapsed, concept="pronouns", expected={"value": "they/them"})

    assert (result.status, result.reason) == ("blocked", "pack_expired")


@pytest.mark.parametrize(("answer", "status"), [(THEY, "pass"), ('""', "fail"), ("LA29518-0", "fail"), ("UNK", "fail")])
def test_one_message_that_breaks_a_rule_fails_it_among_right_ones(answer, status):
    content = right("CTP-010") + changed(right("CTP-010"), THEY, answer)

    assert judge("CTP-010", content, concept="pronouns", expected={"value": "they/them"}).status == status


def test_a_rule_fails_in_the_same_way_only_for_the_same_wrong_value():
    def failure(name):
        content = changed(right("CTP-010"), "CSYN-JAY", name)
        return judge("CTP-010", content, concept="name_to_use", expected={"value": "CSYN-JAY"}).failure_sha256

    assert failure("JO") == failure("jo") != failure("JOE")


def test_a_rule_on_one_orders_spcu_is_not_failed_by_anothers():
    content = changed(right("CTP-005"), "PV1", "GSC|2|S||female-typical^^SPCU||OBR^2\rPV1")
    expected = {"value": "male-typical", "context_id": "ORDER-CSYN-005-A"}

    assert judge("CTP-005", content, concept=SPCU, expected=expected).status == "pass"


@pytest.mark.parametrize(("order", "status"), [("ORDER-CSYN-003-A", "pass"), ("ORDER-CSYN-004-A", "indeterminate")])
def test_another_cases_order_cannot_satisfy_a_rule(order, status):
    content = changed(right("CTP-003"), "ORDER-CSYN-003-A", order)

    assert judge("CTP-003", content, concept=SPCU, expected={"value": "male-typical"}).status == status


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("|N|", "|A|", ("pass", "affirmative_evidence_match")),
        ("|N|", "|H|", ("fail", "semantic_mismatch")),
        ("NM|CS-ALPHA^Invented test alpha^L||43", "NM|OTHER||", ("fail", "value_dropped")),
    ],
)
def test_a_rule_on_a_flag_alone_needs_that_flag_and_so_needs_the_result(old, new, expected):
    fields = {"concept": "lab_result", "expected": {"analyte": "CS-ALPHA", "flag": "A"}}

    result = judge("CTP-002", changed(right("CTP-002"), old, new), **fields)

    assert (result.status, result.reason) == expected


def test_a_result_that_a_later_status_made_final_is_final():
    preliminary = changed(right("CTP-002"), "|||F", "|||P")
    finalising = changed(changed(right("CTP-002"), "|||F", "|||U"), "|43|", "||")
    fields = {"concept": "lab_result", "expected": {"analyte": "CS-ALPHA", "value": "43", "status": "final"}}

    assert judge("CTP-002", preliminary + finalising, **fields).status == "pass"


def test_a_declined_answer_is_not_another_concepts_value():
    fields = {"concept": "pronouns", "expected": {"status": "declined"}, "predicate": "not_overwritten_by"}

    assert judge("CTP-007", right("CTP-007"), **fields).status == "pass"


def test_a_support_that_was_not_exported_does_not_matter_to_a_rule_that_expects_none():
    bundle = json.loads(export("fhir", chart("CTP-002")))
    bundle["entry"][3]["resource"]["extension"][0]["extension"][1]["valueReference"]["reference"] = "Observation/9"

    result = judge("CTP-002", json.dumps(bundle).encode(), concept=SPCU, expected={"value": "female-typical"})

    assert result.status == "pass"


def test_a_rules_context_is_matched_in_any_letter_case():
    fields = {"concept": SEX, "expected": {"value": "F", "context": "PAYER"}, "predicate": "not_coerced"}
    content = changed(right("CTP-010"), "F^Female", "M^Male")

    assert judge("CTP-010", right("CTP-010"), forbidden=["M"], **fields).status == "pass"
    assert judge("CTP-010", content, forbidden=["M"], **fields).reason == "value_coerced"


@pytest.mark.parametrize(("unit", "status"), [("012", "pass"), ("12", "fail")])
def test_a_unit_that_looks_like_a_number_is_compared_as_text(unit, status):
    fields = {"concept": "lab_result", "expected": {"analyte": "CS-ALPHA", "unit": "012"}}

    assert judge("CTP-002", changed(right("CTP-002"), "U/L^^UCUM", unit), **fields).status == status
