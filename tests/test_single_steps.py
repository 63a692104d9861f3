import json
from pathlib import Path

import pytest

from support import cli, replace_in

REFERENCE = Path("fixtures/reference")
CASE, RULES = ("--case", REFERENCE / "case.json"), ("--rules", REFERENCE / "rules.json")
OBSERVATIONS = ("--observations", REFERENCE / "observations.json")


@pytest.fixture(autouse=True)
def exported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("fixtures", "export").code == 0


def imported(format_, source, checkpoint, *options):
    arguments = ["--format", format_, "--source", REFERENCE / source, *CASE, "--checkpoint", checkpoint, *options]
    assert cli("import", *arguments, "--output", f"{checkpoint}.json").code == 0
    return "--observations", f"{checkpoint}.json"


def statuses(outcome):
    return {each["concept"]: (each["status"], each["reason"]) for each in outcome.json["payload"]["results"]}


def test_the_reference_observations_validate_pass_and_render():
    assert cli("validate", *CASE, *OBSERVATIONS, *RULES).json["valid"]
    assert cli("evaluate", *CASE, *OBSERVATIONS, *RULES, "--output", "receipt.json").out == ""
    assert cli("render", "--receipt", "receipt.json", "--output", "receipt.html").code == 0

    receipt = json.loads(Path("receipt.json").read_bytes())
    assert receipt["payload"]["summary"] == {
        "pass": 5,
        "fail": 0,
        "indeterminate": 0,
        "not_applicable": 0,
        "blocked": 0,
    }
    assert receipt["payload_sha256"] in Path("receipt.html").read_text(encoding="utf-8")


def test_the_second_reference_pair_passes_all_seven_predicates():
    pair = (
        "--observations",
        REFERENCE / "observations-predicates.json",
        "--rules",
        REFERENCE / "rules-predicates.json",
    )
    results = cli("evaluate", *CASE, *pair).json["payload"]["results"]

    assert {each["status"] for each in results} == {"pass"}
    assert len({each["reason"] for each in results}) == 7


@pytest.mark.parametrize(
    ("format_", "source"),
    [
        ("fhir-r4-json", "fhir-patient.json"),
        ("hl7v2-er7", "hl7v2-er7-message.hl7"),
        ("canonical-json", "evidence-source.json"),
    ],
)
def test_one_imported_boundary_passes_its_rules_and_leaves_the_others_indeterminate(format_, source):
    observations = imported(format_, source, "ehr", "--mapping", REFERENCE / f"mapping-{format_}.json")

    assert statuses(cli("evaluate", *CASE, *observations, *RULES)) == {
        **dict.fromkeys(("gender_identity", "name_to_use", "pronouns"), ("pass", "affirmative_evidence_match")),
        **dict.fromkeys(
            ("recorded_sex_or_gender", "sex_parameter_for_clinical_use"), ("indeterminate", "missing_evidence")
        ),
    }


def test_without_its_mapping_a_local_code_is_a_semantic_mismatch():
    arguments = (*CASE, *imported("fhir-r4-json", "fhir-patient.json", "ehr"), *RULES)

    assert statuses(cli("evaluate", *arguments))["pronouns"] == ("fail", "semantic_mismatch")
    assert (cli("evaluate", *arguments).code, cli("evaluate", *arguments, "--fail-on", "finding").code) == (0, 1)


def test_imports_of_several_boundaries_are_evaluated_together():
    mapping = ("--mapping", REFERENCE / "mapping-hl7v2-er7.json")
    sets = [imported("hl7v2-er7", "hl7v2-er7-message.hl7", at, *mapping) for at in ("registration", "ehr", "interface")]

    assert cli("evaluate", *CASE, *sum(sets, ()), *RULES).json["payload"]["summary"]["pass"] == 5


@pytest.mark.parametrize("kind", ["csv", "json"])
def test_a_laboratory_export_gives_identity_and_results(kind):
    imported(f"lis-{kind}", f"lis-export.{kind}", "lis_return", "--mapping", REFERENCE / f"mapping-lis-{kind}.json")
    observations = json.loads(Path("lis_return.json").read_bytes())["observations"]

    assert [each["value"]["value"] for each in observations] == ["CSYN-WREN", "they/them", "X", "47.0"]


def test_a_claimed_time_is_outside_the_hash():
    plain = cli("evaluate", *CASE, *OBSERVATIONS, *RULES).json
    timed = cli("evaluate", *CASE, *OBSERVATIONS, *RULES, "--claimed-generated-at", "2027-01-01T00:00:00Z").json

    assert timed["envelope"]["claimed_generated_at"] == "2027-01-01T00:00:00Z"
    assert timed["payload_sha256"] == plain["payload_sha256"]
    assert cli("evaluate", *CASE, *OBSERVATIONS, *RULES, "--claimed-generated-at", "today").code == 2


def test_receipt_diff_counts_a_regression_and_its_mirror():
    cli("evaluate", *CASE, *OBSERVATIONS, *RULES, "--output", "a.json")
    replace_in(REFERENCE / "observations.json", "they/them", "she/her")
    cli("evaluate", *CASE, *OBSERVATIONS, *RULES, "--output", "b.json")

    forward, backward = (
        cli("receipt", "diff", "--before", f"{a}.json", "--after", f"{b}.json") for a, b in ("ab", "ba")
    )

    assert forward.json["summary"] == {"regressed": 1, "improved": 0, "unchanged": 4, "changed_other": 0}
    assert backward.json["summary"] == {"regressed": 0, "improved": 1, "unchanged": 4, "changed_other": 0}


def test_mapping_validate_gives_the_hash_that_observations_carry():
    profile = REFERENCE / "mapping-fhir-r4-json.json"
    imported("fhir-r4-json", "fhir-patient.json", "ehr", "--mapping", profile)

    stamped = {each["mapping"]["profile_sha256"] for each in json.loads(Path("ehr.json").read_bytes())["observations"]}
    assert stamped == {cli("mapping", "validate", "--profile", profile).json["profile_sha256"]}


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ('"checkpoint": "ehr",', '"checkpoint": "ehr", "checkpoint": "ehr",', "duplicate_json_key"),
        ('"case_id": "CTP-I01"', '"case_id": "CTP-I02"', "case_mismatch"),
        (
            '"source_concept": "sex_parameter_for_clinical_use"',
            '"source_concept": "gender_identity"',
            "prohibited_spcu_mapping",
        ),
        ("$.concepts.pronouns", "$.concepts.Secret", "invalid_document"),
        ('"use": "usual"', '"Secret": "usual"', "unknown_key"),
    ],
)
def test_unsound_observations_are_refused_without_being_quoted(old, new, code):
    replace_in(REFERENCE / "observations.json", old, new)

    refused = cli("validate", *CASE, *OBSERVATIONS, *RULES)

    assert refused.error["code"] == code
    assert "Secret" not in refused.err


def test_an_output_never_replaces_an_input():
    before = (REFERENCE / "rules.json").read_bytes()

    assert cli("evaluate", *CASE, *OBSERVATIONS, *RULES, "--output", RULES[1]).error["code"] == "output_path_unsafe"
    assert (REFERENCE / "rules.json").read_bytes() == before


def test_quiet_prints_nothing_and_a_usage_error_exits_64():
    assert cli("evaluate", *CASE, *OBSERVATIONS, *RULES, "--quiet").out == ""
    assert cli("evaluate", *CASE).code == cli("no-such-command").code == 64


def test_a_file_that_cannot_be_read_is_not_taken_for_a_free_name(monkeypatch):
    mine = REFERENCE / "case.json"
    mine.write_bytes(b"mine")
    monkeypatch.setattr("contextsafe.pipeline.outputs.read_if_there", lambda path: None)

    assert cli("fixtures", "export").error["code"] == "output_exists"
    assert mine.read_bytes() == b"mine"
