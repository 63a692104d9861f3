"""The two ways to name a receipt and its review log: by pathway and build, or by file."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

import click

from contextsafe.contracts.errors import Refusal
from contextsafe.pipeline.options import PATH, path_option
from contextsafe.pipeline.outputs import is_same_file
from contextsafe.pipeline.review.log import ReviewLog
from contextsafe.tasks.engine.folder import RECEIPT, BuildFolder
from contextsafe.tasks.engine.workspace import Workspace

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

    def review_log(self) -> ReviewLog:
        if not self.log:
            return self._usual_log()
        # The pathway's own log has its head in the workspace, however it is named. Any other has it alongside.
        with suppress(Refusal, click.UsageError):
            if is_same_file((usual := self._usual_log()).path, self.log):
                return usual
        return ReviewLog(self.log, self.log.parent)

    def _usual_log(self) -> ReviewLog:
        if self.pathway:
            return ReviewLog.of(Workspace.open(self.pathway))
        if self.receipt:
            return ReviewLog.of_receipt(self.receipt)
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
