from pathlib import Path

import click

from contextsafe.pipeline.options import Command, lang_option, output_option, path_option
from contextsafe.pipeline.outputs import deliver
from contextsafe.tasks.engine.documents import read_receipt
from contextsafe.tasks.rendering.pages import receipt_page


@click.command("render", cls=Command)
@path_option("--receipt", "A receipt.json.")
@lang_option
@output_option
def command(receipt: Path, lang: str, output: Path | None) -> None:
    """Make a receipt's page. A receipt that was altered is refused.

    Example: contextsafe render --receipt builds/2027.1/receipt.json --output receipt.html
    """
    deliver(receipt_page(read_receipt(receipt), lang), output)
