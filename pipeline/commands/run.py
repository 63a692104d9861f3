from pathlib import Path
from typing import Any

import click

from contextsafe.contracts.canonical import canonical_json
from contextsafe.pipeline.api import Run, run_many
from contextsafe.pipeline.console import GATE_FAILED, say_bytes
from contextsafe.pipeline.options import PATH, Command, build_option, lang_option, since_option
from contextsafe.pipeline.progress import progress_bar
from contextsafe.pipeline.summaries import summarise_run


@click.command("run", cls=Command)
@click.argument("pathways", metavar="PATHWAY...", type=PATH, nargs=-1, required=True)
@build_option
@since_option
@click.option(
    "--fail-on",
    type=click.Choice(["any", "finding", "never"]),
    default="any",
    help="When to exit 1. any (the default): unless every applicable rule passed. finding: only on a failure. "
    "An accepted finding counts for neither.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each pathway.")
@lang_option
@click.option("--workers", type=click.IntRange(1, 64), default=1, help="How many steps to do at once.")
@click.option("--scheduler-url", metavar="URL", help="Share the steps through this central luigi scheduler.")
def command(pathways: tuple[Path, ...], build: str, fail_on: str, as_json: bool, **options: Any) -> int:
    """Check a build's exports, and write its receipt and reports.

    Example: contextsafe run pathway.toml --build 2027.1
    """
    with progress_bar() as progress:
        runs = run_many(pathways, build, progress=progress, **options)
    for run in runs:
        if as_json:
            say_bytes(_as_json(run))
        else:
            summarise_run(run)
    failing = {"any": ("fail", "indeterminate"), "finding": ("fail",), "never": ()}[fail_on]
    return GATE_FAILED if any(run.gate in failing for run in runs) else 0


def _as_json(run: Run) -> bytes:
    payload = run.receipt.payload
    steps = [{"step": step, "state": state} for step, state in run.steps.items()]
    report = {"build": run.build, "verdict": payload.verdict, "summary": payload.summary, "steps": steps}
    known_issues = {"accepted": run.accepted, "gate": run.gate} if run.accepted else {}
    return canonical_json(report | known_issues) + b"\n"
