"""A seeded slice of `make sweep`, and that the sweep itself can fail."""

import random

import pytest

from sweep import false_alarms, false_passes, rewordings
from sweep.formats import FORMATS, healthy
from sweep.harmless import Entry, listed

SENDER = Entry(places=["MSH-3"], damages=["*"], why="Only routing.")


def sweep_of(place, entries):
    return false_passes.sweep("v2-gsp-adt", "CTP-002", entries, places=[place])


@pytest.mark.parametrize("format", FORMATS)
def test_a_damage_is_caught_or_listed_as_harmless(format):
    tally = false_passes.Tally()
    for case_id in random.Random(format).sample(sorted(healthy(format)), 2):
        tally.add(false_passes.sweep(format, case_id, listed(), share=0.03))

    assert tally.counts["damages"]
    assert tally.report() == []


@pytest.mark.parametrize("format", false_alarms.CHANGES)
def test_harmless_changes_in_combination_change_no_outcome(format):
    fault_id = random.Random(format).choice(false_alarms.faults_in(format))

    assert false_alarms.sweep(format, [false_alarms.HEALTHY, fault_id]).report() == []


@pytest.mark.parametrize("format", ["v2-gsp-mixed", "fhir-json", "csv"])
def test_each_harmless_change_does_change_the_bytes(format):
    plain = false_alarms.files_with(format, false_alarms.HEALTHY, (), 0)
    reworded, framed = false_alarms.CHANGES[format]

    for name in (*reworded, *framed):
        assert false_alarms.files_with(format, false_alarms.HEALTHY, [name], 0) != plain, name


def test_a_damage_that_passes_is_reported_unless_it_is_listed():
    assert ("v2-gsp-adt", "MSH-3", "blank passes") in sweep_of("MSH-3", []).problems
    assert not sweep_of("MSH-3", [SENDER]).problems


def test_an_entry_that_covers_nothing_is_reported():
    entries = [SENDER, Entry(places=["PID-8"], damages=["take"], why="Untrue.")]
    tally = sweep_of("MSH-3", entries)

    false_passes.note_idle_entries(tally, entries)

    assert list(tally.problems) == [("harmless.toml", "PID-8", "covers nothing")]


def test_a_crash_is_reported_even_where_the_damage_is_listed(monkeypatch):
    monkeypatch.setattr(false_passes, "passes", lambda *arguments: 1 / 0)

    assert ("v2-gsp-adt", "MSH-3", "blank raises ZeroDivisionError") in sweep_of("MSH-3", [SENDER]).problems


def test_a_change_that_alters_an_outcome_is_picked_out_of_its_combination(monkeypatch):
    changes = {"row order": rewordings.TABLE["row order"], "pronouns": rewordings.replacing("she/her", "he/him")}
    monkeypatch.setitem(false_alarms.CHANGES, "csv", (changes, {"as it is": lambda text, chance: [text]}))

    assert list(false_alarms.sweep("csv", [false_alarms.HEALTHY] * 3).problems) == [
        ("csv", "pronouns", "changes an outcome")
    ]
