"""Riverside, from its unconfigured exports to its findings and diff, by the steps of docs/tutorial.md."""

import json
import re
import shutil
import tomllib
from pathlib import Path

import pytest

import riverside
from contextsafe.fixtures import files_in
from pasting import paste
from support import Site, cli, replace_in

PAGE = (Path(__file__).parent.parent / "docs/tutorial.md").read_text(encoding="utf-8")
WITH_X = {"CTP-001", "CTP-007", "CTP-010", "CTP-012"}
WITH_AN_IDENTITY = {f"CTP-{number:03}" for number in range(1, 15)} - {"CTP-008"}


def blocks(language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", PAGE)


class Reader(Site):
    """Follows the page, and keeps all that is printed."""

    def __init__(self, folder):
        self.folder, self.pathway = folder, folder / "pathway.toml"
        self.printed = cli("tutorial", folder).out

    def do(self, command, *arguments, exits=0):
        outcome = cli(command, self.pathway, *arguments)
        assert outcome.code == exits, outcome.err
        self.printed += outcome.out + outcome.err
        return outcome.out

    def findings(self, build):
        found = json.loads(self.built("receipt.json", build).read_bytes())["payload"]["divergence"]["findings"]
        return {(each["case_id"], each["checkpoint"], each["reason"]) for each in found}


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    reader = Reader(tmp_path_factory.mktemp("tutorial") / "riverside")
    reader.do("run", "--build", "2027.1", exits=2)
    reader.do("inspect", "--build", "2027.1")
    reader.write("pathway.toml", reader.pathway.read_text(encoding="utf-8") + blocks("toml")[0])
    shutil.copyfile(reader.folder / "finished/pack/lab-table.csv", reader.folder / "pack/lab-table.csv")
    paste(reader, reader.do("inspect", "--build", "2027.1"))
    reader.do("run", "--build", "2027.1", exits=1)
    reader.do("explain", "--build", "2027.1", "CTP-012")
    reader.do("run", "--build", "2027.2", exits=1)
    reader.do("diff", "2027.1", "2027.2", exits=1)
    return reader


def test_the_first_build_shows_the_laboratorys_fault_and_nothing_else(reader):
    summary = json.loads(reader.built("receipt.json", "2027.1").read_bytes())["payload"]["summary"]

    assert reader.findings("2027.1") == {("CTP-012", "lis_return", "range_missing")}
    assert summary["indeterminate"] == 0


def test_the_release_shows_the_engines_two_faults_and_nothing_else(reader):
    coerced = {(case_id, "interface", "value_coerced") for case_id in WITH_X}
    disclosed = {(case_id, "billing", "disclosed") for case_id in WITH_AN_IDENTITY}

    assert reader.findings("2027.2") == coerced | disclosed


def test_inspect_has_nothing_left_to_say_of_the_settings(reader):
    printed = reader.do("inspect", "--build", "2027.1")

    assert printed.endswith("\n\nNo settings to suggest.\n")
    assert not re.search("Unbound|may be in|lab table", printed)


def test_what_the_page_shows_is_what_the_reader_sees(reader):
    shown = {line for block in blocks("text") for line in block.splitlines()} - {"..."}

    assert [line for line in shown if f"\n{line}" not in reader.printed] == []  # The page may cut a line short.
    assert blocks("csv")[0] in (reader.folder / "pack/lab-table.csv").read_text(encoding="utf-8")


def test_nothing_of_the_other_patients_in_the_log_is_printed_or_kept(reader):
    written = [content for name, content in files_in(reader.folder).items() if not name.startswith("evidence/")]
    everything = reader.printed.encode() + b"".join(written)
    marks = [mark for other in riverside.OTHERS for mark in (other.mrn, other.family, other.chosen)]

    assert [mark for mark in marks if mark.encode() in everything] == []


def test_the_finished_files_are_what_the_reader_arrives_at(reader):
    def settings(folder):
        boundaries = (pathway := tomllib.loads((folder / "pathway.toml").read_text(encoding="utf-8")))["boundaries"]
        mappings = {name: json.loads(content) for name, content in files_in(folder / "mappings").items()}
        unordered = [(name, each | {"may_omit": set(each["may_omit"])}) for name, each in boundaries.items()]
        return pathway["as_of"], pathway["patients"], unordered, mappings

    assert settings(reader.folder / "finished") == settings(reader.folder)


@pytest.mark.parametrize("name_heading", ["Pt Name", "Loc"])
def test_the_laboratorys_report_with_its_own_headings_gives_the_same_finding(tmp_path, name_heading):
    site = Reader(tmp_path)
    lines = [f"Pt No;{name_heading};Req;Comp;Res;UoM;Normals;Abn"]
    for patient in riverside.PATIENTS:
        name = f"{patient.family}, {patient.legal}" if name_heading == "Pt Name" else "WARD"
        for number, order in riverside.orders_of(patient):
            unit, judged = riverside.TESTS[order.test][0], riverside.range_and_flag("2027.1", patient, order)
            lines.append(";".join(map(str, [patient.mrn, name, number, order.test, order.result, unit, *judged])))
    site.give("lis_return", {"report.csv": "\n".join(lines) + "\n"}, "2027.1")
    assert re.search("Columns not read: .*Res, Normals", site.do("inspect", "--build", "2027.1"))
    shutil.copyfile(tmp_path / "finished/pack/lab-table.csv", tmp_path / "pack/lab-table.csv")

    paste(site, site.do("inspect", "--build", "2027.1"))
    site.do("run", "--build", "2027.1", exits=1)

    assert site.findings("2027.1") == {("CTP-012", "lis_return", "range_missing")}


def test_inspect_finds_a_forbidden_value_in_a_place_that_no_boundary_names(tmp_path):
    site = Reader(tmp_path)
    cli("tutorial", tmp_path, "--finished")
    replace_in(tmp_path / "evidence/2027.2/billing/adt.hl7", "ZPD|", "ZBL|")

    printed = site.do("inspect", "--build", "2027.2")

    assert "Must not carry, but does: gender_identity" in printed
    assert 'gender_identity = "ZBL-3"' in printed


@pytest.mark.parametrize("build", riverside.BUILDS)
def test_the_shipped_exports_are_what_the_script_writes(reader, build):
    assert files_in(reader.folder / "evidence" / build) == riverside.exports(build)


def test_finishing_replaces_the_files_that_the_reader_left_alone(tmp_path):
    cli("tutorial", tmp_path)

    assert cli("tutorial", tmp_path, "--finished").code == 0
    assert files_in(tmp_path / "finished").items() <= files_in(tmp_path).items()


@pytest.mark.parametrize("name", ["pathway.toml", "pack/lab-table.csv", "mappings/interface.json"])
def test_finishing_changes_nothing_if_the_reader_edited_a_file(tmp_path, name):
    Reader(tmp_path).write(name, "# mine\n")
    before = files_in(tmp_path)

    assert cli("tutorial", tmp_path, "--finished").error["code"] == "output_exists"
    assert files_in(tmp_path) == before
