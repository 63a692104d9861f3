"""The cache of compiled templates saves time, and can change nothing else."""

import tempfile

import pytest

from contextsafe.tasks.rendering import pages
from support import charts


@pytest.fixture
def draw_afresh(monkeypatch):
    def draw(temporary_folder):
        monkeypatch.setattr(tempfile, "tempdir", str(temporary_folder))
        pages._environment.cache_clear()
        return pages.keying_sheet(charts()[:1], "en-US")

    yield draw
    pages._environment.cache_clear()


def test_a_page_is_the_same_from_a_whole_or_a_damaged_cache(draw_afresh, tmp_path):
    first = draw_afresh(tmp_path)
    entries = list(tmp_path.rglob("*.cache"))

    assert entries and not any(b"CSYN" in each.read_bytes() for each in entries)
    assert draw_afresh(tmp_path) == first
    for each in entries:
        each.write_bytes(each.read_bytes()[:20])
    assert draw_afresh(tmp_path) == first


def test_a_page_is_made_without_a_temporary_folder(draw_afresh, tmp_path):
    assert draw_afresh(tmp_path / "missing") == draw_afresh(tmp_path)
