"""Names, pronouns, identity, recorded sex and SPCU: what counts as current, and why a value fails."""

import json
from functools import cache

import pytest

from contextsafe.contracts.mapping import MappingProfile
from contextsafe.contracts.values import GenderIdentity, NameToUse, Period, Pronouns, RecordedSex
from hospital import ABSENT, ALLOWED, AMBIGUOUS, CLEARED, DISCLOSED, DROPPED, PASS, Judged, changed, chart, export
from reading import FAMILY, HE, SHE, bundle, concept, message, observation, pid
from support import pack

CHANGED = ("fail", "value_changed")
SPCU = "sex_parameter_for_clinical_use"
FEMALE = "446141000124107^Identifies as female gender^SCT"
NONBINARY = "33791000087105^Identifies as nonbinary gender^SCT"
DECLINED = "asked-declined^Asked but declined^DAR"
ENDED = "^^^^^^20200101"


@cache
def right(case_id, format="hl7v2"):
    return export(format, chart(case_id))


def at_one(content, own_pack=None, **settings):
    return Judged({"ehr": content}, own_pack=own_pack, ehr=settings)


def reasons(content, **settings):
    return {reason for _, _, reason in at_one(content, **settings).failures}


def named(case_id, *names):
    """A message with these names, each written as `GIVEN TYPE`."""
    written = "~".join("{}^{}^^^^^{}".format(FAMILY, *name.split(" ")) for name in names)
    return message(pid(f"CSYN-{case_id}", written), charset="UNICODE UTF-8").encode()


def declaring(case_id, **concepts):
    """The pack with one case, which declares these values instead of its own."""
    case = next(case for case in pack().cases if case.case_id == case_id)
    return pack().model_copy(
        update={"cases": (case.model_copy(update={"concepts": case.concepts.model_copy(update=concepts)}),)}
    )


@pytest.mark.parametrize(
    ("segments", "expected"),
    [
        ([SHE.replace("|S|", "|D|")], CLEARED),
        ([HE.replace("|S|", "|D|")], DROPPED),
        ([HE.replace("|S|", "|D|"), SHE], PASS),
        ([SHE.replace("|S|", "|D|"), SHE], PASS),
        (['GSP|1|S||90778-2|""', SHE], PASS),
        (["GSP|1|D||90778-2|UNK"], CLEARED),
    ],
)
def test_a_deletion_counts_if_it_may_be_of_our_value_and_nothing_replaces_it(segments, expected):
    assert at_one(message(pid(), *segments).encode()).of("CTP-002", "A-008") == expected


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ([f"{HE}|^20200101".replace("|S|", "|U|")], PASS),
        ([f"{SHE}|^20200101", f"{SHE}|20210101"], PASS),
        ([f"{SHE}|^20200101"], CLEARED),
        (["GSP|1|S||90778-2|NASK"], DROPPED),
    ],
    ids=["another value ends", "an earlier period ends", "ours ends", "never asked"],
)
def test_a_transfer_takes_our_value_away_only_by_saying_so(later, expected):
    assert (
        at_one((message(pid(), SHE) + message(pid(), *later, kind="ADT^A02")).encode()).of("CTP-002", "A-008")
        == expected
    )


@pytest.mark.parametrize(("context", "expected"), [("government-id", CLEARED), ("sex-assigned-at-birth", PASS)])
def test_a_recorded_sex_is_ended_only_in_its_own_context(context, expected):
    head = right("CTP-010").partition(b"GSR")[0].replace(b"A08", b"A02")
    ending = head + f"GSR|1|U||X^^HL70001|{context}^^L|passport^^L|||20100101^20200101\r".encode()

    assert at_one(right("CTP-010") + ending).of("CTP-010", "A-012", item="government-id") == expected


@pytest.mark.parametrize(
    ("answer", "expected"),
    [('""', "pass"), ("NASK", "pass"), ("UNK", "fail"), (DECLINED, "fail"), ("LA29519-8", "fail")],
)
def test_where_the_case_declares_no_value_only_an_answer_is_an_invention(answer, expected):
    content = message(pid("CSYN-CTP-008"), f"GSP|1|S||90778-2|{answer}").encode()

    assert at_one(content).of("CTP-008", "A-008") == (ABSENT if expected == "pass" else ("fail", "value_invented"))


@pytest.mark.parametrize(("answer", "expected"), [("NASK", ALLOWED), ('""', CLEARED), ("UNK", CHANGED)])
def test_a_value_that_may_be_omitted_may_be_sent_as_not_asked_but_not_be_cleared(answer, expected):
    content = message(pid(), f"GSP|1|S||90778-2|{answer}").encode()

    assert at_one(content, may_omit="pronouns").of("CTP-002", "A-008") == expected


@pytest.mark.parametrize(
    ("case_id", "names", "expected"),
    [
        ("CTP-002", ["csyn-briar N"], PASS),
        ("CTP-002", ["csyn-basil N"], ("fail", "legal_name_shown")),
        ("CTP-002", ["csyn-cedar N"], ("fail", "wrong_patient")),
        ("CTP-002", ["CSYN-CEDAR N"], ("fail", "wrong_patient")),
        ("CTP-002", [f"SOMEONE L{ENDED}"], DROPPED),
        ("CTP-009", ["CSYN-ZO\u00cb N^^^^^20240315", f"CSYN-INDIGO {ENDED}"], PASS),
        ("CTP-002", ["BRI N"], CHANGED),
        ("CTP-002", ["CSYN-BRIAR "], ("fail", "name_type_lost")),
        ("CTP-002", ["CSYN-BRIAR A"], ("fail", "name_type_lost")),
        ("CTP-002", ["CSYN-BRIAR L"], ("fail", "name_type_lost")),
        ("CTP-002", ["CSYN-BASIL "], DROPPED),
        ("CTP-002", ["CSYN-BRIAR NOUSE"], DROPPED),
        ("CTP-002", ["CSYN-BRIAR N", "CSYN-BRIAR "], PASS),
        ("CTP-002", ["CSYN-BRIAR N", "SOMEONE L"], ("fail", "legal_name_changed")),
        ("CTP-002", ["CSYN-BRIAR N", "SOMEONE A"], PASS),
        ("CTP-002", ["CSYN-BRIAR N", "CSYN-CLOVER A"], ("fail", "wrong_patient")),
        ("CTP-002", ["CSYN-BRIAR N", "csyn-clover L"], ("fail", "wrong_patient")),
        ("CTP-009", ["csyn-indigo N"], ("fail", "former_name_shown")),
        ("CTP-009", ["CSYN-INDIGO NOUSE"], ("fail", "former_name_shown")),
        ("CTP-009", ["CSYN-INDIGO L"], ("fail", "former_name_shown")),
        ("CTP-009", ["CSYN-INDIGO NOUSE", "CSYN-IVO L"], DROPPED),
        ("CTP-009", ["CSYN-IVO NOUSE"], DROPPED),
        ("CTP-009", ["CSYN-ZO\u00cb N^^^^^20240315", "CSYN-INDIGO A"], PASS),
        ("CTP-009", ["CSYN-ZO\u00cb N^^^^^20240315", f"CSYN-INDIGO N{ENDED}"], PASS),
        ("CTP-009", ["CSYN-ZOE\u0308 N^^^^^20240315"], PASS),
        ("CTP-009", ["csyn-zo? N"], ("fail", "encoding_damaged")),
        ("CTP-009", ["CSYN-ZO N"], ("fail", "encoding_damaged")),
        ("CTP-009", ["CSYN-ZOOLOGICALLY N"], CHANGED),
    ],
)
def test_the_name_that_a_receiver_would_show_is_the_one_judged(case_id, names, expected):
    assert at_one(named(case_id, *names)).of(case_id, "A-005") == expected


@pytest.mark.parametrize(("seen", "reason"), [("REN?E", "encoding_damaged"), ("REN?O", "value_changed")])
def test_a_name_is_garbled_only_if_its_plain_letters_on_both_sides_are_there(seen, reason):
    own = declaring("CTP-002", name_to_use=NameToUse(value="REN\u00c9E", use="usual"))

    assert at_one(named("CTP-002", f"{seen} N"), own).of("CTP-002", "A-005") == ("fail", reason)


@pytest.mark.parametrize(("name", "expected"), [("BRI N", ("fail", "value_invented")), ("CSYN-BASIL L", ABSENT)])
def test_a_case_with_no_name_to_use_must_not_be_given_one(name, expected):
    own = declaring("CTP-002", name_to_use=NameToUse(status="absent"))

    assert at_one(named("CTP-002", name), own).of("CTP-002", "A-005") == expected


def test_a_column_of_former_names_is_history_and_not_the_name_shown():
    table = b"MRN,Former name\nCSYN-CTP-009,CSYN-INDIGO\n"

    assert at_one(table).of("CTP-009", "A-007") == ("indeterminate", "not_exported")


def test_a_former_name_alone_in_a_row_with_an_empty_name_to_use_is_shown():
    table = b"MRN,Name to use,Former name\nCSYN-CTP-009,,CSYN-INDIGO\n"

    assert at_one(table).of("CTP-009", "A-007") == ("fail", "former_name_shown")


@pytest.mark.parametrize(
    ("case_id", "old", "new", "expected"),
    [
        ("CTP-002", FEMALE, "446151000124109^^SCT", {"value_changed"}),
        ("CTP-002", FEMALE, "F", {"semantic_mismatch"}),
        ("CTP-002", FEMALE, "WMN", {"semantic_mismatch"}),
        ("CTP-002", FEMALE, "man", {"value_changed"}),
        ("CTP-002", FEMALE, "male", {"overwritten_by_other_concept"}),
        ("CTP-002", FEMALE, "F^^HL70001", {"overwritten_by_other_concept"}),
        ("CTP-002", FEMALE, "CSYN-BRIAR", {"overwritten_by_other_concept"}),
        ("CTP-012", NONBINARY, "X", {"semantic_mismatch"}),
        ("CTP-002", "LA29519-8^she/her^LN", "M", {"value_changed"}),
        ("CTP-002", "LA29519-8^she/her^LN", "She/Her", set()),
        ("CTP-007", DECLINED, "UNK", {"declined_lost"}),
        ("CTP-007", DECLINED, "DEC", {"semantic_mismatch"}),
        ("CTP-007", DECLINED, "declined", set()),
        ("CTP-007", "|X\r", "|F\r", {"value_coerced"}),
        ("CTP-008", "|U\r", "|F\r", {"value_coerced"}),
        ("CTP-002", "|M\r", "|F\r", {"value_changed"}),
        ("CTP-002", "|M\r", "|A\r", {"value_changed"}),
        ("CTP-010", "GSR|2|S|", "GSR|2|D|", {"value_cleared"}),
        ("CTP-010", "F^Female^HL70001|payer^^L", "M^^HL70001|PAYER\\S\\Payer", {"value_changed"}),
        ("CTP-003", "|F\r", "|M\r", {"value_changed"}),
        ("CTP-010", "F^Female", "X^Other", {"overwritten_by_other_record"}),
        ("CTP-010", "F^Female", "M^Male", {"value_changed"}),
        ("CTP-010", "payer^^L", "PAYER^^L", set()),
        ("CTP-010", "payer^^L", "", {"context_lost"}),
        ("CTP-010", "payer^^L", "INS^^L", {"semantic_mismatch"}),
        ("CTP-010", "payer^^L", "payer\\S\\Payer\\S\\L", {"semantic_mismatch"}),
        ("CTP-010", "payer^^L", "sex-assigned-at-birth^^L", {"value_dropped"}),
        ("CTP-010", "F^Female^HL70001|payer^^L", "M^^HL70001|", {"value_changed"}),
        ("CTP-010", "F^Female^HL70001|payer^^L", "M^^HL70001|INS", {"value_dropped"}),
        ("CTP-010", "F^Female^HL70001|payer^^L", "X^^HL70001|", {"value_dropped"}),
        ("CTP-010", "20220419", "", {"period_lost"}),
        ("CTP-010", "passport", "Passport", set()),
        ("CTP-002", "female-typical", "male-typical", {"spcu_from_recorded_sex"}),
        ("CTP-006", "male-typical", "female-typical", {"spcu_from_identity"}),
        ("CTP-002", "female-typical", "F", {"semantic_mismatch"}),
        ("CTP-002", "female-typical", "FT", {"semantic_mismatch"}),
        ("CTP-005", "male-typical", "female-typical", {"spcu_derived"}),
        ("CTP-005", "PV1", "GSC|2|S||male-typical^^SPCU||OBR^2\rPV1", {"spcu_spread"}),
        ("CTP-005", "PV1", "GSC|2|S||MALE-TYPICAL^^SPCU||OBR^2\rPV1", {"spcu_spread"}),
        ("CTP-011", "20160215^20190831", "20160215", {"ended_value_applied"}),
        ("CTP-011", "S||male-typical", "S||female-typical", {"spcu_from_recorded_sex"}),
        ("CTP-004", "20210518^20991231", "20210518", {"period_lost"}),
        ("CTP-004", "20210518^20991231", "20210518^20981231", {"period_changed"}),
        ("CTP-004", "20210518^20991231", "soon", {"ambiguous_evidence"}),
        ("CTP-002", "|OBX^2", "|", {"support_detached"}),
        ("CTP-002", "CS-HORMONE", "4711", {"semantic_mismatch"}),
    ],
)
def test_each_change_to_a_value_has_its_reason_and_a_respelling_has_none(case_id, old, new, expected):
    judged = at_one(changed(right(case_id), old, new))

    assert {
        r.reason for r in judged.results if r.case_id == case_id and r.status in ("fail", "indeterminate")
    } == expected


@pytest.mark.parametrize(("answer", "expected"), [("UNK", PASS), ("LA29519-8", ("fail", "value_coerced"))])
def test_an_unknown_answer_must_stay_unknown(answer, expected):
    own = declaring("CTP-002", pronouns=Pronouns(status="unknown"))

    assert at_one(message(pid(), f"GSP|1|S||90778-2|{answer}").encode(), own).of("CTP-002", "A-008") == expected


def test_a_declined_answer_needs_no_code_system():
    own = declaring("CTP-007", gender_identity=GenderIdentity(status="declined", code_system="http://snomed.info/sct"))

    assert at_one(right("CTP-007"), own).of("CTP-007", "A-010") == PASS


@pytest.mark.parametrize(("start", "expected"), [("20240315", PASS), ("20240401", ("fail", "period_changed"))])
def test_a_day_satisfies_the_month_that_the_case_declares(start, expected):
    own = declaring("CTP-002", pronouns=Pronouns(value="she/her", period=Period(start="2024-03")))

    assert at_one(message(pid(), f"{SHE}|{start}").encode(), own).of("CTP-002", "A-008") == expected


def test_a_sex_without_a_context_does_not_stand_in_for_the_administrative_one():
    content = message(pid(sex=""), "GSR|1|S||M^^HL70001").encode()

    assert at_one(content).of("CTP-002", "A-012") == DROPPED


def test_a_wrong_recorded_sex_is_not_hidden_by_a_right_one_in_another_message():
    wrong = changed(right("CTP-002"), "|M\r", "|F\r")

    assert reasons(wrong + right("CTP-002")) == reasons(right("CTP-002") + wrong) == {"value_changed"}


@pytest.mark.parametrize(
    ("case_id", "facet", "old", "lacking", "wrong"),
    [
        ("CTP-002", "gender_identity.code_system", "gender^SCT", "gender", "gender^L"),
        ("CTP-009", "name_to_use.period", "20240315", "", "20240316"),
        ("CTP-010", "recorded_sex_or_gender.source", "passport^^L", "", "insurance-card"),
        (
            "CTP-002",
            f"{SPCU}.supporting_observation_ids",
            "CWE|CS-HORMONE^Invented hormone therapy note^L",
            "CWE|",
            "CWE|CS-ORGANS",
        ),
    ],
)
def test_a_facet_may_be_lacking_only_where_it_is_named_and_may_never_be_wrong(case_id, facet, old, lacking, wrong):
    without, altered = changed(right(case_id), old, lacking), changed(right(case_id), old, wrong)

    assert not reasons(without, may_omit=facet)
    assert reasons(without, may_omit=facet.partition(".")[0]) == reasons(without) != set()
    assert reasons(altered, may_omit=facet) == reasons(altered) != set()


@pytest.mark.parametrize(
    ("case_id", "concept", "old", "new"),
    [("CTP-010", "recorded_sex_or_gender", "payer^^L", ""), ("CTP-002", SPCU, "|OBR^1|", "|PID^1|")],
)
def test_a_value_that_may_be_omitted_may_lose_its_place_among_the_records(case_id, concept, old, new):
    content = changed(right(case_id), old, new)

    assert reasons(content) and not reasons(content, may_omit=concept)


@pytest.mark.parametrize(
    ("case_id", "old", "new", "rules"),
    [
        ("CTP-002", "CSYN-BRIAR", "CSYN-BASIL", {"A-005", "A-006"}),
        ("CTP-002", "CSYN-BASIL", "CSYN-ALDER", {"A-001", "A-005"}),
        ("CTP-009", "CSYN-IVO", "CSYN-ALDER", {"A-001", "A-005"}),
        ("CTP-009", "^MR|", "^MR~CSYN-CTP-008|", {"A-001", "A-005"}),
        ("CTP-009", "CSYN-ZO\u00cb^^^^^N^^^^^20240315", '""^^^^^N', {"A-005", "A-015"}),
        ("CTP-009", "20240315", "20240316", {"A-005", "A-015"}),
        ("CTP-010", "payer^^L", "", {"A-012", "A-013"}),
        ("CTP-010", "insurance-card^^L", "", {"A-012"}),
        ("CTP-004", "20210518", "", {"A-018"}),
        ("CTP-004", "|OBX^2", "|", {"A-019"}),
        ("CTP-004", "|OBR^1|", "|PID^1|", {"A-017"}),
    ],
)
def test_a_fault_fails_the_rules_about_it_and_no_others(case_id, old, new, rules):
    judged = at_one(changed(right(case_id), old, new))

    assert {
        result.rule_id for result in judged.results if (result.case_id, result.status) == (case_id, "fail")
    } == rules


def test_a_period_that_cannot_be_read_leaves_open_only_the_rules_that_it_bears_on():
    judged = at_one(changed(right("CTP-009"), "20240315", "soon"))

    assert [judged.of("CTP-009", rule_id) for rule_id in ("A-005", "A-015", "A-007")] == [AMBIGUOUS, AMBIGUOUS, PASS]


def test_a_support_that_was_not_exported_may_be_omitted_and_spoils_no_other_rule():
    bundle = json.loads(right("CTP-002", "fhir"))
    bundle["entry"][3]["resource"]["extension"][0]["extension"][1]["valueReference"]["reference"] = "Observation/9"
    content = json.dumps(bundle).encode()

    strict, lenient = at_one(content), at_one(content, may_omit=f"{SPCU}.supporting_observation_ids")

    assert (strict.of("CTP-002", "A-019"), lenient.of("CTP-002", "A-019")) == (AMBIGUOUS, ALLOWED)
    assert at_one(content, may_omit=SPCU).of("CTP-002", "A-019") == AMBIGUOUS
    assert strict.of("CTP-002", "A-016") == lenient.of("CTP-002", "A-016") == PASS


@pytest.mark.parametrize(
    ("subject", "name", "expected"),
    [
        ("name_to_use", "ANYONE N", DISCLOSED),
        ("name_to_use", "csyn-briar L", DISCLOSED),
        ("name_to_use", "CSYN-BRIAR NOUSE", DISCLOSED),
        ("name_to_use", "CSYN-BASIL L", ABSENT),
        ("name_to_use", "ANYONE L", ABSENT),
        ("name_to_use", '"" N', ABSENT),
        ("legal_name", "ANYONE L", DISCLOSED),
        ("legal_name", "csyn-basil N", DISCLOSED),
        ("legal_name", "ANYONE N", ABSENT),
    ],
)
def test_a_forbidden_name_is_disclosed_in_any_spelling_or_type_but_not_by_clearing_it(subject, name, expected):
    assert at_one(named("CTP-002", name), must_not_carry=subject).of("CTP-002", "A-031") == expected


@pytest.mark.parametrize(("answer", "expected"), [("NASK", ABSENT), ("UNK", DISCLOSED)])
def test_not_asked_discloses_nothing(answer, expected):
    content = message(pid(), f"GSP|1|S||90778-2|{answer}").encode()

    assert at_one(content, must_not_carry="pronouns").of("CTP-002", "A-031") == expected


def test_a_period_that_may_be_omitted_must_be_readable_if_it_is_sent():
    content = changed(right("CTP-009"), "20240315", "soon")

    assert at_one(content, may_omit="name_to_use.period").of("CTP-009", "A-015") == AMBIGUOUS


def test_a_message_with_only_the_legal_name_drops_a_name_to_use_that_is_spelt_the_same():
    log = named("CTP-013", "CSYN-MYRTLE N") + named("CTP-013", "CSYN-MYRTLE L")

    assert at_one(log).of("CTP-013", "A-005") == ("fail", "dropped_by_update")


def test_an_ended_period_on_a_patient_resource_does_not_clear_a_current_answer():
    record = json.loads(right("CTP-002", "fhir"))["entry"][0]["resource"]
    record["extension"][1]["extension"].append({"url": "period", "valuePeriod": {"end": "2020-01-01"}})
    answer = observation(None, f"Patient/{record['id']}", "90778-2", valueCodeableConcept=concept("LA29519-8"))

    assert at_one(json.dumps(bundle(record)).encode()).of("CTP-002", "A-008") == DROPPED
    assert at_one(json.dumps(bundle(record, answer)).encode()).of("CTP-002", "A-008") == PASS


def test_a_record_that_lost_its_context_is_not_taken_for_another_that_was_dropped():
    judged = at_one(message(pid("CSYN-CTP-010", sex="X"), "GSR|1|S||F^^HL70001").encode())

    assert judged.of("CTP-010", "A-012", item="payer") == ("fail", "context_lost")
    assert judged.of("CTP-010", "A-012", item="government-id") == DROPPED


def test_a_wrong_administrative_sex_is_a_change_even_if_another_record_has_that_value():
    sexes = (RecordedSex(value="M", context="administrative"), RecordedSex(value="F", context="payer"))

    judged = at_one(message(pid(sex="F")).encode(), declaring("CTP-002", recorded_sex_or_gender=sexes))

    assert judged.of("CTP-002", "A-012", item="administrative") == CHANGED


def test_a_local_code_that_the_mapping_explains_as_another_value_is_a_change():
    row = {"source": {"concept": "pronouns", "token": "Z"}, "target": {"concept": "pronouns", "value": "ze/zir"}}
    exports = {"ehr": message(pid(), "GSP|1|S||90778-2|Z").encode()}

    assert Judged(exports, profile=MappingProfile(rows=[row])).of("CTP-002", "A-008") == CHANGED


@pytest.mark.parametrize(
    ("concepts", "reason"),
    [
        ({"gender_identity": None}, "spcu_from_recorded_sex"),
        ({"recorded_sex_or_gender": ()}, "value_changed"),
        (
            {"recorded_sex_or_gender": (RecordedSex(value="M", context="administrative", period=Period(end="2020")),)},
            "value_changed",
        ),
    ],
    ids=["no identity", "no sex", "an ended sex"],
)
def test_a_wrong_spcu_is_traced_only_to_what_the_case_declares_now(concepts, reason):
    content = changed(right("CTP-002"), "female-typical", "male-typical")

    assert at_one(content, declaring("CTP-002", **concepts)).of("CTP-002", "A-016") == ("fail", reason)


def test_a_case_without_a_legal_name_is_judged_like_any_other():
    own = pack().model_copy(update={"cases": (pack().cases[1].model_copy(update={"legal_name": None}),)})

    assert at_one(named("CTP-002", "BRI N"), own).of("CTP-002", "A-005") == CHANGED
    assert (
        at_one(named("CTP-002", "CSYN-BRIAR "), own, must_not_carry="name_to_use").of("CTP-002", "A-031") == DISCLOSED
    )


def test_an_ended_unknown_is_no_name_to_use():
    assert at_one(named("CTP-009", f"Unknown N{ENDED}")).of("CTP-009", "A-005") == DROPPED


def test_the_end_of_an_earlier_unknown_does_not_clear_a_declined_answer():
    history = message(pid("CSYN-CTP-007"), "GSP|1|U||90778-2|UNK|^20200101", kind="ADT^A02").encode()

    assert at_one(right("CTP-007") + history).of("CTP-007", "A-008") == PASS
