"""Exports are often named after their patient, so a file that holds no test patient is never named."""

import json
import shutil

import pytest

from reading import message, pid
from support import BUILD, cli
from upkeep_support import OMITTED, files, small_site

STRANGER = message(pid("777", "OTHER^PAT"))
ACK = message("MSA|AA|1", kind="ACK")
NAME = "evidence/b1/registration/SECRET_PAT.hl7"


@pytest.fixture
def site(tmp_path):
    site = small_site(tmp_path)
    site.configure("registration", f'{OMITTED}\nother_patients = "skip"')
    site.write(NAME, STRANGER)
    return site


def written(site):
    return b"".join(content for path, content in files(site.folder).items() if "evidence" not in path.parts)


def verify(site):
    return cli("verify", site.pathway, "--build", BUILD)


def keep(site, *options):
    return cli("evidence", "keep", site.pathway, "--build", BUILD, *options)


def test_only_a_file_with_a_test_patient_is_named_and_both_are_pinned(site):
    site.write("evidence/b1/SECRET_STRAY.hl7", STRANGER)

    outcome = site.run()

    assert outcome.code == 0
    assert b"SECRET" not in written(site) + outcome.out.encode()
    assert "no boundary reads 1 file" in outcome.out
    ours, other = json.loads(site.built("sources.json").read_bytes())["boundaries"]["registration"]
    assert ours["path"] == "evidence/b1/registration/adt.hl7"
    assert other["path"] == f"unnamed-{other['sha256'][:12]}"
    assert verify(site).code == 0


def test_a_refused_run_writes_no_such_name(site):
    site.configure("registration", OMITTED)

    assert site.run().error["code"] == "other_patient"
    assert b"SECRET" not in written(site)


def test_not_even_a_hash_in_the_build_depends_on_such_a_name(site):
    site.run()
    before = written(site)
    (site.folder / NAME).rename(site.evidence("registration").with_name("zz.hl7"))

    assert verify(site).code == 0
    assert "Ran: nothing" in site.run().out
    assert written(site) == before


def test_renaming_a_test_patients_file_rereads_nothing(site):
    site.run()
    site.evidence("registration").rename(site.evidence("registration").with_name("new.hl7"))

    assert "Ran: sources, render:findings\n" in site.run().out


@pytest.mark.parametrize("change", ["changed", "added", "gone"])
def test_verify_notices_what_becomes_of_an_unnamed_file(site, change):
    site.run()
    if change == "gone":
        (site.folder / NAME).unlink()
    else:
        site.write(NAME if change == "changed" else NAME + "2", STRANGER * 2)

    outcome = verify(site)

    assert outcome.code == 1
    assert change in outcome.out


@pytest.mark.parametrize("was_run", [True, False])
def test_a_file_with_no_patient_is_kept_without_its_name(site, was_run):
    site.write(NAME, ACK)
    if was_run:
        site.run()

    assert keep(site).code == keep(site, "--expires", "2999-01-01").code == 0
    assert b"SECRET" not in written(site)
    assert len(list(site.folder.glob("kept-evidence/records/*"))) == 1

    shutil.rmtree(site.folder / "evidence")
    assert not was_run or verify(site).code == 0
    assert cli("evidence", "export", site.pathway, "--build", BUILD, "--output", site.folder / "out").code == 0
    assert next(site.folder.glob("out/registration/unnamed-*")).read_bytes() == ACK.encode()
