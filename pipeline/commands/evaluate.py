from datetime import date
from pathlib import Path

import click

from contextsafe.contracts.documents import validated
from contextsafe.contracts.receipt import Envelope
from contextsafe.pipeline.console import GATE_FAILED
from contextsafe.pipeline.options import Command, date_option, output_option
from contextsafe.pipeline.outputs import deliver
from contextsafe.pipeline.single_case import SingleCase, single_case_options


@click.command("evaluate", cls=Command)
@single_case_options
@date_option("--as-of", "The day that decides what has ended. Default: any value with an end date has.")
@click.option("--claimed-generated-at", metavar="TIME", help="A UTC time for the envelope. It is not hashed.")
@click.option(
    "--fail-on",
    type=click.Choice(["never", "finding"]),
    default="never",
    help="finding: exit 1 on a failure.",
)
@output_option
def command(
    case: Path,
    observations: tuple[Path, ...],
    rules: Path,
    as_of: date | None,
    claimed_generated_at: str | None,
    fail_on: str,
    output: Path | None,
) -> int:
    """Judge one case's observations by a rule set, and print the receipt."""
    envelope = validated({"claimed_generated_at": claimed_generated_at}, Envelope, "")
    receipt = SingleCase.read(case, observations, rules, as_of).receipt().model_copy(update={"envelope": envelope})
    deliver(receipt.to_bytes(), output)
    return GATE_FAILED if fail_on == "finding" and receipt.payload.verdict == "fail" else 0
