"""The source text behind a value. Only what the run took is shown, and only from the bytes that it judged."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

from contextsafe.contracts.canonical import STRICT_JSON
from contextsafe.contracts.pathway import MirthStage
from contextsafe.contracts.spreadsheet import HEADER_WITHIN_ROWS, delimited_rows
from contextsafe.contracts.text import to_text
from contextsafe.contracts.values import LabResult
from contextsafe.importers.fhir.elements import Json, many, reference
from contextsafe.importers.fhir.entries import Entry
from contextsafe.importers.formats import LINKED, recognise
from contextsafe.importers.hl7v2 import mirth
from contextsafe.importers.hl7v2.concepts import FIELDS_READ
from contextsafe.importers.hl7v2.framing import Frames
from contextsafe.importers.hl7v2.places import places_in
from contextsafe.importers.hl7v2.syntax import Syntax, split_message
from contextsafe.importers.intake import Intake
from contextsafe.importers.streams import MAX_RECORD_BYTES, Part, Source, Stream, too_large, visit_parts
from contextsafe.importers.tables.columns import Headings
from contextsafe.importers.tables.delimited import delimiter_of
from contextsafe.importers.tables.workbook import sheets
from contextsafe.pipeline.evidence.resources import fhir_entries
from contextsafe.pipeline.explaining.journey import Sighted

LEFT_OUT = "..."
LONGEST = 2000

# A pointer names a record, and then perhaps a field of it.
_FIELD = re.compile(
    r"(?:(?:/|^)(?:[A-Z][A-Z0-9]{2}\[.*|column\[.*|\$\.records.*|gender|(?:extension|name|component)/[0-9]+))*$"
)
_V2_FIELD = re.compile(r"/([A-Z0-9]{3})\[([0-9]+)\]-([0-9]+)(?:\[([0-9]+)\])?")
# These segments hold one value and its facets. Besides the fields that are read: the set id and the result's times.
_WHOLE_SEGMENTS = {name: {1, *FIELDS_READ[name]} for name in ("GSP", "GSR", "GSC")}
_WHOLE_SEGMENTS["OBX"] = {1, 14, 19, *FIELDS_READ["OBX"]}
_FHIR_TAKEN = re.compile(
    r"resourceType|url|use|family|given|period|status|code|dataAbsentReason|referenceRange|interpretation"
    r"|_?value(?!Attachment).*"
)
_SUB_EXTENSIONS = ("value", "period", "effectivePeriod", "type", "sourceDocument", "supportingInfo")
_RESULT_COLUMNS = ("value", "unit", "range", "low", "high", "flag")

# A record's pointer within its part, and how to quote a field of that record.
Records = Iterator[tuple[str, Callable[[str, Sighted], str]]]


def excerpts(source: Source, intake: Intake, wanted: Iterable[Sighted]) -> dict[Sighted, str]:
    by_record: dict[str, list[tuple[str, Sighted]]] = {}
    for each in wanted:
        record = _FIELD.sub("", each.pointer, count=1)
        # A record with no value of this patient's may be another's, so only its outline is shown.
        field = each.pointer[len(record) :] if each.value else ""
        by_record.setdefault(record, []).append((field, each))
    found: dict[Sighted, str] = {}

    def visit(part: Part) -> None:
        for pointer, quote in _records(part, intake):
            for field, each in by_record.get(part.place(pointer)[1], ()):
                text = quote(field, each)
                found[each] = text if len(text) <= LONGEST else text[:LONGEST] + LEFT_OUT

    visit_parts(source, visit)
    return found


def _records(part: Part, intake: Intake) -> Records:
    name, headings = recognise(part.stream.head, intake), Headings(intake.settings.fields)
    if name == "hl7v2-er7":
        yield from _messages(Frames(part.stream), part.codec, "")
    elif name == "mirth-xml":
        for number, index, _feed, content in mirth.contents(part, intake.settings.mirth or MirthStage()):
            stream = Stream(io.BytesIO(content.encode()).read)
            yield from _messages(Frames(stream), "utf-8", f"document[{number}]/entry/{index}/")
    elif name in LINKED:
        yield from ((entry.pointer, partial(_quote_element, entry)) for entry in fhir_entries(part, intake))
    elif name == "xlsx":
        for number, rows in enumerate(sheets(part), 1):
            yield from _rows(rows, headings, f"sheet[{number}]/")
    elif name in ("csv", "lis-csv"):
        delimiter = delimiter_of(part.stream.head, intake) or ","
        yield from _rows(delimited_rows(part.stream.text(after=b"\n"), delimiter), headings, "")
    elif name:
        document = STRICT_JSON.decode(to_text(part.stream.whole(MAX_RECORD_BYTES, too_large("this JSON file"))))
        yield from _json_records(document, name, headings)


def _messages(frames: Frames, codec: str | None, prefix: str) -> Records:
    def quote(raw: bytes, field: str, sighted: Sighted) -> str:
        syntax, lines = split_message(raw, codec, ends_file=False, length_prefixed=frames.length_prefixed)
        return _quote_segment(syntax, lines, field, sighted)

    for block in frames:
        bounds = pairwise([*block.starts, len(block.data)])
        for number, (start, end) in enumerate(bounds, block.before + 1):
            yield f"{prefix}message[{number}]", partial(quote, block.data[start:end])


def _quote_segment(syntax: Syntax, lines: list[str], field: str, sighted: Sighted) -> str:
    match = _V2_FIELD.fullmatch(field)
    if match is None:
        return "the message's segments are " + " ".join(line[:3] for line in lines)
    name, occurrence, number, repeat = match[1], int(match[2]), int(match[3]), int(match[4] or 0)
    fields = [line for line in lines if line[:3] == name][occurrence - 1].split(syntax.field)
    if name in _WHOLE_SEGMENTS:
        kept = {0, number, *_WHOLE_SEGMENTS[name]}
        return syntax.field.join(text if index in kept or not text else LEFT_OUT for index, text in enumerate(fields))
    text = fields[number] if number < len(fields) else ""
    place = places_in({"": sighted.carrier or ""}).get("")
    if place and place.component:
        taken = (syntax.text(each, place.component, place.subcomponent) for each in syntax.repeats(text))
        return f"{place.written}: {syntax.repeat.join(taken)}"
    return f"{name}-{number}: {syntax.repeats(text)[repeat - 1] if repeat else text}"


def _quote_element(entry: Entry, field: str, sighted: Sighted) -> str:
    if sighted.value is None:
        return f"this {entry.resource.get('resourceType')} has {', '.join(entry.resource)}"
    element = entry.resource
    for name, index in re.findall(r"([a-z]+)(?:/([0-9]+))?", field):
        if not index:
            return _as_json({key: element[key] for key in (name, f"_{name}") if key in element})
        element = many(element.get(name))[int(index)]
    return _as_json(_taken(element, is_extension="extension" in field))


def _taken(element: Json, *, is_extension: bool) -> Json:
    """Comments, notes and the names of other people are never taken."""
    kept = {key: part for key, part in element.items() if _FHIR_TAKEN.fullmatch(key)}
    for key in kept.keys() & {"valueReference", "valueCodeableReference"}:
        kept[key] = {"reference": reference(kept[key])}
    parts = [each for each in many(element.get("extension")) if is_extension and each.get("url") in _SUB_EXTENSIONS]
    return kept | ({"extension": [_taken(each, is_extension=True) for each in parts]} if parts else {})


def _as_json(element: object) -> str:
    return json.dumps(element, ensure_ascii=False)


def _rows(rows: Iterable[list[str]], headings: Headings, prefix: str) -> Records:
    top: list[list[str]] = []
    for number, row in enumerate(rows, 1):
        if number <= HEADER_WITHIN_ROWS:
            top.append(row)
        yield f"{prefix}row[{number}]", partial(_quote_cells, top, row, headings)


def _quote_cells(top: list[list[str]], row: list[str], headings: Headings, field: str, sighted: Sighted) -> str:
    if not field:
        return ""
    header = max(filter(headings.is_header, top), key=lambda each: len(headings.candidates(each)))
    indexes = [int(field.removeprefix("/column[").removesuffix("]")) - 1]
    if isinstance(sighted.value, LabResult):
        columns = headings.columns(header)
        indexes = [columns[name][0] for name in _RESULT_COLUMNS if name in columns]
    return "; ".join(f"{header[index].strip()}: {row[index] if index < len(row) else ''}" for index in indexes)


def _json_records(document: Any, name: str, headings: Headings) -> Records:
    def quote_record(field: str, sighted: Sighted) -> str:
        if not field:
            return ""
        record = document["records"][int(field.partition("[")[2].removesuffix("]"))]
        return _as_json({key: part for key, part in record.items() if key.endswith("_code")})

    if name == "canonical-json":
        yield "", quote_record
        return
    rows = document["rows"] if isinstance(document, dict) else document
    header = list(dict.fromkeys(key for row in rows for key in row))
    for number, row in enumerate(rows, 1):
        cells = ["" if row.get(key) is None else str(row[key]) for key in header]
        yield f"row[{number}]", partial(_quote_cells, [header], cells, headings)
