"""Say what each boundary's exports hold, and which settings would read them. Nothing is applied."""

from dataclasses import dataclass
from itertools import chain

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.mapping import MappingRow
from contextsafe.contracts.readings import Count
from contextsafe.contracts.rulebook import JudgedBoundary
from contextsafe.contracts.values import Concept
from contextsafe.importers.gate import Gate, Roster
from contextsafe.importers.intake import Intake
from contextsafe.importers.scan import guess_fields
from contextsafe.pipeline.inspection.bindings import suggest_rows, unbound_codes
from contextsafe.pipeline.inspection.carried import carried_concepts, carried_entries, suggest_omissions
from contextsafe.pipeline.inspection.lab import lab_mismatches
from contextsafe.pipeline.inspection.places import declared_texts, suggest_fields, undecided_places
from contextsafe.pipeline.inspection.survey import Survey, patient_entries, survey
from contextsafe.tasks.engine.workspace import Workspace
from contextsafe.tasks.mapping.observe import observe
from contextsafe.tasks.rules.expand import expand

_TABLES_GUESSED_AT = 20


@dataclass(frozen=True)
class BoundaryReport:
    """As it would be with the suggestions applied. `settings` holds whole lines, with what is set already.

    `entries` is all that it carries, in the words of `may_omit`. `lost` are the suggested omissions that the boundary
    before it still carries.
    """

    name: str
    after: str | None
    patterns: list[str]
    formats: dict[str, tuple[str, ...]]
    refusals: list[Refusal]
    counts: dict[Count, int]
    sighted: list[str]
    unsighted: list[str]
    carried: list[Concept]
    entries: set[str]
    forbidden: list[Concept]
    unread_columns: list[str]
    undecided: dict[Concept, list[str]]
    unbound: dict[str, list[str]]
    lab: list[str]
    settings: dict[str, object]
    lost: list[str]
    rows: list[MappingRow]


@dataclass(frozen=True)
class Inspection:
    """`colliding` lists the entries of [patients] that another patient's record has too."""

    boundaries: list[BoundaryReport]
    patients: dict[str, str]
    colliding: list[str]
    unclaimed: list[str]


class Inspector:
    def __init__(self, workspace: Workspace, build: str) -> None:
        pathway = workspace.pathway
        self._workspace, self._build = workspace, build
        self._sources = {name: workspace.sources(name, build) for name in pathway.boundaries}
        self._rulebook = expand(workspace.pack, pathway.judge_settings, pathway.as_of)
        self._declared = declared_texts(self._rulebook)
        self._surveys: dict[str, Survey] = {}
        self._reports: dict[str, BoundaryReport] = {}

    def inspection(self) -> Inspection:
        workspace, listed = self._workspace, self._workspace.pathway.patients
        first = {name: self._first_survey(name, workspace.roster) for name in self._sources}
        # An identifier learnt at one boundary may be all that a record at another has.
        learnt = patient_entries([found.gate for found in first.values()])
        roster = Roster.of(workspace.pack.cases, learnt | listed)
        for judged in self._rulebook.boundaries:
            name = judged.checkpoint
            found = self._first_survey(name, roster) if learnt else first[name]
            self._surveys[name] = self._with_fields(judged, found, roster)
            self._reports[name] = self._report(judged)
        gates = [found.gate for found in (*first.values(), *self._surveys.values())]
        return Inspection(
            boundaries=list(self._reports.values()),
            patients=patient_entries(gates),
            colliding=sorted({value for gate in gates for value in gate.collisions} & listed.keys()),
            unclaimed=workspace.unclaimed(self._build, chain(*self._sources.values())),
        )

    def _first_survey(self, name: str, roster: Roster) -> Survey:
        settings = self._workspace.pathway.boundary(name).read_settings
        for source in self._sources[name][:_TABLES_GUESSED_AT]:
            guessed = guess_fields(source, Intake(name, settings, Gate(roster, skip_others=True)))
            settings = settings.model_copy(update={"fields": guessed | settings.fields})
        return survey(name, self._sources[name], settings, roster)

    def _with_fields(self, judged: JudgedBoundary, found: Survey, roster: Roster) -> Survey:
        earlier = [found.reading for found in self._surveys.values()]
        guessed = suggest_fields(found.unread, found.reading, self._declared, earlier)
        own = found.settings.fields
        # A place that is set stands, unless it is empty and the forbidden value has turned up in another.
        settled = own.keys() - set(judged.must_not_carry)
        new = {name: place for name, place in guessed.items() if name not in settled and place not in own.values()}
        if not new:
            return found
        settings = found.settings.model_copy(update={"fields": own | new})
        return survey(judged.checkpoint, self._sources[judged.checkpoint], settings, roster)

    def _report(self, judged: JudgedBoundary) -> BoundaryReport:
        workspace, rulebook, name = self._workspace, self._rulebook, judged.checkpoint
        found, boundary = self._surveys[name], workspace.pathway.boundary(name)
        reading, profile = found.reading, workspace.profiles.get(name)
        rows, observed = suggest_rows(reading, profile, workspace.glossary, rulebook)
        undecided = undecided_places(found.unread, reading, self._declared, found.settings.fields)
        # To excuse a value that is there, and merely not read, would leave it unchecked for good.
        omissions = [entry for entry in suggest_omissions(observed, rulebook, judged) if entry not in undecided]
        suggested: dict[str, object] = {
            "other_patients": "skip" if reading.counts.get("other_patients") else boundary.other_patients,
            "allow_production_flag": found.settings.allow_production_flag,
            "fields": found.settings.fields,
            "may_omit": (*boundary.may_omit, *omissions),
            "mapping": boundary.mapping or (f"mappings/{name}.json" if rows else None),
        }
        formats = {source.sha256: source.formats for source in reading.sources}
        carried = carried_concepts(observed)
        has_only_columns = not any(sighting.traits.room for sighting in observed.sightings or ())
        return BoundaryReport(
            name=name,
            after=judged.after,
            patterns=workspace.patterns(name, self._build),
            formats={source.name: formats.get(source.sha256, ()) for source in self._sources[name]},
            refusals=found.refusals,
            counts=reading.counts,
            sighted=sorted(reading.case_ids),
            unsighted=sorted({case.case_id for case in rulebook.cases} - reading.case_ids),
            carried=carried,
            entries=carried_entries(observed),
            forbidden=[concept for concept in carried if concept in judged.must_not_carry],
            unread_columns=list(filter(None, found.unread)) if has_only_columns else [],
            undecided=undecided,
            unbound=unbound_codes(observe(reading, profile, workspace.glossary), workspace.glossary),
            lab=lab_mismatches(observed, rulebook),
            settings={key: value for key, value in suggested.items() if value != getattr(boundary, key)},
            lost=[entry for entry in omissions if judged.after and entry in self._reports[judged.after].entries],
            rows=rows,
        )
