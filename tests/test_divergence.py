"""Origins, echoes, branches and groups."""

import pytest

from contextsafe.contracts.values import Pronouns
from contextsafe.tasks.divergence.groups import group_findings
from hospital import Judged, chart, export


def with_pronouns(words):
    made = chart("CTP-002")
    made.pronouns = Pronouns(value=words) if words else None
    return export("hl7v2", made)


EXPORTS = {"r": with_pronouns("she/her"), "-": with_pronouns(None), "h": with_pronouns("he/him"), "?": b""}
EXPORTS["t"] = with_pronouns("they/them")


def along(states, **settings):
    """Boundaries a, b, c and d, each right (r), lacking (-), wrong (h, t) or unobserved (?)."""
    return Judged({name: EXPORTS[state] for name, state in zip("abcd", states, strict=False)}, **settings).divergence


def told(divergence):
    return [
        (each.checkpoint, each.after, "".join(each.unobserved), "".join(each.echoes)) for each in divergence.findings
    ]


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        ("rrrr", []),
        ("r---", [("b", "a", "", "cd")]),
        ("hhhh", [("a", None, "", "bcd")]),
        ("r-r-", [("b", "a", "", ""), ("d", "c", "", "")]),
        ("rhtt", [("b", "a", "", ""), ("c", "b", "", "d")]),
        ("rh--", [("b", "a", "", ""), ("c", "b", "", "d")]),
        ("r-?-", [("b", "a", "", "d")]),
        ("r??-", [("d", "a", "bc", "")]),
        ("?-??", [("b", None, "a", "")]),
    ],
)
def test_a_failure_is_an_origin_unless_the_nearest_observed_boundary_fails_alike(states, expected):
    assert told(along(states)) == expected


def test_branches_are_independent():
    assert told(along("r---", c={"after": "a"})) == [("b", "a", "", ""), ("c", "a", "", "d")]


def test_a_disclosure_after_a_boundary_that_may_carry_the_value_is_its_own_finding():
    forbidding = {"must_not_carry": "pronouns"}

    assert told(along("rrrr", a=forbidding, c=forbidding, d=forbidding)) == [("a", None, "", ""), ("c", "b", "", "d")]


@pytest.mark.parametrize(
    ("states", "from_expected", "from_previous"),
    [
        ("rr", ("agreed_where_observed", None), ("agreed_where_observed", None, None)),
        ("r?", ("agreed_where_observed", None), ("unobserved", None, None)),
        ("??", ("unobserved", None), ("unobserved", None, None)),
        ("r?h", ("diverged", "c"), ("diverged", "c", "a")),
        ("hh", ("diverged", "a"), ("agreed_where_observed", None, None)),
        ("hr", ("diverged", "a"), ("diverged", "b", "a")),
    ],
)
def test_a_concepts_path_says_where_it_left_the_case_and_the_boundary_before(states, from_expected, from_previous):
    [path] = [each for each in along(states).concepts if (each.case_id, each.concept) == ("CTP-002", "pronouns")]

    assert tuple(dict(path.from_expected).values()) == from_expected
    assert tuple(dict(path.from_previous).values()) == from_previous


def test_a_finding_keeps_its_id_but_not_its_failure_hash_when_it_fails_another_way():
    [one], [other] = along("rh").findings, along("rt").findings

    assert one.finding_id == other.finding_id
    assert one.failure_sha256 != other.failure_sha256


def test_what_could_not_be_told_is_one_gap_per_boundary_and_reason():
    gaps = along("r?").gaps

    assert [(each.checkpoint, each.reason, len(each.case_ids)) for each in gaps] == [
        ("a", "missing_evidence", 13),
        ("b", "missing_evidence", 14),
    ]


@pytest.mark.parametrize(
    ("old", "new", "cases", "controls"),
    [("LA29519-8", "NASK", 5, "hit"), ("LA29520-6", "NASK", 4, "spared"), ("CSYN-BRIAR", "CSYN-BASIL", 1, "spared")],
)
def test_one_loss_across_patients_is_one_group_that_says_how_the_controls_fared(site, old, new, cases, controls):
    site.edit("interface", old, new)

    [group] = group_findings(site.payload())

    assert (len(group.findings), group.controls) == (cases, controls)


def test_controls_that_were_not_sighted_were_not_spared(site):
    site.give("registration", {"one.hl7": EXPORTS["-"]})

    assert [group.controls for group in group_findings(site.payload())] == ["not_tested"]
