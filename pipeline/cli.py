"""The `contextsafe` command: the table of commands, and the one place where errors are shown."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

import click

from contextsafe.contracts import VERSION
from contextsafe.contracts.errors import Refusal
from contextsafe.pipeline.console import INTERRUPTED, REFUSED, USAGE, Call, show_error

# Each name is a module in commands/ with a `command`. It is imported only when used.
SECTIONS = {
    "Start": {
        "demo": "Run two builds of a simulated hospital, and their diff.",
        "tutorial": "Write the tutorial's site: exports to set a pathway up for.",
        "init": "Start a pathway: settings, a pack and evidence folders.",
        "pack": "Emit the test patients, or validate their pack.",
        "selftest": "Show that this pathway's checks catch planted faults.",
    },
    "Check a build": {
        "capture": "Run your export command, and file its output as evidence.",
        "inspect": "Show what a build's exports hold, and suggest settings.",
        "run": "Check a build's exports, and write its receipt.",
        "explain": "Show what was expected and seen, with file and field.",
        "diff": "Compare two builds.",
        "history": "Follow the findings across builds.",
        "mcp": "Let an assistant read a pathway's results.",
    },
    "Review and sign": {
        "finding": "Review findings, and list the decisions.",
        "verify": "Check that a build's receipt follows from its evidence.",
        "receipt": "Diff, sign or verify receipts.",
        "key": "Make a signing key.",
        "plan": "Validate a test plan.",
    },
    "Look after a workspace": {
        "evidence": "Keep, list, export or preflight evidence.",
        "cleanup": "List what can be deleted, and delete it if told to.",
        "diagnostics": "Report what this installation can do.",
        "support-bundle": "Write a report for a bug, with no text, value or path in it.",
        "events": "Summarize the log that --log-dir keeps.",
    },
    "One step at a time": {
        "fixtures": "Export the reference inputs.",
        "import": "Read one file into an observation set.",
        "mapping": "Check a mapping profile.",
        "validate": "Check a case, observations and rules.",
        "evaluate": "Judge observations by rules, and print a receipt.",
        "render": "Make a receipt's page.",
    },
}
COMMANDS = {name: summary for section in SECTIONS.values() for name, summary in section.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            return None
        module = "import_" if name == "import" else name.replace("-", "_")
        command: click.Command = import_module(f"contextsafe.pipeline.commands.{module}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not args[0].startswith("-"):
            from difflib import get_close_matches

            nearest = get_close_matches(args[0].lower(), COMMANDS, n=1)
            ctx.fail(f"there is no such command. Did you mean {nearest[0]}?" if nearest else "there is no such command")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in commands.items()])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(VERSION, message="contextsafe %(version)s")
def cli() -> None:
    """Find where transgender and nonbinary patients' data is lost between hospital systems.

    To see it work: contextsafe demo demo
    """


def invoke(arguments: Sequence[str]) -> int:
    """Run a command line and give its exit code."""
    call = Call()
    code, refusal = _attempt(arguments, call)
    if call.log_dir is not None:
        from contextsafe.pipeline.event_log import record

        try:
            record(call.log_dir, call, code, refusal)
        except Exception as error:
            if refusal is None:  # The command's own error comes first.
                code, refusal = _explained(error)
    if refusal:
        show_error(refusal)
    return code


def _attempt(arguments: Sequence[str], call: Call) -> tuple[int, Refusal | None]:
    try:
        code = cli.main(list(arguments), "contextsafe", standalone_mode=False, windows_expand_args=False, obj=call)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        return USAGE, None
    except Exception as error:
        return _explained(error)
    return code if isinstance(code, int) else 0, None


def _explained(error: Exception) -> tuple[int, Refusal]:
    if isinstance(error, Refusal):
        return REFUSED, error
    if isinstance(error, click.ClickException):
        where = error.ctx.command_path if isinstance(error, click.UsageError) and error.ctx else "contextsafe"
        # The mend starts at any question that click asks, so that no full stop follows its question mark.
        cause, asks, question = error.format_message().partition(" Did you mean")
        mend = f"{asks}{question} See `{where} --help`.".lstrip()
        return USAGE, Refusal("usage_error", where, cause.rstrip("."), mend)
    if isinstance(error, click.Abort):
        mend = "Finished steps are kept; run it again to go on."
        return INTERRUPTED, Refusal("interrupted", "", "stopped by Ctrl-C", mend)
    if isinstance(error, OSError):
        cause = f"the system refused ({error.strerror})"
        return REFUSED, Refusal("io_error", str(error.filename or ""), cause, "Check permissions and disk space.")
    # An exception's own text can quote evidence, so only its type is shown.
    cause = f"ContextSafe failed unexpectedly ({type(error).__name__})"
    return REFUSED, Refusal("internal_error", "", cause, "Please report it, with the command that you ran.")


def main() -> None:
    # A run builds many long-lived objects and few cycles, so collecting often only costs time.
    gc.set_threshold(200_000, 50, 50)
    # Whatever pydantic plugin is installed would be shown the evidence.
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # A Windows pipe may not have every letter.
    code = invoke(sys.argv[1:])
    gc.freeze()
    sys.exit(code)
