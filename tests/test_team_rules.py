"""A team's own rules and its own case."""

import json

import pytest

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.observations import ObservationSet
from contextsafe.contracts.rules import Rule
from contextsafe.fixtures import REFERENCE_FOLDER
from contextsafe.fixtures.chart import charts_of
from contextsafe.fixtures.emit import emitted_files
from contextsafe.fixtures.writers.hl7v2 import V2Style
from contextsafe.tasks.engine.workspace import Workspace
from contextsafe.tasks.evaluation.evaluate import evaluate
from hospital import Judged, changed, chart, export, observed
from reading import message, pid
from support import AS_OF, EMITTED, cli, findings, pack

SEX = "recorded_sex_or_gender"
THEY, PAYER_F = {"value": "they/them"}, {"value": "F", "context": "payer"}
ID_X = {"value": "X", "context": "government-id"}
NONBINARY = "33791000087105^Identifies as nonbinary gender^SCT"

# The rule, a change to CTP-010's message that breaks it, and the reasons for which it passes and fails.
PREDICATES = {
    "exact": (
        {"concept": SEX, "expected": ID_X | {"source": "passport"}},
        ("passport", "visa"),
        ("affirmative_evidence_match", "semantic_mismatch"),
    ),
    "present": (
        {"concept": "pronouns", "expected": THEY},
        ("LA29520-6^they/them^LN", "UNK"),
        ("value_present", "value_not_present"),
    ),
    "status_preserved": (
        {"concept": "pronouns", "expected": THEY},
        ("LA29520-6^they/them^LN", "asked-declined"),
        ("status_preserved", "status_not_preserved"),
    ),
    "not_coerced": (
        {"concept": SEX, "expected": ID_X, "forbidden": ["F", "M"]},
        ("X^Non-binary", "M^Male"),
        ("value_not_coerced", "value_coerced"),
    ),
    "record_count": (
        {"concept": SEX, "expected": ID_X, "expected_count": 3},
        ("GSR|2", "ZZZ|2"),
        ("record_count_preserved", "record_count_changed"),
    ),
    "preserved_across": (
        {"concept": "pronouns", "expected": THEY, "preserved_from": "registration"},
        ("LA29520-6^they/them^LN", "LA29518-0^^LN"),
        ("value_preserved_across_checkpoints", "value_changed_across_checkpoints"),
    ),
    "not_overwritten_by": (
        {"concept": "gender_identity", "expected": {"value": "33791000087105"}},
        (NONBINARY, "X"),
        ("value_not_overwritten", "overwritten_by_other_concept"),
    ),
}
RIGHT = export("hl7v2", chart("CTP-010"))


def rule(**fields):
    return {"rule_id": "T-001", "version": "1", "case_id": "CTP-010", "checkpoint": "ehr"} | fields


def rule_set(*rules):
    return json.dumps({"schema_version": "contextsafe.rule-set/0.2.0", "rules": rules})


def outcome(fields, ehr, registration=RIGHT):
    own = pack().model_copy(update={"rules": (Rule(**rule(**fields)),), "assertions": ()})
    return Judged({"registration": registration, "ehr": ehr}, own_pack=own).of(own.rules[0].case_id, "T-001")


@pytest.mark.parametrize("predicate", PREDICATES)
def test_a_predicate_passes_fails_and_never_passes_without_evidence(predicate):
    fields, change, (passes_as, fails_as) = PREDICATES[predicate]
    fields = fields | {"predicate": predicate}

    assert outcome(fields, RIGHT) == ("pass", passes_as)
    assert outcome(fields, changed(RIGHT, *change)) == ("fail", fails_as)
    assert outcome(fields, b"") == ("indeterminate", "missing_evidence")


def test_the_predicates_give_the_same_through_evaluate_and_in_the_packs_rules_folder(site):
    rules = [
        rule(**fields, predicate=name, rule_id=f"T-{number:03}", checkpoint="interface")
        for number, (name, (fields, _, _)) in enumerate(PREDICATES.items())
    ]
    rules_file = site.write("pack/rules/ours.json", rule_set(*rules))
    case = site.folder / "pack/cases/CTP-010.toml"
    content = changed(changed(RIGHT, "passport", "visa"), "LA29520-6^they/them^LN", "UNK")
    site.give("interface", {"one.hl7": content})
    observations = []
    for name, source in (("registration", RIGHT), ("interface", content)):
        read = cli("import", "--source", site.write("one.hl7", source), "--case", case, "--checkpoint", name)
        observations += ["--observations", site.write(f"{name}.json", read.out)]

    evaluated = cli("evaluate", "--case", case, "--rules", rules_file, *observations).json["payload"]["results"]

    statuses = ["fail", "fail", "fail", "pass", "pass", "fail", "pass"]
    assert [each["status"] for each in evaluated] == statuses
    assert [each.status for each in site.payload().results if each.rule_id.startswith("T-")] == statuses


def test_observations_without_sightings_are_missing_if_none_and_ambiguous_if_two(tmp_path):
    given = json.loads((REFERENCE_FOLDER / "observations-predicates.json").read_bytes())

    def reasons(observations):
        (tmp_path / "seen.json").write_text(json.dumps(given | {"observations": observations}))
        inputs = ["--case", REFERENCE_FOLDER / "case.json", "--rules", REFERENCE_FOLDER / "rules-predicates.json"]
        results = cli("evaluate", *inputs, "--observations", tmp_path / "seen.json").json["payload"]["results"]
        return {each["reason"] for each in results}

    again = [each | {"observation_id": f"{each['observation_id']}-2"} for each in given["observations"]]

    assert reasons(given["observations"]) == {passes_as for _, _, (passes_as, _) in PREDICATES.values()}
    assert reasons([]) == {"missing_evidence"}
    assert reasons(given["observations"] + again) == {"ambiguous_evidence", "record_count_preserved"}


def bare(**exports):
    """The observations of these exports, as a program of the team's own would give them."""
    sets = [observed(name, content).to_data() for name, content in exports.items()]
    return [ObservationSet.model_validate(data | {"sightings": None}) for data in sets]


@pytest.mark.parametrize(("sent", "reason"), [(1, "value_preserved_across_checkpoints"), (2, "ambiguous_evidence")])
def test_two_equal_earlier_observations_without_sightings_are_not_one_value(sent, reason):
    fields = PREDICATES["preserved_across"][0] | {"predicate": "preserved_across"}
    own = pack().model_copy(update={"rules": (Rule(**rule(**fields)),), "assertions": ()})
    rulebook = Judged({"registration": b"", "ehr": b""}, own_pack=own).rulebook
    earlier = RIGHT + (changed(RIGHT, "CSYN-JAY", "JAY") if sent == 2 else b"")

    [result] = evaluate(rulebook, bare(registration=earlier, ehr=RIGHT)).results

    assert result.reason == reason


@pytest.mark.parametrize(
    ("answers", "reason"), [(["NASK"], "affirmative_evidence_match"), (["NASK", "UNK"], "ambiguous_evidence")]
)
def test_without_sightings_an_assertion_needs_one_observation_and_confirms_no_absence(answers, reason):
    content = message(pid("CSYN-CTP-008"), *(f"GSP|1|S||90778-2|{answer}" for answer in answers)).encode()

    results = evaluate(Judged({"ehr": b""}).rulebook, bare(ehr=content)).results

    assert [result.reason for result in results if (result.case_id, result.rule_id) == ("CTP-008", "A-008")] == [reason]


def test_without_sightings_an_observation_that_says_absent_is_a_loss():
    results = evaluate(
        Judged({"ehr": b""}).rulebook, bare(ehr=changed(RIGHT, "LA29520-6^they/them^LN", "NASK"))
    ).results

    assert ("A-008", "value_dropped") in {(result.rule_id, result.reason) for result in results}


def test_without_sightings_a_result_is_still_compared_part_by_part():
    content = changed(export("hl7v2", chart("CTP-003")), "|41.0-63.0|", "||")

    results = evaluate(Judged({"lis": b""}).rulebook, bare(lis=content)).results

    assert {(result.rule_id, result.reason) for result in results if result.concept == "lab_result"} >= {
        ("A-026", "affirmative_evidence_match"),
        ("A-027", "not_exported"),
    }


def test_preserved_across_needs_one_earlier_value():
    fields = PREDICATES["preserved_across"][0] | {"predicate": "preserved_across"}
    two = RIGHT + changed(RIGHT, "LA29520-6", "LA29518-0")

    assert outcome(fields, RIGHT, b"") == ("indeterminate", "missing_evidence")
    assert outcome(fields, RIGHT, two) == ("indeterminate", "ambiguous_evidence")


def test_x_is_preserved_from_a_patient_resource_and_a_sex_with_no_context_is_the_administrative_one():
    fields = {"concept": SEX, "expected": {"value": "X"}, "predicate": "preserved_across"}

    assert outcome(fields | {"preserved_from": "registration"}, RIGHT, export("fhir", chart("CTP-010")))[0] == "pass"


@pytest.mark.parametrize(("flag", "status"), [("H", "pass"), ("HH", "pass"), ("N", "fail")])
def test_a_rule_on_a_results_flag_alone_is_checked(flag, status):
    fields = {"case_id": "CTP-012", "concept": "lab_result", "expected": {"analyte": "CS-BYSEX", "flag": "H"}}

    assert outcome(fields, changed(export("hl7v2", chart("CTP-012")), "|H|", f"|{flag}|"))[0] == status


def test_a_cleared_value_fails_any_predicate_and_a_rule_that_is_not_required_does_not_apply():
    fields = {"concept": "pronouns", "expected": THEY, "predicate": "not_coerced", "forbidden": ["he/him"]}
    cleared = changed(RIGHT, "LA29520-6^they/them^LN", '""')

    assert outcome(fields, cleared) == ("fail", "value_cleared")
    assert outcome(fields | {"required": False}, cleared) == ("not_applicable", "predeclared_not_applicable")


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"case_id": "CTP-099"}, "case_mismatch"),
        ({"checkpoint": "portal"}, "unknown_boundary"),
        ({"predicate": "present", "expected": {"context": "payer"}}, "invalid_rule"),
        ({"predicate": "not_overwritten_by", "expected": THEY}, "overwritten_expectation_conflict"),
    ],
)
def test_a_rule_that_could_not_be_judged_is_refused(fields, code):
    with pytest.raises(Refusal) as refused:
        outcome({"concept": SEX, "expected": PAYER_F} | fields, RIGHT)

    assert refused.value.code == code


def test_a_misspelt_context_in_may_omit_is_refused():
    with pytest.raises(Refusal, match="payor is not known"):
        Judged({"ehr": RIGHT}, ehr={"may_omit": f"{SEX}.payor"})


def test_must_not_carry_is_refused_where_no_assertion_checks_it():
    with pytest.raises(Refusal, match="pronouns is kept out"):
        Judged(
            {"ehr": RIGHT}, own_pack=pack().model_copy(update={"assertions": ()}), ehr={"must_not_carry": "pronouns"}
        )


OWN_CASE = """
case_id = "OURS-1"
birth_date = 1990-02-03
legal_name = { family = "ZZZTESTOURS", given = "CSYN-OAK" }

[concepts]
name_to_use = { value = "CSYN-OLIVE", use = "usual" }
pronouns = { value = "ze/zir" }
gender_identity = { value = "two-spirit", code_system = "urn:example:identity" }
recorded_sex_or_gender = [
  { value = "M", context = "administrative", period = { end = 2020-01-01 } },
  { value = "X", context = "administrative" },
  { value = "F", context = "tribal-id", source = "enrollment-card" },
]
"""


def test_a_teams_own_case_is_emitted_and_judged_by_the_same_rules(site):
    site.write("pack/cases/OURS-1.toml", OWN_CASE)
    files = emitted_files(charts_of(Workspace.open(site.pathway).pack, AS_OF), AS_OF, V2Style())
    for boundary, name in EMITTED.items():
        site.give(boundary, {name: files[name]})
    assert site.payload().verdict == "pass"

    site.edit("interface", "CSYN-OLIVE", "CSYN-OAK")
    site.edit("lis_return", "ze/zir", "she/her")

    assert findings(site.payload()) == {
        ("OURS-1", "name_to_use", "interface", "legal_name_shown"),
        ("OURS-1", "pronouns", "lis_return", "value_changed"),
    }
