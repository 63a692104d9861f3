"""Whether a pack may be relied on: its parts are whole, and it and its sources are current and approved."""

from collections import Counter
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

from contextsafe.contracts.approval import (
    APPROVER_ROLES,
    Approval,
    Approvals,
    CompiledPack,
    Component,
    PackContents,
    PackManifest,
    PackPart,
)
from contextsafe.contracts.canonical import digest
from contextsafe.contracts.case import Case
from contextsafe.contracts.documents import validated
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.labels import same_label
from contextsafe.contracts.pack import Lifecycle, Pack
from contextsafe.contracts.rules import RuleSet
from contextsafe.tasks.engine.documents import read_data, read_document
from contextsafe.tasks.engine.pack_folder import APPROVALS, read_pack


def compile_pack(path: Path, as_of: date) -> CompiledPack:
    """Refuse a pack that is not whole, current and approved. `path` is its folder, its pack.toml or a manifest."""
    manifest = None
    if path.is_dir() or path.name.lower() == "pack.toml":
        folder = path if path.is_dir() else path.parent
        pack = describe_folder(folder, read_pack(folder, as_of))
    else:
        manifest = read_document(path, PackManifest)
        pack = _describe_manifest(manifest)
    for refusal in objections(pack, as_of):
        raise refusal.inside(str(path))
    if manifest:
        _check_components(manifest, path)
    return CompiledPack(as_of=as_of, pack=pack, compiled_pack_sha256=pack.digest())


def describe_folder(folder: Path, pack: Pack) -> PackContents:
    """The pack's parts by hash, with the approvals that its folder declares."""
    parts = [PackPart(kind="case", id=case.case_id, sha256=case.digest()) for case in pack.cases]
    parts += [PackPart(kind="rule", id=rule.rule_id, sha256=rule.digest()) for rule in pack.rules]
    parts += [PackPart(kind="lab_table", id="LAB-TABLE", sha256=pack.lab_table.digest())]
    for assertion in pack.assertions:
        lifecycle = Lifecycle(**{name: getattr(assertion, name) for name in Lifecycle.model_fields})
        parts.append(PackPart(kind="assertion", id=assertion.id, sha256=assertion.digest(), lifecycle=lifecycle))
    declared = folder / APPROVALS
    return PackContents(
        **dict(pack.header),
        content_sha256=pack.digest(),
        parts=tuple(parts),
        approvals=read_document(declared, Approvals).approvals if declared.exists() else (),
    )


def _describe_manifest(manifest: PackManifest) -> PackContents:
    parts = []
    for kind, components in (("case", manifest.components.cases), ("rule_set", manifest.components.rule_sets)):
        for file in components:
            parts.append(PackPart(kind=kind, id=file.component_id, sha256=file.sha256, mandatory=file.mandatory))
    return PackContents(
        pack_id=manifest.pack_id,
        version=manifest.version,
        lifecycle=manifest.lifecycle,
        content_sha256=manifest.model_copy(update={"approvals": ()}).digest(),
        parts=tuple(parts),
        sources=manifest.sources,
        approvals=manifest.approvals,
    )


def objections(pack: PackContents, as_of: date) -> Iterator[Refusal]:
    """Every reason why this pack is not an approved one on this day."""
    for part in pack.parts:
        if part.lifecycle:
            yield from _lapse(part.kind, part.id, part.lifecycle, as_of)
    if pack.lifecycle.status == "draft":
        mend = 'Once it has been reviewed, set status = "active" and declare its approvals.'
        lapse = pack.lifecycle.lapse(as_of)
        cause = "the pack is a draft, and so is not approved" + (f"; on {as_of} it is also {lapse}" if lapse else "")
        yield Refusal("pack_not_active", "lifecycle.status", cause, mend)
    yield from _lapse("pack", "lifecycle", pack.lifecycle, as_of)
    for source in pack.sources:
        dates = {"valid_from": source.reviewed_on, "review_by": source.review_by, "withdrawn_on": source.withdrawn_on}
        yield from _lapse("source", source.source_id, Lifecycle(status=source.status, **dates), as_of)
        if source.status == "draft" or not source.reviewed_on:
            mend = "Review it, and give its status and reviewed_on."
            yield Refusal("source_not_active", source.source_id, "this source is a draft, or was never reviewed", mend)
    yield from _approval_objections(pack, as_of)


def _lapse(what: str, where: str, lifecycle: Lifecycle, as_of: date) -> Iterator[Refusal]:
    if lapse := lifecycle.lapse(as_of):
        state = "withdrawn" if lapse == "withdrawn" else "expired or not yet valid"
        yield Refusal(f"{what}_{lapse}", where, f"on {as_of} this {what} is {state}", "Renew it, or replace it.")


def _approval_objections(pack: PackContents, as_of: date) -> Iterator[Refusal]:
    mend = f"Once it is approved as it is now, declare that with content_sha256 {pack.content_sha256}."
    roles_filled: Counter[str] = Counter()
    for role in APPROVER_ROLES:
        declared = [approval for approval in pack.approvals if approval.role == role]
        bound = [approval for approval in declared if approval.content_sha256 == pack.content_sha256]
        current = [approval for approval in bound if not _as_lifecycle(approval).lapse(as_of)]
        roles_filled.update({same_label(approval.approver_id) for approval in current})
        if not declared:
            yield Refusal("approval_missing", "approvals", f"there is no {role} approval", mend)
        elif not bound:
            yield Refusal("approval_mismatch", "approvals", f"the {role} approval is of other content", mend)
        elif not current:
            yield from _lapse("approval", f"approvals, {role}", _as_lifecycle(bound[-1]), as_of)
    if any(roles > 1 for roles in roles_filled.values()):
        yield Refusal("approval_conflict", "approvals", "one approver fills two roles", "Each role needs its own.")


def _as_lifecycle(approval: Approval) -> Lifecycle:
    return Lifecycle(valid_from=approval.approved_on, review_by=approval.review_by, withdrawn_on=approval.withdrawn_on)


def _check_components(manifest: PackManifest, path: Path) -> None:
    def conflict(where: str, cause: str) -> Refusal:
        return Refusal("pack_conflict", f"{path}, {where}", cause, "Correct the pack.")

    components, fits = manifest.components, manifest.compatibility
    ids = [component.component_id for component in (*components.cases, *components.rule_sets)]
    for component in components.cases:
        case = validated(_component_data(component, path), Case, component.path)
        if (case.case_id, case.schema_version) != (component.component_id, fits.case_schema):
            raise conflict(component.component_id, "the file has another case_id, or another schema than case_schema")
    cases = {component.component_id for component in components.cases}
    for component in components.rule_sets:
        rule_set = validated(_component_data(component, path), RuleSet, component.path)
        ids += [rule.rule_id for rule in rule_set.rules]
        if rule_set.schema_version != fits.rule_set_schema:
            raise conflict(component.component_id, "the file has another schema than rule_set_schema")
        if any(rule.case_id not in cases for rule in rule_set.rules):
            raise conflict(component.component_id, "a rule is about a case that the pack does not have")
    for used_id, count in Counter(ids).items():
        if count > 1:
            raise conflict(used_id, "this id is used twice")


def _component_data(component: Component, manifest: Path) -> Any:
    where, folder = f"{manifest}, {component.component_id}", manifest.parent.resolve()
    path = folder / component.path.replace("\\", "/")
    if "\0" in component.path or path.resolve() != path or not path.is_relative_to(folder):
        cause = "a component's path leaves the pack's folder, or goes through a link"
        raise Refusal("component_path_escape", where, cause, "Put the file itself beside or below the manifest.")
    data = read_data(path)
    try:
        actual = digest(data)
    except TypeError:  # JSON can hold a number or a character that has no canonical form.
        raise Refusal("invalid_document", str(path), "this is no case or rule set", "Check the file.") from None
    if actual != component.sha256:
        mend = f"Restore the file. If the change is meant, pin {actual} and have the pack approved again."
        raise Refusal("component_hash_mismatch", where, "the file is not the one that the pack pins", mend)
    return data
