"""A pathway file and everything that it names: the pack, the mappings and a build's evidence."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import chain
from pathlib import Path

from contextsafe.contracts.build import SourceFile, Sources
from contextsafe.contracts.documents import nearest_hint
from contextsafe.contracts.errors import Refusal, inside
from contextsafe.contracts.glossary import Glossary
from contextsafe.contracts.mapping import MappingProfile
from contextsafe.contracts.pack import Pack
from contextsafe.contracts.pathway import Pathway, is_portable_name
from contextsafe.importers.formats import FORMATS
from contextsafe.importers.gate import Gate, Roster
from contextsafe.importers.intake import Intake
from contextsafe.importers.leaks import LeakScanner
from contextsafe.importers.streams import Source, is_litter
from contextsafe.tasks.engine.documents import read_document, read_profile
from contextsafe.tasks.engine.pack_folder import read_pack
from contextsafe.tasks.engine.patterns import matching_files


def build_folder(pathway_file: Path, build: str) -> Path:
    if not is_portable_name(build):
        cause = "a build label names a folder, on Windows too"
        raise Refusal("invalid_name", "build", cause, "Use up to 64 letters, digits, dots, dashes and underscores.")
    return pathway_file.parent / "builds" / build


def build_of(receipt: Path) -> Path | None:
    """The build's folder, if the receipt lies in one or in its history."""
    return next((folder for folder in receipt.resolve().parents[:2] if folder.parent.name == "builds"), None)


def head_file(home: Path, log: Path) -> Path:
    """Where a workspace notes how far its review log goes."""
    return home / f"{log.name}.head"


def listed_sources(exports: dict[str, list[Source]]) -> Sources:
    """Each boundary's files, with all their names. See `Sources.naming_only` before storing them."""
    listed = {}
    for boundary, sources in exports.items():
        listed[boundary] = tuple(SourceFile(path=file.name, sha256=file.sha256, size=file.size) for file in sources)
    return Sources(boundaries=listed)


@dataclass(frozen=True)
class Workspace:
    file: Path
    pathway: Pathway

    @classmethod
    def open(cls, file: Path) -> "Workspace":
        if file.suffix.lower() != ".toml":
            raise Refusal("invalid_document", str(file), "a pathway is a .toml file", "Give the path of pathway.toml.")
        pathway = read_document(file, Pathway)
        for name, boundary in pathway.boundaries.items():
            if boundary.format and boundary.format not in FORMATS:
                where, mend = f"{file}, boundaries.{name}.format", f"Use one of {', '.join(FORMATS)}."
                raise Refusal("invalid_document", where, "this is no format that can be read", mend)
        return cls(file, pathway)

    def path(self, written: str) -> Path:
        return self.file.parent / written.replace("\\", "/")

    @cached_property
    def pack(self) -> Pack:
        return read_pack(self.path(self.pathway.pack), self.pathway.as_of)

    @cached_property
    def roster(self) -> Roster:
        pack = self.pack  # A refusal of the pack names its own file.
        with inside(str(self.file)):
            return Roster.of(pack.cases, self.pathway.patients, pack.lab_table)

    @cached_property
    def glossary(self) -> Glossary:
        return Glossary.of(self.pack.cases, self.pack.lab_table, self.pathway.as_of)

    @cached_property
    def profiles(self) -> dict[str, MappingProfile]:
        named = {name: boundary.mapping for name, boundary in self.pathway.boundaries.items()}
        return {name: read_profile(self.path(path), self.glossary) for name, path in named.items() if path}

    @property
    def review_log(self) -> Path:
        return self.path(self.pathway.review_log)

    def intake(self, boundary: str, since: datetime | None = None) -> Intake:
        """How `run` reads this boundary."""
        settings = self.pathway.boundary(boundary)
        gate = Gate(self.roster, skip_others=settings.other_patients == "skip")
        borrowed = [entry for entry in self.pathway.borrowed_fields(boundary) if entry not in settings.fields.items()]
        forbidden = settings.must_not_carry
        leaks = LeakScanner.of(self.pack.cases, forbidden, borrowed) if forbidden else None
        return Intake(boundary, settings.read_settings, gate, since, borrowed, leaks)

    def check_boundary(self, name: str, where: str) -> None:
        """Refuse a name that is no boundary's. `where` is the option or file that gave it."""
        names = self.pathway.boundaries
        if name not in names:
            mend = nearest_hint(name, set(names)) or f"Use one of {', '.join(names)}."
            raise Refusal("unknown_boundary", where, "the pathway has no such boundary", mend)

    def patterns(self, boundary: str, build: str) -> list[str]:
        written = self.pathway.boundaries[boundary].files or [f"evidence/{{build}}/{boundary}/**/*"]
        return [pattern.replace("\\", "/").replace("{build}", build) for pattern in written]

    def evidence_files(self, boundary: str, build: str) -> list[str]:
        patterns = self.patterns(boundary, build)
        return sorted({name for pattern in patterns for name in matching_files(self.file.parent, pattern)})

    def unclaimed(self, build: str, sources: Iterable[Source]) -> list[str]:
        """What lies in the build's evidence folder, and is no boundary's."""
        read = {source.path.absolute() for source in sources}
        holding = {folder for parent in {path.parent for path in read} for folder in (parent, *parent.parents)}
        claimed = read | holding
        return [
            f"evidence/{build}/{entry.name}"
            for entry in sorted(self.path(f"evidence/{build}").absolute().glob("*"))
            if entry not in claimed
            and any(path.is_file() and not is_litter(path.name) for path in chain([entry], entry.rglob("*")))
        ]

    def sources(self, boundary: str, build: str) -> list[Source]:
        # A name that is not valid in the system's encoding could not be written to sources.json.
        return [
            Source.at(self.file.parent / name, name.encode(errors="replace").decode())
            for name in self.evidence_files(boundary, build)
        ]
