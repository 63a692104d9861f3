"""Which record is the newest, and which have been taken back."""

import hashlib
import itertools
import json

import pytest

from hospital import AMBIGUOUS, CLEARED, DROPPED, PASS, WRONG, Judged, changed, chart, export
from reading import HE, SHE, bundle, concept, message, observation, patient, pid

WITHDRAWN = ("indeterminate", "result_withdrawn")
NOT_REPORTED = ("fail", "result_not_reported")
PRELIMINARY = ("indeterminate", "preliminary_only")
RIGHT_NUMBER, WRONG_NUMBER = "43", "1"


def update(time, *segments):
    return message(pid(), *segments, time=f"20270101{time}").encode()


def report(number, reported, status="F", sent="2300"):
    order = "OBR|1|ORDER-CSYN-002-A||CS-ALPHA" + "|" * 18 + (reported and f"20270101{reported}")
    result = f"OBX|1|NM|CS-ALPHA||{number}|U/L|32.0-54.0|N|||{status}"
    return message(pid(), order, result, kind="ORU^R01", time=f"20270101{sent}").encode()


def latest_pronouns(files):
    return Judged({"ehr": files}, ehr={"sightings": "latest"}).of("CTP-002", "A-008")


def newest_number(files):
    return Judged({"lis": files}).of("CTP-002", "A-026")


def one_file(records):
    return b"".join(records)


def a_file_for_each(records):
    """Files are read in batches by the first digit of their hash, so each is padded until it has its own."""
    files = []
    for digit, record in enumerate(records):
        padded = (record + b"ZZZ|%d\r" % number for number in itertools.count())
        files.append(next(file for file in padded if hashlib.sha256(file).hexdigest()[0] == str(digit)))
    return tuple(files)


however_filed = pytest.mark.parametrize("filed", [one_file, a_file_for_each])


@however_filed
@pytest.mark.parametrize(("repeated", "between", "expected"), [(SHE, HE, PASS), (HE, SHE, WRONG)])
def test_a_message_that_is_sent_again_is_as_new_as_its_last_sending(filed, repeated, between, expected):
    log = [update("0800", repeated), update("0900", between), update("1000", repeated)]

    assert latest_pronouns(filed(log)) == latest_pronouns(filed(log[::-1])) == expected


@however_filed
@pytest.mark.parametrize(
    ("repeated", "between", "expected"), [(RIGHT_NUMBER, WRONG_NUMBER, PASS), (WRONG_NUMBER, RIGHT_NUMBER, WRONG)]
)
def test_a_result_that_is_reported_again_is_as_new_as_its_last_report(filed, repeated, between, expected):
    log = [report(repeated, "0800"), report(between, "0900"), report(repeated, "1000")]

    assert newest_number(filed(log)) == newest_number(filed(log[::-1])) == expected


@pytest.mark.parametrize(
    ("earlier", "later"), [("1000+0200", "0900+0000"), ("1000+0000", "0900-0500"), ("1000+0530", "0945+0500")]
)
def test_times_from_different_zones_are_ordered_by_the_instant_and_not_the_clock(earlier, later):
    assert latest_pronouns(update(earlier, HE) + update(later, SHE)) == PASS
    assert latest_pronouns(update(earlier, SHE) + update(later, HE)) == WRONG
    assert newest_number(report(WRONG_NUMBER, earlier) + report(RIGHT_NUMBER, later)) == PASS
    assert newest_number(report(RIGHT_NUMBER, earlier) + report(WRONG_NUMBER, later)) == WRONG


@pytest.mark.parametrize(("status", "expected"), [("F", PASS), ("C", PASS), *((code, CLEARED) for code in "DWX")])
def test_a_v2_answer_that_is_deleted_wrong_or_cancelled_does_not_give_its_value(status, expected):
    answer = f"OBX|1|CWE|76691-5^^LN||446141000124107^^SCT||||||{status}"

    assert Judged({"ehr": update("0900", answer)}).of("CTP-002", "A-010") == expected


@pytest.mark.parametrize(("status", "expected"), [("F", WRONG), *((code, PASS) for code in "DWX")])
def test_a_wrong_v2_answer_that_is_taken_back_is_no_alarm(status, expected):
    answer = f"OBX|1|CWE|90778-2^^LN||LA29518-0^^LN||||||{status}"

    assert Judged({"ehr": update("0900", SHE, answer)}).of("CTP-002", "A-008") == expected


@pytest.mark.parametrize(
    ("status", "expected"), [("F", PASS), ("C", PASS), ("D", WITHDRAWN), ("W", WITHDRAWN), ("X", NOT_REPORTED)]
)
def test_a_v2_result_that_is_deleted_wrong_or_cancelled_takes_back_the_final_one(status, expected):
    alone = report(RIGHT_NUMBER, "0900", status)

    assert newest_number(alone) == newest_number(report(RIGHT_NUMBER, "0800") + alone) == expected


@pytest.mark.parametrize(
    ("status", "if_right", "if_wrong"),
    [
        ("final", PASS, WRONG),
        ("amended", PASS, WRONG),
        ("cancelled", DROPPED, DROPPED),
        ("entered-in-error", DROPPED, DROPPED),
    ],
)
def test_a_fhir_answer_that_is_cancelled_says_nothing(status, if_right, if_wrong):
    def outcome(code):
        answer = observation(None, code="90778-2", status=status, valueCodeableConcept=concept(code))
        return Judged({"ehr": json.dumps(bundle(patient(), answer)).encode()}).of("CTP-002", "A-008")

    assert (outcome("LA29519-8"), outcome("LA29518-0")) == (if_right, if_wrong)


@pytest.mark.parametrize(("status", "expected"), [("amended", PASS), ("cancelled", ("fail", "order_cancelled"))])
def test_a_fhir_result_that_is_cancelled_does_not_pass(status, expected):
    assert newest_number(changed(export("fhir", chart("CTP-002")), '"final"', f'"{status}"')) == expected


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ((WRONG_NUMBER, "0900", "F", "1000"), (RIGHT_NUMBER, "0900", "F", "1100"), PASS),
        ((RIGHT_NUMBER, "0900", "F", "1000"), (WRONG_NUMBER, "0900", "F", "1100"), WRONG),
        ((WRONG_NUMBER, "0900", "F", "1000"), (RIGHT_NUMBER, "0800", "F", "1100"), WRONG),
        ((RIGHT_NUMBER, "0900", "F", "1000"), (WRONG_NUMBER, "0800", "F", "1100"), WRONG),
        ((RIGHT_NUMBER, "0900", "F", "1000"), (WRONG_NUMBER, "0900", "P", "1100"), PASS),
        ((RIGHT_NUMBER, "0900", "C", "1000"), (WRONG_NUMBER, "0900", "F", "1100"), WRONG),
        ((RIGHT_NUMBER, "0900", "C", "1000"), (WRONG_NUMBER, "0900", "", "1100"), WRONG),
        ((RIGHT_NUMBER, "0900", "C", "1000"), (WRONG_NUMBER, "0900", "U", "1100"), PASS),
        ((RIGHT_NUMBER, "0900", "F", "1000"), (WRONG_NUMBER, "0900", "", "1100"), WRONG),
        ((RIGHT_NUMBER, "0900", "F", "1000"), (WRONG_NUMBER, "0900", "U", "1100"), WRONG),
        ((RIGHT_NUMBER, "0900", "F", "1000"), (RIGHT_NUMBER, "0900", "D", "1100"), WITHDRAWN),
        ((RIGHT_NUMBER, "0900", "D", "1000"), (RIGHT_NUMBER, "0900", "F", "1100"), PASS),
        ((RIGHT_NUMBER, "0800", "F", "1000"), (RIGHT_NUMBER, "0900", "P", "1100"), PRELIMINARY),
        ((RIGHT_NUMBER, "0800", "F", "1000"), ("", "0900", "F", "1100"), DROPPED),
        ((RIGHT_NUMBER, "0800", "P", "1000"), (WRONG_NUMBER, "0900", "U", "1100"), WRONG),
        (("", "0800", "P", "1000"), ("", "0900", "U", "1100"), DROPPED),
        ((RIGHT_NUMBER, "0900", "P", "1000"), (RIGHT_NUMBER, "0900", "", "1000"), AMBIGUOUS),
    ],
)
def test_a_results_own_time_decides_then_its_finality_then_the_time_it_was_sent(first, second, expected):
    assert newest_number(report(*first) + report(*second)) == expected


@pytest.mark.parametrize(
    ("earlier", "later", "expected"), [(WRONG_NUMBER, RIGHT_NUMBER, PASS), (RIGHT_NUMBER, WRONG_NUMBER, WRONG)]
)
def test_a_status_alone_makes_final_only_the_last_number_before_it(earlier, later, expected):
    assert (
        newest_number(report(earlier, "0700", "P") + report(later, "0800", "P") + report("", "0900", "U")) == expected
    )


def test_a_status_alone_does_not_excuse_an_empty_final_result_of_the_same_moment():
    log = report(RIGHT_NUMBER, "0800", "P") + report("", "0900", "U") + report("", "0900", "F")

    assert newest_number(log) == DROPPED


@pytest.mark.parametrize(("earlier", "later", "expected"), [(1, 43, PASS), (43, 1, WRONG)])
def test_of_a_tables_rows_for_one_result_the_newest_counts(earlier, later, expected):
    rows = [f"CSYN-CTP-002,CS-ALPHA,{number},U/L,2027-01-0{day}\n" for day, number in ((2, later), (1, earlier))]

    assert newest_number("".join(["MRN,Test,Value,Unit,Result time\n", *rows]).encode()) == expected


@pytest.mark.parametrize(
    ("segments", "expected"),
    [
        ((SHE + "|20200101",), PASS),
        ((SHE.replace("|S|", "|D|"),), AMBIGUOUS),
        ((SHE, HE), AMBIGUOUS),
    ],
    ids=["the same value", "its deletion", "a second value"],
)
def test_with_latest_two_files_of_one_moment_are_ambiguous_only_if_they_disagree(segments, expected):
    assert latest_pronouns((update("0900", SHE), update("0900", *segments))) == expected


def test_with_latest_one_message_that_gives_two_values_fails():
    assert latest_pronouns(update("0900", SHE, HE)) == WRONG


def test_latest_does_not_excuse_a_wrong_result_of_the_same_moment():
    log = report(RIGHT_NUMBER, "0900") + report(WRONG_NUMBER, "0900")

    assert Judged({"lis": log}, lis={"sightings": "latest"}).of("CTP-002", "A-026") == WRONG


@pytest.mark.parametrize(("other", "expected"), [("csyn-briar", PASS), ("CSYN-BASIL", AMBIGUOUS)])
def test_with_latest_a_tie_between_names_leaves_every_rule_about_the_name_open(other, expected):
    log = update("0900"), changed(update("0900"), "CSYN-BRIAR", other)

    judged = Judged({"ehr": log}, ehr={"sightings": "latest"})

    assert judged.of("CTP-002", "A-005") == judged.of("CTP-002", "A-006") == expected


@pytest.mark.parametrize(("time", "expected"), [("0800", PASS), ("1000", CLEARED)])
def test_with_latest_clearing_a_value_counts_only_if_it_came_last(time, expected):
    assert latest_pronouns(update("0900", SHE) + update(time, 'GSP|1|S||90778-2|""')) == expected
