"""Put data into its contract, with errors that an analyst can act on."""

import difflib
import json
from collections.abc import Iterator
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from contextsafe.contracts.canonical import RepeatedKeyError
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.text import NUMBER

Model = TypeVar("Model", bound=BaseModel)


def json_refusal(error: Exception, *, with_line: bool = True) -> Refusal:
    if isinstance(error, RepeatedKeyError):
        return Refusal("duplicate_json_key", "", "a JSON object has the same key twice", "Keep one of them.")
    if isinstance(error, RecursionError):
        return Refusal("input_too_deep", "", "the JSON is nested too deeply", "Check that it is the right file.")
    where = f"line {error.lineno}" if with_line and isinstance(error, json.JSONDecodeError) else ""
    mend = "Look for a missing or extra comma, quote or bracket, or export the file again."
    return Refusal("invalid_json", where, "this is not valid JSON, or it is cut short", mend)


def validated(data: object, model: type[Model], where: str, *, name_keys: bool = False) -> Model:
    """Parse data, or refuse with its first problem. Only with `name_keys` does the refusal quote unknown keys."""
    try:
        return model.model_validate(data)
    except Refusal as refusal:
        raise refusal.inside(where) from None
    except ValidationError as error:
        # A misspelt key also makes the right one missing; the misspelling is the better hint.
        first = min(error.errors(include_input=False), key=lambda problem: problem["type"] != "extra_forbidden")
    known = set(_field_names(model, set()))
    place = "".join(
        f"[{part}]" if isinstance(part, int) else f".{part if name_keys or part in known else '?'}"
        for part in first["loc"]
        if part != "[key]"
    ).lstrip(".")
    if first["type"] == "extra_forbidden":
        nearest = nearest_hint(str(first["loc"][-1]), known)
        raise Refusal("unknown_key", place, "this key is not known here", nearest or "Remove it.").inside(where)
    cause, mend = first["msg"].removeprefix("Value error, "), "Correct it and try again."
    if first["type"] == "missing":
        cause = "this key is required"
    elif first["type"].startswith("date_"):
        cause, mend = "this is not a date", "Write it like 2027-01-31."
    elif NUMBER in cause:
        cause = "this is not a number written in plain digits"
    raise Refusal("invalid_document", place, cause.rstrip("."), mend).inside(where)


def nearest_hint(typed: str, known: set[str], cutoff: float = 0.5) -> str:
    matches = difflib.get_close_matches(typed.lower(), sorted(known - {typed}), n=1, cutoff=cutoff)
    return f"Did you mean {matches[0]}?" if matches else ""


def _field_names(annotation: Any, visited: set[type]) -> Iterator[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel) and annotation not in visited:
        visited.add(annotation)
        for name, field in annotation.model_fields.items():
            yield name
            yield from _field_names(field.annotation, visited)
    for argument in get_args(annotation):
        yield from _field_names(argument, visited)
