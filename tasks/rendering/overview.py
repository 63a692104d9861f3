"""What findings.html and receipt.html show. Values and file names come only from a `Report`."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import date
from itertools import starmap
from typing import NamedTuple

from contextsafe.contracts.divergence import Finding
from contextsafe.contracts.outcomes import STATUSES, Place
from contextsafe.contracts.receipt import Payload, Receipt
from contextsafe.tasks.divergence.groups import FindingGroup, group_findings
from contextsafe.tasks.rendering.caveats import setting_place, setting_words, tallies, warnings
from contextsafe.tasks.rendering.concepts import concept_name, item_name
from contextsafe.tasks.rendering.diagram import Diagram, draw
from contextsafe.tasks.rendering.gaps import WHY_GAPS_MATTER, ToldGap, has_no_file, tell_gaps
from contextsafe.tasks.rendering.grid import Marks, marks_of, patient_grid
from contextsafe.tasks.rendering.language import _, ngettext
from contextsafe.tasks.rendering.markup import Cell, HtmlTable, beside, code, lines, listed, mark, note, parts
from contextsafe.tasks.rendering.reasons import advice, what_happened
from contextsafe.tasks.rendering.report import Mismatch, Report
from contextsafe.tasks.rendering.sentences import (
    acceptance,
    controls_sentence,
    feeds_sentence,
    group_sentence,
    verdict_sentence,
)
from contextsafe.tasks.rendering.statuses import MARKS
from contextsafe.tasks.rendering.values import place_words

# findings.csv and sources.json list the rest.
MOST_PATIENTS, MOST_PLACES, MOST_FILES = 50, 3, 5


class Card(NamedTuple):
    """A group of findings, or a gap. `advice` and `snippets` are headings with their text."""

    anchor: str
    mark: str
    sentence: str
    accepted: str
    remarks: list[str]
    advice: list[tuple[str, str]]
    table: HtmlTable
    snippets: list[tuple[str, str]]


def overview(receipt: Receipt, report: Report | None) -> dict[str, object]:
    """The variables of build.html: for findings.html if there is a report, and else for receipt.html."""
    payload = receipt.payload
    groups, marks = group_findings(payload), marks_of(payload)
    diagram = draw(payload, marks)
    failure_sources = {} if report else _failure_sources(payload)
    return {
        "payload": payload,
        "payload_sha256": None if report else receipt.payload_sha256,
        "lead": verdict_sentence(payload, len(groups)),
        "findings": [_finding_card(group, report, failure_sources) for group in groups],
        "gaps": [_gap_card(told, report) for told in tell_gaps(payload)],
        "warnings": warnings(payload),
        "loosenings": _loosenings(payload),
        "loosened": _loosened(payload),
        "counts": [(_(MARKS[status][1]), f"{payload.summary.get(status, 0):,}") for status in STATUSES],
        "legend": _legend(diagram),
        "diagram": diagram,
        "grid": _grid(payload, marks),
        "read": _what_was_read(payload, report),
        "rules": None if report else _rule_counts(payload),
        "scope": list(_scope(receipt)),
    }


def _legend(diagram: Diagram) -> list[str]:
    usual = ["pass", "fail", "echo", "indeterminate", "blocked", "not_applicable"]
    return [*usual, "no_check"] if any(box.style == "no_check" for box in diagram.boxes) else usual


def _grid(payload: Payload, marks: Marks) -> HtmlTable:
    rows = []
    for row in patient_grid(payload, marks):
        patients = beside(listed(row.case_ids), _("cisgender control") if row.is_control else "")
        rows.append([patients, *(lines(*starmap(mark, cell)) for cell in row.cells)])
    return HtmlTable([_("Patient"), *payload.divergence.pathway], rows, "grid")


FailureSources = dict[tuple[str, str, str], dict[Place, None]]


def _failure_sources(payload: Payload) -> FailureSources:
    """The places in the evidence behind the failures, by case, boundary and concept."""
    failure_sources: FailureSources = {}
    for result in payload.results:
        if result.status == "fail":
            key = (result.case_id, result.checkpoint, result.concept)
            failure_sources.setdefault(key, {}).update(dict.fromkeys(result.trace.sources))
    return failure_sources


def _finding_card(group: FindingGroup, report: Report | None, failure_sources: FailureSources) -> Card:
    first, findings = group.findings[0], group.findings
    accepted = report.accepted if report else {}
    remarks = list(filter(None, [controls_sentence(group), feeds_sentence(findings)]))
    if echoes := dict.fromkeys(name for finding in findings for name in finding.echoes):
        remarks.append(_("It carries on to {boundaries}.", boundaries=", ".join(echoes)))
    why, check = advice(first.concept, first.reason)
    said, rows, snippets = [(_("Why it matters"), why)], [], []
    if report:
        said.append((_("Check first"), check))
        columns = [_("Patient"), _("Expected"), _("Seen"), _("Where"), _("Sightings affected")]
        for finding in findings[:MOST_PATIENTS]:
            for mismatch in report.mismatches(finding):
                rows.append([_patient(finding, mismatch.item, accepted), *_mismatch_cells(mismatch)])
        if len(findings) > MOST_PATIENTS:
            remarks.append(_("The first {number} are shown. findings.csv has them all.", number=MOST_PATIENTS))
        if suggested := report.suggested_rows(findings):
            text = ",\n".join(json.dumps(row.to_data(), ensure_ascii=False) for row in suggested)
            snippets.append((_("Mapping rows to add, if the codes mean the same"), text))
        snippets.append((_("To see the source"), _explain_command(report, first.case_id) + " --evidence"))
    else:
        columns = [_("Patient"), _("Outcome"), _("Rules"), _("Source hash and pointer")]
        rows = [[_patient(finding, None, accepted), *_outcome_cells(finding, failure_sources)] for finding in findings]
    taken = acceptance([finding.finding_id for finding in findings], accepted)
    table = HtmlTable(columns, rows, "stacks values" if report else "stacks")
    return Card(first.finding_id, "fail", group_sentence(findings), taken, remarks, said, table, snippets)


def _explain_command(report: Report, case_id: str) -> str:
    is_one_word = all(letter.isalnum() or letter in "._-" for letter in report.build)
    build = report.build if is_one_word else f'"{report.build}"'
    return f"contextsafe explain pathway.toml --build {build} {case_id}"


def _patient(finding: Finding, item: str | None, accepted: Mapping[str, date]) -> Cell:
    taken = acceptance([finding.finding_id], accepted)
    return lines(finding.case_id, note(item_name(item)), note(code(finding.finding_id)), note(taken))


def _mismatch_cells(mismatch: Mismatch) -> list[Cell]:
    files: dict[str, list[str]] = {}
    for place in mismatch.places[:MOST_PLACES]:
        files.setdefault(place.file, []).append(place_words(place.pointer, place.carrier))
    where = lines(*(lines("; ".join(places), note(code(file))) for file, places in files.items()))
    count = _("{some} of {all}", some=mismatch.affected, all=mismatch.judged) if mismatch.judged else ""
    return [parts(mismatch.expected, "b"), parts(mismatch.seen, "mark"), where, count]


def _outcome_cells(finding: Finding, failure_sources: FailureSources) -> list[Cell]:
    sources = list(failure_sources.get((finding.case_id, finding.checkpoint, finding.concept), ()))[:MOST_PLACES]
    return [
        lines(*(lines(what_happened(finding.concept, reason), note(code(reason))) for reason in finding.reasons)),
        listed(finding.rule_ids),
        lines(*(code(f"{source.source_sha256[:12]} {source.source_pointer}") for source in sources)),
    ]


def _gap_card(told: ToldGap, report: Report | None) -> Card:
    gap = told.gap
    accepted = report.accepted if report else {}
    said = [(_("Why it matters"), _(WHY_GAPS_MATTER))] + ([(_("Check first"), told.check)] if report else [])
    row: list[Cell] = [
        lines(code(gap.finding_id), note(code(gap.reason))),
        listed(gap.case_ids),
        ", ".join(map(concept_name, gap.concepts)),
    ]
    table = HtmlTable([_("Finding"), _("Patients"), _("Concepts")], [row])
    return Card(gap.finding_id, gap.status, told.sentence, acceptance([gap.finding_id], accepted), [], said, table, [])


def _loosenings(payload: Payload) -> list[tuple[str, str]]:
    """Each effect once, with the boundaries where it holds."""
    places: dict[str, list[str]] = {}
    for relaxation in payload.relaxations.settings:
        places.setdefault(setting_words(relaxation), []).append(setting_place(relaxation))
    return [(effect, ", ".join(names)) for effect, names in places.items()]


def _loosened(payload: Payload) -> HtmlTable:
    settings = payload.relaxations.settings
    rows = [[setting_place(setting), code(setting.setting), setting_words(setting)] for setting in settings]
    return HtmlTable([_("Boundary"), _("Setting"), _("Effect")], rows)


def _what_was_read(payload: Payload, report: Report | None) -> HtmlTable:
    counted: dict[str, list[Cell]] = {}
    for tally in tallies(payload):
        counted.setdefault(tally.boundary, []).append(mark("warning", tally.words) if tally.is_warning else tally.words)
    rows: list[list[Cell]] = []
    for name in payload.divergence.pathway:
        if has_no_file(payload, name):
            evidence: Cell = mark("warning", _("no file was found"))
        elif report:
            files = report.sources.boundaries.get(name, ())
            more = len(files) - MOST_FILES
            rest = ngettext("and {n} more file", "and {n} more files", more) if more > 0 else ""
            evidence = lines(*(code(file.path) for file in files[:MOST_FILES]), rest)
        else:
            evidence = code(payload.inputs.evidence.get(name, ""))
        system = note(payload.scope.systems.get(name, ""))
        without_any = _("none") if name in payload.relaxations.counts else _("not counted")
        rows.append([lines(name, system), lines(*counted.get(name, [without_any])), evidence])
    return HtmlTable([_("Boundary"), _("Records"), _("Files") if report else _("Evidence hash")], rows)


def _rule_counts(payload: Payload) -> HtmlTable:
    counts = Counter((result.rule_id, result.status) for result in payload.results)
    rows = []
    for rule in sorted({result.rule_id for result in payload.results}):
        rows.append([rule, *(f"{counts[rule, status]:,}" for status in STATUSES)])
    return HtmlTable([_("Rule"), *(_(MARKS[status][1]) for status in STATUSES)], rows, "numbers")


def _scope(receipt: Receipt) -> Iterator[tuple[str, Cell]]:
    payload, envelope = receipt.payload, receipt.envelope
    scope, hashes = payload.scope, payload.hashes
    yield _("Test patients"), _("{number}, all synthetic. Real patient data is not allowed.", number=len(scope.cases))
    if scope.pack_id:
        yield _("Pack"), f"{scope.pack_id} {scope.pack_version}"
    declared = _("Approvals are declared in the pack. This tool has not verified them.")
    yield _("Approval"), declared if scope.pack_approval == "declared" else _("No clinical or community approval.")
    if scope.as_of:
        yield _("Judged as of"), scope.as_of.isoformat()
    if envelope.claimed_generated_at:
        yield _("Claimed time, not verified"), envelope.claimed_generated_at
    yield _("Runner"), f"ContextSafe {payload.runner_version}"
    digests = {
        _("Payload hash"): receipt.payload_sha256,
        _("Input hash"): hashes.input_sha256,
        _("Rule set hash"): hashes.rule_set_sha256,
        _("Result hash"): hashes.result_sha256,
        _("Plan hash"): payload.inputs.plan,
    }
    yield from ((name, code(sha)) for name, sha in digests.items() if sha)
