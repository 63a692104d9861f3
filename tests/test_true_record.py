"""Nothing in a workspace goes on saying what its receipts and its review log no longer bear out."""

import json
import shutil
from datetime import date, timedelta

import pytest

from contextsafe.contracts.build import Manifest
from contextsafe.contracts.canonical import digest, readable_json, sha256
from contextsafe.pipeline import api
from contextsafe.pipeline.review import ledger
from contextsafe.tasks.engine.folder import FINDINGS_FILES, checksums
from contextsafe.tasks.engine.store import step_key
from contextsafe.tasks.evaluation import task as evaluation
from sign_off import SIGNERS, FailingSite, clock, failing  # noqa: F401
from support import BUILD, cli, replace_in

# ruff: noqa: F811
HEAD = "review.jsonl.head"


def named(site):
    outcome = site.verify()
    found = {difference["where"] for difference in outcome.json["differences"]}
    assert outcome.code == bool(found)
    return found


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def as_another_version(site, build=BUILD):
    """Give the build a manifest as release 1.0.0 wrote them, with every hash right for the files as they are now."""
    data = json.loads(site.built("manifest.json", build).read_bytes())
    data.pop("pathway_file", None)
    data |= {"schema_version": "contextsafe.manifest/1.0.0", "code_sha256": "0" * 64}
    hashes = {name: sha256(site.built(name, build).read_bytes()) for step in data["steps"] for name in step["outputs"]}
    for step in data["steps"]:
        for side in ("inputs", "outputs"):
            step[side] = {name: hashes.get(name, sha) for name, sha in step[side].items()}
        step["key"] = step_key(step["step"], step["inputs"], data["code_sha256"])
    site.built("manifest.json", build).write_bytes(readable_json(data))
    site.built("SHA256SUMS", build).write_bytes(checksums(Manifest.model_validate(data), readable_json(data)))


# Comparisons


@pytest.fixture
def compared(failing):
    assert cli("diff", failing.pathway, "b0", BUILD, "--lang", "es-US").code == 1
    return failing


@pytest.mark.parametrize(("evidence", "code"), [({}, 1), ({"broken.json": "{"}, 2)])
def test_a_comparison_goes_when_the_earlier_receipt_changes_or_is_withdrawn(compared, evidence, code):
    compared.give("ehr", evidence, build="b0")

    assert compared.run(build="b0").code == code
    assert not contents(compared.built("diff-b0"))
    assert named(compared) == set()


def test_a_comparison_stays_through_an_unchanged_rerun_and_a_change_to_a_third_build(compared):
    before = contents(compared.built("diff-b0"))
    compared.give("ehr", {}, build="b2")

    compared.run(build="b0")
    compared.run(build="b2")

    assert contents(compared.built("diff-b0")) == before
    assert named(compared) == set()


@pytest.mark.parametrize("same_code", [True, False])
def test_verify_names_a_comparison_that_has_outlived_the_earlier_receipt(compared, same_code):
    if not same_code:
        as_another_version(compared)
    assert named(compared) == set()
    stale = contents(compared.built("diff-b0"))
    compared.give("ehr", {}, build="b0")
    compared.run(build="b0")
    for path, content in stale.items():
        path.write_bytes(content)

    assert named(compared) == {"diff-b0/delta.json"}
    shutil.rmtree(compared.built("", "b0"))
    assert named(compared) == {"diff-b0/delta.json"}


@pytest.mark.parametrize("same_code", [True, False])
def test_verify_names_a_page_that_its_delta_does_not_give(compared, same_code):
    if not same_code:
        as_another_version(compared)
    cli("diff", compared.pathway, "b0", "b2")
    shutil.copy(compared.built("diff-b0/delta.html", "b2"), compared.built("diff-b0"))
    assert named(compared) == {"diff-b0/delta.html"}

    compared.built("diff-b0/delta.json").unlink()
    assert named(compared) == {"diff-b0/delta.html"}

    shutil.copy(compared.built("diff-b0/delta.json", "b2"), compared.built("diff-b0"))
    assert named(compared) == {"diff-b0/delta.json"}


def test_a_comparison_is_not_left_behind_by_a_run_that_overtakes_it(failing, monkeypatch):
    run_here = api.run_here

    def overtaken(steps):
        api.BuildFolder(failing.built("", "b0")).withdraw()
        run_here(steps)

    monkeypatch.setattr(api, "run_here", overtaken)

    assert cli("diff", failing.pathway, "b0", BUILD).error["code"] == "receipt_mismatch"
    assert not contents(failing.built("diff-b0"))


# Acceptances


@pytest.fixture
def accepted(failing):
    failing.accept()
    assert failing.run().code == 0
    return failing


@pytest.mark.parametrize("decision", [("withdrawn",), ("rejected",), ("remediated", "--fixed-in", "b2")])
def test_an_acceptance_that_ends_leaves_the_reports_of_every_build_without_their_evidence(failing, decision):
    shutil.copytree(failing.folder / "evidence/b1", failing.folder / "evidence/b3")
    failing.run("--lang", "es-US", build="b3")
    plain = contents(failing.folder / "builds")
    failing.accept()
    failing.run()
    failing.run("--lang", "es-US", build="b3")
    assert b"accepted until" in failing.built("junit.xml", "b3").read_bytes()
    shutil.rmtree(failing.folder / "evidence")
    shutil.rmtree(failing.folder / ".contextsafe")

    assert failing.review(*decision).code == 0

    assert contents(failing.folder / "builds") == plain


def test_a_shortened_acceptance_is_redrawn_and_its_neighbour_stays(accepted):
    first, second = accepted.listing().json["findings"]
    decision = ("--finding", first["finding_id"], "--decision", "accepted_residual_risk", *SIGNERS, "--for-days", "2")

    shortened = cli("finding", "review", "--receipt", accepted.receipt, *decision).json["findings"][0]

    table = accepted.built("findings.csv").read_text(encoding="utf-8")
    assert shortened["accepted_until"] in table and second["accepted_until"] in table
    assert named(accepted) == set()


def test_an_acceptance_that_is_withdrawn_during_a_run_is_in_neither_its_gate_nor_its_reports(accepted, monkeypatch):
    run_tasks = api.run_tasks

    def overtaken(*arguments):
        accepted.review("withdrawn")
        run_tasks(*arguments)

    monkeypatch.setattr(api, "run_tasks", overtaken)

    assert accepted.run().code == 1
    assert named(accepted) == set()


def test_a_decision_that_ends_no_acceptance_changes_no_build(accepted):
    before = contents(accepted.folder / "builds")

    accepted.review("owner_assigned", "--owner", "clinical:ward")

    assert contents(accepted.folder / "builds") == before


@pytest.mark.parametrize("same_code", [True, False])
def test_verify_names_reports_that_show_an_acceptance_which_was_withdrawn_elsewhere(accepted, tmp_path, same_code):
    if not same_code:
        as_another_version(accepted)
    teammate = FailingSite(shutil.copytree(accepted.folder, tmp_path / "teammate"))
    teammate.review("withdrawn")
    shutil.copy(teammate.log, accepted.log)

    assert named(accepted) == set(FINDINGS_FILES)
    assert named(teammate) == set()


def test_a_report_that_gives_a_last_day_is_still_true_after_it(accepted, monkeypatch):
    last_day = date.fromisoformat(accepted.listing().json["findings"][0]["accepted_until"])
    monkeypatch.setattr(ledger, "date", clock(last_day + timedelta(days=1)))

    assert named(accepted) == set()


@pytest.mark.parametrize("name", ["results.json", "manifest.json"])
def test_redrawing_never_vouches_for_an_edited_file(accepted, name):
    accepted.built(name).write_bytes(accepted.built(name).read_bytes() + b" ")

    outcome = accepted.review("withdrawn")

    assert outcome.code == 0 and "build b1 could not be redrawn" in outcome.err
    assert not any(accepted.built(report).exists() for report in FINDINGS_FILES)
    assert named(accepted) > set(FINDINGS_FILES)


# Two pathways in one folder


def second_pathway(site, name="other-lab"):
    return site.write("other.toml", site.pathway.read_text(encoding="utf-8").replace("main-lab", name))


@pytest.mark.parametrize(
    ("name", "is_old"), [("other-lab", False), ("main-lab", False), ("other-lab", True), ("main-lab", True)]
)
def test_no_command_takes_the_build_of_another_pathway_in_the_folder(failing, name, is_old):
    if is_old:
        as_another_version(failing)
    other = second_pathway(failing, name)
    cli("key", "generate", "--output", failing.folder / "k")
    before = contents(failing.folder / "builds")
    build = (other, "--build", BUILD)

    for command in (
        ("run", *build),
        ("verify", *build),
        ("explain", *build, "CTP-001"),
        ("evidence", "keep", *build),
        ("finding", "list", *build),
        ("finding", "review", *build, "--concept", "pronouns", "--decision", "confirmed"),
        ("receipt", "sign", *build, "--key", failing.folder / "k.key", "--role", "lab"),
        ("diff", other, "b0", BUILD),
        ("history", other, BUILD),
        ("history", other),
    ):
        error = cli(*command).error
        assert error["code"] == "shared_folder" and "pathway.toml" in error["message"], command
    assert contents(failing.folder / "builds") == before


def test_running_a_file_that_is_no_pathway_withdraws_nothing(failing):
    assert cli("run", failing.write("trust.toml", "required_roles = []"), "--build", BUILD).code == 2
    assert named(failing) == set()


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize("change", ["file renamed", "name edited", "both", "folder moved", "backup"])
def test_a_pathway_keeps_its_builds(failing, tmp_path, change, is_old):
    if is_old:
        as_another_version(failing)
    if change in ("name edited", "both"):
        replace_in(failing.pathway, "main-lab", "new-lab")
    if change in ("file renamed", "both"):
        failing.pathway = failing.pathway.rename(failing.folder / "lab.toml")
    if change == "folder moved":
        failing = FailingSite(failing.folder.rename(tmp_path / "moved"))
    if change == "backup":
        shutil.copy(failing.pathway, failing.folder / "backup.toml")

    assert len(cli("history", failing.pathway, "--json").json["builds"]) == 3
    assert failing.listing().code == 0
    assert failing.run().code == 1
    assert named(failing) == set()


def test_a_new_pathway_does_not_take_the_builds_of_the_one_whose_file_name_it_has(failing):
    first = shutil.copy(failing.pathway, failing.folder / "main.toml")
    replace_in(failing.pathway, "main-lab", "new-lab")

    assert failing.run().error["code"] == "shared_folder"
    first.unlink()
    assert failing.run().code == 1


def test_a_head_beside_the_log_shows_a_cut_too(failing):
    log = failing.folder / "logs/r.jsonl"
    log.parent.mkdir()
    failing.pathway.write_bytes(b'review_log = "logs/r.jsonl"\n' + failing.pathway.read_bytes())
    assert failing.run().code == 1
    decision = ("--concept", "pronouns", "--decision", "confirmed", "--log", log)
    assert cli("finding", "review", "--receipt", failing.built("receipt.json"), *decision).code == 0

    log.write_bytes(b"")

    assert failing.run().error["code"] == "log_head_mismatch"


def test_a_receipt_goes_with_the_log_of_the_pathway_that_made_it(failing):
    other = second_pathway(failing)
    other.write_bytes(b'review_log = "other.jsonl"\n' + other.read_bytes())
    shutil.copytree(failing.folder / "evidence/b1", failing.folder / "evidence/own")
    assert cli("run", other, "--build", "own").code == 1
    decision = ("--concept", "pronouns", "--decision", "confirmed")

    cli("finding", "review", "--receipt", failing.built("receipt.json", "own"), *decision)

    assert [build["build"] for build in cli("history", other, "--json").json["builds"]] == ["own"]
    assert (failing.folder / "other.jsonl").exists() and not failing.log.exists()


# The log's head


@pytest.mark.parametrize(("harm", "words"), [("cut", "cut short"), ("deleted", "is gone"), ("other", "begins with")])
def test_a_log_that_has_lost_a_withdrawal_stops_every_command(accepted, tmp_path, harm, words):
    copy = FailingSite(shutil.copytree(accepted.folder, tmp_path / "copy"))
    if harm == "other":
        copy.review("severity_changed", "--severity", "low")
    accepted.review("withdrawn")
    whole = accepted.log.read_bytes()
    cli("key", "generate", "--output", accepted.folder / "k")
    cli("cleanup", "--workspace", accepted.folder, "--remove", "--confirm")
    shutil.rmtree(accepted.folder / ".contextsafe")
    shutil.copy(copy.log, accepted.log)
    if harm == "deleted":
        accepted.log.unlink()

    assert accepted.verify().code == 1 and words in accepted.verify().out and HEAD in accepted.verify().out
    for outcome in (
        accepted.listing(),
        cli("finding", "list", "--log", accepted.log),
        accepted.review("owner_assigned", "--owner", "clinical:ward"),
        cli("receipt", "sign", "--receipt", accepted.receipt, "--key", accepted.folder / "k.key", "--role", "lab"),
        accepted.run(),
    ):
        assert outcome.error["code"] == "log_head_mismatch" and words in outcome.error["message"]
    accepted.log.write_bytes(whole)
    assert accepted.run().code == 1


def test_a_log_with_no_head_opens_and_is_guarded_from_the_next_run(accepted):
    (accepted.folder / HEAD).unlink()
    assert named(accepted) == set() and not (accepted.folder / HEAD).exists()

    assert accepted.run().code == 0
    accepted.log.write_bytes(b"")

    assert accepted.run().error["code"] == "log_head_mismatch"


def test_workspaces_share_a_log_and_each_guards_what_it_has_seen(failing, tmp_path):
    failing.write("pathway.toml", b'review_log = "../team/log.jsonl"\n' + failing.pathway.read_bytes())
    teammate = FailingSite(shutil.copytree(failing.folder, tmp_path / "teammate"))
    failing.review("confirmed")
    teammate.accept()

    assert failing.run().code == 0
    shutil.rmtree(tmp_path / "team")
    assert failing.run().error["code"] == teammate.run().error["code"] == "log_head_mismatch"


def test_a_damaged_head_is_refused_and_no_output_replaces_one(accepted):
    assert accepted.listing("--output", accepted.folder / HEAD).error["code"] == "output_path_unsafe"
    accepted.write(HEAD, "<<<<<<<")

    assert accepted.run().error["code"] == "log_head_damaged"


# Builds that another version made


def run_by_other_rules(site, monkeypatch, change):
    """Run the build as a version would whose results are `change` of today's."""
    evaluate = evaluation.evaluate

    def other_evaluate(*arguments):
        made = evaluate(*arguments)
        return made.model_copy(update={"results": tuple(change(list(made.results)))})

    shutil.rmtree(site.folder / ".contextsafe")
    with monkeypatch.context() as patched:
        patched.setattr(evaluation, "evaluate", other_evaluate)
        site.run()
    as_another_version(site)


def without_one(status):
    def change(results):
        results.remove(next(result for result in results if result.status == status))
        return results

    return change


def test_an_added_rule_that_passes_leaves_an_older_build_verified(failing, monkeypatch):
    failing.give("lis_return", {})
    run_by_other_rules(failing, monkeypatch, without_one("pass"))

    assert named(failing) == set()


@pytest.mark.parametrize(
    "change",
    [
        without_one("fail"),
        without_one("indeterminate"),
        lambda results: [*results, results[0].model_copy(update={"rule_id": "A-999"})],
        lambda results: [results[0].model_copy(update={"status": "fail", "reason": "value_dropped"}), *results[1:]],
    ],
)
def test_other_outcomes_are_told_as_this_versions_and_not_as_a_changed_receipt(failing, monkeypatch, change):
    failing.give("lis_return", {})
    run_by_other_rules(failing, monkeypatch, change)

    outcome = failing.verify()

    (difference,) = outcome.json["differences"]
    assert (outcome.code, difference["kind"]) == (1, "version")
    assert "same evidence differently, in 1 rule. Run the build again" in difference["what"]


@pytest.mark.parametrize(
    "edit",
    [
        lambda payload: payload["summary"].update(fail=0),
        lambda payload: payload["divergence"]["findings"].pop(),
        lambda payload: payload["relaxations"]["settings"].clear(),
        lambda payload: payload["scope"]["cases"].append("CTP-999"),
        lambda payload: payload["inputs"]["evidence"].update(ehr="0" * 64),
        lambda payload: payload["results"].pop(),
    ],
)
def test_an_older_receipt_that_was_edited_along_with_every_hash_is_still_named(failing, edit):
    receipt = json.loads(failing.receipt.read_bytes())
    edit(receipt["payload"])
    failing.receipt.write_bytes(readable_json(receipt | {"payload_sha256": digest(receipt["payload"])}))
    failing.built("divergence.json").write_bytes(readable_json(receipt["payload"]["divergence"]))
    as_another_version(failing)

    assert "receipt.json" in named(failing) and "rules" not in named(failing)


def test_changed_evidence_or_settings_are_not_blamed_on_the_version(failing):
    as_another_version(failing)
    failing.configure("interface", 'may_omit = ["lab_result", "pronouns"]')
    assert named(failing) == {"pathway.toml", "receipt.json"}

    failing.edit("interface", "LA29518-0", "LA29520-6")

    assert named(failing) == {"pathway.toml", "evidence/b1/interface/orders.hl7"}
