"""junit.xml for CI servers, and findings.csv for a spreadsheet."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import date

from contextsafe.contracts.outcomes import Result
from contextsafe.contracts.receipt import Payload, Receipt
from contextsafe.tasks.rendering.concepts import concept_name, item_name
from contextsafe.tasks.rendering.escaping import one_line, spreadsheet_cell
from contextsafe.tasks.rendering.gaps import WHY_GAPS_MATTER, tell_gaps
from contextsafe.tasks.rendering.reasons import advice
from contextsafe.tasks.rendering.report import Mismatch, Report, in_one_line
from contextsafe.tasks.rendering.sentences import reason_words, sentence, verdict_sentence
from contextsafe.tasks.rendering.values import place_words

_TAGS = {"fail": "failure", "indeterminate": "error", "blocked": "error", "not_applicable": "skipped"}
_COLUMNS = (
    *("finding_id", "status", "case", "boundary", "after", "concept", "item", "reason", "finding"),
    *("expected", "seen", "file", "field", "pointer", "sightings_affected", "sightings_judged"),
    *("also_fails_at", "rules", "accepted_until", "why_it_matters", "check_first", "feeds"),
)


def junit_xml(receipt: Receipt, accepted: Mapping[str, date] | None = None) -> bytes:
    """A suite for each boundary and a test for each rule. Like the receipt, it holds no values."""
    from xml.etree.ElementTree import Element, SubElement, indent, tostring

    payload = receipt.payload
    name = one_line(payload.scope.pathway or "contextsafe")
    boundaries: dict[str, list[Result]] = {}
    for result in payload.results:
        boundaries.setdefault(result.checkpoint, []).append(result)
    statuses: list[str] = [result.status for result in payload.results]
    known = _accepted_until(payload, accepted or {})
    root = Element("testsuites", name=name)
    for boundary, results in boundaries.items():
        suite = SubElement(root, "testsuite", _totals([result.status for result in results]), name=boundary)
        for result in results:
            title = one_line(" ".join(filter(None, (result.case_id, result.rule_id, result.concept, result.item))))
            case = SubElement(suite, "testcase", classname=f"{name}.{boundary}", name=title)
            if result.status == "not_applicable":
                SubElement(case, "skipped", message=result.reason)
            elif result.status != "pass":
                message = f"{result.case_id} at {boundary}: {reason_words(result.concept, result.reason)}"
                if result.status == "fail" and (day := known.get((result.case_id, result.concept, boundary))):
                    message += f" (risk accepted until {day})"
                problem = SubElement(case, _TAGS[result.status], type=result.reason, message=message)
                pointers = (source.source_pointer for source in result.trace.sources)
                problem.text = "\n".join([f"{result.status}: {result.reason}", *pointers])
    if set(statuses) <= {"not_applicable"}:  # A CI server would show a run that checked nothing as green.
        statuses.append("indeterminate")
        suite = SubElement(root, "testsuite", _totals(["indeterminate"]), name="verdict")
        case = SubElement(suite, "testcase", classname=name, name="at least one rule applies")
        SubElement(case, "error", message=verdict_sentence(payload, 0))
    root.attrib |= _totals(statuses)
    indent(root, "")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'.encode()


def _accepted_until(payload: Payload, accepted: Mapping[str, date]) -> dict[tuple[str, str, str], date]:
    """The last accepted day by case, concept and boundary. Every finding that fails there must be accepted."""
    days: dict[tuple[str, str, str], list[date | None]] = {}
    for finding in payload.divergence.findings:
        for boundary in (finding.checkpoint, *finding.echoes):
            days.setdefault((finding.case_id, finding.concept, boundary), []).append(accepted.get(finding.finding_id))
    return {place: min(filter(None, ends)) for place, ends in days.items() if all(ends)}


def _totals(statuses: Sequence[str]) -> dict[str, str]:
    tags = Counter(map(_TAGS.get, statuses))
    counts = {"tests": len(statuses), "failures": tags["failure"], "errors": tags["error"], "skipped": tags["skipped"]}
    return {name: str(count) for name, count in counts.items()}


def findings_csv(report: Report) -> bytes:
    """A row for each mismatch and gap. It starts with a byte order mark, so that Excel reads it as UTF-8."""
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS)
    writer.writeheader()
    for row in (*_finding_rows(report), *_gap_rows(report)):
        row["accepted_until"] = report.accepted.get(str(row["finding_id"]))
        writer.writerow({name: spreadsheet_cell(str(cell)) for name, cell in row.items() if cell is not None})
    return text.getvalue().encode("utf-8-sig")


def _finding_rows(report: Report) -> Iterator[dict[str, object]]:
    for finding in report.receipt.payload.divergence.findings:
        why, check = advice(finding.concept, finding.reason)
        about: dict[str, object] = {
            "finding_id": finding.finding_id,
            "status": "fail",
            "case": finding.case_id,
            "boundary": finding.checkpoint,
            "after": finding.after,
            "concept": concept_name(finding.concept),
            "reason": " ".join(finding.reasons),
            "finding": sentence(finding),
            "also_fails_at": " ".join(finding.echoes),
            "feeds": ", ".join(finding.feeds),
            "rules": " ".join(finding.rule_ids),
            "why_it_matters": why,
            "check_first": check,
        }
        yield from [about | _values(mismatch) for mismatch in report.mismatches(finding)] or [about]


def _values(mismatch: Mismatch) -> dict[str, object]:
    cells: dict[str, object] = {
        "item": item_name(mismatch.item),
        "expected": in_one_line(mismatch.expected),
        "seen": in_one_line(mismatch.seen),
        "sightings_affected": mismatch.affected,
        "sightings_judged": mismatch.judged,
    }
    for file, pointer, carrier in mismatch.places[:1]:
        cells |= {"file": file, "field": place_words(pointer, carrier), "pointer": pointer}
    return cells


def _gap_rows(report: Report) -> Iterator[dict[str, object]]:
    for gap, said, check in tell_gaps(report.receipt.payload):
        yield {
            "finding_id": gap.finding_id,
            "status": gap.status,
            "case": " ".join(gap.case_ids),
            "boundary": gap.checkpoint,
            "concept": ", ".join(map(concept_name, gap.concepts)),
            "reason": gap.reason,
            "finding": said,
            "why_it_matters": WHY_GAPS_MATTER,
            "check_first": check,
        }
