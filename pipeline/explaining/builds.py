"""A pathway's builds, as they are stored. Nothing here runs a step."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from contextsafe.contracts.base import Contract
from contextsafe.contracts.canonical import sha256
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.receipt import Receipt
from contextsafe.tasks.engine.files import read_if_there
from contextsafe.tasks.engine.folder import RECEIPT, BuildFolder
from contextsafe.tasks.engine.workspace import Workspace, build_folder

Document = TypeVar("Document", bound=Contract)


def list_builds(pathway_file: Path) -> list[str]:
    """The labels that have a current receipt. Builds have no clock, so 2027.9 comes before 2027.10."""
    Workspace.open(pathway_file)  # A mistyped path is refused, not reported as having no builds.
    receipts = (pathway_file.parent / "builds").glob(f"*/{RECEIPT}")
    return sorted((receipt.parent.name for receipt in receipts), key=natural_order)


def natural_order(label: str) -> tuple[bool, list[str | int], str]:
    """A baseline comes before the builds that are compared with it."""
    pieces = re.split(r"([0-9]+)", label.casefold())
    parts: list[str | int] = [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]
    return label.casefold() != "baseline", parts, label


@dataclass(frozen=True)
class StoredBuild:
    """`hashes` holds the hash that the run recorded for each of its files."""

    folder: Path
    receipt: Receipt
    hashes: dict[str, str]

    @classmethod
    def open(cls, pathway_file: Path, build: str) -> "StoredBuild":
        folder = BuildFolder(build_folder(pathway_file, build))
        receipt, manifest = folder.receipt(), folder.manifest()
        steps = manifest.steps if manifest else ()
        return cls(folder.path, receipt, {name: sha for step in steps for name, sha in step.outputs.items()})

    def load(self, name: str, model: type[Document]) -> Document:
        content = read_if_there(self.folder / name)
        if content is None or sha256(content) != self.hashes.get(name):
            cause = "this file is missing, or is not the one that the run wrote"
            raise Refusal("artifact_changed", str(self.folder / name), cause, "Run the build again.")
        return model.model_validate_json(content)
