"""The library's faults that are not in an export's data, and the gates that stop them."""

import json

import pytest

from contextsafe.contracts.canonical import digest
from support import Site, cli, pack, replace_in


@pytest.fixture(scope="module")
def faulty_build(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"))
    site.edit("interface", "CSYN-BRIAR", "CSYN-BASIL")
    site.edit("interface", "LA29520-6^they/them", "OURS")
    assert site.run().code == 1
    return site


def test_f023_a_missing_boundary_does_not_pass(site):
    site.give("ehr", {})

    payload = site.payload()

    assert payload.verdict == "indeterminate"
    assert {(r.status, r.reason) for r in payload.results if r.checkpoint == "ehr"} == {
        ("indeterminate", "missing_evidence")
    }


def test_f025_a_missing_boundary_is_named_and_not_blamed(site):
    site.give("ehr", {})
    site.edit("interface", "CSYN-BRIAR", "CSYN-BASIL")

    [finding] = site.payload().divergence.findings

    assert (finding.checkpoint, finding.after, finding.unobserved) == ("interface", "registration", ("ehr",))


@pytest.mark.parametrize("name", ["receipt.html", "receipt.json"])
def test_f027_a_receipt_shows_no_value(faulty_build, name):
    values = [name for case in pack().cases for name in case.given_names]
    values += ["they/them", "she/her", "OURS", "446141000124107", "male-typical", "ZZZTEST"]

    text = faulty_build.built(name).read_text(encoding="utf-8")

    assert "CTP-002" in text
    assert [value for value in values if value in text] == []


def test_f028_an_expired_assertion_is_blocked(site):
    replace_in(site.folder / "pack/assertions.toml", 'id = "A-008"', 'id = "A-008"\nreview_by = 2026-12-31')

    payload = site.payload()

    assert payload.verdict == "indeterminate"
    assert {r.rule_id for r in payload.results if r.status == "blocked"} == {"A-008"}


def test_f029_a_patient_who_is_not_synthetic_refuses_the_source(site):
    site.edit("registration", "CSYN-CTP-003", "5550123")

    outcome = site.run()

    assert outcome.error["code"] == "other_patient"
    assert "5550123" not in outcome.err
    assert not site.built("receipt.json").exists()


def test_f030_a_receipt_with_a_limitation_stripped_is_refused(faulty_build, tmp_path):
    receipt = json.loads(faulty_build.built("receipt.json").read_bytes())
    receipt["payload"]["limitations"].pop()
    receipt["payload_sha256"] = digest(receipt["payload"])
    (tmp_path / "receipt.json").write_text(json.dumps(receipt))

    assert cli("render", "--receipt", tmp_path / "receipt.json").error["code"] == "limitations_altered"


def test_f035_a_mapping_changed_under_one_build_gives_another_receipt_and_keeps_the_first(faulty_build):
    site = faulty_build
    first = json.loads(site.built("receipt.json").read_bytes())
    row = {"source": {"concept": "pronouns", "token": "OURS"}, "target": {"concept": "pronouns", "value": "they/them"}}
    site.write("ours.json", json.dumps({"rows": [row]}))
    site.configure("interface", 'may_omit = ["lab_result"]\nmapping = "ours.json"')

    site.run()

    second = json.loads(site.built("receipt.json").read_bytes())["payload"]
    assert (list(first["payload"]["inputs"]["mappings"]), list(second["inputs"]["mappings"])) == ([], ["interface"])
    assert second["summary"]["fail"] < first["payload"]["summary"]["fail"]
    assert site.built(f"history/{first['payload_sha256']}.json").exists()
