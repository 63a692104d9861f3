from pathlib import Path

import click

from contextsafe.contracts.canonical import readable_json
from contextsafe.pipeline.options import Command, output_option
from contextsafe.pipeline.outputs import deliver
from contextsafe.pipeline.single_case import SingleCase, single_case_options


@click.command("validate", cls=Command)
@single_case_options
@output_option
def command(case: Path, observations: tuple[Path, ...], rules: Path, output: Path | None) -> None:
    """Check that a case, its observations and its rules are well formed and belong together."""
    given = SingleCase.read(case, observations, rules, None)
    report = {
        "valid": True,
        "case_id": given.case.case_id,
        "observation_count": sum(len(observed.observations) for observed in given.sets),
        "rule_count": len(given.rulebook.team_rules),
        "rule_set_sha256": given.rule_set_sha256,
    }
    deliver(readable_json(report), output)
