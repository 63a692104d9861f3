"""What was refused, lost or cancelled did not arrive."""

import json
import re

import pytest

from contextsafe.pipeline import api
from contextsafe.tasks.divergence.groups import group_findings
from hospital import ALLOWED, AMBIGUOUS, DISCLOSED, MISSING, PASS, Judged, changed, chart, export
from reading import FAMILY, SHE, connector, message, mirth, pid, read
from support import charts, emitted

REJECTED = ("fail", "message_rejected")
PATIENT_LOST, ORDER_LOST, CANCELLED = (("fail", reason) for reason in ("patient_lost", "order_lost", "order_cancelled"))
PENDING = ("indeterminate", "message_pending")
SPCU = "sex_parameter_for_clinical_use"


def sent(hour, control_id="M1", who=None, kind="ADT^A08"):
    written = message(who or pid(), SHE, kind=kind, time=f"20270101{hour:02}0000")
    return written.replace("|1|T|", f"|{control_id}|T|")


def ack(hour, code, control_id="M1", sender="LIS"):
    return message(f"MSA|{code}|{control_id}", kind="ACK", time=f"20270101{hour:02}0000").replace("APP", sender)


def to(receiver, written):
    return written.replace("|SITE||", f"|SITE|{receiver}|")


def outcome(*files, rule="A-008", **settings):
    return Judged({"ehr": tuple(file.encode() for file in files)}, ehr=settings).of("CTP-002", rule)


OTHER = pid("CSYN-CTP-005", f"{FAMILY}^CSYN-ERICA^^^^^N")
STRANGER = pid("777", "DOE^JO")
LOGS = {
    "accepted": (sent(8) + ack(8, "AA"), PASS),
    **{code: (sent(8) + ack(8, code), REJECTED) for code in ("AE", "AR", "CE", "CR")},
    "another's refusal": (sent(8) + sent(8, "M2", STRANGER) + ack(8, "AE", "M2"), PASS),
    "a stranger's, with the same id": (sent(8) + ack(8, "AA") + sent(9, who=STRANGER) + ack(9, "AE"), PASS),
    "another's success, with the same id": (sent(8) + ack(8, "AE") + sent(9, who=OTHER) + ack(9, "AA"), REJECTED),
    "tried again": (sent(8) + ack(8, "AE") + sent(8) + ack(8, "AA"), PASS),
    "sent anew": (sent(8) + ack(8, "AR") + sent(9, "M2"), PASS),
    "refused after an earlier success": (sent(8) + ack(8, "AA") + sent(9, "M2") + ack(9, "AE", "M2"), REJECTED),
    "followed only by a transfer": (sent(8) + ack(8, "AE") + sent(9, "M2", kind="ADT^A02"), REJECTED),
    "followed only by another feed": (sent(8) + ack(8, "AE") + sent(9, "M2", kind="ORM^O01"), REJECTED),
    "logged coming and going": (sent(8) + sent(8) + ack(8, "AE"), REJECTED),
    "stored and then refused": (sent(8) + ack(8, "CA") + ack(9, "AE"), REJECTED),
    "refused and only stored": (sent(8) + ack(8, "AE") + ack(8, "CA"), REJECTED),
    "the engine's yes after the lab's no": (sent(8) + ack(8, "AE") + ack(9, "AA", sender="ENGINE"), REJECTED),
    "newest first": (ack(9, "AA") + sent(8) + ack(8, "AE") + sent(8), PASS),
    "a refusal that quotes no message": (sent(8) + ack(8, "AE", ""), REJECTED),
    "a refusal of a message that is not here": (sent(8) + ack(8, "AE", "M0"), PASS),
    "a late refusal of another": (sent(7, "M2", STRANGER) + sent(8) + ack(8, "AE", "M2"), PASS),
    "another try with no reply": (sent(8) + ack(8, "AE") + sent(9), REJECTED),
    "accepted by another receiver": (to("LIS", sent(8)) + ack(8, "AE") + to("ARCHIVE", sent(9, "M2")), REJECTED),
    "other delimiters": (sent(8) + ack(8, "AE").replace("|", "!"), REJECTED),
}


@pytest.mark.parametrize("name", LOGS)
def test_a_message_is_rejected_if_a_systems_last_word_on_it_is_no(name):
    log, expected = LOGS[name]

    assert outcome(log) == expected


def test_a_reply_may_be_in_any_file():
    assert outcome(sent(8), ack(8, "AE")) == REJECTED
    assert outcome(sent(8), ack(8, "AE"), ack(9, "AA")) == PASS
    assert outcome(sent(8), ack(8, "AE"), ack(8, "AA")) == REJECTED


def test_a_reply_that_is_added_after_a_run_is_heard_and_no_strangers_control_id_is_stored(site):
    assert site.run().code == 0

    site.write("evidence/b1/interface/acks.hl7", ack(9, "AE", "CS-O0002") + ack(9, "AE", "QXMARKER"))

    assert "CTP-002: a message was rejected, first seen at interface" in site.run().out
    assert not [
        path for path in site.folder.glob(".contextsafe/**/*") if path.is_file() and b"QXM" in path.read_bytes()
    ]


def test_a_rejected_message_fails_whatever_may_be_omitted_and_still_discloses():
    log = sent(8) + ack(8, "AE")

    assert outcome(log, may_omit="pronouns") == REJECTED
    assert outcome(log, rule="A-031", must_not_carry="pronouns") == DISCLOSED


def test_of_two_orders_only_the_refused_one_fails():
    def order(hour, letter):
        return sent(hour, letter, OTHER, "OML^O21") + f"GSC|1|S||male-typical||OBR^1\rOBR|1|ORDER-CSYN-005-{letter}\r"

    judged = Judged({"ehr": (order(8, "A") + ack(8, "AE", "A") + order(9, "B")).encode()})

    assert {result.item for result in judged.results if result.reason == "message_rejected"} == {"order-1"}


def engine(*statuses, others="SENT", stage="encoded"):
    ours = "".join(
        mirth(connector(1, status, **{stage: sent(8)}), connector(2, encoded=sent(8))) for status in statuses
    )
    return ours + mirth(connector(1, others, encoded=sent(8, who=OTHER)))


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (engine("SENT"), PASS),
        (engine("ERROR"), REJECTED),
        (engine("ERROR", stage="raw"), REJECTED),
        (engine("SENT", "ERROR"), PASS),
        (engine("QUEUED"), PENDING),
        (engine("PENDING"), PENDING),
        (engine("FILTERED", stage="raw"), PATIENT_LOST),
        (engine("FILTERED", others="FILTERED"), PASS),
        (mirth(connector(0, "FILTERED", raw=sent(8))) + engine(), PATIENT_LOST),
        (mirth(connector(0, "TRANSFORMED", encoded=sent(8))) + engine(), PATIENT_LOST),
        (mirth(connector(0, "TRANSFORMED", encoded=sent(8))), PASS),
        (mirth(connector(0, "ERROR", raw=sent(8))) + engine("SENT"), PASS),
        (
            mirth(connector(0, "TRANSFORMED", encoded=sent(8)), connector(1, encoded=sent(8), response=ack(8, "AE"))),
            REJECTED,
        ),
    ],
    ids=range(13),
)
def test_each_destination_of_an_engine_must_get_the_message(log, expected):
    assert outcome(log) == expected


def test_what_an_engine_filters_is_not_disclosed_and_a_strangers_is_not_refused():
    log = mirth(connector(1, "FILTERED", encoded=sent(8)), connector(2, encoded=message(pid())))
    log += mirth(connector(1, "ERROR", encoded=sent(8, who=STRANGER)))

    assert outcome(log, rule="A-031", must_not_carry="pronouns") == ("pass", "confirmed_absent")
    assert read(log).counts == {"records": 1}


def without(*case_ids, format="hl7v2", stages=("orders",)):
    return export(format, *(made for made in charts() if made.case_id not in case_ids), stages=stages)


@pytest.mark.parametrize("format", ["hl7v2", "fhir", "csv"])
def test_a_patient_who_was_seen_upstream_is_lost_whatever_may_be_omitted(format):
    judged = Judged(
        {"ehr": without(), "gap": b"", "lab": without("CTP-002", format=format)}, lab={"may_omit": "pronouns"}
    )

    assert judged.of("CTP-002", "A-008") == PATIENT_LOST
    assert {
        (finding.checkpoint, finding.after) for finding in judged.divergence.findings if finding.case_id == "CTP-002"
    } >= {("lab", "ehr")}


def test_nobody_is_blamed_for_a_patient_who_was_seen_nowhere_or_for_an_empty_or_incomplete_export():
    lacks_a_page = json.loads(without("CTP-002", format="fhir"))
    lacks_a_page |= {"type": "searchset", "link": [{"relation": "next", "url": "urn:page:2"}]}

    assert Judged({"a": without("CTP-002"), "b": without("CTP-002")}).of("CTP-002", "A-008") == MISSING
    assert Judged({"a": without(), "b": b""}).of("CTP-002", "A-008") == MISSING
    assert Judged({"a": without(), "b": json.dumps(lacks_a_page).encode()}).of("CTP-002", "A-008")[0] == "indeterminate"


def test_a_case_with_no_order_is_lost_only_from_a_feed_that_has_such_patients():
    no_orders = ("CTP-001", "CTP-007", "CTP-009", "CTP-010")

    assert Judged({"a": without(), "b": without(*no_orders)}).of("CTP-001", "A-008") == MISSING
    assert Judged({"a": without(), "b": without("CTP-001")}).of("CTP-001", "A-008") == PATIENT_LOST
    assert (
        Judged({"a": without(), "b": without(*no_orders, stages=("patients",))}).of("CTP-001", "A-008") == PATIENT_LOST
    )
    excusing = {"may_omit": "patients_without_orders"}
    assert Judged({"a": without(), "b": without("CTP-001")}, b=excusing).of("CTP-001", "A-008") == ALLOWED


def test_an_order_feed_does_not_make_up_for_a_registration_that_was_lost():
    registrations = without(stages=("patients",))

    lost = Judged({"a": registrations, "b": without("CTP-012", stages=("patients",)) + without()})
    controls = export("hl7v2", chart("CTP-013"), chart("CTP-014"), stages=("patients",))

    assert (lost.of("CTP-012", "A-008"), lost.result("CTP-012", "A-008").feeds) == (PATIENT_LOST, ("ADT",))
    assert Judged({"a": registrations, "b": controls + without()}).of("CTP-012", "A-008") == PATIENT_LOST
    assert Judged({"a": changed(registrations, "A04", "A08"), "b": without()}).of("CTP-012", "A-008") == PASS


@pytest.mark.parametrize("format", ["hl7v2", "fhir", "csv"])
def test_an_order_is_lost_unless_it_may_be_there_under_a_local_code(format):
    lacking, renamed = chart("CTP-005"), chart("CTP-005")
    del lacking.orders[1]
    renamed.orders[1].order_id, renamed.orders[1].test = "77", "4711"

    def judged(made):
        here = export(format, made, chart("CTP-002"), stages=("orders",))
        return Judged({"a": without(), "b": here}, b={"may_omit": [SPCU, "lab_result"]})

    assert judged(lacking).of("CTP-005", "A-026", item="order-2") == ORDER_LOST
    assert judged(renamed).of("CTP-005", "A-026", item="order-2") == MISSING


ORDERED = export("hl7v2", chart("CTP-006"), stages=("orders",))


def replaced_by(number):
    again = changed(ORDERED, "2027010109", "2027010116").replace(b"ORDER-CSYN-006-A", number)
    again = again.replace(b"OBR^1", b"OBR^2").replace(b"OBR|1", b"OBR|2")
    return again.replace(b"ORC|NW", b"ORC|RP|ORDER-CSYN-006-A\rOBR|1|||CS-ORGAN\rORC|RO", 1)


def later(*segments, hour=15, kind="OML^O21"):
    return message(pid("CSYN-CTP-006", ""), *segments, kind=kind, time=f"20270101{hour}0000").encode()


@pytest.mark.parametrize(
    ("following", "expected"),
    [
        *((later(f"ORC|{code}|ORDER-CSYN-006-A"), CANCELLED) for code in ("CA", "OC", "CR", "DC", "OD")),
        (later("ORC|SC|ORDER-CSYN-006-A|||CA"), CANCELLED),
        (later("MSA|AA|1", "ORC|UA|ORDER-CSYN-006-A", kind="ORL^O22"), CANCELLED),
        (later("ORC|CA||991", "OBR|1||991|CS-ORGAN"), CANCELLED),
        (later("ORC|CA|991", "OBR|1|991||CS-ORGAN"), PASS),
        (later("ORC|CA|ORDER-CSYN-006-A") + later("ORC|SC|ORDER-CSYN-006-A", "OBR|1|||CS-ORGAN", hour=16), CANCELLED),
        (message("ORC|CA|ORDER-CSYN-006-A", kind="OML^O21", time="20270101150000").encode(), CANCELLED),
        (message("MSA|AA|1", "ORC|UA|ORDER-CSYN-006-A", kind="ORL^O22", time="20270101150000").encode(), CANCELLED),
        (later("ORC|OK|ORDER-CSYN-006-A", "OBR|1|||CS-ORGAN", kind="ORL^O22"), PASS),
        (later("ORC|SC|ORDER-CSYN-006-A|||HD"), PENDING),
        (later("ORC|CA|991", "OBR|1|991||OTHER-TEST"), PASS),
        (later("ORC|CA|991"), AMBIGUOUS),
        (replaced_by(b"ORDER-CSYN-006-A"), PASS),
        (replaced_by(b"991"), PASS),
        (later("ORC|SC|ORDER-CSYN-006-A|||IP"), PASS),
        (later("ORC|HD|ORDER-CSYN-006-A"), PENDING),
        (
            later("ORC|CA|ORDER-CSYN-006-A") + changed(changed(ORDERED, "2027010109", "2027010116"), "ORDER-CSYN", "9"),
            PASS,
        ),
    ],
    ids=range(21),
)
def test_a_cancelled_order_fails_unless_it_is_placed_again(following, expected):
    assert Judged({"lab": ORDERED + following}).of("CTP-006", "A-016") == expected


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"status": "completed"}, PASS),
        ({"status": "revoked"}, CANCELLED),
        ({"doNotPerform": True}, CANCELLED),
        ({"status": "on-hold"}, PENDING),
        ({"status": "entered-in-error"}, MISSING),
    ],
)
def test_a_service_request_must_stand_or_have_another_beside_it(change, expected):
    whole = json.loads(export("fhir", chart("CTP-006"), stages=("orders",)))
    order = whole["entry"][-1]["resource"]
    anew = {"resource": order | {"id": "new", "identifier": [{"value": "991"}]}}
    order |= change

    assert Judged({"ehr": json.dumps(whole).encode()}).of("CTP-006", "A-016") == expected
    whole["entry"].insert(0, anew)
    assert Judged({"ehr": json.dumps(whole).encode()}).of("CTP-006", "A-016") == PASS


@pytest.mark.parametrize("heading", ["Order status", "Status"])
@pytest.mark.parametrize(("status", "expected"), [("Canceled", CANCELLED), ("Sent", PASS)])
def test_a_table_of_orders_can_say_that_one_is_cancelled(heading, status, expected):
    table = f"MRN,Test,SPCU,{heading}\nCSYN-CTP-006,CS-ORGAN,male-typical,{status}\n"

    assert Judged({"lab": table.encode()}).of("CTP-006", "A-016") == expected


def test_all_that_a_lost_patient_had_is_one_headline(site):
    site.give("interface", {"orders.hl7": without("CTP-002", "CTP-012")})
    site.give("lis_return", {"results.hl7": emitted()["results.hl7"]})

    assert len(group_findings(site.payload())) == 1
    assert "CTP-002, CTP-012: the patient did not arrive, first seen at interface" in site.run().out
    assert "too early" in site.built("findings.html").read_text(encoding="utf-8")


def test_a_patient_who_arrives_in_a_later_build_is_fixed_though_some_of_their_values_may_be_omitted(site):
    site.give("interface", {"orders.hl7": without("CTP-002")})
    site.add_build("b2")
    site.run(), site.run(build="b2")

    assert {change.story for change in api.diff(site.pathway, "b1", "b2").delta.findings} == {"fixed"}


def test_one_receiver_or_channel_does_not_make_up_for_another_and_neither_is_named():
    thin, whole = message(pid(), time="20270101080000"), sent(9)

    def channel(name, written):
        return mirth(connector(1, encoded=written)).replace("<message>", f"<message><channelId>{name}</channelId>")

    for log in (to("QXMARKER", thin) + to("ARCHIVE", whole), channel("QXMARKER", thin) + channel("ARCHIVE", whole)):
        result = Judged({"ehr": log.encode()}).result("CTP-002", "A-008")
        assert result.reason == "value_dropped" and " route " in result.feeds[0]
        assert "QXMARKER" not in read(log).model_dump_json()
    assert outcome(to("LIS", thin) + to("lis^1.2.3^ISO", whole)) == PASS


def test_orders_may_be_shared_out_among_receivers_but_a_receiver_of_most_is_owed_all():
    def orders(receiver, *case_ids):
        return changed(export("hl7v2", *map(chart, case_ids), stages=("orders",)), "STAGING||", f"STAGING|{receiver}|")

    shared_out = orders("A", "CTP-002") + orders("B", "CTP-003")
    to_all = orders("A", "CTP-002", "CTP-003", "CTP-004")
    copied = to_all + orders("B", "CTP-003", "CTP-004")

    assert Judged({"ehr": without(), "engine": shared_out}).of("CTP-002", "A-016") == PASS
    assert Judged({"ehr": without(), "engine": to_all + orders("B", "CTP-003")}).of("CTP-002", "A-016") == PASS
    assert Judged({"ehr": without(), "engine": copied}).of("CTP-002", "A-016") == ORDER_LOST


def test_a_number_with_a_decimal_comma_is_no_text():
    results = export("hl7v2")
    with_commas = re.sub(rb"(OBX\|[0-9]+\|NM\|(?:[^|]*\|){2})([0-9]+)(?:\.([0-9]+))?", rb"\1\2,\g<3>0", results)

    assert with_commas != results
    assert not Judged({"ehr": with_commas}).failures
