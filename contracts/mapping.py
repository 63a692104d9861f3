"""A mapping profile: local tokens, bound to canonical values."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

from contextsafe.contracts.base import Contract, Label, Sha256, Text
from contextsafe.contracts.values import Concept

# People leave the quotes off a code that is a number.
Code = Annotated[Text, BeforeValidator(lambda given: str(given) if type(given) is int else given)]


class RowSource(Contract):
    """Without a `carrier`, the row binds the token wherever the concept is read."""

    concept: Concept
    carrier: Text | None = None
    token: Code


class Binding(Contract):
    """The facets that a row sets."""

    status: Literal["specified", "declined", "unknown", "absent"] | None = None
    value: Code | None = None
    code_system: Text | None = None
    use: Literal["usual"] | None = None
    context: Text | None = None
    source: Text | None = None
    support: Code | None = None
    test: Code | None = None
    analyte: Code | None = None
    unit: Text | None = None
    flag: Text | None = None


class RowTarget(Contract):
    concept: Concept
    value: Binding | Code


class MappingRow(Contract):
    source: RowSource
    target: RowTarget


class Review(Contract):
    """A profile cannot vouch for itself."""

    status: Literal["not_reviewed"] = "not_reviewed"
    reviewed_by: None = None
    reviewed_at: None = None


class MappingProfile(Contract):
    schema_version: Literal["contextsafe.mapping-profile/1.0.0"] = "contextsafe.mapping-profile/1.0.0"
    profile_id: Label | None = None
    version: Label = "1"
    format: Label | None = None
    review: Review | None = None
    rows: tuple[MappingRow, ...]


class CompiledProfile(Contract):
    schema_version: Literal["contextsafe.compiled-mapping/1.0.0"] = "contextsafe.compiled-mapping/1.0.0"
    profile: MappingProfile
    profile_sha256: Sha256
    signature_status: Literal["not_verified"] = "not_verified"
