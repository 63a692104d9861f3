"""Start luigi, cut off from any luigi settings that happen to be on the machine."""

import contextlib
import logging
import os
import re
import signal
import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from contextsafe.contracts.errors import Refusal

_SETTINGS_VARIABLES = ("LUIGI_CONFIG_PATH", "LUIGI_CONFIG_PARSER")
_LONGEST_WAIT_FOR_ANOTHER_WORKER = 300
_POLL_SECONDS = 0.05
_ADDRESS = re.compile(r"https?://([\w.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?(/\S*)?", re.IGNORECASE)


@dataclass(frozen=True)
class Workers:
    """Who does the work. With no `scheduler_url`, no socket is opened."""

    processes: int = 1
    scheduler_url: str | None = None

    def __post_init__(self) -> None:
        if self.scheduler_url and not _ADDRESS.fullmatch(self.scheduler_url):
            mend = "Write it like http://127.0.0.1:8082."
            raise Refusal("scheduler_unreachable", "--scheduler-url", "this is not a web address", mend)


def _away_from_settings_files() -> contextlib.AbstractContextManager[None]:
    """luigi reads luigi.cfg from the current folder on import, in this process and in each that it spawns."""
    return contextlib.chdir(Path(__file__).parent)


def import_luigi() -> None:
    """Call this before importing a task. A program that has imported luigi itself keeps its settings."""
    if "luigi" in sys.modules:
        return
    for name in _SETTINGS_VARIABLES:
        os.environ.pop(name, None)
    with _away_from_settings_files(), warnings.catch_warnings(action="ignore"):
        import luigi.configuration

        luigi.configuration.get_config().clear()
    # Its log holds tracebacks, and a traceback can quote evidence.
    for name in ("luigi", "luigi-interface"):
        logging.getLogger(name).addHandler(logging.NullHandler())
        logging.getLogger(name).propagate = False


def run_tasks(roots: Sequence[Any], workers: Workers) -> None:
    """Complete these tasks if that can be done. What went wrong is left in their job's `errors`."""
    if workers != Workers():
        with _away_from_settings_files():
            _work([step for root in roots for step in root.requires()], workers)
    # An error in another process does not reach this one, and a central scheduler ignores a quick rerun.
    # Either way, doing what is left here gives the result or the cause.
    for root in roots:
        root.job.errors.clear()
        run_here([root])


def run_here(tasks: Sequence[Any]) -> None:
    """In this process, with a scheduler of its own."""
    _work(tasks, Workers())


@contextlib.contextmanager
def deaf_to_ctrl_c(_process: object) -> Iterator[None]:
    """Ctrl-C reaches every worker process, and each would print a traceback. Their parent ends them instead."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    yield


def _work(steps: Sequence[Any], workers: Workers) -> None:
    steps = [step for step in steps if not step.complete()]
    if not steps:
        return
    from luigi import rpc, scheduler, worker

    settings: dict[str, object] = {
        "wait_interval": _POLL_SECONDS,
        "wait_jitter": 0,
        "no_install_shutdown_handler": True,
    }
    if workers.processes > 1:
        settings["task_process_context"] = f"{__name__}.{deaf_to_ctrl_c.__name__}"
    if workers.scheduler_url:
        planner = rpc.RemoteScheduler(workers.scheduler_url)
        settings |= {
            "keep_alive": True,
            "max_keep_alive_idle_duration": timedelta(seconds=_LONGEST_WAIT_FOR_ANOTHER_WORKER),
        }
    else:
        planner = scheduler.Scheduler(prune_on_get_work=True, record_task_history=False)
    try:
        with worker.Worker(scheduler=planner, worker_processes=workers.processes, **settings) as luigi_worker:
            for step in steps:
                luigi_worker.add(step)
            luigi_worker.run()
        # A worker stops when nothing is left for it to take, though another may still be at the last steps.
        ours = {own.task_id for step in steps for own in step.with_requirements()} if workers.scheduler_url else set()
        while ours and not ours.isdisjoint(planner.task_list("RUNNING", "", limit=False)):
            time.sleep(_POLL_SECONDS)
    except rpc.RPCError:
        cause = "the central scheduler does not answer"
        raise Refusal(
            "scheduler_unreachable", "--scheduler-url", cause, "Start luigid, or leave the option out."
        ) from None


def forget_tasks() -> None:
    """luigi keeps every task that it has made, and ours hold a whole run."""
    from luigi.task_register import Register

    Register.clear_instance_cache()
