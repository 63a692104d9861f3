"""What the tests share: the command line in this process, and a site with healthy evidence."""

import contextlib
import io
import json
import sys
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path

from contextsafe.fixtures import PACK_FOLDER
from contextsafe.fixtures.chart import charts_of
from contextsafe.fixtures.emit import emitted_files
from contextsafe.fixtures.starter import starter_files
from contextsafe.fixtures.writers.hl7v2 import V2Style
from contextsafe.pipeline.cli import invoke
from contextsafe.pipeline.jobs import build_job
from contextsafe.pipeline.launcher import forget_tasks, import_luigi
from contextsafe.pipeline.verification.recompute import recompute
from contextsafe.tasks.engine.pack_folder import read_pack
from contextsafe.tasks.engine.workspace import Workspace

AS_OF = date(2027, 1, 1)
BUILD = "b1"
EMITTED = {"registration": "adt.hl7", "ehr": "fhir-bundle.json", "interface": "orders.hl7", "lis_return": "results.hl7"}

# For the tests that need a process of their own.
COMMAND = [sys.executable, "-c", "from contextsafe.pipeline.cli import main; main()"]


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def error(self):
        assert self.code in (2, 64), self
        return json.loads(self.err)["error"]


def cli(*arguments):
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="\n", write_through=True) for _ in range(2))
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = invoke([str(each) for each in arguments])
    outcome = Outcome(code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
    assert "internal_error" not in outcome.err, outcome.err
    return outcome


@cache
def pack():
    return read_pack(PACK_FOLDER, AS_OF)


def charts():
    """Fresh charts, which a test may change."""
    return charts_of(pack(), AS_OF)


@cache
def emitted():
    return emitted_files(charts(), AS_OF, V2Style())


class Site:
    """A pathway as `init` writes it, with the files from `pack emit` as the evidence of build b1."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.pathway = folder / "pathway.toml"
        for name, content in starter_files(AS_OF).items():
            self.write(name, content)
        self.add_build(BUILD)

    def add_build(self, build):
        for boundary, name in EMITTED.items():
            self.write(f"evidence/{build}/{boundary}/{name}", emitted()[name])

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def evidence(self, boundary, build=BUILD):
        return self.folder / "evidence" / build / boundary / EMITTED[boundary]

    def give(self, boundary, files, build=BUILD):
        """Replace a boundary's evidence."""
        for path in (self.folder / "evidence" / build / boundary).glob("*"):
            path.unlink()
        for name, content in files.items():
            self.write(f"evidence/{build}/{boundary}/{name}", content)

    def edit(self, boundary, old, new, count=-1, build=BUILD):
        replace_in(self.evidence(boundary, build), old, new, count)

    def configure(self, boundary, lines):
        """Give a boundary these settings in place of those that it has."""
        text = self.pathway.read_text(encoding="utf-8")
        head, table, rest = text.partition(f"\n[boundaries.{boundary}]\n")
        _, next_table, later = rest.partition("\n[boundaries.")
        self.write(
            "pathway.toml", f"{head}{table or f'{chr(10)}[boundaries.{boundary}]{chr(10)}'}{lines}\n{next_table}{later}"
        )

    def run(self, *options, build=BUILD):
        return cli("run", self.pathway, "--build", build, *options)

    def built(self, name, build=BUILD):
        return self.folder / "builds" / build / name

    def payload(self, since=None, build=BUILD):
        return self.receipt_made(since, build).payload

    def receipt_made(self, since=None, build=BUILD):
        """The receipt that `run` would give, without a scheduler or the store. Bad input raises a Refusal."""
        import_luigi()
        receipt, _ = recompute(build_job(Workspace.open(self.pathway), build, since))
        forget_tasks()
        return receipt


def replace_in(path, old, new, count=-1):
    content = path.read_bytes()
    assert old.encode() in content, f"{old} is not in {path.name}"
    path.write_bytes(content.replace(old.encode(), new.encode(), count))


def outcomes(payload):
    """Every rule's status and reason."""
    return {(r.case_id, r.checkpoint, r.concept, r.rule_id, r.item): (r.status, r.reason) for r in payload.results}


def findings(payload):
    return {(each.case_id, each.concept, each.checkpoint, each.reason) for each in payload.divergence.findings}
