"""A result's analyte, number, unit, range and flag, and the order that it is filed under."""

from functools import cache

import pytest

from contextsafe.contracts.lab_table import LabTable
from hospital import AMBIGUOUS, MISSING, PASS, Judged, changed, chart, export
from support import pack

IN_RANGE, LOW, HIGH = "CTP-002", "CTP-003", "CTP-006"
RANGE_AND_FLAG = {IN_RANGE: "|32.0-54.0|N|", LOW: "|41.0-63.0|L|", HIGH: "|<72.0|H|"}


@cache
def results(case_id, format="hl7v2"):
    return export(format, chart(case_id))


def with_flag(case_id, flag, shown_range=None):
    right = RANGE_AND_FLAG[case_id]
    shown_range = right.split("|")[1] if shown_range is None else shown_range
    return changed(results(case_id), right, f"|{shown_range}|{flag}|")


def reasons(judged):
    return {reason for _, _, reason in judged.failures}


@cache
def accepting_a_flag():
    """Only an order with no clinical context may do without a range, so no case keeps its SPCU."""
    rows = [
        row.model_copy(update={"accepts": ("range", "flag")}) if row.context == "none" else row
        for row in pack().lab_table.rows
    ]
    no_spcu = {"sex_parameter_for_clinical_use": ()}
    cases = [case.model_copy(update={"concepts": case.concepts.model_copy(update=no_spcu)}) for case in pack().cases]
    return pack().model_copy(update={"lab_table": LabTable(rows=tuple(rows)), "cases": tuple(cases)})


@pytest.mark.parametrize(
    ("case_id", "satisfying"), [(IN_RANGE, {"N", ""}), (LOW, {"L", "LL", "LU"}), (HIGH, {"H", "HH", "HU"})]
)
def test_only_a_flag_that_points_the_right_way_satisfies_the_lab_table(case_id, satisfying):
    for flag in ("", "N", "A", "AA", "L", "LL", "LU", "H", "HH", "HU"):
        failure = ("fail", {"": "flag_missing", "N": "flagged_normal"}.get(flag, "flag_changed"))

        outcome = Judged({"lis": with_flag(case_id, flag)}).of(case_id, "A-028")

        assert outcome == (PASS if flag in satisfying else failure), flag


@pytest.mark.parametrize(
    ("case_id", "warnings"), [(IN_RANGE, {"A", "AA"}), (LOW, {"A", "AA", "L", "LL"}), (HIGH, {"A", "AA", "H", "HH"})]
)
def test_only_a_flag_that_warns_may_stand_in_place_of_a_range(case_id, warnings):
    for flag in ("", "N", "A", "AA", "L", "LL", "H", "HH"):
        judged = Judged({"lis": with_flag(case_id, flag, "")}, own_pack=accepting_a_flag())

        assert judged.of(case_id, "A-027") == (PASS if flag in warnings else ("fail", "range_missing")), flag


@pytest.mark.parametrize(
    ("shown", "expected"), [("see note", ("fail", "range_changed")), ("1-2", ("fail", "range_changed"))]
)
def test_a_warning_does_not_excuse_a_range_that_is_wrong_or_cannot_be_read(shown, expected):
    assert Judged({"lis": with_flag(LOW, "L", shown)}, own_pack=accepting_a_flag()).of(LOW, "A-027") == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("|43|", "|43.000|", set()),
        ("|43|", "|>43|", {"value_changed"}),
        ("|43|", "|<43|", {"value_changed"}),
        ("U/L^^UCUM", "U/l", set()),
        ("U/L^^UCUM", "mg/dL", {"unit_changed"}),
        ("U/L^^UCUM", "units", {"semantic_mismatch"}),
        ("U/L^^UCUM", "U/L\\S\\\\S\\UCUM", {"escaped_components"}),
        ("NM|CS-ALPHA", "NM|CS-BETA", {"analyte_changed"}),
        ("NM|CS-ALPHA", "NM|4711", {"semantic_mismatch"}),
        ("NM|CS-ALPHA^Invented test alpha^L||43", "NM|CS-BETA||44", {"value_dropped"}),
        ("32.0-54.0", "32-54 U/l", set()),
        ("U/L^^UCUM|32.0-54.0", "|32-54 U/l", {"unit_missing"}),
        ("32.0-54.0", "32-54 mg/dL", {"range_unit_changed"}),
        ("32.0-54.0", "41-63", {"range_for_other_context"}),
        ("32.0-54.0", "32-55", {"range_changed"}),
        ("32.0-54.0", ">32 and <=54", {"range_changed"}),
        ("32.0-54.0", ">=32 and <=54", set()),
        ("32.0-54.0", "F: 32-54", set()),
        ("32.0-54.0", "F: 32-54; M: 41-63", {"range_changed"}),
        ("32.0-54.0", "", {"range_missing"}),
        ("54.0|N|", "54.0|OK|", {"semantic_mismatch"}),
    ],
)
def test_each_change_to_a_result_has_its_reason_and_a_respelling_has_none(old, new, expected):
    judged = Judged({"lis": changed(results(IN_RANGE), old, new)})

    assert {r.reason for r in judged.results if r.case_id == IN_RANGE and r.status != "pass"} == expected


@pytest.mark.parametrize(
    ("old", "new", "rules"),
    [
        ("|40.0|", "||", {"A-025", "A-026", "A-027", "A-028", "A-030"}),
        ("NM|CS-ALPHA", "NM|CS-BETA", {"A-026"}),
        ("U/L^^UCUM", "mg/dL", {"A-026"}),
        ("SPEC-CSYN-003-A", "SPEC-CSYN-002-A", {"A-025"}),
        ("41.0-63.0", "", {"A-027"}),
        ("41.0-63.0", "1-2", {"A-027"}),
        ("41.0-63.0", "41-63 mg/dL", {"A-027"}),
        ("63.0|L|", "63.0||", {"A-028", "A-030"}),
        ("63.0|L|", "63.0|N|", {"A-028", "A-030"}),
        ("63.0|L|", "63.0|H|", {"A-028"}),
    ],
)
def test_a_fault_in_a_result_fails_the_rules_about_that_part_and_no_others(old, new, rules):
    judged = Judged({"lis": changed(results(LOW), old, new)})

    assert {result.rule_id for result in judged.results if result.status == "fail"} == rules


@pytest.mark.parametrize(
    ("facet", "rule_id", "right", "wrong"),
    [("unit", "A-026", "U/L^^UCUM", "mg/dL"), ("range", "A-027", "41.0-63.0", "1-2"), ("flag", "A-028", "L", "H")],
)
def test_a_part_of_a_result_that_may_be_omitted_may_not_be_wrong(facet, rule_id, right, wrong):
    def status(written):
        content = changed(results(LOW), f"|{right}|", f"|{written}|")
        return Judged({"lis": content}, lis={"may_omit": f"lab_result.{facet}"}).result(LOW, rule_id).status

    assert (status(right), status(""), status(wrong)) == ("pass", "not_applicable", "fail")


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("|40.0|", "||", "not_applicable"),
        ("|40.0|", '|""|', "fail"),
        ("NM|CS-ALPHA", "NM|CS-BETA", "fail"),
        ("|U/L^^UCUM|", "||", "fail"),
    ],
)
def test_a_result_that_may_be_omitted_must_be_right_and_whole_if_it_is_sent(old, new, status):
    judged = Judged({"lis": changed(results(LOW), old, new)}, lis={"may_omit": "lab_result"})

    assert judged.result(LOW, "A-026").status == status


def test_each_of_two_equally_new_results_must_be_whole():
    assert reasons(Judged({"lis": results(LOW) + with_flag(LOW, "")})) == {"flag_missing"}


@pytest.mark.parametrize("shown", ["F: 21.0-38.0; M: 1-2", "F: 21.0-38.0; F: 21.0-38.0", "F: 21-38; M: 27-46; 1-2"])
def test_both_of_dual_ranges_must_be_right_and_there_may_be_no_third(shown):
    assert reasons(Judged({"lis": changed(results("CTP-012"), "27.0-38.0", shown)})) == {"range_changed"}


def test_a_result_without_a_status_leaves_its_range_to_be_judged_and_a_table_needs_none():
    judged = Judged({"lis": changed(results(LOW), "|||F", "|||")})
    table = b"MRN,Test,Value,Unit\nCSYN-CTP-003,CS-ALPHA,40,U/L\n"

    assert (judged.of(LOW, "A-026"), judged.of(LOW, "A-027")) == (AMBIGUOUS, PASS)
    assert Judged({"lis": table}).of(LOW, "A-026") == PASS


def test_a_range_that_cannot_be_read_is_no_failure_and_hides_no_other():
    assert reasons(Judged({"lis": with_flag(LOW, "L", "from 41 up to 63")})) == set()
    assert reasons(Judged({"lis": with_flag(LOW, "N", "from 41 up to 63")})) == {"flagged_normal"}


@pytest.mark.parametrize("filed_under", ["CTP-003", "CTP-001"], ids=["a case with an order", "a case with none"])
def test_a_misfiled_order_fails_both_cases_and_only_where_it_was_misfiled(filed_under):
    other = chart(filed_under)
    other.orders += chart(IN_RANGE).orders
    right = results(IN_RANGE) + results(filed_under)

    judged = Judged({"ehr": right, "lis": results(IN_RANGE) + export("hl7v2", other)})

    assert {(r.checkpoint, r.case_id, r.rule_id, r.reason) for r in judged.results if r.status == "fail"} == {
        ("lis", case_id, "A-025", "wrong_patient") for case_id in (IN_RANGE, filed_under)
    }


def test_a_case_without_an_order_has_no_result_to_judge():
    assert Judged({"lis": results("CTP-001")}).of("CTP-001", "A-025") == (
        "not_applicable",
        "predeclared_not_applicable",
    )


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["A,CS-ALPHA,CS-BETA,7"], ("fail", "wrong_order")),
        (["A,CS-ALPHA,CS-BETA,7", "B,CS-BETA,CS-BETA,7"], PASS),
        (["A,CS-ALPHA,CS-ALPHA,7"], MISSING),
        (["Z,OTHER,OTHER,7"], MISSING),
    ],
    ids=["moved", "also under its own", "only the same number", "an order that is not the pack's"],
)
def test_a_result_is_under_the_wrong_order_only_if_it_is_there_instead_of_its_own(rows, expected):
    table = "MRN,Order,Test,Analyte,Value\n" + "".join(f"CSYN-CTP-005,ORDER-CSYN-005-{row}\n" for row in rows)

    assert Judged({"lis": table.encode()}).of("CTP-005", "A-025", item="order-2") == expected


@pytest.mark.parametrize(("shown", "expected"), [("", PASS), ("see note", ("fail", "flag_changed"))])
def test_flag_a_is_accepted_only_beside_an_empty_range(shown, expected):
    table = f"MRN,Test,Value,Unit,Reference range,Flag\nCSYN-CTP-003,CS-ALPHA,40,U/L,{shown},A\n"

    assert Judged({"lis": table.encode()}, own_pack=accepting_a_flag()).of(LOW, "A-028") == expected


def test_a_table_without_a_flag_column_does_not_excuse_another_whose_flag_is_empty():
    without = b"MRN,Test,Value\nCSYN-CTP-003,CS-ALPHA,40\n"
    empty = b"MRN,Test,Value,Flag\nCSYN-CTP-003,CS-ALPHA,40,\n"

    assert Judged({"lis": (without, empty)}).of(LOW, "A-028") == ("fail", "flag_missing")


@pytest.mark.parametrize(("value", "expected"), [("40.0", PASS), ("41.0", ("fail", "value_changed"))])
def test_a_result_that_may_be_omitted_is_compared_as_it_is_if_it_has_no_status(value, expected):
    content = changed(changed(results(LOW), "|||F", "|||"), "|40.0|", f"|{value}|")

    assert Judged({"lis": content}, lis={"may_omit": "lab_result"}).of(LOW, "A-026") == expected


def test_a_copy_under_another_order_is_no_mix_up_while_one_format_has_the_result_in_its_place():
    table = b"MRN,Order,Test,Value\nCSYN-CTP-005,ORDER-CSYN-005-A,CS-BETA,7\nCSYN-CTP-005,ORDER-CSYN-005-B,CS-BETA,7\n"
    without_the_second = results("CTP-005").partition(b"OBX|1|NM|CS-BETA")[0]

    assert Judged({"lis": (without_the_second, table)}).of("CTP-005", "A-025", item="order-2")[1] == "value_dropped"
