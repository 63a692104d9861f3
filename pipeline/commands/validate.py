from pathlib import Path

import click

from contextsafe.contracts.canonical import readable_json
from contextsafe.pipeline.bundle import bundle_options, read_bundle
from contextsafe.pipeline.options import Command, output_option
from contextsafe.pipeline.outputs import deliver
from contextsafe.tasks.receipt.direct import as_given, checked_rulebook


@click.command("validate", cls=Command)
@bundle_options
@output_option
def command(case: Path, observations: tuple[Path, ...], rules: Path, output: Path | None) -> None:
    """Check that a case, its observations and its rules are well formed and belong together."""
    patient, observed, rule_set = read_bundle(case, observations, rules)
    checked_rulebook(patient, observed, rule_set, None)
    report = {
        "valid": True,
        "case_id": patient.case_id,
        "observation_count": sum(len(each.observations) for each in observed),
        "rule_count": len(rule_set.rules),
        "rule_set_sha256": as_given(rule_set),
    }
    deliver(readable_json(report), output)
