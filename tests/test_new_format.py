"""A new format is one module and one row. Every command that reads evidence then works on it."""

import re
import sys

import pytest

from contextsafe.importers.formats import FORMATS, FormatRow
from reading import FAMILY
from support import BUILD, cli, findings, outcomes

BRIAR = f"id=CSYN-CTP-002;family={FAMILY};given=CSYN-BRIAR;pronouns=she/her;sex=M"
STRANGER = "id=777;family=Stranger;given=Sam;pronouns=he/him;sex=M"


@pytest.fixture(autouse=True)
def one_row(monkeypatch):
    monkeypatch.setitem(FORMATS, "toy", FormatRow("toy_format", re.compile(b"TOY")))


def toy(*cards):
    return "".join(f"{line}\n" for line in ("TOY", *cards))


def only(site, cards, settings=""):
    site.write("pathway.toml", f'name = "x"\nas_of = 2027-01-01\n[boundaries.desk]\n{settings}')
    site.give("desk", {"cards.txt": toy(*cards)} if cards else {})


def command(site, *words):
    return cli(*words, site.pathway, "--build", BUILD)


def of(site, case_id, concept, item=None):
    judged = outcomes(site.payload()).items()
    return {
        outcome for (case, _, about, _, which), outcome in judged if (case, about, which) == (case_id, concept, item)
    }


@pytest.mark.parametrize("settings", ["", 'format = "toy"'])
def test_run_finds_a_wrong_value_and_points_to_it(site, settings):
    only(site, [BRIAR], settings)
    assert of(site, "CTP-002", "pronouns") == {("pass", "affirmative_evidence_match")}

    only(site, [BRIAR.replace("she/her", "he/him")], settings)
    outcome = site.run()

    assert outcome.code == 1 and "CTP-002: pronouns changed value, first seen at desk" in outcome.out
    assert "card[1]/pair[4]" in site.built("findings.csv").read_text(encoding="utf-8")
    assert command(site, "verify").code == 0


def test_what_the_format_has_no_room_for_is_not_called_lost(site):
    only(site, [BRIAR.replace(";pronouns=she/her", "")])

    assert of(site, "CTP-002", "pronouns") == {("fail", "value_dropped")}
    assert of(site, "CTP-002", "gender_identity") == {("indeterminate", "not_exported")}


def test_its_records_are_updates_so_a_later_one_may_leave_a_value_out(site):
    only(site, [BRIAR, BRIAR.replace(";pronouns=she/her", "")])

    assert of(site, "CTP-002", "pronouns") == {("pass", "affirmative_evidence_match")}


@pytest.mark.parametrize(("code", "outcome"), [("Q", ("pass", "other_stands_for_x")), ("F", ("fail", "value_coerced"))])
def test_its_own_code_stands_for_x(site, code, outcome):
    only(site, [f"id=CSYN-CTP-012;family={FAMILY};given=;sex={code}"])

    assert of(site, "CTP-012", "recorded_sex_or_gender", "administrative") == {outcome}


def test_its_records_go_through_the_gate(site):
    only(site, [BRIAR, STRANGER])
    refused = site.run().error
    only(site, [BRIAR, STRANGER], 'other_patients = "skip"')

    assert (refused["code"], refused["path"].endswith("cards.txt, card 2")) == ("other_patient", True)
    assert site.payload().relaxations.counts["desk"] == {"records": 2, "other_patients": 1}


def test_its_spare_fields_are_searched_for_leaks(site):
    def leaks(extra):
        only(site, [f"{BRIAR};extra={extra}"], 'must_not_carry = ["gender_identity"]')
        return {found for found in findings(site.payload()) if found[3] == "disclosed"}

    assert leaks("ward 4") == set()
    assert leaks("code 446141000124107") == {("CTP-002", "gender_identity", "desk", "disclosed")}


def test_inspect_names_the_format_and_suggests_its_patients(site):
    only(site, [BRIAR.replace("CSYN-CTP-002", "88412"), STRANGER])

    printed = command(site, "inspect").out

    assert "cards.txt: toy" in printed and "Carries: pronouns, recorded_sex_or_gender" in printed
    assert '"88412" = "CTP-002"' in printed and 'other_patients = "skip"' in printed
    assert "Stranger" not in printed


def test_explain_quotes_the_field_and_nothing_else(site):
    only(site, [STRANGER, f"{BRIAR};extra=HOME ADDRESS"], 'other_patients = "skip"')
    site.run()

    printed = cli("explain", site.pathway, "CTP-002", "--build", BUILD, "--evidence").out

    assert "card[2]/pair[4] (pronouns)" in printed and "> pronouns: she/her" in printed
    assert "HOME ADDRESS" not in printed and "he/him" not in printed


def test_capture_files_its_export_unless_it_holds_a_stranger(site, tmp_path):
    def captured(*cards):
        (tmp_path / "export").write_bytes(toy(*cards).encode())
        script = "import sys; sys.stdout.buffer.write(open(sys.argv[1], 'rb').read())"
        options = ["--build", BUILD, "--boundary", "desk", "--json"]
        return cli("capture", site.pathway, *options, "--", sys.executable, "-c", script, tmp_path / "export")

    only(site, [])

    assert captured(BRIAR, STRANGER).error["code"] == "other_patient"
    assert captured(BRIAR).json["records"] == 1
    assert [path.read_bytes().decode() for path in site.folder.glob(f"evidence/{BUILD}/desk/*")] == [toy(BRIAR)]


def test_evidence_keep_keeps_it_unless_it_holds_a_stranger(site):
    only(site, [BRIAR, STRANGER], 'other_patients = "skip"')
    assert command(site, "evidence", "keep").error["code"] == "other_patient"

    only(site, [BRIAR], 'other_patients = "skip"')
    assert command(site, "evidence", "keep").code == 0
    assert [path.read_bytes().decode() for path in site.folder.glob("kept-evidence/objects/*")] == [toy(BRIAR)]


def test_selftest_says_that_it_cannot_write_the_format(site):
    only(site, [BRIAR])
    site.run()

    report = cli("selftest", site.pathway, "--json").json

    assert report["formats"] == {"desk": "not simulated"}
    assert {trial["status"] for trial in report["trials"]} == {"not_applicable"}


def test_a_format_that_is_in_no_row_is_refused_with_those_that_are(site):
    only(site, [BRIAR], 'format = "hl7"')

    error = site.run().error

    assert error["path"].endswith("boundaries.desk.format") and "hl7v2-er7" in error["message"]
