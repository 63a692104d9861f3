"""Time whole processes."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from evidence import BUILD

REPEATS = int(os.environ.get("REPEATS", 5))
CONTEXTSAFE = str(Path(sys.executable).parent / "contextsafe")


class Timing(NamedTuple):
    seconds: float
    megabytes: float


def once(command, cwd=None, codes=(0,)) -> Timing:
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), cwd=cwd, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    # A run that was refused, or that judged healthy evidence wrongly, must not count as a fast one.
    if process.returncode not in codes:
        raise SystemExit(f"exit {process.returncode}: {command}")
    return Timing(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def side_by_side(*measures, repeats=REPEATS) -> list[Timing]:
    """Medians. The measures take turns, so that a slow spell of the machine hits all of them."""
    rounds = [[measure() for measure in measures] for _ in range(repeats)]
    return [Timing(*map(statistics.median, zip(*timings, strict=True))) for timings in zip(*rounds, strict=True)]


def peer(name, *arguments):
    return lambda: once([sys.executable, "-W", "ignore", Path(__file__).parent / "peers.py", name, *arguments])


def run(site: Path, build=BUILD) -> Timing:
    return once([CONTEXTSAFE, "run", "pathway.toml", "--build", build], site)


def cold_run(site: Path):
    def measure():
        for made in ("builds", ".contextsafe"):
            shutil.rmtree(site / made, ignore_errors=True)
        return run(site)

    return measure
