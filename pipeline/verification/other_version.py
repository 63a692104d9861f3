"""Check a build that other code made.

Its bytes cannot be made again. So its documents must agree with each other, and its outcomes with today's.
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from contextsafe.contracts.build import Manifest
from contextsafe.contracts.canonical import digest
from contextsafe.contracts.divergence import Divergence
from contextsafe.contracts.outcomes import Result
from contextsafe.contracts.receipt import Payload, Receipt
from contextsafe.contracts.rulebook import Results
from contextsafe.pipeline.verification.differences import Difference
from contextsafe.pipeline.verification.recompute import not_reproduced
from contextsafe.tasks.engine.documents import read_data, read_document
from contextsafe.tasks.engine.folder import RECEIPT


def check_other_version(folder: Path, manifest: Manifest, stored: Receipt, fresh: Receipt) -> Iterator[Difference]:
    """`fresh` is the receipt that this version gives for the same evidence."""
    if edited := sorted(set(_edited(folder, manifest, stored.payload))):
        yield from (Difference("recomputed", name, "it does not agree with the rest of the build") for name in edited)
    elif _provenance(stored) != _provenance(fresh):
        yield not_reproduced(RECEIPT, stored, fresh)
    elif count := rules_judged_differently(stored.payload, fresh.payload):
        rules = "1 rule" if count == 1 else f"{count} rules"
        what = f"this version of ContextSafe judges the same evidence differently, in {rules}. Run the build again"
        yield Difference("version", "rules", what)


def rules_judged_differently(stored: Payload, today: Payload) -> int:
    """Those whose outcome is another or gone, and those that were added and fail or are undecided."""
    then, now = Counter(map(_outcome, stored.results)), Counter(map(_outcome, today.results))
    changed = {rule for rule, _status, _reason in then - now}
    added = {rule for rule, status, _reason in now - then if status not in ("pass", "not_applicable")}
    return len(changed | added)


def _outcome(result: Result) -> tuple[tuple[str | None, ...], str, str]:
    rule = (result.case_id, result.checkpoint, result.concept, result.rule_id, result.item)
    return rule, result.status, result.reason


def _provenance(receipt: Receipt) -> tuple[object, ...]:
    """What a receipt says that does not depend on the rules."""
    payload = receipt.payload
    return receipt.envelope, payload.scope, payload.inputs, payload.hashes.input_sha256, payload.relaxations.settings


def _edited(folder: Path, manifest: Manifest, payload: Payload) -> Iterator[str]:
    """The documents that the run cannot have written, though the manifest may give their hashes."""
    hashes = manifest.hashes
    for name in ("sources.json", "rules.json", "results.json", "divergence.json", RECEIPT):
        if any(step.inputs[name] != hashes.get(name) for step in manifest.steps if name in step.inputs):
            yield name
    if hashes.get("rules.json") != payload.hashes.rule_set_sha256:
        yield "rules.json"
    results = read_document(folder / "results.json", Results)
    if results.results != payload.results or results.counts != payload.relaxations.counts:
        yield "results.json"
    if read_document(folder / "divergence.json", Divergence) != payload.divergence:
        yield "divergence.json"
    written = read_data(folder / RECEIPT)["payload"]["results"]  # Today's model may have more fields.
    if digest(written) != payload.hashes.result_sha256 or not _tells_its_results(payload):
        yield RECEIPT


def _tells_its_results(payload: Payload) -> bool:
    """The summary counts the results, each failure is in a finding, and each undecided rule is in a gap."""
    failed, undecided = set(), set()
    for result in payload.results:
        if result.status == "fail":
            failed.add((result.case_id, result.concept, result.checkpoint))
        elif result.status in ("indeterminate", "blocked"):
            undecided.add((result.checkpoint, result.reason))
    in_findings = set()
    for finding in payload.divergence.findings:
        for boundary in (finding.checkpoint, *finding.echoes):
            in_findings.add((finding.case_id, finding.concept, boundary))
    in_gaps = {(gap.checkpoint, gap.reason) for gap in payload.divergence.gaps}
    tally = Counter(result.status for result in payload.results)
    return Counter(payload.summary) == tally and failed == in_findings and undecided == in_gaps
