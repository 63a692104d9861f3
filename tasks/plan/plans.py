"""Whether a plan stays within its engagement and its pack. Only files are read: no host is looked up or reached."""

from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path

from contextsafe.contracts.approval import PackContents
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.plan import CompiledPlan, Engagement, Plan, Terms
from contextsafe.contracts.terminology import SYNTHETIC_PREFIX
from contextsafe.tasks.engine.documents import read_document


def compile_plan(
    path: Path, engagement_path: Path, pack: PackContents, as_of: date, checkpoints: Sequence[str]
) -> CompiledPlan:
    engagement, plan = read_document(engagement_path, Engagement), read_document(path, Plan)
    for refusal in _engagement_objections(engagement, as_of):
        raise refusal.inside(str(engagement_path))
    for refusal in (
        *_term_objections(plan, engagement),
        *_date_objections(plan, engagement, pack, as_of),
        *_scope_objections(plan, pack, checkpoints),
        *_pin_objections(plan, engagement, pack),
    ):
        raise refusal.inside(str(path))
    return CompiledPlan(as_of=as_of, plan=plan, plan_sha256=plan.digest())


def _engagement_objections(engagement: Engagement, as_of: date) -> Iterator[Refusal]:
    if not engagement.valid_from <= as_of <= engagement.review_by:
        cause = f"the engagement runs from {engagement.valid_from} to {engagement.review_by}, and not on {as_of}"
        yield Refusal("engagement_not_current", "", cause, "Renew it.")
    if engagement.cleanup.owner_id != engagement.owners.cleanup_owner_id:
        yield Refusal("owner_mismatch", "cleanup.owner_id", "this is not owners.cleanup_owner_id", "Make them agree.")


def _term_objections(plan: Plan, engagement: Engagement) -> Iterator[Refusal]:
    for term in Terms.model_fields:
        if getattr(plan, term) != getattr(engagement, term):
            yield Refusal("engagement_mismatch", term, "the engagement says otherwise", "Copy this from there.")
    for index, host in enumerate(plan.target_hosts):
        if host not in engagement.allowed_hosts:
            cause = "this host is not one of the engagement's allowed_hosts"
            yield Refusal("host_not_allowed", f"target_hosts[{index}]", cause, "Remove it, or have it allowed.")


def _date_objections(plan: Plan, engagement: Engagement, pack: PackContents, as_of: date) -> Iterator[Refusal]:
    if not plan.valid_from <= as_of <= plan.valid_until:
        cause = f"the plan runs from {plan.valid_from} to {plan.valid_until}, and not on {as_of}"
        yield Refusal("plan_not_current", "", cause, "Renew it.")
    if plan.cleanup.due_on < plan.valid_until:
        cause = "the clean-up is due before the plan ends, so test patients could be left behind"
        yield Refusal("cleanup_too_early", "cleanup.due_on", cause, "End the plan sooner, or move the deadline.")
    if plan.valid_from < engagement.valid_from or plan.valid_until > engagement.review_by:
        yield Refusal("plan_out_of_period", "", "the plan's days go beyond the engagement's", "Shorten the plan.")
    if plan.valid_until > (pack.lifecycle.review_by or date.max):
        yield Refusal("plan_out_of_period", "valid_until", "the pack expires before the plan ends", "Shorten the plan.")


def _scope_objections(plan: Plan, pack: PackContents, checkpoints: Sequence[str]) -> Iterator[Refusal]:
    if set(plan.checkpoints) != set(checkpoints):
        mend = f"List exactly {', '.join(checkpoints)}."
        yield Refusal("scope_mismatch", "checkpoints", "these are not the boundaries that are tested", mend)
    mandatory = {SYNTHETIC_PREFIX + part.id: part.mandatory for part in pack.parts if part.kind == "case"}
    planned = set(plan.case_tokens)
    if unknown := sorted(planned - mandatory.keys()):
        yield Refusal(
            "scope_mismatch", "case_tokens", "a token is no case of the pack", f"Remove {', '.join(unknown)}."
        )
    if missing := [token for token in mandatory if mandatory[token] and token not in planned]:
        yield Refusal("scope_mismatch", "case_tokens", "a mandatory case is left out", f"Add {', '.join(missing)}.")


def _pin_objections(plan: Plan, engagement: Engagement, pack: PackContents) -> Iterator[Refusal]:
    pins = {
        "engagement": ("engagement_sha256", engagement.digest()),
        "pack": ("compiled_pack_sha256", pack.digest()),
    }
    for what, (field, actual) in pins.items():
        if getattr(plan, field) != actual:
            mend = f"If the plan holds for the {what} as it is now, pin {actual}."
            yield Refusal(f"{what}_hash_mismatch", field, f"the {what} is not the one that the plan pins", mend)
