import json

import pytest
from fhir.resources.R4B.bundle import Bundle

from support import EMITTED, cli


@pytest.mark.parametrize("options", [[], ["--hl7-version", "2.5.1"], ["--hl7-version", "2.5.1", "--identity", "obx"]])
def test_the_emitted_files_pass_under_the_settings_from_init(tmp_path, options):
    pathway = tmp_path / "pathway.toml"
    assert cli("init", tmp_path, "--build", "b").code == 0
    assert cli("pack", "emit", pathway, "--output", tmp_path / "send", *options).code == 0
    for boundary, name in EMITTED.items():
        (tmp_path / "send" / name).rename(tmp_path / "evidence" / "b" / boundary / name)

    run = cli("run", pathway, "--build", "b", "--json")

    assert (run.code, run.json["verdict"]) == (0, "pass")
    assert run.json["summary"]["pass"] > 600
    assert (b"GSP|" in (tmp_path / "evidence/b/interface/orders.hl7").read_bytes()) == ("obx" not in options)


def test_the_messages_are_test_messages_with_cr_line_ends(site):
    for boundary in ("registration", "interface", "lis_return"):
        content = site.evidence(boundary).read_bytes()
        headers = [line.split(b"|") for line in content.split(b"\r") if line.startswith(b"MSH")]

        assert b"\n" not in content
        assert [(fields[10], fields[11]) for fields in headers] == [(b"T", b"2.9.1")] * 14


def test_the_bundle_is_a_valid_transaction(site):
    assert Bundle.model_validate(json.loads(site.evidence("ehr").read_bytes())).type == "transaction"


def test_init_leaves_an_edited_pathway_alone(site):
    site.configure("ehr", 'system = "EHR"')
    before = site.pathway.read_bytes()

    assert cli("init", site.folder).error["code"] == "output_exists"
    assert site.pathway.read_bytes() == before


def test_emit_replaces_its_own_files_and_never_the_users(site):
    emit = ("pack", "emit", site.pathway, "--output", site.folder / "send")
    assert cli(*emit).code == cli(*emit, "--hl7-version", "2.5.1").code == 0
    assert b"|2.5.1|" in (site.folder / "send/adt.hl7").read_bytes()
    own = site.write("send/orders.hl7", "an export")

    assert cli(*emit).error["code"] == "output_exists"
    assert own.read_text() == "an export"
