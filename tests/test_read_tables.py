"""What tables and the two small JSON formats say."""

from datetime import date, datetime

import pytest

from contextsafe.fixtures import PACK_FOLDER
from reading import OURS, codes, read, refused, tokens, xlsx


def test_fields_names_the_columns_that_have_no_usual_heading():
    export = f"Chart,Goes by,Gender\n{OURS},CSYN-BRI,F\n"

    reading = read(export, fields={"patient_id": "chart", "name_to_use": "GOES BY", "gender_identity": "Gender"})

    assert (codes(reading, "name_to_use"), codes(reading, "gender_identity")) == (["CSYN-BRI"], ["F"])
    assert codes(reading, "recorded_sex_or_gender") == []


@pytest.mark.parametrize("header", ["Gender,Ward", "Pronouns,Preferred pronouns"])
def test_an_ambiguous_heading_is_named(header):
    refusal = refused(f"MRN,{header}\n{OURS},a,b\n")

    assert refusal.code == "ambiguous_header"
    assert f'"{header.partition(",")[0]}"' in refusal.cause


@pytest.mark.parametrize(
    ("export", "code"),
    [
        (f'MRN,Test,Result\n{OURS},T,"1,234"\n', "ambiguous_number"),
        (f"MRN,Pronouns,Pronouns end\n{OURS},he/him,3/4/2027\n", "ambiguous_date"),
        (f"MRN,Pronouns,Pronouns end\n{OURS},he/him,46023\n", "ambiguous_date"),
        (f"MRN,Gender identity\n{OURS},4.46141E+14\n", "rounded_code"),
        (f"MRN,Name to use,Sex\n{OURS},Doe, Bri,F\n", "malformed_table"),
    ],
)
def test_a_cell_that_could_be_misread_is_refused_with_its_row(export, code):
    refusal = refused(export)

    assert (refusal.code, "row 2" in refusal.where) == (code, True)


@pytest.mark.parametrize(("low", "high"), [("3", "5"), ("3", ""), ("", "5")])
def test_a_range_may_be_in_two_columns(low, high):
    (token,) = tokens(read(f"MRN,Test,Result,Low,High\n{OURS},T,4,{low},{high}\n"), "lab_result")

    assert [each.to_data() for each in token.ranges] == [{k: v for k, v in (("low", low), ("high", high)) if v}]


@pytest.mark.parametrize("typed", ["2027-01-15T13:05", "1/15/2027 1:05 PM", "15-Jan-2027 13:05", "202701151305"])
def test_a_results_time_is_read_as_people_type_it(typed):
    reading = read(f"MRN,Test,Result,Result time\n{OURS},T,4,{typed}\n")

    assert reading.sightings[-1].reported == datetime(2027, 1, 15, 13, 5)


@pytest.mark.parametrize("others", ["refuse", "skip"])
def test_a_header_may_be_repeated_but_not_changed(others):
    page = f"MRN,Sex,Gender identity\n{OURS},M,F\n"

    assert read(page * 2, other_patients=others).counts == {"records": 2}
    assert refused(page + f"MRN,Gender identity,Sex\n{OURS},F,M\n", other_patients=others).code == "malformed_table"


def test_a_workbooks_numbers_and_dates_are_read_as_they_are_shown():
    rows = [["MRN", "Gender identity", "Gender identity start"], [88412, 446141000124107, date(2020, 3, 4)]]

    (token,) = tokens(read(xlsx([["Notes"]], rows), patients={"88412": "CTP-002"}), "gender_identity")

    assert (token.written, token.start) == ("446141000124107", "2020-03-04")


def test_a_canonical_envelope_is_read_only_at_its_own_checkpoint():
    envelope = (PACK_FOLDER.parent / "reference/evidence-source.json").read_text(encoding="utf-8")
    envelope = envelope.replace("CSYN-CTP-I01", OURS)

    assert read(envelope).case_ids == {"CTP-002"}
    assert refused(envelope.replace('"ehr"', '"interface"')).code == "checkpoint_mismatch"
