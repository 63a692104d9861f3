"""Findings in plain words."""

from contextsafe.contracts.divergence import Finding

_WHAT = {"value_dropped": "was dropped", "range_missing": "lost its reference range"}


def sentence(finding: Finding, case_ids: list[str] | None = None) -> str:
    what = _WHAT.get(finding.reason) or f"failed ({finding.reason.replace('_', ' ')})"
    after = f", after {finding.after}" if finding.after else ""
    who = ", ".join(case_ids or [finding.case_id])
    return f"{who}: {finding.concept.replace('_', ' ')} {what}, first seen at {finding.checkpoint}{after}"
