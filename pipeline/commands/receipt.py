from pathlib import Path

import click

from contextsafe.contracts.receipt import read_receipt
from contextsafe.pipeline.options import Group, output_option, path_option
from contextsafe.pipeline.outputs import deliver
from contextsafe.tasks.diffing.compare import compare_receipts


@click.group("receipt", cls=Group)
def command() -> None:
    """Work with stored receipts."""


@command.command()
@path_option("--before", "The earlier receipt.")
@path_option("--after", "The later receipt.")
@output_option
def diff(before: Path, after: Path, output: Path | None) -> None:
    """Compare two receipts, and print the delta."""
    deliver(compare_receipts(read_receipt(before), read_receipt(after)).to_bytes(), output)
