"""What an outcome rests on: the boundary that is blamed, the places that are cited and the values that are shown."""

import json

import pytest

from hospital import DROPPED, PASS, Judged, changed, chart, export
from reading import HE, SHE, bundle, concept, message, observation, patient, pid

RESULT = export("hl7v2", chart("CTP-002"))
DATED = export("hl7v2", chart("CTP-009"))
UNDATED = changed(DATED, "20240315", "")
LACKS_A_PAGE = json.dumps(bundle(type="searchset", link=[{"relation": "next", "url": "urn:page:2"}])).encode()


def update(*segments, **header):
    return message(pid(), *segments, **header).encode()


def answer(code):
    return f"GSP|1|S||90778-2|{code}"


def pointers(result):
    return [source.source_pointer for source in result.trace.sources]


def detail_of(judged, result):
    about = (result.case_id, result.checkpoint, result.concept, result.item, result.reason)
    [found] = [d for d in judged.details if (d.case_id, d.checkpoint, d.concept, d.item, d.reason) == about]
    return found


@pytest.mark.parametrize(
    ("exports", "may_omit", "expected"),
    [
        ([DATED, UNDATED, UNDATED], "name_to_use.period", ("fail", "period_lost")),
        ([DATED, UNDATED, UNDATED], "pronouns", ("fail", "period_lost")),
        ([UNDATED, DATED, UNDATED], "name_to_use.period", ("fail", "period_lost")),
        ([b"", UNDATED, UNDATED], "name_to_use.period", ("indeterminate", "not_received")),
        (
            [b"MRN,Name to use\nCSYN-CTP-009,CSYN-ZO\xc3\x8b\n", UNDATED, UNDATED],
            "name_to_use.period",
            ("indeterminate", "not_received"),
        ),
    ],
    ids=["withheld", "lost", "received", "never seen", "never exported"],
)
def test_a_facet_is_not_received_only_if_no_system_was_seen_to_have_it(exports, may_omit, expected):
    judged = Judged(dict(zip("abc", exports, strict=True)), b={"may_omit": may_omit})

    assert judged.of("CTP-009", "A-015") == expected


def test_a_facet_that_was_not_received_leaves_the_rules_about_other_facets_to_pass():
    judged = Judged({"a": UNDATED, "b": UNDATED}, a={"may_omit": "name_to_use.period"})

    assert judged.of("CTP-009", "A-015") == ("indeterminate", "not_received")
    assert judged.of("CTP-009", "A-007") == PASS


def test_a_missing_column_leaves_the_rules_about_other_facets_to_pass():
    judged = Judged({"lis": b"MRN,Test,Value,Unit\nCSYN-CTP-012,CS-BYSEX,47,mg/dL\n"})

    assert judged.of("CTP-012", "A-026") == PASS
    assert judged.of("CTP-012", "A-027") == judged.of("CTP-012", "A-030") == ("indeterminate", "not_exported")


def test_an_empty_cell_in_a_facets_own_column_is_a_loss():
    table = "MRN,Name to use,Name to use start\nCSYN-CTP-009,CSYN-ZO\u00cb,{}\n"

    outcomes = [Judged({"ehr": table.format(day).encode()}).of("CTP-009", "A-015") for day in ("2024-03-15", "")]

    assert outcomes == [PASS, ("fail", "period_lost")]


def test_a_value_that_the_boundary_before_dropped_is_still_a_failure():
    assert Judged({"a": update(SHE), "b": update(), "c": update()}).of("CTP-002", "A-008") == DROPPED


@pytest.mark.parametrize(("code", "expected"), [("LA29519-8", PASS), ("LA29518-0", ("fail", "value_changed"))])
def test_an_answer_is_judged_even_if_its_patient_resource_was_not_exported(code, expected):
    alone = observation(None, "Patient/CSYN-CTP-002", "90778-2", valueCodeableConcept=concept(code))

    judged = Judged({"ehr": json.dumps(alone).encode()})

    assert judged.of("CTP-002", "A-008") == expected
    assert judged.of("CTP-002", "A-010") == ("indeterminate", "missing_evidence")


def test_an_export_that_lacks_a_page_confirms_no_absence_but_still_shows_a_disclosure():
    partial = bundle(patient(), type="searchset", link=[{"relation": "next", "url": "urn:page:2"}])

    def outcome(subject):
        return Judged({"ehr": json.dumps(partial).encode()}, ehr={"must_not_carry": subject}).of("CTP-002", "A-031")

    assert outcome("pronouns") == ("indeterminate", "incomplete_export")
    assert outcome("name_to_use") == ("fail", "disclosed")


@pytest.mark.parametrize(
    ("old", "new", "rule_id", "reason"),
    [
        ("CSYN-BASIL", "CSYN-ALDER", "A-001", "wrong_patient"),
        ("^MR|", "^MR~CSYN-CTP-003|", "A-001", "records_merged"),
        ("ORDER-CSYN-002-A", "ORDER-CSYN-003-A", "A-025", "wrong_patient"),
        ("|43|", '|""|', "A-026", "value_cleared"),
    ],
)
def test_a_mix_up_or_a_cleared_result_stands_though_part_of_the_export_is_missing(old, new, rule_id, reason):
    assert Judged({"ehr": (changed(RESULT, old, new), LACKS_A_PAGE)}).of("CTP-002", rule_id) == ("fail", reason)


@pytest.mark.parametrize(
    ("rule_id", "old", "first", "respelt", "other"),
    [
        ("A-005", "CSYN-BRIAR", "BRI", "bri", "BREE"),
        ("A-008", "LA29519-8", "UNK", "ASKU", "asked-declined"),
        ("A-010", "446141000124107", "transgender-female", "407376001", "407377005"),
        ("A-010", "gender^SCT", "gender^LOCAL", "gender^local", "gender^OTHER"),
        ("A-019", "CS-HORMONE^Invented hormone therapy note^L", "4711", "4711^Note", "4712"),
        ("A-025", "SPEC-CSYN-002-A", "SPEC-CSYN-003-A", "SPEC-CSYN-003-A^LAB", "SPEC-CSYN-004-A"),
        ("A-026", "|43|", "|50|", "|50.00|", "|51|"),
        ("A-026", "|43|", "|>50|", "|> 50|", "|>51|"),
        ("A-026", "NM|CS-ALPHA", "NM|4711", "NM|4711^Alpha", "NM|4712"),
        ("A-026", "U/L^^UCUM", "mg/dL", "mg/dL^^UCUM", "ng/mL"),
        ("A-027", "32.0-54.0", "1-2", "1.0-2.0", "1-3"),
        ("A-027", "32.0-54.0", "1-2", "1 to 2", "0-2"),
        ("A-027", "32.0-54.0", "32-54 mg/dL", "32.0-54.0 mg/dl", "32-54 ng/mL"),
        ("A-028", "54.0|N|", "54.0|H|", "54.0|High|", "54.0|L|"),
    ],
)
def test_the_same_wrong_value_in_another_spelling_is_the_same_failure_and_another_is_not(
    rule_id, old, first, respelt, other
):
    def failure(new):
        return Judged({"ehr": changed(RESULT, old, new)}).result("CTP-002", rule_id).failure_sha256

    assert failure(first) == failure(respelt) != failure(other)


def test_of_several_faults_the_most_telling_is_the_reason():
    untyped, legal = changed(RESULT, "BRIAR^^^^^N", "BRIAR"), changed(RESULT, "CSYN-BRIAR", "CSYN-BASIL")
    cleared = changed(RESULT, "CSYN-BRIAR", '""')

    assert Judged({"ehr": untyped + cleared}).of("CTP-002", "A-005") == ("fail", "value_cleared")
    assert Judged({"ehr": legal + changed(RESULT, "CSYN-BRIAR", "CSYN-CEDAR")}).of("CTP-002", "A-005") == (
        "fail",
        "wrong_patient",
    )
    assert Judged({"ehr": cleared + legal}).of("CTP-002", "A-005") == ("fail", "legal_name_shown")


def test_a_results_hashes_tell_values_apart():
    judged, wrong = Judged({"ehr": update(SHE) + DATED}), Judged({"ehr": update(HE)}).result("CTP-002", "A-008")
    right, name = judged.result("CTP-002", "A-008"), judged.result("CTP-002", "A-005")

    assert right.observed_sha256s == (right.expected_sha256,) == (wrong.expected_sha256,) != wrong.observed_sha256s
    assert right.expected_sha256 != name.expected_sha256


def test_a_failure_cites_only_the_wrong_values_and_a_pass_every_feed():
    wrong = Judged({"ehr": update(SHE) + update(HE)}).result("CTP-002", "A-008")
    right = Judged({"ehr": update(SHE) + update(SHE, kind="ADT^A04") + RESULT}).result("CTP-002", "A-008")

    assert pointers(wrong) == ["message[2]/GSP[1]-5"]
    assert {"message[1]/GSP[1]-5", "message[3]/GSP[2]-5"} <= set(pointers(right))


def test_a_failure_lists_five_values_and_counts_them_all():
    judged = Judged({"ehr": b"".join(update(answer(f"LOCAL{number}")) for number in range(7)) + RESULT})
    result = judged.result("CTP-002", "A-008")
    detail = detail_of(judged, result)

    assert len(result.observed_sha256s) == len(result.trace.sources) == len(detail.seen) == 5
    assert (detail.sightings_affected, detail.sightings_judged) == (7, 8)


def test_a_detail_shows_the_wrong_value_and_its_place_and_only_a_failure_or_a_gap_has_one():
    judged = Judged({"ehr": update(HE)})
    [seen] = detail_of(judged, judged.result("CTP-002", "A-008")).seen
    [lacking] = detail_of(judged, judged.result("CTP-002", "A-010")).seen

    assert (seen.value.value, seen.carrier, seen.evidence.source_pointer) == ("he/him", "GSP-5", "message[1]/GSP[1]-5")
    assert (lacking.value, lacking.evidence.source_pointer) == (None, "message[1]")
    assert {detail.reason for detail in judged.details} == {"value_changed", "value_dropped", "missing_evidence"}


@pytest.mark.parametrize(
    ("content", "settings", "rule_id", "cited", "shown"),
    [
        (RESULT, {"must_not_carry": "pronouns"}, "A-031", "message[1]/GSP[2]-5", "she/her"),
        (RESULT, {"must_not_carry": "patient"}, "A-003", "message[1]", None),
        (changed(RESULT, "CSYN-BASIL", "CSYN-ALDER"), {}, "A-001", "message[1]/PID[1]-5[1]", "CSYN-ALDER"),
        (changed(RESULT, "^MR|", "^MR~CSYN-CTP-003|"), {}, "A-001", "message[1]", None),
        (changed(RESULT, "ORDER-CSYN-002-A", "ORDER-CSYN-003-A"), {}, "A-025", "message[1]", None),
        (changed(RESULT, "|||F", "|||"), {}, "A-026", "message[1]/OBX[1]-5", "43"),
        (changed(RESULT, "|||F", "|||P"), {}, "A-026", "message[1]/OBX[1]-5", "43"),
        (changed(RESULT, "32.0-54.0", "see note"), {}, "A-027", "message[1]/OBX[1]-5", "43"),
        ((update(SHE), update(HE)), {"sightings": "latest"}, "A-008", "message[1]/GSP[1]-5", "she/her"),
        (b"MRN,Sex\nCSYN-CTP-002,M\n", {}, "A-008", "row[2]", None),
    ],
    ids=["disclosed", "patient", "name", "merged", "order", "no status", "preliminary", "range", "tied", "no column"],
)
def test_a_failure_or_a_gap_shows_the_record_that_it_rests_on(content, settings, rule_id, cited, shown):
    judged = Judged({"ehr": content}, ehr=settings)
    result = judged.result("CTP-002", rule_id)
    detail = detail_of(judged, result)

    assert shown in [seen.value and seen.value.value for seen in detail.seen]
    assert cited in pointers(result)
    assert detail.sightings_affected >= 1


def test_a_confirmed_absence_cites_the_record_that_was_searched():
    assert pointers(Judged({"ehr": update()}, ehr={"must_not_carry": "pronouns"}).result("CTP-002", "A-031")) == [
        "message[1]"
    ]


def test_a_local_word_for_declined_is_given_a_row_that_binds_it_to_that_status():
    judged = Judged({"ehr": message(pid("CSYN-CTP-007"), answer("DEC")).encode()})

    row = detail_of(judged, judged.result("CTP-007", "A-008")).suggested_row

    assert (row.source.token, row.target.value) == ("DEC", "declined")


def test_a_patient_without_orders_is_missing_unless_the_boundary_excuses_them():
    assert Judged({"lis": RESULT}).of("CTP-001", "A-008") == ("indeterminate", "missing_evidence")


def test_a_sighted_order_in_a_table_without_the_column_is_not_exported_and_cites_its_row():
    table = b"MRN,Test,Value\nCSYN-CTP-005,CS-BETA,7\nCSYN-CTP-005,CS-ALPHA,63\n"

    result = Judged({"lis": table}).result("CTP-005", "A-016")

    assert (result.status, result.reason, pointers(result)) == ("indeterminate", "not_exported", ["row[3]"])


def test_an_order_that_was_never_sighted_cites_the_patients_records():
    assert pointers(Judged({"lis": update()}).result("CTP-002", "A-026")) == ["message[1]"]


def test_a_value_that_was_seen_without_a_facet_is_lost_beyond_a_boundary_that_may_omit_it():
    nameless = message(pid("CSYN-CTP-009", "")).encode()

    judged = Judged({"a": UNDATED, "b": nameless, "c": nameless}, b={"may_omit": "name_to_use"})

    assert judged.of("CTP-009", "A-005") == DROPPED


def test_a_detail_counts_the_sightings_of_every_feed():
    judged = Judged(
        {
            "ehr": update(SHE)
            + update(HE, kind="ADT^A04", time="20270101130000")
            + RESULT
            + changed(RESULT, "ORU^R01", "OML^O21")
        }
    )

    detail = detail_of(judged, judged.result("CTP-002", "A-008"))

    assert (detail.sightings_affected, detail.sightings_judged) == (1, 4)


def test_what_was_seen_in_an_incomplete_export_is_still_cited():
    result = Judged({"ehr": (update(SHE), LACKS_A_PAGE)}).result("CTP-002", "A-008")

    assert (result.reason, pointers(result)) == ("incomplete_export", ["message[1]/GSP[1]-5"])


def test_a_result_under_the_wrong_order_stands_in_an_incomplete_export_and_is_counted():
    table = b"MRN,Order,Analyte,Value\nCSYN-CTP-005,ORDER-CSYN-005-A,CS-BETA,7\n"

    judged = Judged({"lis": (table, LACKS_A_PAGE)})

    result = judged.result("CTP-005", "A-025", item="order-2")
    assert (result.reason, detail_of(judged, result).sightings_affected) == ("wrong_order", 1)


def test_a_facet_that_was_wrong_is_still_lost_beyond_a_boundary_that_may_omit_it():
    exports = {"a": changed(DATED, "20240315", "20240316"), "b": UNDATED, "c": UNDATED}

    judged = Judged(exports, b={"may_omit": "name_to_use.period"})

    assert judged.of("CTP-009", "A-015", "a") == ("fail", "period_changed")
    assert judged.of("CTP-009", "A-015") == ("fail", "period_lost")


@pytest.mark.parametrize("first", [[SHE], []])
def test_a_value_cannot_be_lost_beyond_a_boundary_that_must_not_carry_it(first):
    exports = {"a": update(*first), "b": update(), "c": update(), "d": update()}
    forbidding = {"must_not_carry": "pronouns"}

    judged = Judged(exports, a={"may_omit": "pronouns"}, b=forbidding, c=forbidding)

    assert judged.of("CTP-002", "A-008") == ("indeterminate", "not_received")


@pytest.mark.parametrize(("beside", "reason"), [(b"", "missing_evidence"), (b"Test,Value\n", "not_exported")])
def test_a_result_is_not_exported_only_if_a_table_could_have_held_it(beside, reason):
    table = b"MRN,Pronouns\nCSYN-CTP-002,she/her\n" if beside else b""

    assert Judged({"lis": (update(), table)}).of("CTP-002", "A-026") == ("indeterminate", reason)


def test_an_order_in_a_message_is_not_called_unexported_because_of_a_table_beside_it():
    order = changed(RESULT.partition(b"OBX|1")[0], "ORU^R01", "OML^O21")

    judged = Judged({"lis": (order, b"MRN,Pronouns\nCSYN-CTP-002,she/her\n")})

    assert judged.of("CTP-002", "A-026") == ("indeterminate", "missing_evidence")


def test_a_record_with_all_of_anothers_names_is_one_finding():
    other = export("hl7v2", chart("CTP-003"))
    names = [content.split(b"|")[22].decode() for content in (RESULT, other)]

    judged = Judged({"ehr": changed(RESULT, *names)})

    failed = [result for result in judged.results if result.status == "fail"]
    assert {(result.case_id, result.reason) for result in failed} == {("CTP-002", "wrong_patient")}
    assert len({result.failure_sha256 for result in failed}) == 1
    assert [value.value.use for value in detail_of(judged, failed[0]).seen] == ["usual"]


def test_a_local_code_is_given_a_row_even_if_another_wrong_value_is_seen_beside_it():
    for contents in ([answer("P1"), answer("XX^^LN")], [answer("XX^^LN"), answer("P1")]):
        judged = Judged({"ehr": b"".join(map(update, contents))})

        assert detail_of(judged, judged.result("CTP-002", "A-008")).suggested_row.target.value == "she/her"


def test_the_order_of_two_wrong_values_does_not_change_what_is_shown():
    def shown(*codes):
        judged = Judged({"ehr": b"".join(update(answer(code)) for code in codes)})
        return [value.value for value in detail_of(judged, judged.result("CTP-002", "A-008")).seen]

    assert shown("LA29518-0", "LA29520-6") == shown("LA29520-6", "LA29518-0")
