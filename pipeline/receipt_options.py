"""The two ways to name a receipt and its review log: by pathway and build, or by file."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

import click

from contextsafe.pipeline.options import PATH, path_option
from contextsafe.tasks.engine.folder import RECEIPT, BuildFolder
from contextsafe.tasks.engine.workspace import Workspace, review_log_for

_HOW = "give PATHWAY and --build, or --receipt"


class ReceiptOptions(NamedTuple):
    pathway: Path | None
    build: str | None
    receipt: Path | None = None
    log: Path | None = None

    def receipt_path(self) -> Path:
        if self.receipt and not self.build:
            return self.receipt
        if self.receipt or not (self.pathway and self.build):
            raise click.UsageError(_HOW)
        folder = BuildFolder.of(self.pathway, self.build)
        if not (folder.path / RECEIPT).exists():
            Workspace.open(self.pathway)
            folder.receipt()  # This line or the one before raises, with the reason why there is no receipt.
        return folder.path / RECEIPT

    def log_path(self) -> Path:
        if self.log:
            return self.log
        if self.pathway:
            return Workspace.open(self.pathway).review_log
        if self.receipt:
            return review_log_for(self.receipt)
        raise click.UsageError(f"{_HOW}, or --log")


def receipt_options(command: Callable[..., object]) -> Any:
    """Add PATHWAY, --build, --receipt and --log to a command, which gets them as its first argument."""

    @click.argument("pathway", type=PATH, required=False)
    @click.option("--build", metavar="LABEL", help="The build of PATHWAY.")
    @path_option("--receipt", "A receipt, in place of PATHWAY and --build.", required=False)
    @path_option("--log", "The review log. Default: the pathway's.", required=False)
    @wraps(command)
    def call(pathway: Path | None, build: str | None, receipt: Path | None, log: Path | None, **others: Any) -> object:
        return command(ReceiptOptions(pathway, build, receipt, log), **others)

    return call
