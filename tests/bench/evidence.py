"""Seeded, realistic evidence. Resends differ in control id, time and order number; other patients all differ."""

import csv
import io
import itertools
import random
import re
import string
from datetime import date, datetime, timedelta
from pathlib import Path

from contextsafe.fixtures.chart import charts_of
from contextsafe.fixtures.emit import emitted_files
from contextsafe.fixtures.starter import starter_files
from contextsafe.fixtures.writers import fhir, table
from contextsafe.fixtures.writers.hl7v2 import V2Style, write_messages
from contextsafe.tasks.engine.pack_folder import read_pack

AS_OF = date(2027, 1, 1)
START = datetime(2027, 1, 1, 9)
BUILD = "b1"
EMITTED = {"registration": "adt.hl7", "ehr": "fhir-bundle.json", "interface": "orders.hl7", "lis_return": "results.hl7"}

_PATIENT_WORDS = re.compile(r"CSYN-CTP-[0-9]+|ZZZTESTCONTEXTSAFE|(?<!-)CSYN-[^\W\d]\w*")
_NUMBERS = re.compile(
    r"(?:ORDER|SPEC|SUP)-CSYN-[0-9]+-[AB]|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|CS-[POR][0-9]{4}"
)
_TIMES = re.compile(r"20270101[0-9]{6}|2027-01-01T[0-9:]{8}")


def new_site(folder: Path, cases: int = 14, *, skip_others: bool = False):
    """A pathway with this many cases and healthy evidence. Gives its charts."""
    files = starter_files(AS_OF)
    for number in range(15, cases + 1):
        model = (number - 1) % 14 + 1
        text = files[f"pack/cases/CTP-{model:03}.toml"].decode().replace(f"-{model:03}", f"-{number:03}")
        files[f"pack/cases/CTP-{number:03}.toml"] = re.sub(r'"CSYN-(?=[A-Z])', f'"CSYN-N{number}', text).encode()
    if skip_others:
        files["pathway.toml"] = re.sub(
            rb"(?m)^\[boundaries\.\w+\]\n", rb'\g<0>other_patients = "skip"\n', files["pathway.toml"]
        )
    for name, content in files.items():
        write(folder / name, [content])
    charts = charts_of(read_pack(folder / "pack", AS_OF), AS_OF)
    emitted = emitted_files(charts, AS_OF, V2Style())
    for boundary, name in EMITTED.items():
        write(folder / "evidence" / BUILD / boundary / name, [emitted[name]])
    return charts


def write(path: Path, pieces):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.writelines(pieces)


def traffic(templates: list[str], size: int, share: float, seed: int = 1):
    """Each template once as it is ours, then records of which `share` are resends and the rest other patients."""
    chance = random.Random(seed)
    plans = [_plan(template) for template in templates]
    written = 0
    for serial in itertools.count():
        ours = serial < len(plans) or chance.random() < share
        layout, patient_words, numbers, times = (
            plans[serial % len(plans)] if serial < len(plans) else chance.choice(plans)
        )
        time = START + timedelta(seconds=serial)
        values = [word if ours else _strangers(word, serial, chance) for word in patient_words]
        values += [_number(old, serial, chance) for old in numbers]
        values += [time.isoformat() if "T" in old else f"{time:%Y%m%d%H%M%S}" for old in times]
        record = layout.format(*values).encode()
        yield record
        written += len(record)
        if written >= size and serial >= len(plans):
            return


def _plan(template: str):
    groups = [list(dict.fromkeys(pattern.findall(template))) for pattern in (_PATIENT_WORDS, _NUMBERS, _TIMES)]
    words = [word for group in groups for word in group]
    slots = re.compile("|".join(map(re.escape, sorted(words, key=len, reverse=True))))
    return slots.sub(
        lambda match: f"{{{words.index(match[0])}}}", template.replace("{", "{{").replace("}", "}}")
    ), *groups


def _strangers(word: str, serial: int, chance: random.Random) -> str:
    if word.startswith("CSYN-CTP"):
        return f"E{serial + 10_000_000}"
    return "".join(chance.choices(string.ascii_lowercase, k=chance.randint(4, 11))).title()


def _number(old: str, serial: int, chance: random.Random) -> str:
    if len(old) == 36:
        digits = f"{chance.getrandbits(128):032x}"
        return "-".join((digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]))
    return f"{old[0]}{serial + 40_000_000}{old[-1]}"


def v2_templates(charts, stage="results"):
    return write_messages(charts, stage, START)


def _entries(chart):
    return fhir.write_bundle([chart], "results", START)["entry"]


def ndjson_templates(charts):
    """A patient's resources, one a line, referring to each other as Type/id."""
    templates = []
    for entries in map(_entries, charts):
        text = "".join(fhir.to_json(entry["resource"], indent=False).decode() for entry in entries)
        for entry in entries:
            text = text.replace(entry["fullUrl"], f"{entry['resource']['resourceType']}/{entry['resource']['id']}")
        templates.append(text)
    return templates


def bundle(charts, size: int, share: float, seed: int = 1):
    templates = [
        "".join(
            "," + fhir.to_json({"fullUrl": e["fullUrl"], "resource": e["resource"]}, indent=False).decode().strip()
            for e in entries
        )
        for entries in map(_entries, charts)
    ]
    records = traffic(templates, size, share, seed)
    yield b'{"resourceType":"Bundle","type":"collection","entry":[' + next(records)[1:]
    yield from records
    yield b"]}"


def csv_file(charts, size: int, share: float, stage="results"):
    header, *lines = table.to_csv(table.write_rows(charts, stage)).decode().splitlines(keepends=True)
    yield header.encode()
    yield from traffic(lines, size, share)


def csv_rows(pieces):
    return csv.reader(io.StringIO(b"".join(pieces).decode(), newline=""))
