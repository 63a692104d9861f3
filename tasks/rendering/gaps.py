"""What could not be told, in plain words."""

from typing import NamedTuple

from contextsafe.contracts.canonical import digest
from contextsafe.contracts.divergence import Gap
from contextsafe.contracts.outcomes import GapReason
from contextsafe.contracts.receipt import Payload
from contextsafe.tasks.rendering.language import N_, _, ngettext

WHY_GAPS_MATTER = N_("What was not observed may be wrong without anyone knowing, so it never counts as a pass.")

_RENEW = N_("Review it and renew its dates in the pack, or correct as_of.")
_REPLACE = N_("Replace it in the pack with one that is in force.")

# What happened, and what to check first.
GAP_WORDINGS: dict[GapReason, tuple[str, str]] = {
    "missing_evidence": (
        N_("the patient or the order was not found"),
        N_("Check that the export covers them, and that the identifiers that staging assigned are under [patients]."),
    ),
    "not_exported": (
        N_("the export has no column for the value"),
        N_("Add the column to the export, or name it under fields. If this system never holds it, use may_omit."),
    ),
    "not_received": (
        N_("the value never arrived, because an earlier boundary may omit it"),
        N_("Have the earlier boundary pass it on. If this one does not need it, list it under may_omit here too."),
    ),
    "ambiguous_evidence": (
        N_("the values cannot be read as one state"),
        N_("Look for records that disagree and are equally new, or for a range or date that cannot be read."),
    ),
    "incomplete_export": (
        N_("the export is incomplete"),
        N_("Export it again, with every page of a search and every message of a batch."),
    ),
    "message_pending": (
        N_("a message is still queued, or an order is on hold"),
        N_("Let the queue empty or release the order, then export again."),
    ),
    "preliminary_only": (
        N_("only a preliminary result was found"),
        N_("Finalize the result in the lab system, then export again."),
    ),
    "result_withdrawn": (
        N_("the newest result was withdrawn"),
        N_("Enter the result again in the lab system, then export again."),
    ),
    "assertion_expired": (N_("the assertion is outside its valid dates"), _RENEW),
    "assertion_withdrawn": (N_("the assertion was withdrawn"), _REPLACE),
    "pack_expired": (N_("the pack is outside its valid dates"), _RENEW),
    "pack_withdrawn": (N_("the pack was withdrawn"), N_("Use a pack that is in force.")),
}


class ToldGap(NamedTuple):
    gap: Gap
    sentence: str
    check: str


def has_no_file(payload: Payload, boundary: str) -> bool:
    return payload.inputs.evidence.get(boundary) == digest([])


def tell_gaps(payload: Payload) -> list[ToldGap]:
    """Each gap with its sentence and what to check first."""
    with_orders: set[str] = set()
    withheld_by: dict[str, set[str]] = {}
    for result in payload.results if payload.divergence.gaps else ():
        if result.item and result.item.startswith("order-"):
            with_orders.add(result.case_id)
        if result.not_received_from:
            withheld_by.setdefault(result.checkpoint, set()).add(result.not_received_from)
    told = []
    for gap in payload.divergence.gaps:
        what, check = map(_, GAP_WORDINGS[gap.reason])
        if gap.reason == "missing_evidence":
            what, check = _why_missing(gap, payload, with_orders) or (what, check)
        elif gap.reason == "not_received" and gap.checkpoint in withheld_by:
            earlier = ", ".join(sorted(withheld_by[gap.checkpoint]))
            what = _("the value never arrived, because {earlier} may omit it", earlier=earlier)
        sentence = ngettext(
            "{checkpoint}: {what}, so {n} check was not decided",
            "{checkpoint}: {what}, so {n} checks were not decided",
            gap.rules,
            checkpoint=gap.checkpoint,
            what=what,
        )
        told.append(ToldGap(gap, sentence, check))
    return told


def _why_missing(gap: Gap, payload: Payload, with_orders: set[str]) -> tuple[str, str] | None:
    counts = payload.relaxations.counts.get(gap.checkpoint)
    if has_no_file(payload, gap.checkpoint):
        folder = f"evidence/<build>/{gap.checkpoint}/"
        check = _("Put its exports in {folder}, or correct its files setting.", folder=folder)
        return _("no file was found"), check
    if counts is None:  # Observations that were made elsewhere do not say what was read.
        return None
    if not counts.get("records"):
        check = _("Check that the files are not empty, and that --since and message_types leave something in.")
        return _("no patient record was read"), check
    if with_orders and with_orders.isdisjoint(gap.case_ids):
        check = _('If this feed carries only orders or results, add may_omit = ["patients_without_orders"] to it.')
        return _("only patients who have no order were not found"), check
    return None
