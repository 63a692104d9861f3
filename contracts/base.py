"""What all contracts have in common."""

from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from contextsafe.contracts.canonical import digest, readable_json

Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
Id = Annotated[str, StringConstraints(pattern=r"^[A-Z][A-Z0-9-]{2,63}$")]
LABEL_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
Label = Annotated[str, StringConstraints(pattern=LABEL_PATTERN)]
Text = Annotated[str, StringConstraints(min_length=1, max_length=1000)]
# For a field that a stored document may lack, so that it is written again with the same hash.
LEFT_OUT_IF_EMPTY = Field(exclude_if=lambda given: not given)


def or_one(*kinds: type) -> BeforeValidator:
    """For a list: one item of these kinds may be written without the brackets."""
    return BeforeValidator(lambda given: [given] if isinstance(given, kinds) else given)


class Contract(BaseModel):
    # defer_build: a command pays only for the models that it uses.
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True, defer_build=True)

    writes_nulls: ClassVar[bool] = False

    def to_data(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=not self.writes_nulls)

    def to_bytes(self) -> bytes:
        return readable_json(self.to_data())

    def digest(self) -> str:
        return digest(self.to_data())
