"""Which of a folder's pathway files a build belongs to. They all write to the one builds folder."""

from contextlib import suppress
from pathlib import Path

from contextsafe.contracts.errors import Refusal
from contextsafe.tasks.engine.documents import read_receipt
from contextsafe.tasks.engine.workspace import Workspace


def owners(home: Path, run_with: str | None, receipt: Path) -> list[Path]:
    """The file that the build was run with.

    If that was renamed, or the manifest does not name it, then each pathway that has the name in the receipt.
    """
    if run_with and (home / run_with).is_file():
        return [home / run_with]
    try:
        name = read_receipt(receipt).payload.scope.pathway
    except Refusal:
        return []
    named = []
    for file in sorted(home.glob("*.toml")):
        with suppress(Refusal):  # Not every TOML file is a pathway.
            if Workspace.open(file).pathway.name == name:
                named.append(file)
    return named
