"""An in-toto Statement about a receipt, the DSSE envelope that carries it, and the file that says whom to trust."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from contextsafe.contracts.base import Contract, Sha256, Text, or_one
from contextsafe.contracts.divergence import FindingId
from contextsafe.contracts.labels import Role
from contextsafe.contracts.outcomes import Status
from contextsafe.contracts.receipt import Verdict

PAYLOAD_TYPE = "application/vnd.in-toto+json"
ROLE_TYPE = "application/vnd.contextsafe.role+json"


class LogHead(Contract):
    events: int = Field(ge=0)
    head_sha256: Sha256


class Release(Contract):
    """What a signer puts their key to. `accepted` and `unowned` are as of the pinned head of the review log."""

    payload_sha256: Sha256
    verdict: Verdict
    summary: dict[Status, int]
    review_log: LogHead
    accepted: dict[FindingId, date]
    unowned: tuple[FindingId, ...]


class Resource(Contract):
    name: Text
    hashes: dict[Literal["sha256"], Sha256] = Field(alias="digest")


class Statement(Contract):
    kind: Literal["https://in-toto.io/Statement/v1"] = Field("https://in-toto.io/Statement/v1", alias="_type")
    subject: tuple[Resource]
    predicate_type: Literal["urn:contextsafe:release:v1"] = Field("urn:contextsafe:release:v1", alias="predicateType")
    predicate: Release


class Signature(Contract):
    """`keyid` and `sig` are DSSE's. Its signers share one payload, so each signs their own role in `role_sig`."""

    keyid: Text
    sig: Text
    role: Role
    role_sig: Text


class DsseEnvelope(Contract):
    payload_type: Literal["application/vnd.in-toto+json"] = Field(alias="payloadType")
    payload: str
    signatures: tuple[Signature, ...]


class TrustedKey(Contract):
    """`public_key` is a .pub file, relative to the trust file, or that file's text."""

    public_key: Text
    roles: Annotated[tuple[Role, ...], or_one(str, dict)] = Field(min_length=1)
    valid_from: date | None = None
    valid_until: date | None = None
    revoked: bool = False

    @model_validator(mode="after")
    def _days_are_in_order(self) -> Self:
        if (self.valid_from or date.min) > (self.valid_until or date.max):
            raise ValueError("valid_from is after valid_until")
        return self


class Trust(Contract):
    required_roles: Annotated[tuple[Role, ...], or_one(str, dict)]
    require_owners: bool = False
    keys: Annotated[tuple[TrustedKey, ...], or_one(str, dict)]

    @model_validator(mode="after")
    def _requires_someone(self) -> Self:
        if not self.required_roles or len(set(self.required_roles)) < len(self.required_roles):
            raise ValueError("required_roles must list at least one role, and each only once")
        return self
