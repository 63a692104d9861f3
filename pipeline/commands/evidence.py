from datetime import date
from pathlib import Path

import click

from contextsafe.contracts.canonical import readable_json
from contextsafe.contracts.evidence import KeptBuild
from contextsafe.pipeline.commands import preflight
from contextsafe.pipeline.console import GATE_FAILED, say, say_bytes, shown
from contextsafe.pipeline.evidence.keep import export, keep, state_of
from contextsafe.pipeline.evidence.kept import KeptEvidence
from contextsafe.pipeline.options import Group, build_option, date_option, path_option, pathway_argument
from contextsafe.tasks.engine.workspace import Workspace


@click.group("evidence", cls=Group)
def command() -> None:
    """Keep a build's evidence after its exports are gone, or check a file before it is used."""


command.add_command(preflight.command)
id_option = click.option("--id", "kept_id", metavar="ID", help="Which kept copy of the build, from `evidence list`.")


@command.command("keep")
@pathway_argument
@build_option
@date_option("--expires", "The last day on which the copies can be used. Default: no end.")
@id_option
def keep_build(pathway: Path, build: str, expires: date | None, kept_id: str | None) -> None:
    """Copy a build's exports into the private store. They must hold test patients only.

    Example: contextsafe evidence keep pathway.toml --build 2027.1 --expires 2030-01-31
    """
    kept = keep(Workspace.open(pathway), build, expires, kept_id)
    if kept.has_expired(date.today()):
        say(f"{kept.expires} has passed: these copies cannot be used, and cleanup will delete them.", "yellow")
    else:
        say(f"Kept build {build}: {_extent(kept)}")
    for other in KeptEvidence(pathway.parent).builds():
        if other.build == build and other.id != kept.id and not other.has_expired(date.today()):
            say(
                f"Other evidence of this build is still kept: {_extent(other)}. To change its date, add --id {other.id}"
            )


@command.command("list")
@pathway_argument
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with each file's name and hash.")
def list_builds(pathway: Path, as_json: bool) -> int:
    """List what is kept, and rehash it. Exits 1 if any of it is damaged."""
    evidence = KeptEvidence(Workspace.open(pathway).file.parent)
    states = [(kept, state_of(evidence, kept)) for kept in evidence.builds()]
    damaged = [path for path, kept in evidence.records().items() if kept is None]
    if as_json:
        builds = [kept.to_data() | {"id": kept.id, "state": state} for kept, state in states]
        say_bytes(readable_json({"builds": builds, "damaged_records": len(damaged)}))
    else:
        for kept, state in states:
            say(f"{kept.build}  {state}  {_extent(kept)}  (id {kept.id})", "red" if state == "damaged" else None)
        for path in damaged:
            say(f"{shown(path)} is damaged. Restore it from a backup, or keep its build again.", "red")
        if not states and not damaged:
            say("No evidence is kept.")
    return GATE_FAILED if damaged or any(state == "damaged" for _, state in states) else 0


@command.command("export")
@pathway_argument
@build_option
@path_option("--output", "The folder to write to. Each boundary gets a folder in it.")
@id_option
def export_build(pathway: Path, build: str, output: Path, kept_id: str | None) -> None:
    """Write out the exact bytes that were kept, after rehashing them."""
    for path in export(Workspace.open(pathway).file, build, output, kept_id):
        say(shown(path))


def _extent(kept: KeptBuild) -> str:
    files = "1 file" if len(kept.files) == 1 else f"{len(kept.files)} files"
    size = sum(file.size for file in kept.files.values())
    expiry = f"until {kept.expires}" if kept.expires else "no expiry"
    return f"{files}, {size:,} bytes, {expiry}"
