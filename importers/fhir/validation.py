"""Ask fhir.resources whether a resource is valid. The answer is only counted; nothing is read from a model."""

from functools import cache, lru_cache
from importlib import import_module
from typing import Any

import orjson
from pydantic import TypeAdapter, ValidationError

from contextsafe.importers.fhir.elements import Json

# Leaves that differ on every resend. They are checked alone, so that the rest is validated once per shape.
_LEAVES = {"id": "IdType", "effectiveDateTime": "DateTimeType", "issued": "InstantType"}
_LINKS = ("subject", "basedOn", "specimen", "encounter", "identifier", "meta", "text", "contained")
VARYING = frozenset((*_LEAVES, *_LINKS))


def has_valid_leaves(resource: Json) -> bool:
    try:
        for name, check in _leaf_checks():
            if name in resource:
                check(resource[name])
    except (ValueError, TypeError):
        return False
    return True


def has_valid_shape(shape: Json, *, from_xml: bool) -> bool:
    """`shape` is a Patient or an Observation without its varying elements."""
    quantity = shape.get("valueQuantity")
    if isinstance(quantity, dict) and str(quantity.get("value")).lstrip("-").replace(".", "", 1).isdecimal():
        shape = shape | {"valueQuantity": quantity | {"value": 0}}
    return _is_valid(orjson.dumps(shape), from_xml)


@lru_cache(maxsize=4096)
def _is_valid(shape: bytes, from_xml: bool) -> bool:
    resource = orjson.loads(shape)
    kind = resource["resourceType"]
    try:
        getattr(import_module(f"fhir.resources.R4B.{kind.lower()}"), kind).model_validate(resource)
    except ValidationError as error:
        # XML gives no sign that a single element is a list of one.
        return from_xml and all(fault["type"] == "list_type" for fault in error.errors())
    except Exception:  # The library raises bare KeyError and others on input that it does not expect.
        return False
    return True


@cache
def _leaf_checks() -> list[tuple[str, Any]]:
    types = import_module("fhir.resources.R4B.fhirtypes")
    return [(name, TypeAdapter(getattr(types, kind)).validator.validate_python) for name, kind in _LEAVES.items()]
