"""Try damages, and keep account of those that pass."""

import random
from collections import Counter
from dataclasses import dataclass, field

from sweep.damages import damages
from sweep.formats import FORMATS, file_of, healthy_file
from sweep.harmless import covering, matches
from sweep.judging import passes


@dataclass
class Tally:
    """`problems` holds examples by format, place and what went wrong. `used` are the entries that covered something."""

    counts: Counter = field(default_factory=Counter)
    problems: dict = field(default_factory=dict)
    used: set = field(default_factory=set)

    def note(self, group, example):
        self.problems.setdefault(group, []).append(example)

    def add(self, other):
        self.counts += other.counts
        self.used |= other.used
        for group, examples in other.problems.items():
            self.problems.setdefault(group, []).extend(examples)

    def report(self):
        groups = sorted(self.problems.items())
        return [f"{'  '.join(group)}  x{len(examples)}  {min(examples)}" for group, examples in groups]


def sweep(format, case_id, entries, share=1, places=("*",), seed=0):
    """Try a seeded share of the damages to one case in one format."""
    tally, chance = Tally(), random.Random(f"{seed} {format} {case_id}")
    for damage in damages(format, case_id):
        place = damage.changes[0].place
        if chance.random() >= share * FORMATS[format].share or not matches(place, places):
            continue
        file, case_ids = file_of(format, damage.records), tuple(damage.records)
        if file == healthy_file(format, case_ids):
            continue
        tally.counts["damages"] += 1
        try:
            has_passed = passes(format, file, case_ids)
        except Exception as error:
            tally.note((format, place, f"{damage.name} raises {type(error).__name__}"), _example(damage))
            continue
        if not has_passed:
            tally.counts["caught"] += 1
        elif numbers := covering(damage, entries):
            tally.counts["harmless"] += 1
            tally.used |= numbers
        else:
            tally.note((format, place, f"{damage.name} passes"), _example(damage))
    return tally


def _example(damage):
    change = damage.changes[0]
    return f"{damage.case_id} {damage.record_kind}: {change.was!r:.60} -> {change.becomes!r:.60}"


def note_idle_entries(tally, entries):
    """After a full sweep, an entry that covered nothing could only hide a later fault."""
    for number, entry in enumerate(entries):
        if number not in tally.used:
            tally.note(("harmless.toml", entry.places[0], "covers nothing"), entry.why)
