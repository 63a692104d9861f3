"""What `run` and `diff` say on the terminal."""

from contextsafe.pipeline.api import Comparison, Run
from contextsafe.pipeline.console import say, shown
from contextsafe.tasks.divergence.groups import group_findings
from contextsafe.tasks.rendering.sentences import sentence


def summarise_run(run: Run) -> None:
    payload = run.receipt.payload
    for state in ("ran", "reused"):
        say(
            f"{state.capitalize()}: {', '.join(step for step, each in run.steps.items() if each == state) or 'nothing'}"
        )
    counts = ", ".join(f"{count} {status.replace('_', ' ')}" for status, count in payload.summary.items())
    say(
        f"Build {run.build}: {payload.verdict.upper()} ({counts})",
        "green" if payload.verdict == "pass" else "red",
        bold=True,
    )
    for group in group_findings(payload):
        say(f"  {sentence(group.first, group.case_ids)}")
    for gap in payload.divergence.gaps:
        say(f"  {gap.checkpoint}: {gap.rules} rules are {gap.status} ({gap.reason})")
    say(f"Report: {shown(run.folder / 'findings.html')}")


def summarise_diff(comparison: Comparison) -> None:
    delta = comparison.delta
    say(
        ", ".join(f"{count} {movement.replace('_', ' ')}" for movement, count in delta.summary.items()),
        bold=True,
    )
    for change in delta.findings:
        if finding := change.after or change.before:
            say(f"  {change.story.replace('_', ' ')}: {sentence(finding)}")
    say(f"Report: {shown(comparison.folder / 'delta.html')}")
