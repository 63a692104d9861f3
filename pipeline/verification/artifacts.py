"""Check the files of a build's folder against its manifest, SHA256SUMS and the published schemas."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from contextsafe.contracts.build import Manifest
from contextsafe.contracts.canonical import STRICT_JSON, sha256
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.published import DOCUMENTS
from contextsafe.pipeline.schemas import published_schema, schema_name_for
from contextsafe.pipeline.verification.differences import Difference
from contextsafe.tasks.engine.documents import read_receipt
from contextsafe.tasks.engine.files import read_if_there
from contextsafe.tasks.engine.folder import MANIFEST, SIGNATURES, SUMS, checksums
from contextsafe.tasks.engine.store import step_key


def check_hashes(folder: Path, manifest: Manifest) -> Iterator[Difference]:
    for name, sha in manifest.hashes.items():
        path = folder / name
        if "\0" in name or not path.resolve().is_relative_to(folder.resolve()):
            yield Difference("artifact", MANIFEST, "it lists a file outside the build's folder")
        elif (content := read_if_there(path)) is None:
            yield Difference("artifact", name, "the file is missing, or cannot be read")
        elif sha256(content) != sha:
            yield Difference("artifact", name, "the file was changed after the run")
    for step in manifest.steps:
        if step.key != step_key(step.step, step.inputs, manifest.code_sha256):
            yield Difference("artifact", MANIFEST, f"the record of the step {step.step} was changed")
    if read_if_there(folder / SUMS) != checksums(manifest, read_if_there(folder / MANIFEST) or b""):
        yield Difference("artifact", SUMS, f"it is missing, or it or {MANIFEST} was changed after the run")


def check_history(folder: Path) -> Iterator[Difference]:
    """Earlier receipts are named by their hash. One that was found damaged already says so in its name."""
    for path in sorted(folder.glob("history/*.json")):
        if not path.name.startswith((".", "damaged-")) and not path.name.endswith(SIGNATURES):
            try:
                whole = read_receipt(path).payload_sha256 == path.stem
            except Refusal:
                whole = False
            if not whole:
                yield Difference("artifact", f"history/{path.name}", "this earlier receipt was changed")


def check_schemas(folder: Path, but_for: set[str]) -> Iterator[Difference]:
    """The schemas are made from this version's models, so a file that they have just written need not be checked."""
    for pattern in ("*.json", "boundaries/*.json", "mapped/*.json", "diff-*/delta.json"):
        for path in sorted(folder.glob(pattern)):
            name = path.relative_to(folder)
            schema = schema_name_for(name)
            is_open = schema in DOCUMENTS and name.as_posix() not in but_for
            if is_open and (fault := _schema_fault(read_if_there(path) or b"", schema)):
                yield Difference("schema", name.as_posix(), fault)


def _schema_fault(content: bytes, schema: str) -> str | None:
    try:
        error = next(_validator(schema).iter_errors(STRICT_JSON.decode(content.decode())), None)
    except (ValueError, RecursionError):
        return "this is not valid JSON"
    # The error's own message and path could quote evidence. The schema's path cannot.
    rule = "/".join(map(str, error.absolute_schema_path)) if error else None
    return f"it breaks the {schema} schema at {rule}" if error else None


@cache
def _validator(schema: str) -> Any:
    from jsonschema import Draft202012Validator

    return Draft202012Validator(published_schema(schema))
