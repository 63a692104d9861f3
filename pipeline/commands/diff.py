from pathlib import Path

import click

from contextsafe.pipeline.api import diff
from contextsafe.pipeline.console import GATE_FAILED
from contextsafe.pipeline.options import Command, lang_option, pathway_argument
from contextsafe.pipeline.summaries import summarise_diff


@click.command("diff", cls=Command)
@pathway_argument
@click.argument("before")
@click.argument("after")
@lang_option
def command(pathway: Path, before: str, after: str, lang: str) -> int:
    """Compare two builds' receipts. Exits 1 on a regression.

    Example: contextsafe diff pathway.toml 2027.1 2027.2
    """
    comparison = diff(pathway, before, after, lang=lang)
    summarise_diff(comparison)
    return GATE_FAILED if comparison.delta.summary["regressed"] else 0
