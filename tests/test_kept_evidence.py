import gzip
import io
import json
import os
import shutil
from datetime import date
from pathlib import Path
from xml.sax.saxutils import escape

import openpyxl
import pytest

from contextsafe.contracts.build import Sources
from contextsafe.importers.scan import read_boundary
from contextsafe.pipeline.evidence.kept import locate
from contextsafe.tasks.engine.workspace import Workspace
from support import BUILD, cli, emitted
from upkeep_support import small_site

HEADER = "MSH|^~\\&|A|B|C|D|20270101||ADT^A04|1|T|2.5.1\r"
OURS, STRANGER = HEADER + "PID|1||CSYN-CTP-001\r", HEADER + "PID|1||777^^^MRN||Stranger^Sam\r"
STRANGER_AS_XML = (
    "<HL7Message><MSH><MSH.1>|</MSH.1><MSH.2>^~\\&amp;</MSH.2><MSH.9><MSH.9.1>ADT</MSH.9.1></MSH.9>"
    "<MSH.12><MSH.12.1>2.5.1</MSH.12.1></MSH.12></MSH><PID><PID.3><PID.3.1>777</PID.3.1></PID.3></PID></HL7Message>"
)
BOUNDARIES = ("registration", "ehr")


@pytest.fixture
def site(tmp_path):
    return small_site(tmp_path / "site", BOUNDARIES)


def keep(site, *options, build=BUILD):
    return cli("evidence", "keep", site.pathway, "--build", build, *options)


def export(site, folder, *options):
    return cli("evidence", "export", site.pathway, "--build", BUILD, "--output", folder, *options)


def listed(site):
    return cli("evidence", "list", site.pathway, "--json").json["builds"]


def copies(site):
    return sorted(site.folder.glob("kept-evidence/objects/*"))


def first_file(site):
    return Sources.model_validate(listed(site)[0]["sources"]).boundaries["registration"][0]


def test_a_build_can_be_verified_and_explained_after_its_exports_are_gone(site):
    site.run()
    explain = ("explain", site.pathway, "--build", BUILD, "CTP-002", "--evidence")
    explained = cli(*explain)
    assert keep(site).code == 0
    shutil.rmtree(site.folder / "evidence")

    assert cli("verify", site.pathway, "--build", BUILD).code == 0
    assert cli(*explain) == explained
    assert explained.code == 0


def test_export_gives_back_the_exact_bytes(site, tmp_path):
    site.write("evidence/b1/registration/more/adt.hl7", gzip.compress(OURS.encode()))
    exports = (path for name in BOUNDARIES for path in site.folder.glob(f"evidence/b1/{name}/**/*"))
    originals = sorted(path.read_bytes() for path in exports if path.is_file())
    keep(site)
    shutil.rmtree(site.folder / "evidence")

    assert export(site, tmp_path / "out").code == 0
    assert sorted(path.read_bytes() for path in (tmp_path / "out").glob("*/*")) == originals
    assert (tmp_path / "out/ehr/fhir-bundle.json").read_bytes() == emitted()["fhir-bundle.json"]


def test_export_replaces_no_file(site):
    keep(site)
    mine = site.write("out/ehr/fhir-bundle.json", "mine")

    assert export(site, site.folder / "out").error["code"] == "output_exists"
    assert list(site.folder.glob("out/*/*")) == [mine]
    assert mine.read_text() == "mine"


def test_a_file_that_two_builds_share_is_stored_once_and_privately(site):
    site.add_build("b2")
    keep(site)
    keep(site, build="b2")

    assert [each["build"] for each in listed(site)] == ["b1", "b2"]
    assert len(copies(site)) == len(BOUNDARIES)
    if os.name == "posix":
        assert not any(path.stat().st_mode & 0o077 for path in site.folder.glob("kept-evidence/**/*"))


def test_a_build_is_kept_only_if_its_exports_are_those_that_were_run(site):
    site.run()
    added = site.write("evidence/b1/registration/later.hl7", OURS)
    assert keep(site).error["path"].endswith("later.hl7")

    added.replace(site.evidence("registration"))
    assert keep(site).error["code"] == "source_changed"
    assert not copies(site)

    site.give("registration", {"renamed.hl7": emitted()["adt.hl7"]})
    assert keep(site).code == 0


def test_a_label_that_is_kept_again_with_other_evidence_loses_nothing(site, tmp_path):
    keep(site)
    (first,) = listed(site)
    site.write("evidence/b1/registration/adt.hl7", OURS)
    keep(site)

    assert export(site, tmp_path / "out").error["code"] == "ambiguous_build"
    assert export(site, tmp_path / "out", "--id", first["id"]).code == 0
    assert (tmp_path / "out/registration/adt.hl7").read_bytes() == emitted()["adt.hl7"]


def test_access_to_a_labels_earlier_evidence_can_be_ended_too(site):
    keep(site)
    (first,) = listed(site)
    site.write("evidence/b1/registration/adt.hl7", OURS)

    assert f"--id {first['id']}" in keep(site, "--expires", "2020-01-01").out
    keep(site, "--expires", "2020-01-01", "--id", first["id"])

    assert [each["state"] for each in listed(site)] == ["expired", "expired"]


def test_the_date_can_be_changed_whatever_has_become_of_the_exports_and_the_pathway(site):
    keep(site)
    (kept,) = listed(site)
    shutil.rmtree(site.folder / "evidence")
    site.write("pathway.toml", site.pathway.read_text().replace("boundaries.ehr", "boundaries.chart"))

    assert keep(site, "--id", kept["id"], "--expires", "2999-01-01").code == 0
    copies(site)[0].unlink()
    assert keep(site, "--id", kept["id"], "--expires", "2020-01-01").code == 0
    assert listed(site)[0]["state"] == "expired"


def test_a_mistyped_label_is_refused(site, tmp_path):
    assert keep(site, build="b9").error["code"] == "no_evidence"
    assert export(site, tmp_path).error["code"] == "not_kept"


def test_expiry_ends_access_after_its_day_and_deletes_nothing(site, tmp_path):
    site.run()
    keep(site, "--expires", date.today())
    shutil.rmtree(site.folder / "evidence")
    assert locate(site.pathway, first_file(site)).path in copies(site)

    keep(site, "--expires", "2020-01-01")

    assert listed(site)[0]["state"] == "expired"
    assert locate(site.pathway, first_file(site)) is None
    assert export(site, tmp_path / "out").error["code"] == "evidence_expired"
    assert keep(site).error["code"] == "source_changed"
    assert len(copies(site)) == len(BOUNDARIES)


def test_keeping_again_does_not_lift_an_expiry(site):
    keep(site, "--expires", "2999-01-01")
    keep(site)

    assert listed(site)[0]["expires"] == "2999-01-01"


def test_a_damaged_copy_is_never_given_out_and_keeping_again_mends_it(site, tmp_path):
    keep(site)
    (site.folder / "kept-evidence/objects" / first_file(site).sha256).write_text(OURS)
    site.evidence("registration").unlink()

    assert cli("evidence", "list", site.pathway).code == 1
    assert locate(site.pathway, first_file(site)) is None
    assert export(site, tmp_path / "out").error["code"] == "evidence_damaged"
    assert not (tmp_path / "out").exists()

    site.add_build(BUILD)
    keep(site)
    assert listed(site)[0]["state"] == "kept"


@pytest.mark.parametrize("writes", range(len(BOUNDARIES) + 1))
def test_a_crash_at_any_write_leaves_the_store_whole(site, monkeypatch, writes):
    class Crash(BaseException):
        pass

    replace, allowed = Path.replace, iter(range(writes))

    def replace_until_the_crash(path, target):
        if next(allowed, None) is None:
            raise Crash
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(Path, "replace", replace_until_the_crash)
        keep(site)

    assert listed(site) == []
    assert cli("cleanup", "--workspace", site.folder).json["removable"]["leftover"]["files"] == writes
    keep(site)
    assert listed(site)[0]["state"] == "kept"


def stage(name, content, more=""):
    return f"<{name}><content>{escape(content).replace(chr(13), '&#xd;')}</content>{more}</{name}>"


def engine_export(source="", destination="", more=""):
    connectors = "".join(
        f"<entry><connectorMessage><metaDataId>{number}</metaDataId>{stages}</connectorMessage></entry>"
        for number, stages in enumerate([source, stage("encoded", OURS) + destination])
    )
    return f"<list><message><connectorMessages>{connectors}</connectorMessages>{more}</message></list>"


def wrapped(message):
    return f"<response><status>SENT</status><message>{escape(message).replace(chr(13), '&#xd;')}</message></response>"


def workbook(*sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def fhir(*resources):
    patient = {"resourceType": "Patient", "id": "p1", "identifier": [{"value": "CSYN-CTP-001"}]}
    return "".join(json.dumps(each) + "\n" for each in (patient, *resources))


def encounter(patient):
    return {"resourceType": "Encounter", "subject": {"reference": patient}}


def appointment(*actors):
    return {"resourceType": "Appointment", "participant": [{"actor": each} for each in actors]}


OUR_SHEET = [["MRN", "Pronouns"], ["CSYN-CTP-001", "she/her"]]
IN_A_MAP = (
    f"<channelMapContent><content><entry><string>{escape(STRANGER)}</string></entry></content></channelMapContent>"
)
REFUSED = {
    "v2": (OURS + STRANGER, "other_patient"),
    "gzip": (gzip.compress((OURS + STRANGER).encode()), "other_patient"),
    "csv": ("MRN,Pronouns\nCSYN-CTP-001,she/her\n777,he/him\n", "other_patient"),
    "fhir patient": (fhir({"resourceType": "Patient", "id": "p2"}), "other_patient"),
    "fhir encounter": (fhir(encounter("Patient/p2")), "other_patient"),
    "fhir participant": (fhir(appointment({"reference": "Patient/p2"})), "other_patient"),
    "fhir identifier": (fhir(appointment({"type": "Patient", "identifier": {"value": "777"}})), "other_patient"),
    "fhir search": (fhir(encounter("Patient?identifier=urn:mrn|CSYN-CTP-002&link=777")), "other_patient"),
    "fhir binary": (fhir({"resourceType": "Binary", "data": "QUJD"}), "unchecked_content"),
    "other connector": (engine_export(source=stage("raw", STRANGER)), "other_patient"),
    "other stage": (engine_export(destination=stage("transformed", STRANGER_AS_XML)), "other_patient"),
    "response": (engine_export(destination=stage("response", wrapped(STRANGER))), "other_patient"),
    "map": (engine_export(source=IN_A_MAP), "other_patient"),
    "stage not v2": (engine_export(source=stage("raw", "777,Stranger")), "unchecked_content"),
    "encrypted": (engine_export(source=stage("sent", "QUJD", "<encrypted>true</encrypted>")), "unchecked_content"),
    "attachment": (engine_export(more=stage("attachment", "QUJD")), "unchecked_content"),
    "other sheet": (workbook(OUR_SHEET, [["Who", "Pronouns"], ["777", "he/him"]]), "unchecked_content"),
}
ACK = HEADER.replace("ADT^A04", "ACK") + "MSA|AA|1\r"
ACCEPTED = {
    "engine export": engine_export(
        stage("raw", OURS) + stage("transformed", STRANGER_AS_XML.replace("777", "CSYN-CTP-001")),
        stage("sent", wrapped(OURS)) + stage("response", wrapped(ACK)),
    ),
    "fhir": fhir(encounter("Patient/p1"), encounter("Patient?identifier=urn:mrn|CSYN-CTP-002")),
    "fhir participants": fhir(appointment({"reference": "Patient/p1"}, {"reference": "Practitioner/d1"})),
    "workbook": workbook(OUR_SHEET, OUR_SHEET),
}


def export_only(site, content):
    site.configure("ehr", 'other_patients = "skip"')
    site.give("registration", {})
    site.give("ehr", {"export": content})


@pytest.mark.parametrize("name", REFUSED)
def test_a_source_that_a_run_accepts_is_not_kept_if_it_may_hold_another_patient(site, name):
    content, code = REFUSED[name]
    export_only(site, content)
    workspace = Workspace.open(site.pathway)
    assert read_boundary(workspace.sources("ehr", BUILD), workspace.intake("ehr")).sightings

    assert keep(site).error["code"] == code
    assert not (site.folder / "kept-evidence").exists()


@pytest.mark.parametrize("name", ACCEPTED)
def test_a_source_with_only_test_patients_is_kept(site, name):
    export_only(site, ACCEPTED[name])

    outcome = keep(site)

    assert outcome.code == 0, outcome.err
