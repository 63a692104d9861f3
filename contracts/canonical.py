"""JSON and hashing: the one way that this product reads, writes and digests a document."""

import hashlib
import json
from typing import Any, NoReturn

import orjson


class RepeatedKeyError(ValueError):
    """Two readers could take two different values from such an object."""


def canonical_json(data: object) -> bytes:
    return orjson.dumps(data, option=orjson.OPT_SORT_KEYS)


def readable_json(data: object) -> bytes:
    return orjson.dumps(data, option=orjson.OPT_SORT_KEYS | orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest(data: object) -> str:
    return sha256(canonical_json(data))


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) != len(pairs):
        raise RepeatedKeyError
    return result


def _no_constant(_: str) -> NoReturn:
    raise ValueError("NaN and Infinity are not JSON")


# Decimals stay text, so that 4.10 is never rounded or shortened.
STRICT_JSON = json.JSONDecoder(object_pairs_hook=_unique_keys, parse_float=str, parse_constant=_no_constant)
