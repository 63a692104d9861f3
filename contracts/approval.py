"""A pack as something that is approved: its parts by hash, its sources, and who declares it fit for use."""

from datetime import date
from typing import Literal

from pydantic import Field

from contextsafe.contracts.base import Contract, Id, Label, Sha256, Text
from contextsafe.contracts.labels import Role, Slug
from contextsafe.contracts.pack import Lifecycle, PackHeader

APPROVER_ROLES = ("clinical", "community", "laboratory")


class Approval(Contract):
    """A declaration, not a signature. It holds only for the content that has this hash."""

    role: Role
    approver_id: Slug
    content_sha256: Sha256
    approved_on: date
    review_by: date
    withdrawn_on: date | None = None


class Approvals(Contract):
    """approvals.toml, in a pack's folder."""

    approvals: tuple[Approval, ...] = ()


class PackSource(Contract):
    source_id: Id
    version: Label
    uri: Text
    sha256: Sha256
    status: Literal["draft", "active", "withdrawn"]
    retrieved_on: date
    reviewed_on: date | None = None
    review_by: date | None = None
    withdrawn_on: date | None = None
    limitations: tuple[Slug, ...] = ()


class Component(Contract):
    """`sha256` is that of the file's canonical JSON, so spacing and line ends do not count."""

    component_id: Id
    path: Text
    sha256: Sha256
    mandatory: bool = True


class Components(Contract):
    cases: tuple[Component, ...] = Field(min_length=1)
    rule_sets: tuple[Component, ...] = Field(min_length=1)


class Compatibility(Contract):
    runner_contract: Literal["contextsafe.runner/0.1"]
    case_schema: Literal["contextsafe.case/0.1.0", "contextsafe.case/1.0.0"]
    rule_set_schema: Literal["contextsafe.rule-set/0.1.0", "contextsafe.rule-set/0.2.0"]


class PackManifest(Contract):
    """A pack in one file, which names its cases and rule sets."""

    schema_version: Literal["contextsafe.pack/1.0.0"]
    pack_id: Id
    version: Label
    compatibility: Compatibility
    lifecycle: Lifecycle
    components: Components
    sources: tuple[PackSource, ...] = ()
    approvals: tuple[Approval, ...] = ()


class PackPart(Contract):
    kind: Literal["case", "rule_set", "rule", "assertion", "lab_table"]
    id: Id
    sha256: Sha256
    mandatory: bool = True
    lifecycle: Lifecycle | None = None


class PackContents(PackHeader):
    """Either shape of pack. `content_sha256` covers all but the approvals."""

    content_sha256: Sha256
    parts: tuple[PackPart, ...]
    sources: tuple[PackSource, ...] = ()
    approvals: tuple[Approval, ...] = ()


class Unsigned(Contract):
    """Checked for completeness and agreement. Nobody has vouched for it."""

    signature_status: Literal["not_verified"] = "not_verified"
    executable: Literal[False] = False
    valid_for_signing: Literal[True] = True


class CompiledPack(Unsigned):
    """A plan pins `compiled_pack_sha256`, which is the hash of `pack` and so is the same on every day."""

    schema_version: Literal["contextsafe.compiled-pack/1.0.0"] = "contextsafe.compiled-pack/1.0.0"
    as_of: date
    pack: PackContents
    compiled_pack_sha256: Sha256
