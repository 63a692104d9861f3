import os
import shutil

import pytest

from contextsafe.pipeline import api
from contextsafe.tasks.engine.store import Store
from support import BUILD, cli
from upkeep_support import files, small_site

with_links = pytest.mark.skipif(os.name != "posix", reason="making a link needs a privilege on Windows")
UNUSED = ".contextsafe/objects/" + "a" * 64


@pytest.fixture
def site(tmp_path):
    return small_site(tmp_path / "site")


def cleanup(site, *options):
    return cli("cleanup", "--workspace", site.folder, *options)


def remove(site, *options):
    return cleanup(site, "--remove", "--confirm", *options)


def removable(listing):
    return sum(amount["files"] for amount in listing["removable"].values())


def keep(site, build, *options):
    assert cli("evidence", "keep", site.pathway, "--build", build, *options).code == 0


def test_the_listing_gives_sizes_and_changes_nothing(site):
    site.write(UNUSED, "12345")
    site.write(".contextsafe/keys/.tmp-abcd1234", "123")
    site.write("builds/b1/.tmp-abcd1234", "1")
    before = files(site.folder)

    assert cleanup(site).json["removable"] == {
        "unused_cache": {"files": 1, "bytes": 5},
        "leftover": {"files": 2, "bytes": 4},
        "expired_evidence": {"files": 0, "bytes": 0},
    }
    assert cleanup(site, "--remove").error["code"] == "cleanup_not_confirmed"
    assert cleanup(site, "--confirm").json["removed"] is False
    assert files(site.folder) == before


def test_removal_frees_old_runs_and_leaves_all_that_the_user_or_a_build_needs(site):
    site.run()
    site.edit("registration", "ADT^A04", "ADT^A08")
    site.run()
    keep(site, BUILD)
    mine = [".contextsafe/objects/notes.txt", "kept-evidence/.tmp-my notes", "builds/b1/.tmp-my notes", "notes.jsonl"]
    for name in (*mine, "evidence/b9/ehr/.tmp-abcd1234"):
        site.write(name, "mine")
    before, listing = files(site.folder), cleanup(site).json

    assert remove(site, "--plan-sha256", listing["plan_sha256"]).json == listing | {"removed": True}

    gone = before.keys() - files(site.folder).keys()
    assert len(gone) == removable(listing) > 0
    assert all(len(path.name) == 64 and ".contextsafe" in path.parts for path in gone)
    assert listing["retained"]["unclassifiable"]["files"] == 2
    assert removable(cleanup(site).json) == 0
    assert {step["state"] for step in site.run("--json").json["steps"]} == {"reused"}


@pytest.mark.parametrize("changed", [UNUSED, ".contextsafe/.tmp-abcd1234", ".contextsafe/notes.txt"])
def test_nothing_is_removed_if_anything_changed_since_the_listing(site, changed):
    unused = site.write(UNUSED, "12345")
    plan = cleanup(site).json["plan_sha256"]
    site.write(changed, "changed")

    assert remove(site, "--plan-sha256", plan).error["code"] == "plan_changed"
    assert unused.exists()


def test_expired_evidence_goes_unless_another_build_keeps_the_same_file(site):
    site.add_build("b2")
    site.write("evidence/b1/registration/more.hl7", site.evidence("registration").read_bytes().replace(b"A04", b"A08"))
    keep(site, "b1", "--expires", "2020-01-01")
    keep(site, "b2")

    assert remove(site).json["removable"]["expired_evidence"]["files"] == 2  # The record, and its own file.
    (left,) = cli("evidence", "list", site.pathway, "--json").json["builds"]
    assert (left["build"], left["state"]) == ("b2", "kept")


@pytest.mark.parametrize("damage", ["one record", "the folder"])
def test_kept_files_stay_when_their_records_cannot_be_read(site, damage):
    keep(site, BUILD)
    (record,) = site.folder.glob("kept-evidence/records/*")
    record.write_text("{") if damage == "one record" else shutil.rmtree(record.parent)
    before = files(site.folder)

    assert remove(site).code == 0
    assert files(site.folder) == before


@with_links
@pytest.mark.parametrize("link", [".contextsafe", ".contextsafe/objects", ".contextsafe/locks", "builds", UNUSED])
def test_no_link_is_followed_or_removed(site, tmp_path, link):
    outside = tmp_path / "outside"
    (outside / "objects").mkdir(parents=True)
    for name in (".tmp-abcd1234", "a" * 64, "objects/" + "a" * 64):
        (outside / name).write_text("theirs")
    (site.folder / link).parent.mkdir(parents=True, exist_ok=True)
    (site.folder / link).symlink_to(outside / ("a" * 64) if link == UNUSED else outside)
    site.write("kept-evidence/.tmp-abcd1234", "")
    before = sorted(outside.rglob("*"))

    assert removable(cleanup(site).json) == 1
    remove(site)

    assert sorted(outside.rglob("*")) == before
    assert (site.folder / link).is_symlink()


@pytest.mark.parametrize("work", ["run", "diff", "keep"])
def test_nothing_is_removed_while_a_command_is_writing(site, monkeypatch, work):
    if work == "diff":
        site.run()
    unused = site.write(UNUSED, "12345")
    attempts = []

    def then_clean(write):
        def both(*arguments):
            write(*arguments)
            attempts.append(remove(site))

        return both

    monkeypatch.setattr(Store, "save", then_clean(Store.save))
    monkeypatch.setattr(Store, "put_file", then_clean(Store.put_file))
    {
        "run": lambda: api.run(site.pathway, BUILD),
        "diff": lambda: api.diff(site.pathway, BUILD, BUILD),
        "keep": lambda: keep(site, BUILD),
    }[work]()

    assert {each.error["code"] for each in attempts} == {"workspace_busy"}
    assert unused.exists()
    assert remove(site).code == 0
    assert not unused.exists()


def test_a_folder_that_is_not_there_is_reported_and_not_made(tmp_path):
    assert not cli("cleanup", "--workspace", tmp_path / "none", "--remove", "--confirm").json["workspace_present"]
    assert not (tmp_path / "none").exists()
