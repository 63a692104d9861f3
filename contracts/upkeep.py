"""What the upkeep commands print. No field here can hold free text, so none can hold a name, a value or a path."""

from typing import Annotated, Literal

from pydantic import NonNegativeInt, StringConstraints

from contextsafe.contracts.base import Contract, Sha256

DottedNumber = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,4}(\.[0-9]{1,4}){0,3}$")]

# Commands and codes are constants in the program. None is ever made from input.
Code = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]{0,63}$")]
FormatName = Literal[
    "hl7v2-er7",
    "mirth-xml",
    "fhir-r4-json",
    "fhir-r4-xml",
    "csv",
    "xlsx",
    "lis-csv",
    "lis-json",
    "canonical-json",
    "other",
]
CommandName = Annotated[str, StringConstraints(pattern=r"^[a-z-]{1,24}( [a-z-]{1,24})?$")]

Ending = Literal["succeeded", "gate_failed", "refused", "usage_error", "interrupted"]
Removable = Literal["unused_cache", "leftover", "expired_evidence"]
Retained = Literal["used_cache", "kept_evidence", "lock", "unclassifiable"]
FileKind = Literal[Removable, Retained]
BuildState = Literal["pass", "fail", "indeterminate", "unfinished", "damaged"]
Library = Literal[
    "ahocorasick-rs",
    "babel",
    "beautifulsoup4",
    "click",
    "cryptography",
    "defusedxml",
    "fhir.resources",
    "filelock",
    "hl7apy",
    "jinja2",
    "jsonschema",
    "luigi",
    "mcp",
    "orjson",
    "pydantic",
    "python-calamine",
    "rich",
]


class CommandEvent(Contract):
    writes_nulls = True

    command: CommandName
    outcome: Ending
    error_code: Code | None = None
    warnings: tuple[Code, ...] = ()


class EventSummary(Contract):
    """`log_sha256` is there because lines cut from a log's end leave a valid log."""

    schema_version: Literal["contextsafe.event-summary/1.0.0"] = "contextsafe.event-summary/1.0.0"
    record_count: NonNegativeInt
    commands: dict[CommandName, NonNegativeInt]
    outcomes: dict[Ending, NonNegativeInt]
    error_codes: dict[Code, NonNegativeInt]
    warnings: dict[Code, NonNegativeInt]
    log_sha256: Sha256


class Amount(Contract):
    files: NonNegativeInt
    bytes: NonNegativeInt


class CleanupReport(Contract):
    schema_version: Literal["contextsafe.cleanup/1.0.0"] = "contextsafe.cleanup/1.0.0"
    workspace_present: bool
    removable: dict[Removable, Amount]
    retained: dict[Retained, Amount]
    plan_sha256: Sha256
    removed: bool


class Capabilities(Contract):
    owner_only_files: bool
    folder_sync: bool
    mcp_server: bool


class WorkspaceCounts(Contract):
    present: bool
    writable: bool
    builds: NonNegativeInt
    cache_entries: NonNegativeInt
    kept_builds: NonNegativeInt


class Diagnostics(Contract):
    """A library that is not installed has no version."""

    writes_nulls = True

    schema_version: Literal["contextsafe.diagnostics/1.0.0"] = "contextsafe.diagnostics/1.0.0"
    contextsafe: DottedNumber
    python: DottedNumber
    interpreter: Literal["cpython", "pypy", "other"]
    platform: Literal["linux", "darwin", "win32", "other"]
    libraries: dict[Library, DottedNumber | None]
    capabilities: Capabilities
    workspace: WorkspaceCounts | None


class PathShape(Contract):
    depth: NonNegativeInt
    length: NonNegativeInt
    has_spaces: bool
    is_ascii: bool
    is_network_share: bool


class BoundaryShape(Contract):
    format: FormatName | None
    skips_other_patients: bool
    allows_production_flag: bool
    has_mapping: bool
    file_patterns: NonNegativeInt
    fields: NonNegativeInt
    may_omit: NonNegativeInt
    must_not_carry: NonNegativeInt


class PathwayShape(Contract):
    """Boundaries go by their position."""

    listed_patients: NonNegativeInt
    boundaries: tuple[BoundaryShape, ...]


class WorkspaceShape(Contract):
    """There is no `pathway` if pathway.toml is missing or refused."""

    path: PathShape
    pathway: PathwayShape | None
    builds: dict[BuildState, NonNegativeInt]
    files: dict[FileKind, Amount]


class SupportBundle(Contract):
    writes_nulls = True

    schema_version: Literal["contextsafe.support-bundle/1.0.0"] = "contextsafe.support-bundle/1.0.0"
    diagnostics: Diagnostics
    code_sha256: Sha256 | None
    workspace: WorkspaceShape | None
