import csv
import io
import json
import re

import pytest

from contextsafe.fixtures.writers import table
from pasting import paste
from support import BUILD, charts, cli, emitted, findings

STRANGER = (
    "MSH|^~\\&|||||20270101||ADT^A04|1|T|2.3\rPID|1||{}^^^HOSP||SECRETFAMILY^SECRETGIVEN||19700101|F\rZPD|SECRETZ\r"
)
Z_CODES = {"LA29518-0": "HE", "LA29519-8": "SHE", "LA29520-6": "THEY", "asked-declined": "NOANSWER"}


def inspect(site):
    outcome = cli("inspect", site.pathway, "--build", BUILD)
    assert outcome.code == 0
    return outcome.out


def with_staging_numbers(text):
    text = re.sub(r"CSYN-CTP-(\d+)", r"E77\1", text)
    return re.sub(r"ORDER-CSYN-(\d+)-(\w)", r"9\1\2", text)


def local_log():
    """Staging's numbers, the production flag, pronouns as local codes in a Z-segment, and other patients."""
    text = with_staging_numbers(emitted()["orders.hl7"].decode()).replace("|T|2.9.1", "|P|2.3")
    text = re.sub(r"GSP\|2\|S\|\|90778-2[^|]*\|([^^]*)[^\r]*", lambda match: f"ZPD|1||{Z_CODES[match[1]]}", text)
    return text + STRANGER.format("SECRETID")


def local_registration():
    headings = {"MRN": "Acct", "Last name": "Fam", "Name to use": "Goes by", "Gender identity": "SOGI 1"}
    rows = list(
        csv.reader(io.StringIO(with_staging_numbers(table.to_csv(table.write_rows(charts(), "patients")).decode())))
    )
    rows[0] = [headings.get(heading, heading) for heading in rows[0]]
    rows.append(["55501", "SECRETFAMILY", *["SECRETCELL"] * (len(rows[0]) - 2)])
    return "".join(",".join(row) + "\r\n" for row in rows)


def test_healthy_evidence_is_described_and_needs_no_settings(site):
    printed = inspect(site)

    assert f"evidence/{BUILD}/ehr/fhir-bundle.json: fhir-r4-json" in printed
    assert printed.count("Sighted: CTP-001, CTP-002") == 4
    assert "No settings to suggest." in printed
    assert not (site.folder / "builds").exists()


def test_pasting_the_suggestions_takes_a_local_site_from_refused_to_passing(site):
    site.give("registration", {"patients.csv": local_registration()})
    site.give("interface", {"engine.log": local_log()})
    results = (
        with_staging_numbers(emitted()["results.hl7"].decode()).replace("CS-BYSEX", "L4410").replace("|H|", "|HI|")
    )
    site.give("lis_return", {"lis.hl7": "".join(f"MSH|{each}" for each in results.split("MSH|") if "ORU" in each)})
    before = site.pathway.read_bytes()
    assert site.run().code == 2

    printed = inspect(site)

    assert site.pathway.read_bytes() == before
    assert "SECRET" not in printed
    assert "other patients, of which nothing is shown: 1" in printed
    assert '"E77001" = "CTP-001"' in printed
    assert 'pronouns = "ZPD-3"' in printed
    paste(site, printed)
    assert site.run().code == 0
    assert "No settings to suggest." in inspect(site)


def test_a_suggested_may_omit_comes_with_a_warning(site):
    site.give("lis_return", {"lis.hl7": re.sub(rb"GSP\|2[^\r]*\r", b"", emitted()["results.hl7"])})

    assert re.search(r'may be a real loss.*\nmay_omit = \["pronouns"\]', inspect(site))


def test_what_only_some_patients_lack_is_not_offered_as_an_omission(site):
    site.edit("lis_return", "|27.0-38.0|H|", "|||")

    assert "may_omit" not in inspect(site)


def test_one_code_for_two_values_is_listed_but_never_bound(site):
    for code in ("LA29519-8", "LA29520-6"):
        site.edit("lis_return", code, "OTHERPRONOUN")
    site.edit("lis_return", "LA29518-0", "HIM")

    printed = inspect(site)
    paste(site, printed)

    assert "Unbound local codes for pronouns: HIM, OTHERPRONOUN" in printed
    assert ("CTP-002", "pronouns", "lis_return", "semantic_mismatch") in findings(site.payload())
    assert "CTP-003" not in {case_id for case_id, *_ in findings(site.payload())}


def test_an_identifier_that_a_stranger_shares_is_suggested_with_its_authority(site):
    site.give(
        "interface", {"engine.log": with_staging_numbers(emitted()["orders.hl7"].decode()) + STRANGER.format("E77002")}
    )

    printed = inspect(site)
    paste(site, printed)

    assert '"E77002^^^CONTEXTSAFE" = "CTP-002"' in printed
    assert site.run().code == 0


@pytest.mark.parametrize("content", [b"%PDF-1.7 SECRET", b'{"resourceType": "Patient", "SECRET'])
def test_a_file_that_cannot_be_read_is_named_and_the_others_are_still_described(site, content):
    site.write(f"evidence/{BUILD}/ehr/extra.bin", content)

    printed = inspect(site)

    assert f"Refused: evidence/{BUILD}/ehr/extra.bin" in printed
    assert printed.count("Sighted: CTP-001") == 4
    assert "SECRET" not in printed


@pytest.mark.parametrize(("theirs", "ours"), [("55501,", "E77001,"), ("A12,", "E77001,"), (",", "E77001,"), ("", "")])
def test_a_table_without_a_header_shows_nothing_of_its_first_row(site, theirs, ours):
    rows = f"{theirs}SECRETFAMILY,SECRETGIVEN,F\r\n{ours}ZZZTESTCONTEXTSAFE,CSYN-ASH,X\r\n"
    site.give("registration", {"patients.csv": rows})

    assert "SECRET" not in inspect(site)


def test_a_header_in_the_sites_own_words_is_shown(site):
    site.give("registration", {"patients.csv": "Dossier,Nom,Prenom,Sexe\r\nE77001,ZZZTESTCONTEXTSAFE,CSYN-ASH,X\r\n"})

    assert 'patient_id = "Dossier", family_name = "Nom"' in inspect(site)


def test_a_boundary_with_no_file_says_where_it_looked(site):
    site.give("ehr", {})

    assert f"No file matches evidence/{BUILD}/ehr/**/*" in inspect(site)


def with_bare_codes(text):
    """Pronouns in ZPD-2 and identity in ZPD-3, as codes that say nothing."""
    pronouns = {code: f"A{number}" for number, code in enumerate(Z_CODES)}
    identities = {"446141000124107": "B1", "446151000124109": "B2", "33791000087105": "B3", "asked-declined": "B4"}
    both = r"GSP\|1\|S\|\|76691-5[^|]*\|([^^]*)[^\r]*\rGSP\|2\|S\|\|90778-2[^|]*\|([^^]*)[^\r]*"
    return re.sub(both, lambda match: f"ZPD|1|{pronouns[match[2]]}|{identities[match[1]]}", text)


def test_codes_that_may_be_pronouns_or_identity_are_neither_guessed_at_nor_excused(site):
    site.give("lis_return", {"lis.hl7": with_bare_codes(emitted()["results.hl7"].decode())})

    printed = inspect(site)

    assert "pronouns may be in ZPD-2 or ZPD-3" in printed
    assert "gender_identity may be in ZPD-2 or ZPD-3" in printed
    assert "No settings to suggest." in printed


def test_codes_that_an_earlier_boundary_explains_are_found_again(site):
    for boundary, name in (("interface", "orders.hl7"), ("lis_return", "results.hl7")):
        site.give(boundary, {name: with_bare_codes(emitted()[name].decode())})
    site.configure("interface", 'may_omit = ["lab_result"]\nfields = { pronouns = "ZPD-2", gender_identity = "ZPD-3" }')

    paste(site, inspect(site))

    assert site.run().code == 0


def test_an_omission_that_the_boundary_before_still_carries_is_named(site):
    site.give("lis_return", {"lis.hl7": re.sub(rb"GSP\|2[^\r]*\r", b"", emitted()["results.hl7"])})

    assert "# At interface, and gone here: pronouns\n" in inspect(site)


def test_a_range_that_is_not_the_lab_tables_is_shown_beside_it(site):
    site.edit("lis_return", "|3.5-5.0|", "|3.4-5.1|")

    assert "CS-SAME, CTP-008: range 3.4 to 5.1 (table: range 3.5 to 5.0)" in inspect(site)


@pytest.mark.parametrize("shown", ["", "21.0-38.0"])
def test_a_missing_range_or_another_sexs_is_not_blamed_on_the_lab_table(site, shown):
    site.edit("lis_return", "|27.0-38.0|", f"|{shown}|")

    assert "lab table" not in inspect(site)


def test_a_laboratory_with_other_codes_for_tests_and_for_analytes_gets_rows_for_both(site):
    results = with_staging_numbers(emitted()["results.hl7"].decode())
    results = re.sub(r"\|NM\|CS-", "|NM|RES-", results)
    site.give("lis_return", {"lis.hl7": re.sub(r"\|CS-(ALPHA|BETA|SAME|BYSEX|ORGAN)\^", r"|ORD-\1^", results)})

    paste(site, inspect(site))

    assert site.run().code == 0


def test_a_forbidden_concept_that_is_there_is_pointed_out(site):
    site.configure("lis_return", 'must_not_carry = ["gender_identity"]')

    assert "Must not carry, but does: gender_identity" in inspect(site)


def test_evidence_that_no_boundary_reads_is_pointed_out_but_litter_is_not(site):
    site.write(f"evidence/{BUILD}/lis-return/results.hl7", emitted()["results.hl7"])
    site.write(f"evidence/{BUILD}/Thumbs.db", "")

    assert re.findall(r"No boundary reads (\S+)\.", inspect(site)) == [f"evidence/{BUILD}/lis-return"]


def test_rows_for_a_mapping_that_exists_can_be_pasted_above_its_first_row(site):
    site.edit("lis_return", "LA29518-0", "HIM")
    paste(site, inspect(site))
    site.edit("lis_return", "LA29519-8", "HER")
    mapping = site.folder / "mappings/lis_return.json"

    rows = inspect(site).partition("agrees with each row:\n")[2]
    mapping.write_text(mapping.read_text().replace("[\n", f"[\n{rows}"))

    assert len(json.loads(mapping.read_text())["rows"]) == 2
    assert site.run().code == 0
