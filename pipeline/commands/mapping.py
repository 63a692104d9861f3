from datetime import date
from pathlib import Path

import click

from contextsafe.contracts.glossary import Glossary
from contextsafe.contracts.mapping import CompiledProfile
from contextsafe.fixtures import PACK_FOLDER
from contextsafe.pipeline.options import Group, output_option, path_option
from contextsafe.pipeline.outputs import deliver
from contextsafe.tasks.engine.documents import read_profile
from contextsafe.tasks.engine.pack_folder import read_pack


@click.group("mapping", cls=Group)
def command() -> None:
    """Profiles that bind a site's local codes to standard values."""


@command.command()
@path_option("--profile", "The mapping profile.")
@path_option("--pack", "The pack that it must not hide faults in. Default: the shipped one.", required=False)
@output_option
def validate(profile: Path, pack: Path | None, output: Path | None) -> None:
    """Check that a profile cannot hide a fault, and print its canonical form and hash."""
    known = read_pack(pack or PACK_FOLDER, date.today())
    checked = read_profile(profile, Glossary.of(known.cases, known.lab_table))
    deliver(CompiledProfile(profile=checked, profile_sha256=checked.digest()).to_bytes(), output)
