"""A finding has the true place and the true reason."""

import json

import pytest

from contextsafe.contracts.lab_table import LabTable
from contextsafe.contracts.values import Spcu
from contextsafe.fixtures.hospital.order_faults import drop_spcu
from hospital import ABSENT, AMBIGUOUS, PASS, Judged, changed, chart, export
from reading import concept
from support import AS_OF, charts, cli, findings, pack

SPCU = "sex_parameter_for_clinical_use"
BY_SEX = ("pass", "judged_without_spcu")
WRONG_RANGE, OTHER_RANGE, NO_RANGE = (
    ("fail", name) for name in ("range_changed", "range_for_other_context", "range_missing")
)
RESULT = export("hl7v2", chart("CTP-002"))
ORDER = export("hl7v2", chart("CTP-002"), stages=("orders",))


def without_spcu(content):
    return changed(content, "GSC|", "ZZZ|")


def test_a_loss_beyond_a_boundary_that_may_omit_the_value_names_both(site):
    site.configure("ehr", 'may_omit = ["lab_result", "pronouns"]')
    site.edit("ehr", "individual-pronouns", "other")
    site.edit("interface", "90778-2", "other")

    found = {(finding.checkpoint, finding.after, finding.omitted_at) for finding in site.payload().divergence.findings}

    assert found == {("interface", "registration", ("ehr",))}
    assert "first seen at interface, after registration (or lost at ehr, which may omit it)" in site.run().out


@pytest.mark.parametrize(
    ("reported", "expected"),
    [("41.0-63.0|N", BY_SEX), ("41.0-54.0|N", BY_SEX), ("32.0-54.0|N", BY_SEX), ("1-99|N", WRONG_RANGE)],
    ids=["for the sex", "for no context", "for the SPCU", "for nobody"],
)
def test_a_lab_that_no_spcu_reaches_may_go_by_sex(reported, expected):
    exports = {"engine": without_spcu(ORDER), "lab": changed(without_spcu(RESULT), "32.0-54.0|N", reported)}

    judged = Judged(exports, engine={"may_omit": [SPCU, "lab_result"]}, lab={"may_omit": SPCU})

    assert judged.of("CTP-002", "A-027") == expected


def test_the_flag_must_then_fit_the_range_that_the_lab_used():
    def flag_rule(reported):
        result = changed(without_spcu(export("hl7v2", chart("CTP-003"))), "41.0-63.0|L", reported)
        return Judged({"lab": result}, lab={"may_omit": SPCU}).of("CTP-003", "A-028")

    assert flag_rule("32.0-54.0|N") == BY_SEX
    assert flag_rule("32.0-54.0|L") == ("fail", "flag_changed")
    assert flag_rule("41.0-63.0|N") == ("fail", "flagged_normal")


BY_ADMINISTRATIVE_SEX = changed(without_spcu(RESULT), "32.0-54.0", "41.0-63.0")
ORDER_LIST = b"MRN,Test\nCSYN-CTP-002,CS-ALPHA\n"


@pytest.mark.parametrize(
    "upstream",
    [{"a": ORDER}, {"a": ORDER, "b": ORDER_LIST}, {"a": ORDER, "b": BY_ADMINISTRATIVE_SEX}],
    ids=["sent", "an export with no column between", "after the lab"],
)
def test_a_lab_that_was_sent_the_spcu_must_use_it_though_it_need_not_return_it(upstream):
    omitting = {"may_omit": [SPCU, "lab_result"]}

    judged = Judged(upstream | {"last": BY_ADMINISTRATIVE_SEX}, b=omitting, last=omitting)

    assert judged.of("CTP-002", "A-027") == OTHER_RANGE


def test_a_lab_is_not_blamed_for_a_sex_that_was_coerced_on_the_way():
    coerced = changed(export("hl7v2", chart("CTP-012"), stages=("orders",)), "|X\r", "|F\r")
    result = changed(export("hl7v2", chart("CTP-012")), "27.0-38.0", "21.0-38.0")

    assert Judged({"engine": coerced, "lab": result}).of("CTP-012", "A-027") == PASS
    assert Judged({"engine": changed(coerced, "|F\r", "|X\r"), "lab": result}).of("CTP-012", "A-027") == OTHER_RANGE


def test_a_pathway_with_no_spcu_passes_and_says_so_once(site):
    made = charts()
    drop_spcu(made)
    for boundary, format, stage in (
        ("ehr", "fhir", "orders"),
        ("interface", "hl7v2", "orders"),
        ("lis_return", "hl7v2", "results"),
    ):
        site.give(boundary, {"export": export(format, *made, stages=(stage,))})
        site.configure(boundary, f"may_omit = {json.dumps([SPCU, 'lab_result'][: 1 + (stage == 'orders')])}")

    outcome = site.run()

    assert (outcome.code, outcome.out.count("carries no sex parameter")) == (0, 1)
    assert site.built("findings.html").read_text(encoding="utf-8").count("carries no sex parameter") == 1


def test_a_tables_f_and_m_rows_serve_for_an_spcu_that_has_none():
    case = pack().cases[1]
    rows = [row.model_copy(update={"test": "CS-ALPHA"}) for row in pack().lab_table.rows if row.test == "CS-BYSEX"]

    result = LabTable(rows=rows).expected(case, case.orders[0], AS_OF).result

    assert (case.administrative_sex(AS_OF), result.low, result.high) == ("M", "21.0", "38.0")


@pytest.mark.parametrize("format", ["hl7v2", "fhir", "csv"])
@pytest.mark.parametrize(
    ("case_id", "value", "expected"),
    [
        ("CTP-009", "female-typical", "pass"),
        ("CTP-009", "male-typical", "fail"),
        ("CTP-001", "female-typical", "fail"),
        ("CTP-013", "male-typical", "fail"),
    ],
)
def test_a_patients_spcu_is_no_fault_if_it_agrees_with_identity_and_every_recorded_sex(
    format, case_id, value, expected
):
    made = chart(case_id)
    made.spcu = Spcu(value=value)
    if format == "csv" and made.orders:  # In a row that has an order, it is the order's.
        made.orders[0].spcus = [made.spcu]

    assert Judged({"ehr": export(format, made)}).of(case_id, "A-024")[0] == expected


def test_a_controls_spcu_may_be_on_the_patient_but_not_on_an_order_that_had_none():
    on_the_patient, on_the_order = chart("CTP-013"), chart("CTP-013")
    on_the_patient.spcu = Spcu(value="female-typical")
    on_the_order.orders[0].spcus = [Spcu(value="female-typical", context_id="any")]

    assert Judged({"ehr": export("hl7v2", on_the_patient)}).of("CTP-013", "A-024") == ABSENT
    assert Judged({"ehr": export("hl7v2", on_the_order)}).of("CTP-013", "A-024") == ("fail", "spcu_derived")


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("32-54 U/L: adults, fasting", PASS),
        ("32-54 mg/dL in adults", ("fail", "range_unit_changed")),
        ("Adults 32.0 - 54.0", AMBIGUOUS),
        ("32,0-54,0", AMBIGUOUS),
        ("41-63 for men; for women 32-54", AMBIGUOUS),
        ("41-63 for men", WRONG_RANGE),
        ("32-545 for adults", WRONG_RANGE),
        ("See below", WRONG_RANGE),
    ],
)
@pytest.mark.parametrize("format", ["hl7v2", "fhir"])
def test_a_range_that_cannot_be_parsed_is_judged_by_its_start_and_its_numbers(format, written, expected):
    made = chart("CTP-002")
    made.orders[0].range_words = written

    assert Judged({"lab": export(format, made)}).of("CTP-002", "A-027") == expected


def between(low, high, **more):
    return {"low": {"value": low}, "high": {"value": high}, **more}


def years(low, high):
    return {"low": {"value": low, "code": "a"}, "high": {"value": high, "code": "a"}}


FEMALE, MALE = {"appliesTo": [concept("248152002")]}, {"appliesTo": [{"text": "Male"}]}


@pytest.mark.parametrize(
    ("ranges", "expected"),
    [
        ([between(21, 38, **FEMALE), between(27, 46, **MALE)], PASS),
        ([between(21, 38, **MALE), between(27, 46, **FEMALE)], WRONG_RANGE),
        ([between(27, 38, type=concept("normal")), between(1, 99, type=concept("therapeutic"))], PASS),
        ([between(27, 38, type=concept("therapeutic"))], NO_RANGE),
        ([between(27, 38, type={"text": "Critical limits"})], NO_RANGE),
        ([between(27, 38, age=years(18, 64)), between(1, 9, age=years(0, 17))], PASS),
        ([between(27, 38, age=years(0, 17))], NO_RANGE),
        ([between(27, 38, text="21-38")], WRONG_RANGE),
    ],
)
def test_a_fhir_range_counts_only_for_whom_it_applies_to(ranges, expected):
    whole = json.loads(export("fhir", chart("CTP-012")))
    whole["entry"][-2]["resource"]["referenceRange"] = ranges

    assert Judged({"lab": json.dumps(whole).encode()}).of("CTP-012", "A-027") == expected


@pytest.mark.parametrize(
    ("flag", "status"),
    [("7^^99LAB^H^^HL70078", "pass"), ("H^High", "pass"), ("7^^99LAB^N^^HL70078", "fail"), ("H^Normal", "fail")],
)
def test_every_coding_and_wording_of_a_flag_is_read_whatever_a_row_says(site, flag, status):
    row = {
        "source": {"concept": "lab_result", "carrier": "flag", "token": "7"},
        "target": {"concept": "lab_result", "value": "H"},
    }
    site.write("mapping.json", json.dumps({"rows": [row]}))
    site.configure("lis_return", 'mapping = "mapping.json"')
    site.edit("lis_return", "|H|", f"|{flag}|")

    assert site.payload().verdict == status


def with_row(site, concept, token, value):
    row = {"source": {"concept": concept, "token": token}, "target": {"concept": concept, "value": value}}
    site.write("mapping.json", json.dumps({"rows": [row]}))
    site.configure("lis_return", 'mapping = "mapping.json"')
    return site.run()


@pytest.mark.parametrize("code", ["LA22878-5", "LA22880-1", "LA22881-9", "LA22882-7", "LA46-8"])
def test_a_loinc_answer_cannot_be_bound_to_another_identity(site, code):
    assert with_row(site, "gender_identity", code, "446141000124107").error["code"] == "standard_value_rebound"


def test_a_row_that_contradicts_the_text_beside_its_code_is_refused_and_never_suggested(site):
    site.edit("lis_return", "LA29519-8^she/her^LN", "P1^He/Him^L")

    assert {reason for *_, reason in findings(site.payload())} == {"value_changed"}
    assert '"token": "P1"' not in cli("inspect", site.pathway, "--build", "b1").out
    error = with_row(site, "pronouns", "P1", "she/her").error
    assert (error["code"], error["path"]) == ("mapping_contradicts_text", "mapping.json, rows[0]")

    site.edit("lis_return", "He/Him", "Feminine")
    assert site.run().code == 0


def test_inspect_calls_no_standard_code_local_and_offers_no_standard_place_for_another_concept(site):
    site.edit("interface", "|U\r", "|UN\r")
    site.edit("interface", "GSP|2|S||90778-2", "GSP|2|S||76689-9")

    printed = cli("inspect", site.pathway, "--build", "b1").out

    assert "UN" not in printed.replace("UNK", "") and "GSP:" not in printed
    assert ("CTP-008", "recorded_sex_or_gender", "interface", "value_coerced") in findings(site.payload())
