import re
import subprocess
import sys
from datetime import datetime

import pytest

from contextsafe.contracts.errors import Refusal
from contextsafe.fixtures.v2_validation import validate_message
from contextsafe.fixtures.writers.hl7v2 import V2Style, write_messages
from support import charts, cli, replace_in

STYLES = [V2Style(version, identity) for version in ("2.9.1", "2.5.1") for identity in ("gsp", "obx")]
NOON = datetime(2027, 1, 1, 12)


@pytest.fixture(params=["2.9.1", "2.5.1"])
def version(request):
    return request.param


def message(version, stage="results", case="CTP-011", identity="gsp"):
    """CTP-011 has two orders, each with an SPCU."""
    chart = next(chart for chart in charts() if chart.case_id == case)
    return write_messages([chart], stage, NOON, V2Style(version, identity))[0]


def with_field(text, field, value):
    """The message with this value in the first segment of that name."""
    name, number = field.split("-")
    old = re.search(rf"(?<![^\r]){name}\|[^\r]*", text)[0]
    fields = old.split("|") + [""] * 60
    fields[int(number) - (name == "MSH")] = value
    return text.replace(old, "|".join(fields).rstrip("|"), 1)


def with_segments(text, names):
    """The first segment of each name, in this order. One that the message lacks is made up."""
    first = {line[:3]: line for line in reversed(text.split("\r"))}
    return "".join(first.get(name, f"{name}|1") + "\r" for name in names.split())


def refusal(text, version):
    with pytest.raises(Refusal) as raised:
        validate_message(text, version)
    assert raised.value.code == "invalid_message"
    return raised.value


@pytest.mark.parametrize("style", STYLES, ids=str)
@pytest.mark.parametrize("stage", ["patients", "orders", "results"])
def test_every_emitted_form_passes(style, stage):
    for text in write_messages(charts(), stage, NOON, style):
        validate_message(text, style.version)


DATED = [("PID-7", "{}"), ("MSH-7", "{}"), ("PID-5", "A^B^^^^^N^^^^^{}"), ("GSP-6", "{}"), ("GSC-5", "^{}")]


@pytest.mark.parametrize(("field", "form"), DATED)
@pytest.mark.parametrize("date", ["20271345", "20270230", "202713", "202700", "20271", "2027-01-31", "20270101250000"])
def test_a_bad_date_is_refused_and_not_quoted(version, field, form, date):
    refused = refusal(with_field(message(version), field, form.format(date)), version)

    assert (refused.where.split(".")[0], refused.cause) == (field, "this date is not in the calendar")
    assert date not in refused.where + refused.cause


@pytest.mark.parametrize(("field", "form"), DATED)
@pytest.mark.parametrize("date", ["2027", "202702", "20280229", "20270131235959.5-0800"])
def test_a_partial_or_precise_date_passes(version, field, form, date):
    validate_message(with_field(message(version), field, form.format(date)), version)


@pytest.mark.parametrize("value", ["high", ">5", "1,5", "NaN", "1_0", "1e3", "."])
def test_a_numeric_result_must_be_a_number(version, value):
    assert refusal(with_field(message(version), "OBX-5", value), version).where == "OBX-5"
    validate_message(with_field(with_field(message(version), "OBX-5", value), "OBX-2", "ST"), version)


@pytest.mark.parametrize("value", ["0", "-1.50", "+.5", "5.", "0.000000000000000001"])
def test_any_plain_number_passes(version, value):
    validate_message(with_field(message(version), "OBX-5", value), version)


@pytest.mark.parametrize("field", ["MSH-10", "PID-3", "PID-5", "PV1-2", "OBR-4", "OBX-11", "GSP-5", "GSC-6"])
@pytest.mark.parametrize("nothing", ["", "^^"])
def test_a_required_field_must_be_filled(version, field, nothing):
    refused = refusal(with_field(message(version), field, nothing), version)

    assert (refused.where, refused.cause) == (field, "this is required, and is empty")


@pytest.mark.parametrize(
    ("field", "value", "where"),
    [
        ("GSP-6", "2026^2027^2028", "GSP-6.3"),
        ("PID-5", "A" + "^" * 15 + "B", "PID-5.16"),
        ("PID-5", "A^B&C", "PID-5.2"),
        ("PID-3", "1^^^A&B&C&D^MR", "PID-3.4.4"),
        ("OBX-11", "F^Final", "OBX-11"),
        ("GSP-8", "A", "GSP-8"),
        ("PID-7", "2026~2027", "PID-7"),
        ("OBX-2", "XYZ", "OBX-5"),
        ("MSH-9", "ORU^R01^ORU_R99", "MSH-9"),
    ],
)
def test_what_the_standard_has_no_place_for_is_refused(version, field, value, where):
    assert refusal(with_field(message(version), field, value), version).where == where


def test_each_version_is_held_to_its_own_tables():
    assert refusal(message("2.9.1"), "2.5.1").where == "OBX-29"
    assert refusal(with_field(message("2.9.1"), "PID-3", "1"), "2.9.1").where == "PID-3.5"
    validate_message(with_field(message("2.5.1"), "PID-3", "1"), "2.5.1")


@pytest.mark.parametrize(
    ("stage", "names", "where"),
    [
        ("patients", "MSH PID PV1", "segment 2 (PID)"),
        ("patients", "MSH EVN PID GSP", "after segment 4"),
        ("patients", "EVN PID PV1", "MSH-9"),
        ("patients", "MSH EVN PV1 PID", "segment 3 (PV1)"),
        ("patients", "MSH EVN PID PID PV1", "segment 4 (PID)"),
        ("patients", "MSH EVN GSP PID PV1", "segment 3 (GSP)"),
        ("patients", "MSH EVN PID PV1 GSP", "segment 5 (GSP)"),
        ("patients", "MSH EVN PID ZPD PV1", "segment 4 (ZPD)"),
        ("patients", "MSH EVN PID PV1 GSX", "segment 5 (GSX)"),
        ("patients", "MSH EVN PID PV1 SPM", "segment 5 (SPM)"),
        ("orders", "MSH PID PV1", "after segment 3"),
        ("orders", "MSH PID PV1 OBR SPM", "segment 4 (OBR)"),
        ("orders", "MSH PID GSC GSP PV1 ORC OBR", "segment 4 (GSP)"),
        ("results", "MSH PID PV1 ORC OBR OBX SPM ORC SPM", "segment 9 (SPM)"),
    ],
)
def test_a_missing_misplaced_or_unknown_segment_is_refused(version, stage, names, where):
    assert refusal(with_segments(message(version, stage), names), version).where == where


def test_optional_segments_can_be_left_out_and_orders_can_be_many(version):
    validate_message(with_segments(message(version, "patients"), "MSH EVN PID PV1"), version)
    validate_message(with_segments(message(version, "orders"), "MSH PID" + " ORC OBR SPM" * 50), version)


@pytest.mark.parametrize(("identity", "field"), [("gsp", "GSC-5.1"), ("obx", "OBX-5.1")])
def test_emit_names_the_case_with_a_bad_period_and_writes_nothing(site, version, identity, field):
    replace_in(site.folder / "pack/cases/CTP-011.toml", "2019-09-16", '"2019-13"')
    output = site.folder / "send"

    emit = cli("pack", "emit", site.pathway, "--output", output, "--hl7-version", version, "--identity", identity)

    assert emit.error["code"] == "invalid_message"
    assert f"orders.hl7, message 11 (case CTP-011), {field}" in emit.err
    assert "Correct the dates in the case's file" in emit.err
    assert not output.exists()


def test_emit_sends_a_result_with_an_exponent_back_to_the_lab_table(site):
    replace_in(site.folder / "pack/lab-table.csv", "41.0", "4.1e1")

    emit = cli("pack", "emit", site.pathway, "--output", site.folder / "send")

    assert "results.hl7, message 4 (case CTP-004), OBX-5" in emit.err
    assert "lab-table.csv" in emit.error["message"]


def test_emit_sends_a_value_of_only_spaces_back_to_the_case(site):
    identity = 'value = "446141000124107", code_system = "http://snomed.info/sct"'
    replace_in(site.folder / "pack/cases/CTP-009.toml", identity, 'value = " "')

    emit = cli("pack", "emit", site.pathway, "--output", site.folder / "send")

    assert "adt.hl7, message 9 (case CTP-009), GSP-5" in emit.err
    assert "only spaces" in emit.error["message"]


def test_the_demo_and_selftest_do_not_import_hl7apy(tmp_path):
    script = """
import sys
from contextsafe.pipeline.cli import invoke
assert invoke(["demo", "demo"]) in (0, 1)
assert invoke(["selftest", "demo/pathway.toml"]) == 0
assert "hl7apy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)
