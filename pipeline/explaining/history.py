"""Findings across builds: in which each began, and in which it ended."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from contextsafe.contracts.base import Contract
from contextsafe.contracts.delta import Doubt
from contextsafe.contracts.divergence import Finding
from contextsafe.contracts.outcomes import Status
from contextsafe.contracts.receipt import Verdict
from contextsafe.pipeline.explaining.builds import StoredBuild, list_builds
from contextsafe.tasks.diffing.endings import Checks, doubt, ending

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
    doubt: Doubt | None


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
    doubt: Doubt | None = None

    def go_unseen(self, build: str, last_seen: Checks, now: Checks) -> None:
        story = ending(self.finding, last_seen, now)
        if story == "no_longer_checked":
            self.state = "not_checked"
            self.not_checked_in.append(build)
        elif story == "fixed":
            self.state, self.ended = "fixed", build
            self.doubt = doubt(self.finding, last_seen, now)
        else:
            self.state, self.ended = "moved", build


def finding_history(pathway_file: Path, labels: Sequence[str] = ()) -> History:
    """Over these builds in this order, or else over all."""
    builds: list[BuildSummary] = []
    lives: list[_Life] = []
    # Each with the checks of the build that last saw it.
    unended: dict[str, tuple[_Life, Checks]] = {}
    for build in labels or list_builds(pathway_file):
        receipt = StoredBuild.open(pathway_file, build).receipt
        payload, checks = receipt.payload, Checks(receipt.payload)
        found = {finding.finding_id: finding for finding in payload.divergence.findings}
        for finding_id in unended.keys() - found.keys():
            life, last_seen = unended[finding_id]
            life.go_unseen(build, last_seen, checks)
            if life.ended:
                del unended[finding_id]
        for finding_id, finding in found.items():
            if finding_id in unended:
                life = unended[finding_id][0]
            else:
                life = _Life(finding, build)
                lives.append(life)
            life.finding, life.last_seen, life.state = finding, build, "open"
            unended[finding_id] = life, checks
        builds.append(
            BuildSummary(
                build=build,
                verdict=payload.verdict,
                summary=payload.summary,
                findings=len(found),
                payload_sha256=receipt.payload_sha256,
            )
        )
    return History(builds=tuple(builds), findings=tuple(Episode(**vars(life)) for life in lives))
