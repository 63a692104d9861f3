"""Judge exports that a test has in memory. Equal bytes are read once."""

import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

from contextsafe.contracts.glossary import Glossary
from contextsafe.contracts.pathway import JudgeSettings, ReadSettings
from contextsafe.fixtures.hospital.faults import FAULTS
from contextsafe.fixtures.hospital.simulator import Feed, Hospital, Injection
from contextsafe.importers.gate import Gate, Roster
from contextsafe.importers.intake import Intake
from contextsafe.importers.leaks import LeakScanner
from contextsafe.importers.scan import read_boundary
from contextsafe.importers.streams import Source
from contextsafe.tasks.divergence.origins import find_divergence
from contextsafe.tasks.evaluation.evaluate import evaluate
from contextsafe.tasks.mapping.observe import observe
from contextsafe.tasks.rules.expand import expand
from support import AS_OF, charts, pack

BOUNDARIES = ("registration", "ehr", "interface", "lis_return")

# A status and its reason, as `Judged.of` gives them.
PASS = ("pass", "affirmative_evidence_match")
WRONG = ("fail", "value_changed")
AMBIGUOUS = ("indeterminate", "ambiguous_evidence")
MISSING = ("indeterminate", "missing_evidence")
DROPPED = ("fail", "value_dropped")
ALLOWED = ("not_applicable", "omission_allowed")
ABSENT = ("pass", "confirmed_absent")
DISCLOSED = ("fail", "disclosed")
CLEARED = ("fail", "value_cleared")


@cache
def glossary():
    return Glossary.of(pack().cases, pack().lab_table, AS_OF)


@cache
def reading(*contents, forbidden=()):
    leaks = LeakScanner.of(pack().cases, forbidden, ()) if forbidden else None
    gate = Gate(Roster.of(pack().cases, {}, pack().lab_table), skip_others=True)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, str(number)) for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content)
        intake = Intake("any", ReadSettings(), gate, leaks=leaks)
        return read_boundary([Source.at(path, path.name) for path in paths], intake)


@cache
def observed(boundary, contents, profile=None, forbidden=()):
    files = contents if isinstance(contents, tuple) else (contents,)
    return observe(
        reading(*files, forbidden=forbidden).model_copy(update={"checkpoint": boundary}), profile, glossary()
    )


@cache
def _rulebook(boundaries, own_pack):
    settings = {name: JudgeSettings.model_validate_json(own) for name, own in boundaries}
    return expand(own_pack or pack(), settings, AS_OF)


class Judged:
    """`exports` gives each boundary's file, or files, in the pathway's order. `settings` are by boundary too."""

    def __init__(self, exports, *, profile=None, own_pack=None, **settings):
        names = list(exports)
        boundaries = tuple(
            (name, JudgeSettings(**{"after": after} | settings.get(name, {})).to_bytes())
            for name, after in zip(names, [None, *names], strict=False)
        )
        self.rulebook = _rulebook(boundaries, own_pack)
        sets = [
            observed(at.checkpoint, exports[at.checkpoint], profile, at.must_not_carry)
            for at in self.rulebook.boundaries
        ]
        outcomes = evaluate(self.rulebook, sets)
        self.results, self.details = outcomes.results, outcomes.details

    @property
    def divergence(self):
        return find_divergence(self.rulebook.follows, self.results)

    @property
    def failures(self):
        return {(r.case_id, r.concept, r.reason) for r in self.results if r.status == "fail"}

    @property
    def outcomes(self):
        return {(r.case_id, r.checkpoint, r.rule_id, r.concept, r.item): (r.status, r.reason) for r in self.results}

    def result(self, case_id, rule_id, at=None, item=None):
        """The one result of a rule, by default at the last boundary."""
        wanted = (case_id, rule_id, at or self.rulebook.boundaries[-1].checkpoint)
        [found] = [r for r in self.results if (r.case_id, r.rule_id, r.checkpoint) == wanted and item in (None, r.item)]
        return found

    def of(self, *arguments, **options):
        result = self.result(*arguments, **options)
        return result.status, result.reason


@cache
def _hospital():
    return Hospital(charts(), {}, AS_OF)


def chart(case_id):
    return next(each for each in _hospital().charts if each.case_id == case_id).copy()


def export(format="hl7v2", *given, stages=("results",)):
    """The export of these charts, or of all."""
    return _hospital().write(Feed(format, stages), list(given) or _hospital().charts)


@cache
def faulty_export(format, fault_id=None, *, begins_here=False, withholds=()):
    """With `begins_here`, the export of the fault's own boundary, and otherwise of one after it."""
    feed = Feed(format, ("results",), withholds=withholds)
    hospital = Hospital(_hospital().charts, {"first": feed, "second": replace(feed, after="first")}, AS_OF)
    injections = [Injection(FAULTS[fault_id], "first")] if fault_id else []
    return hospital.export("first" if begins_here else "second", *injections)


def changed(content, old, new, count=-1):
    assert old.encode() in content, f"{old} is not in the export"
    return content.replace(old.encode(), new.encode(), count)
