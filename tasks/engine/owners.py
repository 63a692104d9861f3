"""Which of a folder's pathway files a build belongs to. They all write to the one builds folder."""

from contextlib import suppress
from pathlib import Path

from contextsafe.contracts.errors import Refusal
from contextsafe.tasks.engine.documents import read_receipt
from contextsafe.tasks.engine.workspace import Workspace


def owner(home: Path, run_with: str | None, receipt: Path) -> Path | None:
    """The file that the build was run with, unless only another has the pathway's name that is in the receipt.

    That is so after a renaming, and where the manifest names no file. Of several, the one with the usual name owns it.
    """
    ran = home / run_with if run_with and (home / run_with).is_file() else None
    files = sorted(home.glob("*.toml"), key=lambda file: (file != ran, file.name != "pathway.toml", file.name))
    if ran and files in ([], [ran]):
        return ran
    try:
        name = read_receipt(receipt).payload.scope.pathway
    except Refusal:
        return ran
    for file in files:
        with suppress(Refusal):  # Not every TOML file is a pathway.
            if Workspace.open(file).pathway.name == name:
                return file
    return ran
