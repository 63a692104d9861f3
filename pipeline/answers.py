"""What an assistant can ask about one pathway. It reads stored builds, and writes nothing.

The methods' docstrings are what the assistant is told of each tool.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt

from contextsafe.contracts.canonical import canonical_json
from contextsafe.contracts.delta import FindingChange
from contextsafe.contracts.divergence import Finding, Gap
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.receipt import Receipt
from contextsafe.pipeline.explaining.builds import list_builds, natural_order
from contextsafe.pipeline.explaining.journey import ShownValue, Stop, Trail, patient_journey
from contextsafe.tasks.diffing.compare import compare_receipts
from contextsafe.tasks.engine.folder import MANIFEST, BuildFolder
from contextsafe.tasks.rendering.sentences import sentence

PAGE_ITEMS, PAGE_BYTES = 50, 24_000
_LISTED = 5
_NUMBERS = re.compile(r"[0-9]+([._-][0-9]+)*")

Json = dict[str, Any]


@dataclass(frozen=True)
class Answers:
    pathway_file: Path
    show_values: bool

    def builds(self, offset: NonNegativeInt = 0) -> Json:
        """List the builds, in the order of their labels, with each one's verdict and counts."""
        labels = self._labels()
        page = [self._overview(label) for label in labels[offset : offset + PAGE_ITEMS]]
        return _placed(page, offset, len(labels))

    def findings(self, build: str | None = None, offset: NonNegativeInt = 0) -> Json:
        """List a build's findings (where a value first went wrong), then its gaps (what could not be checked).

        The default is the last build. A gap is not a pass.
        """
        build = build or self._last()
        payload = self._receipt(build).payload
        items = [*map(_finding, payload.divergence.findings), *map(_gap, payload.divergence.gaps)]
        return {"build": build, "verdict": payload.verdict, "summary": payload.summary, **paged(items, offset)}

    def diff(self, before: str | None = None, after: str | None = None, offset: NonNegativeInt = 0) -> Json:
        """Say what broke and what was fixed between two builds. The default is the last build and the one before it.

        Items are settings that were loosened, then findings that changed, then rules that can no longer be checked.
        """
        after = after or self._last()
        later = self._receipt(after)
        before = before or self._before(after)
        delta = compare_receipts(self._receipt(before), later)
        inputs = delta.inputs_changed
        items = [{"kind": "loosened", **setting.to_data()} for setting in inputs.loosened]
        items += map(_finding_change, sorted(delta.findings, key=lambda change: change.story != "newly_broken"))
        items += [
            {"kind": "no_longer_passing", **change.to_data()}
            for change in delta.changes
            if change.change == "regressed" and not (change.after and change.after.status == "fail")
        ]
        changed = [name for name in ("evidence", "mappings", "pack", "settings", "runner") if getattr(inputs, name)]
        head: Json = {"before": before, "after": after, "verdict": later.payload.verdict, "summary": delta.summary}
        head["undecided"] = delta.undecided
        return {**head, "inputs_changed": changed, **paged(items, offset)}

    def explain(self, case_id: str, build: str | None = None, offset: NonNegativeInt = 0) -> Json:
        """Follow one test patient, such as CTP-002, through each boundary. Failures come first.

        Values and file names are given only if the server was started with --show-values.
        """
        build = build or self._last()
        self._receipt(build)
        journey = patient_journey(self.pathway_file, build, case_id)
        items = [self._stop(trail, stop) for trail in journey.trails for stop in trail.stops]
        items.sort(key=lambda item: (item["status"] != "fail", item["status"] in ("pass", "not_applicable")))
        return {"build": build, "case_id": journey.case_id, "values_shown": self.show_values, **paged(items, offset)}

    def _labels(self) -> list[str]:
        """Also builds whose last run did not finish, so that an older one is never taken for the last."""
        started = (path.parent.name for path in self.pathway_file.parent.glob(f"builds/*/{MANIFEST}"))
        return sorted({*list_builds(self.pathway_file), *started}, key=natural_order)

    def _series(self) -> list[str]:
        """The labels, oldest first. Builds have no clock, and a guess could report a new fault as a fix."""
        labels = self._labels()
        if len({_NUMBERS.sub("0", label) for label in labels if label.casefold() != "baseline"}) > 1:
            cause = "the builds' labels do not show which came last"
            raise Refusal("ambiguous_build", "", cause, "Ask the user, and name the builds. `builds` lists them.")
        return labels

    def _last(self) -> str:
        if not (labels := self._series()):
            raise Refusal("no_receipt", "", "no build has been run", "Run `contextsafe run` first.")
        return labels[-1]

    def _before(self, build: str) -> str:
        finished = set(list_builds(self.pathway_file))
        labels = [label for label in self._series() if label in finished]
        if labels[0] == build:
            raise Refusal("no_receipt", "", "there is no earlier build to compare with", "Ask for its findings.")
        return labels[labels.index(build) - 1]

    def _receipt(self, build: str) -> Receipt:
        if build not in self._labels():
            raise Refusal("unknown_build", "", "this pathway has no such build", "The `builds` tool lists them.")
        return BuildFolder.of(self.pathway_file, build).receipt()

    def _overview(self, build: str) -> Json:
        try:
            payload = BuildFolder.of(self.pathway_file, build).receipt().payload
        except Refusal as refusal:
            return {"build": build, "verdict": None, "problem": refusal.message}
        found = payload.divergence
        counts = {"summary": payload.summary, "findings": len(found.findings), "gaps": len(found.gaps)}
        return {"build": build, "verdict": payload.verdict, **counts}

    def _stop(self, trail: Trail, stop: Stop) -> Json:
        item: Json = {
            "concept": trail.concept,
            "item": trail.item,
            "boundary": stop.checkpoint,
            "status": stop.status,
            "reasons": stop.reasons,
            "seen": [self._shown(seen) for seen in stop.seen[:_LISTED]],
            "seen_total": len(stop.seen),
        }
        if self.show_values:
            item["expected"] = trail.expected and trail.expected.to_data()
        return item

    def _shown(self, seen: ShownValue) -> Json:
        if not self.show_values:
            return {"pointer": seen.pointer}
        return {
            "pointer": seen.pointer,
            "value": seen.value and seen.value.to_data(),
            "file": seen.file and seen.file.path,
        }


def paged(items: Sequence[Json], offset: int) -> Json:
    """The items from `offset` on that fit in one answer, with the next page's offset."""
    page: list[Json] = []
    room = PAGE_BYTES
    for item in items[offset : offset + PAGE_ITEMS]:
        size = len(canonical_json(item))
        if size > room and page:
            break
        page.append(item if size <= room else {"omitted": "This item is too large. See the build's findings.html."})
        room -= min(size, room)
    return _placed(page, offset, len(items))


def _placed(page: list[Json], offset: int, total: int) -> Json:
    end = offset + len(page)
    return {"items": page, "total": total, "next_offset": end if end < total else None}


def _finding(finding: Finding) -> Json:
    """No hash is given, because a value can be guessed from its hash."""
    return {
        "kind": "finding",
        "finding_id": finding.finding_id,
        "text": sentence(finding),
        "case_id": finding.case_id,
        "concept": finding.concept,
        "boundary": finding.checkpoint,
        "reason": finding.reason,
        "also_seen_at": finding.echoes,
    }


def _gap(gap: Gap) -> Json:
    return {
        "kind": "gap",
        "finding_id": gap.finding_id,
        "boundary": gap.checkpoint,
        "status": gap.status,
        "reason": gap.reason,
        "concepts": gap.concepts,
        "case_ids": gap.case_ids[:_LISTED],
        "cases": len(gap.case_ids),
    }


def _finding_change(change: FindingChange) -> Json:
    finding = change.after or change.before
    return (_finding(finding) if finding else {}) | {"kind": change.story, "doubt": change.doubt}
