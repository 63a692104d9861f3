from pathlib import Path

import click

from contextsafe.contracts.errors import Refusal
from contextsafe.pipeline.options import Command, output_option, workspace_option
from contextsafe.pipeline.outputs import deliver
from contextsafe.pipeline.upkeep.cleanup import clean_up


@click.command("cleanup", cls=Command)
@workspace_option(required=True)
@click.option("--remove", is_flag=True, help="Delete what is listed. Needs --confirm.")
@click.option("--confirm", is_flag=True, help="Confirm --remove.")
@click.option("--plan-sha256", metavar="HASH", help="Delete nothing unless all is as in the listing with this hash.")
@output_option
def command(workspace: Path, remove: bool, confirm: bool, plan_sha256: str | None, output: Path | None) -> None:
    """List unused cache entries, crash leftovers and expired evidence, and delete them if told to.

    Example: contextsafe cleanup --workspace . --remove --confirm
    """
    if remove and not confirm:
        mend = "Nothing was deleted. Add --confirm."
        raise Refusal("cleanup_not_confirmed", "--remove", "deleting cannot be undone", mend)
    deliver(clean_up(workspace, plan_sha256, remove=remove).to_bytes(), output)
