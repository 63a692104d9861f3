import hashlib
import json
import shutil

import pytest

from contextsafe.contracts.canonical import digest, readable_json
from contextsafe.fixtures import REFERENCE_FOLDER
from sign_off import failing  # noqa: F401
from support import BUILD, cli, replace_in

# ruff: noqa: F811
EXPORT = "evidence/b1/interface/orders.hl7"


def differences(site):
    outcome = site.verify()
    found = {(each["kind"], each["where"]) for each in outcome.json["differences"]}
    assert outcome.code == bool(found)
    return found


def rewrite(site, name, content):
    """Change an artifact, and the manifest and the sums to match."""
    for each, new in ((name, content), ("manifest.json", None)):
        path = site.built(each)
        old = hashlib.sha256(path.read_bytes()).hexdigest()
        if new is None:
            manifest = json.loads(path.read_bytes())
            for step in manifest["steps"]:
                step["outputs"] |= {name: hashlib.sha256(content).hexdigest()} if name in step["outputs"] else {}
            new = readable_json(manifest)
        path.write_bytes(new)
        replace_in(site.built("SHA256SUMS"), old, hashlib.sha256(new).hexdigest())


def test_a_build_verifies_without_its_cache_and_nothing_is_written(failing):
    failing.run("--since", "2001-01-01T00:00", "--lang", "es-US")
    shutil.rmtree(failing.folder / ".contextsafe")
    before = {path: path.stat().st_mtime_ns for path in failing.folder.rglob("*")}

    assert differences(failing) == set()
    assert {path: path.stat().st_mtime_ns for path in failing.folder.rglob("*")} == before


def test_f026_evidence_changed_after_the_run_is_named(failing):
    failing.edit("interface", "LA29518-0", "LA29520-6")
    failing.write("evidence/b1/ehr/late.json", b"{}")

    assert differences(failing) == {("evidence", EXPORT), ("evidence", "evidence/b1/ehr/late.json")}


def test_a_kept_copy_stands_in_for_an_export_that_is_gone_but_not_for_a_changed_one(failing):
    assert cli("evidence", "keep", failing.pathway, "--build", BUILD).code == 0
    failing.edit("interface", "LA29518-0", "LA29520-6")
    assert differences(failing) == {("evidence", EXPORT)}

    shutil.rmtree(failing.folder / "evidence")
    assert differences(failing) == set()


def test_an_export_that_is_gone_and_not_kept_is_named(failing):
    failing.evidence("interface").unlink()

    assert differences(failing) == {("evidence", EXPORT)}


def test_f035_a_mapping_changed_under_the_same_run_is_named(failing):
    mapping = failing.write("mapping.json", (REFERENCE_FOLDER / "mapping-hl7v2-er7.json").read_bytes())
    failing.configure("lis_return", 'mapping = "mapping.json"')
    assert failing.run().code == 1
    profile = json.loads(mapping.read_bytes())
    profile["rows"][0]["source"]["token"] = "ANOTHER-CODE"
    mapping.write_text(json.dumps(profile))

    assert differences(failing) >= {("input", "mapping.json"), ("recomputed", "receipt.json")}


def test_a_changed_pack_and_a_loosened_setting_are_named(failing):
    replace_in(failing.folder / "pack" / "pack.toml", 'version = "', 'version = "9')
    failing.configure("interface", 'may_omit = ["lab_result", "pronouns"]')

    assert differences(failing) >= {("input", "pack"), ("input", "pathway.toml"), ("recomputed", "receipt.json")}


def test_each_changed_or_missing_artifact_is_named(failing):
    names = [line.split("  ")[1] for line in failing.built("SHA256SUMS").read_text().splitlines()]
    for name in names:
        with failing.built(name).open("ab") as file:
            file.write(b" ")
    failing.built("findings.csv").unlink()
    failing.write("builds/b1/history/" + "0" * 64 + ".json", failing.receipt.read_bytes())

    named = {where for kind, where in differences(failing) if kind == "artifact"}

    assert named == {*names, "SHA256SUMS", f"history/{'0' * 64}.json"} - {"manifest.json"}


def test_f030_a_receipt_stripped_of_its_limitations_is_neither_verified_nor_signed(failing):
    receipt = json.loads(failing.receipt.read_bytes())
    receipt["payload"]["limitations"].pop()
    rewrite(failing, "receipt.json", readable_json(receipt | {"payload_sha256": digest(receipt["payload"])}))
    cli("key", "generate", "--output", failing.folder / "k")

    outcome = failing.verify()
    signing = cli("receipt", "sign", "--receipt", failing.receipt, "--key", failing.folder / "k.key", "--role", "lab")

    assert outcome.code == 1 and "limitations were changed" in outcome.out
    assert signing.error["code"] == "limitations_altered"


def test_a_verdict_or_page_that_was_changed_along_with_its_hashes_is_named(failing):
    receipt = json.loads(failing.receipt.read_bytes())
    receipt["payload"]["summary"]["fail"] = 0
    rewrite(failing, "receipt.json", readable_json(receipt | {"payload_sha256": digest(receipt["payload"])}))
    rewrite(failing, "receipt.html", b"<p>All is well</p>")

    assert differences(failing) >= {("recomputed", "receipt.json"), ("recomputed", "receipt.html")}


def test_a_report_that_was_changed_along_with_its_hashes_is_named(failing):
    names = ("findings.html", "findings.csv", "junit.xml")
    for name in names:
        rewrite(failing, name, failing.built(name, "b0").read_bytes())

    assert differences(failing) == {("recomputed", name) for name in names}


def test_decisions_may_follow_a_run_but_its_reports_show_no_acceptance_that_the_log_lacks(failing):
    failing.accept()
    assert differences(failing) == set()
    failing.run()
    failing.review("severity_changed", "--severity", "low")
    assert differences(failing) == set()

    failing.log.unlink()

    assert differences(failing) >= {("recomputed", "findings.html"), ("recomputed", "findings.csv")}


def test_a_later_release_that_comes_to_the_same_results_verifies_a_build(failing, monkeypatch):
    monkeypatch.setattr("contextsafe.tasks.receipt.assemble.VERSION", "9.0.0")
    assert differences(failing) == {("recomputed", "receipt.json")}

    monkeypatch.setattr("contextsafe.pipeline.verification.verify.code_digest", lambda: "0" * 64)

    assert differences(failing) == set()


def test_another_versions_readings_may_have_another_layout_but_its_results_must_agree(failing, monkeypatch):
    rewrite(failing, "boundaries/ehr.json", b'{"schema_version": "contextsafe.reading/0.9.0"}')
    assert differences(failing) == {("recomputed", "boundaries/ehr.json"), ("schema", "boundaries/ehr.json")}
    monkeypatch.setattr("contextsafe.pipeline.verification.verify.code_digest", lambda: "0" * 64)
    assert differences(failing) == set()

    rewrite(failing, "results.json", failing.built("results.json", "b0").read_bytes())

    assert differences(failing) == {("recomputed", "results.json")}


def test_a_comparison_that_hides_a_regression_is_named(failing):
    assert cli("diff", failing.pathway, "b0", BUILD).code == 1
    assert differences(failing) == set()
    delta = failing.built("diff-b0/delta.json")
    delta.write_bytes(readable_json(json.loads(delta.read_bytes()) | {"findings": []}))

    assert differences(failing) == {("recomputed", "diff-b0/delta.json")}


def test_a_document_that_breaks_its_schema_is_named_without_quoting_it(failing):
    rewrite(failing, "mapped/ehr.json", b'{"SECRET": "SECRET"}')

    outcome = failing.verify()

    assert {"kind": "schema", "where": "mapped/ehr.json"}.items() <= outcome.json["differences"][-1].items()
    assert "SECRET" not in outcome.out


@pytest.mark.parametrize("name", ["manifest.json", "receipt.json", "sources.json"])
def test_a_build_that_lacks_one_of_its_records_does_not_verify(failing, name):
    failing.built(name).unlink()

    assert failing.verify().code == 1


def test_a_build_that_was_never_run_is_refused(site):
    assert cli("verify", site.pathway, "--build", BUILD).error["code"] == "no_receipt"
