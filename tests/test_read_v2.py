"""What HL7 v2 messages and engine exports say."""

from datetime import datetime

import pytest

from contextsafe.contracts.readings import UnreadRange
from contextsafe.contracts.text import to_day
from contextsafe.importers.gate import Gate, Roster
from contextsafe.importers.ranges import read_ranges
from reading import FAMILY, HE, OURS, SHE, codes, connector, message, mirth, pid, read, refused, tokens


def named(given):
    return pid(name=f"{FAMILY}^{given}^^^^^N")


def result(value="43", kind="NM", range="32-54"):
    obx = f"OBX|1|{kind}|CS-ALPHA||{value}|U/L|{range}|N|||F"
    (token,) = tokens(read(message(pid(), "OBR|1|||CS-ALPHA", obx, kind="ORU^R01")), "lab_result")
    return token


@pytest.mark.parametrize(
    ("written", "given"),
    [("A\\T\\B", "A&B"), ("A\\F\\\\S\\\\R\\B", "A|^~B"), ("A\\E\\T\\E\\", "A\\T\\"), ("Zo\\XC3AB\\", "Zoë")],
)
def test_escapes_are_undone_once(written, given):
    assert codes(read(message(named(written))), "name_to_use") == [given]


@pytest.mark.parametrize(
    ("charset", "encoding"),
    [("8859/2", "iso8859-2"), ("UNICODE UTF-8", "utf-8"), ("", "utf-8"), ("8859/2", "utf-8-sig"), ("8859/2", "utf-16")],
)
def test_text_is_decoded_as_declared_unless_an_editor_has_marked_its_own_encoding(charset, encoding):
    assert codes(read(message(named("Łucja"), charset=charset).encode(encoding)), "name_to_use") == ["Łucja"]


@pytest.mark.parametrize("person", ["NK1|1|DOE", "GT1|1", "IN1|1\rIN2|1"])
def test_another_persons_gsp_is_never_the_patients(person):
    assert codes(read(message(pid(), person, HE, "PV1|1", SHE)), "pronouns") == ["LA29519-8"]


def test_two_double_quotes_clear_a_value():
    reading = read(message(pid(name='""', sex='""'), 'GSP|""'))

    cleared = {token.concept for token in reading.sightings[0].content.values if token.state == "cleared"}
    assert cleared == {"name_to_use", "recorded_sex_or_gender", "gender_identity", "pronouns"}


@pytest.mark.parametrize(
    ("place", "segments"),
    [
        ("ZPD-2", [pid(name=FAMILY), "ZPD|1|Bri"]),
        ("ZPD-2.3", [pid(name=FAMILY), "ZPD|1|a^b^Bri"]),
        ("PID-9", [pid(name=FAMILY) + "|DOE^Bri"]),
        ("PID-5:P", [pid(name=f"{FAMILY}^Bri^^^^^P")]),
        ("OBX:CALLED", [pid(name=FAMILY), "OBX|1|XPN|CALLED||DOE^Bri||||||F"]),
    ],
)
def test_a_sites_own_place_is_read_only_when_named(place, segments):
    assert codes(read(message(*segments), fields={"name_to_use": place}), "name_to_use") == ["Bri"]
    assert codes(read(message(*segments)), "name_to_use") == []


def test_the_identifier_may_be_in_a_component_of_a_sites_own_field():
    assert read(message(pid("1"), f"ZID|x^{OURS}"), fields={"patient_id": "ZID-1.2"}).case_ids == {"CTP-002"}


def test_messages_without_a_patient_of_other_types_or_too_old_are_only_counted():
    log = message("MSA|AA", kind="ACK") + message(pid(), kind="SIU^S12") + message(pid(), HE, time="20261231")

    reading = read(log + message(pid(), SHE), message_types=["ADT"], since=datetime(2027, 1, 1))

    assert reading.counts == {"records": 1, "without_patient": 1, "other_message_types": 1, "before_since": 1}
    assert codes(reading, "pronouns") == ["LA29519-8"]


def test_a_log_line_that_quotes_a_segment_is_no_part_of_the_message():
    log = message(pid(), f"2027-01-01 12:00:00 WARN dropped {SHE}", "PV1|1")

    assert codes(read(log), "pronouns") == []


def test_a_log_line_after_an_empty_segment_is_no_part_of_it():
    assert codes(read(message(pid(), "OBX", "DEBUG done | 3 ms", SHE)), "pronouns") == ["LA29519-8"]


def test_a_line_break_inside_a_field_does_not_lose_the_rest_of_the_segment():
    assert result(value="4\n3").ranges[0].high == "54"


@pytest.mark.parametrize(
    ("kind", "value", "number"),
    [("NM", "-0.50", "-0.50"), ("SN", "^182", "182"), ("SN", "<^5", "<5"), ("SN", "=^5", "5"), ("ST", ">= 9", ">=9")],
)
def test_a_number_is_taken_as_written(kind, value, number):
    assert result(value, kind).written == number


@pytest.mark.parametrize(
    ("kind", "value"),
    [("SN", "^1^:^128"), ("SN", "^1^^5"), ("NM", "10^3"), ("NM", "60~120"), ("CWE", "10828004"), ("ED", "^AP^^x")],
)
def test_what_is_not_one_number_is_marked_unreadable(kind, value):
    token = result(value, kind)

    assert (token.written, token.unreadable) == (None, ("value",))


def test_a_range_that_cannot_be_read_is_not_taken_as_absent():
    assert result(range="see note").unreadable == ("range",)
    assert result(range="").unreadable is None


@pytest.mark.parametrize(
    ("written", "bounds"),
    [
        ("3.5-5.0", [("3.5", "5.0")]),
        ("13 to 18", [("13", "18")]),
        ("70_105", [("70", "105")]),
        ("<10", [(None, "10")]),
        ("> OR = 60", [("60", None)]),
        ("-5--1", [("-5", "-1")]),
        ("(-2 \u2013 +2)", [("-2", "+2")]),
        ("0-4.0 ng/ml", [("0", "4.0")]),
        ("80-100 fL", [("80", "100")]),
        (">5 and <10", [("5", "10")]),
        ("F: 32-54; M: 41-63", [("32", "54"), ("41", "63")]),
    ],
)
def test_ranges_are_read_as_laboratories_write_them(written, bounds):
    assert [(each.low, each.high) for each in read_ranges(written)] == bounds


def test_a_range_keeps_its_inclusivity_and_whose_it_is():
    assert [read_ranges(each)[0].low_inclusive for each in (">=5", ">5", "5-6")] == [True, False, None]
    assert [each.range_for for each in read_ranges("41-63 (M), 32-54 (female)")] == ["M", "F"]


@pytest.mark.parametrize("written", ["5-3", "1-2-3", "150,000-400,000", "1.2.3-4", "3-5 if fasting", "<1:40", "5", "-"])
def test_a_range_is_never_guessed(written):
    assert isinstance(read_ranges(written), UnreadRange)


@pytest.mark.parametrize(
    ("typed", "day"),
    [
        ("20220715090000-0500", "2022-07-15"),
        ("202207", "2022-07"),
        ("2022-07-15T09:00:00Z", "2022-07-15"),
        ("7/15/2022", "2022-07-15"),
        ("05.07.2022", "2022-07-05"),
        ("5-Jul-2022", "2022-07-05"),
        ("July 5, 2022", "2022-07-05"),
        ("46023", None),
        ("2022 or so", None),
        ("20221345", None),
    ],
)
def test_a_date_is_read_whole_or_not_at_all(typed, day):
    assert to_day(typed) == day


A, B = "ORDER-CSYN-002-A", "ORDER-CSYN-003-A"
ONE, TWO = "OBX|1|NM|T||1||||||F", "OBX|1|NM|T||2||||||F"
VOLUME = "OBX|1|NM|VOLUME||9||||||F"


@pytest.mark.parametrize(
    ("kind", "segments"),
    [
        ("ORU^R01", [f"ORC|RE|{A}", "OBR|1|||T", ONE, "SPM|1|||B", VOLUME, f"OBR|2|{B}||T", TWO]),
        ("ORU^R01", [f"OBR|1|{A}||T", "SPM|1|||B", ONE, f"ORC|RE|{B}", "OBR|2|||T", "SPM|1|||B", TWO]),
        ("OUL^R21", [f"ORC|RE|{A}", "OBR|1|||T", ONE, f"ORC|RE|{B}", "OBR|2|||T", TWO]),
        ("OUL^R22", ["SPM|1", VOLUME, "OBR|1|||T", f"ORC|RE|{A}", ONE, "SPM|2", VOLUME, f"OBR|2|{B}||T", TWO]),
        ("OUL^R24", ["OBR|1|||T", f"ORC|RE|{A}", "SPM|1", ONE, "OBR|2|||T", f"ORC|RE|{B}", "SPM|2", TWO]),
    ],
)
def test_each_result_belongs_to_its_order_in_any_layout(kind, segments):
    statements = [each.content for each in read(message(pid(), *segments, kind=kind)).sightings]

    assert [(each.order.ids, [t.written for t in each.values]) for each in statements if each.order] == [
        ((A,), ["1"]),
        ((B,), ["2"]),
    ]


def test_a_null_is_no_order_number_even_where_any_number_is_kept():
    gate = Gate(Roster.of([], {}).model_copy(update={"known_ids": None}), skip_others=False)

    assert gate.kept_ids(['""', "", "7"]) == ("7",)


def test_an_spcu_governs_the_order_that_it_points_at():
    reading = read(message(pid(), "GSC|1|S||male-typical^^SPCU||OBR^2", f"OBR|7|{A}||T", f"OBR|1|{B}||T"))

    governed = [e.content.order.ids for e in reading.sightings if e.content.order and e.content.values]
    assert governed == [(B,)]


ENGINE = mirth(
    connector(0, "TRANSFORMED", raw=message(named("In")), encoded=message(named("Middle"))),
    connector(1, raw=message(named("Middle")), encoded=message(named("Out"))),
    connector(2, "ERROR", encoded=message(named("Unsent"))),
)


@pytest.mark.parametrize(
    ("choice", "given"),
    [
        (None, "Out"),
        ({"connector": 0}, "In"),
        ({"stage": "raw"}, "In"),
        ({"connector": 0, "stage": "encoded"}, "Middle"),
        ({"connector": "Connector 1"}, "Out"),
    ],
)
def test_one_engine_export_serves_as_either_side(choice, given):
    assert codes(read(ENGINE, mirth=choice), "name_to_use") == [given]


def test_the_engines_xml_stages_are_read():
    transformed = (
        "<HL7Message><MSH><MSH.1>|</MSH.1><MSH.2>^~\\&amp;</MSH.2><MSH.9><MSH.9.1>ADT</MSH.9.1></MSH.9></MSH><PID>"
        f"<PID.3><PID.3.1>{OURS}</PID.3.1></PID.3><PID.5><PID.5.1>{FAMILY}</PID.5.1><PID.5.2>A|B</PID.5.2><PID.5.7>N</PID.5.7></PID.5>"
        "</PID></HL7Message>"
    )
    sent = f"<tcpProperties><template>{message(named('Sent')).replace('&', '&amp;')}</template></tcpProperties>"
    export = mirth(connector(1, transformed=transformed, sent=sent))

    assert codes(read(export, mirth={"stage": "transformed"}), "name_to_use") == ["A|B"]
    assert codes(read(export, mirth={"stage": "sent"}), "name_to_use") == ["Sent"]


def test_mllp_bytes_left_in_an_engine_export_do_not_refuse_it():
    export = ENGINE.replace("<content>", "<content>&#xb;").replace("</content>", "&#x1c;</content>")

    assert codes(read(export), "name_to_use") == ["Out"]


def test_an_engine_export_that_cannot_be_used_says_why():
    assert "encrypted" in refused(mirth(connector(1, encrypted="true", encoded="c2VjcmV0"))).cause
    assert refused(ENGINE, mirth={"connector": 7}).code == "no_content"
    assert refused("<list><channel/></list>").code == "no_content"
    assert "not HL7 v2" in refused(mirth(connector(1, encoded="INSERT INTO results"))).cause
