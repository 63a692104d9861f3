from datetime import date, timedelta
from pathlib import Path
from typing import Any, get_args

import click

from contextsafe.contracts.canonical import sha256
from contextsafe.contracts.documents import validated
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.receipt import Receipt
from contextsafe.contracts.review import Decision, Disposition, Rationale, ReviewEvent, ReviewState, Severity
from contextsafe.contracts.values import Subject
from contextsafe.pipeline.console import GATE_FAILED, say
from contextsafe.pipeline.options import Group, date_option, output_option, path_option
from contextsafe.pipeline.outputs import deliver, refuse_output_over_input
from contextsafe.pipeline.receipt_options import ReceiptOptions, receipt_options
from contextsafe.pipeline.review.ledger import Ledger, gate_day, outcomes_of
from contextsafe.pipeline.review.record import record
from contextsafe.pipeline.review.remediation import Rerun
from contextsafe.pipeline.review.reports import redraw_reports
from contextsafe.tasks.engine.documents import read_document, read_receipt
from contextsafe.tasks.rendering.escaping import one_line


@click.group("finding", cls=Group)
def command() -> None:
    """Record who owns each finding and what was decided, in a log that is only added to."""


table_option = click.option("--table", is_flag=True, help="Print a table to read, in place of JSON.")


@command.command()
@receipt_options
@click.option("--finding", "ids", metavar="ID", multiple=True, help="A finding's id. May be given several times.")
@click.option("--concept", type=click.Choice(get_args(Subject)), help="Every finding of this concept.")
@click.option("--checkpoint", "boundary", metavar="NAME", help="Every finding at this boundary.")
@click.option("--decision", type=click.Choice(get_args(Decision)))
@click.option("--severity", type=click.Choice(get_args(Severity), case_sensitive=False))
@click.option("--owner", metavar="ROLE:HANDLE", help="Who will see to it. Only the handle's hash is kept.")
@click.option("--rationale", type=click.Choice(get_args(Rationale)))
@click.option("--reference", metavar="TICKET", help="A ticket's number.")
@click.option("--signer", "signers", metavar="ROLE:TEAM", multiple=True, help="An accepted risk needs two.")
@date_option("--expires", "The last day of an accepted risk.")
@click.option("--for-days", type=click.IntRange(0, 3660), metavar="N", help="In place of --expires.")
@click.option("--fixed-in", metavar="LABEL", help="For remediated: a later build in which the finding passes.")
@path_option("--rerun", "For remediated: that build's receipt, in place of --fixed-in.", required=False)
@path_option("--event", "The decision as a JSON or TOML file, in place of flags.", required=False)
@table_option
@output_option
def review(
    named: ReceiptOptions,
    table: bool,
    output: Path | None,
    fixed_in: str | None,
    rerun: Path | None,
    event: Path | None,
    **flags: Any,
) -> None:
    """Record a decision about one finding or several, and print where all of them stand.

    Example: contextsafe finding review pathway.toml --build 2027.2 --concept pronouns --decision confirmed
    --owner technical:interface-team
    """
    path, log = named.receipt_path(), named.review_log()
    if event and any(value not in (None, ()) for value in flags.values()):
        raise click.UsageError("give the decision in --event or in flags, not both")
    if fixed_in and (rerun or not named.pathway):
        raise click.UsageError("--fixed-in goes with PATHWAY, and in place of --rerun")
    found = read_receipt(path)
    events = [read_document(event, ReviewEvent)] if event else _events(found, **flags)
    later = ReceiptOptions(named.pathway, fixed_in).receipt_path() if fixed_in else rerun
    _protect(output, log=log.path, head=log.head_file, receipt=path, rerun=later)
    ledger = record(log, found, events, Rerun(later, found, path) if later else None)
    for build in redraw_reports(log.home):
        warning = f"The decision is recorded, but the reports of build {build} could not be redrawn. Run it again."
        click.echo(one_line(warning), err=True)
    _show(ledger.state(found, gate_day(found)), table, output)


@command.command("list")
@receipt_options
@click.option("--require-owners", is_flag=True, help="Exit 1 if a failed or indeterminate finding has no owner.")
@table_option
@output_option
def list_(named: ReceiptOptions, table: bool, output: Path | None, require_owners: bool) -> int:
    """Check the review log, and print where each finding stands.

    Example: contextsafe finding list pathway.toml --build 2027.2 --table
    """
    path = named.receipt_path() if named.build or named.receipt else None
    log = named.review_log()
    _protect(output, log=log.path, head=log.head_file, receipt=path)
    if require_owners and path is None:
        cause = "--require-owners needs PATHWAY and --build, or --receipt: a log lacks unreviewed findings"
        raise click.UsageError(cause)
    if not (path or named.pathway or log.path.exists() or log.head_file.exists()):
        raise Refusal("input_unreadable", str(log.path), "there is no such log", "Check its name.")
    found = read_receipt(path) if path else None
    state = Ledger.read(log).state(found, gate_day(found))
    _show(state, table, output)
    return GATE_FAILED if require_owners and state.unowned else 0


def _protect(output: Path | None, **inputs: Path | None) -> None:
    """These are inputs even where they were not typed, and must be safe before anything is recorded."""
    if output:
        click.get_current_context().params.update(inputs)
        refuse_output_over_input(output)


def _events(
    receipt: Receipt,
    ids: tuple[str, ...],
    concept: str | None,
    boundary: str | None,
    owner: str | None,
    signers: tuple[str, ...],
    expires: date | None,
    for_days: int | None,
    **fields: Any,
) -> list[ReviewEvent]:
    if not fields["decision"] or bool(ids) == bool(concept or boundary):
        raise click.UsageError("give --decision, and either --finding or one or both of --concept and --checkpoint")
    if for_days is not None:
        if expires:
            raise click.UsageError("give --expires or --for-days, not both")
        expires = gate_day(receipt) + timedelta(days=for_days)
    if owner:
        role, handle = _pair(owner, "--owner", "technical:interface-team")
        fields["owner"] = {"role": role, "handle_sha256": sha256(handle.encode(errors="replace"))}
    pairs = [_pair(signer, "--signer", "clinical:LAB") for signer in signers]
    fields["signers"] = [{"role": role, "organization": team} for role, team in pairs]
    chosen = dict.fromkeys(ids) or _matching(receipt, concept, boundary)
    fields["expires_on"] = expires
    return [validated(fields | {"finding_id": finding_id}, ReviewEvent, "") for finding_id in chosen]


def _pair(typed: str, option: str, example: str) -> tuple[str, str]:
    role, _, who = typed.partition(":")
    if not role.strip() or not who.strip():
        raise click.BadParameter(f"write it like {example}", param_hint=option)
    return role, who.strip()


def _matching(receipt: Receipt, concept: str | None, boundary: str | None) -> list[str]:
    # A gap of several concepts is not one concept's to decide.
    matching = [
        finding_id
        for finding_id, outcome in outcomes_of(receipt.payload).items()
        if boundary in (None, outcome.checkpoint) and (concept is None or outcome.concepts == (concept,))
    ]
    if not matching:
        mend = "`contextsafe finding list` shows what there is."
        raise Refusal("unknown_finding", "", "no finding of this receipt matches", mend)
    return matching


def _show(state: ReviewState, table: bool, output: Path | None) -> None:
    if output or not table:
        deliver(state.to_bytes(), output)
    if table:
        rows = [("Id", "Case", "Concept", "Boundary", "Reason", "Owner", "State"), *map(_row, state.findings)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for number, row in enumerate(rows if state.findings else ()):
            say("  ".join(map(str.ljust, row, widths)).rstrip(), bold=number == 0)
        say(f"Findings: {len(state.findings)}. Without an owner: {len(state.unowned)}. Decisions: {state.events}.")


def _row(finding: Disposition) -> tuple[str, ...]:
    outcome = finding.outcome
    notes = [
        f"{finding.state} until {finding.accepted_until}" if finding.accepted_until else finding.state,
        finding.severity,
        finding.lapse and finding.lapse.replace("_", " ").upper(),
        "not in this build" if finding.in_receipt is False else None,
    ]
    return (
        finding.finding_id,
        outcome.case_ids[0] if len(outcome.case_ids) == 1 else f"{len(outcome.case_ids)} cases",
        outcome.concepts[0] if len(outcome.concepts) == 1 else f"{len(outcome.concepts)} concepts",
        outcome.checkpoint,
        outcome.reason,
        finding.owner.role if finding.owner else "none",
        ", ".join(filter(None, notes)),
    )
