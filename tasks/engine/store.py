"""The artifact store: objects named by their hash, and for each step's key the objects that it made."""

import os
import sys
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from pydantic import ValidationError

from contextsafe import contracts
from contextsafe.contracts.base import Contract, Sha256
from contextsafe.contracts.canonical import digest, sha256
from contextsafe.importers.streams import Source
from contextsafe.tasks.engine.files import copy_exactly, read_if_there, unchanged, write_atomically

CACHE_FOLDER = ".contextsafe"

_PACKAGES = ("contracts", "importers", "fixtures", "tasks", "pipeline")
_LIBRARIES = (
    *("ahocorasick-rs", "babel", "beautifulsoup4", "defusedxml", "fhir.resources", "fhir-core", "jinja2"),
    *("markupsafe", "orjson", "pydantic", "python-calamine"),
)


class StoredStep(Contract):
    """`made_by` is the run that did the work."""

    key: Sha256
    outputs: dict[str, Sha256]
    made_by: str


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root

    def object_path(self, sha: str) -> Path:
        return self.root / "objects" / sha

    def key_path(self, key: str) -> Path:
        return self.root / "keys" / key

    def get(self, sha: str) -> bytes | None:
        """None if the object is missing or damaged."""
        content = read_if_there(self.object_path(sha))
        return content if content is not None and sha256(content) == sha else None

    def put(self, content: bytes) -> str:
        sha = sha256(content)
        if self.get(sha) is None:
            write_atomically(self.object_path(sha), content)
        return sha

    def get_file(self, sha: str, name: str) -> Source | None:
        """As `get`, for an object that may not fit in memory."""
        return unchanged(self.object_path(sha), name, sha)

    def put_file(self, source: Source) -> None:
        if self.get_file(source.sha256, source.name) is None:
            copy_exactly(source, self.object_path(source.sha256))

    def save(self, key: str, outputs: dict[str, bytes], made_by: str) -> None:
        """The objects go first, so that a key never names one that is not there."""
        stored = StoredStep(
            key=key, outputs={name: self.put(content) for name, content in outputs.items()}, made_by=made_by
        )
        write_atomically(self.key_path(key), stored.to_bytes())

    def recall(self, key: str) -> tuple[StoredStep, dict[str, bytes]] | None:
        """What was saved under this key, unless any of it is missing or damaged."""
        try:
            stored = StoredStep.model_validate_json(read_if_there(self.key_path(key)) or b"")
        except ValidationError:
            return None
        outputs = {name: content for name, sha in stored.outputs.items() if (content := self.get(sha)) is not None}
        return (stored, outputs) if stored.key == key and len(outputs) == len(stored.outputs) > 0 else None

    def forget(self, key: str) -> None:
        self.key_path(key).unlink(missing_ok=True)


def step_key(name: str, inputs: dict[str, str], code_sha256: str) -> str:
    return digest({"step": name, "inputs": inputs, "code": code_sha256})


@cache
def code_digest() -> str:
    """The installed code, its data, and the libraries that shape an artifact."""
    root = Path(contracts.__file__).parent.parent
    files = [
        sha256(Path(folder, name).read_bytes())
        for package in _PACKAGES
        for folder, _, names in os.walk(root / package)
        for name in names
        if not folder.endswith("__pycache__")
    ]
    # The metadata holds the version, and hashing it is quicker than parsing it.
    libraries = [digest(distribution(name).read_text("METADATA")) for name in _LIBRARIES]
    # Python's own library reads CSV, XML and dates.
    return digest({"files": sorted(files), "libraries": libraries, "python": sys.version_info[:2]})
