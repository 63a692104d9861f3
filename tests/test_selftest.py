"""`selftest`, and the demo's faults."""

import json

import pytest

from contextsafe.fixtures.hospital.faults import FAULTS, GATE_FAULTS
from contextsafe.pipeline.selftest.formats import formats_in_use
from contextsafe.tasks.engine.workspace import Workspace
from hospital import chart, export
from support import Site, cli, replace_in


def pathway_with(site, boundaries):
    return site.write("pathway.toml", f'name = "ours"\nas_of = 2027-01-01\n{boundaries}')


def trials_of(outcome):
    assert outcome.code == 0, outcome
    return {(each["fault"], each["boundary"]): each for each in outcome.json["trials"]}


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"))
    boundaries = """
        [boundaries.ehr]
        may_omit = ["pronouns", "gender_identity", "recorded_sex_or_gender.source", "lab_result.range"]
        [boundaries.lab]
        [boundaries.orders]
        message_types = ["ORM"]
        [boundaries.billing]
        after = "ehr"
        format = "csv"
        must_not_carry = ["gender_identity"]
    """
    return trials_of(cli("selftest", pathway_with(site, boundaries), "--json"))


def test_a_boundary_with_no_loose_setting_catches_every_fault_for_its_reason(trials):
    for fault in (each for each in FAULTS.values() if not each.discloses and "hl7v2" in each.formats):
        assert trials[fault.id, "lab"]["status"] == "caught"
        assert set(fault.reasons) <= set(trials[fault.id, "lab"]["reasons"])


@pytest.mark.parametrize(
    ("fault", "at", "status", "setting", "noticed_at"),
    [
        ("F-004", "ehr", "hidden", "may_omit = pronouns", None),
        ("F-009", "ehr", "hidden", "may_omit = recorded_sex_or_gender.source", None),
        ("F-019", "ehr", "hidden", "may_omit = lab_result.range", "lab"),
        ("F-031", "ehr", "hidden", "may_omit = pronouns; may_omit = gender_identity", None),
        ("F-020", "ehr", "caught_if_exported", "may_omit = lab_result.range", None),
        ("W-01", "ehr", "caught_if_exported", "may_omit = gender_identity", None),
        ("F-007", "ehr", "caught", None, None),
        ("W-10", "ehr", "not_applicable", "no must_not_carry", None),
        ("W-08", "orders", "hidden", "message_types = ORM", None),
        ("F-005", "orders", "hidden", "message_types = ORM", None),
        ("F-011", "orders", "caught", None, None),
        ("W-10", "billing", "caught", None, None),
        ("W-01", "billing", "not_applicable", "must_not_carry = gender_identity", None),
        ("W-08", "billing", "not_applicable", "format = csv", None),
    ],
)
def test_it_names_the_setting_that_keeps_a_fault_from_being_caught(trials, fault, at, status, setting, noticed_at):
    trial = trials[fault, at]

    assert (trial["status"], trial["setting"], trial["noticed_at"]) == (status, setting, noticed_at)


def test_it_uses_the_teams_own_pack_and_says_so_in_words(site):
    for case in (site.folder / "pack/cases").iterdir():
        if case.stem != "CTP-001":
            case.unlink()
    replace_in(site.folder / "pack/assertions.toml", 'id = "A-008"', 'id = "A-008"\nreview_by = 2026-12-31')
    replace_in(
        site.folder / "pack/assertions.toml", 'and period"\nconcepts = ["recorded_sex_or_gender"]', '"\nconcepts = []'
    )
    rule = {"rule_id": "T-001", "version": "1", "case_id": "CTP-001", "checkpoint": "ehr", "concept": "name_to_use"}
    rules = [rule | {"expected": {"value": "NOT-THE-CASES"}}]
    site.write("pack/rules/r.json", json.dumps({"schema_version": "contextsafe.rule-set/0.2.0", "rules": rules}))

    said = cli("selftest", pathway_with(site, "[boundaries.ehr]")).out

    assert "ehr, assertions.toml: A-008 expired or withdrawn: F-004, W-08" in said
    assert "ehr, assertions.toml: no assertion checks this: F-009" in said
    assert "ehr, no case of the pack can show it: F-003, F-005" in said
    assert "With no fault at all, T-001 would fail at ehr." in said
    assert not (site.folder / "builds").exists()


def test_a_loss_after_a_boundary_that_must_not_carry_the_value_is_put_down_to_that_boundary(site):
    for case in sorted((site.folder / "pack/cases").iterdir())[1:]:
        case.unlink()
    pathway = pathway_with(site, '[boundaries.adt]\n[boundaries.ehr]\nmust_not_carry = ["pronouns"]\n[boundaries.lab]')

    trial = trials_of(cli("selftest", pathway, "--json"))["F-004", "lab"]

    assert (trial["status"], trial["setting"]) == ("hidden", "may_omit or must_not_carry at ehr")


def test_each_boundary_is_simulated_in_the_format_that_the_last_build_read(site):
    site.give("registration", {"patients.csv": export("csv", chart("CTP-001"))})
    site.give("interface", {"feed.hl7": export("hl7v2-obx", chart("CTP-001"))})
    site.run()
    site.configure("portal", "")

    formats = formats_in_use(Workspace.open(site.pathway))

    assert list(formats.values()) == ["csv", "fhir", "hl7v2-obx", "hl7v2", "hl7v2"]


def test_the_demo_lists_every_fault_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    listed = {line.partition(" ")[0] for line in cli("demo", "--list-faults").out.splitlines()}

    assert listed >= {*FAULTS, *GATE_FAULTS}
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("fault", "reason"), [("F-019", "range_missing"), ("W-10", "disclosed")])
def test_the_demo_shows_one_fault_where_it_was_injected(tmp_path, monkeypatch, fault, reason):
    monkeypatch.chdir(tmp_path)

    assert cli("demo", "--fault", fault.lower(), "--at", "interface").code == 0

    healthy, faulty = (
        json.loads(next(tmp_path.glob(f"demo/builds/{build}/divergence.json")).read_bytes())
        for build in ("2027.1*", f"{fault}-at-interface")
    )
    assert healthy["findings"] == healthy["gaps"] == []
    assert {(each["checkpoint"], each["reason"]) for each in faulty["findings"]} == {("interface", reason)}


@pytest.mark.parametrize(
    ("options", "mend"),
    [
        (["--fault", "F-019", "--at", "registration"], "--at ehr or interface or lis_return"),
        (["--fault", "F-023"], "gate"),
        (["--fault", "F-07"], "--list-faults"),
        (["--at", "ehr"], "--fault"),
    ],
)
def test_the_demo_says_why_it_cannot_show_a_fault(tmp_path, options, mend):
    assert mend in cli("demo", tmp_path, *options).error["message"]
    assert not list(tmp_path.iterdir())


def test_the_demo_leaves_edited_files_alone(tmp_path):
    (tmp_path / "pathway.toml").write_text("# mine")

    assert cli("demo", tmp_path).error["code"] == "output_exists"
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("pathway.toml", "# mine")]
