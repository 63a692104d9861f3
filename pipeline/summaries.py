"""What `run` and `diff` say on the terminal."""

from collections.abc import Mapping, Sequence
from datetime import date
from textwrap import wrap

from contextsafe.contracts.outcomes import STATUSES, Status
from contextsafe.contracts.receipt import Payload
from contextsafe.pipeline.api import Comparison, Run
from contextsafe.pipeline.console import first_few, say, shown
from contextsafe.tasks.divergence.groups import group_findings
from contextsafe.tasks.rendering.caveats import tallies, warnings
from contextsafe.tasks.rendering.gaps import tell_gaps
from contextsafe.tasks.rendering.sentences import controls_sentence, feeds_sentence, id_words, sentence_and_patients
from contextsafe.tasks.rendering.statuses import COLOURS

_WIDTH, _DETAIL = 110, " " * 6


def counts_in_words(summary: Mapping[Status, int]) -> str:
    return ", ".join(f"{summary.get(status, 0)} {status.replace('_', ' ')}" for status in STATUSES)


def say_list(entries: Sequence[str]) -> None:
    """The patients of a finding, under its sentence."""
    # An entry is not broken across lines.
    joined = ", ".join(entry.replace(" ", "\0") for entry in first_few(entries))
    for line in wrap(joined, _WIDTH - len(_DETAIL), break_on_hyphens=False):
        say(_DETAIL + line.replace("\0", " "))


def summarise_run(run: Run) -> None:
    payload = run.receipt.payload
    for state in ("ran", "reused"):
        steps = [step for step, its_state in run.steps.items() if its_state == state]
        say(f"{state.capitalize()}: {', '.join(steps) or 'nothing'}")
    verdict = f"Build {run.build}: {payload.verdict.upper()} ({counts_in_words(payload.summary)})"
    say(verdict, COLOURS[payload.verdict], bold=True)
    _say_findings(payload, run.accepted)
    _say_gaps(payload, run.accepted)
    for warning in warnings(payload):
        say(f"  Warning: {warning}", "yellow")
    for tally in tallies(payload):
        if not tally.is_warning and tally.name != "records":
            say(f"  Note: {tally.boundary}: {tally.words}")
    _say_unclaimed(run)
    if run.gate != payload.verdict:
        say(f"Apart from the accepted risks: {run.gate.upper()}", COLOURS[run.gate], bold=True)
    say(f"Report: {shown(run.folder / 'findings.html')}")


def _say_unclaimed(run: Run) -> None:
    """A file may be named after its patient, so only folders are named."""
    folders = [path for path in run.unclaimed if (run.pathway.parent / path).is_dir()]
    for folder in folders:
        say(f"  Note: no boundary reads {folder}", "yellow")
    if count := len(run.unclaimed) - len(folders):
        files = "1 file" if count == 1 else f"{count} files"
        say(f"  Note: no boundary reads {files} at the top of evidence/{run.build}", "yellow")


def _say_findings(payload: Payload, accepted: Mapping[str, date]) -> None:
    for group in group_findings(payload):
        sentence, patients = sentence_and_patients(group.findings, accepted)
        say(f"  {sentence}", "red")
        say_list(patients)
        controls = controls_sentence(group) if group.controls != "not_tested" else ""
        if remarks := f"{feeds_sentence(group.findings)} {controls}".strip():
            say(_DETAIL + remarks)


def _say_gaps(payload: Payload, accepted: Mapping[str, date]) -> None:
    for gap, sentence, check in tell_gaps(payload):
        say(f"  {sentence} ({id_words(gap.finding_id, accepted)})", "yellow")
        if len(gap.case_ids) < len(payload.scope.cases):
            say_list(gap.case_ids)
        say(_DETAIL + check)
    if payload.verdict == "indeterminate" and not payload.divergence.gaps:
        say("  No rule applied, and checking nothing is not a pass.", "yellow")


def summarise_diff(comparison: Comparison) -> None:
    from contextsafe.tasks.rendering import changes

    delta = comparison.delta
    if changes.is_identical(delta):
        say(changes.headline(delta))
        return
    say(f"Checks: {changes.counts_line(delta)}", "red" if delta.summary["regressed"] else "green", bold=True)
    if delta.undecided:
        say(changes.undecided_sentence(delta), "yellow")
    for section in changes.sections(delta):
        say(f"{section.heading}:", bold=True)
        for entry in section.entries:
            say(f"  {entry.sentence}", COLOURS[section.mark_of(entry)])
            say_list(entry.patients)
            if entry.remark:
                say(_DETAIL + entry.remark)
    say(f"Inputs that changed: {'; '.join(changes.changed_inputs(delta)) or 'none'}")
    for loosens, said in changes.changed_settings(delta):
        say(f"  {said}", "yellow" if loosens else None)
    say(f"Report: {shown(comparison.folder / 'delta.html')}")
