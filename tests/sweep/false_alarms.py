"""Reword and reframe a whole export, healthy or faulty, and check that no rule's status or reason changes."""

import random
from functools import cache

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.values import IDENTITY
from contextsafe.fixtures.hospital.faults import FAULTS
from contextsafe.fixtures.hospital.simulator import Feed, Hospital, Injection
from support import AS_OF, charts
from sweep import framings, rewordings
from sweep.false_passes import Tally
from sweep.formats import FORMATS, healthy
from sweep.judging import outcomes

HEALTHY = "healthy"
CHANGES = {
    "v2-gsp-mixed": (rewordings.V2, framings.V2),
    "v2-obx-results": (rewordings.V2, framings.V2),
    "fhir-json": (rewordings.FHIR, framings.FHIR),
    "csv": (rewordings.TABLE, framings.TABLE),
}
# With these faults, the change is not harmless: it rewrites the very thing that is wrong.
_HIDES = {
    ("F-017", "own numbers"),  # Only its number says whose a misfiled order is.
    ("W-09", "delimiters"),  # An escaped delimiter then stands for another character.
    ("W-25", "delimiters"),
    ("W-10b", "display texts"),  # The note has a code's text.
    ("W-19", "display texts"),
    ("W-14b", "extra fields"),  # One of them is `active`.
}


def _feed(format, fault_id):
    withholds = (IDENTITY,) if fault_id != HEALTHY and FAULTS[fault_id].discloses else ()
    return Feed(FORMATS[format].written_as, FORMATS[format].stages, withholds=withholds)


def faults_in(format):
    """Those that this format can show."""
    feeds = {fault: _feed(format, fault.id) for fault in FAULTS.values()}
    return [fault.id for fault, feed in feeds.items() if feed.can_begin(fault, before=feed)]


@cache
def _export(format, fault_id):
    injections = [] if fault_id == HEALTHY else [Injection(FAULTS[fault_id], "here")]
    return Hospital(charts(), {"here": _feed(format, fault_id)}, AS_OF).export("here", *injections).decode()


def files_with(format, fault_id, names, seed):
    """The export with the named changes, of which at most one is a framing."""
    reworded, framed = CHANGES[format]
    text = _export(format, fault_id)
    for name, change in reworded.items():
        if name in names:
            text = change(text, random.Random(f"{seed} {name}"))
    files = next((framed[name](text, random.Random(seed)) for name in names if name in framed), [text])
    return tuple(file.encode() if isinstance(file, str) else file for file in files)


@cache
def _judged(format, fault_id, files):
    return outcomes(format, files, tuple(healthy(format)), _feed(format, fault_id).withholds)


def difference(format, fault_id, names, seed):
    """The first outcome that these changes alter, if there is one."""
    before = _judged(format, fault_id, files_with(format, fault_id, (), seed))
    try:
        after = _judged.__wrapped__(format, fault_id, files_with(format, fault_id, names, seed))
    except Refusal as refusal:
        return f"refused as {refusal.code}"
    except Exception as error:
        return f"raises {type(error).__name__}"
    for rule in {**before, **after}:
        if before.get(rule) != after.get(rule):
            return f"{rule[0]} {rule[1]}: {before.get(rule)} -> {after.get(rule)}"
    return None


def sweep(format, fault_ids, seed=0):
    """Try a seeded combination for each of these ids.

    One that alters an outcome is reported by the fewest of its changes that do, and those are not tried again.
    """
    tally, chance = Tally(), random.Random(f"{seed} {format}")
    reworded, framed = CHANGES[format]
    reported = set()
    for fault_id in fault_ids:
        names = [*chance.sample(list(reworded), chance.randint(1, len(reworded))), chance.choice(list(framed))]
        names = [name for name in names if name not in reported and (fault_id, name) not in _HIDES]
        own_seed = chance.random()
        tally.counts["combinations"] += 1
        while difference(format, fault_id, names, own_seed):
            fewest = _fewest(format, fault_id, names, own_seed)
            example = f"{fault_id}: {difference(format, fault_id, fewest, own_seed)}"
            tally.note((format, " + ".join(sorted(fewest)), "changes an outcome"), example)
            reported.update(fewest)
            names = [name for name in names if name not in reported]
    return tally


def _fewest(format, fault_id, names, seed):
    for name in names:
        rest = [other for other in names if other != name]
        if difference(format, fault_id, rest, seed):
            names = rest
    return names
