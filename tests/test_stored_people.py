"""What `capture` and `evidence keep` store holds test patients only."""

import sys

import pytest

from reading import FAMILY, OURS, message, ndjson, observation, patient, pid
from support import BUILD, cli
from upkeep_support import files, small_site

PRINT_FILE = "import sys; sys.stdout.buffer.write(open(sys.argv[1], 'rb').read())"
TO_OURS, TO_ANOTHER = {"reference": "Patient/p1"}, {"reference": "Patient/p2"}
REAL, TEST = {"family": "Stranger", "given": ["Sam"]}, {"family": FAMILY.title(), "given": ["Mother"]}


def resource(kind, *names, **elements):
    return {"resourceType": kind, "id": "r1", **({"name": list(names)} if names else {}), **elements}


def relative(*names):
    return resource("RelatedPerson", *names, patient=TO_OURS)


def group(*members):
    return resource("Group", member=[{"entity": member} for member in members])


def coverage(**subscriber):
    return resource("Coverage", beneficiary=TO_OURS, subscriber={"reference": "RelatedPerson/r1", **subscriber})


def beside_ours(*resources):
    return ndjson(patient(), *resources)


STRANGERS = {
    "v2": message(pid()) + message(pid("777", "Stranger^Sam")),
    "csv": f"MRN,Pronouns\n{OURS},she/her\n777,he/him\n",
    "patient": beside_ours(patient("777", "p2", "Stranger", "Sam")),
    "person": beside_ours(resource("Person", REAL)),
    "person linked to ours": beside_ours(resource("Person", REAL, link=[{"target": TO_OURS}])),
    "person with our number": beside_ours(resource("Person", REAL, identifier=[{"value": OURS}])),
    "person with only a number": beside_ours(resource("Person", identifier=[{"value": "777"}])),
    "person linked to another": beside_ours(resource("Person", TEST, link=[{"target": TO_ANOTHER}])),
    "relative": beside_ours(relative(REAL)),
    "relative with two names": beside_ours(relative(TEST, REAL)),
    "relative with no name": beside_ours(relative()),
    "another's relative": beside_ours(relative(TEST) | {"patient": TO_ANOTHER}),
    "contained relative": ndjson(patient(contained=[relative(REAL)])),
    "relative in a reference": beside_ours(coverage(display="Sam Stranger")),
    "link": ndjson(patient(link=[{"type": "seealso", "other": TO_ANOTHER}])),
    "link by number": ndjson(patient(link=[{"type": "seealso", "other": {"identifier": {"value": "777"}}}])),
    "member by name": beside_ours(group(TO_OURS, {"display": "Sam Stranger"})),
    "member by uuid": beside_ours(group({"reference": "urn:uuid:1"})),
}
TEST_PATIENTS = {
    "v2": message(pid()),
    "person": beside_ours(resource("Person", TEST, link=[{"target": TO_OURS}])),
    "person with only a link": beside_ours(resource("Person", link=[{"target": TO_OURS}])),
    "staff": beside_ours(
        resource("Practitioner", REAL), resource("Person", REAL, link=[{"target": {"reference": "Practitioner/r1"}}])
    ),
    "relative": beside_ours(relative(TEST, {"given": ["Mum"]}), coverage(), coverage(display=f"Mother {FAMILY}")),
    "contained relative": ndjson(patient(contained=[relative(TEST)], link=[{"other": {"reference": "#r1"}}])),
    "link": beside_ours(patient("CSYN-CTP-003", "p3", link=[{"type": "seealso", "other": TO_OURS}])),
    "members": beside_ours(group(TO_OURS, {"identifier": {"value": OURS}}, {"reference": "PractitionerRole/1"})),
}


@pytest.fixture
def site(tmp_path):
    site = small_site(tmp_path)
    site.configure("registration", 'other_patients = "skip"')
    site.give("registration", {})
    return site


def capture(site, content):
    line = ["capture", site.pathway, "--build", BUILD, "--boundary", "registration", "--"]
    return cli(*line, sys.executable, "-I", "-S", "-c", PRINT_FILE, site.write("printed", content))


def keep(site, content):
    site.write("evidence/b1/registration/export", content)
    return cli("evidence", "keep", site.pathway, "--build", BUILD)


@pytest.mark.parametrize("store", [capture, keep])
@pytest.mark.parametrize("name", STRANGERS)
def test_nobody_else_is_stored_even_where_others_are_skipped(site, store, name):
    outcome = store(site, STRANGERS[name])

    assert outcome.error["code"] == "other_patient"
    assert "Stranger" not in outcome.err
    assert list(files(site.folder).values()).count(STRANGERS[name].encode()) == 1


@pytest.mark.parametrize("store", [capture, keep])
@pytest.mark.parametrize("name", TEST_PATIENTS)
def test_test_patients_and_their_invented_relatives_and_staff_are_stored(site, store, name):
    outcome = store(site, TEST_PATIENTS[name])

    assert outcome.code == 0, outcome.err


def test_capture_says_what_to_do_with_a_shared_log(site):
    mend = capture(site, STRANGERS["v2"]).error["message"]

    assert "filter" in mend
    assert "save it into the evidence folder yourself" in mend


def test_capture_refuses_what_it_cannot_check(site):
    assert capture(site, beside_ours(resource("Binary"))).error["code"] == "unchecked_content"


def test_a_shared_file_that_was_saved_by_hand_does_not_stop_a_capture(site):
    site.give("registration", {"ours": beside_ours(), "shared": ndjson(patient("777", "p2", "Stranger", "Sam"))})

    assert capture(site, ndjson(observation(), resource("Encounter", subject=TO_OURS))).code == 0
    assert capture(site, ndjson(observation(), observation(subject="Patient/p2"))).error["code"] == "other_patient"
