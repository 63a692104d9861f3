"""A progress bar for long runs. It appears only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from contextsafe.pipeline.console import option
from contextsafe.tasks.engine.job import BuildJob
from contextsafe.tasks.rendering.escaping import one_line

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

# Less than this is read before anyone could read a bar, so a short run does not pay for drawing one.
SHOWN_AFTER_BYTES = 8 << 20

Listener = Callable[[BuildJob], Callable[[str, int], None]]


@contextmanager
def progress_bar() -> Iterator[Listener | None]:
    """Gives what `run_many` takes as `progress`."""
    if option("quiet") or not sys.stderr.isatty():
        yield None
        return
    with ExitStack() as stack:
        bars = _Bars(stack)
        yield lambda job: partial(bars.advance, job)


class _Bars:
    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._read: dict[tuple[BuildJob, str], int] = {}
        self._rows: dict[tuple[BuildJob, str], tuple[TaskID, int]] = {}
        self._display: Progress | None = None

    def advance(self, job: BuildJob, boundary: str, size: int) -> None:
        key = (job, boundary)
        read = self._read[key] = self._read.get(key, 0) + size
        if read < SHOWN_AFTER_BYTES:
            return
        display = self._display = self._display or self._stack.enter_context(_display())
        if key not in self._rows:
            total = sum({source.sha256: source.size for source in job.exports(boundary)}.values())
            self._rows[key] = display.add_task("", total=total), total
        row, total = self._rows[key]
        # FHIR files are read more than once, to follow their references. The bar fills for each pass.
        passes_done, into_this = divmod(read - 1, total)
        again = f", pass {passes_done + 1}" if passes_done else ""
        display.update(row, completed=into_this + 1, description=one_line(f"Reading {boundary}{again}"))


def _display() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True, no_color=True if option("no_color") else None)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn(), TimeElapsedColumn())
    return Progress(*columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False)
