from pathlib import Path

import click

from contextsafe.pipeline.event_log import event_log, summarize_log
from contextsafe.pipeline.options import Group, output_option, path_option
from contextsafe.pipeline.outputs import deliver


@click.group("events", cls=Group)
def command() -> None:
    """Read the log that --log-dir keeps."""


@command.command()
@path_option("--directory", "The folder that was given as --log-dir.")
@output_option
def summarize(directory: Path, output: Path | None) -> None:
    """Count the log's commands, outcomes and error codes. One damaged line refuses the whole log."""
    deliver(summarize_log(event_log(directory, output)).to_bytes(), output)
