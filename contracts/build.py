"""A build's own records: which file has which hash, and what each step took and gave."""

from typing import Literal

from contextsafe.contracts.base import Contract, Label, Sha256, Text


class SourceFile(Contract):
    """`path` is relative to pathway.toml where it can be."""

    path: Text
    sha256: Sha256
    size: int


class Sources(Contract):
    schema_version: Literal["contextsafe.sources/1.0.0"] = "contextsafe.sources/1.0.0"
    boundaries: dict[Label, tuple[SourceFile, ...]]


class StepRecord(Contract):
    """`key` is the digest of the step's name, its `inputs` and the code."""

    step: Text
    key: Sha256
    inputs: dict[Text, Sha256]
    outputs: dict[Text, Sha256]


class Manifest(Contract):
    """`complete` is false after a run that was refused or interrupted. `pathway_file` names the file that was run."""

    schema_version: Literal["contextsafe.manifest/1.0.0", "contextsafe.manifest/1.1.0"] = "contextsafe.manifest/1.1.0"
    build: Text
    pathway_file: Text | None = None
    since: Text | None = None
    complete: bool
    code_sha256: Sha256
    steps: tuple[StepRecord, ...]

    @property
    def hashes(self) -> dict[str, str]:
        """The hash of each file that a step made."""
        return {name: sha for step in self.steps for name, sha in step.outputs.items()}
