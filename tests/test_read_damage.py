"""Files that are cut short, too large or damaged are refused, and never half read."""

import gzip
import json
import tarfile

import pytest

from contextsafe.importers import streams, xml_stream
from contextsafe.importers.fhir import json_documents
from reading import (
    OURS,
    SHE,
    bundle,
    codes,
    connector,
    fhir_xml,
    message,
    mirth,
    ndjson,
    patient,
    pid,
    read,
    refused,
    xlsx,
    zipped,
)
from support import emitted

WHOLE = message(pid(), SHE)
TABLE = f"MRN,Pronouns,Sex\n{OURS},she/her,F\n"
CUT_SHORT = {
    "in a header": (WHOLE + "MSH|^", "truncated_source"),
    "in a header's fields": (WHOLE + WHOLE[:30], "truncated_source"),
    "in a segment's name": (WHOLE + "GS", "truncated_source"),
    "in a code": (WHOLE[:-12], "truncated_source"),
    "in a result": (WHOLE + "OBR|1|||T\rOBX|1|NM|T||4", "truncated_source"),
    "at the start": (SHE + "\r" + WHOLE, "truncated_source"),
    "batch": ("BHS|^~\\&|LIS\r" + WHOLE, "truncated_source"),
    "MLLP": (f"\x0b{WHOLE}\x1c\r\x0b{WHOLE}", "truncated_source"),
    "length prefix": (f"{len(WHOLE) + 99:010}{WHOLE}", "truncated_source"),
    "Mirth": (mirth(connector(1, encoded=WHOLE))[:-12], "invalid_xml"),
    "FHIR XML": (fhir_xml(bundle(patient()))[:-9], "invalid_xml"),
    "FHIR JSON": (json.dumps(bundle(patient()))[:-2], "invalid_json"),
    "NDJSON": (ndjson(patient(), patient("9", "p9", "DOE", "J"))[:-9], "invalid_json"),
    "CSV": (TABLE + f"{OURS},she/h", "truncated_source"),
    "CSV in quotes": (TABLE + f'{OURS},she/her,"F', "malformed_table"),
    "xlsx": (xlsx([["MRN"], [OURS]])[:-40], "damaged_source"),
    "gzip": (gzip.compress(WHOLE.encode())[:-6], "damaged_source"),
    "zip": (zipped({"a": WHOLE})[:-30], "damaged_source"),
}


@pytest.mark.parametrize("others", ["refuse", "skip"])
@pytest.mark.parametrize("cut", CUT_SHORT)
def test_a_file_that_is_cut_short_is_refused(cut, others):
    content, code = CUT_SHORT[cut]

    assert refused(content, other_patients=others).code == code


def test_a_sender_that_always_writes_short_segments_is_not_taken_for_cut_short():
    export = WHOLE + "OBR|1|||T\rOBX|1|NM|A||4|g\r" + WHOLE + "OBR|1|||T\rOBX|1|NM|A||5|g"

    assert codes(read(export), "lab_result") == ["4", "5"]


def test_a_batch_that_holds_fewer_messages_than_it_counts_is_incomplete():
    assert read(f"BHS|^~\\&|LIS\r{WHOLE}BTS|2\r").counts["missing_parts"] == 1


@pytest.mark.parametrize(
    "export",
    [
        WHOLE * 1200,
        "MRN,Pronouns,Note\r\n" + f"{OURS},she/her,{'é' * 50}\r\n" * 1200,
        ndjson(*[patient()] * 1200),
        json.dumps(bundle(*[patient()] * 1200), indent=1),
    ],
    ids=["v2", "csv", "ndjson", "bundle"],
)
@pytest.mark.parametrize("others", ["refuse", "skip"])
def test_no_record_is_lost_between_blocks(monkeypatch, export, others):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 997)

    assert [each.count for each in read(export, other_patients=others).sightings] == [1200]


LONG = "x" * 300_000


@pytest.mark.parametrize(
    "export",
    [WHOLE + LONG, TABLE + LONG, patient(photo=[LONG[:99]] * 3000), mirth(connector(1, encoded=LONG))],
    ids=["v2", "csv", "json", "xml"],
)
def test_a_record_over_the_limit_is_refused(monkeypatch, export):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 10_000)
    for module in (streams, json_documents, xml_stream):
        monkeypatch.setattr(module, "MAX_RECORD_BYTES", 100_000)

    assert refused(export).code == "record_too_large"


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: zipped({"a": content})], ids=["gzip", "zip"])
def test_an_archive_that_expands_or_nests_too_far_is_refused(monkeypatch, pack):
    monkeypatch.setattr(streams, "EXPANSION_ALWAYS_ALLOWED", 1 << 20)

    assert refused(pack(b"\n" * (2 << 20))).code == "archive_too_large"
    assert refused(pack(pack(pack(pack(WHOLE.encode()))))).code == "archive_too_deep"


def test_deep_nesting_is_refused():
    assert refused('{"resourceType": "Patient", "a": ' + "[" * 100_000).code == "input_too_deep"
    assert refused('<Patient xmlns="http://hl7.org/fhir">' + "<a>" * 500).code == "input_too_deep"


def test_a_sheet_with_one_far_cell_is_refused_before_it_is_loaded():
    sheet = '<worksheet><sheetData><row r="1000000"><c r="XFD1000000"/></row></sheetData></worksheet>'

    assert refused(zipped({"xl/workbook.xml": "", "xl/worksheets/sheet1.xml": sheet})).code == "input_too_large"


def test_xml_with_a_doctype_is_refused_even_when_its_format_is_named():
    export = '<!DOCTYPE Patient [<!ENTITY a "b">]>' + fhir_xml(patient())

    assert refused(export).code == "doctype_refused"
    assert refused(export, format="fhir-r4-xml").code == "invalid_xml"


def test_a_tar_archive_is_not_read_as_a_log():
    assert "tar" in refused(tarfile.TarInfo("a.hl7").tobuf() + WHOLE.encode()).cause


@pytest.mark.parametrize("stop", [b"CSYN-MYR", b"Identifies as", b"LA29519-8^she/her^LN", b"ORC|RE|ORDER", b"SPEC-"])
def test_a_v2_file_is_seen_to_be_cut_where_its_other_messages_go_on(stop):
    whole = emitted()["results.hl7"]
    last = whole.index(b"CSYN-CTP-013")

    assert refused(whole[: whole.index(stop, last) + len(stop)]).code == "truncated_source"
    assert read(whole.rstrip(b"\r")).counts["records"] == 14
