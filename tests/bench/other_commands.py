"""The other commands and formats, each on a small and a large input."""

import gzip
import io
import itertools
import shutil
import zipfile
from xml.sax.saxutils import escape, quoteattr

import orjson
from openpyxl import Workbook

import evidence
from evidence import BUILD, new_site, traffic, write
from timing import CONTEXTSAFE, cold_run, once, run, side_by_side

SMALL, LARGE = 20_000, 20_000_000
SHARE = 0.1


def _log(charts, size):
    return traffic(evidence.v2_templates(charts), size, SHARE)


def _gzip(charts, size):
    return [gzip.compress(b"".join(_log(charts, size)), 1)]


def _zip(charts, size):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for number, message in enumerate(_log(charts, size)):
            archive.writestr(f"{number}.hl7", message)
    return [packed.getvalue()]


def _mirth(charts, size):
    for message in _log(charts, size):
        content = escape(message.decode(), {"\r": "&#xd;"})
        connector = f"<metaDataId>1</metaDataId><encoded><content>{content}</content></encoded>"
        entry = f"<entry><connectorMessage>{connector}</connectorMessage></entry>"
        yield f"<message><connectorMessages>{entry}</connectorMessages></message>\n".encode()


def _element(name, value):
    if isinstance(value, list):
        return "".join(_element(name, each) for each in value)
    if not isinstance(value, dict):
        return f"<{name} value={quoteattr(str(value).lower() if isinstance(value, bool) else str(value))}/>"
    url = f" url={quoteattr(value['url'])}" if name == "extension" else ""
    children = "".join(_element(key, each) for key, each in value.items() if key not in ("url", "resourceType"))
    kind = value.get("resourceType")
    return f"<{name}{url}>{f'<{kind}>{children}</{kind}>' if kind else children}</{name}>"


def _xml(charts, size):
    yield b'<Bundle xmlns="http://hl7.org/fhir"><type value="collection"/>'
    for entry in orjson.loads(b"".join(evidence.bundle(charts, size, SHARE)))["entry"]:
        yield _element("entry", entry).encode()
    yield b"</Bundle>"


def _xlsx(charts, size):
    workbook, saved = Workbook(write_only=True), io.BytesIO()
    sheet = workbook.create_sheet()
    for cells in evidence.csv_rows(evidence.csv_file(charts, size, SHARE)):
        sheet.append([cell or None for cell in cells])
    workbook.save(saved)
    return [saved.getvalue()]


FORMATS = {"gzip": _gzip, "zip, a member a message": _zip, "Mirth XML": _mirth, "FHIR XML": _xml, "xlsx": _xlsx}


def _commands(site):
    receipt, case = f"builds/{BUILD}/receipt.json", "pack/cases/CTP-002.toml"
    log = f"evidence/{BUILD}/lis_return/export"
    return {
        "--help": ["--help"],
        "diff": ["diff", "pathway.toml", BUILD, "b2"],
        "explain --evidence": ["explain", "pathway.toml", "--build", BUILD, "CTP-002", "--evidence"],
        "history": ["history", "pathway.toml"],
        "inspect": ["inspect", "pathway.toml", "--build", BUILD],
        "render": ["render", "--receipt", receipt],
        "import": ["import", "--source", log, "--case", case, "--checkpoint", "ehr", "--other-patients", "skip"],
        "verify": ["verify", "pathway.toml", "--build", BUILD],
        "selftest": ["selftest", "pathway.toml"],
        "pack emit": ["pack", "emit", "pathway.toml", "--output", site / "send"],
    }


def _site(folder, make, size, cases):
    charts = new_site(folder, cases, skip_others=True)
    shutil.rmtree(folder / "evidence" / BUILD / "lis_return")
    write(folder / "evidence" / BUILD / "lis_return" / "export", make(charts, size))
    return folder


def other_commands(folder):
    print("\n| Command or format | Small | Large |\n|---|---|---|")
    numbers = itertools.count()
    for name, make in FORMATS.items():
        sites = [_site(folder / str(next(numbers)), make, size, 14) for size in (SMALL, LARGE)]
        _print(f"`run` on {name}", side_by_side(*map(cold_run, sites), repeats=3))
    sites = [_site(folder / "small", _log, SMALL, 14), _site(folder / "large", _log, 5 * LARGE, 100)]
    for site in sites:
        shutil.copytree(site / "evidence" / BUILD, site / "evidence" / "b2")
        run(site), run(site, "b2")
    for name in _commands(folder):
        measures = [lambda site=site, name=name: once([CONTEXTSAFE, *_commands(site)[name]], site) for site in sites]
        _print(f"`{name}`", side_by_side(*measures, repeats=3))


def _print(name, timings):
    print(f"| {name} | " + " | ".join(f"{each.seconds:.2f} s" for each in timings) + " |", flush=True)
