from pathlib import Path

import click

from contextsafe.fixtures.tutorial import finished_files, starting_files
from contextsafe.pipeline.console import say
from contextsafe.pipeline.options import PATH, Command
from contextsafe.pipeline.outputs import write_new_files
from contextsafe.tasks.engine.files import read_if_there, write_atomically


@click.command("tutorial", cls=Command)
@click.argument("folder", type=PATH)
@click.option(
    "--finished", is_flag=True, help="Make the tutorial's edits too. A file that you edited is never replaced."
)
def command(folder: Path, finished: bool) -> None:
    """Write the tutorial's site in FOLDER: a new pathway, and two builds' exports.

    FOLDER/finished has the settings that the tutorial arrives at, to compare with yours.

    Example: contextsafe tutorial riverside
    """
    start, answers = starting_files(), finished_files()
    edits = answers if finished else {}
    untouched = [name for name in edits if name in start and read_if_there(folder / name) == start[name]]
    files = start | {f"finished/{name}": content for name, content in answers.items()} | edits
    write_new_files(folder, {name: content for name, content in files.items() if name not in untouched})
    for name in untouched:
        write_atomically(folder / name, edits[name])
    say(f"Wrote the {'finished' if finished else 'unconfigured'} site in {folder}. Next:")
    say(f"  contextsafe {'run' if finished else 'inspect'} {folder / 'pathway.toml'} --build 2027.1")
