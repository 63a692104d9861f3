from pathlib import Path

import click

from contextsafe.contracts.documents import nearest_hint
from contextsafe.fixtures import PACK_FOLDER
from contextsafe.fixtures.hospital.demo import AS_OF, FEEDS, boundaries_for, builds_for, demo_files, usual_boundary
from contextsafe.fixtures.hospital.faults import FAULTS, GATE_FAULTS
from contextsafe.fixtures.hospital.simulator import Injection
from contextsafe.pipeline.api import diff, run
from contextsafe.pipeline.console import say
from contextsafe.pipeline.options import PATH, Command
from contextsafe.pipeline.outputs import write_new_files
from contextsafe.pipeline.summaries import summarise_diff, summarise_run
from contextsafe.tasks.engine.pack_folder import read_pack


@click.command("demo", cls=Command)
@click.argument("folder", type=PATH, default="demo")
@click.option("--fault", metavar="ID", help="Give the second build this fault, and no other.")
@click.option(
    "--at",
    type=click.Choice(list(FEEDS), case_sensitive=False),
    help="The boundary where the fault begins. By default, the first that can show it, or lis_return for a result.",
)
@click.option("--list-faults", is_flag=True, help="List the faults, and write nothing.")
def command(folder: Path, fault: str | None, at: str | None, list_faults: bool) -> None:
    """Run two builds of a simulated hospital in FOLDER (by default, demo), and compare them.

    Example: contextsafe demo demo --fault F-007 --at interface
    """
    if list_faults:
        _list_faults()
        return
    if at and not fault:
        raise click.UsageError("--at needs a --fault")
    injection = _injection(fault, at) if fault else None
    write_new_files(folder, demo_files(read_pack(PACK_FOLDER, AS_OF), injection))
    if injection:
        say(f"Injected at {injection.at}: {injection.fault.id}, {injection.fault.title}", bold=True)
    pathway, builds = folder / "pathway.toml", builds_for(injection)
    for build in builds:
        say(f"$ contextsafe run {pathway} --build {build}", "cyan")
        summarise_run(run(pathway, build))
        say()
    say(f"$ contextsafe diff {pathway} {' '.join(builds)}", "cyan")
    summarise_diff(diff(pathway, *builds))


def _injection(typed: str, at: str | None) -> Injection:
    fault_id = typed.strip().capitalize()
    if fault_id in GATE_FAULTS:
        raise click.UsageError(f"{fault_id} is not a fault in an export, and is stopped by a gate")
    if fault_id not in FAULTS:
        hint = nearest_hint(fault_id, set(FAULTS))
        raise click.UsageError(f"there is no fault {typed}. {hint} --list-faults shows them all")
    usable = boundaries_for(FAULTS[fault_id])
    if at and at not in usable:
        raise click.UsageError(f"the demo's {at} export cannot show {fault_id}. Use --at {' or '.join(usable)}")
    return Injection(FAULTS[fault_id], at or usual_boundary(FAULTS[fault_id]))


def _list_faults() -> None:
    width = max(len(fault.title) for fault in FAULTS.values())
    say(f"{'Id':7} {'Fault':{width}}  Can begin at", bold=True)
    for fault in FAULTS.values():
        usable = boundaries_for(fault)
        say(f"{fault.id:7} {fault.title:{width}}  {'any boundary' if usable == list(FEEDS) else ', '.join(usable)}")
    say()
    say("Stopped by a gate, and not injected", bold=True)
    for fault_id, (title, gate) in GATE_FAULTS.items():
        say(f"{fault_id:7} {title}: {gate}")
