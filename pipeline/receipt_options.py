"""The two ways to name a receipt and its review log: by pathway and build, or by file."""

from pathlib import Path
from typing import Any

import click

from contextsafe.pipeline.options import PATH, path_option
from contextsafe.tasks.engine.folder import RECEIPT, BuildFolder
from contextsafe.tasks.engine.workspace import Workspace, build_folder, review_log_for

_HOW = "give PATHWAY and --build, or --receipt"


def receipt_options(command: Any) -> Any:
    command = path_option("--log", "The review log. Default: the pathway's.", required=False)(command)
    command = path_option("--receipt", "A receipt, in place of PATHWAY and --build.", required=False)(command)
    command = click.option("--build", metavar="LABEL", help="The build of PATHWAY.")(command)
    return click.argument("pathway", type=PATH, required=False)(command)


def named_receipt(pathway: Path | None, build: str | None, receipt: Path | None) -> Path:
    if receipt and not build:
        return receipt
    if receipt or not (pathway and build):
        raise click.UsageError(_HOW)
    folder = BuildFolder(build_folder(pathway, build))
    if not (folder.path / RECEIPT).exists():
        Workspace.open(pathway)
        folder.receipt()  # One of these two says why there is none.
    return folder.path / RECEIPT


def named_log(pathway: Path | None, receipt: Path | None, log: Path | None) -> Path:
    if log:
        return log
    if pathway:
        return Workspace.open(pathway).review_log
    if receipt:
        return review_log_for(receipt)
    raise click.UsageError(f"{_HOW}, or --log")
