import json
import os
import shutil
import stat
import subprocess
from pathlib import Path

import jsonschema
import pytest

from contextsafe.contracts.canonical import sha256
from contextsafe.contracts.published import DOCUMENTS, generated_schema
from contextsafe.pipeline.schemas import FOLDER, published_schema, schema_name_for
from support import BUILD, COMMAND, EMITTED, Site, cli, emitted, replace_in

MAPPING = {
    "rows": [{"source": {"concept": "pronouns", "token": "T"}, "target": {"concept": "pronouns", "value": "they/them"}}]
}


def steps_run(site, build=BUILD):
    return {each["step"] for each in site.run("--json", build=build).json["steps"] if each["state"] == "ran"}


def receipt(site, build=BUILD):
    return json.loads(site.built("receipt.json", build).read_bytes())


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.parent.name != "history")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return folder, cli("demo", folder)


@pytest.fixture
def ran(site):
    assert site.run().code == 0
    return site


def test_the_demo_finds_each_fault_at_its_own_boundary(demo):
    folder, outcome = demo
    first, second = (
        json.loads((folder / f"builds/{b}/receipt.json").read_bytes())["payload"] for b in ("2027.1", "2027.2")
    )
    delta = json.loads((folder / "builds/2027.2/diff-2027.1/delta.json").read_bytes())

    assert outcome.code == 0
    assert "CTP-012: lab result lost its reference range, first seen at lis_return, after interface" in outcome.out
    assert (first["summary"]["fail"], first["summary"]["indeterminate"]) == (0, 0)
    origins = {(each["concept"], each["checkpoint"]) for each in second["divergence"]["findings"]}
    assert origins == {("pronouns", "interface"), ("lab_result", "lis_return")}
    assert delta["summary"]["regressed"] == second["summary"]["fail"] > 0
    assert cli("diff", folder / "pathway.toml", "2027.1", "2027.2").code == 1


def test_every_artifact_of_the_demo_validates_against_its_published_schema(demo):
    artifacts = sorted((demo[0] / "builds/2027.2").rglob("*.json"))

    assert len(artifacts) == 15
    for path in artifacts:
        jsonschema.validate(json.loads(path.read_bytes()), published_schema(schema_name_for(path)))


def test_the_committed_schemas_are_those_of_the_models():
    committed = {path.name: path.read_bytes() for path in FOLDER.glob("*.json")}

    assert committed == {f"{name}.schema.json": generated_schema(name) for name in DOCUMENTS}, "run `make schemas`"


def test_sha256sums_covers_every_file_of_a_build(ran):
    files = snapshot(ran.built(""))
    listed = dict(reversed(line.split("  ")) for line in files.pop("SHA256SUMS").decode().splitlines())

    assert listed == {name: sha256(content) for name, content in files.items()}


def test_an_unchanged_rerun_reuses_every_step(ran):
    before = snapshot(ran.folder)

    assert steps_run(ran) == set()
    assert snapshot(ran.folder) == before


def test_a_changed_file_reruns_its_own_boundary_and_no_other(ran):
    path = ran.evidence("interface")
    times = path.stat()
    ran.edit("interface", "LA29519-8", "LA29518-0")
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))

    again = steps_run(ran)

    assert {step for step in again if step.startswith(("boundary", "map"))} == {"boundary:interface", "map:interface"}
    assert {"evaluate", "divergence", "receipt"} <= again
    assert "rules" not in again


def test_a_changed_mapping_does_not_reread_evidence(ran):
    ran.write("map.json", json.dumps(MAPPING))
    ran.configure("lis_return", 'mapping = "map.json"')

    assert {step for step in steps_run(ran) if step.startswith(("boundary", "map"))} == {"map:lis_return"}


def test_a_step_whose_output_is_the_same_stops_the_rerun(ran):
    ran.configure("lis_return", "allow_production_flag = true")

    again = steps_run(ran)

    assert "boundary:lis_return" in again
    assert not {"map:lis_return", "evaluate"} & again


def test_another_build_reuses_the_steps_whose_inputs_it_shares(ran):
    ran.add_build("b2")

    assert steps_run(ran, "b2") == {"sources", "render:findings"}


def test_a_damaged_visible_artifact_is_rebuilt(ran):
    before = snapshot(ran.built(""))
    ran.built("results.json").write_text("{}")
    ran.built("mapped/ehr.json").unlink()

    assert steps_run(ran) == {"evaluate"}
    assert snapshot(ran.built("")) == before


@pytest.mark.parametrize("part", ["objects", "keys"])
def test_a_damaged_store_is_rebuilt(ran, part):
    before = snapshot(ran.built(""))
    for path in (ran.folder / ".contextsafe" / part).iterdir():
        path.write_bytes(path.read_bytes()[:-9])

    assert {"boundary:ehr", "evaluate", "receipt"} <= steps_run(ran)
    assert snapshot(ran.built("")) == before


def test_one_new_file_among_many_rereads_few_of_them(site, monkeypatch):
    from contextsafe.importers import scan

    messages = emitted()["orders.hl7"].split(b"MSH|")[1:]
    site.give("interface", {f"{n}.hl7": b"MSH|" + messages[n % 14] + b"NTE|%d\r" % n for n in range(140)})
    site.run()
    opened = []
    visit = scan.parts
    monkeypatch.setattr(scan, "parts", lambda source, *rest: opened.append(source) or visit(source, *rest))
    site.write(f"evidence/{BUILD}/interface/new.hl7", b"MSH|" + messages[1].replace(b"LA29519-8", b"LA29518-0"))

    assert site.run().code == 1
    assert 0 < len(opened) < 30
    assert receipt(site)["payload_sha256"] == site.payload().digest()


def test_an_empty_boundary_is_indeterminate_and_never_blamed(site):
    site.give("ehr", {})
    site.edit("interface", "LA29519-8", "LA29518-0")

    assert site.run().code == 1
    payload = receipt(site)["payload"]
    at_ehr = {(each["status"], each["reason"]) for each in payload["results"] if each["checkpoint"] == "ehr"}
    assert at_ehr == {("indeterminate", "missing_evidence")}
    assert {(each["checkpoint"], each["after"]) for each in payload["divergence"]["findings"]} == {
        ("interface", "registration")
    }


@pytest.mark.parametrize(("fail_on", "codes"), [("any", (1, 1)), ("finding", (0, 1)), ("never", (0, 0))])
def test_fail_on_loosens_the_gate(site, fail_on, codes):
    site.give("ehr", {})
    with_a_gap = site.run("--fail-on", fail_on).code
    site.edit("interface", "LA29519-8", "LA29518-0")

    assert (with_a_gap, site.run("--fail-on", fail_on).code) == codes


def test_the_payload_is_the_same_whatever_the_label_folder_names_workers_or_locale(ran, tmp_path):
    other = Site(tmp_path / "else where")
    shutil.rmtree(other.folder / "evidence")
    for boundary, name in EMITTED.items():
        other.write(f"evidence/2027 b/{boundary}/deep/export.txt", emitted()[name])
    environment = os.environ | {"LC_ALL": "C", "TZ": "Asia/Tokyo", "PYTHONHASHSEED": "7", "PYTHONUTF8": "0"}

    subprocess.run(
        [*COMMAND, "run", "pathway.toml", "--build", "2027 b", "--workers", "2"],
        cwd=other.folder,
        env=environment,
        check=True,
        capture_output=True,
    )

    assert receipt(other, "2027 b") == receipt(ran)
    assert receipt(ran)["payload_sha256"] == ran.payload().digest()


def test_rerunning_a_label_keeps_its_earlier_receipt(ran):
    first = ran.built("receipt.json").read_bytes()
    ran.edit("interface", "LA29519-8", "LA29518-0")

    assert ran.run().code == 1
    assert ran.built(f"history/{json.loads(first)['payload_sha256']}.json").read_bytes() == first


def truncate(site):
    site.evidence("ehr").write_bytes(site.evidence("ehr").read_bytes()[:5000])


def add_a_stranger(site):
    site.edit("interface", "CSYN-CTP-003", "SECRET77")


def misspell_a_key(site):
    replace_in(site.pathway, 'may_omit = ["lab_result"]', 'may_ommit = ["lab_result"]', 1)


@pytest.mark.parametrize(
    ("spoil", "code", "place", "mend"),
    [
        (truncate, "invalid_json", "fhir-bundle.json, line", "export the file again"),
        (add_a_stranger, "other_patient", "orders.hl7, message 3, PID-3", "other_patients"),
        (misspell_a_key, "unknown_key", "pathway.toml, boundaries.ehr.may_ommit", "Did you mean may_omit?"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_old_receipt_looking_current(ran, spoil, code, place, mend):
    first, good = (
        ran.built("receipt.json").read_bytes(),
        snapshot(ran.folder / "evidence") | {"../pathway.toml": ran.pathway.read_bytes()},
    )
    spoil(ran)

    refused = ran.run()

    assert (refused.code, refused.error["code"]) == (2, code)
    assert place in refused.error["path"]
    assert mend in refused.error["message"]
    assert "SECRET77" not in refused.err
    assert not {"receipt.json", "receipt.html", "findings.html", "junit.xml"} & snapshot(ran.built("")).keys()
    assert ran.built(f"history/{json.loads(first)['payload_sha256']}.json").read_bytes() == first
    for name, content in good.items():
        ran.write(f"evidence/{name}", content)
    assert steps_run(ran) == set()
    assert ran.built("receipt.json").read_bytes() == first


def test_a_refused_boundary_leaves_the_other_steps_finished(site):
    add_a_stranger(site)

    assert site.run().code == 2
    assert {"boundaries/ehr.json", "mapped/lis_return.json", "rules.json"} <= snapshot(site.built("")).keys()


def test_a_boundary_that_is_taken_out_leaves_no_file_behind(ran):
    text = ran.pathway.read_text(encoding="utf-8")
    ran.write("pathway.toml", text[: text.index("[boundaries.lis_return]")])

    assert ran.run().code == 0
    assert not ran.built("boundaries/lis_return.json").exists()


@pytest.mark.parametrize("label", ["../up", "a/b", "a\\b", "a:b", "CON", "nul.txt", "end.", "*", ""])
def test_a_build_label_that_is_no_portable_folder_name_is_refused(site, label):
    assert site.run(build=label).error["code"] == "invalid_name"
    assert not (site.folder / "builds").exists()


@pytest.mark.skipif(os.name != "posix", reason="modes are POSIX")
def test_workspace_files_are_private_to_their_owner(ran):
    made = [path for top in ("builds", ".contextsafe") for path in (ran.folder / top, *(ran.folder / top).rglob("*"))]

    assert [path for path in made if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_several_pathways_run_at_once_and_a_refused_one_does_not_stop_the_rest(tmp_path):
    good, faulty, refused = (Site(tmp_path / name) for name in "abc")
    faulty.edit("interface", "LA29519-8", "LA29518-0")
    truncate(refused)

    both = cli("run", good.pathway, faulty.pathway, "--build", BUILD, "--json")
    shutil.rmtree(good.folder / "builds")

    assert (both.code, [json.loads(line)["verdict"] for line in both.out.splitlines()]) == (1, ["pass", "fail"])
    assert cli("run", refused.pathway, good.pathway, "--build", BUILD).code == 2
    assert good.built("receipt.json").exists()


def test_the_wheel_lists_every_package_folder():
    import tomllib

    root = Path(__file__).parent.parent
    setuptools = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]
    folders = {
        p.parent for top in setuptools["package-dir"].values() for p in (root / top).rglob("*.*") if p.suffix != ".pyc"
    }

    assert {"contextsafe." + ".".join(each.relative_to(root).parts) for each in folders} <= set(setuptools["packages"])


def test_an_evidence_folder_that_may_not_be_listed_is_refused(site, monkeypatch):
    site.write(f"evidence/{BUILD}/interface/closed/more.hl7", emitted()["orders.hl7"])
    scandir = os.scandir

    def guarded(path):
        if Path(path).name == "closed":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    error = site.run().error

    assert (error["code"], "closed" in error["path"]) == ("input_unreadable", True)
