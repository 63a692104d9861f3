"""Choose the format in which to simulate each of a team's boundaries."""

from contextlib import suppress

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.observations import ObservationSet
from contextsafe.contracts.values import IDENTITY, PRONOUNS
from contextsafe.fixtures.hospital.faults import FeedFormat
from contextsafe.importers.formats import format_named
from contextsafe.pipeline.explaining.builds import list_builds
from contextsafe.tasks.engine.folder import BuildFolder
from contextsafe.tasks.engine.workspace import Workspace

# What the simulated hospital writes for each family. Where a boundary mixes families, the first here is taken.
_WRITERS: dict[str, FeedFormat] = {"hl7v2": "hl7v2", "fhir": "fhir", "table": "csv"}


def formats_in_use(workspace: Workspace) -> dict[str, FeedFormat | None]:
    """What `format` names, or else what the last build read. None for a format that cannot be simulated."""
    builds = list_builds(workspace.file)
    formats = {}
    for name, boundary in workspace.pathway.boundaries.items():
        observed = ObservationSet(observations=())
        # The boundary may be newer than the build, and a damaged build is no reason to refuse a self-test.
        with suppress(IndexError, Refusal, ValueError):
            observed = BuildFolder.of(workspace.file, builds[-1]).load(f"mapped/{name}.json", ObservationSet)
        families = {sighting.family for sighting in observed.sightings or ()}
        if boundary.format:
            families = {format_named(boundary.format).TRAITS.family}
        formats[name] = _writer_for(families, observed)
    return formats


def _writer_for(families: set[str], observed: ObservationSet) -> FeedFormat | None:
    """With nothing to go by it is v2, which can express every fault."""
    writer = next((_WRITERS[family] for family in _WRITERS if family in families or not families), None)
    carriers = {seen.carrier for seen in observed.observations if seen.concept in (IDENTITY, PRONOUNS)}
    return "hl7v2-obx" if writer == "hl7v2" and "OBX-5" in carriers else writer
