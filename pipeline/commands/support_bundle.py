from pathlib import Path

import click

from contextsafe.pipeline.options import Command, output_option, workspace_option
from contextsafe.pipeline.outputs import deliver
from contextsafe.pipeline.upkeep.support import support_bundle


@click.command("support-bundle", cls=Command)
@workspace_option(required=False)
@output_option
def command(workspace: Path | None, output: Path | None) -> None:
    """Print a report to attach to a bug. It has no field that could hold a name, a value or a path.

    Example: contextsafe support-bundle --workspace . --output bundle.json
    """
    deliver(support_bundle(workspace).to_bytes(), output)
