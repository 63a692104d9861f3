"""The ways in which one export can be put into files. Each takes its text and a source of chance."""

import csv
import io
import json

from reading import fhir_xml, xlsx
from sweep import v2
from sweep.formats import er7, in_mirth, ndjson
from sweep.rewordings import shuffled


def _in_files(records, write, chance):
    """Three files, in any order."""
    size = len(records) // 3 + 1
    return shuffled([write(records[start : start + size]) for start in range(0, len(records), size)], chance)


def _framed(text, before, after):
    return ["".join(f"{before}{message}\r{after}" for message in v2.messages(text.encode()))]


V2 = {
    "several files": lambda text, chance: _in_files(v2.messages(text.encode()), er7, chance),
    "line ends": lambda text, chance: [text.replace("\r", chance.choice(("\n", "\r\n")))],
    "delimiters": lambda text, chance: [text.translate(str.maketrans("|^~", "!$*"))],
    "MLLP": lambda text, chance: _framed(text, "\x0b", "\x1c\r"),
    "log": lambda text, chance: _framed(text, "2027-01-01 09:00:00 INFO sent ", "\n"),
    "batch": lambda text, chance: [f"FHS|^~\\&\rBHS|^~\\&\r{text}BTS|{text.count('MSH|')}\rFTS|1\r"],
    "Mirth": lambda text, chance: [in_mirth(v2.messages(text.encode()))],
}


def _bundles(text, chance):
    bundle = json.loads(text)
    return _in_files(bundle["entry"], lambda entries: json.dumps(bundle | {"entry": entries}), chance)


FHIR = {
    "several files": _bundles,
    "line ends": lambda text, chance: [text.replace("\n", "\r\n")],
    "NDJSON": lambda text, chance: [ndjson(json.loads(text)["entry"])],
    "XML": lambda text, chance: [fhir_xml(json.loads(text))],
}


def _tables(text, chance):
    header, *rows = text.splitlines(keepends=True)
    return _in_files(rows, lambda some: "".join([header, *some]), chance)


def _delimited(text, chance):
    written = io.StringIO()
    csv.writer(written, delimiter=chance.choice("\t;|")).writerows(csv.reader(io.StringIO(text)))
    return [written.getvalue()]


TABLE = {
    "several files": _tables,
    "line ends": lambda text, chance: [text.replace("\r\n", "\n")],
    "delimiters": _delimited,
    "xlsx": lambda text, chance: [xlsx(list(csv.reader(io.StringIO(text))))],
    "lis-json": lambda text, chance: [json.dumps({"rows": list(csv.DictReader(io.StringIO(text)))})],
}
