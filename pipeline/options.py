"""What commands have in common."""

import re
from collections.abc import Callable
from datetime import date, datetime
from pathlib import Path
from typing import Any

import click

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
        ]


class Group(click.Group):
    command_class = Command


def path_option(name: str, help: str, *, required: bool = True, multiple: bool = False) -> Callable[[Any], Any]:
    return click.option(name, type=PATH, required=required, multiple=multiple, help=help)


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
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", written):
        raise ValueError
    return written


checkpoint_option = click.option(
    "--checkpoint",
    required=True,
    metavar="NAME",
    callback=_parsed(_label, "ehr"),
    help="The boundary that it is from.",
)
