"""A pathway file and everything that it names: the pack, the mappings and a build's evidence."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.glossary import Glossary
from contextsafe.contracts.mapping import MappingProfile
from contextsafe.contracts.pack import Pack
from contextsafe.contracts.pathway import REVIEW_LOG, Pathway, is_portable_name
from contextsafe.importers.gate import Gate, Roster
from contextsafe.importers.intake import Intake
from contextsafe.importers.leaks import Watch
from contextsafe.importers.streams import Source, is_litter
from contextsafe.tasks.engine.documents import read_document, read_profile
from contextsafe.tasks.engine.pack_folder import APPROVALS, read_pack
from contextsafe.tasks.engine.patterns import matching_files

if TYPE_CHECKING:
    from contextsafe.contracts.plan import CompiledPlan
    from contextsafe.pipeline.review.ledger import Ledger


def build_folder(pathway_file: Path, build: str) -> Path:
    if not is_portable_name(build):
        cause = "a build label names a folder, on Windows too"
        raise Refusal("invalid_name", "build", cause, "Use up to 64 letters, digits, dots, dashes and underscores.")
    return pathway_file.parent / "builds" / build


def build_of(receipt: Path) -> Path | None:
    """The build's folder, if the receipt lies in one or in its history."""
    return next((folder for folder in receipt.resolve().parents[:2] if folder.parent.name == "builds"), None)


def review_log_for(receipt: Path) -> Path:
    """The log of the receipt's pathway. A receipt that is filed elsewhere has its log beside it."""
    build = build_of(receipt)
    home = build.parent.parent if build else receipt.parent
    pathway = home / "pathway.toml"
    return Workspace.open(pathway).review_log if pathway.exists() else home / REVIEW_LOG


@dataclass(frozen=True)
class Workspace:
    file: Path
    pathway: Pathway

    @classmethod
    def open(cls, file: Path) -> "Workspace":
        if file.suffix.lower() != ".toml":
            raise Refusal("invalid_document", str(file), "a pathway is a .toml file", "Give the path of pathway.toml.")
        return cls(file, read_document(file, Pathway))

    def path(self, written: str) -> Path:
        return self.file.parent / written.replace("\\", "/")

    @cached_property
    def pack(self) -> Pack:
        return read_pack(self.path(self.pathway.pack), self.pathway.as_of)

    @cached_property
    def roster(self) -> Roster:
        cases = self.pack.cases  # A refusal of the pack names its own file.
        try:
            return Roster.of(cases, self.pathway.patients)
        except Refusal as refusal:
            raise refusal.inside(str(self.file)) from None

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

    # Most runs have no log, plan or approvals, so these import their code only where there is one.

    @cached_property
    def review(self) -> "Ledger | None":
        if not self.review_log.exists():
            return None
        from contextsafe.pipeline.review.ledger import Ledger

        return Ledger.read(self.review_log)

    @cached_property
    def plan(self) -> "CompiledPlan | None":
        if not (self.pathway.plan and self.pathway.engagement):
            return None
        from contextsafe.tasks.plan.packs import describe_folder
        from contextsafe.tasks.plan.plans import compile_plan

        pack = describe_folder(self.path(self.pathway.pack), self.pack)
        plan, engagement = self.path(self.pathway.plan), self.path(self.pathway.engagement)
        return compile_plan(plan, engagement, pack, self.pathway.as_of, list(self.pathway.boundaries))

    @cached_property
    def pack_is_approved(self) -> bool:
        folder = self.path(self.pathway.pack)
        if not (folder / APPROVALS).exists():
            return False
        from contextsafe.tasks.plan.packs import describe_folder, objections

        return not any(objections(describe_folder(folder, self.pack), self.pathway.as_of))

    def sign_off_digests(self) -> list[object]:
        """What the log, the plan and the approvals add to a run. Any of them that cannot be used is refused."""
        return [self.review and self.review.head, self.plan and self.plan.digest(), self.pack_is_approved]

    def intake(self, checkpoint: str, since: datetime | None = None) -> Intake:
        settings = self.pathway.boundaries[checkpoint].read_settings
        gate = Gate(self.roster, skip_others=settings.other_patients == "skip")
        return Intake(checkpoint, settings, gate, since, watch=self.watch(checkpoint))

    def watch(self, checkpoint: str) -> Watch | None:
        boundaries = self.pathway.boundaries
        forbidden, read_already = boundaries[checkpoint].must_not_carry, boundaries[checkpoint].fields.values()
        fields = [{k: v for k, v in each.fields.items() if v not in read_already} for each in boundaries.values()]
        return Watch.of(self.pack.cases, forbidden, fields) if forbidden else None

    def patterns(self, checkpoint: str, build: str) -> list[str]:
        written = self.pathway.boundaries[checkpoint].files or [f"evidence/{{build}}/{checkpoint}/**/*"]
        return [pattern.replace("\\", "/").replace("{build}", build) for pattern in written]

    def evidence_files(self, checkpoint: str, build: str) -> list[str]:
        patterns = self.patterns(checkpoint, build)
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

    def sources(self, checkpoint: str, build: str) -> list[Source]:
        # A name that is not valid in the system's encoding could not be written to sources.json.
        return [
            Source.at(self.file.parent / name, name.encode(errors="replace").decode())
            for name in self.evidence_files(checkpoint, build)
        ]
