"""The log that --log-dir keeps: one record for each command, with no time, path or message."""

from collections import Counter
from pathlib import Path

from contextsafe.contracts.canonical import sha256
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.upkeep import CommandEvent, EventSummary
from contextsafe.pipeline.chain import Chain
from contextsafe.tasks.engine.documents import read_bytes

LOG_NAME = "contextsafe-events.jsonl"


def event_log(folder: Path) -> Chain[CommandEvent]:
    path = folder / LOG_NAME
    if path.is_symlink():
        raise Refusal("input_path_unsafe", str(path), "the event log is a link", "Name the folder that it is in.")
    return Chain(path, CommandEvent)


def summarize(folder: Path) -> EventSummary:
    log = event_log(folder)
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
