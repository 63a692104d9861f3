"""A sheet, row or key that is not read is never passed over in silence."""

import io
import json

import openpyxl
import pytest

from hospital import export
from reading import FAMILY, OURS, codes, read, refused, xlsx, zipped
from support import BUILD, cli
from upkeep_support import small_site

TABLE = [["MRN", "Last name", "Pronouns"], [OURS, FAMILY, "she/her"]]
COVER = [["Registration extract"], ["Run on", "2027-01-01"], ["Rows", 55012]]
ROW = {"patient_id": OURS, "pronouns": "she/her"}


def as_csv(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.fixture
def site(tmp_path):
    return small_site(tmp_path)


def run_with_sheet(site, sheet):
    patients = [line.split(",") for line in export("csv", stages=("patients",)).decode().splitlines()]
    site.give("registration", {"export.xlsx": xlsx(patients, sheet, [])})
    return site.run()


@pytest.mark.parametrize("cell", [OURS, 5501, f"{FAMILY.title()}, B", "csyn-briar", f"see {OURS}."])
def test_a_sheet_with_a_test_patient_and_no_header_refuses_the_run(site, cell):
    site.write("pathway.toml", site.pathway.read_text() + '[patients]\n"5501" = "CTP-002"\n')

    error = run_with_sheet(site, [["Chart", "Pronouns"], [cell, "xe/xem"]]).error

    assert error["path"].endswith("export.xlsx, sheet 2")
    assert "patient_id" in error["message"]


def test_a_cover_sheet_is_counted_and_an_empty_one_is_not(site):
    site.write("pathway.toml", site.pathway.read_text() + '[patients]\n"5501" = "CTP-002"\n')

    outcome = run_with_sheet(site, COVER)

    assert outcome.code == 0
    assert "with no header and no test patient, not read: 1" in outcome.out


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read(state):
    workbook, content = openpyxl.load_workbook(io.BytesIO(xlsx(COVER, TABLE))), io.BytesIO()
    workbook.worksheets[1].sheet_state = state
    workbook.save(content)

    assert codes(read(content.getvalue()), "pronouns") == ["she/her"]


def test_a_member_that_no_format_reads_is_refused():
    assert "member 2" in refused(zipped({"a": as_csv(TABLE), "b": f"Chart,Pronouns\n{OURS},he/him\n"})).where


@pytest.mark.parametrize("form", [as_csv, xlsx])
@pytest.mark.parametrize("heading", ["Chart", "MRN"])
def test_a_test_patients_row_above_the_header_is_refused(form, heading):
    assert refused(form([[heading, "Pronouns"], [OURS, "he/him"], *TABLE])).where.endswith("row 2")


@pytest.mark.parametrize("form", [as_csv, xlsx])
def test_a_title_or_a_parameter_may_name_a_test_patient(form):
    export = form([*COVER, [f"Patients called {FAMILY}"], ["MRN:", OURS], *TABLE])

    assert codes(read(export), "pronouns") == ["she/her"]


def test_json_rows_under_another_key_are_refused_or_counted():
    assert refused({"rows": [], "corrections": [ROW]}).where.endswith("key 2")

    reading = read({"rows": [ROW], "query": {"limit": 9}, "columns": [{"name": "pronouns"}], "count": 1})
    assert reading.counts["unread_sheets"] == 1


def test_a_nested_json_value_is_not_taken_for_an_empty_cell():
    assert refused({"rows": [ROW, ROW | {"pronouns": {"code": "he/him"}}]}).where.endswith("row 2")
    assert refused({"rows": [{"patient_id": OURS, "results": [{"value": 1}]}]}).code == "malformed_table"
    assert read({"rows": [ROW | {"tags": ["a"], "address": {"city": "A"}, "sex": []}]}).sightings


@pytest.mark.parametrize(
    "content",
    [as_csv([["Chart", "Pronouns"], ["777", "he/him"], *TABLE]), json.dumps({"rows": [ROW], "more": [{"id": 777}]})],
    ids=["above the header", "under another key"],
)
def test_rows_that_are_not_read_are_not_kept(site, content):
    site.give("registration", {"export": content})

    assert cli("evidence", "keep", site.pathway, "--build", BUILD).error["code"] == "unchecked_content"
