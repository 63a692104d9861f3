"""The log that --log-dir keeps: one record for each command, with no time, path or message."""

from collections import Counter
from pathlib import Path

from contextsafe.contracts.canonical import sha256
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.upkeep import CommandEvent, Ending, EventSummary
from contextsafe.pipeline.chain import Chain
from contextsafe.pipeline.console import GATE_FAILED, INTERRUPTED, USAGE, Call
from contextsafe.pipeline.outputs import is_same_file
from contextsafe.tasks.engine.documents import read_bytes

_ENDINGS: dict[int, Ending] = {
    0: "succeeded",
    GATE_FAILED: "gate_failed",
    USAGE: "usage_error",
    INTERRUPTED: "interrupted",
}


def event_log(folder: Path, output: Path | None = None) -> Chain[CommandEvent]:
    """The folder's log, refused if it is a link or if `output` would replace it."""
    path = folder / "contextsafe-events.jsonl"
    if path.is_symlink():
        raise Refusal("input_path_unsafe", str(path), "the event log is a link", "Name the folder that it is in.")
    if output is not None and is_same_file(output, path):
        raise Refusal("output_path_unsafe", str(output), "this is the event log", "Choose another name.")
    return Chain(path, CommandEvent)


def record(log_dir: Path, call: Call, code: int, refusal: Refusal | None) -> None:
    event = CommandEvent(
        command=call.command,
        outcome=_ENDINGS.get(code, "refused"),
        error_code=refusal.code if refusal else None,
        warnings=tuple(sorted(call.warnings)),
    )
    event_log(log_dir).add(event)


def summarize_log(log: Chain[CommandEvent]) -> EventSummary:
    content = read_bytes(log.path)
    # A command that ends just now must not be counted under the hash of the shorter log.
    events = [entry.event for entry in log.read()[: content.count(b"\n")]]
    return EventSummary(
        record_count=len(events),
        commands=Counter(event.command for event in events),
        outcomes=Counter(event.outcome for event in events),
        error_codes=Counter(event.error_code for event in events if event.error_code),
        warnings=Counter(code for event in events for code in event.warnings),
        log_sha256=sha256(content),
    )
