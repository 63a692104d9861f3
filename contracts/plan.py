"""An engagement says where testing is allowed and who answers for it. A plan is one round of testing within it."""

import re
from datetime import date
from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, Field

from contextsafe.contracts.approval import Unsigned
from contextsafe.contracts.base import Contract, Id, Label, Sha256, Text
from contextsafe.contracts.labels import Slug, shaped
from contextsafe.contracts.readings import Count

Item = TypeVar("Item")

_HOST_LABEL = re.compile(r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?")
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")


def _host_name(host: str) -> str:
    labels = host.split(".")
    if len(host) > 253 or not all(map(_HOST_LABEL.fullmatch, labels)):
        raise ValueError("a host is one exact name in lower case, with no scheme, port, path or wildcard")
    # 0x7f.1 and 2130706433 are addresses too.
    if _NUMBER.fullmatch(labels[-1]):
        raise ValueError("this is a numeric address, and a host must be given by name")
    return host


def _each_once(items: tuple[Item, ...]) -> tuple[Item, ...]:
    if not items or len(set(items)) < len(items):
        raise ValueError("list at least one, and each only once")
    return items


def _attested(given: bool) -> bool:
    if not given:
        raise ValueError("this must be true, because synthetic patients never belong in production")
    return given


Listed = Annotated[tuple[Item, ...], AfterValidator(_each_once)]
Host = Annotated[str, AfterValidator(_host_name)]
CaseToken = Annotated[str, shaped(r"CSYN-[A-Z][A-Z0-9-]{2,63}", "a case token is CSYN- and then a case's id")]
Attested = Annotated[bool, Field(strict=True, json_schema_extra={"const": True}), AfterValidator(_attested)]


class Environment(Contract):
    classification: Literal["sandbox", "staging", "test"]
    name: Slug
    non_production_attested: Attested
    production_access_prohibited: Attested


class Namespace(Contract):
    system: Literal["urn:contextsafe:synthetic"]
    value_prefix: Literal["CSYN-"]


class Owners(Contract):
    technical_owner_id: Slug
    clinical_owner_id: Slug
    privacy_owner_id: Slug
    cleanup_owner_id: Slug


class Cleanup(Contract):
    """Who takes the synthetic patients out of which systems, and by when."""

    owner_id: Slug
    system_ids: Listed[Id]
    due_on: date


class Terms(Contract):
    """What a plan must repeat from its engagement."""

    engagement_id: Id
    environment: Environment
    synthetic_namespace: Namespace
    owners: Owners
    cleanup: Cleanup


class Engagement(Terms):
    schema_version: Literal["contextsafe.engagement/1.0.0"]
    partner_profile_id: Id
    allowed_hosts: Listed[Host]
    valid_from: date
    review_by: date


class Plan(Terms):
    schema_version: Literal["contextsafe.plan/1.0.0"]
    plan_id: Id
    engagement_sha256: Sha256
    compiled_pack_sha256: Sha256
    target_hosts: Listed[Host]
    checkpoints: Listed[Label]
    case_tokens: Listed[CaseToken]
    valid_from: date
    valid_until: date


class CompiledPlan(Unsigned):
    schema_version: Literal["contextsafe.compiled-plan/1.0.0"] = "contextsafe.compiled-plan/1.0.0"
    as_of: date
    plan: Plan
    plan_sha256: Sha256


class Preflight(Contract):
    """A source that would be accepted: hashes and counts, and nothing that it says."""

    schema_version: Literal["contextsafe.preflight/1.0.0"] = "contextsafe.preflight/1.0.0"
    status: Literal["accepted"] = "accepted"
    persisted: Literal[False] = False
    source_sha256: Sha256
    size: int
    formats: tuple[Text, ...]
    checkpoint: Label
    case_ids: tuple[Id, ...]
    counts: dict[Count, int]
    plan_id: Id | None = None
    plan_sha256: Sha256 | None = None
