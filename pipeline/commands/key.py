import os
import sys
from pathlib import Path

import click

from contextsafe.contracts.errors import Refusal
from contextsafe.pipeline.console import say
from contextsafe.pipeline.options import Group, path_option

# An argument would show in the list of processes and in the shell's history.
passphrase_option = click.option(
    "--passphrase-env", metavar="NAME", help="The environment variable that holds the passphrase. Default: ask."
)


def read_passphrase(variable: str | None, *, confirm: bool = False) -> bytes:
    if variable:
        typed = os.environ.get(variable)
        if not typed:
            cause = "no environment variable of this name holds a passphrase"
            raise Refusal("no_passphrase", "--passphrase-env", cause, "Give the variable's name, and set it first.")
    elif sys.stdin and sys.stdin.isatty():
        typed = str(click.prompt("Passphrase", hide_input=True, confirmation_prompt=confirm, err=True))
    else:
        cause = "a passphrase is needed, and there is no terminal to ask on"
        raise Refusal("no_passphrase", "", cause, "Name a variable that holds it with --passphrase-env.")
    return typed.encode(errors="surrogateescape")


@click.group("key", cls=Group)
def command() -> None:
    """Keys for signing receipts."""


@command.command()
@path_option("--output", "NAME, for NAME.key and NAME.pub.")
@click.option("--encrypt", is_flag=True, help="Protect the key with a passphrase. --passphrase-env does so too.")
@passphrase_option
def generate(output: Path, encrypt: bool, passphrase_env: str | None) -> None:
    """Make an Ed25519 key pair. An existing key is never replaced.

    Example: contextsafe key generate --output keys/clinical --encrypt
    """
    from contextsafe.pipeline.signing import keys

    if output.is_dir():
        raise click.BadParameter("this is a folder; add a name for the key", param_hint="--output")
    protected = encrypt or passphrase_env is not None
    public = keys.generate(output, read_passphrase(passphrase_env, confirm=True) if protected else None)
    private_file, public_file = keys.key_files(output)
    say(f"Wrote {private_file} ({'encrypted' if protected else 'no passphrase'}). Keep it to yourself.")
    say(f"Wrote {public_file}. Give it to whoever keeps the trust file.")
    say(f"Key id: {keys.key_id(public)}")
