import json
import os
import shutil
import socket
import subprocess
import sys
import time

import pytest

from support import BUILD, COMMAND, Site, cli

STRAY_SETTINGS = (
    "[core]\ndefault_scheduler_host = 127.0.0.1\n[contextsafe.ReadBoundary]\ncheckpoint = x\nnot a setting\n"
)

NO_SOCKETS = """
import os, sys
sys.addaudithook(lambda event, _: event in ("socket.__new__", "socket.connect", "socket.getaddrinfo") and os._exit(99))
from contextsafe.pipeline.cli import main
main()
"""
SPAWNING = """
import multiprocessing
from contextsafe.pipeline.cli import main
multiprocessing.set_start_method("spawn")
main()
"""
# As a terminal does, this sends Ctrl-C to a worker process and to its parent.
INTERRUPTED_IN_A_WORKER = """
import multiprocessing, os, signal, sys, time
from contextsafe.pipeline.cli import main
multiprocessing.set_start_method("fork")
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt(event, arguments):
    if event == "open" and multiprocessing.parent_process() and str(arguments[0]).endswith("results.hl7"):
        time.sleep(2)  # The other steps finish meanwhile, so that the parent is not forking.
        for _ in range(12):  # Python drops a Ctrl-C that comes just as it forks, and a person would press it again.
            os.kill(os.getpid(), signal.SIGINT)
            os.kill(os.getppid(), signal.SIGINT)
            time.sleep(5)
sys.addaudithook(interrupt)
main()
"""


def run_in_process(site, script, *options, **environment):
    arguments = ["run", "pathway.toml", "--build", BUILD, "--json", *options]
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(
        command, cwd=site.folder, env=os.environ | environment, capture_output=True, text=True, timeout=120
    )


def payload_hash(site):
    return json.loads(site.built("receipt.json").read_bytes())["payload_sha256"]


def ran(output):
    return [each["step"] for each in json.loads(output)["steps"] if each["state"] == "ran"]


def test_no_socket_is_opened_and_a_stray_luigi_cfg_changes_nothing(site):
    stray = site.write("luigi.cfg", STRAY_SETTINGS)

    done = run_in_process(site, NO_SOCKETS, LUIGI_CONFIG_PATH=str(stray), LUIGI_CONFIG_PARSER="toml")

    assert (done.returncode, done.stderr) == (0, "")
    assert payload_hash(site) == site.payload().digest()


def test_spawned_workers_as_on_windows_give_the_same_receipt(site):
    site.write("luigi.cfg", STRAY_SETTINGS)
    site.run()
    site.edit("interface", "LA29519-8", "LA29518-0")

    done = run_in_process(site, SPAWNING, "--workers", "2")

    assert (done.returncode, done.stderr) == (1, "")
    assert "boundary:interface" in ran(done.stdout)
    assert payload_hash(site) == site.payload().digest()


def test_a_refusal_in_a_worker_process_reaches_the_user(site):
    site.edit("interface", "CSYN-CTP-003", "SECRET77")

    done = subprocess.run([*COMMAND, "run", site.pathway, "--build", BUILD, "--workers", "2"], capture_output=True)

    assert (done.returncode, json.loads(done.stderr)["error"]["code"]) == (2, "other_patient")


@pytest.fixture
def luigid(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--address", "127.0.0.1", "--port", str(port), "--state-path", str(tmp_path / "state")]
    command = [sys.executable, "-c", "from luigi.cmdline import luigid; luigid()", *options]
    server = subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        for _ in range(600):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()


def test_two_workers_share_a_run_through_a_central_scheduler(site, luigid):
    from luigi.rpc import RemoteScheduler

    command = [*COMMAND, "run", site.pathway, "--build", BUILD, "--json", "--scheduler-url", luigid]
    workers = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    outputs = [worker.communicate(timeout=120)[0] for worker in workers]

    assert [worker.returncode for worker in workers] == [0, 0]
    steps = sorted(each["step"] for each in json.loads(outputs[0])["steps"])
    assert sorted(ran(outputs[0]) + ran(outputs[1])) == steps
    assert len(RemoteScheduler(luigid).task_list("DONE", "")) == len(steps)
    assert payload_hash(site) == site.payload().digest()

    shutil.rmtree(site.folder / ".contextsafe")
    again = subprocess.run(command, capture_output=True, timeout=120)
    assert (again.returncode, sorted(ran(again.stdout))) == (0, steps)

    site.edit("interface", "CSYN-CTP-003", "SECRET77")
    refused = subprocess.run(command, capture_output=True, timeout=120)
    assert json.loads(refused.stderr)["error"]["code"] == "other_patient"


def test_a_workflow_of_the_teams_own_can_require_the_receipt(site):
    script = f"""
import luigi
from contextsafe.pipeline.api import load_receipt, receipt_task

class Announce(luigi.Task):
    def requires(self):
        return receipt_task("pathway.toml", "{BUILD}")
    def output(self):
        return luigi.LocalTarget("verdict.txt")
    def run(self):
        with self.output().open("w") as file:
            file.write(load_receipt(self.input().path).payload.verdict)

luigi.build([Announce()], local_scheduler=True)
"""
    subprocess.run([sys.executable, "-c", script], cwd=site.folder, check=True, capture_output=True)

    assert (site.folder / "verdict.txt").read_text() == "pass"


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_ctrl_c_ends_the_worker_processes_without_a_traceback(site):
    done = run_in_process(site, INTERRUPTED_IN_A_WORKER, "--workers", "2")

    assert done.returncode == 130
    assert json.loads(done.stderr)["error"]["code"] == "interrupted"


@pytest.mark.parametrize("address", ["127.0.0.1:8082", "http://[", "http://127.0.0.1:port"])
def test_a_mistyped_scheduler_address_is_refused_with_an_example(site, address):
    assert "http://127.0.0.1:8082" in site.run("--scheduler-url", address).error["message"]


def run_workflow(site, script):
    opening = "import luigi, pathlib\nfrom contextsafe.pipeline.api import receipt_task\n"
    subprocess.run([sys.executable, "-c", opening + script], cwd=site.folder, check=True, capture_output=True)


def test_a_task_of_the_teams_own_can_produce_the_evidence(site):
    expected = site.payload().digest()
    site.evidence("ehr").rename(site.folder / "on-the-server.json")

    run_workflow(
        site,
        f"""
class Export(luigi.Task):
    def output(self):
        return luigi.LocalTarget("evidence/{BUILD}/ehr/export.json")

    def run(self):
        pathlib.Path("on-the-server.json").rename(self.output().path)

assert luigi.build([receipt_task("pathway.toml", "{BUILD}", after=iter([Export()]))], local_scheduler=True)
""",
    )

    assert payload_hash(site) == expected


def test_each_steps_output_is_its_visible_file_and_is_there_once_the_step_has_run(site):
    run_workflow(
        site,
        f"""
root = receipt_task("pathway.toml", "{BUILD}")
outputs = set()
for last in root.requires():
    for step in last.with_requirements():
        paths = [pathlib.Path(target.path) for target in step.output()]
        assert paths and step.complete() == all(map(pathlib.Path.exists, paths)) == outputs.issuperset(paths)
        assert luigi.build([step], local_scheduler=True) and all(map(pathlib.Path.exists, paths))
        outputs.update(paths)
assert outputs == {{path for path in pathlib.Path("builds").absolute().rglob("*") if path.is_file()}}
""",
    )

    assert payload_hash(site) == site.payload().digest()


def test_two_pathways_that_are_alike_in_everything_both_finish(tmp_path):
    sites = [Site(tmp_path / hospital / "site") for hospital in "ab"]

    assert cli("run", *(site.pathway for site in sites), "--build", BUILD).code == 0
    assert payload_hash(sites[0]) == payload_hash(sites[1])
