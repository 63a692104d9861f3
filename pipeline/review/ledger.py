"""Replay a review log: the table of allowed decisions, and where each finding stands."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.receipt import Payload, Receipt
from contextsafe.contracts.review import Decision, Disposition, Lapse, LoggedEvent, ReviewedFinding, ReviewState, State
from contextsafe.pipeline.chain import GENESIS, LogLine, head
from contextsafe.pipeline.review.log import ReviewLog

_WHILE_STANDING: dict[Decision, State] = {
    "rejected": "rejected",
    "accepted_residual_risk": "accepted",
    "remediated": "remediated",
    "withdrawn": "open",
}

# For each state, the decisions that may follow and the state that each leads to.
TRANSITIONS: dict[State, dict[Decision, State]] = {
    "open": {"confirmed": "confirmed", "owner_assigned": "owned", "rejected": "rejected"},
    "confirmed": {"severity_changed": "confirmed", "owner_assigned": "owned", **_WHILE_STANDING},
    "owned": {"severity_changed": "owned", "owner_assigned": "owned", **_WHILE_STANDING},
    "accepted": {"severity_changed": "accepted", "owner_assigned": "accepted", **_WHILE_STANDING},
    "rejected": {"confirmed": "confirmed", "owner_assigned": "rejected", "withdrawn": "open"},
    "remediated": {"confirmed": "confirmed", "owner_assigned": "owned", "withdrawn": "open"},
}

# Pathways that share a log can have the same finding id, and one's decisions are not the other's.
Key = tuple[str | None, str]


def outcomes_of(payload: Payload) -> dict[str, ReviewedFinding]:
    """Everything in a receipt that needs an owner, by its id."""
    pathway, shared = payload.scope.pathway, set(ReviewedFinding.model_fields)
    outcomes = {}
    for finding in payload.divergence.findings:
        fields = finding.model_dump(include=shared) | {"case_ids": [finding.case_id], "concepts": [finding.concept]}
        outcomes[finding.finding_id] = ReviewedFinding(pathway=pathway, status="fail", **fields)
    for gap in payload.divergence.gaps:
        outcomes[gap.finding_id] = ReviewedFinding(pathway=pathway, **gap.model_dump(include=shared))
    return outcomes


def gate_day(receipt: Receipt | None) -> date:
    """Today or the receipt's `as_of`, whichever is later, so that an old `as_of` keeps no acceptance alive."""
    as_of = receipt.payload.scope.as_of if receipt else None
    return max(as_of or date.min, date.today())


@dataclass
class _History:
    """What was decided about one finding. `decided` is the event that gave it its state."""

    disposition: Disposition
    latest: LoggedEvent
    decided: LoggedEvent

    def lapse(self, outcome: ReviewedFinding, payload_sha256: str | None, day: date) -> Lapse | None:
        """Why the acceptance or remediation no longer holds, if it does not."""
        state, then = self.disposition.state, self.decided.outcome
        if state == "remediated" and payload_sha256 not in (None, self.decided.payload_sha256):
            return "failing_again"
        if state != "accepted":
            return None
        # A failure that has reached one more boundary is more than was accepted.
        if outcome.failure_sha256 != then.failure_sha256 or set(outcome.echoes) - set(then.echoes):
            return "fails_in_another_way"
        return "acceptance_expired" if day > (self.decided.expires_on or date.min) else None


@dataclass
class Ledger:
    """Where each finding stands after a review log's decisions."""

    head: str = GENESIS
    events: int = 0
    _histories: dict[Key, _History] = field(default_factory=dict)

    @classmethod
    def read(cls, log: ReviewLog) -> "Ledger":
        return cls.of(log.read())

    @classmethod
    def of(cls, entries: Sequence[LogLine[LoggedEvent]]) -> "Ledger":
        ledger = cls(head(entries), len(entries))
        for entry in entries:
            ledger.apply(entry.event)
        return ledger

    def apply(self, event: LoggedEvent) -> None:
        """Take in one decision, or refuse it if the finding's state does not allow it."""
        key = (event.outcome.pathway, event.finding_id)
        history = self._histories.get(key)
        before = history.disposition if history else Disposition(finding_id=event.finding_id, outcome=event.outcome)
        allowed = TRANSITIONS[before.state]
        if event.decision not in allowed:
            cause = f"the finding is {before.state}, and {event.decision} cannot follow that"
            raise Refusal("illegal_transition", event.finding_id, cause, f"Record one of: {', '.join(allowed)}.")
        if history and event == history.latest:
            cause = "this decision is the finding's latest already"
            raise Refusal("illegal_transition", event.finding_id, cause, "See it with `contextsafe finding list`.")
        state = allowed[event.decision]
        # A new owner or severity must not stretch an acceptance to the way that the finding fails now.
        only_amends = state == before.state and event.decision != "accepted_residual_risk"
        decided = history.decided if history and only_amends else event
        kept = before if event.decision != "withdrawn" else event
        after = Disposition(
            finding_id=event.finding_id,
            outcome=event.outcome,
            state=state,
            severity=event.severity or kept.severity,
            owner=event.owner or kept.owner,
            reference=event.reference or kept.reference,
            signers=decided.signers,
            accepted_until=decided.expires_on,
            rerun_payload_sha256=decided.rerun_payload_sha256,
            events=before.events + 1,
        )
        self._histories[key] = _History(after, event, decided)

    def accepted(self, receipt: Receipt, day: date) -> dict[str, date]:
        """The receipt's known issues on this day, each with its last day."""
        standing = [finding for finding in self._in_receipt(receipt, day) if not finding.lapse]
        return {finding.finding_id: finding.accepted_until for finding in standing if finding.accepted_until}

    def accepted_now(self, receipt: Receipt) -> dict[str, date]:
        return self.accepted(receipt, gate_day(receipt))

    def state(self, receipt: Receipt | None, day: date) -> ReviewState:
        """Where every finding stands. A receipt's findings come first, reviewed or not."""
        current, gone = [], []
        if receipt:
            current = self._in_receipt(receipt, day)
            seen = {(finding.outcome.pathway, finding.finding_id) for finding in current}
            for key, history in self._histories.items():
                if key not in seen:
                    gone.append(history.disposition.model_copy(update={"in_receipt": False}))
        else:
            for history in self._histories.values():
                lapse = history.lapse(history.disposition.outcome, None, day)
                current.append(history.disposition.model_copy(update={"lapse": lapse}))
        return ReviewState(
            log_head_sha256=self.head,
            events=self.events,
            payload_sha256=receipt.payload_sha256 if receipt else None,
            findings=(*current, *gone),
            unowned=tuple(finding.finding_id for finding in current if not finding.owner),
        )

    def _in_receipt(self, receipt: Receipt, day: date) -> list[Disposition]:
        dispositions = []
        for finding_id, outcome in outcomes_of(receipt.payload).items():
            if history := self._histories.get((outcome.pathway, finding_id)):
                lapse = history.lapse(outcome, receipt.payload_sha256, day)
                now = {"outcome": outcome, "in_receipt": True, "lapse": lapse}
                dispositions.append(history.disposition.model_copy(update=now))
            else:
                dispositions.append(Disposition(finding_id=finding_id, outcome=outcome, in_receipt=True))
        return dispositions
