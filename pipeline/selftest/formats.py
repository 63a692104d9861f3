"""Choose the format in which to simulate each of a team's boundaries."""

from contextlib import suppress

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.readings import Reading
from contextsafe.contracts.values import IDENTITY, PRONOUNS
from contextsafe.fixtures.hospital.faults import FeedFormat
from contextsafe.pipeline.explaining.builds import StoredBuild, list_builds
from contextsafe.tasks.engine.workspace import Workspace

_TABLES = ("csv", "xlsx", "lis-csv", "lis-json", "canonical-json")


def formats_in_use(workspace: Workspace) -> dict[str, FeedFormat]:
    """What `format` names, or else what the last build read. Failing both, v2, which can express every fault."""
    builds = list_builds(workspace.file)
    formats: dict[str, FeedFormat] = {}
    for name, boundary in workspace.pathway.boundaries.items():
        if boundary.format in _TABLES:
            formats[name] = "csv"
        elif boundary.format and boundary.format.startswith("fhir"):
            formats[name] = "fhir"
        else:
            formats[name] = "hl7v2"
            # The boundary may be newer than the build, and a damaged build is no reason to refuse a self-test.
            with suppress(IndexError, Refusal, ValueError):
                reading = StoredBuild.open(workspace.file, builds[-1]).load(f"boundaries/{name}.json", Reading)
                formats[name] = _format_of(reading)
    return formats


def _format_of(reading: Reading) -> FeedFormat:
    statements = [sighting.statement for sighting in reading.sightings]
    families = {each.family for each in statements}
    if families and "hl7v2" not in families:
        return "fhir" if "fhir" in families else "csv"
    answers = [token for each in statements for token in each.tokens if token.concept in (IDENTITY, PRONOUNS)]
    return "hl7v2-obx" if any(token.carrier.startswith("OBX") for token in answers) else "hl7v2"
