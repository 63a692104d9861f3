from pathlib import Path

import click

from contextsafe.pipeline.api import diff
from contextsafe.pipeline.console import GATE_FAILED, say_bytes
from contextsafe.pipeline.options import Command, lang_option, pathway_argument
from contextsafe.pipeline.summaries import summarise_diff
from contextsafe.tasks.rendering.markdown import delta_markdown


@click.command("diff", cls=Command)
@pathway_argument
@click.argument("before")
@click.argument("after")
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "markdown", "json"]),
    default="text",
    help="What to print. markdown suits a ticket or a pull request.",
)
@lang_option
def command(pathway: Path, before: str, after: str, style: str, lang: str) -> int:
    """Compare two builds' receipts. Exits 1 on a regression.

    Example: contextsafe diff pathway.toml 2027.1 2027.2
    """
    comparison = diff(pathway, before, after, lang=lang)
    if style == "markdown":
        say_bytes(delta_markdown(comparison.delta, before, after, lang))
    elif style == "json":
        say_bytes(comparison.delta.to_bytes())
    else:
        summarise_diff(comparison)
    return GATE_FAILED if comparison.delta.summary["regressed"] else 0
