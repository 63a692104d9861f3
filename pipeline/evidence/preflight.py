"""Would this source be accepted? It goes through the readers and the gate that `run` uses, and nothing is kept."""

import re

from contextsafe.contracts.case import Case, Concepts
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.pathway import ReadSettings
from contextsafe.contracts.plan import Plan, Preflight
from contextsafe.contracts.terminology import SYNTHETIC_PREFIX
from contextsafe.importers.gate import Gate, Roster, looks_like_identifier
from contextsafe.importers.intake import Intake
from contextsafe.importers.scan import read_boundary, records_in
from contextsafe.importers.streams import Source

ENVELOPE_MEDIA_TYPE = "application/vnd.contextsafe.evidence+json"
MAX_ENVELOPE_BYTES = 1 << 20
_CODE = re.compile(r"[A-Za-z0-9$][A-Za-z0-9:/_.\[\]-]{0,127}")


def planned_intake(plan: Plan, boundary: str, case_token: str | None, format_: str | None) -> Intake:
    """An intake that admits one of the plan's cases, or else all of them."""
    if boundary not in plan.checkpoints:
        mend = f"Use one of {', '.join(plan.checkpoints)}."
        raise Refusal("scope_mismatch", "--checkpoint", "the plan has no such checkpoint", mend)
    if case_token and case_token not in plan.case_tokens:
        raise Refusal("scope_mismatch", "--case-token", "the plan has no such case", "Use one of its case_tokens.")
    tokens = [case_token] if case_token else plan.case_tokens
    cases = [Case(case_id=token.removeprefix(SYNTHETIC_PREFIX), concepts=Concepts()) for token in tokens]
    return Intake(boundary, ReadSettings(format=format_), Gate(Roster.of(cases, {}), skip_others=False))


def preflight(source: Source, intake: Intake, plan: Plan | None) -> Preflight:
    reading = read_boundary([source], intake)
    if not reading.counts["records"]:
        raise Refusal("no_records", source.name, "the file holds no patient's record", "Check that it is the export.")
    formats = reading.sources[0].formats
    if plan and formats == ("canonical-json",):
        _check_envelope(source, intake, plan)
    return Preflight(
        source_sha256=source.sha256,
        size=source.size,
        formats=formats,
        checkpoint=intake.boundary,
        case_ids=tuple(sorted(reading.case_ids)),
        counts=reading.counts,
        plan_id=plan.plan_id if plan else None,
        plan_sha256=plan.digest() if plan else None,
    )


def _check_envelope(source: Source, intake: Intake, plan: Plan) -> None:
    """An envelope is made for one plan, and holds codes and nothing else."""
    if source.size > MAX_ENVELOPE_BYTES:
        raise Refusal("input_too_large", source.name, "an envelope is at most 1 MiB", "Split it.")
    for field in (field for record in records_in(source, intake) for field in record.text()):
        where = f"{source.name}, {field.name}"
        if field.name == "plan_id":
            if field.text != plan.plan_id:
                raise Refusal("scope_mismatch", where, "the envelope was made for another plan", "Give that plan.")
        elif looks_like_identifier(field.text):
            cause = "this is shaped like a social security number, phone number or email address"
            raise Refusal("direct_identifier", where, cause, "Remove it and export again.")
        elif not _CODE.fullmatch(field.text):
            raise Refusal("free_text", where, "this is text, and an envelope holds only codes", "Use a code.")
