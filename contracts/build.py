"""A build's own records: which file has which hash, and what each step took and gave."""

from collections.abc import Container, Mapping
from typing import Literal

from contextsafe.contracts.base import Contract, Label, Sha256, Text


class SourceFile(Contract):
    """`path` is relative to pathway.toml where it can be. A file with no test patient has `unnamed-<hash>` there."""

    path: Text
    sha256: Sha256
    size: int

    def unnamed(self) -> "SourceFile":
        return self.model_copy(update={"path": f"unnamed-{self.sha256[:12]}"})


class Sources(Contract):
    schema_version: Literal["contextsafe.sources/1.0.0"] = "contextsafe.sources/1.0.0"
    boundaries: dict[Label, tuple[SourceFile, ...]]

    @property
    def hashes(self) -> dict[str, set[str]]:
        """Each boundary's evidence, whatever its files are called."""
        return {boundary: {file.sha256 for file in files} for boundary, files in self.boundaries.items()}

    def naming_only(self, with_test_patients: Mapping[str, Container[str]]) -> "Sources":
        """Exports are often named after their patient. So only the files with these hashes keep their names."""
        listed = {}
        for boundary, files in self.boundaries.items():
            named = [file for file in files if file.sha256 in with_test_patients[boundary]]
            others = [file.unnamed() for file in files if file.sha256 not in with_test_patients[boundary]]
            listed[boundary] = (*named, *sorted(others, key=lambda file: file.sha256))
        return Sources(boundaries=listed)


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
