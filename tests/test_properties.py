"""What must hold for any mix of faults, settings and evidence."""

import re
from functools import cache

from hypothesis import given, settings
from hypothesis import strategies as st

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.mapping import MappingProfile, MappingRow
from contextsafe.contracts.mapping_checks import check_profile
from contextsafe.contracts.values import CONCEPTS, LAB
from contextsafe.fixtures.hospital.faults import FAULTS, FEED_FORMATS
from contextsafe.tasks.diffing.compare import compare_receipts
from hospital import BOUNDARIES, Judged, faulty_export, glossary
from support import Site

DATA_FAULTS = [fault.id for fault in FAULTS.values() if not fault.discloses]
exports = st.builds(faulty_export, st.sampled_from(FEED_FORMATS), st.sampled_from([None, *DATA_FAULTS]))
station = st.fixed_dictionaries(
    {
        "may_omit": st.lists(st.sampled_from([*CONCEPTS, "patients_without_orders"]), max_size=2),
        "must_not_carry": st.lists(st.sampled_from([*CONCEPTS, "legal_name", "patient"]), max_size=1),
        "sightings": st.sampled_from(["all", "latest"]),
    }
)
quick = settings(max_examples=10)


@quick
@given(exports, station)
def test_no_rule_passes_without_evidence_to_point_at(content, own):
    judged = Judged({"ehr": content, "gap": b""}, ehr=own, gap=own)

    passes = [each for each in judged.results if each.status == "pass"]
    assert all(each.checkpoint == "ehr" and each.trace.sources for each in passes)
    assert {each.status for each in judged.results if each.checkpoint == "gap"} == {"indeterminate"}


@quick
@given(st.tuples(exports, exports, exports), st.tuples(station, station, station), st.sampled_from("abc"))
def test_removing_a_boundarys_evidence_makes_no_pass_and_no_blame_for_it(contents, stations, removed):
    evidence, own = dict(zip("abc", contents, strict=True)), dict(zip("abc", stations, strict=True))

    before, after = Judged(evidence, **own).outcomes, Judged(evidence | {removed: b""}, **own)

    assert all(before[key][0] == "pass" for key, (status, _) in after.outcomes.items() if status == "pass")
    assert not any(removed in (each.checkpoint, each.after, *each.echoes) for each in after.divergence.findings)


@quick
@given(st.lists(st.sampled_from(DATA_FAULTS), min_size=2, max_size=2), station, st.randoms(use_true_random=True))
def test_the_order_of_files_and_records_changes_no_outcome(fault_ids, own, random):
    first, second = (faulty_export("hl7v2", each, begins_here=True) for each in fault_ids)
    log = first + second.replace(b"|20270101", b"|20270102")
    messages = re.split(rb"(?=MSH\|)", log)[1:]
    random.shuffle(messages)
    cut = random.randrange(len(messages))

    shuffled = Judged({"ehr": (b"".join(messages[cut:]), b"".join(messages[:cut]))}, ehr=own)

    assert shuffled.outcomes == Judged({"ehr": log}, ehr=own).outcomes


def rows_towards(detail):
    """Every row that would turn what was seen into what was expected."""
    for seen in (each for each in detail.seen if each.value and detail.expected):
        wrong, right = seen.value.to_data(), detail.expected.to_data()
        for facet in ("analyte", "unit", "flag") if detail.concept == LAB else ("value", "context", "source"):
            target = right.get(facet) or (facet == "value" and right.get("status"))
            for token in (wrong.get(facet), wrong.get("status"), "UNK", "U"):
                source = {"concept": detail.concept, "token": token, "carrier": None if facet == "value" else facet}
                if token and target:
                    yield MappingRow(source=source, target={"concept": detail.concept, "value": target})


@settings(max_examples=40)
@given(st.sampled_from(DATA_FAULTS), st.sampled_from(["hl7v2", "csv"]), st.randoms(use_true_random=True))
def test_no_accepted_mapping_makes_a_library_fault_pass(fault_id, format, random):
    content = faulty_export(format, fault_id)
    plain = Judged({"ehr": content})
    rows = list(dict.fromkeys(row for detail in plain.details for row in rows_towards(detail)))
    random.shuffle(rows)
    profile = MappingProfile(rows=())
    for row in rows:
        try:
            check_profile(longer := MappingProfile(rows=(*profile.rows, row)), glossary())
            profile = longer
        except Refusal:
            pass

    mapped = Judged({"ehr": content}, profile=profile).outcomes

    assert all(mapped[key][0] == "fail" for key, (status, _) in plain.outcomes.items() if status == "fail")


def _key(change):
    return change.case_id, change.rule_id, change.concept, change.item


def test_swapping_a_diffs_inputs_mirrors_it(tmp_path):
    site = Site(tmp_path)
    for boundary in BOUNDARIES:
        site.give(boundary, {})

    @cache
    def receipt(content):
        site.give("lis_return", {"export": content})
        return site.receipt_made()

    def moves(delta, sides):
        return {_key(c): [getattr(c, side) for side in sides] for c in delta.changes}

    @settings(max_examples=6)
    @given(exports, exports)
    def mirrors(one, other):
        forth, back = compare_receipts(receipt(one), receipt(other)), compare_receipts(receipt(other), receipt(one))

        assert moves(forth, ("before", "after")) == moves(back, ("after", "before"))
        assert forth.summary["unchanged"] == back.summary["unchanged"]
        improved = {_key(each) for each in forth.changes if each.change == "improved"}
        lost_passes = [each for each in back.changes if each.before.status == "pass" != each.after.status]
        assert {_key(each) for each in lost_passes} == improved
        assert all(each.change == "regressed" for each in lost_passes)

    mirrors()
