"""The healthy evidence in each format: its records, the walk over them, and how they become bytes."""

import csv
import io
import json
import re
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import NamedTuple

from contextsafe.fixtures.writers.fhir import to_json
from hospital import export
from reading import fhir_xml, xlsx
from sweep import fhir, mirth, table, v2

ALL = ("patients", "orders", "results")


class Format(NamedTuple):
    """`boundary` is the one of `init`'s whose settings suit the feed. `share` is how much of it a full sweep tries."""

    walk: ModuleType
    written_as: str
    stages: tuple[str, ...]
    boundary: str
    write: Callable
    share: float = 1


def er7(messages):
    return "".join(message + "\r" for message in messages).encode()


def in_mirth(messages):
    return mirth.to_xml(map(mirth.stored, messages))


def bundle(entries):
    return to_json(_bundle(entries), indent=False)


def _bundle(entries):
    return {"resourceType": "Bundle", "type": "transaction", "entry": entries}


def bundle_xml(entries):
    return fhir_xml(_with_urls(_bundle(entries))).replace(' url=""', "").encode()


def _with_urls(element, name=""):
    """`fhir_xml` needs a url on every extension."""
    if isinstance(element, list):
        return [_with_urls(item, name) for item in element]
    if not isinstance(element, dict):
        return element
    children = {key: _with_urls(child, key) for key, child in element.items()}
    return {"url": ""} | children if name == "extension" else children


def ndjson(entries):
    """With no Bundle around them, resources refer to each other by type and id."""
    lines = b"".join(to_json(entry["resource"], indent=False) for entry in entries if "resource" in entry)
    text = re.sub(r"urn:uuid:([\w-]+)", lambda url: f"{_types().get(url[0], 'Patient')}/{url[1]}", lines.decode())
    return text.encode()


@cache
def _types():
    return {entry["fullUrl"]: entry["resource"]["resourceType"] for entry in fhir.entries(export("fhir"))}


def _grid(rows):
    """An export keeps a column whose cells are all empty."""
    headings = list(dict.fromkeys([*_headings(), *(heading for row in rows for heading in row)]))
    return [headings, *([row.get(heading, "") for heading in headings] for row in rows)]


@cache
def _headings():
    return export("csv").decode().splitlines()[0].split(",")


def delimited(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(_grid(rows))
    return text.getvalue().encode()


def workbook(rows):
    return xlsx(_grid(rows))


def json_rows(rows):
    headings, *cells = _grid(rows)
    return json.dumps({"rows": [dict(zip(headings, row, strict=True)) for row in cells]}).encode()


# A format with a share only repeats the damages of one above it, in other bytes or beside other feeds.
FORMATS = {
    "v2-gsp-adt": Format(v2, "hl7v2", ("patients",), "registration", er7),
    "v2-gsp-orders": Format(v2, "hl7v2", ("orders",), "interface", er7),
    "v2-gsp-results": Format(v2, "hl7v2", ("results",), "lis_return", er7),
    "v2-obx-adt": Format(v2, "hl7v2-obx", ("patients",), "registration", er7),
    "v2-obx-orders": Format(v2, "hl7v2-obx", ("orders",), "interface", er7),
    "v2-obx-results": Format(v2, "hl7v2-obx", ("results",), "lis_return", er7),
    "v2-gsp-mixed": Format(v2, "hl7v2", ALL, "lis_return", er7, share=0.1),
    "v2-in-mirth": Format(v2, "hl7v2", ("results",), "lis_return", in_mirth, share=0.1),
    "mirth": Format(mirth, "hl7v2", ("patients", "orders"), "interface", mirth.to_xml),
    "fhir-json": Format(fhir, "fhir", ALL, "lis_return", bundle),
    "fhir-json-orders": Format(fhir, "fhir", ("orders",), "ehr", bundle, share=0.2),
    "fhir-ndjson": Format(fhir, "fhir", ALL, "lis_return", ndjson, share=0.2),
    "fhir-xml": Format(fhir, "fhir", ALL, "lis_return", bundle_xml, share=0.1),
    "csv": Format(table, "csv", ALL, "lis_return", delimited),
    "csv-patients": Format(table, "csv", ("patients",), "registration", delimited),
    "lis-json": Format(table, "csv", ALL, "lis_return", json_rows),
    "xlsx": Format(table, "csv", ALL, "lis_return", workbook, share=0.2),
}


def file_of(name, records):
    """`records` are by case."""
    return FORMATS[name].write([record for own in records.values() for record in own])


@cache
def healthy_file(name, case_ids):
    return file_of(name, {case_id: healthy(name)[case_id] for case_id in case_ids})


def _records_in(exported, walk):
    if walk is mirth:
        return [mirth.stored(message) for message in v2.messages(exported)]
    return {v2: v2.messages, fhir: fhir.entries, table: table.rows}[walk](exported)


@cache
def healthy(name):
    """Each case's records, in the order in which the hospital wrote them."""
    format = FORMATS[name]
    records, case_id = {}, None
    for record in _records_in(export(format.written_as, stages=format.stages), format.walk):
        # A resource that does not name its patient follows one that does.
        if named := re.search(r"CSYN-(CTP-\d+)", str(record)):
            case_id = named[1]
        # Only a patient's last ADT is kept, so that no damage is put right by a later record.
        if format.walk.kind(record) == "ADT":
            records.pop(case_id, None)
        records.setdefault(case_id, []).append(record)
    return records
