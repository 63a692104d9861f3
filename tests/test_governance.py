import json
import re
import shutil

import pytest

from contextsafe.contracts.approval import APPROVER_ROLES
from contextsafe.fixtures import REFERENCE_FOLDER
from support import AS_OF, BUILD, cli, pack, replace_in


@pytest.fixture
def examples(tmp_path):
    return shutil.copytree(REFERENCE_FOLDER, tmp_path / "examples")


def change(path, place, value):
    """Set one value of a JSON file, at a dotted place."""
    inner = document = json.loads(path.read_bytes())
    *parents, last = (int(key) if key.isdigit() else key for key in place.split("."))
    for key in parents:
        inner = inner[key]
    inner[last] = value
    path.write_text(json.dumps(document))


def hash_in(outcome):
    return re.search(r"[0-9a-f]{64}", outcome.error["message"])[0]


def validate_pack(path, as_of=AS_OF):
    return cli("pack", "validate", "--pack", path, "--as-of", as_of)


def validate_plan(examples, pack="pack-example.json"):
    files = ("--engagement", examples / "engagement.json", "--plan", examples / "plan.json", "--pack", examples / pack)
    return cli("plan", "validate", *files, "--as-of", AS_OF)


def approve(site):
    folder = site.folder / "pack"
    replace_in(folder / "pack.toml", 'status = "draft"', 'status = "active"')
    content = hash_in(validate_pack(folder))
    dates = "approved_on = 2026-01-01\nreview_by = 2027-12-31\n"
    tables = [f'[[approvals]]\nrole = "{r}"\napprover_id = "test-{r}"\n{dates}' for r in APPROVER_ROLES]
    site.write("pack/approvals.toml", "".join(f'{table}content_sha256 = "{content}"\n' for table in tables))
    return folder


def test_a_draft_is_refused_as_a_draft(site, examples):
    (examples / "case.json").unlink()

    for path in (site.folder / "pack", site.folder / "pack" / "pack.toml", examples / "pack-draft.json"):
        assert validate_pack(path).error["code"] == "pack_not_active"
    assert validate_pack(examples / "pack-draft.json", "2031-01-01").error["code"] == "pack_not_active"
    assert validate_plan(examples, "pack-draft.json").error["code"] == "pack_not_active"


def test_the_receipt_says_declared_only_while_the_approvals_cover_the_content(site):
    assert site.payload().scope.pack_approval == "unapproved"
    folder = approve(site)
    compiled, payload = validate_pack(folder).json, site.payload()
    assert (payload.scope.pack_approval, payload.inputs.pack) == ("declared", compiled["pack"]["content_sha256"])
    assert (compiled["signature_status"], compiled["executable"]) == ("not_verified", False)

    replace_in(folder / "assertions.toml", 'holds = "', 'holds = "Now: ', 1)

    assert validate_pack(folder).error["code"] == "approval_mismatch"
    assert site.payload().scope.pack_approval == "unapproved"


def test_f028_an_expired_assertion_is_refused_and_blocks_the_run(site):
    replace_in(site.folder / "pack" / "assertions.toml", 'id = "A-001"', 'id = "A-001"\nreview_by = 2026-12-31')

    error = validate_pack(site.folder / "pack").error
    run = site.run("--json")

    assert error["code"] == "assertion_expired" and error["path"].endswith("A-001")
    assert (run.code, run.json["verdict"]) == (1, "indeterminate") and run.json["summary"]["blocked"]
    assert cli("finding", "list", site.pathway, "--build", BUILD, "--require-owners").code == 1


SOURCE = {"source_id": "SRC-1", "version": "1", "uri": "urn:x", "sha256": "0" * 64, "retrieved_on": "2026-01-01"}


@pytest.mark.parametrize(
    ("file", "place", "value", "code"),
    [
        ("pack-example.json", "lifecycle.review_by", "2026-12-31", "pack_expired"),
        ("pack-example.json", "lifecycle.withdrawn_on", "2027-01-01", "pack_withdrawn"),
        ("pack-example.json", "sources", [SOURCE | {"status": "draft"}], "source_not_active"),
        ("pack-example.json", "sources", [SOURCE | {"status": "withdrawn"}], "source_withdrawn"),
        ("pack-example.json", "approvals.1.role", "other", "approval_missing"),
        ("pack-example.json", "approvals.1.review_by", "2026-12-31", "approval_expired"),
        ("pack-example.json", "approvals.1.withdrawn_on", "2026-12-31", "approval_withdrawn"),
        ("pack-example.json", "approvals.1.approver_id", "example-not-a-real-approval-1", "approval_conflict"),
        ("pack-example.json", "version", "1.0.1", "approval_mismatch"),
        ("case.json", "concepts.pronouns.value", "she/her", "component_hash_mismatch"),
    ],
)
def test_a_manifest_must_be_whole_current_and_approved(examples, file, place, value, code):
    change(examples / file, place, value)

    assert validate_pack(examples / "pack-example.json").error["code"] == code


@pytest.mark.parametrize(
    ("place", "value", "code"),
    [("path", "../examples/case.json", "component_path_escape"), ("component_id", "CTP-I02", "pack_conflict")],
)
def test_approval_does_not_excuse_a_component_that_is_out_of_place(examples, place, value, code):
    manifest = examples / "pack-example.json"
    change(manifest, f"components.cases.0.{place}", value)
    content = hash_in(validate_pack(manifest))
    for index in range(3):
        change(manifest, f"approvals.{index}.content_sha256", content)

    assert validate_pack(manifest).error["code"] == code


def test_saving_the_files_another_way_moves_no_hash(examples):
    compiled = validate_plan(examples).json
    for path in examples.glob("*.json"):
        text = json.dumps(json.loads(path.read_bytes()), indent=4, sort_keys=True)
        path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))

    assert validate_plan(examples).json == compiled


@pytest.mark.parametrize(
    ("files", "place", "value", "words"),
    [
        ("engagement plan", "environment.classification", "production", "staging"),
        ("engagement plan", "environment.non_production_attested", False, "must be true"),
        ("engagement plan", "synthetic_namespace.value_prefix", "MRN-", "CSYN-"),
        ("engagement plan", "cleanup.due_on", "2030-11-29", "cleanup_too_early"),
        ("engagement plan", "cleanup.owner_id", "nobody", "owner_mismatch"),
        ("engagement", "review_by", "2026-12-31", "engagement_not_current"),
        ("engagement", "review_by", "2028-12-31", "plan_out_of_period"),
        ("engagement", "partner_profile_id", "ANOTHER", "engagement_hash_mismatch"),
        ("engagement", "allowed_hosts.1", "*.staging.example", "wildcard"),
        ("engagement", "allowed_hosts.1", "192.0.2.1", "numeric address"),
        ("engagement", "allowed_hosts.1", "0xc0.0.513", "numeric address"),
        ("plan", "target_hosts.0", "db.ehr.staging.example", "host_not_allowed"),
        ("plan", "owners.privacy_owner_id", "another", "engagement_mismatch"),
        ("plan", "valid_from", "2027-01-02", "plan_not_current"),
        ("plan", "checkpoints", ["ehr"], "scope_mismatch"),
        ("plan", "case_tokens", ["CSYN-CTP-I01", "CSYN-CTP-I02"], "scope_mismatch"),
        ("plan", "compiled_pack_sha256", "0" * 64, "pack_hash_mismatch"),
    ],
)
def test_a_plan_must_stay_within_its_engagement(examples, files, place, value, words):
    for file in files.split():
        change(examples / f"{file}.json", place, value)

    assert words in str(validate_plan(examples).error)


def test_a_pathways_plan_is_a_step_is_pinned_and_gates_the_run(site, examples):
    plan = examples / "plan.json"
    names = b'plan = "../examples/plan.json"\nengagement = "../examples/engagement.json"\n'
    site.write("pathway.toml", names + site.pathway.read_bytes())
    change(plan, "case_tokens", [case.identifier for case in pack().cases])
    change(plan, "compiled_pack_sha256", hash_in(cli("plan", "validate", site.pathway)))

    assert {"step": "plan", "state": "ran"} in site.run("--json").json["steps"]
    assert site.built("compiled-plan.json").read_text() == cli("plan", "validate", site.pathway).out
    pinned = json.loads(site.built("receipt.json").read_bytes())["payload"]["inputs"]["plan"]
    assert pinned and cli("verify", site.pathway, "--build", BUILD).code == 0

    change(plan, "target_hosts", ["lis.staging.example"])
    assert site.payload().inputs.plan != pinned
    assert "the plan is not the one" in cli("verify", site.pathway, "--build", BUILD).out
    change(plan, "valid_until", "2026-12-31")
    assert site.run().error["code"] == "plan_not_current"
    assert not site.built("receipt.json").exists()


def preflight(examples, source="evidence-source.json", *options):
    scope = ("--plan", examples / "plan.json", "--case-token", "CSYN-CTP-I01", "--checkpoint", "ehr")
    return cli("evidence", "preflight", "--source", examples / source, *scope, *options)


@pytest.mark.parametrize("source", ["evidence-source.json", "fhir-patient.json", "hl7v2-er7-message.hl7"])
def test_preflight_writes_nothing_and_shows_no_value(examples, source):
    before = set(examples.parent.rglob("*"))

    outcome = preflight(examples, source)

    assert (outcome.json["status"], outcome.json["case_ids"]) == ("accepted", ["CTP-I01"])
    assert "WREN" not in outcome.out and set(examples.parent.rglob("*")) == before


@pytest.mark.parametrize(
    ("place", "value", "code"),
    [
        ("plan_id", "PLAN-OTHER", "scope_mismatch"),
        ("checkpoint", "interface", "checkpoint_mismatch"),
        ("records.0.note", "SECRET", "unknown_key"),
        ("records.0.value_code", "SECRET words", "free_text"),
        ("records.0.context_code", "SECRET-123-45-6789", "direct_identifier"),
    ],
)
def test_preflight_refuses_an_envelope_that_is_out_of_scope_or_holds_text(examples, place, value, code):
    change(examples / "evidence-source.json", place, value)

    outcome = preflight(examples)

    assert outcome.error["code"] == code and "SECRET" not in outcome.err


def test_preflight_refuses_a_large_envelope_and_a_wrong_media_type(examples):
    wrong = preflight(examples, "evidence-source.json", "--source-type", "canonical_json", "--media-type", "text/plain")
    with (examples / "evidence-source.json").open("ab") as file:
        file.write(b" " * (1 << 20))

    assert (wrong.error["code"], preflight(examples).error["code"]) == ("unsupported_media_type", "input_too_large")


def test_preflight_uses_the_boundarys_own_settings(site):
    site.edit("interface", "CSYN-CTP-001", "E7700123")
    command = ("evidence", "preflight", site.pathway, "--source", site.evidence("interface"), "--checkpoint")
    site.configure("interface", 'other_patients = "skip"')

    assert cli(*command, "ehr").error["code"] == "other_patient"
    assert cli(*command, "interface").json["counts"]["other_patients"] > 0
    assert not (site.folder / ".contextsafe").exists()


@pytest.mark.parametrize("typed", ['"31/01/2027"', '"2027-13-01"', "20270131", "31/01/2027"])
def test_a_mistyped_date_is_refused_with_an_example(site, typed):
    replace_in(site.pathway, f"as_of = {AS_OF}", f"as_of = {typed}")

    assert "like 2027-01-31" in site.run().error["message"]


def test_a_refusal_in_a_pack_file_names_that_file_and_not_the_pathway(site):
    site.write("pack/cases/CTP-001.toml", "case_id = ")

    place = site.run().error["path"]

    assert "CTP-001.toml" in place and "pathway.toml" not in place
