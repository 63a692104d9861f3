"""Write docs/commands.md from the command line itself: `python tests/command_reference.py`."""

import inspect
import re
from pathlib import Path

import click

from contextsafe.pipeline.cli import COMMANDS, SECTIONS, cli
from contextsafe.pipeline.options import Command

PAGE = Path(__file__).parent.parent / "docs" / "commands.md"

_EXAMPLE = re.compile(r"(?<=Example: )contextsafe .*(\n.+)*")

OPENING = """\
# Commands

<!-- Written by `python tests/command_reference.py`. Change a command's help, not this page. -->

| Exit code | Meaning |
|---|---|
| 0 | Success |
| 1 | The check did not pass |
| 2 | The input was refused |
| 64 | The command line is wrong |
| 130 | Interrupted |

An error gives the place, the cause and the mend. On a terminal it is a sentence; otherwise it is one object,
`{"error": {"code", "path", "message"}}`, on standard error.

Every command takes these options, after its name:
"""


def commands(names=COMMANDS):
    """Each command that can be run, by what is typed for it."""
    found = {}
    for name in names:
        command = cli.get_command(click.Context(cli), name)
        if isinstance(command, click.Group):
            found |= {f"{name} {inner}": each for inner, each in command.commands.items()}
        else:
            found[name] = command
    return found


def option_rows(command):
    context = click.Context(command)
    records = filter(None, (each.get_help_record(context) for each in command.params if isinstance(each, click.Option)))
    cells = ([cell.replace("|", "\\|") for cell in record] for record in records)
    return [f"| `{flag}` | {' '.join(help.split())} |" for flag, help in cells]


def table(rows):
    return ["\n".join(["| Option | Meaning |", "|---|---|", *rows])] if rows else []


def reference():
    shared = option_rows(Command(""))
    blocks = [OPENING.strip(), *table(shared)]
    for title, names in SECTIONS.items():
        blocks.append(f"## {title}")
        for name, command in commands(names).items():
            usage = " ".join(command.collect_usage_pieces(click.Context(command)))
            help = inspect.cleandoc(command.help).replace("\b\n", "")
            blocks += [f"### {name}", f"```text\ncontextsafe {name} {usage}\n```"]
            blocks.append(_EXAMPLE.sub(lambda example: f"`{' '.join(example[0].split())}`", help))
            blocks += table([row for row in option_rows(command) if row not in shared])
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_bytes(reference().encode())
