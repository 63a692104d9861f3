"""What commands have in common."""

import re
from collections.abc import Callable
from datetime import date, datetime
from pathlib import Path
from typing import Any

import click

from contextsafe.contracts.base import LABEL_PATTERN
from contextsafe.pipeline.console import Call

PATH = click.Path(path_type=Path, readable=False)
LANGUAGES = ("en-US", "es-US")


def _remember(context: click.Context, parameter: click.Parameter, value: object) -> None:
    context.meta[parameter.name or ""] = value


class Command(click.Command):
    """A command, with the options that all of them take."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        shared: dict[str, Any] = {"expose_value": False, "callback": _remember, "is_eager": True}
        self.params += [
            click.Option(["--quiet"], is_flag=True, help="Print nothing but errors.", **shared),
            click.Option(["--no-color"], is_flag=True, help="Use no colour.", **shared),
            click.Option(
                ["--log-dir"], type=PATH, metavar="DIR", help="Add a record of this command to the log here.", **shared
            ),
        ]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if any(argument.startswith("--log-dir") for argument in args):
            # Read leniently and first, so that a mistake in the rest of the line is logged too.
            lenient = click.Context(self, resilient_parsing=True, ignore_unknown_options=True)
            folder = self.make_parser(lenient).parse_args(list(args))[0].get("log_dir")
            call = ctx.ensure_object(Call)
            call.command = ctx.command_path.removeprefix(ctx.find_root().command_path).strip()
            call.log_dir = Path(folder) if isinstance(folder, str) else None
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        if log_dir := ctx.meta.get("log_dir"):
            from contextsafe.pipeline.event_log import event_log

            event_log(log_dir, ctx.params.get("output")).check_end()  # Refuse before the work is done, not after.
        return super().invoke(ctx)


class Group(click.Group):
    command_class = Command


def path_option(name: str, help: str, *, required: bool = True, multiple: bool = False) -> Callable[[Any], Any]:
    return click.option(name, type=PATH, required=required, multiple=multiple, help=help)


def workspace_option(*, required: bool) -> Callable[[Any], Any]:
    def folder(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
        if path is None or not path.is_file():
            return path
        if path.suffix.lower() != ".toml":
            raise click.BadParameter("give the folder that holds pathway.toml")
        return path.parent

    help = "The folder that holds pathway.toml."
    return click.option("--workspace", type=PATH, metavar="DIR", required=required, callback=folder, help=help)


def _parsed(
    parse: Callable[[str], object], example: str
) -> Callable[[click.Context, click.Parameter, str | None], object]:
    def callback(context: click.Context, parameter: click.Parameter, value: str | None) -> object:
        try:
            return None if value is None else parse(value)
        except ValueError:
            raise click.BadParameter(f"write it like {example}") from None

    return callback


def date_option(name: str, help: str, *, required: bool = False) -> Callable[[Any], Any]:
    return click.option(
        name, metavar="DATE", callback=_parsed(date.fromisoformat, "2027-01-31"), required=required, help=help
    )


pathway_argument = click.argument("pathway", type=PATH)
build_option = click.option("--build", required=True, metavar="LABEL", help="The build's label, as in evidence/LABEL/.")
output_option = path_option("--output", "Write to this file in place of standard output.", required=False)
lang_option = click.option("--lang", type=click.Choice(LANGUAGES), default="en-US", help="The pages' language.")
since_option = click.option(
    "--since",
    metavar="TIME",
    callback=_parsed(datetime.fromisoformat, "2027-01-31T09:00"),
    help="Leave out v2 messages sent before this time.",
)


def _label(written: str) -> str:
    if not re.fullmatch(LABEL_PATTERN, written):
        raise ValueError
    return written


checkpoint_option = click.option(
    "--checkpoint",
    "boundary",
    required=True,
    metavar="NAME",
    callback=_parsed(_label, "ehr"),
    help="The boundary that it is from.",
)
