"""junit.xml and findings.csv."""

import csv
import io
from xml.etree.ElementTree import Element, SubElement, tostring

from contextsafe.contracts.receipt import Receipt
from contextsafe.tasks.rendering.report import Report

_TAGS = {"fail": "failure", "indeterminate": "error", "blocked": "error", "not_applicable": "skipped"}


def junit_xml(receipt: Receipt) -> bytes:
    suite = Element("testsuite", name="contextsafe", tests=str(len(receipt.payload.results)))
    for result in receipt.payload.results:
        case = SubElement(suite, "testcase", classname=result.checkpoint, name=f"{result.case_id} {result.rule_id}")
        if result.status != "pass":
            SubElement(case, _TAGS[result.status], message=result.reason)
    return bytes(tostring(suite, encoding="utf-8"))


def findings_csv(report: Report) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["case", "boundary", "reason", "expected", "seen", "file", "field"])
    for finding in report.receipt.payload.divergence.findings:
        writer.writerows([finding.case_id, finding.checkpoint, finding.reason, *row] for row in report.rows(finding))
    return text.getvalue().encode("utf-8-sig")
