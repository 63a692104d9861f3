"""Findings across builds: in which each began, and in which it ended."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from contextsafe.contracts.base import Contract
from contextsafe.contracts.divergence import Finding
from contextsafe.contracts.outcomes import Status
from contextsafe.contracts.receipt import Verdict
from contextsafe.tasks.diffing.compare import Key, ending, failed_rules, results_by_key
from contextsafe.tasks.explaining.builds import StoredBuild, list_builds

# `moved`: the value still fails there, but now goes wrong at an earlier boundary.
State = Literal["open", "fixed", "moved", "not_checked"]


class BuildSummary(Contract):
    build: str
    verdict: Verdict
    summary: dict[Status, int]
    findings: int
    payload_sha256: str


class Episode(Contract):
    """One unbroken life of a finding. A build that could not check it does not end it."""

    finding: Finding
    began: str
    last_seen: str
    ended: str | None
    state: State
    not_checked_in: tuple[str, ...]


class History(Contract):
    writes_nulls = True

    builds: tuple[BuildSummary, ...]
    findings: tuple[Episode, ...]


@dataclass
class _Life:
    finding: Finding
    began: str
    last_seen: str = ""
    ended: str | None = None
    state: State = "open"
    not_checked_in: list[str] = field(default_factory=list)


def finding_history(pathway_file: Path, labels: Sequence[str] = ()) -> History:
    """Over these builds in this order, or else over all."""
    builds: list[BuildSummary] = []
    lives: list[_Life] = []
    unended: dict[str, _Life] = {}
    rules: dict[str, list[Key]] = {}
    for build in labels or list_builds(pathway_file):
        receipt = StoredBuild.open(pathway_file, build).receipt
        payload = receipt.payload
        failed, results = failed_rules(payload), results_by_key(payload)
        rules |= failed
        for finding_id in [each for each in unended if each not in failed]:
            life, story = unended[finding_id], ending(rules[finding_id], results)
            if story == "no_longer_checked":
                life.state = "not_checked"
                life.not_checked_in.append(build)
            else:
                life.state, life.ended = "fixed" if story == "fixed" else "moved", build
                del unended[finding_id]
        for finding in payload.divergence.findings:
            if finding.finding_id not in unended:
                unended[finding.finding_id] = _Life(finding, build)
                lives.append(unended[finding.finding_id])
            life = unended[finding.finding_id]
            life.finding, life.last_seen, life.state = finding, build, "open"
        builds.append(
            BuildSummary(
                build=build,
                verdict=payload.verdict,
                summary=payload.summary,
                findings=len(failed),
                payload_sha256=receipt.payload_sha256,
            )
        )
    return History(builds=tuple(builds), findings=tuple(Episode(**vars(life)) for life in lives))
