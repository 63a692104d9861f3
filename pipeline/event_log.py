"""Write the --log-dir record of a command. Only a command that is given that option imports this."""

from pathlib import Path

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.upkeep import CommandEvent, Ending
from contextsafe.pipeline.console import GATE_FAILED, INTERRUPTED, USAGE, Call
from contextsafe.pipeline.outputs import is_same_file
from contextsafe.pipeline.upkeep.events import event_log

_ENDINGS: dict[int, Ending] = {
    0: "succeeded",
    GATE_FAILED: "gate_failed",
    USAGE: "usage_error",
    INTERRUPTED: "interrupted",
}


def refuse_output_over_log(output: Path | None, log_dir: Path) -> None:
    if output is not None and is_same_file(output, event_log(log_dir).path):
        raise Refusal("output_path_unsafe", str(output), "this is the event log", "Choose another name.")


def check_log(log_dir: Path, output: Path | None) -> None:
    """So that a command does not do its work and only then find that it cannot be recorded."""
    refuse_output_over_log(output, log_dir)
    event_log(log_dir).check_end()


def record(log_dir: Path, call: Call, code: int, refusal: Refusal | None) -> None:
    event = CommandEvent(
        command=call.command,
        outcome=_ENDINGS.get(code, "refused"),
        error_code=refusal.code if refusal else None,
        warnings=tuple(sorted(call.warnings)),
    )
    event_log(log_dir).add(event)
