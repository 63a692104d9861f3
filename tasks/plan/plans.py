"""Whether a plan stays within its engagement and its pack. Only files are read: no host is looked up or reached."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from contextsafe.contracts.approval import PackContents
from contextsafe.contracts.errors import Refusal, inside
from contextsafe.contracts.plan import CompiledPlan, Engagement, Plan, Terms
from contextsafe.contracts.terminology import SYNTHETIC_PREFIX
from contextsafe.tasks.engine.documents import read_document


def compile_plan(
    path: Path, engagement_path: Path, pack: PackContents, as_of: date, checkpoints: Sequence[str]
) -> CompiledPlan:
    engagement, plan = read_document(engagement_path, Engagement), read_document(path, Plan)
    with inside(str(engagement_path)):
        _check_engagement(engagement, as_of)
    with inside(str(path)):
        _check_terms(plan, engagement)
        _check_dates(plan, engagement, pack, as_of)
        _check_scope(plan, pack, checkpoints)
        _check_pin("engagement", "engagement_sha256", plan.engagement_sha256, engagement.digest())
        _check_pin("pack", "compiled_pack_sha256", plan.compiled_pack_sha256, pack.digest())
    return CompiledPlan(as_of=as_of, plan=plan, plan_sha256=plan.digest())


def _check_engagement(engagement: Engagement, as_of: date) -> None:
    if not engagement.valid_from <= as_of <= engagement.review_by:
        cause = f"the engagement runs from {engagement.valid_from} to {engagement.review_by}, and not on {as_of}"
        raise Refusal("engagement_not_current", "", cause, "Renew it.")
    if engagement.cleanup.owner_id != engagement.owners.cleanup_owner_id:
        raise Refusal("owner_mismatch", "cleanup.owner_id", "this is not owners.cleanup_owner_id", "Make them agree.")


def _check_terms(plan: Plan, engagement: Engagement) -> None:
    for term in Terms.model_fields:
        if getattr(plan, term) != getattr(engagement, term):
            raise Refusal("engagement_mismatch", term, "the engagement says otherwise", "Copy this from there.")
    for index, host in enumerate(plan.target_hosts):
        if host not in engagement.allowed_hosts:
            cause = "this host is not one of the engagement's allowed_hosts"
            raise Refusal("host_not_allowed", f"target_hosts[{index}]", cause, "Remove it, or have it allowed.")


def _check_dates(plan: Plan, engagement: Engagement, pack: PackContents, as_of: date) -> None:
    if not plan.valid_from <= as_of <= plan.valid_until:
        cause = f"the plan runs from {plan.valid_from} to {plan.valid_until}, and not on {as_of}"
        raise Refusal("plan_not_current", "", cause, "Renew it.")
    if plan.cleanup.due_on < plan.valid_until:
        cause = "the clean-up is due before the plan ends, so test patients could be left behind"
        raise Refusal("cleanup_too_early", "cleanup.due_on", cause, "End the plan sooner, or move the deadline.")
    if plan.valid_from < engagement.valid_from or plan.valid_until > engagement.review_by:
        raise Refusal("plan_out_of_period", "", "the plan's days go beyond the engagement's", "Shorten the plan.")
    if plan.valid_until > (pack.lifecycle.review_by or date.max):
        raise Refusal("plan_out_of_period", "valid_until", "the pack expires before the plan ends", "Shorten the plan.")


def _check_scope(plan: Plan, pack: PackContents, boundaries: Sequence[str]) -> None:
    if set(plan.checkpoints) != set(boundaries):
        mend = f"List exactly {', '.join(boundaries)}."
        raise Refusal("scope_mismatch", "checkpoints", "these are not the boundaries that are tested", mend)
    mandatory = {SYNTHETIC_PREFIX + part.id: part.mandatory for part in pack.parts if part.kind == "case"}
    planned = set(plan.case_tokens)
    if unknown := sorted(planned - mandatory.keys()):
        raise Refusal(
            "scope_mismatch", "case_tokens", "a token is no case of the pack", f"Remove {', '.join(unknown)}."
        )
    if missing := [token for token in mandatory if mandatory[token] and token not in planned]:
        raise Refusal("scope_mismatch", "case_tokens", "a mandatory case is left out", f"Add {', '.join(missing)}.")


def _check_pin(what: str, field: str, pinned: str, actual: str) -> None:
    if pinned != actual:
        mend = f"If the plan holds for the {what} as it is now, pin {actual}."
        raise Refusal(f"{what}_hash_mismatch", field, f"the {what} is not the one that the plan pins", mend)
