from datetime import date
from pathlib import Path

import click

from contextsafe.contracts.pathway import USUAL_BOUNDARIES
from contextsafe.fixtures.starter import starter_files
from contextsafe.pipeline.console import say
from contextsafe.pipeline.options import PATH, Command
from contextsafe.pipeline.outputs import write_new_files
from contextsafe.tasks.engine.files import make_folder
from contextsafe.tasks.engine.workspace import build_folder


@click.command("init", cls=Command)
@click.argument("folder", type=PATH)
@click.option("--build", default="baseline", metavar="LABEL", show_default=True, help="The first build's label.")
def command(folder: Path, build: str) -> None:
    """Start a pathway in FOLDER: pathway.toml, the pack, and empty evidence folders.

    Example: contextsafe init main-lab --build 2027.1
    """
    pathway = folder / "pathway.toml"
    build_folder(pathway, build)
    write_new_files(folder, starter_files(date.today()))
    for boundary in USUAL_BOUNDARIES:
        make_folder(folder / "evidence" / build / boundary)
    say(f"Started {pathway}. Next:")
    say(f"  1. Put your laboratory's units and ranges in {folder / 'pack' / 'lab-table.csv'}.")
    say(f"  2. contextsafe pack emit {pathway} --output {folder / 'send'}")
    say("  3. Send or key in those patients on staging.")
    say(f"  4. Put each system's export in {folder / 'evidence' / build / '<boundary>'}.")
    say(f"  5. contextsafe inspect {pathway} --build {build}")
    say(f"  6. contextsafe run {pathway} --build {build}")
