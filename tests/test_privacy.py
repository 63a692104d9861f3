"""Markers stand for other patients, and for what we do not take of ours. No command may show or store one."""

import asyncio
import json
import shlex
import sys
from pathlib import Path

import pytest
from mcp import Client

from command_reference import commands
from contextsafe.pipeline.answers import Answers
from contextsafe.pipeline.mcp_server import server
from support import cli, emitted
from upkeep_support import OMITTED, small_site

STRANGER, UNTAKEN = "Zqstranger", "Zquntaken"
HEADER = "MSH|^~\\&|A|B|C|D|20270101||ADT^A04|1|T|2.5.1\r"
FORMATS = {"registration": "adt.hl7", "ehr": "bundle.json", "lis_return": "table.csv"}


def v2(with_stranger):
    segments = []
    for segment in emitted()["adt.hl7"].decode().split("\r"):
        if segment.startswith("PID|"):
            fields = [*segment.split("|"), *[""] * 14]
            fields[6], fields[11], fields[13] = UNTAKEN, f"1 {UNTAKEN} St^^{UNTAKEN}", UNTAKEN
            segment = "|".join(fields) + f"\rNTE|1||{UNTAKEN}\rZPI|1|{UNTAKEN}"
        segments.append(segment)
    stranger = (
        f"{HEADER}PID|1||{STRANGER}1||{STRANGER}^{STRANGER}^^^^^N|||{STRANGER}\rOBX|1|ST|90778-2^^LN||{STRANGER}\r"
    )
    return stranger * with_stranger + "\r".join(segments) + stranger * with_stranger


def fhir(with_stranger):
    bundle = json.loads(emitted()["fhir-bundle.json"])
    for resource in (entry["resource"] for entry in bundle["entry"]):
        if resource["resourceType"] == "Patient":
            resource["address"] = [{"line": [UNTAKEN]}]
            resource["contact"] = [{"name": {"family": UNTAKEN}}]
            resource.setdefault("extension", []).append({"url": "urn:local:note", "valueString": UNTAKEN})
            resource["gender"] = "unknown"  # So that there are findings to report.
        elif resource["resourceType"] == "Observation":
            resource["note"] = [{"text": UNTAKEN}]
    strangers = [
        {"resourceType": "Patient", "id": STRANGER, "name": [{"use": "usual", "given": [STRANGER]}], STRANGER: 1},
        {"resourceType": "Observation", "subject": {"reference": f"Patient/{STRANGER}"}, "valueString": STRANGER},
    ]
    bundle["entry"] += [{"resource": each} for each in strangers if with_stranger]
    return json.dumps(bundle)


def table(with_stranger):
    ours = f"MRN,Pronouns,Address\nCSYN-CTP-001,he/him,{UNTAKEN}\nCSYN-CTP-002,xe/xem,{UNTAKEN}\n"
    return ours + f"{STRANGER}1,{STRANGER},{STRANGER}\n" * with_stranger


DAMAGED = {
    "cut.hl7": f"{HEADER}PID|1||{STRANGER}||{STRANGER}\rMSH|^",
    "cut.json": f'{{"resourceType": "Patient", "id": "{STRANGER}", "{STRANGER}": {STRANGER}',
    "twice.json": f'{{"resourceType": "Patient", "{STRANGER}": 1, "{STRANGER}": 2}}',
    "cut.xml": f'<Patient xmlns="http://hl7.org/fhir"><{STRANGER}></{STRANGER}x>',
    "wide.csv": f"MRN,Pronouns\nCSYN-CTP-001,she/her,{UNTAKEN},{UNTAKEN}\n",
    "unknown.txt": f"{STRANGER},{STRANGER}\n{STRANGER},{STRANGER}\n",
}

# `skips` skips other patients and `strict` refuses them. Build `ours` has none.
WORKING = """
demo demo
init new
tutorial riverside
fixtures export --directory ref
pack emit skips/pathway.toml --output send
pack validate --pack ref/pack-example.json --as-of {as_of}
plan validate --engagement ref/engagement.json --plan ref/plan.json --pack ref/pack-example.json --as-of {as_of}
selftest small/pathway.toml
inspect skips/pathway.toml --build mixed
inspect strict/pathway.toml --build mixed
run skips/pathway.toml --build ours
run skips/pathway.toml --build mixed
explain skips/pathway.toml --build mixed CTP-001 --evidence
explain skips/pathway.toml --build mixed CTP-002 --evidence
explain skips/pathway.toml --build mixed CTP-002 --json
diff skips/pathway.toml ours mixed
history skips/pathway.toml
finding review skips/pathway.toml --build mixed --checkpoint ehr --decision confirmed --owner technical:team
finding list skips/pathway.toml --build mixed
verify skips/pathway.toml --build mixed
key generate --output ref/keys/clinical
key generate --output ref/keys/technical
receipt sign skips/pathway.toml --build mixed --key ref/keys/clinical.key --role clinical
receipt verify skips/pathway.toml --build mixed --trust ref/trust.toml
receipt diff --before skips/builds/ours/receipt.json --after skips/builds/mixed/receipt.json
render --receipt skips/builds/mixed/receipt.json
evidence keep skips/pathway.toml --build ours
evidence list skips/pathway.toml --json
evidence export skips/pathway.toml --build ours --output exported
mapping validate --profile ref/mapping-hl7v2-er7.json
cleanup --workspace skips
diagnostics --workspace skips
support-bundle --workspace skips
events summarize --directory log
"""
WORKING_ON_EACH_EXPORT = """
evidence preflight skips/pathway.toml --checkpoint {boundary} --source {file}
capture skips/pathway.toml --build captured --boundary {boundary} -- {print} {ours}
import --source {file} --case ref/case.json --patient-id CSYN-CTP-001 --checkpoint ehr --other-patients skip
validate --case ref/case.json --observations ref/observations.json --rules ref/rules.json
evaluate --case ref/case.json --observations ref/observations.json --rules ref/rules.json
"""
REFUSED = """
run strict/pathway.toml --build mixed
evidence keep skips/pathway.toml --build mixed
"""
# Each file as evidence, and then given by mistake in each place where a document is read.
REFUSED_FOR_EACH_FILE = """
run strict/pathway.toml --build {build}
evidence keep strict/pathway.toml --build {build}
evidence preflight strict/pathway.toml --checkpoint ehr --source {file}
capture strict/pathway.toml --build captured --boundary ehr -- {print} {file}
capture skips/pathway.toml --build captured --boundary ehr -- {print} {file}
import --source {file} --case ref/case.json --checkpoint ehr
import --source {file} --case {file} --checkpoint ehr
validate --case ref/case.json --observations {file} --rules ref/rules.json
evaluate --case ref/case.json --observations ref/observations.json --rules {file}
mapping validate --profile {file}
pack validate --pack {file} --as-of {as_of}
plan validate --engagement {file} --plan {file} --pack ref/pack-example.json --as-of {as_of}
render --receipt {file}
receipt diff --before {file} --after {file}
receipt sign skips/pathway.toml --build mixed --key {file} --role clinical
receipt verify skips/pathway.toml --build mixed --trust {file}
finding review skips/pathway.toml --build mixed --event {file}
finding list --log {file}
events summarize --directory {folder}
mcp {file}
"""
PRINT = (
    "import sys; data = open(sys.argv[1], 'rb').read(); sys.stdout.buffer.write(data); sys.stderr.buffer.write(data)"
)


class Tour:
    """Runs command lines in the current folder, and keeps all that they print."""

    def __init__(self, folder):
        self.folder = folder
        self.commands = list(commands())
        self.printed = {}
        self.worked = set()
        self.planted = set()

    def plant(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode())
        self.planted.add(path)
        return name

    def do(self, lines, codes, **values):
        values |= {"as_of": "2026-07-13", "print": shlex.join([sys.executable, "-I", "-S", "-c", PRINT])}
        for line in lines.format(**values).strip().splitlines():
            name = next(name for name in self.commands if line.startswith(name + " "))
            outcome = cli(*name.split(), "--log-dir", "log", *shlex.split(line.removeprefix(name)))
            assert outcome.code in codes, (line, outcome.err)
            self.printed[line] = outcome.out + outcome.err
            if outcome.code < 2:
                self.worked.add(name)

    async def ask_the_server(self):
        questions = {
            "builds": {},
            "findings": {"build": "mixed"},
            "diff": {"before": "ours", "after": "mixed"},
            "explain": {"case_id": "CTP-001", "build": "mixed"},
        }
        async with Client(server(Answers(self.folder / "skips/pathway.toml", show_values=True))) as client:
            for tool in (await client.list_tools()).tools:
                answer = await client.call_tool(tool.name, questions[tool.name])
                assert not answer.is_error
                self.printed[f"mcp {tool.name}"] = answer.model_dump_json()
        self.worked.add("mcp")

    def files_with(self, marker):
        files = (path for path in self.folder.rglob("*") if path.is_file() and path not in self.planted)
        found = (path for path in files if marker.lower().encode() in (bytes(path) + path.read_bytes()).lower())
        return {path.relative_to(self.folder).parent.as_posix() for path in found}


@pytest.fixture(scope="module")
def tour(tmp_path_factory):
    tour = Tour(tmp_path_factory.mktemp("privacy"))
    skips = small_site(tour.folder / "skips", FORMATS)
    small_site(tour.folder / "strict", FORMATS)
    small_site(tour.folder / "small")
    refused = dict(DAMAGED)
    for (boundary, name), export in zip(FORMATS.items(), (v2, fhir, table), strict=True):
        skips.configure(boundary, f'other_patients = "skip"\n{OMITTED}')
        tour.plant(f"skips/evidence/ours/{boundary}/{name}", export(False))
        for site in ("skips", "strict"):
            tour.plant(f"{site}/evidence/mixed/{boundary}/{name}", export(True))
        refused[name] = export(True)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tour.folder)
        tour.do(WORKING, (0, 1))
        for boundary, name in FORMATS.items():
            mixed, ours = (f"skips/evidence/{build}/{boundary}/{name}" for build in ("mixed", "ours"))
            tour.do(WORKING_ON_EACH_EXPORT, (0,), boundary=boundary, file=mixed, ours=ours)
        asyncio.run(tour.ask_the_server())
        tour.do(REFUSED, (2,))
        for name, content in refused.items():
            file = tour.plant(f"strict/evidence/{name}/ehr/{name}", content)
            log = Path(tour.plant(f"logs/{name}/contextsafe-events.jsonl", content))
            tour.do("inspect strict/pathway.toml --build {build}", (0, 2), build=name)
            tour.do(REFUSED_FOR_EACH_FILE, (2,), build=name, file=file, folder=log.parent.as_posix())
    return tour


def test_every_command_does_its_work_in_the_tour(tour):
    assert tour.worked == set(commands())


@pytest.mark.parametrize("marker", [STRANGER, UNTAKEN])
def test_no_command_prints_a_marker(tour, marker):
    assert [line for line, printed in tour.printed.items() if marker.lower() in printed.lower()] == []


CAPTURED = {f"skips/evidence/captured/{boundary}" for boundary in FORMATS}


def test_other_patients_are_written_nowhere(tour):
    assert tour.files_with(STRANGER) == set()


def test_what_we_do_not_take_is_written_only_in_whole_copies_of_exports(tour):
    exported = {f"exported/{boundary}" for boundary in FORMATS}

    assert tour.files_with(UNTAKEN) == {*CAPTURED, *exported, "skips/kept-evidence/objects"}
