from pathlib import Path

import click

from contextsafe.pipeline.console import say, say_bytes
from contextsafe.pipeline.explaining.history import Episode, History, finding_history
from contextsafe.pipeline.options import Command, pathway_argument
from contextsafe.pipeline.summaries import counts_in_words, say_list
from contextsafe.tasks.rendering.changes import DOUBTS
from contextsafe.tasks.rendering.sentences import sentence_and_patients
from contextsafe.tasks.rendering.statuses import COLOURS

_ENDINGS = {
    "open": "still failing in {last_seen}",
    "not_checked": "last seen in {last_seen}, and not known to be fixed",
    "fixed": "fixed in {ended}",
    "moved": "ended in {ended}, where it goes wrong at an earlier boundary",
}


@click.command("history", cls=Command)
@pathway_argument
@click.argument("builds", metavar="[BUILD]...", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Print the history as JSON.")
def command(pathway: Path, builds: tuple[str, ...], as_json: bool) -> None:
    """List the findings of all builds, with the build in which each began and ended.

    Builds go in the order of their labels: baseline, 2027.9, 2027.10. For another order, name them.

    Example: contextsafe history pathway.toml
    """
    history = finding_history(pathway, builds)
    if as_json:
        say_bytes(history.to_bytes())
    elif history.builds:
        _tell(history)
    else:
        say(f"No build has a receipt yet. Make one with: contextsafe run {pathway} --build LABEL")


def _tell(history: History) -> None:
    say("Builds:", bold=True)
    width = max(len(run.build) for run in history.builds)
    for run in history.builds:
        line = f"  {run.build:<{width}}  {run.verdict.upper()} ({counts_in_words(run.summary)})"
        say(line, COLOURS[run.verdict])
    say("Findings:" if history.findings else "No build has a finding.", bold=True)
    alike: dict[tuple[str, ...], list[Episode]] = {}
    for episode in history.findings:
        finding = episode.finding
        alike.setdefault((_course(episode), finding.checkpoint, finding.concept, finding.reason), []).append(episode)
    for (course, *_rest), episodes in alike.items():
        sentence, patients = sentence_and_patients([episode.finding for episode in episodes], {})
        is_mended = episodes[0].state == "fixed" and not episodes[0].doubt
        say(f"  {sentence}", "green" if is_mended else "red")
        say(f"      {course}")
        say_list(patients)


def _course(episode: Episode) -> str:
    ending = _ENDINGS[episode.state].format(last_seen=episode.last_seen, ended=episode.ended)
    unchecked = f"; not checked in {', '.join(episode.not_checked_in)}" if episode.not_checked_in else ""
    doubted = f". {DOUBTS[episode.doubt]}" if episode.doubt else ""
    return f"began in {episode.began}; {ending}{unchecked}{doubted}"
