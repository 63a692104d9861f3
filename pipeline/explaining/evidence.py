"""Go back from a journey to the files that it was read from."""

from dataclasses import dataclass, field
from pathlib import Path

from contextsafe.contracts.build import SourceFile
from contextsafe.contracts.canonical import digest
from contextsafe.contracts.errors import Refusal
from contextsafe.pipeline.evidence.locate import locate
from contextsafe.pipeline.explaining.excerpts import excerpts
from contextsafe.pipeline.explaining.journey import Journey, Sighted
from contextsafe.tasks.engine.folder import BuildFolder
from contextsafe.tasks.engine.workspace import Workspace, build_folder


@dataclass
class Quotes:
    """`changed` lists the files that no longer have the hash in the receipt. Nothing is quoted from those."""

    text: dict[Sighted, str] = field(default_factory=dict)
    changed: list[SourceFile] = field(default_factory=list)


def quote_sources(pathway_file: Path, journey: Journey) -> Quotes:
    wanted: dict[tuple[str, SourceFile], list[Sighted]] = {}
    for stop in (stop for trail in journey.trails for stop in trail.stops):
        for seen in stop.seen:
            if seen.file:
                wanted.setdefault((stop.checkpoint, seen.file), []).append(seen)
    workspace, quotes = Workspace.open(pathway_file), Quotes()
    _refuse_other_settings(workspace, journey.build, {checkpoint for checkpoint, _file in wanted})
    for (checkpoint, file), sighted in wanted.items():
        if source := locate(pathway_file, file):
            quotes.text |= excerpts(source, workspace.intake(checkpoint), sighted)
        else:
            quotes.changed.append(file)
    return quotes


def _refuse_other_settings(workspace: Workspace, build: str, checkpoints: set[str]) -> None:
    """Under other settings, such as another engine stage, the same pointer could lead to other text."""
    manifest = BuildFolder(build_folder(workspace.file, build)).manifest()
    used = {step.step: step.inputs.get("settings") for step in (manifest.steps if manifest else ())}
    for name in sorted(checkpoints):
        boundary = workspace.pathway.boundaries.get(name)
        if boundary is None or digest(boundary.read_settings.to_data()) != used.get(f"boundary:{name}"):
            cause = "the settings for reading this boundary have changed since the run"
            raise Refusal("settings_changed", f"boundaries.{name}", cause, "Run the build again.")
