"""Which result counts, and what the lab table accepts."""

from datetime import datetime

import pytest

from contextsafe.contracts.lab_table import LabRow, LabTable
from contextsafe.fixtures.writers.hl7v2 import write_messages
from hospital import PASS, WRONG, Judged, changed, chart, export
from support import AS_OF, pack

NO_RANGE = {"low": None, "high": None}
DUAL = "F: 21.0-38.0; M: 27.0-46.0"


def result(hour=9, case_id="CTP-012", **facets):
    made = chart(case_id)
    made.orders[0].result = made.orders[0].result.model_copy(update=facets)
    return write_messages([made], "results", datetime(2027, 1, 1, hour))[0].encode()


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ([(8, {"value": "1"}), (9, {})], PASS),
        ([(8, {}), (9, {"value": "1"})], WRONG),
        ([(9, {"value": "1"}), (9, {})], WRONG),
        ([(9, {"value": "1"}), (9, {"status": "corrected"})], PASS),
        ([(9, {}), (9, {"value": "1", "status": "corrected"})], WRONG),
        ([(9, {"value": "1", "status": "preliminary"}), (9, {})], PASS),
        ([(9, {"status": "preliminary"})], ("indeterminate", "preliminary_only")),
        ([(9, {}), (9, {"status": "withdrawn"})], ("indeterminate", "result_withdrawn")),
        ([(8, {"status": "withdrawn"}), (9, {})], PASS),
        ([(8, {"status": "preliminary"}), (9, {"status": "finalised", "value": None})], PASS),
        ([(8, {"status": "preliminary", "value": "1"}), (9, {"status": "finalised", "value": None})], WRONG),
        ([(9, {"value": None})], ("fail", "value_dropped")),
        ([(9, {"value": '""'})], ("fail", "value_cleared")),
        ([(9, {"value": "see note"})], ("fail", "result_not_reported")),
        ([(9, {}), (10, {"analyte": "EXTRA", "value": "1"})], PASS),
    ],
)
def test_the_newest_result_counts_in_whatever_order_they_were_logged(results, expected):
    messages = [result(hour, **facets) for hour, facets in results]

    for logged in (messages, messages[::-1]):
        assert Judged({"lis": b"".join(logged)}).of("CTP-012", "A-026") == expected


def test_results_without_times_all_count():
    table = (
        "MRN,Test,Value,Unit,Result time\nCSYN-CTP-012,CS-BYSEX,1,mg/dL,\nCSYN-CTP-012,CS-BYSEX,47,mg/dL,2027-01-01\n"
    )

    assert Judged({"lis": table.encode()}).of("CTP-012", "A-026") == WRONG


@pytest.mark.parametrize("status", ["withdrawn", "preliminary"])
def test_a_result_that_is_not_final_may_be_omitted_like_any_other(status):
    judged = Judged({"ehr": result(status=status)}, ehr={"may_omit": "lab_result"})

    assert judged.of("CTP-012", "A-026") == ("not_applicable", "omission_allowed")


@pytest.mark.parametrize(
    ("case_id", "flag", "status"),
    [("CTP-002", None, "pass"), ("CTP-002", "H", "fail"), ("CTP-012", "HH", "pass"), ("CTP-003", "LL", "pass")],
)
def test_a_stronger_flag_or_none_in_range_is_accepted(case_id, flag, status):
    assert Judged({"lis": result(case_id=case_id, flag=flag)}).result(case_id, "A-028").status == status


def test_a_wrong_number_leaves_the_range_and_flag_to_their_own_rules():
    judged = Judged({"lis": result(value="99")})

    assert {each.rule_id for each in judged.results if each.status == "fail"} == {"A-026"}


def test_a_bound_that_becomes_inclusive_is_another_range():
    content = changed(export("hl7v2", chart("CTP-006")), "|<72.0|", "|<=72.0|")

    assert Judged({"lis": content}).of("CTP-006", "A-027") == ("fail", "range_changed")


def test_a_range_that_cannot_be_read_passes_no_rule_about_it():
    judged = Judged({"lis": changed(result(), "27.0-38.0", "from 27 up to 38")})

    assert judged.of("CTP-012", "A-027") == judged.of("CTP-012", "A-029") == ("indeterminate", "ambiguous_evidence")


def accepting(policy):
    rows = [
        row.model_copy(update={"accepts": tuple(policy.split())})
        if (row.test, row.context) == ("CS-BYSEX", "none")
        else row
        for row in pack().lab_table.rows
    ]
    return pack().model_copy(update={"lab_table": LabTable(rows=tuple(rows))})


@pytest.mark.parametrize(
    ("shown", "flag", "accepted_under"),
    [
        ("27.0-38.0", "H", {"range"}),
        (DUAL, "H", {"dual"}),
        ("", "A", {"flag"}),
        ("", "H", {"flag"}),
        ("", "L", set()),
        ("", "N", set()),
        ("", "", set()),
        ("21.0-38.0", "H", set()),
        ("M: 21.0-38.0; F: 27.0-46.0", "H", set()),
    ],
)
def test_with_no_context_the_lab_table_says_what_is_accepted(shown, flag, accepted_under):
    for policy in ("range", "dual", "flag", "range dual flag"):
        own = accepting(policy)
        case = next(each for each in own.cases if each.case_id == "CTP-012")
        value = own.lab_table.expected(case, case.orders[0], AS_OF).result.value
        content = changed(result(value=value), "|27.0-38.0|H|", f"|{shown}|{flag}|")

        failures = Judged({"lis": content}, own_pack=own).failures

        assert (not failures) == bool(accepted_under & set(policy.split())), policy


def test_all_five_positions_occur_and_each_has_the_flag_that_follows():
    flags = {
        (order.position, pack().lab_table.expected(case, order, AS_OF).result.flag)
        for case in pack().cases
        for order in case.orders
    }

    assert flags == {("below", "L"), ("lower_bound", "N"), ("inside", "N"), ("upper_bound", "N"), ("above", "H")}


@pytest.mark.parametrize(
    ("position", "expected"), [("inside", ("40", "N")), ("lower_bound", ("10", "L")), ("above", ("901", "H"))]
)
def test_dual_ranges_that_do_not_meet_give_a_value_that_fits_its_flag(position, expected):
    rows = [
        {"context": "F", "low": "10", "low_inclusive": False, "high": "70"},
        {"context": "M", "low": "300", "high": "900"},
        {"context": "none", "accepts": "dual"},
    ]
    table = LabTable(rows=tuple(LabRow(test="CS-BYSEX", unit="ng/dL", **row) for row in rows))
    case = next(each for each in pack().cases if each.case_id == "CTP-012")

    made = table.expected(case, case.orders[0].model_copy(update={"position": position}), AS_OF).result

    assert (made.value, made.flag) == expected


@pytest.mark.parametrize(("position", "value"), [("below", 0), ("inside", 1.5), ("above", 3)])
@pytest.mark.parametrize("bounds", [("1", "2"), ("1.0", "2.00")])
def test_a_spreadsheet_that_drops_trailing_zeros_changes_no_value(bounds, position, value):
    table = LabTable(rows=(LabRow(test="CS-BYSEX", unit="g/L", context="all", low=bounds[0], high=bounds[1]),))
    case = next(each for each in pack().cases if each.case_id == "CTP-012")

    made = table.expected(case, case.orders[0].model_copy(update={"position": position}), AS_OF).result

    assert float(made.value) == value


def test_a_result_under_the_patients_other_order_fails():
    content = export("hl7v2", chart("CTP-005"))
    second_order = content[content.rindex(b"SPM|1|SPEC-CSYN-005-A") : content.rindex(b"OBX")]

    judged = Judged({"lis": content.replace(second_order, b"").replace(b"005-B", b"005-A")})

    assert judged.of("CTP-005", "A-025", item="order-1") == PASS
    assert judged.of("CTP-005", "A-025", item="order-2") == ("fail", "wrong_order")


def test_another_result_for_the_same_analyte_is_not_taken_for_a_stray():
    made = chart("CTP-005")
    made.orders[0].result = made.orders.pop().result.model_copy(update={"value": "99"})

    assert Judged({"lis": export("hl7v2", made)}).result("CTP-005", "A-025", item="order-2").status == "indeterminate"
