from importlib.util import find_spec
from pathlib import Path

import click

from contextsafe.contracts.errors import Refusal
from contextsafe.pipeline.answers import Answers
from contextsafe.pipeline.options import Command, pathway_argument
from contextsafe.tasks.engine.workspace import Workspace


@click.command("mcp", cls=Command)
@pathway_argument
@click.option("--show-values", is_flag=True, help="Let the assistant see expected and seen values, and file names.")
def command(pathway: Path, show_values: bool) -> None:
    """Serve a pathway's stored results to an assistant, read-only, over standard input and output."""
    Workspace.open(pathway)
    if find_spec("mcp") is None:
        mend = 'Install ContextSafe with its mcp extra: pip install ".[mcp]" in its folder.'
        raise Refusal("missing_extra", "", "the MCP library is not installed", mend)
    from contextsafe.pipeline.mcp_server import server

    server(Answers(pathway.absolute(), show_values)).run("stdio")
