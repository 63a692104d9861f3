from pathlib import Path

import click

from contextsafe.fixtures.hospital.demo import BUILDS, demo_files
from contextsafe.pipeline.api import diff, run
from contextsafe.pipeline.console import say
from contextsafe.pipeline.options import PATH, Command
from contextsafe.pipeline.outputs import write_new_files
from contextsafe.pipeline.summaries import summarise_diff, summarise_run


@click.command("demo", cls=Command)
@click.argument("folder", type=PATH)
def command(folder: Path) -> None:
    """Run two builds of a simulated hospital in FOLDER, and compare them.

    Example: contextsafe demo demo
    """
    write_new_files(folder, demo_files())
    pathway = folder / "pathway.toml"
    for build in BUILDS:
        say(f"$ contextsafe run {pathway} --build {build}", "cyan")
        summarise_run(run(pathway, build))
        say()
    say(f"$ contextsafe diff {pathway} {' '.join(BUILDS)}", "cyan")
    summarise_diff(diff(pathway, *BUILDS))
