"""What commands print, and their exit codes."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from contextsafe.contracts.errors import Refusal
from contextsafe.tasks.rendering.escaping import one_line

GATE_FAILED, REFUSED, USAGE, INTERRUPTED = 1, 2, 64, 130
MOST_LISTED = 20


class Call:
    """What the event log needs to know of one command line. `warnings` holds codes."""

    def __init__(self) -> None:
        self.command = ""
        self.log_dir: Path | None = None
        self.warnings: set[str] = set()


def option(name: str) -> object:
    """One of the options that every command takes."""
    context = click.get_current_context(silent=True)
    return context.meta.get(name) if context else None


def say(line: str = "", colour: str | None = None, *, bold: bool = False) -> None:
    """Print one line. Whatever it holds stays text, and colour appears only on a terminal."""
    if not option("quiet"):
        styled = (colour or bold) and not option("no_color") and not os.environ.get("NO_COLOR")
        click.echo(click.style(one_line(line), fg=colour, bold=bold) if styled else one_line(line))


def say_bytes(content: bytes) -> None:
    """Print a document: the same bytes on every system."""
    if not option("quiet"):
        click.echo(content, nl=False)


def show_error(refusal: Refusal) -> None:
    if sys.stderr.isatty():
        click.echo(one_line(f"Error: {refusal}"), err=True)
    else:
        from contextsafe.contracts.canonical import canonical_json

        error = {
            "code": refusal.code,
            "path": one_line(refusal.where),
            "message": one_line(refusal.message),
        }
        click.echo(canonical_json({"error": error}), err=True)


def first_few(items: Sequence[str]) -> Sequence[str]:
    more = len(items) - MOST_LISTED
    return [*items[:MOST_LISTED], f"and {more} more"] if more > 0 else items


def shown(path: Path) -> str:
    """A path as the user would type it."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
