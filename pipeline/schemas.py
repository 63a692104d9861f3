"""The published JSON Schemas' files. `make schemas` writes them from the models."""

from pathlib import Path
from typing import Any

from contextsafe import contracts
from contextsafe.contracts.canonical import STRICT_JSON
from contextsafe.contracts.published import DOCUMENTS, generated_schema

FOLDER = Path(contracts.__file__).parent / "schemas"
_BY_FOLDER = {"boundaries": "reading", "mapped": "observation-set", "history": "receipt"}


def schema_name_for(artifact: Path) -> str:
    """The schema of a JSON file in a build's folder."""
    if artifact.name.endswith(".dsse.json") and artifact.parent.name not in ("boundaries", "mapped"):
        return "signatures"
    return _BY_FOLDER.get(artifact.parent.name) or {"rules": "rulebook"}.get(artifact.stem, artifact.stem)


def published_schema(name: str) -> Any:
    return STRICT_JSON.decode((FOLDER / f"{name}.schema.json").read_text(encoding="utf-8"))


if __name__ == "__main__":
    for document in DOCUMENTS:
        (FOLDER / f"{document}.schema.json").write_bytes(generated_schema(document))
