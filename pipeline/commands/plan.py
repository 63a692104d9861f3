from datetime import date
from pathlib import Path

import click

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.pathway import USUAL_BOUNDARIES
from contextsafe.pipeline.jobs import plan_of
from contextsafe.pipeline.options import PATH, Group, date_option, output_option, path_option
from contextsafe.pipeline.outputs import deliver
from contextsafe.tasks.engine.workspace import Workspace
from contextsafe.tasks.plan.packs import compile_pack
from contextsafe.tasks.plan.plans import compile_plan


@click.group("plan", cls=Group)
def command() -> None:
    """Where testing is allowed, who answers for it, and when it is cleaned up."""


@command.command()
@click.argument("pathway", type=PATH, required=False)
@path_option("--engagement", "What the organization has allowed.", required=False)
@path_option("--plan", "One round of testing.", required=False)
@path_option("--pack", "An approved pack: a folder or a manifest.", required=False)
@date_option("--as-of", "The day on which all three must be current.")
@output_option
def validate(
    pathway: Path | None,
    engagement: Path | None,
    plan: Path | None,
    pack: Path | None,
    as_of: date | None,
    output: Path | None,
) -> None:
    """Check a plan against its engagement and its pack, and print it compiled. No host is contacted.

    Give all four options, or else PATHWAY to check its plan just as `run` does.
    """
    if pathway and not (engagement or plan or pack or as_of):
        compiled = plan_of(Workspace.open(pathway))
        if compiled is None:
            raise Refusal("no_plan", str(pathway), "this pathway names no plan", "Add the keys plan and engagement.")
    elif engagement and plan and pack and as_of and not pathway:
        compiled = compile_plan(plan, engagement, compile_pack(pack, as_of).pack, as_of, USUAL_BOUNDARIES)
    else:
        raise click.UsageError("give --engagement, --plan, --pack and --as-of, or else only PATHWAY")
    deliver(compiled.to_bytes(), output)
