"""Check decisions against their receipt, and add them to the log."""

from collections.abc import Sequence
from contextlib import suppress

from contextsafe.contracts.documents import nearest_hint
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.receipt import Receipt
from contextsafe.contracts.review import LoggedEvent, ReviewedFinding, ReviewEvent
from contextsafe.importers.gate import looks_like_identifier
from contextsafe.pipeline.chain import LogLine
from contextsafe.pipeline.review.ledger import Ledger, gate_day, outcomes_of
from contextsafe.pipeline.review.log import ReviewLog
from contextsafe.pipeline.review.remediation import Rerun


def record(log: ReviewLog, receipt: Receipt, events: Sequence[ReviewEvent], rerun: Rerun | None) -> Ledger:
    """Add all of these decisions to the log, or none if any is refused."""
    outcomes = outcomes_of(receipt.payload)
    logged = [_bound(event, _outcome(event.finding_id, outcomes), receipt, rerun) for event in events]

    def check(earlier: list[LogLine[LoggedEvent]]) -> None:
        ledger = Ledger.of(earlier)
        for event in logged:
            ledger.apply(event)

    entries = log.extend(logged, check)
    with suppress(Refusal):  # The decisions stand. A head that lags does no harm, and the next run moves it on.
        log.note_head(entries)
    return Ledger.of(entries)


def _outcome(finding_id: str, outcomes: dict[str, ReviewedFinding]) -> ReviewedFinding:
    if finding_id not in outcomes:
        hint = nearest_hint(finding_id, set(outcomes), cutoff=0.75)
        mend = hint or "Give the build in which it fails. `contextsafe finding list` shows the ids."
        raise Refusal("unknown_finding", finding_id, "the receipt has no such finding", mend)
    return outcomes[finding_id]


def _bound(event: ReviewEvent, outcome: ReviewedFinding, receipt: Receipt, rerun: Rerun | None) -> LoggedEvent:
    _check_labels(event)
    if event.decision == "accepted_residual_risk":
        _check_acceptance(event, outcome, receipt)
    if (event.decision == "remediated") != (rerun is not None):
        cause = "remediated, and no other decision, names a later receipt in which the finding passes"
        raise Refusal("invalid_decision", "decision", cause, "Use --fixed-in BUILD or --rerun RECEIPT with remediated.")
    if rerun:
        rerun.check_passes(event.finding_id, outcome)
    hashes = {
        "payload_sha256": receipt.payload_sha256,
        "rule_set_sha256": receipt.payload.hashes.rule_set_sha256,
        "rerun_payload_sha256": rerun.receipt.payload_sha256 if rerun else None,
    }
    for name, actual in hashes.items():
        if getattr(event, name) not in (None, actual):
            mend = "Give the receipt that the event was written for."
            raise Refusal("receipt_mismatch", name, "the event is about another receipt", mend)
    return LoggedEvent.model_validate(event.to_data() | hashes | {"outcome": outcome})


def _check_labels(event: ReviewEvent) -> None:
    labels = {"reference": [event.reference or ""], "signers": [signer.organization for signer in event.signers]}
    for name, texts in labels.items():
        if any(map(looks_like_identifier, texts)):
            cause = "this is shaped like a social security number or a phone number, and the log is kept for good"
            raise Refusal("direct_identifier", name, cause, "Use another label.")


def _check_acceptance(event: ReviewEvent, outcome: ReviewedFinding, receipt: Receipt) -> None:
    if outcome.status != "fail":
        cause = f"this is {outcome.status}, so nobody knows what would be accepted"
        raise Refusal("invalid_decision", event.finding_id, cause, "Give it an owner, and close the gap.")
    day = gate_day(receipt)
    if event.expires_on and event.expires_on < day:
        raise Refusal("invalid_decision", "expires_on", f"this day is before {day}", "Give a later day.")
