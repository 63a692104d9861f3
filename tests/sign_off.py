"""What the sign-off tests share: a build that fails, run once and copied for each test."""

import shutil
from datetime import date

import pytest

from contextsafe.fixtures.chart import charts_of
from contextsafe.fixtures.emit import emitted_files
from contextsafe.fixtures.starter import starter_files
from contextsafe.fixtures.writers.hl7v2 import V2Style
from contextsafe.tasks.engine.pack_folder import read_pack
from support import AS_OF, BUILD, EMITTED, Site, cli

SIGNERS = ("--signer", "clinical:LAB", "--signer", "technical:INTERFACES")


class FailingSite(Site):
    """In b1 the interface turns one set of pronouns into another. b0 and b2 are healthy."""

    def __init__(self, folder):
        self.folder, self.pathway = folder, folder / "pathway.toml"
        self.log, self.receipt = folder / "review.jsonl", self.built("receipt.json")
        self.signatures = self.built("receipt.dsse.json")

    def add_build(self, build):
        files = emitted_files(charts_of(read_pack(self.folder / "pack", AS_OF), AS_OF), AS_OF, V2Style())
        for boundary, name in EMITTED.items():
            self.write(f"evidence/{build}/{boundary}/{name}", files[name])

    def review(self, decision, *options, build=BUILD):
        chosen = () if {"--finding", "--checkpoint"} & set(options) else ("--concept", "pronouns")
        return cli("finding", "review", self.pathway, "--build", build, *chosen, "--decision", decision, *options)

    def listing(self, *options, build=BUILD):
        return cli("finding", "list", self.pathway, "--build", build, *options)

    def accept(self, *expiry):
        assert self.review("owner_assigned", "--owner", "technical:interface-team").code == 0
        accepted = self.review("accepted_residual_risk", *SIGNERS, *(expiry or ("--for-days", "30")))
        assert accepted.code == 0, accepted
        return accepted.json["findings"]

    def verify(self):
        return cli("verify", self.pathway, "--build", BUILD, "--json")


_built = []


@pytest.fixture
def failing(tmp_path, tmp_path_factory):
    if not _built:
        site = FailingSite(tmp_path_factory.mktemp("failing"))
        files = starter_files(AS_OF)
        # Two cases are enough here, and make each run and each check several times faster.
        cases = [name for name in files if name.startswith("pack/cases/")]
        kept = [name for name in cases if b"they/them" in files[name]][:2]
        for name in files.keys() - cases | set(kept):
            site.write(name, files[name])
        for build in ("b0", BUILD, "b2"):
            site.add_build(build)
        site.edit("interface", "LA29520-6", "LA29518-0")
        assert [site.run(build=build).code for build in (BUILD, "b2", "b0")] == [1, 0, 0]
        _built.append(site.folder)
    return FailingSite(shutil.copytree(_built[0], tmp_path / "site"))


def flipped(content, index):
    return content[:index] + bytes([content[index] ^ 1]) + content[index + 1 :]


def clock(today):
    """Stands in for `date`."""
    return type("Clock", (date,), {"today": lambda: today})
