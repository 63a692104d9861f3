from collections.abc import Mapping
from pathlib import Path

import click

from contextsafe.contracts.errors import Refusal
from contextsafe.pipeline.console import say, say_bytes
from contextsafe.pipeline.explaining.journey import Journey, ShownValue, Stop, Trail, patient_journey
from contextsafe.pipeline.options import Command, build_option, pathway_argument
from contextsafe.tasks.rendering.concepts import concept_name, item_name
from contextsafe.tasks.rendering.reasons import WORDINGS
from contextsafe.tasks.rendering.sentences import reason_words, sentence
from contextsafe.tasks.rendering.statuses import COLOURS
from contextsafe.tasks.rendering.values import carrier_words, describe, mention_words


@click.command("explain", cls=Command)
@pathway_argument
@click.argument("case")
@build_option
@click.option("--evidence", is_flag=True, help="Show the source of each value, if its file has not changed.")
@click.option("--json", "as_json", is_flag=True, help="Print the journey as JSON.")
def command(pathway: Path, case: str, build: str, evidence: bool, as_json: bool) -> None:
    """Follow one test patient through the boundaries: expected, seen, file and field.

    Example: contextsafe explain pathway.toml --build 2027.1 CTP-002
    """
    if evidence and as_json:
        raise click.UsageError("--evidence is for reading, and does not go with --json")
    journey = patient_journey(pathway, build, case)
    if as_json:
        say_bytes(journey.to_bytes())
    elif evidence:
        _tell_with_sources(pathway, journey)
    else:
        _tell(journey, {})


def _tell_with_sources(pathway: Path, journey: Journey) -> None:
    from contextsafe.pipeline.explaining.evidence import quote_sources

    quotes, changed = quote_sources(pathway, journey)
    _tell(journey, quotes)
    for file in changed:
        say()
        say(f"{file.path} has changed or gone since the run, so nothing from it is shown.", "yellow")
    if changed:
        cause = "the file has changed: it no longer has the hash in the receipt"
        mend = "Put back the export that was judged, or run the build again."
        raise Refusal("source_changed", changed[0].path, cause, mend)


def _tell(journey: Journey, quotes: Mapping[ShownValue, str]) -> None:
    say(f"{journey.case_id} in build {journey.build}" + (f": {journey.title}" if journey.title else ""), bold=True)
    for finding in journey.findings:
        say(f"  {sentence(finding)} ({finding.finding_id})", "red")
    width = max((len(stop.checkpoint) for trail in journey.trails for stop in trail.stops), default=0)
    for trail in journey.trails:
        reasons = {reason for stop in trail.stops for reason in stop.reasons}
        at_fault = frozenset(wording.facet for reason, wording in WORDINGS.items() if reason in reasons)
        item = f" ({item_name(trail.item)})" if item_name(trail.item) else ""
        expected = "not to be carried" if trail.item == "forbidden" else describe(trail.expected, at_fault)
        say()
        say(f"{concept_name(trail.concept)}{item}: expected {expected}", bold=True)
        for stop in trail.stops:
            _tell_stop(trail, stop, width, at_fault, quotes)


def _tell_stop(
    trail: Trail, stop: Stop, width: int, at_fault: frozenset[str | None], quotes: Mapping[ShownValue, str]
) -> None:
    alike: dict[str, list[ShownValue]] = {}
    for seen in stop.seen if stop.status != "not_applicable" else ():
        words = mention_words(seen.mention) if seen.mention else describe(seen.value, at_fault)
        alike.setdefault(words, []).append(seen)
    is_plain_pass = stop.reasons == ("affirmative_evidence_match",) and len(alike) == 1
    said = [*alike] if is_plain_pass else [reason_words(trail.concept, reason) for reason in stop.reasons]
    rules = f" ({', '.join(stop.rule_ids)})" if stop.status == "fail" else ""
    status, indent = stop.status.replace("_", " "), " " * (width + 6)
    say(f"  {stop.checkpoint:<{width}}  {status}: {'; '.join(said)}{rules}", COLOURS.get(stop.status))
    for value, places in alike.items():
        if not is_plain_pass:
            say(f"{indent}seen: {value}")
        for seen in places[:1] if stop.status == "pass" else places:
            carrier = f" ({carrier_words(seen.carrier)})" if seen.carrier else ""
            say(f"{indent}in {seen.file.path if seen.file else '?'}, {seen.pointer}{carrier}")
            if quote := quotes.get(seen):
                say(f"{indent}> {quote}", "cyan")
