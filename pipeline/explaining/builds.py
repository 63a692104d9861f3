"""A pathway's builds, as they are stored. Nothing here runs a step."""

import re
from pathlib import Path

from contextsafe.tasks.engine.folder import RECEIPT, BuildFolder
from contextsafe.tasks.engine.workspace import Workspace


def list_builds(pathway_file: Path) -> list[str]:
    """Its labels that have a current receipt. Builds have no clock, so 2027.9 comes before 2027.10."""
    Workspace.open(pathway_file)  # A mistyped path is refused, not reported as having no builds.
    receipts = (pathway_file.parent / "builds").glob(f"*/{RECEIPT}")
    own = [receipt.parent.name for receipt in receipts if not BuildFolder(receipt.parent).other_owner(pathway_file)]
    return sorted(own, key=natural_order)


def natural_order(label: str) -> tuple[bool, list[str | int], str]:
    """A baseline comes before the builds that are compared with it."""
    pieces = re.split(r"([0-9]+)", label.casefold())
    parts: list[str | int] = [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]
    return label.casefold() != "baseline", parts, label
