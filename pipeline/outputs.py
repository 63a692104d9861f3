"""Write what a command made, without harming what the user already has."""

import os
from pathlib import Path

import click

from contextsafe.contracts.canonical import sha256
from contextsafe.contracts.errors import Refusal, there_already
from contextsafe.pipeline.console import say_bytes
from contextsafe.tasks.engine.files import read_if_there, unwritable, write_atomically
from contextsafe.tasks.engine.store import Store


def deliver(content: bytes, output: Path | None) -> None:
    """To `--output`, or else to standard output."""
    if output is None:
        say_bytes(content)
    elif output.exists() and not output.is_file():  # A device or a pipe must not be replaced by a file.
        try:
            output.write_bytes(content)
        except OSError as error:
            raise unwritable(output, error) from None
    else:
        refuse_output_over_input(output)
        write_atomically(output.resolve(), content)


def refuse_output_over_input(output: Path) -> None:
    """Refuse an output that is the same file as any other path on the command line."""
    for name, given in click.get_current_context().params.items():
        for path in given if isinstance(given, tuple) else [given]:
            if name != "output" and isinstance(path, Path) and is_same_file(path, output):
                raise Refusal("output_path_unsafe", str(output), "this is one of the inputs", "Choose another name.")


def is_same_file(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    # Many file systems ignore letter case.
    return str(one.resolve()).casefold() == str(other.resolve()).casefold()


def write_new_files(folder: Path, files: dict[str, bytes], store: Store | None = None) -> None:
    """Nothing is written if a file of the user's would be replaced.

    With a `store`, what is written is noted there, and may be replaced later if the user has not changed it.
    """
    existing = {name: read_if_there(folder / name) for name in files}
    for name, content in existing.items():
        is_ours = content == files[name] or (store and content and store.get(sha256(content)))
        if not is_ours and os.path.lexists(folder / name):
            raise there_already(str(folder / name))
    for name, content in files.items():
        if store:
            store.put(content)
        if existing[name] != content:
            write_atomically(folder / name, content)
