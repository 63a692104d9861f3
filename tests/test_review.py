import json
import shutil
import subprocess
import sys
from datetime import date, timedelta
from typing import get_args

import pytest

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.review import Decision, LoggedEvent
from contextsafe.pipeline import api
from contextsafe.pipeline.review import ledger
from contextsafe.pipeline.review.ledger import Ledger
from contextsafe.pipeline.review.log import ReviewLog
from sign_off import SIGNERS, clock, failing, flipped  # noqa: F401
from support import AS_OF, BUILD, cli, replace_in

# ruff: noqa: F811
OWNER = ("--owner", "technical:interface-team")


def test_f036_a_failure_with_no_owner_stops_the_sign_off(failing):
    unreviewed = failing.listing("--require-owners")
    first, *others = unreviewed.json["unowned"]
    failing.review("confirmed", "--finding", first.upper(), *OWNER)
    partly = failing.listing("--require-owners")
    failing.review("owner_assigned", *OWNER)

    assert (unreviewed.code, partly.code, partly.json["unowned"]) == (1, 1, others)
    assert failing.listing("--require-owners").code == 0
    assert b"interface-team" not in failing.log.read_bytes()


def test_a_gap_needs_an_owner_cannot_be_accepted_and_fails_the_gate_beside_known_issues(failing):
    failing.accept()
    failing.give("lis_return", {})

    assert failing.run().code == 1
    assert failing.run("--fail-on", "finding").code == 0
    (gap,) = failing.listing("--require-owners").json["unowned"]
    assert failing.review("owner_assigned", "--finding", gap, *OWNER).json["unowned"] == []
    refused = failing.review("accepted_residual_risk", "--finding", gap, *SIGNERS, "--for-days", "1")
    assert "indeterminate" in refused.error["message"]
    assert failing.review("remediated", "--finding", gap, "--fixed-in", "b2").code == 0


def test_a_log_alone_cannot_say_that_all_findings_are_owned(failing):
    failing.review("confirmed", *OWNER)

    assert cli("finding", "list", "--log", failing.log).json["events"] > 0
    assert cli("finding", "list", "--log", failing.log, "--require-owners").code == 64
    assert cli("finding", "list", "--log", failing.folder / "mistyped.jsonl").code == 2


ALLOWED = {
    (): "confirmed owner_assigned rejected",
    ("confirmed",): "severity_changed owner_assigned rejected accepted_residual_risk remediated withdrawn",
    ("owner_assigned",): "severity_changed owner_assigned rejected accepted_residual_risk remediated withdrawn",
    ("confirmed", "accepted_residual_risk"): (
        "severity_changed owner_assigned rejected accepted_residual_risk remediated withdrawn"
    ),
    ("rejected",): "confirmed owner_assigned withdrawn",
    ("confirmed", "remediated"): "confirmed owner_assigned withdrawn",
    ("confirmed", "withdrawn"): "confirmed owner_assigned rejected",
}


def test_only_the_tables_transitions_are_allowed(failing):
    accepted = failing.accept() and json.loads(failing.log.read_bytes().splitlines()[-1])["event"]
    needs = {
        "severity_changed": {"severity": "low"},
        "owner_assigned": {"owner": {"role": "technical", "handle_sha256": "0" * 64}},
        "accepted_residual_risk": {"expires_on": accepted.pop("expires_on")},
    }

    def allows(decisions):
        replay = Ledger()
        try:
            for number, decision in enumerate(decisions):
                fields = {"decision": decision, "reference": f"T{number}"} | needs.get(decision, {})
                replay.apply(LoggedEvent.model_validate(accepted | fields))
        except Refusal as refusal:
            assert (refusal.code, number) == ("illegal_transition", len(decisions) - 1)
            return False
        return True

    for before, allowed in ALLOWED.items():
        assert {each for each in get_args(Decision) if allows([*before, each])} == set(allowed.split()), before


def test_if_one_finding_is_refused_none_is_recorded(failing):
    last = failing.listing().json["unowned"][-1]
    failing.review("confirmed", "--finding", last)
    before = failing.log.read_bytes()

    assert failing.review("confirmed").error["code"] == "illegal_transition"
    assert failing.log.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "code"),
    [
        (("--signer", "clinical:LAB", "--for-days", "9"), "signers_required"),
        (("--signer", "lab-lead:A", "--signer", "Lab Lead:B", "--for-days", "9"), "signers_required"),
        (("--signer", "clinical:LAB", "--signer", "technical:lab", "--for-days", "9"), "signers_required"),
        (SIGNERS, "invalid_decision"),
        ((*SIGNERS, "--expires", "2020-01-01"), "invalid_decision"),
        ((*SIGNERS, "--for-days", "9", "--reference", "we talked it over"), "invalid_document"),
        ((*SIGNERS, "--for-days", "9", "--reference", "123-45-6789"), "direct_identifier"),
    ],
)
def test_an_acceptance_needs_two_distinct_signers_a_day_to_come_and_no_text(failing, options, code):
    failing.review("confirmed")

    assert failing.review("accepted_residual_risk", *options).error["code"] == code


def test_a_known_issue_still_reads_fail_but_passes_the_gate_until_withdrawn(failing):
    receipt, page = failing.receipt.read_bytes(), failing.built("findings.html").read_bytes()
    accepted = {each["finding_id"]: each["accepted_until"] for each in failing.accept()}

    run = failing.run("--json")

    assert (run.code, run.json["verdict"], run.json["accepted"]) == (0, "fail", accepted)
    assert failing.receipt.read_bytes() == receipt
    assert failing.built("findings.html").read_bytes() != page
    assert b"accepted until" in failing.built("junit.xml").read_bytes()
    failing.review("withdrawn", "--finding", next(iter(accepted)))
    assert failing.run().code == 1


def test_an_acceptance_ends_after_its_last_day_however_stale_as_of_is(failing, monkeypatch):
    last_day = date.fromisoformat(failing.accept()[0]["accepted_until"])
    gates, shown = [], []
    for today in (last_day, last_day + timedelta(days=1)):
        monkeypatch.setattr(ledger, "date", clock(today))
        gates.append(api.run(failing.pathway, BUILD).gate)
        shown.append(str(last_day).encode() in failing.built("findings.csv").read_bytes())

    assert (gates, shown) == (["pass", "fail"], [True, False])
    assert {each["lapse"] for each in failing.listing().json["findings"]} == {"acceptance_expired"}


def test_an_acceptance_ends_when_as_of_passes_it(failing):
    last_day = date.fromisoformat(failing.accept()[0]["accepted_until"])
    replace_in(failing.pathway, str(AS_OF), str(last_day + timedelta(days=1)))

    assert api.run(failing.pathway, BUILD).accepted == {}


@pytest.mark.parametrize("boundary", ["interface", "lis_return"])
def test_an_acceptance_covers_neither_another_wrong_value_nor_a_further_boundary(failing, boundary):
    ids = [each["finding_id"] for each in failing.accept()]
    failing.add_build(BUILD)
    failing.edit("interface", "LA29520-6", "LA29519-8" if boundary == "interface" else "LA29518-0")
    if boundary == "lis_return":
        failing.edit("lis_return", "LA29520-6", "LA29518-0")

    assert failing.run().code == 1
    findings = failing.review("owner_assigned", "--owner", "clinical:ward").json["findings"]
    assert [(each["finding_id"], each["lapse"]) for each in findings] == [(i, "fails_in_another_way") for i in ids]
    assert failing.run().code == 1


def test_one_pathways_acceptance_is_not_anothers(failing):
    failing.accept()
    replace_in(failing.pathway, 'name = "main-lab"', 'name = "other-lab"')

    assert failing.run().code == 1


def test_a_damaged_log_never_passes_a_run(failing):
    failing.accept()
    failing.log.write_bytes(failing.log.read_bytes()[:-1])

    assert failing.run("--fail-on", "never").error["code"] == "log_chain_broken"


def test_changing_any_one_byte_of_a_review_log_is_detected(failing):
    finding = failing.listing().json["unowned"][0]
    failing.review("confirmed", "--finding", finding, *OWNER)
    failing.review("accepted_residual_risk", "--finding", finding, *SIGNERS, "--for-days", "9")
    whole = failing.log.read_bytes()
    assert Ledger.read(ReviewLog(failing.log, failing.folder)).events == 2

    for index in range(len(whole)):
        failing.log.write_bytes(flipped(whole, index))
        with pytest.raises(Refusal):
            Ledger.read(ReviewLog(failing.log, failing.folder))


def test_remediated_needs_a_later_receipt_in_which_the_finding_passes(failing):
    failing.review("confirmed")

    assert failing.review("remediated").error["code"] == "invalid_decision"
    shutil.copytree(failing.built(""), failing.built("", "b3"))
    assert "are fail" in failing.review("remediated", "--fixed-in", "b3").error["message"]
    assert "earlier" in failing.review("remediated", "--fixed-in", "b0").error["message"]
    fixed = failing.review("remediated", "--rerun", failing.built("receipt.json", "b2")).json["findings"]
    later = api.load_receipt(failing.built("receipt.json", "b2")).payload_sha256
    assert {(each["state"], each["rerun_payload_sha256"]) for each in fixed} == {("remediated", later)}


@pytest.mark.parametrize(("label", "words"), [("baseline", "is earlier"), ("other", "Nothing shows")])
def test_a_passing_build_is_not_later_just_because_its_files_are_newer(failing, label, words):
    failing.review("confirmed")
    shutil.copytree(failing.built("", "b0"), failing.built("", label), copy_function=shutil.copy)

    assert words in failing.review("remediated", "--fixed-in", label).error["message"]


def test_a_later_as_of_orders_builds_whose_labels_do_not(failing):
    failing.review("confirmed")
    failing.add_build("hotfix")
    replace_in(failing.pathway, str(AS_OF), str(AS_OF + timedelta(days=1)))
    failing.run(build="hotfix")

    assert failing.review("remediated", "--fixed-in", "hotfix").code == 0


def test_a_rerun_of_the_same_build_is_later_than_its_history(failing):
    failing.review("confirmed")
    failed = failing.built(f"history/{api.load_receipt(failing.receipt).payload_sha256}.json")
    failing.add_build(BUILD)
    failing.run()
    decision = ("--concept", "pronouns", "--decision", "remediated", "--rerun", failing.receipt)

    assert cli("finding", "review", "--receipt", failed, *decision).code == 0


def test_a_finding_that_is_no_longer_checked_is_not_remediated(failing):
    failing.review("confirmed")
    failing.give("interface", {}, build="b2")
    failing.run(build="b2")

    assert failing.review("remediated", "--fixed-in", "b2").error["code"] == "not_remediated"


def test_an_event_file_is_bound_to_its_receipt_and_holds_no_free_text(failing):
    event = {"finding_id": failing.listing().json["unowned"][0], "decision": "confirmed"}
    log = failing.folder / "elsewhere" / "log.jsonl"

    def review(fields):
        path = failing.write("event.json", json.dumps(event | fields))
        return cli("finding", "review", "--receipt", failing.receipt, "--event", path, "--log", log)

    assert review({"note": "spoke to the vendor"}).error["code"] == "unknown_key"
    assert review({"payload_sha256": "0" * 64}).error["code"] == "receipt_mismatch"
    assert review({"finding_id": "F-00000000"}).error["code"] == "unknown_finding"
    assert "like F-1a2b3c4d" in review({"finding_id": "CTP-001"}).error["message"]
    assert not log.exists()
    assert review({}).json == cli("finding", "list", "--receipt", failing.receipt, "--log", log).json


def test_output_never_replaces_the_log_that_the_pathway_names(failing):
    failing.write("pathway.toml", b'review_log = "logs/lab.jsonl"\n' + failing.pathway.read_bytes())
    log = failing.folder / "logs" / "lab.jsonl"

    assert failing.review("confirmed", "--output", log).error["code"] == "output_path_unsafe"
    assert not log.exists()
    failing.review("confirmed")
    assert failing.listing("--output", log).error["code"] == "output_path_unsafe"
    assert cli("finding", "list", "--receipt", failing.receipt).json["events"] == len(log.read_bytes().splitlines()) > 0


def test_a_run_without_a_log_or_a_plan_loads_none_of_their_code(failing):
    script = "import sys; from contextsafe.pipeline.cli import invoke; invoke(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "run", failing.pathway, "--build", BUILD, "--quiet"]

    loaded = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())

    assert "contextsafe.contracts.receipt" in loaded
    assert not loaded & {f"contextsafe.contracts.{name}" for name in ("review", "plan", "approval", "signatures")}
