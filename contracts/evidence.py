"""Records of evidence that was captured or kept."""

from datetime import date
from functools import cached_property
from typing import Literal

from contextsafe.contracts.base import Contract, Label, Sha256, Text
from contextsafe.contracts.build import SourceFile, Sources
from contextsafe.contracts.canonical import digest


class Capture(Contract):
    """The arguments are left out, and so is their hash, from which a password could be guessed."""

    schema_version: Literal["contextsafe.capture/1.0.0"] = "contextsafe.capture/1.0.0"
    build: Text
    boundary: Label
    program_sha256: Sha256 | None
    sha256: Sha256
    size: int
    records: int
    # Only a record that 1.0.0 wrote can have any.
    other_patients: int = 0


class KeptBuild(Contract):
    """`expires` is the last day on which the copies can be used."""

    schema_version: Literal["contextsafe.kept-build/1.0.0"] = "contextsafe.kept-build/1.0.0"
    build: Text
    expires: date | None = None
    sources: Sources

    @cached_property
    def id(self) -> str:
        """A label that is run again on other evidence is kept beside its earlier evidence."""
        return digest([self.build, self.sources.to_data()])[:16]

    @cached_property
    def files(self) -> dict[str, SourceFile]:
        return {file.sha256: file for files in self.sources.boundaries.values() for file in files}

    def has_expired(self, today: date) -> bool:
        return self.expires is not None and self.expires < today
