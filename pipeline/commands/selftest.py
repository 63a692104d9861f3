from itertools import groupby
from pathlib import Path

import click

from contextsafe.contracts.selftest import Catch, SelfTest, Trial
from contextsafe.pipeline.console import say, say_bytes
from contextsafe.pipeline.options import Command, pathway_argument
from contextsafe.pipeline.selftest.trials import selftest
from contextsafe.tasks.engine.workspace import Workspace

_CELLS: dict[Catch, str] = {
    "caught": "caught",
    "caught_if_exported": "if sent",
    "hidden": "HIDDEN",
    "not_applicable": "-",
}
_HEADINGS: dict[Catch, str] = {
    "hidden": "HIDDEN: no rule at this boundary would fail",
    "caught_if_exported": "if sent: caught, but an export that leaves the value out would pass",
    "not_applicable": "-: cannot arise",
}


@click.command("selftest", cls=Command)
@pathway_argument
@click.option("--json", "as_json", is_flag=True, help="Print every trial as JSON.")
def command(pathway: Path, as_json: bool) -> None:
    """Would these settings notice? Inject each known fault at each boundary of a simulated hospital.

    It reads no evidence and changes no build.

    Example: contextsafe selftest pathway.toml
    """
    report = selftest(Workspace.open(pathway))
    if as_json:
        say_bytes(report.to_bytes())
        return
    _say_table(report)
    for status, heading in _HEADINGS.items():
        _say_settings(heading, [trial for trial in report.trials if trial.status == status], report.boundaries)
    say()
    for boundary, rule_ids in report.healthy_failures.items():
        say(f"With no fault at all, {', '.join(rule_ids)} would fail at {boundary}.", "red")
    say(", ".join(f"{count} {status.replace('_', ' ')}" for status, count in report.summary.items()), bold=True)


def _say_table(report: SelfTest) -> None:
    rows = [["Id", "Fault", *report.boundaries], ["", "Simulated as", *report.formats.values()]]
    for (fault, title), trials in groupby(report.trials, lambda trial: (trial.fault, trial.title)):
        rows.append([fault, title, *(_CELLS[trial.status] for trial in trials)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        say(line.rstrip(), "red" if _CELLS["hidden"] in row[2:] else None, bold=row is rows[0])


def _say_settings(heading: str, trials: list[Trial], boundaries: tuple[str, ...]) -> None:
    faults: dict[tuple[str, str | None], list[str]] = {}
    for trial in sorted(trials, key=lambda trial: boundaries.index(trial.boundary)):
        later = f" (fails later, at {trial.noticed_at})" if trial.noticed_at else ""
        faults.setdefault((trial.boundary, trial.setting), []).append(trial.fault + later)
    if faults:
        say()
        say(heading, bold=True)
    for (boundary, setting), ids in faults.items():
        say(f"  {boundary}, {setting}: {', '.join(ids)}")
