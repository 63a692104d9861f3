import json
import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click

from contextsafe.pipeline.console import MOST_LISTED, first_few, say
from contextsafe.pipeline.inspection.overview import BoundaryReport, Inspection, Inspector
from contextsafe.pipeline.options import Command, build_option, pathway_argument
from contextsafe.tasks.engine.workspace import Workspace, build_folder

_WIDTH = 100
_COUNTS = {
    "other_patients": "Records of other patients, of which nothing is shown",
    "without_patient": "Messages or rows with no patient",
    "other_message_types": "Messages of types that are left out",
    "invalid_resources": "Resources that are not valid FHIR, read all the same",
    "missing_parts": "Pages or messages that are missing from the export",
}


@click.command("inspect", cls=Command)
@pathway_argument
@build_option
def command(pathway: Path, build: str) -> None:
    """Say what a build's exports hold, and suggest settings. Nothing is changed.

    Example: contextsafe inspect pathway.toml --build 2027.1
    """
    build_folder(pathway, build)
    workspace = Workspace.open(pathway)
    inspection = Inspector(workspace, build).inspection()
    for boundary in inspection.boundaries:
        _describe(boundary)
        say()
    for name in inspection.unclaimed:
        say(f"No boundary reads {name}. To check it, add a [boundaries.NAME] table.", "yellow")
    for entry in inspection.colliding:
        say(f'"{entry}" under [patients] also belongs to someone else. Correct it, or add its authority.', "red")
    if any(boundary.lab for boundary in inspection.boundaries):
        table = workspace.path(workspace.pathway.pack) / "lab-table.csv"
        say(f"Results differ from {table}.", "yellow")
        say("  If it is not your laboratory's yet, fill it in from the test dictionary, and never from this export.")
        say("  The results to enter follow from the table: after a change, run `pack emit` and enter any that differ.")
    if inspection.patients or any(boundary.settings or boundary.rows for boundary in inspection.boundaries):
        say("The lines above assume these suggestions. None has been applied.")
        _suggest_settings(inspection, workspace)
        _suggest_mappings(inspection, workspace)
    else:
        say("No settings to suggest.")


def _describe(boundary: BoundaryReport) -> None:
    say(boundary.name, bold=True)
    if not boundary.formats:
        say(f"  No file matches {' or '.join(boundary.patterns)}", "yellow")
        return
    files = [(name, ", ".join(formats) or "not read") for name, formats in boundary.formats.items()]
    if len(files) > MOST_LISTED:
        files = [(f"{count} files", kind) for kind, count in Counter(kind for _, kind in files).items()]
    for name, kind in files:
        say(f"  {name}: {kind}")
    for refusal in boundary.refusals:
        say(f"  Refused: {refusal}", "red")
    _say_list("Sighted", boundary.sighted or ["no case"])
    _say_list("Not sighted", boundary.unsighted, "yellow")
    for name, count in boundary.counts.items():
        if name in _COUNTS:
            say(f"  {_COUNTS[name]}: {count}")
    _say_list("Carries", boundary.carried or ["nothing"])
    _say_list("Must not carry, but does", boundary.forbidden, "red")
    _say_list("Columns not read", first_few(boundary.unread_columns))
    for concept, places in boundary.undecided.items():
        say(f"  {concept} may be in {' or '.join(places)}. If it is, name the place under `fields`.", "yellow")
    for label, codes in boundary.unbound.items():
        _say_list(f"Unbound local codes for {label}", first_few(codes))
    if boundary.lab:
        say("  Results that differ from the lab table:", "yellow")
    for line in first_few(boundary.lab):
        say(f"    {line}")


def _say_list(label: str, items: Sequence[str], colour: str | None = None) -> None:
    text = f"{label}: {', '.join(items)}" if items else ""
    for line in textwrap.wrap(text, _WIDTH, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False):
        say(line, colour)


def _suggest_settings(inspection: Inspection, workspace: Workspace) -> None:
    if inspection.patients or any(boundary.settings for boundary in inspection.boundaries):
        say(f"In {workspace.file}, put each line under its table, in place of any line with the same key:", bold=True)
    if inspection.patients:
        say()
        say("[patients]")
        for identifier, case_id in inspection.patients.items():
            say(f"{_toml(identifier)} = {_toml(case_id)}")
    for boundary in (report for report in inspection.boundaries if report.settings):
        say()
        say(f"[boundaries.{_key(boundary.name)}]")
        for key, value in boundary.settings.items():
            if key == "may_omit":
                if boundary.lost:
                    say(f"# At {boundary.after}, and gone here: {', '.join(boundary.lost)}", "yellow")
                say("# Warning: this may be a real loss. Keep only what this system is not meant to carry.", "yellow")
            say(f"{key} = {_toml(value)}")


def _suggest_mappings(inspection: Inspection, workspace: Workspace) -> None:
    for boundary in (report for report in inspection.boundaries if report.rows):
        own = workspace.pathway.boundaries[boundary.name].mapping
        # A row is what the patient should have, so one that is taken on trust would hide two swapped codes.
        caution = "if the system's own code list agrees with each row:"
        lines = [f"  {json.dumps(row.to_data())}," for row in boundary.rows]
        say()
        if own and workspace.profiles[boundary.name].rows:
            say(f"Add these above the first row of {own}, {caution}", bold=True)
        else:
            name = own or boundary.settings["mapping"]
            say(f"Save this as {name}, in the folder of {workspace.file.name}, {caution}", bold=True)
            lines = ['{"rows": [', *lines[:-1], lines[-1].removesuffix(","), "]}"]
        for line in lines:
            say(line)


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(name)} = {_toml(item)}" for name, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)
