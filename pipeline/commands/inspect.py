import json
import re
from collections import Counter
from pathlib import Path

import click

from contextsafe.pipeline.console import say
from contextsafe.pipeline.options import Command, build_option, pathway_argument
from contextsafe.tasks.inspection.overview import BoundaryReport, Inspection, inspect
from contextsafe.tasks.workspace import Workspace, build_folder

_MOST_LISTED = 20
_COUNTS = {
    "other_patients": "records of other patients, of which nothing is shown",
    "without_patient": "messages or rows with no patient",
    "other_message_types": "messages of types that are left out",
    "invalid_resources": "resources that are not valid FHIR, read all the same",
    "missing_parts": "missing pages or messages: the export is incomplete",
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
    inspection = inspect(workspace, build)
    for boundary in inspection.boundaries:
        _describe(boundary)
    for entry in inspection.colliding:
        say(f'"{entry}" under [patients] also belongs to someone else. Correct it, or add its authority.', "red")
    _suggest(inspection, workspace)


def _describe(boundary: BoundaryReport) -> None:
    say(boundary.name, bold=True)
    if not boundary.formats:
        say(f"  No file matches {' or '.join(boundary.patterns)}", "yellow")
        say()
        return
    files = [(name, ", ".join(formats) or "not read") for name, formats in boundary.formats.items()]
    if len(files) > _MOST_LISTED:
        files = [(f"{count} files", kind) for kind, count in Counter(kind for _, kind in files).items()]
    for name, kind in files:
        say(f"  {name}: {kind}")
    for refusal in boundary.refusals:
        say(f"  Refused: {refusal}", "red")
    say(f"  Sighted: {', '.join(boundary.sighted) or 'no case'}")
    if boundary.unsighted:
        say(f"  Not sighted: {', '.join(boundary.unsighted)}", "yellow")
    say(f"  Carries: {', '.join(boundary.carried) or 'nothing'}")
    for name, count in boundary.counts.items():
        if name in _COUNTS:
            say(f"  {count} {_COUNTS[name]}")
    codes = [
        f"{token.token} ({concept}{'' if token.facet == 'value' else ' ' + token.facet})"
        for concept, token in boundary.unbound
    ]
    if codes:
        say(f"  Unbound local codes: {', '.join(codes[:_MOST_LISTED])}{', and more' * (len(codes) > _MOST_LISTED)}")
    say()


def _suggest(inspection: Inspection, workspace: Workspace) -> None:
    if not inspection.patients and not any(each.settings or each.rows for each in inspection.boundaries):
        say("No settings to suggest.")
        return
    say("The lines above assume these suggestions. None has been applied.")
    if inspection.patients or any(each.settings for each in inspection.boundaries):
        say(f"In {workspace.file}, put each line under its table, in place of any line with the same key:", bold=True)
    if inspection.patients:
        say()
        say("[patients]")
        for identifier, case_id in inspection.patients.items():
            say(f"{_toml(identifier)} = {_toml(case_id)}")
    for boundary in (each for each in inspection.boundaries if each.settings):
        say()
        say(f"[boundaries.{_key(boundary.name)}]")
        for key, value in boundary.settings.items():
            if key == "may_omit":
                say("# Warning: this may be a real loss. Keep only what this system is not meant to carry.", "yellow")
            say(f"{key} = {_toml(value)}")
    for boundary in (each for each in inspection.boundaries if each.rows):
        own = workspace.pathway.boundaries[boundary.name].mapping
        rows = [json.dumps(row.to_data()) for row in boundary.rows]
        say()
        action = f"Add these rows to {own}" if own else f"Save this as {boundary.settings['mapping']}"
        say(f"{action}, if the system's own code list agrees:", bold=True)
        body = [f"  {row}{',' * (number < len(rows))}" for number, row in enumerate(rows, 1)]
        for line in body if own else ['{"rows": [', *body, "]}"]:
            say(line)


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(name)} = {_toml(each)}" for name, each in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)
