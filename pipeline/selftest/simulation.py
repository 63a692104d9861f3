"""A simulated hospital with a team's own pathway, and what the team's rules make of its exports."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import get_args

from contextsafe.contracts.observations import ObservationSet
from contextsafe.contracts.outcomes import Result
from contextsafe.contracts.pathway import Boundary, ReadSettings
from contextsafe.contracts.readings import Reading
from contextsafe.contracts.rulebook import Rulebook
from contextsafe.contracts.terminology import RESULT_MESSAGES
from contextsafe.contracts.values import Subject
from contextsafe.fixtures.chart import charts_of
from contextsafe.fixtures.hospital.simulator import STAGES, Feed, Hospital, Injection
from contextsafe.importers.gate import Gate
from contextsafe.importers.intake import Intake
from contextsafe.importers.leaks import LeakScanner
from contextsafe.importers.scan import read_boundary
from contextsafe.importers.streams import Source
from contextsafe.pipeline.selftest.formats import formats_in_use
from contextsafe.tasks.engine.workspace import Workspace
from contextsafe.tasks.evaluation.evaluate import evaluate
from contextsafe.tasks.mapping.observe import observe
from contextsafe.tasks.rules.expand import expand


def _simulated_type(wanted: str) -> str:
    """The simulator's message that does the job of a site's: OML for ORM, say."""
    kind, _, event = wanted.upper().partition("^")
    if kind in RESULT_MESSAGES:
        return "ORU"
    if kind.startswith("O"):
        return "OML"
    return "ADT" if event[:3] in ("", "A08", "A31") else "ADT^A04"


class Simulation:
    """Exports are written to the file `scratch` to be read. Most recur, so each step remembers what it gave."""

    def __init__(self, workspace: Workspace, scratch: Path) -> None:
        self.workspace, self._scratch = workspace, scratch
        pathway = workspace.pathway
        self._rulebook = expand(workspace.pack, pathway.judge_settings, pathway.as_of)
        self.formats = formats_in_use(workspace)
        # A boundary that cannot be simulated is not tried. It still has to pass patients on to those after it.
        feeds = {}
        for name, after in pathway.follows.items():
            boundary = pathway.boundaries[name]
            stages = STAGES if boundary.message_types or boundary.messages else ("results",)
            feeds[name] = Feed(self.formats[name] or "hl7v2", stages, after, boundary.must_not_carry)
        self.hospital = Hospital(charts_of(workspace.pack, pathway.as_of), feeds, pathway.as_of)
        self._exports: dict[object, bytes] = {}
        self._readings: dict[object, Reading] = {}
        self._observed: dict[object, ObservationSet] = {}

    def export(self, at: str, injection: Injection | None = None) -> bytes:
        if injection and injection.at not in self.hospital.route_to(at):
            injection = None
        key = replace(self.hospital.feeds[at], after=None), injection and (injection.fault.id, injection.at == at)
        if key not in self._exports:
            self._exports[key] = self.hospital.export(at, *filter(None, [injection]))
        return self._exports[key]

    def results(self, at: str, injection: Injection | None = None, settings: Boundary | None = None) -> list[Result]:
        """The outcomes at one boundary, for the fault's concepts. `settings` stand in for the boundary's own."""
        boundaries = self.workspace.pathway.boundaries | ({at: settings} if settings else {})
        concepts = injection.fault.concepts if injection and not injection.fault.discloses else get_args(Subject)
        rulebook = self._narrowed(at, boundaries[at], concepts)
        needed = {*self.hospital.route_to(at), *(rule.preserved_from or at for rule in rulebook.team_rules)}
        observed = [self._observe(name, self.export(name, injection), boundaries[name]) for name in needed]
        return list(evaluate(rulebook, observed).results)

    def _narrowed(self, at: str, settings: Boundary, concepts: Collection[str]) -> Rulebook:
        """Earlier boundaries are still judged, because they can excuse a loss, but have no rules to write down."""
        whole, route = self._rulebook, self.hospital.route_to(at)
        messages = {_simulated_type(wanted): omitted for wanted, omitted in settings.messages.items()}
        own = {"may_omit": settings.may_omit, "sightings": settings.sightings, "messages": messages}
        expectations = []
        for expectation in whole.expectations:
            if expectation.concept in concepts and at in expectation.rules:
                rules = {name: ids if name == at else () for name, ids in expectation.rules.items() if name in route}
                expectations.append(expectation.model_copy(update={"rules": rules}))
        boundaries = [other.model_copy(update=own) if other.checkpoint == at else other for other in whole.boundaries]
        team_rules = [rule for rule in whole.team_rules if rule.checkpoint == at and rule.concept in concepts]
        return whole.model_copy(
            update={"boundaries": boundaries, "expectations": expectations, "team_rules": team_rules}
        )

    def _observe(self, at: str, export: bytes, settings: Boundary) -> ObservationSet:
        types = tuple(map(_simulated_type, settings.message_types))
        key = at, export, types, settings.mapping
        if key not in self._observed:
            reading = self._read(export, types, settings.must_not_carry).model_copy(update={"checkpoint": at})
            profile = self.workspace.profiles[at] if settings.mapping else None
            self._observed[key] = observe(reading, profile, self.workspace.glossary)
        return self._observed[key]

    def _read(self, export: bytes, types: tuple[str, ...], forbidden: tuple[str, ...]) -> Reading:
        key = export, types, forbidden
        if key not in self._readings:
            self._scratch.write_bytes(export)
            gate = Gate(self.workspace.roster, skip_others=False)
            leaks = LeakScanner.of(self.workspace.pack.cases, forbidden, ()) if forbidden else None
            intake = Intake("selftest", ReadSettings(message_types=types), gate, leaks=leaks)
            self._readings[key] = read_boundary([Source.at(self._scratch, "the simulated export")], intake)
        return self._readings[key]
