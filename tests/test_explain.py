"""One patient's journey, and the source behind it."""

import csv
import gzip
import io
import json

import pytest

from contextsafe.fixtures import PACK_FOLDER
from contextsafe.fixtures.writers import table
from reading import connector, fhir_xml, mirth, xlsx, zipped
from report_support import give_faults
from support import BUILD, charts, cli, emitted

STRANGER = b"MSH|^~\\&|A|B|C|D|20270101||ADT^A04|1|T|2.5.1\rPID|1||777||STRANGER^SAM^^^^^N||19700101|F\r"


def explain(site, case, *options):
    return cli("explain", site.pathway, "--build", BUILD, case, *options)


def quotes(outcome):
    return [line.strip().removeprefix("> ") for line in outcome.out.splitlines() if line.strip().startswith("> ")]


def only(site, settings, files):
    """A pathway of one boundary."""
    site.write("pathway.toml", f'name = "x"\nas_of = 2027-01-01\n[boundaries.one]\nother_patients = "skip"\n{settings}')
    site.give("one", files)
    assert site.run().code in (0, 1)


def test_a_journey_shows_the_expected_and_seen_values_with_their_places(site):
    give_faults(site, BUILD, [("F-002", "interface")])
    site.run()
    legal, usual = (next(c for c in charts() if c.case_id == "CTP-002").name(use).given for use in ("legal", "usual"))

    outcome = explain(site, "csyn-ctp-002")
    name = " ".join(next(each for each in outcome.out.split("\n\n") if each.startswith("name to use")).split())

    assert outcome.code == 0 and quotes(outcome) == []
    assert name.startswith(f"name to use: expected {usual}")
    assert f"ehr pass: {usual} in evidence/b1/ehr/ehr-export.dat, /entry/" in name
    assert "interface fail: legal name was shown in place of the name to use" in name
    assert f"seen: {legal} in evidence/b1/interface/interface-export.dat, message[" in name
    assert "female gender identity (446141000124107)" in outcome.out
    assert explain(site, "CTP-002", "--json").json["findings"][0]["reason"] == "legal_name_shown"
    assert explain(site, "CTP-02").error["code"] == "unknown_case"

    site.built("mapped/ehr.json").write_bytes(b'{"observations": []}')
    assert explain(site, "CTP-002").error["code"] == "artifact_changed"


def as_mirth(messages):
    sent = (mirth(connector(1, encoded=f"MSH|{each}")) for each in messages.decode().split("MSH|")[1:])
    return f"<list>{''.join(sent)}</list>"


def in_a_zip(content):
    return zipped({"other.hl7": STRANGER, "ours.dat": content})


@pytest.mark.parametrize("wrap", [bytes, gzip.compress, in_a_zip, as_mirth])
def test_evidence_is_the_segment_and_never_the_rest_of_the_pid(site, wrap):
    messages = STRANGER + emitted()["results.hl7"]
    only(site, "", {"log": wrap(messages)})
    ours = next(each for each in messages.decode().split("MSH|") if "CSYN-CTP-012" in each).split("\r")

    outcome = explain(site, "CTP-012", "--evidence")

    assert next(line for line in ours if "they/them" in line) in quotes(outcome)
    assert next(line for line in ours if line.startswith("OBX")) in quotes(outcome)
    assert any(each.startswith("PID-8: X") for each in quotes(outcome))
    birth_date = next(line for line in ours if line.startswith("PID")).split("|")[7]
    assert birth_date not in outcome.out and "STRANGER" not in outcome.out


def test_evidence_leaves_out_the_fields_and_components_that_were_not_read(site):
    message = (
        "MSH|^~\\&|A|B|C|D|20270101||ADT^A04|1|T|2.5.1\rPID|1||CSYN-CTP-002\rZPD|1|she/her^HOME ADDRESS\r"
        "GSP|1|S||76691-5^^LN|446141000124107^^SCT||PRIVATE COMMENT\r"
    )
    only(site, 'fields = { pronouns = "ZPD-2.1" }', {"a.hl7": message})

    shown = quotes(explain(site, "CTP-002", "--evidence"))

    assert "ZPD-2.1: she/her" in shown and "GSP|1|S||76691-5^^LN|446141000124107^^SCT||..." in shown
    assert "the message's segments are MSH PID ZPD GSP" in shown


def as_ndjson(bundle):
    return "\n".join(json.dumps(entry["resource"]) for entry in bundle["entry"])


@pytest.mark.parametrize("write", [json.dumps, as_ndjson, fhir_xml])
def test_evidence_is_the_fhir_element_without_its_comments(site, write):
    bundle = json.loads(emitted()["fhir-bundle.json"])
    resources = [entry["resource"] for entry in bundle["entry"]]
    for patient in (each for each in resources if each["resourceType"] == "Patient"):
        for extension in patient.get("extension", ()):
            extension["extension"].append({"url": "comment", "valueString": "PRIVATE COMMENT"})
    only(site, "", {"a.json": write(bundle)})

    outcome = explain(site, "CTP-002", "--evidence")

    assert any("individual-pronouns" in each and "LA29519-8" in each for each in quotes(outcome))
    assert any(each.startswith('{"gender": ') for each in quotes(outcome))
    assert "PRIVATE" not in outcome.out and str(charts()[1].birth_date) not in outcome.out


def as_workbook(rows):
    return xlsx(list(csv.reader(io.StringIO(table.to_csv(rows).decode()))))


@pytest.mark.parametrize("write", [table.to_csv, as_workbook, lambda rows: json.dumps({"rows": rows})])
def test_evidence_is_the_cell_and_never_the_rest_of_the_row(site, write):
    rows = [row | {"Address": "HOME ADDRESS"} for row in table.write_rows(charts(), "results")]
    only(site, "", {"table": write(rows)})
    ours = next(row for row in rows if row["MRN"] == "CSYN-CTP-012")

    outcome = explain(site, "CTP-012", "--evidence")

    assert "Pronouns: they/them" in quotes(outcome)
    assert f"Value: {ours['Value']}; Unit: {ours['Unit']}; Range: {ours['Range']}; Flag: H" in quotes(outcome)
    assert "HOME ADDRESS" not in outcome.out and ours["Date of birth"] not in outcome.out


def test_evidence_is_the_record_of_a_canonical_envelope(site):
    records = [{"field_code": "name_to_use", "value_code": "CSYN-X"}, {"field_code": "pronouns", "value_code": "HE"}]
    envelope = json.loads((PACK_FOLDER.parent / "reference/evidence-source.json").read_bytes())
    envelope |= {"case_token": "CSYN-CTP-002", "records": records}
    envelope["synthetic_identifier"]["value"] = "CSYN-CTP-002"
    site.give("ehr", {"a.json": json.dumps(envelope)})
    assert site.run().code == 1

    shown = quotes(explain(site, "CTP-002", "--evidence"))

    assert all(json.dumps(record) in shown for record in records)


def test_evidence_comes_from_the_kept_copy_once_the_export_has_changed(site):
    site.run()
    assert cli("evidence", "keep", site.pathway, "--build", BUILD).code == 0
    site.edit("registration", "she/her", "EDITED")

    outcome = explain(site, "CTP-002", "--evidence")

    assert outcome.code == 0 and "EDITED" not in outcome.out
    assert sum(each.startswith("GSP") and "she/her" in each for each in quotes(outcome)) == 3


def test_nothing_is_shown_from_a_file_that_has_changed(site):
    only(site, "", {"a.hl7": emitted()["adt.hl7"]})
    site.give("one", {"a.hl7": emitted()["adt.hl7"].replace(b"she/her", b"EDITED")})

    outcome = explain(site, "CTP-002", "--evidence")

    assert outcome.error["code"] == "source_changed" and "a.hl7 has changed" in outcome.out
    assert quotes(outcome) == [] and "EDITED" not in outcome.out


def test_nothing_is_shown_under_other_settings_than_the_run_had(site):
    only(site, "", {"a.hl7": emitted()["adt.hl7"]})
    site.configure("one", 'mirth = { stage = "raw" }')

    assert explain(site, "CTP-002", "--evidence").error["code"] == "settings_changed"
