import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click

from contextsafe.pipeline.console import say, say_bytes, shown
from contextsafe.pipeline.evidence.capture import capture
from contextsafe.pipeline.evidence.export_command import ExportCommand
from contextsafe.pipeline.options import Command, build_option, pathway_argument
from contextsafe.tasks.engine.workspace import Workspace


class _Capture(Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption:
            if "--" in args:
                raise
            # It is most likely the export command's option, and could hold a password.
            raise click.UsageError("there is no such option. Put -- before your export command", ctx) from None


@click.command("capture", cls=_Capture)
@pathway_argument
@build_option
@click.option("--boundary", required=True, metavar="NAME", help="The boundary that the export is from.")
@click.option(
    "--env", "variables", metavar="NAME", multiple=True, help="Pass this environment variable on. No other is passed."
)
@click.option(
    "--timeout",
    "seconds",
    metavar="SECONDS",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=600,
    show_default=True,
    help="End the command after this long.",
)
@click.option(
    "--max-bytes",
    metavar="N",
    type=click.IntRange(1),
    default=1_000_000_000,
    show_default=True,
    help="End the command if it prints more than this.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the capture's record as JSON.")
@click.argument("arguments", metavar="-- COMMAND [ARGS]...", nargs=-1, required=True, type=click.UNPROCESSED)
def command(pathway: Path, build: str, boundary: str, as_json: bool, **export: Any) -> None:
    """Run your export command, and file what it prints as a boundary's evidence.

    The output must hold test patients only. This is no sandbox: the command can do all that you can.

    Example: contextsafe capture pathway.toml --build 2027.1 --boundary ehr -- python export.py
    """
    workspace = Workspace.open(pathway)
    with _stopping_tidily():
        record, path = capture(workspace, build, boundary, ExportCommand(**export))
    if as_json:
        say_bytes(record.to_bytes())
        return
    say(f"Captured {record.size:,} bytes as {shown(path)}")
    if other_files := len(workspace.evidence_files(boundary, build)) - 1:
        say(f"The boundary's other files ({other_files}) still count. Delete any that this one replaces.")


@contextmanager
def _stopping_tidily() -> Iterator[None]:
    """When a scheduler or a closed terminal stops us, the export command must end too, as on Ctrl-C."""
    with ExitStack() as restore:
        for stop in signal.Signals:
            if stop.name in ("SIGTERM", "SIGHUP") and signal.getsignal(stop) != signal.SIG_IGN:
                earlier_handler = signal.signal(stop, signal.default_int_handler)
                restore.callback(signal.signal, stop, earlier_handler)
        yield
