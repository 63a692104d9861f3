"""Diagnostics, the support bundle and the event log."""

import errno
import hashlib
import json
import os
import platform
import re
import subprocess
import sys

import pytest

from contextsafe.contracts.upkeep import CleanupReport, Diagnostics, SupportBundle
from support import cli, replace_in
from upkeep_support import small_site

LOG = "contextsafe-events.jsonl"


@pytest.fixture
def site(tmp_path):
    return small_site(tmp_path / "site")


def events(folder):
    return [json.loads(line)["event"] for line in (folder / LOG).read_bytes().splitlines()]


def test_diagnostics_report_the_installation_and_count_a_workspace(site):
    site.run()

    report = cli("diagnostics", "--workspace", site.pathway).json

    assert report["python"] == platform.python_version()
    assert all(report["libraries"].values())
    assert report["workspace"]["builds"] == 1
    assert report["workspace"]["cache_entries"] > 0
    assert not cli("diagnostics", "--workspace", site.folder / "none").json["workspace"]["present"]


def test_a_support_bundle_has_shapes_and_no_name_of_any_kind(tmp_path):
    site = small_site(tmp_path / "Rivera exports")
    site.configure("Rivera", 'system = "Rivera"\nfiles = "Rivera/*"\nfields = { pronouns = "Rivera" }')
    site.add_build("Rivera")
    site.run(build="Rivera")

    bundle = cli("support-bundle", "--workspace", site.folder)

    assert "rivera" not in bundle.out.lower()
    workspace = bundle.json["workspace"]
    assert workspace["path"]["has_spaces"]
    assert workspace["builds"] == {"indeterminate": 1}
    assert workspace["pathway"]["boundaries"][1]["fields"] == 1


def test_a_broken_workspace_still_gives_a_bundle(site):
    for name in ("pathway.toml", "builds/b1/manifest.json", "builds/b1/receipt.json"):
        site.write(name, "{")

    workspace = cli("support-bundle", "--workspace", site.folder).json["workspace"]

    assert (workspace["pathway"], workspace["builds"]) == (None, {"damaged": 1})


def nodes(schema):
    if isinstance(schema, dict):
        yield schema
    for each in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        yield from nodes(each)


@pytest.mark.parametrize("model", [SupportBundle, Diagnostics, CleanupReport])
def test_no_field_or_key_can_hold_free_text(model):
    for node in nodes(model.model_json_schema()):
        if node.get("type") == "string" and not {"enum", "const"} & node.keys():
            assert not any(re.search(node["pattern"], text) for text in ("rivera", "Rivera", "123456789", "/a"))
        if node.get("type") == "object":
            assert node["additionalProperties"] is False or "enum" in node["propertyNames"]


def test_the_log_records_how_each_command_ended(site, tmp_path):
    log = ["--log-dir", tmp_path / "log"]
    cli("diagnostics", *log)
    site.run(*log, build="empty")
    cli("receipt", "diff", "--before", "none", "--after", "none", *log)
    cli("run", "--no-such-option", *log)
    cli("run", f"--log-dir={tmp_path / 'log'}", "--build")

    assert [(each["command"], each["outcome"], each["error_code"]) for each in events(tmp_path / "log")] == [
        ("diagnostics", "succeeded", None),
        ("run", "gate_failed", None),
        ("receipt diff", "refused", "input_unreadable"),
        ("run", "usage_error", "usage_error"),
        ("run", "usage_error", "usage_error"),
    ]
    content = (tmp_path / "log" / LOG).read_bytes()
    summary = cli("events", "summarize", "--directory", tmp_path / "log").json
    assert summary["record_count"] == 5
    assert summary["commands"] == {"diagnostics": 1, "run": 3, "receipt diff": 1}
    assert summary["outcomes"] == {"succeeded": 1, "gate_failed": 1, "refused": 1, "usage_error": 2}
    assert summary["error_codes"] == {"input_unreadable": 1, "usage_error": 2}
    assert summary["log_sha256"] == hashlib.sha256(content).hexdigest()
    assert (tmp_path / "log" / LOG).read_bytes() == content


def test_the_same_commands_give_the_same_log(tmp_path):
    for name in ("one", "two"):
        cli("diagnostics", "--workspace", tmp_path / name, "--log-dir", tmp_path / name)

    assert (tmp_path / "one" / LOG).read_bytes() == (tmp_path / "two" / LOG).read_bytes()


def test_an_unbound_token_is_a_warning_in_the_log(tmp_path):
    cli("fixtures", "export", "--directory", tmp_path)
    line = ["import", "--case", tmp_path / "case.json", "--checkpoint", "ehr", "--log-dir", tmp_path]
    line += ["--source", tmp_path / "fhir-patient.json", "--mapping", tmp_path / "mapping-fhir-r4-json.json"]
    assert cli(*line).code == 0
    patient = tmp_path / "fhir-patient.json"
    patient.write_text(patient.read_text().replace("LOCAL-THEY", "LOCAL-OTHER"))
    assert cli(*line).code == 0

    assert [each["warnings"] for each in events(tmp_path)] == [[], ["mapping_token_unbound"]]


def test_a_damaged_last_line_refuses_the_summary_and_stops_a_command_before_its_work(tmp_path):
    for _ in range(2):
        cli("diagnostics", "--log-dir", tmp_path)
    first, second = (tmp_path / LOG).read_bytes().splitlines(keepends=True)
    (tmp_path / LOG).write_bytes(first + second.replace(b"diagnostics", b"rivera"))

    outcome = cli("events", "summarize", "--directory", tmp_path)

    assert outcome.error["path"].endswith("line 2")
    assert "rivera" not in outcome.out + outcome.err
    assert cli("init", tmp_path / "new", "--log-dir", tmp_path).error["code"] == "log_chain_broken"
    assert not (tmp_path / "new").exists()


def test_a_command_appends_without_rechecking_the_log_and_the_summary_checks_it_all(tmp_path):
    for _ in range(2):
        cli("diagnostics", "--log-dir", tmp_path)
    replace_in(tmp_path / LOG, "succeeded", "refused", 1)

    assert cli("diagnostics", "--log-dir", tmp_path).code == 0
    assert len(events(tmp_path)) == 3
    assert cli("events", "summarize", "--directory", tmp_path).error["path"].endswith("line 1")


def test_a_full_disk_leaves_a_log_that_can_go_on(tmp_path, monkeypatch):
    def full(descriptor):
        os.ftruncate(descriptor, os.fstat(descriptor).st_size - 9)
        raise OSError(errno.ENOSPC, "No space left on device")

    cli("diagnostics", "--log-dir", tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert cli("diagnostics", "--log-dir", tmp_path).error["code"] == "output_io_error"
    cli("diagnostics", "--log-dir", tmp_path)

    assert cli("events", "summarize", "--directory", tmp_path).json["record_count"] == 2
    if os.name == "posix":
        assert not (tmp_path / LOG).stat().st_mode & 0o077


def test_a_missing_log_is_not_an_empty_one(tmp_path):
    assert cli("events", "summarize", "--directory", tmp_path).error["code"] == "input_unreadable"


def test_no_output_can_replace_a_log(tmp_path):
    read, written = tmp_path / "read", tmp_path / "written"
    cli("diagnostics", "--log-dir", read)

    for log in (read, written):
        outcome = cli("events", "summarize", "--directory", read, "--log-dir", written, "--output", log / LOG)
        assert outcome.error["code"] == "output_path_unsafe"
    assert (len(events(read)), len(events(written))) == (1, 2)


@pytest.mark.skipif(os.name != "posix", reason="making a link needs a privilege on Windows")
def test_a_log_that_is_a_link_is_neither_read_nor_written(tmp_path):
    (tmp_path / "theirs").write_text("")
    (tmp_path / LOG).symlink_to(tmp_path / "theirs")

    assert cli("diagnostics", "--log-dir", tmp_path).error["code"] == "input_path_unsafe"
    assert cli("events", "summarize", "--directory", tmp_path).error["code"] == "input_path_unsafe"
    assert (tmp_path / "theirs").read_text() == ""


@pytest.mark.parametrize(("line", "unwanted"), [("--help", "pydantic"), ("diagnostics", "contextsafe.pipeline.chain")])
def test_help_and_an_unused_log_import_nothing_heavy(line, unwanted):
    script = "import sys; from contextsafe.pipeline.cli import invoke; invoke(sys.argv[1:2]); print(*sys.modules)"

    modules = subprocess.run([sys.executable, "-c", script, line], capture_output=True, text=True).stdout.split()

    assert "click" in modules
    assert unwanted not in modules


def test_an_unknown_command_suggests_the_nearest():
    assert "Did you mean cleanup?" in cli("clean-up").error["message"]
