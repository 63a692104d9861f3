"""Findings and outcomes in plain words. The pages, the terminal and the exports all say the same."""

from collections.abc import Mapping, Sequence
from datetime import date

from contextsafe.contracts.divergence import Finding
from contextsafe.contracts.outcomes import FailReason, Reason
from contextsafe.contracts.receipt import Payload
from contextsafe.contracts.values import Subject
from contextsafe.tasks.divergence.groups import Controls, FindingGroup
from contextsafe.tasks.rendering.gaps import GAP_WORDINGS
from contextsafe.tasks.rendering.language import N_, _, ngettext
from contextsafe.tasks.rendering.reasons import WORDINGS, what_happened

MOST_NAMED = 3

_OTHER_REASONS: dict[Reason, str] = {
    "affirmative_evidence_match": N_("arrived as expected"),
    "other_stands_for_x": N_("arrived as the nearest value that Patient.gender has"),
    "judged_without_spcu": N_("right for the sex that the lab was sent"),
    "confirmed_absent": N_("absent, as it should be"),
    "value_present": N_("has a value"),
    "status_preserved": N_("kept its answer status"),
    "value_not_coerced": N_("not forced to another value"),
    "record_count_preserved": N_("has the right number of records"),
    "value_preserved_across_checkpoints": N_("the same at both boundaries"),
    "value_not_overwritten": N_("not overwritten"),
    "omission_allowed": N_("may be omitted here"),
    "predeclared_not_applicable": N_("does not apply to this patient"),
}
_CONTROLS: dict[Controls, str] = {
    "hit": N_("The cisgender controls are affected too, so this is likely to affect any patient."),
    "spared": N_("The cisgender controls pass here, so testing with cisgender patients alone could miss this."),
    "not_tested": N_("No cisgender control gives a comparison here."),
}


def reason_words(concept: Subject, reason: Reason) -> str:
    if reason in WORDINGS:
        return what_happened(concept, reason)
    if reason in GAP_WORDINGS:
        return _(GAP_WORDINGS[reason][0])
    return _(_OTHER_REASONS[reason])


def who(case_ids: Sequence[str]) -> str:
    """The case ids, or their number if there are many."""
    if len(case_ids) <= MOST_NAMED:
        return ", ".join(case_ids)
    return ngettext("{n} patient", "{n} patients", len(case_ids))


def sentence(finding: Finding) -> str:
    return group_sentence([finding])


def sentence_and_patients(findings: Sequence[Finding], accepted: Mapping[str, date]) -> tuple[str, list[str]]:
    """The findings' sentence, and each patient with their finding's id. A lone finding's id is in the sentence."""
    if len(findings) == 1:
        return f"{sentence(findings[0])} ({id_words(findings[0].finding_id, accepted)})", []
    ids: dict[str, list[str]] = {}
    for finding in findings:
        ids.setdefault(finding.case_id, []).append(id_words(finding.finding_id, accepted))
    return group_sentence(findings), [f"{case_id} ({', '.join(own)})" for case_id, own in ids.items()]


def id_words(finding_id: str, accepted: Mapping[str, date]) -> str:
    return ", ".join(filter(None, (finding_id, acceptance([finding_id], accepted))))


def group_sentence(findings: Sequence[Finding]) -> str:
    """One sentence for findings of one concept, boundary and cause. It says only what is true of them all."""
    case_ids = list(dict.fromkeys(finding.case_id for finding in findings))
    first = findings[0]
    # The only reasons that share a group are the ways of deriving a sex parameter.
    reason: FailReason = first.reason if len({finding.reason for finding in findings}) == 1 else "spcu_derived"
    parts = {"who": who(case_ids), "what": what_happened(first.concept, reason), "checkpoint": first.checkpoint}
    if first.after and all(finding.after == first.after for finding in findings):
        said = _("{who}: {what}, first seen at {checkpoint}, after {after}", after=first.after, **parts)
    else:
        said = _("{who}: {what}, first seen at {checkpoint}", **parts)
    if omitted := dict.fromkeys(name for finding in findings for name in finding.omitted_at):
        said = _("{sentence} (or lost at {omitted}, which may omit it)", sentence=said, omitted=", ".join(omitted))
    if unobserved := dict.fromkeys(name for finding in findings for name in finding.unobserved):
        return _("{sentence} (not observed at {unobserved})", sentence=said, unobserved=", ".join(unobserved))
    return said


def feeds_sentence(findings: Sequence[Finding]) -> str:
    """Empty, unless the findings are in messages."""
    feeds = sorted({feed for finding in findings for feed in finding.feeds})
    return ngettext("Feed: {feeds}.", "Feeds: {feeds}.", len(feeds), feeds=", ".join(feeds)) if feeds else ""


def controls_sentence(group: FindingGroup) -> str:
    return _(_CONTROLS[group.controls])


def acceptance(finding_ids: Sequence[str], accepted: Mapping[str, date]) -> str:
    """Until when these findings' risk is accepted, in words. Empty if none is accepted."""
    days = [accepted[finding_id] for finding_id in finding_ids if finding_id in accepted]
    if not days:
        return ""
    if len(days) == len(finding_ids):
        return _("risk accepted until {day}", day=min(days))
    return _("risk accepted for {some} of {all}, until {day}", some=len(days), all=len(finding_ids), day=min(days))


def verdict_sentence(payload: Payload, faults: int) -> str:
    summary, patients = payload.summary, len(payload.scope.cases)
    if payload.verdict == "fail":
        affected = len({finding.case_id for finding in payload.divergence.findings})
        return ngettext(
            "{n} fault affects {affected} of {patients} test patients.",
            "{n} faults affect {affected} of {patients} test patients.",
            faults,
            affected=affected,
            patients=patients,
        )
    if payload.verdict == "pass":
        return ngettext(
            "Every applicable check passed, for {n} test patient.",
            "Every applicable check passed, for {n} test patients.",
            patients,
        )
    if undecided := summary.get("indeterminate", 0) + summary.get("blocked", 0):
        return ngettext(
            "This is not a pass: {n} check could not be decided.",
            "This is not a pass: {n} checks could not be decided.",
            undecided,
        )
    return _("This is not a pass: no check applied.")
