import json
import os
import signal
import subprocess
import sys

import pytest
from filelock import FileLock

from support import BUILD, COMMAND, cli, emitted
from upkeep_support import files, small_site

PRINT_FILE = "import sys; sys.stdout.buffer.write(open(sys.argv[1], 'rb').read()); sys.stdout.flush()"
STRANGER = b"MSH|^~\\&|A|B|C|D|20270101||ADT^A04|1|T|2.5.1\rPID|1||777^^^MRN||Stranger^Sam\r"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs process groups")


@pytest.fixture
def site(tmp_path):
    return small_site(tmp_path / "site")


@pytest.fixture
def export(site, tmp_path):
    """Registration's evidence, moved out of the site."""
    return site.evidence("registration").replace(tmp_path / "export")


def capture(site, script, *arguments, options=(), boundary="registration"):
    line = ["capture", site.pathway, "--build", BUILD, "--boundary", boundary, *options]
    return cli(*line, "--", sys.executable, "-I", "-S", "-c", script, *arguments)


def test_captured_output_is_the_boundarys_evidence(site, export):
    record = capture(site, PRINT_FILE, export, options=["--json"]).json

    (filed,) = site.evidence("registration").parent.iterdir()
    assert filed.read_bytes() == export.read_bytes()
    assert record["size"] == export.stat().st_size
    assert json.loads(next(site.folder.glob("captures/b1/registration/*.json")).read_bytes()) == record
    assert site.payload().verdict == "pass"


def test_the_same_output_twice_is_filed_once(site, export):
    capture(site, PRINT_FILE, export)
    once = files(site.folder)

    assert capture(site, PRINT_FILE, export).code == 0
    assert files(site.folder) == once


def test_a_capture_says_that_earlier_files_still_count(site):
    assert "other files (1) still count" in capture(site, PRINT_FILE, site.evidence("registration")).out


@pytest.mark.parametrize("ending", ["", "; sys.exit(3)"])
def test_arguments_and_the_commands_messages_are_never_kept_or_shown(site, export, ending):
    script = f"{PRINT_FILE}; print(sys.argv[2], file=sys.stderr){ending}"

    outcome = capture(site, script, export, "hunter2", options=["--log-dir", site.folder / "log"])

    assert outcome.code == (2 if ending else 0)
    assert "hunter2" not in outcome.out + outcome.err
    assert not any(b"hunter2" in content for content in files(site.folder).values())


def test_the_command_gets_plain_arguments_and_only_the_named_variables(site, export, tmp_path, monkeypatch):
    monkeypatch.setenv("NAMED", "yes")
    monkeypatch.setenv("UNNAMED", "no")
    script = f"{PRINT_FILE}; import json, os; json.dump([sys.argv[3:], dict(os.environ)], open(sys.argv[2], 'w'))"

    capture(site, script, export, tmp_path / "seen", "$NAMED", "*", "--log-dir", options=["--env", "NAMED"])

    arguments, variables = json.loads((tmp_path / "seen").read_text())
    assert arguments == ["$NAMED", "*", "--log-dir"]
    assert variables["NAMED"] == "yes"
    assert not {"UNNAMED", "PATH", "HOME"} & set(variables)


def test_the_command_gets_no_standard_input(site, export):
    line = ["capture", site.pathway, "--build", BUILD, "--boundary", "registration", "--", sys.executable, "-c"]
    script = f"{PRINT_FILE}; sys.exit(len(sys.stdin.read()))"

    assert subprocess.run([*COMMAND, *line, script, export], input=b"typed", capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("script", "options", "code"),
    [
        (PRINT_FILE + "; sys.exit(1)", [], "command_failed"),
        (PRINT_FILE + "; import time; time.sleep(60)", ["--timeout", "0.15"], "command_timed_out"),
        (PRINT_FILE + "; import os, time; os.close(1); time.sleep(60)", ["--timeout", "0.15"], "command_timed_out"),
        ("while True: print('x' * 1000)", ["--max-bytes", "50000"], "output_too_large"),
        (PRINT_FILE + f"; sys.stdout.buffer.write({STRANGER!r})", [], "other_patient"),
        (PRINT_FILE + "; sys.stdout.write('MSH|^')", [], "truncated_source"),
        ("print('Please log in')", [], "unknown_format"),
        ("pass", [], "no_records"),
        (PRINT_FILE, ["--env", "PASSWORD=hunter2"], "variable_not_set"),
    ],
)
def test_a_refused_capture_leaves_nothing_behind(site, export, script, options, code):
    before = files(site.folder)

    outcome = capture(site, script, export, options=options)

    assert outcome.error["code"] == code
    assert "hunter2" not in outcome.err
    assert files(site.folder) == before


def test_one_page_of_a_search_is_not_a_complete_export(site, tmp_path):
    links = [{"relation": "next", "url": "https://fhir.example.org/page2"}]
    page = json.loads(emitted()["fhir-bundle.json"]) | {"type": "searchset", "link": links}
    site.configure("ehr", "")
    (tmp_path / "page").write_text(json.dumps(page))

    assert capture(site, PRINT_FILE, tmp_path / "page", boundary="ehr").error["code"] == "truncated_source"


@pytest.mark.parametrize("settings", ["", 'other_patients = "skip"'])
def test_fhir_results_can_be_captured_after_their_patients(site, tmp_path, settings):
    site.configure("ehr", settings)
    site.give("ehr", {})
    patient = {"resourceType": "Patient", "id": "p1", "identifier": [{"value": "CSYN-CTP-001"}]}
    orders = [{"resourceType": "ServiceRequest", "id": id, "subject": {"reference": "Patient/p1"}} for id in "ab"]

    for resources in ([patient], orders):
        (tmp_path / "export").write_text(json.dumps(resources))
        record = capture(site, PRINT_FILE, tmp_path / "export", boundary="ehr", options=["--json"]).json
        assert record["records"] == len(resources)


@pytest.mark.parametrize(
    "answer",
    [
        {"resourceType": "OperationOutcome", "issue": [{"severity": "error", "code": "login"}]},
        {"resourceType": "Bundle", "type": "searchset", "total": 0},
    ],
)
def test_a_servers_error_or_empty_answer_is_not_filed_beside_an_earlier_export(site, answer):
    site.configure("ehr", "")
    printed = site.write("answer", json.dumps(answer))
    before = files(site.folder)

    assert capture(site, PRINT_FILE, printed, boundary="ehr").error["code"] == "no_records"
    assert files(site.folder) == before


@pytest.mark.parametrize("pattern", ["in/{build}/*.hl7", "in/{build}/adt.hl7", "in/{build}/**", "in/**/adt-*-*.txt"])
def test_the_file_goes_where_the_boundary_looks(site, export, pattern):
    site.configure("registration", f'files = "{pattern}"\nmay_omit = ["sex_parameter_for_clinical_use", "lab_result"]')

    assert capture(site, PRINT_FILE, export).code == 0
    assert site.payload().verdict == "pass"


def test_a_file_of_the_users_is_never_replaced(site, export):
    site.configure("registration", 'files = "adt.hl7"')
    mine = site.write("adt.hl7", "mine")

    assert capture(site, PRINT_FILE, export).error["code"] == "output_exists"
    assert mine.read_text() == "mine"


def test_mistakes_are_refused_before_the_command_runs(site, tmp_path):
    script = "import sys; open(sys.argv[1], 'w')"
    site.configure("ehr", 'files = "in/*/ehr.json"')

    assert "Did you mean ehr?" in capture(site, script, tmp_path / "ran", boundary="her").error["message"]
    assert capture(site, script, tmp_path / "ran", boundary="ehr").error["code"] == "no_evidence_folder"
    assert not (tmp_path / "ran").exists()


def test_a_shell_line_is_not_run(site):
    outcome = cli("capture", site.pathway, "--build", BUILD, "--boundary", "registration", "--", "echo hunter2 | sort")

    assert outcome.error["code"] == "command_not_found"
    assert "hunter2" not in outcome.err


def test_a_forgotten_double_dash_is_named_and_no_argument_is_shown(site):
    outcome = cli("capture", site.pathway, "--build", BUILD, "--boundary", "registration", "export", "--hunter2")

    assert "Put -- before" in outcome.error["message"]
    assert "hunter2" not in outcome.err


# The child holds a lock for as long as it lives.
WITH_CHILD = """
import fcntl, os, signal, sys, time
held = open(sys.argv[1], "w")
fcntl.flock(held, fcntl.LOCK_EX)
if os.fork() == 0:
    time.sleep(60)
else:
    {then}
"""


@posix_only
@pytest.mark.parametrize(
    ("then", "options", "code"),
    [
        ("time.sleep(60)", ["--timeout", "0.3"], "command_timed_out"),
        ("sys.exit(0)", ["--timeout", "0.3"], "command_timed_out"),
        ("print('x' * 2000, flush=True); time.sleep(60)", ["--max-bytes", "1000"], "output_too_large"),
        (f"os.kill(os.getppid(), {signal.SIGTERM:d}); time.sleep(60)", [], "interrupted"),
    ],
)
def test_the_commands_children_end_with_it(site, tmp_path, then, options, code):
    before = files(site.folder)

    outcome = capture(site, WITH_CHILD.format(then=then), tmp_path / "alive", options=options)

    assert f'"{code}"' in outcome.err
    with FileLock(tmp_path / "alive", timeout=20):
        assert files(site.folder) == before
