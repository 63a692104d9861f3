from pathlib import Path

import click

from contextsafe.pipeline.options import Command, output_option, workspace_option
from contextsafe.pipeline.outputs import deliver
from contextsafe.pipeline.upkeep.diagnostics import diagnose


@click.command("diagnostics", cls=Command)
@workspace_option(required=False)
@output_option
def command(workspace: Path | None, output: Path | None) -> None:
    """Print the versions in use, what this system supports, and how much a workspace holds."""
    deliver(diagnose(workspace).to_bytes(), output)
