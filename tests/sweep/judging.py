"""Judge files as `run` would, at a boundary that has `init`'s settings and follows a healthy one."""

import tempfile
import tomllib
from functools import cache
from pathlib import Path

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.pathway import Pathway
from contextsafe.fixtures.starter import starter_files
from contextsafe.importers.gate import Gate, Roster
from contextsafe.importers.intake import Intake
from contextsafe.importers.leaks import LeakScanner
from contextsafe.importers.scan import read_boundary
from contextsafe.importers.streams import Source
from contextsafe.tasks.evaluation.evaluate import evaluate
from contextsafe.tasks.mapping.observe import observe
from contextsafe.tasks.rules.expand import expand
from hospital import glossary
from support import AS_OF, pack
from sweep.formats import FORMATS, healthy_file


@cache
def _pathway():
    return Pathway.model_validate(tomllib.loads(starter_files(AS_OF)["pathway.toml"].decode()))


@cache
def _roster():
    return Roster.of(pack().cases, {}, pack().lab_table)


@cache
def _rulebook(boundary, case_ids, must_not_carry):
    settings = _pathway().judge_settings[boundary]
    upstream = settings.model_copy(update={"after": None})
    here = settings.model_copy(update={"after": "upstream", "must_not_carry": must_not_carry})
    rulebook = expand(pack(), {"upstream": upstream, "here": here}, AS_OF)
    expectations = tuple(expectation for expectation in rulebook.expectations if expectation.case_id in case_ids)
    return rulebook.model_copy(update={"expectations": expectations})


def _observed(files, boundary, name, forbidden=()):
    leaks = LeakScanner.of(pack().cases, forbidden, ()) if forbidden else None
    settings = _pathway().boundaries[boundary].read_settings
    gate = Gate(_roster(), skip_others=settings.other_patients == "skip")
    with tempfile.TemporaryDirectory() as folder:
        sources = []
        for number, content in enumerate(files, 1):
            path = Path(folder, f"export{number}")
            path.write_bytes(content)
            sources.append(Source.at(path, path.name))
        return observe(read_boundary(sources, Intake(name, settings, gate, leaks=leaks)), None, glossary())


@cache
def _upstream(format, case_ids):
    return _observed([healthy_file(format, case_ids)], FORMATS[format].boundary, "upstream")


def outcomes(format, files, case_ids, must_not_carry=()):
    """The status and reason of each rule about these cases."""
    boundary = FORMATS[format].boundary
    evidence = [_upstream(format, case_ids), _observed(files, boundary, "here", must_not_carry)]
    results = evaluate(_rulebook(boundary, case_ids, must_not_carry), evidence).results
    # If the healthy boundary did not pass, every damage would seem to be caught.
    assert all(result.status in ("pass", "not_applicable") for result in results if result.checkpoint == "upstream")
    here = (result for result in results if result.checkpoint == "here")
    return {(r.case_id, r.rule_id, r.concept, r.item): (r.status, r.reason) for r in here}


def passes(format, file, case_ids):
    """Whether a run would pass on this file of these cases."""
    _upstream(format, case_ids)  # A refusal of healthy evidence catches nothing.
    try:
        judged = outcomes(format, [file], case_ids)
    except Refusal:
        return False
    return all(status in ("pass", "not_applicable") for status, _ in judged.values())
