"""The published JSON Schemas' files. `make schemas` writes them from the models."""

from pathlib import Path
from typing import Any

from contextsafe import contracts
from contextsafe.contracts.canonical import STRICT_JSON
from contextsafe.contracts.published import DOCUMENTS, generated_schema

FOLDER = Path(contracts.__file__).parent / "schemas"


def published_schema(name: str) -> Any:
    return STRICT_JSON.decode((FOLDER / f"{name}.schema.json").read_text(encoding="utf-8"))


if __name__ == "__main__":
    for document in DOCUMENTS:
        (FOLDER / f"{document}.schema.json").write_bytes(generated_schema(document))
