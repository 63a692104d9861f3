from pathlib import Path

import click

from contextsafe.contracts.canonical import readable_json, sha256
from contextsafe.fixtures import REFERENCE_FOLDER, files_in
from contextsafe.pipeline.console import say_bytes
from contextsafe.pipeline.options import PATH, Group
from contextsafe.pipeline.outputs import write_new_files


@click.group("fixtures", cls=Group)
def command() -> None:
    """Small inputs for trying the single-step commands."""


@command.command()
@click.option("--directory", "--output", type=PATH, default="fixtures/reference", show_default=True, help="Where to.")
def export(directory: Path) -> None:
    """Copy the reference inputs to a folder."""
    files = files_in(REFERENCE_FOLDER)
    write_new_files(directory, files)
    say_bytes(readable_json({"files": {name: sha256(content) for name, content in files.items()}}))
