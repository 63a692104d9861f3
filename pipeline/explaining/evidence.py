"""Go back from a journey to the files that it was read from."""

from pathlib import Path

from contextsafe.contracts.build import SourceFile
from contextsafe.contracts.canonical import digest
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.readings import WITHHELD_NAME
from contextsafe.contracts.values import NameToUse
from contextsafe.importers.intake import Intake
from contextsafe.importers.record import LEFT_OUT
from contextsafe.importers.scan import records_in
from contextsafe.importers.streams import Source
from contextsafe.pipeline.evidence.kept import locate
from contextsafe.pipeline.explaining.journey import Journey, ShownValue
from contextsafe.tasks.engine.folder import BuildFolder
from contextsafe.tasks.engine.workspace import Workspace

LONGEST = 2000


def quote_sources(pathway_file: Path, journey: Journey) -> tuple[dict[ShownValue, str], list[SourceFile]]:
    """The source of each value, and the files that are not quoted because they no longer have the receipt's hash."""
    wanted: dict[tuple[str, SourceFile], list[ShownValue]] = {}
    for stop in (stop for trail in journey.trails for stop in trail.stops):
        for seen in stop.seen:
            if seen.file and not seen.mention:  # Of the text around a mention, nothing was taken.
                wanted.setdefault((stop.checkpoint, seen.file), []).append(seen)
    workspace = Workspace.open(pathway_file)
    _refuse_other_settings(workspace, journey.build, {boundary for boundary, _file in wanted})
    quotes, changed = {}, []
    for (boundary, file), values in wanted.items():
        if source := locate(pathway_file, file):
            quotes.update(_quoted(source, workspace.intake(boundary), values))
        else:
            changed.append(file)
    return quotes, changed


def _quoted(source: Source, intake: Intake, wanted: list[ShownValue]) -> dict[ShownValue, str]:
    """Only what the run took is shown. A record that lacks the value may be another's, so it is only outlined."""
    by_record: dict[str, list[ShownValue]] = {}
    for seen in wanted:
        by_record.setdefault(seen.record, []).append(seen)
    quotes = {}
    for record in records_in(source, intake):
        for seen in by_record.pop(record.place[1], ()):
            field = seen.pointer.removeprefix(seen.record)
            is_withheld = isinstance(seen.value, NameToUse) and seen.value.value in (None, WITHHELD_NAME)
            text = record.quote(field, seen.carrier or "") if seen.value and not is_withheld else record.outline()
            quotes[seen] = text if len(text) <= LONGEST else text[:LONGEST] + LEFT_OUT
        if not by_record:
            break
    return quotes


def _refuse_other_settings(workspace: Workspace, build: str, boundaries: set[str]) -> None:
    """Under other settings, such as another engine stage, the same pointer could lead to other text."""
    manifest = BuildFolder.of(workspace.file, build).manifest()
    used = {step.step: step.inputs.get("settings") for step in (manifest.steps if manifest else ())}
    for name in sorted(boundaries):
        settings = workspace.pathway.boundary(name).read_settings if name in workspace.pathway.boundaries else None
        if settings is None or digest(settings.to_data()) != used.get(f"boundary:{name}"):
            cause = "the settings for reading this boundary have changed since the run"
            raise Refusal("settings_changed", f"boundaries.{name}", cause, "Run the build again.")
