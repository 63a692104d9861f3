from datetime import date
from pathlib import Path
from typing import Any

import click

from contextsafe.fixtures.chart import charts_of
from contextsafe.fixtures.emit import emitted_files
from contextsafe.fixtures.writers.hl7v2 import V2Style
from contextsafe.pipeline.console import say
from contextsafe.pipeline.options import Group, date_option, lang_option, output_option, path_option, pathway_argument
from contextsafe.pipeline.outputs import deliver, write_new_files
from contextsafe.tasks.engine.store import CACHE_FOLDER, Store
from contextsafe.tasks.engine.workspace import Workspace
from contextsafe.tasks.plan.packs import compile_pack
from contextsafe.tasks.rendering.pages import keying_sheet


@click.group("pack", cls=Group)
def command() -> None:
    """The test patients, their lab table and the assertions."""


@command.command()
@pathway_argument
@path_option("--output", "The folder to write to.")
@click.option("--hl7-version", type=click.Choice(["2.9.1", "2.5.1"]), default="2.9.1", show_default=True)
@click.option(
    "--identity",
    type=click.Choice(["gsp", "obx"]),
    default="gsp",
    help="Where identity travels in v2: GSP, GSR and GSC (the default), or OBX.",
)
@lang_option
def emit(pathway: Path, output: Path, hl7_version: Any, identity: Any, lang: str) -> None:
    """Write the pack's patients as v2 messages, a FHIR Bundle and a keying sheet.

    Example: contextsafe pack emit pathway.toml --output send
    """
    workspace = Workspace.open(pathway)
    charts = charts_of(workspace.pack, workspace.pathway.as_of)
    files = emitted_files(charts, workspace.pathway.as_of, V2Style(hl7_version, identity))
    files["keying-sheet.html"] = keying_sheet(charts, lang)
    write_new_files(output, files, Store(pathway.parent / CACHE_FOLDER))
    for name in files:
        say(f"Wrote {output / name}")


@command.command()
@path_option("--pack", "A pack's folder, or a manifest.")
@date_option("--as-of", "The day on which it must be current.", required=True)
@output_option
def validate(pack: Path, as_of: date, output: Path | None) -> None:
    """Check that a pack is whole, current and declared approved, and print it compiled.

    Example: contextsafe pack validate --pack pack --as-of 2027-01-31
    """
    deliver(compile_pack(pack, as_of).to_bytes(), output)
