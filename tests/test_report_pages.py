"""What the pages, the exports and the terminal say of a build."""

import csv
import io
import json
import re
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from contextsafe.contracts.build import Sources
from contextsafe.contracts.receipt import LIMITATIONS
from contextsafe.contracts.rulebook import Results
from contextsafe.pipeline import api
from contextsafe.tasks.engine.folder import BuildFolder
from contextsafe.tasks.rendering.exports import findings_csv, junit_xml
from contextsafe.tasks.rendering.pages import findings_page, keying_sheet, receipt_page
from contextsafe.tasks.rendering.report import Report
from report_support import ACCEPTED_UNTIL, hospital_site, page, words
from support import charts, cli, pack

LOST_RANGE = "CTP-012: lab result lost its reference range, first seen at lis_return, after interface"


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    site = hospital_site(tmp_path_factory.mktemp("hospital"))
    api.diff(site.pathway, "good", "many")
    return site


def report_of(site, build):
    stored = BuildFolder.of(site.pathway, build)
    details = stored.load("results.json", Results).details
    return Report(build, stored.receipt(), details, stored.load("sources.json", Sources))


def shown(site, name, build):
    return page(site.built(name, build).read_bytes())


def csv_rows(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def test_a_finding_shows_both_values_the_place_and_what_to_do(hospital):
    findings = shown(hospital, "findings.html", "one")
    (card,) = findings.select("article")
    patient, expected, seen, where, affected = map(words, card.select("tbody tr > *"))

    assert LOST_RANGE in words(findings.select_one(".verdict"))
    assert patient == f"CTP-012 order 1 {card['id']}"
    assert re.search(r"range [0-9.]+ to [0-9.]+", expected) and "range none" in seen
    assert where == "message 12, OBX-5 evidence/one/lis_return/lis_return-export.dat"
    assert affected == "1 of 1"
    assert [words(each) for each in card.select("dt")] == ["Why it matters", "Check first"]
    assert "cisgender controls pass" in words(card)


def test_the_picture_and_the_grid_mark_where_the_loss_is(hospital):
    findings = shown(hospital, "findings.html", "one")
    picture = findings.svg
    column = {words(box.find("text")): box["transform"].split()[0] for box in picture.select("g.boundary")}
    (loss,) = picture.select("g.fail")
    (row,) = {cell.find_parent("tr") for cell in findings.select(".grid .fail")}

    assert loss["transform"].split()[0] == column["lis_return"]
    assert "ehr → portal" in picture["aria-label"] and "lis_return → portal" not in picture["aria-label"]
    assert list(map(words, row.children)) == ["CTP-012", *["✓ pass"] * 3, "✕ fail lab result", "✓ pass"]


def test_what_was_not_observed_and_what_was_loosened_stand_beside_the_verdict(hospital):
    for name in ("findings.html", "receipt.html"):
        verdict = words(shown(hospital, name, "none").select_one(".verdict"))

        assert "This is not a pass" in verdict and "portal: no file was found" in verdict
        assert "May be missing without failing: lab result ehr, interface, portal" in verdict


def test_a_large_pack_gives_a_short_page_and_a_whole_csv(hospital):
    report = report_of(hospital, "one")
    payload = report.receipt.payload

    def copies(records):
        ours = [each for each in records if each.case_id == "CTP-012"]
        return tuple(each.model_copy(update={"case_id": f"CTP-{n}"}) for n in range(100, 160) for each in ours)

    larger = {
        "results": copies(payload.results),
        "divergence": payload.divergence.model_copy(update={"findings": copies(payload.divergence.findings)}),
        "scope": payload.scope.model_copy(update={"cases": tuple(f"CTP-{n}" for n in range(100, 160))}),
    }
    receipt = report.receipt.model_copy(update={"payload": payload.model_copy(update=larger)})
    report = replace(report, receipt=receipt, details=copies(report.details))
    document = page(findings_page(report, "en-US"))

    assert len(document.select(".grid tbody tr")) == 1 and len(document.select(".grid .id")) == 60
    assert len(document.select(".values tbody tr")) == 50 and "findings.csv has them all" in words(document)
    assert len(csv_rows(findings_csv(report))) == 60


def case_values():
    for case in pack().cases:
        yield from case.given_names | {case.identifier, case.legal_name.family, str(case.birth_date), case.title}
        concepts = case.concepts
        declared = (concepts.gender_identity, concepts.pronouns, *concepts.sex_parameter_for_clinical_use)
        yield from (each.value for each in declared if each and each.value)
    for order in (order for chart in charts() for order in chart.orders):
        yield from filter(
            None, (order.order_id, order.specimen_id, order.test, f"{order.result.value} {order.result.unit}")
        )


@pytest.mark.parametrize(
    "name", ["receipt.json", "receipt.html", "junit.xml", "diff-good/delta.json", "diff-good/delta.html"]
)
def test_the_release_record_holds_no_value_and_no_file_name(hospital, name):
    text = hospital.built(name, "many").read_text(encoding="utf-8")
    text = re.sub(r"[0-9a-f]{64}|<style>.*</style>", "", text, flags=re.DOTALL)
    secrets = {*case_values(), "-export.dat", "portal.json", "evidence/", "pathway.toml", hospital.folder.name}

    assert [each for each in secrets if each in text] == []
    assert not re.search(r'[>"]\s*[FMX]\s*[<"]', text)
    assert sum(each in hospital.built("findings.html", "many").read_text(encoding="utf-8") for each in secrets) > 20


def test_the_receipt_page_shows_what_its_json_holds(hospital):
    receipt = json.loads(hospital.built("receipt.json", "many").read_bytes())
    payload, text = receipt["payload"], words(shown(hospital, "receipt.html", "many"))
    finding_ids = [each["finding_id"] for each in payload["divergence"]["findings"]]

    assert len(finding_ids) >= 40
    for each in (receipt["payload_sha256"], *payload["hashes"].values(), *LIMITATIONS, *finding_ids):
        assert each in text
    assert f"{payload['summary']['pass']} pass {payload['summary']['fail']} fail" in text


def test_a_boundary_without_rules_is_shown_as_having_no_check(tmp_path):
    cli("fixtures", "export", "--directory", tmp_path)
    inputs = [each for name in ("case", "observations", "rules") for each in (f"--{name}", tmp_path / f"{name}.json")]
    cli("evaluate", *inputs, "--output", tmp_path / "receipt.json")

    shown = page(cli("render", "--receipt", tmp_path / "receipt.json").out)

    assert words(shown.select_one('.grid td[data-label="lis_return"]')) == "· no check"
    assert shown.select("svg .no_check") and not shown.select("svg .not_applicable")


def test_render_gives_the_same_bytes_from_the_receipt_alone(hospital, tmp_path):
    copy = tmp_path / "copy.json"
    copy.write_bytes(hospital.built("receipt.json", "many").read_bytes())

    assert cli("render", "--receipt", copy).out.encode() == hospital.built("receipt.html", "many").read_bytes()


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("range_missing", "range_changed", "payload_hash_mismatch"),
        ("not for publication", "public", "limitations_altered"),
    ],
)
def test_render_refuses_an_altered_receipt(hospital, tmp_path, old, new, code):
    altered = tmp_path / "altered.json"
    altered.write_bytes(hospital.built("receipt.json", "one").read_bytes().replace(old.encode(), new.encode()))

    assert cli("render", "--receipt", altered).error["code"] == code


def test_pages_have_no_script_and_refer_to_nothing_outside(hospital):
    names = ("findings.html", "receipt.html", "diff-good/delta.html")
    for content in (*(hospital.built(name, "many").read_bytes() for name in names), keying_sheet(charts(), "en-US")):
        document = page(content)
        anchors = {f"#{each['id']}" for each in document.select("[id]")}

        assert not document.select("script, link, img, iframe, object, [src]")
        assert {each["href"] for each in document.select("[href]")} <= anchors
        assert not re.search(rb"url\(|@import|https?:", content)


def test_spanish_is_marked_as_unreviewed_and_keeps_each_limitation_in_english(hospital):
    report = report_of(hospital, "one")
    for content in (receipt_page(report.receipt, "es-US"), findings_page(report, "es-US")):
        document = page(content)

        assert document.html["lang"] == "es-US"
        assert "traducción automática sin revisar" in words(document.header)
        assert "unreviewed machine translation" in words(document.header)
        assert "perdió su intervalo de referencia" in words(document.select_one(".verdict"))
        for item, english in zip(document.select(".limitations li"), LIMITATIONS, strict=True):
            assert words(item.select_one("[lang=en-US]")) == english != item.contents[0].strip()


def test_an_accepted_risk_is_shown_and_still_fails(hospital):
    report = report_of(hospital, "one")
    (finding,) = report.receipt.payload.divergence.findings
    report = replace(report, accepted={finding.finding_id: ACCEPTED_UNTIL})
    document = page(findings_page(report, "en-US"))
    failures = ElementTree.fromstring(junit_xml(report.receipt, report.accepted)).findall(".//failure")

    assert failures and all("risk accepted until 2027-03-31" in each.get("message") for each in failures)
    assert "risk accepted until 2027-03-31" in words(document.select_one(".verdict.fail"))
    assert [(row["status"], row["accepted_until"]) for row in csv_rows(findings_csv(report))] == [
        ("fail", "2027-03-31")
    ]


@pytest.mark.parametrize("build", ["good", "many", "none"])
def test_junit_counts_match_the_receipt(hospital, build):
    root = ElementTree.fromstring(hospital.built("junit.xml", build).read_bytes())
    summary = api.load_receipt(hospital.built("receipt.json", build)).payload.summary
    expected = {
        "testcase": sum(summary.values()),
        "failure": summary["fail"],
        "error": summary["indeterminate"] + summary["blocked"],
        "skipped": summary["not_applicable"],
    }

    assert {tag: len(root.findall(f".//{tag}")) for tag in expected} == expected
    assert [int(root.get(name)) for name in ("tests", "failures", "errors", "skipped")] == list(expected.values())
    assert len({(each.get("classname"), each.get("name")) for each in root.iter("testcase")}) == expected["testcase"]


def test_junit_is_not_green_when_no_rule_applied(hospital):
    receipt = report_of(hospital, "good").receipt
    skipped = tuple(each for each in receipt.payload.results if each.status == "not_applicable")
    payload = receipt.payload.model_copy(update={"results": skipped, "summary": {"not_applicable": len(skipped)}})

    assert ElementTree.fromstring(junit_xml(receipt.model_copy(update={"payload": payload}))).get("errors") == "1"


def test_the_csv_is_what_excel_expects_and_has_every_finding(hospital):
    content = hospital.built("findings.csv", "many").read_bytes()
    rows, divergence = csv_rows(content), report_of(hospital, "many").receipt.payload.divergence

    assert content.startswith(b"\xef\xbb\xbf") and content.count(b"\n") == content.count(b"\r\n")
    assert {row["finding_id"] for row in rows} == {each.finding_id for each in (*divergence.findings, *divergence.gaps)}
    assert all(row["expected"] and row["seen"] and row["file"] for row in rows if row["status"] == "fail")
    # Excel would round a bare code of fifteen digits.
    assert "female gender identity (446141000124107)" in {row["expected"] for row in rows}


def test_run_ends_with_the_steps_the_counts_the_findings_and_the_report(hospital):
    lines = [line.strip() for line in hospital.run(build="one").out.splitlines()]

    assert lines[0] == "Ran: nothing" and lines[1].startswith("Reused: boundary:registration")
    assert re.match(r"Build one: FAIL \([0-9]+ pass, [1-9] fail", lines[2])
    assert re.fullmatch(rf"{LOST_RANGE} \(F-[0-9a-f]{{8}}\)", lines[3]) and "CTP-012" not in lines[4]
    assert lines[-1].startswith("Report: ") and lines[-1].endswith("findings.html")


def test_run_names_an_export_that_no_boundary_reads(site):
    site.write("evidence/b1/billing/charges.hl7", site.evidence("interface").read_bytes())

    notes = [line.strip() for line in site.run().out.splitlines() if "no boundary reads" in line]

    assert notes == ["Note: no boundary reads evidence/b1/billing"]


def test_a_run_that_reuses_its_pages_imports_nothing_that_draws_them(hospital):
    script = (
        "import sys; from contextsafe.pipeline.cli import invoke; invoke(sys.argv[1:]);"
        "print({'jinja2', 'markupsafe', 'babel', 'rich'} & set(sys.modules))"
    )
    arguments = [sys.executable, "-c", script, "run", hospital.pathway, "--build", "good"]
    hospital.run(build="good")

    assert subprocess.run(arguments, capture_output=True, text=True).stdout.splitlines()[-1] == "set()"


def test_gaps_and_warnings_come_with_their_own_hints(site):
    messages = site.evidence("lis_return").read_bytes().split(b"MSH|")[1:]
    site.give("lis_return", {"results.hl7": b"".join(b"MSH|" + each for each in messages if b"\rOBR|" in each)})
    site.give("ehr", {})
    site.edit("registration", "CSYN-CTP-014", "E555")
    site.configure(
        "registration", 'other_patients = "skip"\nmay_omit = ["sex_parameter_for_clinical_use", "lab_result"]'
    )
    site.give("interface", {"a.hl7": b"BHS|^~\\&\r" + site.evidence("interface").read_bytes() + b"BTS|99\r"})

    for text in (site.run().out, words(page(site.built("findings.html").read_bytes()))):
        assert 'may_omit = ["patients_without_orders"]' in text
        assert "ehr: no file was found" in text
        assert "registration: skipped records that look like test patients but are not under [patients]: 1" in text
        assert "interface: pages or batches missing from an incomplete export: 1" in text


def test_an_unmapped_code_comes_with_a_row_that_mends_it(site):
    site.edit("registration", "LA29519-8^she/her^LN", "ELLA")
    site.run()
    rows = page(site.built("findings.html").read_bytes()).select_one(".snippet code").get_text()
    site.write("local.json", f'{{"rows": [{rows}]}}')
    site.configure(
        "registration", 'mapping = "local.json"\nmay_omit = ["sex_parameter_for_clinical_use", "lab_result"]'
    )

    assert site.payload().verdict == "pass"


def test_hostile_text_stays_text_in_every_output(site):
    hostile = "=1+1;@x<script>alert(1)</script>]]>\u202e\x1b[31m"
    site.run()
    site.add_build("b2")
    site.edit("registration", "CSYN-KESTREL", hostile, build="b2")
    site.configure("lis_return", f"message_types = {json.dumps(['ORU', f'![x](y){hostile}'])}")
    site.write("pathway.toml", site.pathway.read_text(encoding="utf-8").replace('"main-lab"', json.dumps(hostile)))
    outputs = [
        site.run(build="b2").out,
        cli("explain", site.pathway, "--build", "b2", "CTP-011", "--evidence").out,
        cli("diff", site.pathway, "b1", "b2").out,
    ]
    markdown = cli("diff", site.pathway, "b1", "b2", "--format", "markdown").out
    pages = [site.built(name, "b2").read_bytes() for name in ("findings.html", "receipt.html", "diff-b1/delta.html")]
    table, junit = (site.built(name, "b2").read_bytes() for name in ("findings.csv", "junit.xml"))

    assert "<script>" in outputs[1] and "<script>" in outputs[2]
    for text in (*outputs, markdown, *(each.decode() for each in (*pages, table, junit))):
        assert "\x1b" not in text and "\u202e" not in text
    for document in map(page, pages):
        assert not document.select("script") and "<script>alert(1)</script>" in document.get_text()
    assert "<script>alert(1)</script>" in ElementTree.fromstring(junit).get("name")
    assert r"!\[x\](y)" in markdown and r"\<script\>" in markdown
    assert csv_rows(table)[0]["seen"].startswith("'=1+1;'@x<script>")


def test_the_keying_sheet_has_every_value_to_enter():
    sheets = {words(each.h2): words(each) for each in page(keying_sheet(charts(), "en-US")).select("article")}

    assert list(sheets) == [chart.case_id for chart in charts()]
    for chart in charts():
        wanted = [chart.identifier, *(name.given for name in chart.names), *(order.test for order in chart.orders)]
        assert all(each in sheets[chart.case_id] for each in wanted)
    assert "female gender identity (446141000124107)" in sheets["CTP-002"]
    assert "Pronouns declined to answer" in sheets["CTP-007"] and "Pronouns Leave empty." in sheets["CTP-008"]
