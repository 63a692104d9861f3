"""Run a team's export command within limits. This is no sandbox: the command can do all that its user can."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import IO

from contextsafe.contracts.errors import Refusal
from contextsafe.importers.streams import BLOCK_BYTES

# Windows programs cannot open a connection without this one.
_ALWAYS_PASSED = ("SYSTEMROOT",) if sys.platform == "win32" else ()


@dataclass(frozen=True, repr=False)
class ExportCommand:
    """No refusal quotes `arguments`, which may hold a password."""

    arguments: tuple[str, ...]
    variables: tuple[str, ...]
    seconds: float
    max_bytes: int

    def program(self) -> Path:
        found = shutil.which(self.arguments[0])
        if found is None:
            mend = "Give the program's path, and each argument as a word of its own. No shell is used."
            raise Refusal("command_not_found", "COMMAND", "there is no such program, or it may not be run", mend)
        if Path(found).suffix.lower() in (".bat", ".cmd"):
            cause = "Windows would pass a batch file's arguments through a shell"
            raise Refusal("command_needs_shell", "COMMAND", cause, "If you want that, write: cmd /c FILE.")
        return Path(found).absolute()

    def run(self, output: IO[bytes]) -> None:
        """Returns only if the command exited 0 and all of its output is in `output`."""
        deadline = time.monotonic() + self.seconds
        process = self._start()
        copied: Future[None] = Future()
        try:
            # A pipe cannot be read with a time limit on every system, but a thread can be waited for.
            Thread(target=self._copy, args=(process.stdout, output, copied), daemon=True).start()
            copied.result(self.seconds)
            code = process.wait(max(deadline - time.monotonic(), 0))
        except (TimeoutError, subprocess.TimeoutExpired):
            cause = f"the command, or a program that it started, was still running after {self.seconds:g} seconds"
            raise Refusal("command_timed_out", "COMMAND", cause, "Export less, or raise --timeout.") from None
        finally:
            _end_with_children(process)
        if code != 0:
            mend = "Run it by itself to see its messages. If it needs an environment variable, name that with --env."
            raise Refusal("command_failed", "COMMAND", f"the command ended with exit code {code}", mend)

    def _environment(self) -> dict[str, str]:
        for number, name in enumerate(self.variables, 1):
            if name not in os.environ:
                mend = "Set it first, and give only its name, as in --env PGPASSWORD."
                raise Refusal("variable_not_set", f"--env, entry {number}", "there is no such variable", mend)
        return {name: os.environ[name] for name in (*_ALWAYS_PASSED, *self.variables)}

    def _start(self) -> subprocess.Popen[bytes]:
        try:
            return subprocess.Popen(
                [self.program(), *self.arguments[1:]],
                env=self._environment(),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # Its messages can quote records and passwords.
                bufsize=0,
                start_new_session=True,
            )
        except OSError as error:
            cause = f"the program cannot be started ({error.strerror})"
            raise Refusal(
                "command_failed", "COMMAND", cause, "If it is a script, name its interpreter first."
            ) from None

    def _copy(self, pipe: IO[bytes], output: IO[bytes], copied: Future[None]) -> None:
        size = 0
        try:
            with pipe:
                while block := pipe.read(BLOCK_BYTES):
                    size += len(block)
                    if size > self.max_bytes:
                        cause = f"the output is over the limit of {self.max_bytes:,} bytes"
                        raise Refusal("output_too_large", "COMMAND", cause, "Export less, or raise --max-bytes.")
                    output.write(block)
            copied.set_result(None)
        except Exception as error:
            copied.set_exception(error)


def _end_with_children(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        if process.poll() is None:
            taskkill = Path(os.environ["SYSTEMROOT"], "System32", "taskkill.exe")
            subprocess.run([taskkill, "/F", "/T", "/PID", str(process.pid)], capture_output=True, check=False)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):  # The group has ended already.
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
