"""Begin each fault at each of a team's boundaries, and find out which setting hides those that are missed."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, get_args

from contextsafe.contracts.outcomes import FAIL_REASONS, Reason, Result
from contextsafe.contracts.pathway import Boundary
from contextsafe.contracts.selftest import Catch, SelfTest, Trial
from contextsafe.fixtures.hospital.faults import FAULTS, Fault
from contextsafe.fixtures.hospital.omissions import without
from contextsafe.fixtures.hospital.simulator import Injection
from contextsafe.pipeline.selftest.simulation import Simulation
from contextsafe.tasks.engine.workspace import Workspace


class LooseSetting(NamedTuple):
    """One setting that makes a boundary's check weaker. Each entry of `may_omit` is one."""

    key: str
    value: str

    def __str__(self) -> str:
        return f"{self.key} = {self.value}"


def selftest(workspace: Workspace) -> SelfTest:
    boundaries = tuple(workspace.pathway.boundaries)
    with TemporaryDirectory() as folder:
        simulation = Simulation(workspace, Path(folder, "export"))
        tester = _Tester(simulation)
        trials = [tester.trial(fault, at) for fault in FAULTS.values() for at in boundaries]
    tally = Counter(trial.status for trial in trials)
    failing = {at: sorted({result.rule_id for result in failures}) for at, failures in tester.healthy_failures.items()}
    return SelfTest(
        boundaries=boundaries,
        formats={at: writer or "not simulated" for at, writer in simulation.formats.items()},
        summary={status: tally[status] for status in get_args(Catch)},
        healthy_failures={at: tuple(rule_ids) for at, rule_ids in failing.items() if rule_ids},
        trials=tuple(trials),
    )


def _loosenings(boundary: Boundary) -> list[LooseSetting]:
    loosenings = [LooseSetting("may_omit", entry) for entry in dict.fromkeys(boundary.may_omit)]
    if boundary.messages:
        loosenings.append(LooseSetting("messages", ", ".join(boundary.messages)))
    if boundary.message_types:
        loosenings.append(LooseSetting("message_types", ", ".join(boundary.message_types)))
    if boundary.sightings == "latest":
        loosenings.append(LooseSetting("sightings", "latest"))
    if boundary.mapping:
        loosenings.append(LooseSetting("mapping", boundary.mapping))
    return loosenings


def _with_only(boundary: Boundary, kept: Sequence[LooseSetting]) -> Boundary:
    strict = Boundary()
    dropped = {
        loosening.key: getattr(strict, loosening.key) for loosening in _loosenings(boundary) if loosening not in kept
    }
    return boundary.model_copy(update=dropped | {"may_omit": _omitted(kept)})


def _omitted(loosenings: Sequence[LooseSetting]) -> tuple[str, ...]:
    return tuple(loosening.value for loosening in loosenings if loosening.key == "may_omit")


def _culprits(loosenings: list[LooseSetting], hides: Callable[[list[LooseSetting]], bool]) -> str:
    """Those that hide it alone, or else those without which it would show."""
    alone = [loosening for loosening in loosenings if hides([loosening])]
    named = alone or [
        loosening for loosening in loosenings if not hides([other for other in loosenings if other != loosening])
    ]
    return "; ".join(map(str, named or loosenings))


def _how(result: Result) -> tuple[object, ...]:
    return result.case_id, result.rule_id, result.item, result.failure_sha256


class _Tester:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation, self._hospital = simulation, simulation.hospital
        self._boundaries = simulation.workspace.pathway.boundaries
        self.healthy_failures = {
            at: [result for result in simulation.results(at) if result.status == "fail"]
            for at in self._boundaries
            if simulation.formats[at]
        }

    def trial(self, fault: Fault, at: str) -> Trial:
        injection = Injection(fault, at)
        trial = partial(Trial, fault=fault.id, title=fault.title, boundary=at)
        if obstacle := self._cannot_arise(injection):
            return trial(status="not_applicable", setting=obstacle)
        if reasons := self._catches(at, injection):
            setting = self._may_leave_it_out(injection)
            return trial(status="caught_if_exported" if setting else "caught", reasons=reasons, setting=setting)
        later = (name for name in self.healthy_failures if at in self._hospital.route_to(name)[:-1])
        noticed_at = next((name for name in later if self._catches(name, injection)), None)
        return trial(status="hidden", setting=self._hider(injection), noticed_at=noticed_at)

    def _catches(self, at: str, injection: Injection, settings: Boundary | None = None) -> tuple[Reason, ...]:
        """A rule that fails in the same way with no fault has caught nothing."""
        usual = set(map(_how, self.healthy_failures[at]))
        results = self._simulation.results(at, injection, settings)
        reasons = {result.reason for result in results if result.status == "fail" and _how(result) not in usual}
        return tuple(reason for reason in FAIL_REASONS if reason in reasons)

    def _cannot_arise(self, injection: Injection) -> str | None:
        fault, at = injection
        feed = self._hospital.feeds[at]
        if self._simulation.formats[at] is None:
            return "selftest cannot write this boundary's format"
        if fault.discloses and fault.change and set(fault.concepts).isdisjoint(feed.withholds):
            return f"no must_not_carry for {' or '.join(fault.concepts)}"
        if fault.discloses:
            return None if feed.withholds else "no must_not_carry"
        if fault.is_a_loss and not feed.after:
            return "no boundary comes before it"
        if not feed.can_begin(fault, self._hospital.feeds.get(feed.after or "")):
            return f"format = {self._boundaries[at].format or feed.format}"
        is_unchanged = self._simulation.export(at, injection) == self._simulation.export(at)
        if is_unchanged and fault.applied_to(self._hospital.charts) == self._hospital.charts:
            return "no case of the pack can show it"
        if is_unchanged or set(fault.concepts) <= set(feed.withholds):
            return f"must_not_carry = {', '.join(feed.withholds)}"
        return None

    def _may_leave_it_out(self, injection: Injection) -> str | None:
        """The entries of `may_omit` under which a passing export need not show the fault at all."""
        if injection.fault.discloses:
            return None
        healthy = self._hospital.charts
        faulty = injection.fault.applied_to(healthy)

        def hides(kept: list[LooseSetting]) -> bool:
            return without(faulty, _omitted(kept)) == without(healthy, _omitted(kept))

        entries = [
            loosening for loosening in _loosenings(self._boundaries[injection.at]) if loosening.key == "may_omit"
        ]
        return _culprits(entries, hides) if hides(entries) else None

    def _hider(self, injection: Injection) -> str:
        at, boundary = injection.at, self._boundaries[injection.at]

        def hides(kept: list[LooseSetting]) -> bool:
            return not self._catches(at, injection, _with_only(boundary, kept))

        if not hides([]):
            return _culprits(_loosenings(boundary), hides)
        results = self._simulation.results(at, injection, _with_only(boundary, []))
        if withheld := next(filter(None, (result.not_received_from for result in results)), None):
            return f"may_omit or must_not_carry at {withheld}"
        blocked = [result for result in results if result.status == "blocked"]
        if any(result.reason.startswith("pack_") for result in blocked):
            return "pack.toml: the pack is expired or withdrawn"
        if blocked:
            return f"assertions.toml: {', '.join(sorted({result.rule_id for result in blocked}))} expired or withdrawn"
        return "assertions.toml: no assertion checks this"
