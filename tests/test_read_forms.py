"""The same evidence, in each form that a team may have it, gives the same outcomes."""

import csv
import gzip
import io
import json
import re

import pytest

from contextsafe.contracts.errors import Refusal
from contextsafe.fixtures.writers import fhir, table
from contextsafe.fixtures.writers.hl7v2 import V2Style, write_messages
from reading import NOON, connector, fhir_xml, mirth, ndjson, xlsx, zipped
from support import Site, charts, outcomes

ACK = "MSH|^~\\&|LIS||||20270101||ACK|9|T|2.5.1\rMSA|AA|1\r"
BATCH = "FHS|^~\\&|LIS\rBHS|^~\\&|LIS\r{}BTS|{}\rFTS|1\r"


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("forms"))


@pytest.fixture(scope="module")
def judged(shared_site):
    """The outcomes when the laboratory returns these files."""

    def judged(files):
        shared_site.give("lis_return", files if isinstance(files, dict) else {"export": files})
        return outcomes(shared_site.payload())

    return judged


def charts_with_faults():
    """A reader that lost or mended a value would change what these give."""
    faulty = charts()
    faulty[0].pronouns = None
    order = faulty[1].orders[0]
    order.result = order.result.model_copy(update={"high": "99.5"})
    return faulty


def messages(*style):
    return write_messages(charts_with_faults(), "results", NOON, V2Style(*style))


def checked(clean):
    failed = {key[2] for key, (status, _) in clean.items() if status == "fail"}
    assert failed == {"pronouns", "lab_result"}
    return clean


@pytest.fixture(scope="module")
def clean_v2(judged):
    return checked(judged("".join(messages())))


def prefixed(message):
    return "".join(f"2027-01-01 12:00:00 [out] {segment}\n" for segment in message.split("\r")[:-1])


V2_FORMS = {
    "LF": lambda m: "".join(m).replace("\r", "\n"),
    "CRLF and blank lines": lambda m: "\r\r".join(m).replace("\r", "\r\n"),
    "no last line end": lambda m: "".join(m).rstrip(),
    "BOM": lambda m: "".join(m).encode("utf-8-sig"),
    "UTF-16": lambda m: "".join(m).encode("utf-16"),
    "batch": lambda m: BATCH.format("".join(m), len(m)),
    "MLLP": lambda m: "".join(f"\x0b{each}\x1c\r" for each in m),
    "length prefixes": lambda m: "".join(f"{len(each) - 1:010}{each[:-1]}" for each in m),
    "log": lambda m: "".join(f"2027-01-01 12:00:00|INFO|sent {each}\nDEBUG done | 3 ms\n" for each in m),
    "log with a prefix on each segment": lambda m: "END\n".join(map(prefixed, m)),
    "log that spells out line ends": lambda m: "\n".join(each.replace("\r", "<CR>") for each in m) + "\n",
    "ACKs between": lambda m: ACK.join(m),
    "other delimiters": lambda m: "".join(m).translate(str.maketrans("|^~\\&", "!$*?@")),
    "truncation character": lambda m: "".join(m).replace("^~\\&", "^~\\&#"),
    "version 2.3": lambda m: "".join(m).replace("|2.9.1|", "|2.3|"),
    "identity in OBX": lambda _: "".join(messages("2.5.1", "obx")),
    "ranges in words": lambda m: re.sub(r"\|([0-9.]+)-([0-9.]+)\|", r"|\1 to \2|", "".join(m)),
    "SN results": lambda m: re.sub(r"\|NM\|([^|]*)\|\|", r"|SN|\1||^", "".join(m)),
    "Mirth": lambda m: "".join(mirth(connector(0, raw=ACK), connector(1, encoded=each)) for each in m),
    "Mirth list": lambda m: f"<list>{''.join(mirth(connector(0, raw=each)) for each in m)}</list>",
    "gzip": lambda m: gzip.compress("".join(m).encode()),
    "zip": lambda m: zipped({f"out/{n}.hl7": each for n, each in enumerate(m)} | {"__MACOSX/._0.hl7": b"\0"}),
    "mixed folder with litter": lambda m: {
        "a.hl7.gz": gzip.compress("".join(m[:5]).encode()),
        "b.xml": mirth(connector(1, encoded=m[5])),
        "c.txt": "".join(m[6:]),
        **dict.fromkeys((".DS_Store", "Thumbs.db", "~$results.xlsx"), b"\0\1"),
    },
}


@pytest.mark.parametrize("form", V2_FORMS)
def test_v2_in_any_form_gives_the_same_outcomes(judged, clean_v2, form):
    assert judged(V2_FORMS[form](messages())) == clean_v2


def results_bundle():
    return json.loads(fhir.to_json(fhir.write_bundle(charts_with_faults(), "results", NOON)))


def resources(bundle):
    """With `Type/id` references, as a server gives them back."""
    written = json.dumps([entry["resource"] for entry in bundle["entry"]])
    for entry in bundle["entry"]:
        written = written.replace(entry["fullUrl"], "{resourceType}/{id}".format(**entry["resource"]))
    return json.loads(written)


def by_type(bundle):
    files = {}
    for each in resources(bundle):
        files[each["resourceType"]] = files.get(each["resourceType"], "") + ndjson(each)
    return files


def on_a_server(bundle, kind):
    entries = [
        {"fullUrl": "https://ehr.example/{resourceType}/{id}".format(**each), "resource": each}
        for each in resources(bundle)
    ]
    return json.dumps({"entry": entries, "type": kind, "resourceType": "Bundle"})


@pytest.fixture(scope="module")
def clean_fhir(judged):
    return checked(judged(json.dumps(results_bundle())))


FHIR_FORMS = {
    "XML": lambda b: '<?xml version="1.0"?>\n' + fhir_xml(b),
    "UTF-16": lambda b: json.dumps(b, indent=2).encode("utf-16"),
    "NDJSON": lambda b: ndjson(*resources(b)),
    "NDJSON with a file for each type": by_type,
    "NDJSON of Bundles": lambda b: ndjson(b, b),
    "array": lambda b: json.dumps(resources(b)),
    "a file for each resource": lambda b: zipped({f"{n}": json.dumps(r) for n, r in enumerate(resources(b))}),
    "searchset": lambda b: on_a_server(b, "searchset"),
    "history": lambda b: on_a_server(b, "history"),
    "message": lambda b: on_a_server(b, "message"),
    "nested Bundle": lambda b: json.dumps({"resourceType": "Bundle", "entry": [{"resource": b}]}),
}


@pytest.mark.parametrize("form", FHIR_FORMS)
def test_fhir_in_any_form_gives_the_same_outcomes(judged, clean_fhir, form):
    assert judged(FHIR_FORMS[form](results_bundle())) == clean_fhir


def rows():
    return list(csv.reader(io.StringIO(table.to_csv(table.write_rows(charts_with_faults(), "results")).decode())))


def delimited(rows, delimiter=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **options).writerows(rows)
    return text.getvalue()


def typed(cell):
    return float(cell) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", cell) else cell or None


@pytest.fixture(scope="module")
def clean_table(judged):
    return checked(judged(delimited(rows())))


TABLE_FORMS = {
    "TSV in UTF-16": lambda r: delimited(r, "\t").encode("utf-16"),
    "semicolons and decimal commas": lambda r: re.sub(r"(?<=[0-9])\.(?=[0-9])", ",", delimited(r, ";")),
    "title, empty rows and a total": lambda r: delimited([["MRN report"], [], r[0], [""] * 9, *r[1:], ["Total", 9]]),
    "capitals in Windows-1252": lambda r: delimited([["Résultats"], map(str.upper, r[0]), *r[1:]]).encode("cp1252"),
    "PowerShell": lambda r: ("#TYPE Row\r\n" + delimited(r, quoting=csv.QUOTE_ALL)).encode("utf-8-sig"),
    "a first heading like a zip's mark": lambda r: delimited([["PK", *row] for row in r]),
    "xlsx": lambda r: xlsx([], [["Results"], [], *([typed(cell) for cell in row] for row in r)]),
    "lis-json": lambda r: json.dumps({"rows": [dict(zip(r[0], row, strict=True)) for row in r[1:]]}),
}


@pytest.mark.parametrize("form", TABLE_FORMS)
def test_a_table_in_any_form_gives_the_same_outcomes(judged, clean_table, form):
    assert judged(TABLE_FORMS[form](rows())) == clean_table


def test_an_unknown_file_is_refused_by_name(judged):
    with pytest.raises(Refusal) as raised:
        judged({"results.hl7": "".join(messages()), "notes.txt": "Ask the lab about Tuesday."})

    assert raised.value.code == "unknown_format"
    assert raised.value.where.endswith("notes.txt")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_settings_and_pack_as_windows_editors_save_them_give_the_same_outcomes(site, encoding):
    clean = outcomes(site.payload())
    for path in [*site.folder.rglob("*.toml"), site.folder / "pack/lab-table.csv"]:
        text = "# Für Renée\n" + path.read_text(encoding="utf-8")
        path.write_bytes(text.replace("\n", "\r\n").replace(" = ", "\u00a0= ").encode(encoding))

    assert outcomes(site.payload()) == clean
