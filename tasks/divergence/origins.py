"""Read the outcomes along the pathway, and tell each failure's origin from its echoes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, cast

from contextsafe.contracts.canonical import digest
from contextsafe.contracts.divergence import (
    Agreement,
    CheckpointState,
    ConceptPath,
    Divergence,
    Finding,
    FromExpected,
    FromPrevious,
    Gap,
)
from contextsafe.contracts.outcomes import FAIL_REASONS, NOT_SEEN, GapReason, Result
from contextsafe.contracts.rulebook import Station

# A value that is cleared, or that a receiver cannot recognise, is simply missing from there on.
_LEAVES_NOTHING = {"value_cleared", "name_type_lost", "context_lost", "spcu_scope_lost", "former_name_shown"}
_FOLLOWS_FROM_THAT = {"value_dropped", "period_lost"}
_UNCLEAR = {"ambiguous_evidence", "incomplete_export", "preliminary_only"}


def find_divergence(stations: Sequence[Station], results: Sequence[Result]) -> Divergence:
    earlier: dict[str | None, list[str]] = {None: []}
    for station in stations:
        earlier[station.checkpoint] = [station.after, *earlier[station.after]] if station.after else []
    paths: dict[tuple[str, str], dict[str, list[Result]]] = defaultdict(lambda: {s.checkpoint: [] for s in stations})
    for result in results:
        paths[result.case_id, result.concept][result.checkpoint].append(result)
    findings, concepts = [], []
    for outcomes in paths.values():
        path = _Path(outcomes, earlier)
        origins = list(path.findings())
        findings += origins
        concepts.append(path.summary(origins))
    order = [station.checkpoint for station in stations]
    return Divergence(
        pathway=tuple(order),
        follows={station.checkpoint: station.after for station in stations},
        findings=tuple(sorted(findings, key=lambda finding: order.index(finding.checkpoint))),
        gaps=tuple(sorted(_gaps(results), key=lambda gap: (order.index(gap.checkpoint), gap.reason))),
        concepts=tuple(concepts),
    )


def _is_decided(result: Result) -> bool:
    return result.status in ("pass", "fail")


def _explains(earlier: Result, later: Result) -> bool:
    follows = earlier.reason in _LEAVES_NOTHING and later.reason in _FOLLOWS_FROM_THAT
    return follows or earlier.failure_sha256 == later.failure_sha256


@dataclass
class _Origin:
    results: list[Result] = field(default_factory=list)
    echoes: dict[str, None] = field(default_factory=dict)


@dataclass
class _Path:
    """One case and concept. `earlier` lists the boundaries before each, nearest first."""

    outcomes: dict[str, list[Result]]
    earlier: dict[str | None, list[str]]

    def findings(self) -> Iterator[Finding]:
        origins: dict[str, _Origin] = defaultdict(_Origin)
        began: dict[int, str] = {}
        for checkpoint, results in self.outcomes.items():
            for result in (each for each in results if each.status == "fail"):
                cause = self._echoed(result)
                began[id(result)] = began[id(cause)] if cause else checkpoint
                if cause:
                    origins[began[id(cause)]].echoes[checkpoint] = None
                else:
                    origins[checkpoint].results.append(result)
        return (self._finding(checkpoint, origin) for checkpoint, origin in origins.items())

    def _echoed(self, result: Result) -> Result | None:
        """The same failure at the nearest boundary that decided the matter, if there is one."""
        for checkpoint in self.earlier[result.checkpoint]:
            same_item = [each for each in self.outcomes[checkpoint] if each.item == result.item]
            same_rule = [each for each in same_item if each.rule_id == result.rule_id]
            if any(map(_is_decided, same_rule or same_item)):
                return next((each for each in same_item if _explains(each, result)), None)
            if result.item == "forbidden" and not same_item:
                break  # That boundary may carry it, so passing it on is a fault of its own.
        return None

    def _was_seen(self, checkpoint: str) -> bool:
        return any(each.status != "blocked" and each.reason not in NOT_SEEN for each in self.outcomes[checkpoint])

    def _finding(self, checkpoint: str, origin: _Origin) -> Finding:
        first, before = origin.results[0], self.earlier[checkpoint]
        after = next((each for each in before if self._was_seen(each)), None)
        between = before[: before.index(after)] if after else before
        reasons = tuple(reason for reason in FAIL_REASONS if any(each.reason == reason for each in origin.results))
        return Finding(
            finding_id="F-" + digest([first.case_id, first.concept, checkpoint])[:8],
            case_id=first.case_id,
            concept=first.concept,
            checkpoint=checkpoint,
            after=after,
            unobserved=tuple(each for each in reversed(between) if self.outcomes[each]),
            reason=reasons[0],
            reasons=reasons,
            rule_ids=tuple(sorted({each.rule_id for each in origin.results})),
            echoes=tuple(origin.echoes),
            failure_sha256=digest(sorted({(each.item or "", each.failure_sha256 or "") for each in origin.results})),
        )

    def summary(self, origins: list[Finding]) -> ConceptPath:
        states = tuple(self._state(checkpoint) for checkpoint in self.outcomes)
        observed = [state.checkpoint for state in states if state.state == "observed"]
        unclear = any(state.state == "ambiguous" for state in states)
        agreement: Agreement = "indeterminate" if unclear else "agreed_where_observed" if observed else "unobserved"
        first = next(each for results in self.outcomes.values() for each in results)
        moves = {finding.checkpoint: finding.after for finding in origins if finding.after} | self._recoveries(observed)
        at = next((checkpoint for checkpoint in self.outcomes if checkpoint in moves), None)
        stayed: Agreement = agreement if unclear or len(observed) > 1 else "unobserved"
        return ConceptPath(
            case_id=first.case_id,
            concept=first.concept,
            checkpoints=states,
            from_expected=FromExpected(
                status="diverged" if origins else agreement, at=origins[0].checkpoint if origins else None
            ),
            from_previous=FromPrevious(status="diverged" if at else stayed, at=at, after=moves.get(at or "")),
        )

    def _recoveries(self, observed: list[str]) -> dict[str, str]:
        """Where a value is right again, which is a change from the boundary before too."""
        failing = {name for name in observed if any(each.status == "fail" for each in self.outcomes[name])}
        before = {name: next((each for each in self.earlier[name] if each in observed), "") for name in observed}
        return {name: previous for name, previous in before.items() if previous in failing and name not in failing}

    def _state(self, checkpoint: str) -> CheckpointState:
        results = self.outcomes[checkpoint]
        hashes = sorted({sha for each in results for sha in each.observed_sha256s})
        return CheckpointState(checkpoint=checkpoint, state=_how_seen(results), value_sha256s=tuple(hashes))


def _how_seen(results: list[Result]) -> Literal["observed", "unobserved", "ambiguous"]:
    if any(each.status == "fail" for each in results):
        return "observed"
    if any(each.reason in _UNCLEAR for each in results):
        return "ambiguous"
    return "observed" if any(each.status == "pass" for each in results) else "unobserved"


def _gaps(results: Sequence[Result]) -> Iterator[Gap]:
    groups: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in results:
        if result.status in ("indeterminate", "blocked"):
            groups[result.checkpoint, result.reason].append(result)
    for (checkpoint, reason), members in groups.items():
        yield Gap(
            finding_id="G-" + digest([checkpoint, reason])[:8],
            checkpoint=checkpoint,
            status="blocked" if members[0].status == "blocked" else "indeterminate",
            reason=cast(GapReason, reason),
            case_ids=tuple(sorted({each.case_id for each in members})),
            concepts=tuple(dict.fromkeys(each.concept for each in members)),
            rules=len(members),
            failure_sha256=digest(sorted({(each.case_id, each.concept, each.item or "") for each in members})),
        )
