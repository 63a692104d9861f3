"""Runs that are killed, interrupted, doubled or starved. KILL_POINTS=100 makes the first test thorough."""

import errno
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from contextsafe.contracts.canonical import sha256
from contextsafe.pipeline import api
from contextsafe.tasks.engine.files import write_atomically
from support import BUILD, COMMAND, Site, cli, emitted

# The command line, which signals itself at the nth time that it opens, renames or removes a file in the site.
STOPPED_AT = """
import os, sys
from contextsafe.pipeline.cli import main
site, point, signal_number = sys.argv.pop(1), int(sys.argv.pop(1)), int(sys.argv.pop(1))
seen = 0
def count(event, arguments):
    global seen
    changes = event in ("os.rename", "os.remove", "os.mkdir") or (event == "open" and arguments[2] & os.O_RDWR)
    writing = event == "open" and arguments[1] in ("w", "wb")
    if writing or (changes and str(arguments[0]).startswith(site)):
        seen += 1
        if seen == point:
            os.kill(os.getpid(), signal_number)
sys.addaudithook(count)
try:
    main()
finally:
    print("points", seen, file=sys.stderr)
"""
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


def run_stopped(site, point, signal_number):
    arguments = [site.folder, point, int(signal_number), "run", site.pathway, "--build", BUILD]
    return subprocess.run([sys.executable, "-c", STOPPED_AT, *map(str, arguments)], capture_output=True, text=True)


def payload_hash(site, build=BUILD):
    return json.loads(site.built("receipt.json", build).read_bytes())["payload_sha256"]


def assert_whole(site, build=BUILD):
    for line in site.built("SHA256SUMS", build).read_text().splitlines():
        assert sha256(site.built(line[66:], build).read_bytes()) == line[:64]


def copy_of(site, folder):
    copy = Site(folder)
    shutil.copytree(site.folder, folder, dirs_exist_ok=True)
    return copy


@pytest.fixture(scope="module")
def about_to_change(tmp_path_factory):
    """A build that has a receipt and new evidence; the hashes before and after; how many points a run has."""
    site = Site(tmp_path_factory.mktemp("before") / "site")
    site.run()
    old = payload_hash(site)
    site.edit("interface", "LA29519-8", "LA29518-0")
    site.edit("lis_return", "|H|", "||")
    finished = copy_of(site, site.folder.parent / "finished")
    points = int(run_stopped(finished, 0, 0).stderr.split()[-1])
    return site, old, payload_hash(finished), points


@posix_only
@pytest.mark.parametrize("seed", range(int(os.environ.get("KILL_POINTS", 5))))
def test_a_killed_run_resumes_and_never_leaves_a_half_written_file(about_to_change, tmp_path, seed):
    template, old, new, points = about_to_change
    site = copy_of(template, tmp_path / "site")
    point = random.Random(0).sample(range(1, points + 1), points)[seed % points]

    assert run_stopped(site, point, signal.SIGKILL).returncode == -signal.SIGKILL

    for path in site.built("").rglob("*.json"):
        json.loads(path.read_bytes())
    for path in (site.folder / ".contextsafe/objects").glob("[0-9a-f]*"):
        assert sha256(path.read_bytes()) == path.name
    keys = len(list((site.folder / ".contextsafe/keys").glob("[0-9a-f]*"))) - len(
        list((template.folder / ".contextsafe/keys").iterdir())
    )
    ran = [each for each in site.run("--json").json["steps"] if each["state"] == "ran"]
    assert len(ran) == 10 - keys
    assert payload_hash(site) == new
    assert site.built(f"history/{old}.json").exists()
    assert_whole(site)


@posix_only
def test_ctrl_c_says_so_and_leaves_no_old_receipt_looking_current(about_to_change, tmp_path):
    template, _, new, points = about_to_change
    site = copy_of(template, tmp_path / "site")

    stopped = run_stopped(site, points // 4, signal.SIGINT)

    assert stopped.returncode == 130
    assert '"interrupted"' in stopped.stderr
    assert "Traceback" not in stopped.stderr
    assert not site.built("receipt.json").exists()
    assert (site.run().code, payload_hash(site)) == (1, new)


@pytest.mark.parametrize("second", [BUILD, "b2"])
def test_two_runs_at_once_both_finish_whole(site, second):
    site.add_build(second)
    runs = [subprocess.Popen([*COMMAND, "run", site.pathway, "--build", build, "--quiet"]) for build in (BUILD, second)]

    assert [run.wait() for run in runs] == [0, 0]
    for build in (BUILD, second):
        assert payload_hash(site, build) == site.payload().digest()
        assert_whole(site, build)


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EROFS])
@pytest.mark.parametrize("writes_allowed", [0, 9, 26])
def test_a_disk_that_is_full_or_read_only_gives_a_clear_error_and_loses_nothing(
    about_to_change, tmp_path, monkeypatch, number, writes_allowed
):
    template, old, new, _ = about_to_change
    site = copy_of(template, tmp_path / "site")
    owner, name = (os, "fsync") if number == errno.ENOSPC else (tempfile, "mkstemp")
    real, calls = getattr(owner, name), iter(range(writes_allowed))

    def failing(*arguments, **options):
        if next(calls, None) is None:
            raise OSError(number, os.strerror(number))
        return real(*arguments, **options)

    with monkeypatch.context() as patched:
        patched.setattr(owner, name, failing)
        error = site.run().error

    assert (error["code"], os.strerror(number) in error["message"]) == ("output_io_error", True)
    assert not list(site.folder.rglob(".tmp-*"))
    assert (site.run().code, payload_hash(site)) == (1, new)
    assert site.built(f"history/{old}.json").exists()


@pytest.mark.parametrize("change", [lambda old: old + old[:700], lambda old: old.replace(b"LA29519-8", b"LA29518-0")])
def test_a_file_that_changes_while_it_is_read_is_refused(site, change):
    def meddle(job):
        site.evidence("interface").write_bytes(change(emitted()["orders.hl7"]))
        return lambda checkpoint, size: None

    with pytest.raises(api.Refusal) as refused:
        api.run(site.pathway, BUILD, progress=meddle)

    assert refused.value.code == "source_changed"
    site.add_build(BUILD)
    assert site.run().code == 0


def signed(site, receipt, role):
    """The signatures' bytes, once a new key has signed this receipt."""
    assert cli("key", "generate", "--output", site.folder / role).code == 0
    assert cli("receipt", "sign", "--receipt", receipt, "--key", site.folder / f"{role}.key", "--role", role).code == 0
    return receipt.with_suffix(".dsse.json").read_bytes()


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_bytes(b"{")])
def test_signatures_follow_their_receipt_though_it_was_deleted_or_damaged(site, spoil):
    site.run()
    signatures = signed(site, site.built("receipt.json"), "clinical")
    spoil(site.built("receipt.json"))
    site.edit("interface", "LA29519-8", "LA29518-0")

    assert site.run().code == 1
    assert not site.built("receipt.dsse.json").exists()

    site.add_build(BUILD)
    assert site.run().code == 0
    assert site.built("receipt.dsse.json").read_bytes() == signatures


def test_signatures_on_a_receipt_and_on_its_copy_in_history_are_both_kept(site):
    site.run()
    copy = site.write(f"builds/{BUILD}/history/{payload_hash(site)}.json", site.built("receipt.json").read_bytes())
    both = {signed(site, site.built("receipt.json"), "clinical"), signed(site, copy, "technical")}

    site.run("--lang", "es-US")
    site.edit("interface", "LA29519-8", "LA29518-0")
    assert site.run().code == 1

    assert {path.read_bytes() for path in site.built("history").glob("*.dsse.json")} == both


def test_a_report_that_cannot_be_deleted_does_not_keep_the_old_receipt_current(about_to_change, tmp_path):
    template, old, _, _ = about_to_change
    site = copy_of(template, tmp_path / "site")
    site.built("findings.csv").unlink()
    site.built("findings.csv").mkdir()  # It is then as stuck as a file that is open in Excel.

    assert site.run().error["path"] == str(site.built("findings.csv"))
    assert not list(site.built("").glob("receipt.*"))
    assert site.built(f"history/{old}.json").exists()


def test_a_write_outlasts_a_reader_that_has_the_file_open_briefly(tmp_path, monkeypatch):
    real, refusals = os.replace, [PermissionError(errno.EACCES, "in use")] * 2

    def as_on_windows(source, target):
        if refusals:
            raise refusals.pop()
        real(source, target)

    monkeypatch.setattr(os, "replace", as_on_windows)
    write_atomically(tmp_path / "file", b"new")

    assert (refusals, (tmp_path / "file").read_bytes()) == ([], b"new")


def test_a_drive_that_is_not_there_gives_a_clear_error(tmp_path, monkeypatch):
    with monkeypatch.context() as patched, pytest.raises(api.Refusal, match="cannot be written"):
        patched.setattr(Path, "is_dir", lambda _: False)
        write_atomically(tmp_path / "file", b"")
