"""Read a JSON or TOML file into its contract."""

import re
import tomllib
from pathlib import Path
from typing import Any

from contextsafe.contracts.canonical import STRICT_JSON, digest
from contextsafe.contracts.documents import Model, json_refusal, validated
from contextsafe.contracts.errors import Refusal, inside, unreadable
from contextsafe.contracts.glossary import Glossary
from contextsafe.contracts.mapping import MappingProfile
from contextsafe.contracts.mapping_checks import check_profile
from contextsafe.contracts.receipt import LIMITATIONS, Receipt
from contextsafe.contracts.text import to_text

MAX_DOCUMENT_BYTES = 512 << 20


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_DOCUMENT_BYTES:
            raise Refusal("input_too_large", str(path), "the file is over 512 MB", "Check the file's name.")
        return path.read_bytes()
    except OSError as error:
        raise unreadable(str(path), error) from None


def read_data(path: Path) -> Any:
    """The parsed file: TOML if its name ends in .toml, and else JSON."""
    text = to_text(read_bytes(path))
    with inside(str(path)):
        try:
            return _parse_toml(text) if path.suffix.lower() == ".toml" else STRICT_JSON.decode(text)
        except (ValueError, RecursionError) as error:
            raise json_refusal(error) from None


def read_document(path: Path, model: type[Model]) -> Model:
    # The keys of a TOML file are the user's own settings. JSON may be evidence given by mistake.
    return validated(read_data(path), model, str(path), name_keys=path.suffix.lower() == ".toml")


def _parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text.replace("\u00a0", " "))  # Lines copied from a web page have no-break spaces.
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at (line \d+)", str(error))
        mend = (
            "Put text in straight double quotes, use / in paths, write dates like 2027-01-31, "
            "and give each key and table only once."
        )
        cause = str(error).rpartition(" (at ")[0]
        raise Refusal("invalid_toml", line[1] if line else "", f"this is not valid TOML ({cause})", mend) from None


def read_profile(path: Path, glossary: Glossary) -> MappingProfile:
    """A mapping profile, refused if it could hide a fault."""
    profile = read_document(path, MappingProfile)
    with inside(str(path)):
        check_profile(profile, glossary)
    return profile


def read_receipt(path: Path) -> Receipt:
    """A stored receipt, refused unless its hash covers its payload and its limitations are whole."""
    data = read_data(path)
    receipt = validated(data, Receipt, str(path))
    mend = "Use the receipt as it was written, or run the build again."
    if receipt.payload.limitations != LIMITATIONS:
        raise Refusal("limitations_altered", str(path), "the receipt's limitations were changed", mend)
    if digest(data["payload"]) != receipt.payload_sha256:
        raise Refusal("payload_hash_mismatch", str(path), "the receipt was changed after it was written", mend)
    return receipt
