"""Findings across builds: in which each began, and in which it ended."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from contextsafe.contracts.base import Contract
from contextsafe.contracts.delta import Doubt
from contextsafe.contracts.divergence import Finding
from contextsafe.contracts.outcomes import Status
from contextsafe.contracts.receipt import Verdict
from contextsafe.pipeline.explaining.builds import list_builds
from contextsafe.tasks.diffing.endings import Checks, doubt, ending
from contextsafe.tasks.engine.folder import RECEIPT, BuildFolder

# `moved`: the value still fails there, but now goes wrong at an earlier boundary.
State = Literal["open", "fixed", "moved", "not_checked"]


class BuildSummary(Contract):
    build: str
    verdict: Verdict
    summary: dict[Status, int]
    findings: int
    payload_sha256: str


class Episode(Contract):
    """The builds from when a finding began until it ended. A build that could not check it does not end it."""

    finding: Finding
    began: str
    last_seen: str
    ended: str | None = None
    state: State = "open"
    not_checked_in: tuple[str, ...] = ()
    doubt: Doubt | None = None


class History(Contract):
    writes_nulls = True

    builds: tuple[BuildSummary, ...]
    findings: tuple[Episode, ...]


def finding_history(pathway_file: Path, labels: Sequence[str] = ()) -> History:
    """Follow each finding through these builds in this order, or else through all builds."""
    builds: list[BuildSummary] = []
    episodes: list[Episode] = []
    # By finding id: the index of its episode, and the checks of the build that last had it.
    unended: dict[str, tuple[int, Checks]] = {}
    # A pathway with no builds of its own goes on to those of another in its folder, and is refused there.
    stored = sorted(receipt.parent.name for receipt in pathway_file.parent.glob(f"builds/*/{RECEIPT}"))
    for build in labels or list_builds(pathway_file) or stored:
        receipt = BuildFolder.of(pathway_file, build).receipt()
        payload, checks = receipt.payload, Checks(receipt.payload)
        found = {finding.finding_id: finding for finding in payload.divergence.findings}
        for finding_id in unended.keys() - found.keys():
            index, last_seen = unended[finding_id]
            episodes[index] = _not_found_in(build, episodes[index], last_seen, checks)
            if episodes[index].ended:
                del unended[finding_id]
        for finding_id, finding in found.items():
            if finding_id in unended:
                index = unended[finding_id][0]
                seen_again = {"finding": finding, "last_seen": build, "state": "open"}
                episodes[index] = episodes[index].model_copy(update=seen_again)
            else:
                index = len(episodes)
                episodes.append(Episode(finding=finding, began=build, last_seen=build))
            unended[finding_id] = index, checks
        builds.append(
            BuildSummary(
                build=build,
                verdict=payload.verdict,
                summary=payload.summary,
                findings=len(found),
                payload_sha256=receipt.payload_sha256,
            )
        )
    return History(builds=tuple(builds), findings=tuple(episodes))


def _not_found_in(build: str, episode: Episode, last_seen: Checks, now: Checks) -> Episode:
    story = ending(episode.finding, last_seen, now)
    if story == "no_longer_checked":
        return episode.model_copy(update={"state": "not_checked", "not_checked_in": (*episode.not_checked_in, build)})
    if story == "fixed":
        doubted = doubt(episode.finding, last_seen, now)
        return episode.model_copy(update={"state": "fixed", "ended": build, "doubt": doubted})
    return episode.model_copy(update={"state": "moved", "ended": build})
