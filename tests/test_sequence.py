"""What a receiver ends with, once it has applied every record in order."""

import json

import pytest

from hospital import ALLOWED, AMBIGUOUS, CLEARED, DROPPED, PASS, Judged, changed, chart, export
from reading import FAMILY, HE, SHE, bundle, concept, message, ndjson, observation, patient, pid
from support import findings, replace_in

BY_UPDATE = ("fail", "dropped_by_update")
LOST = ("fail", "patient_lost")
IDENTITY = "GSP|1|S||76691-5|446141000124107^^SCT"
LEGAL_ONLY = pid(name=f"{FAMILY}^CSYN-BASIL^^^^^L")
ORDER = ("ORC|NW|ORDER-CSYN-002-A", "OBR|1|ORDER-CSYN-002-A||CS-ALPHA")
RESULT = "OBX|1|NM|CS-ALPHA||43|U/L|32.0-54.0|N|||F"


def at(hour, *segments, kind="ADT^A08", who=None, zone=""):
    return message(who or pid(), *segments, kind=kind, time=hour and f"20270101{hour:02}0000{zone}").encode()


def outcome(files, rule="A-008", case_id="CTP-002", **settings):
    return Judged({"ehr": files}, ehr=settings).of(case_id, rule)


def as_json(*documents):
    return tuple(json.dumps(document).encode() for document in documents)


@pytest.mark.parametrize("event", ["A01", "A04", "A05", "A08", "A28", "A31"])
def test_the_newest_whole_message_must_have_the_value_wherever_it_is_logged(event):
    thin = at(9, kind=f"ADT^{event}")

    assert outcome(at(8, SHE) + thin) == outcome(thin + at(8, SHE)) == outcome((thin, at(8, SHE))) == BY_UPDATE
    assert outcome(at(10, SHE) + thin) == PASS


def test_a_value_that_comes_back_and_goes_again_is_dropped():
    assert outcome(at(7) + at(8, SHE) + at(9)) == BY_UPDATE
    assert outcome(at(7, SHE) + at(8) + at(9, SHE)) == PASS


@pytest.mark.parametrize("empty", ['GSP|1|S||90778-2|""', "GSP|1|S||90778-2|NASK"])
def test_an_empty_answer_that_is_filled_later_is_no_fault(empty):
    assert outcome(at(8, empty) + at(9, SHE)) == PASS


def test_a_wrong_value_counts_though_it_was_put_right_unless_only_the_latest_is_judged():
    assert outcome(at(8, HE) + at(9, SHE)) == ("fail", "value_changed")
    assert outcome(at(8, HE) + at(9, SHE), sightings="latest") == PASS
    assert outcome(at(8, SHE) + at(9), sightings="latest") == BY_UPDATE


@pytest.mark.parametrize(
    ("segments", "expected"),
    [((), PASS), ((IDENTITY,), BY_UPDATE), ((IDENTITY.replace("|S|", "|U|"),), PASS), (('GSP|1|S||""|""',), CLEARED)],
    ids=["no segment", "a snapshot", "an update of another", "cleared"],
)
def test_a_transfer_replaces_only_the_groups_that_it_sends(segments, expected):
    assert outcome(at(8, IDENTITY, SHE) + at(9, *segments, kind="ADT^A02")) == expected


@pytest.mark.parametrize(("who", "expected"), [(LEGAL_ONLY, BY_UPDATE), (pid(name=""), PASS)])
def test_in_any_event_a_filled_name_field_replaces_all_names(who, expected):
    assert outcome(at(8) + at(9, kind="ADT^A03", who=who), "A-005") == expected


def test_a_snapshot_does_not_replace_what_travels_in_another_segment():
    answer = "OBX|1|CWE|90778-2||LA29519-8||||||F"

    assert outcome(at(8, answer) + at(9, IDENTITY, kind="ADT^A02")) == PASS


def test_a_transfer_does_not_make_up_for_a_thin_update():
    assert outcome(at(8, SHE) + at(9) + at(10, SHE, kind="ADT^A02")) == BY_UPDATE


@pytest.mark.parametrize("hour", [9, ""], ids=["one moment", "no time"])
def test_where_times_do_not_tell_the_place_in_the_file_does_and_the_order_of_files_does_not(hour):
    assert outcome(at(9, SHE) + at(hour)) == BY_UPDATE
    assert outcome(at(hour) + at(9, SHE)) == PASS
    assert outcome((at(9, SHE), at(hour))) == AMBIGUOUS


def test_a_time_with_a_zone_is_not_compared_with_one_that_has_none():
    assert outcome(at(10, SHE, zone="-0800") + at(15)) == BY_UPDATE
    assert outcome(at(10, SHE, zone="-0800") + at(15, zone="+0000")) == PASS


def test_each_orders_own_newest_message_must_be_whole():
    def order(hour, letter, *segments):
        return at(hour, *segments, f"OBR|1|ORDER-CSYN-005-{letter}", kind="ORM^O01", who=pid("CSYN-CTP-005", FAMILY))

    assert outcome(order(8, "A") + order(9, "B", SHE), case_id="CTP-005") == DROPPED
    assert outcome(order(7, "A") + order(8, "A", SHE) + order(9, "B", SHE), case_id="CTP-005") == PASS


def test_a_later_message_of_an_order_must_keep_its_spcu():
    first = at(8, "GSC|1|S||female-typical||OBR^1", *ORDER, kind="OML^O21")

    assert outcome(first, "A-016") == PASS
    assert outcome(first + at(9, *ORDER, kind="OML^O21"), "A-016") == BY_UPDATE


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ((*ORDER, "OBX|1|NM|EXTRA||1||||||F"), PASS),
        (ORDER, BY_UPDATE),
        ((ORDER[1] + "|" * 21 + "X",), ("fail", "order_cancelled")),
    ],
    ids=["another analyte", "no result", "cancelled"],
)
def test_a_final_result_and_what_follows_it(later, expected):
    assert outcome(at(8, *ORDER, RESULT, kind="ORU^R01") + at(9, *later, kind="ORU^R01"), "A-026") == expected


@pytest.mark.parametrize(("status", "expected"), [("A", ("indeterminate", "preliminary_only")), ("C", PASS)])
def test_an_orders_status_a_means_partial(status, expected):
    report = at(9, ORDER[1] + "|" * 21 + status, RESULT.removesuffix("F"), kind="ORU^R01")

    assert outcome(report, "A-026") == expected


def test_a_status_alone_revives_no_deleted_result_and_its_own_range_counts():
    def report(hour, result):
        return at(hour, *ORDER, result, kind="ORU^R01")

    final, finalising = report(7, RESULT), "OBX|1|NM|CS-ALPHA||||{}||||U"

    assert outcome(final + report(9, finalising.format("")), "A-027") == PASS
    assert outcome(final + report(9, finalising.format("1-2")), "A-027") == ("fail", "range_changed")
    assert outcome(final + report(8, RESULT[:-1] + "D") + report(9, finalising.format("")), "A-026") == DROPPED


@pytest.mark.parametrize("kind", ["ADT", "adt^a08"])
def test_one_type_of_message_may_be_allowed_to_lack_a_value(kind):
    settings = {"messages": {kind: {"may_omit": "pronouns"}}}

    assert outcome(at(8, SHE, kind="ADT^A04") + at(9), **settings) == PASS
    assert outcome(at(9), **settings) == ALLOWED
    assert outcome(at(9) + at(9, *ORDER, kind="ORM^O01"), **settings) == DROPPED
    assert outcome(at(9, HE), **settings) == ("fail", "value_changed")


def test_a_setting_for_one_event_excuses_no_other():
    settings = {"messages": {"ADT^A08": {"may_omit": "pronouns"}}}

    assert outcome(at(8, SHE, kind="ADT^A04") + at(9, kind="ADT^A31"), **settings) == BY_UPDATE


def test_a_finding_names_its_feed_and_the_receipt_lists_the_setting_that_excuses_it(site):
    site.edit("interface", "GSP|2|S||90778-2^Personal pronouns - Reported^LN|LA29518-0^he/him^LN\r", "")

    assert {finding.feeds for finding in site.payload().divergence.findings} == {("OML",)}
    assert "Feed: OML." in site.run().out
    replace_in(
        site.pathway, "\n[boundaries.lis", '[boundaries.interface.messages.OML]\nmay_omit = "pronouns"\n[boundaries.lis'
    )
    assert findings(site.payload()) == set()
    assert ("interface", "messages", ("OML: pronouns",)) in [
        (setting.checkpoint, setting.setting, setting.values) for setting in site.payload().relaxations.settings
    ]


def test_a_message_type_that_is_mistyped_is_refused(site):
    site.configure("interface", '[boundaries.interface.messages.orders]\nmay_omit = "pronouns"')

    assert "not a message type" in site.run().error["message"]


def with_names(*periods, saved=None):
    names = [{"use": "usual", "family": FAMILY, "given": [given], "period": period} for given, period in periods]
    return as_json(patient(name=names, meta={"lastUpdated": saved}))


@pytest.mark.parametrize(
    ("period", "saved", "expected"),
    [
        ({"end": "2027-01-05"}, None, PASS),
        ({"end": "2027-01-05"}, "2027-01-05T10:00:00Z", PASS),
        ({"end": "2027-01-05"}, "2027-01-20T10:00:00Z", DROPPED),
        ({"start": "2027-03-15"}, None, PASS),
        ({"start": "2027-03-15"}, "2027-03-15T08:00:00+11:00", PASS),
        ({"start": "2027-03-15"}, "2027-01-20T10:00:00Z", DROPPED),
        ({"start": "2035-01-01"}, None, DROPPED),
    ],
)
def test_a_period_is_judged_at_its_records_own_time(period, saved, expected):
    assert outcome(with_names(("CSYN-BRIAR", period), saved=saved), "A-005") == expected


@pytest.mark.parametrize("day", ["2027-01-01", "2027-03-15"])
def test_a_value_that_ends_on_the_day_of_its_record_has_ended_only_if_another_replaces_it(day):
    typo = "CSYN-BRAIR", {"start": day, "end": day}

    assert outcome(with_names(typo, ("CSYN-BRIAR", {"start": day})), "A-005") == PASS
    assert outcome(with_names(typo), "A-005") == ("fail", "value_changed")


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({"active": True}, PASS),
        ({"active": False}, LOST),
        ({"link": [{"type": "replaced-by", "other": {"reference": "Patient/gone"}}]}, LOST),
        ({"link": [{"type": "seealso", "other": {"reference": "Patient/gone"}}]}, PASS),
        ({"modifierExtension": [{"url": "urn:unknown", "valueBoolean": True}]}, LOST),
    ],
)
def test_a_retired_patient_is_no_evidence(more, expected):
    assert outcome(as_json(patient(**more)), "A-005") == expected


@pytest.mark.parametrize("link_is_on", ["the retired", "the survivor"])
@pytest.mark.parametrize(("given", "expected"), [("CSYN-BRIAR", PASS), ("CSYN-BASIL", ("fail", "legal_name_shown"))])
def test_a_retired_patient_is_followed_to_a_survivor_with_another_number(link_is_on, given, expected):
    retired, survivor = patient(active=False), patient("E900", "new", given=given)
    if link_is_on == "the retired":
        retired["link"] = [{"type": "replaced-by", "other": {"reference": "Patient/new"}}]
    else:
        survivor["link"] = [{"type": "replaces", "other": {"reference": "Patient/p1"}}]

    assert outcome(as_json(bundle(survivor, retired)), "A-005") == expected
    assert outcome((ndjson(retired).encode(), ndjson(survivor).encode()), "A-005") == expected


def test_a_survivor_with_someone_elses_name_is_not_followed():
    retired = patient(link=[{"type": "replaced-by", "other": {"reference": "Patient/new"}}])

    assert outcome(as_json(bundle(retired, patient("E900", "new", "DOE", "JO"))), "A-005") == LOST


def test_a_deleted_person_is_gone_until_registered_again():
    deleted = at(8) + at(9, kind="ADT^A29")

    assert outcome(deleted, "A-005") == LOST
    assert outcome(deleted + at(10, kind="ADT^A28"), "A-005") == PASS


@pytest.mark.parametrize("kind", ["history", "transaction"])
@pytest.mark.parametrize(("etag", "is_gone"), [(None, True), ('W/"3"', True), ('W/"1"', False)])
def test_a_deletion_in_another_file_stands_unless_it_is_older(kind, etag, is_gone):
    entry = {"request": {"method": "DELETE", "url": "Patient/p1"}, "response": {"etag": etag}}
    files = as_json(bundle(patient(meta={"versionId": "2"}), type="history"), bundle(type=kind) | {"entry": [entry]})

    assert outcome(files, "A-005") == (("indeterminate", "missing_evidence") if is_gone else PASS)


def test_a_result_counts_no_longer_once_its_report_is_voided():
    whole = json.loads(export("fhir", chart("CTP-002")))
    whole["entry"][-1]["resource"]["status"] = "entered-in-error"

    assert outcome(as_json(whole), "A-026") == ("indeterminate", "result_withdrawn")


@pytest.mark.parametrize(("modifiers", "expected"), [([], PASS), ([{"url": "urn:negated"}], DROPPED)])
def test_an_answer_with_a_modifier_that_is_not_known_says_nothing(modifiers, expected):
    answer = observation(None, code="90778-2", valueCodeableConcept=concept("LA29519-8"), modifierExtension=modifiers)

    assert outcome(as_json(bundle(patient(), answer))) == expected


def test_last_years_whole_messages_do_not_pass_todays_thin_ones():
    today = changed(export("hl7v2", chart("CTP-002"), stages=("orders",)), "GSP|2|", "ZZZ|2|")
    last_year = changed(export("hl7v2", chart("CTP-002"), stages=("orders",)), "20270101", "20250301")

    assert outcome(today + last_year) == BY_UPDATE


def test_a_later_message_counts_though_it_gives_only_the_time_of_collection():
    final = at(10, ORDER[1] + "|" * 18 + "20270101100000", RESULT, kind="ORU^R01")

    def correction(result):
        return at(15, ORDER[1] + "|||20270101090000", result, kind="ORU^R01")

    assert outcome(final + correction(RESULT[:-1] + "C"), "A-026") == PASS
    assert outcome(final + correction(RESULT.replace("|43|", "|1|")), "A-026") == ("fail", "value_changed")
    assert outcome(final + correction(RESULT[:-1] + "W"), "A-026") == ("indeterminate", "result_withdrawn")


def test_a_retired_duplicate_beside_its_survivor_is_no_loss_but_a_retired_copy_is():
    retired = patient(active=False, meta={"lastUpdated": "2027-01-01T10:00:01Z"})
    survivor = patient(id="p2", meta={"lastUpdated": "2027-01-01T10:00:00Z"})

    assert outcome(as_json(retired, survivor), "A-005") == PASS
    assert outcome(as_json(patient(active=False), patient()), "A-005") == LOST
