"""Say what each boundary's exports hold, and which settings would read them. Nothing is applied."""

from collections.abc import Sequence
from dataclasses import dataclass

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.mapping import MappingRow
from contextsafe.contracts.observations import LocalToken
from contextsafe.contracts.pathway import ReadSettings
from contextsafe.contracts.readings import Count
from contextsafe.contracts.rulebook import Rulebook, Station
from contextsafe.contracts.values import Concept
from contextsafe.importers.gate import Roster
from contextsafe.importers.streams import Source
from contextsafe.tasks.inspection.bindings import suggest_rows
from contextsafe.tasks.inspection.carried import carried_concepts, suggest_omissions
from contextsafe.tasks.inspection.headings import identifying_fields
from contextsafe.tasks.inspection.places import suggest_fields
from contextsafe.tasks.inspection.scout import Survey, patient_entries, survey
from contextsafe.tasks.mapping.observe import observe
from contextsafe.tasks.rules.expand import expand
from contextsafe.tasks.workspace import Workspace

_TABLES_GUESSED_AT = 20


@dataclass(frozen=True)
class BoundaryReport:
    """As it would be with the suggestions applied. `settings` holds whole lines, with what is set already."""

    name: str
    patterns: list[str]
    formats: dict[str, tuple[str, ...]]
    refusals: list[Refusal]
    counts: dict[Count, int]
    sighted: list[str]
    unsighted: list[str]
    carried: list[Concept]
    unbound: list[tuple[Concept, LocalToken]]
    settings: dict[str, object]
    rows: list[MappingRow]


@dataclass(frozen=True)
class Inspection:
    """`colliding` lists the entries of [patients] that another patient's record has too."""

    boundaries: list[BoundaryReport]
    patients: dict[str, str]
    colliding: list[str]


def inspect(workspace: Workspace, build: str) -> Inspection:
    pathway, pack = workspace.pathway, workspace.pack
    sources = {name: workspace.sources(name, build) for name in pathway.boundaries}
    surveys = {
        name: survey(name, each, _first_settings(workspace, name, each), workspace.roster)
        for name, each in sources.items()
    }
    scouts = [each.scout for each in surveys.values()]
    # An identifier learnt at one boundary may be all that a record at another has.
    learnt = patient_entries(scouts)
    roster = Roster.of(pack.cases, learnt | pathway.patients)
    for name, first in surveys.items():
        latest = survey(name, sources[name], first.settings, roster) if learnt else first
        if fields := suggest_fields(latest.unread, latest.reading, pack, pathway.as_of):
            settings = latest.settings.model_copy(update={"fields": fields | latest.settings.fields})
            latest = survey(name, sources[name], settings, roster)
        surveys[name] = latest
    scouts += [each.scout for each in surveys.values()]
    rulebook = expand(pack, pathway.stations, pathway.as_of)
    return Inspection(
        boundaries=[
            _report(workspace, build, rulebook, s, surveys[s.checkpoint], sources[s.checkpoint])
            for s in rulebook.stations
        ],
        patients=patient_entries(scouts),
        colliding=sorted({value for scout in scouts for value in scout.collisions} & pathway.patients.keys()),
    )


def _first_settings(workspace: Workspace, checkpoint: str, sources: Sequence[Source]) -> ReadSettings:
    settings = workspace.pathway.boundaries[checkpoint].read_settings
    fields = dict(settings.fields)
    for source in sources[:_TABLES_GUESSED_AT]:
        fields = identifying_fields(source, workspace.roster, fields) | fields
    return settings.model_copy(update={"fields": fields})


def _report(
    workspace: Workspace, build: str, rulebook: Rulebook, station: Station, found: Survey, sources: Sequence[Source]
) -> BoundaryReport:
    name, reading = station.checkpoint, found.reading
    boundary, profile = workspace.pathway.boundaries[name], workspace.profiles.get(name)
    rows, observed = suggest_rows(reading, profile, workspace.glossary, rulebook)
    omissions = suggest_omissions(observed, rulebook, station)
    suggested: dict[str, object] = {
        "other_patients": "skip" if reading.counts.get("other_patients") else boundary.other_patients,
        "allow_production_flag": found.settings.allow_production_flag,
        "fields": found.settings.fields,
        "may_omit": (*boundary.may_omit, *omissions),
        "mapping": boundary.mapping or (f"mappings/{name}.json" if rows else None),
    }
    formats = {each.sha256: each.formats for each in reading.sources}
    as_now = observe(reading, profile, workspace.glossary).observations
    return BoundaryReport(
        name=name,
        patterns=workspace.patterns(name, build),
        formats={source.name: formats.get(source.sha256, ()) for source in sources},
        refusals=found.refusals,
        counts=reading.counts,
        sighted=sorted(reading.case_ids),
        unsighted=sorted({case.case_id for case in rulebook.cases} - reading.case_ids),
        carried=carried_concepts(observed),
        unbound=list(dict.fromkeys((each.concept, token) for each in as_now for token in each.unbound or ())),
        settings={key: value for key, value in suggested.items() if value != getattr(boundary, key)},
        rows=rows,
    )
