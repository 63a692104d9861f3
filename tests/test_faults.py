"""Every fault of the library, from bytes to a finding."""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import pytest

from contextsafe.contracts.outcomes import DID_NOT_ARRIVE
from contextsafe.fixtures.hospital.faults import FAULTS, FEED_FORMATS, GATE_FAULTS
from contextsafe.fixtures.hospital.simulator import Feed, Hospital, Injection
from contextsafe.tasks.divergence.origins import find_divergence
from hospital import BOUNDARIES, Judged, faulty_export
from support import AS_OF, charts, pack

# Whom each fault should hit, worked out from the cases and not from the simulator.
EVERYONE = set(range(1, 15))
ORDERED = {2, 3, 4, 5, 6, 8, 11, 12, 13, 14}
WITH_SPCU = {2, 3, 4, 5, 6, 11}
WITH_X = {1, 7, 10, 12}
SHARED = [
    ("F-001 W-04 W-04b W-11 W-12 W-21 W-25", EVERYONE),
    ("F-004 F-006 W-02 W-08 W-10", EVERYONE - {8}),
    ("F-018 F-018b F-018c F-019 F-020 F-033 W-09 W-24", ORDERED),
    ("F-003 W-03 W-17 W-17b W-17c", {9}),
    ("F-005 F-031", {7}),
    ("F-007 W-05 W-13 W-14 W-14b W-22", WITH_X),
    ("F-008 F-008b W-05b", {8}),
    ("F-009 F-009b", {1, 10}),
    ("F-010 F-010b", {10}),
    ("F-012 W-06 W-15", {5, 11}),
    ("W-16 W-16b", {5, 6}),
    ("F-002 W-20", EVERYONE - {8, 13, 14}),
    ("W-01 W-19", {2, 3, 5, 6, 9, 11, 13, 14}),
]
HIT = {fault_id: cases for ids, cases in SHARED for fault_id in ids.split()} | {
    "F-011": WITH_SPCU,
    "F-013": {11},
    "F-014": {2, 3, 4, 6},
    "F-015": {6, 13, 14},
    "F-016": {2, 3, 4, 13, 14},
    "F-017": {2, 14},
    "F-019b": {12},
    "F-021": {6, 12},
    "F-022": {3, 6, 12, 13},
    "F-024": {1, 4, 10, 12},
    "F-032": {1, 2},
    "F-032b": {1, 2},
    "W-18": {2, 3, 4, 6, 11},
    "W-10b": EVERYONE - {7, 8},
    "W-23": {1, 7, 9, 10},
    "W-07": {2, 3, 4, 5, 11},
}
FOLLOWS = {name: after for after, name in pairwise([None, *BOUNDARIES])}


def injected(fault, at, format):
    """Each boundary's export. The formats differ, so that an echo must be recognised across them."""
    start = BOUNDARIES.index(at)
    usable = FEED_FORMATS if fault.rewrite else fault.formats
    withholds = fault.concepts * fault.discloses
    return {
        name: faulty_export(
            usable[(usable.index(format) + steps) % len(usable)],
            fault.id if steps >= 0 else None,
            begins_here=name == at and bool(fault.rewrite),
            withholds=withholds,
        )
        for steps, name in enumerate(BOUNDARIES, -start)
    }


@cache
def results_at(boundary, content, forbids):
    """While all arrives and nothing may be omitted, no boundary's results depend on another's."""
    if boundary == "any":
        return Judged({"any": content}, any={"must_not_carry": forbids}).results
    return [each.model_copy(update={"checkpoint": boundary}) for each in results_at("any", content, forbids)]


@pytest.mark.parametrize(
    ("fault_id", "at", "format"),
    [
        (fault.id, at, format)
        for fault in FAULTS.values()
        for at in BOUNDARIES[fault.is_a_loss :]
        for format in fault.formats
    ],
)
def test_a_fault_fails_for_its_reason_where_it_began_and_nothing_else_fails(fault_id, at, format):
    fault = FAULTS[fault_id]
    hit = {f"CTP-{number:03}" for number in HIT[fault_id]}
    later = BOUNDARIES[BOUNDARIES.index(at) + 1 :]

    exports = injected(fault, at, format)
    if set(fault.reasons) & set(DID_NOT_ARRIVE):
        results = Judged(exports).results
    else:
        forbids = fault.concepts * fault.discloses
        results = [each for name, content in exports.items() for each in results_at(name, content, forbids)]

    findings = find_divergence(FOLLOWS, results).findings
    assert {(each.checkpoint, each.echoes) for each in findings} == {(at, later)}
    assert {each.reason for each in findings} == set(fault.reasons)
    assert {each.concept for each in findings} == set(fault.concepts)
    assert {each.case_id for each in findings} == hit
    unsettled = [each for each in results if each.status not in ("pass", "not_applicable")]
    assert {each.case_id for each in unsettled} == hit
    assert {each.checkpoint for each in unsettled} == {at, *later}
    assert {each.concept for each in unsettled if each.status == "fail"} == set(fault.concepts)


@pytest.mark.parametrize("format", FEED_FORMATS)
def test_a_healthy_hospital_passes_in_each_format(format):
    assert {each.status for each in Judged({"ehr": faulty_export(format)}).results} == {"pass", "not_applicable"}


def test_every_assertion_is_made_to_fail_by_a_fault():
    results = [each for id_ in FAULTS for each in results_at("any", faulty_export("hl7v2", id_), ())]
    for subject in ("gender_identity", "patient"):
        leak = faulty_export("hl7v2", "W-10", withholds=(subject,))
        results += Judged({"billing": leak}, billing={"must_not_carry": [subject]}).results

    failed = {each.rule_id for each in results if each.status == "fail"}

    assert failed == {assertion.id for assertion in pack().assertions}


def test_every_number_of_the_library_is_a_fault_or_has_a_gate():
    numbers = {f"F-{n:03}" for n in range(1, 37)} | {f"W-{n:02}" for n in range(1, 28)}

    assert {each.rstrip("bc") for each in [*FAULTS, *GATE_FAULTS]} == numbers


def test_swapped_identity_codes_keep_their_right_text():
    assert b"446151000124109^Identifies as female gender" in faulty_export("hl7v2", "W-01")


def test_a_fault_reaches_the_boundaries_after_it_and_no_other_branch():
    feed = Feed("hl7v2", ("patients",))
    feeds = {"ehr": feed, "lab": replace(feed, after="ehr"), "portal": replace(feed, after="ehr")}
    hospital = Hospital(charts(), feeds | {"lis": replace(feed, after="lab")}, AS_OF)

    faulty = hospital.exports(Injection(FAULTS["F-007"], "lab"))

    assert [name for name, content in hospital.exports().items() if content != faulty[name]] == ["lab", "lis"]
