"""Each folder of tests/released holds files as that release stored them. Every later release must open them.

Never change those files to make a test pass: users hold files just like them. A new release adds a folder.
"""

import json
import shutil
from pathlib import Path

import pytest

from contextsafe.pipeline import api
from contextsafe.pipeline.review.ledger import Ledger
from contextsafe.pipeline.review.log import ReviewLog
from contextsafe.tasks.engine.workspace import Workspace
from support import cli

RELEASED = Path(__file__).parent / "released"
BUILD = "2027.1"


@pytest.fixture(params=sorted(folder.name for folder in RELEASED.glob("*/")))
def stored(request, tmp_path):
    return shutil.copytree(RELEASED / request.param, tmp_path / "stored")


def data(path):
    return json.loads(path.read_bytes())


def within(part, whole):
    """A later release may add to what it reads, but may not drop or change any of it."""
    if isinstance(part, dict):
        return all(key in whole and within(value, whole[key]) for key, value in part.items())
    if isinstance(part, list):
        return len(part) == len(whole) and all(map(within, part, whole))
    return part == whole


@pytest.mark.parametrize("name", ["reference-receipt.json", "receipt.json"])
def test_a_receipt_opens_whole_and_can_be_shown_and_compared(stored, name):
    path = stored / name

    page = cli("render", "--receipt", path)

    assert within(data(path), api.load_receipt(path).to_data())
    assert page.code == 0 and data(path)["payload_sha256"] in page.out
    assert cli("receipt", "diff", "--before", path, "--after", path).code == 0


def test_a_review_log_replays_whole_and_can_be_added_to(stored):
    log = stored / "review.jsonl"
    before = log.read_bytes()

    state = cli("finding", "list", "--receipt", stored / "receipt.json", "--require-owners").json
    (finding,) = state["findings"]
    decision = ("--finding", finding["finding_id"], "--decision", "withdrawn")
    added = cli("finding", "review", "--receipt", stored / "receipt.json", *decision).json

    assert state["log_head_sha256"] == json.loads(before.splitlines()[-1])["record_sha256"]
    assert (finding["state"], finding["severity"], finding["owner"]["role"]) == ("accepted", "high", "technical")
    assert added["events"] == len(before.splitlines()) + 1 and log.read_bytes().startswith(before)


def test_signatures_verify_against_their_trust_file(stored):
    files = ("--receipt", stored / "receipt.json", "--trust", stored / "trust.toml")

    report = cli("receipt", "verify", *files, "--as-of", "2027-01-31", "--json").json

    assert report["valid"] and [each["role"] for each in report["signatures"]] == ["clinical", "technical"]
    assert report["release"]["review_log"]["events"] == 2


def test_a_pathway_opens_with_the_pack_and_the_mapping_that_its_receipt_pins(stored):
    workspace, pinned = Workspace.open(stored / "pathway.toml"), data(stored / "receipt.json")["payload"]["inputs"]

    assert workspace.pack.digest() == pinned["pack"]
    assert {name: profile.digest() for name, profile in workspace.profiles.items()} == pinned["mappings"]
    assert within(data(stored / "mapping.json"), workspace.profiles["registration"].to_data())


def test_kept_evidence_comes_back_whole_and_its_known_issue_is_still_the_same_one(stored):
    pathway, evidence = stored / "pathway.toml", stored / "evidence" / BUILD
    kept = {path.read_bytes() for path in stored.glob("kept-evidence/objects/*")}

    assert cli("evidence", "export", pathway, "--build", BUILD, "--output", evidence).code == 0
    then, now = api.load_receipt(stored / "receipt.json"), api.run(pathway, BUILD).receipt

    assert len(kept) == 2 and {path.read_bytes() for path in evidence.glob("*/*")} == kept
    (finding,) = then.payload.divergence.findings
    accepted = Ledger.read(ReviewLog(stored / "review.jsonl", stored)).accepted(now, now.payload.scope.as_of)
    assert list(accepted) == [each.finding_id for each in now.payload.divergence.findings] == [finding.finding_id]


def test_an_observation_set_is_judged_as_it_was(stored):
    inputs = [
        word for name in ("case", "observations", "rules") for word in (f"--{name}", stored / f"single/{name}.json")
    ]

    now, then = cli("evaluate", *inputs).json["payload"], data(stored / "single/receipt.json")["payload"]

    assert (now["inputs"], now["results"]) == (then["inputs"], then["results"])
    assert {result["reason"] for result in now["results"]} == {"other_stands_for_x", "value_dropped"}


def test_other_stands_for_x_in_a_set_without_sightings_too(stored):
    path = stored / "single/observations.json"
    path.write_text(json.dumps(data(path) | {"sightings": None}))
    inputs = ["--case", stored / "single/case.json", "--rules", stored / "single/rules.json"]

    results = cli("evaluate", *inputs, "--observations", path).json["payload"]["results"]

    assert {result["rule_id"]: result["status"] for result in results} == {
        "T-SEX": "pass",
        "T-PRONOUNS": "indeterminate",
    }


def test_no_private_key_is_stored():
    assert not [path for path in RELEASED.rglob("*") if path.is_file() and b"PRIVATE KEY" in path.read_bytes()]
