"""The edges of the patient gate: which spellings admit a record, and which text refuses it."""

import pytest

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.pathway import ReadSettings
from contextsafe.importers.gate import Gate, Roster
from contextsafe.importers.intake import Intake
from contextsafe.importers.scan import read_boundary
from contextsafe.importers.streams import Source
from reading import FAMILY, OURS, codes, message, patient, pid, read, refused
from support import pack

SKIP = {"other_patients": "skip"}
LISTED = {"patients": {"88412": "CTP-002"}}
LONGEST = 500


@pytest.mark.parametrize("family", [FAMILY[:4], FAMILY[:4] + "#", f" {FAMILY.lower()} "])
def test_four_letters_of_the_family_name_admit_a_listed_number(family):
    assert read(message(pid("88412", f"{family}^BRI")), **LISTED).case_ids == {"CTP-002"}


@pytest.mark.parametrize(
    "family", [FAMILY[:3], FAMILY[1:], f"{FAMILY}X", f"#{FAMILY}", f"DOE {FAMILY}", "X", "#", '""']
)
def test_any_other_part_of_the_family_name_is_a_collision(family):
    assert refused(message(pid("88412", f"{family}^BRI")), **LISTED).code == "identifier_collision"


def test_one_of_several_names_is_enough_but_an_empty_one_excuses_no_other():
    assert read(message(pid("88412", f"DOE^J~{FAMILY}^BRI")), **LISTED).case_ids == {"CTP-002"}
    assert refused(message(pid("88412", "^J~DOE^J")), **LISTED).code == "identifier_collision"


@pytest.mark.parametrize("name", [f"{FAMILY},BRI", f"BRI {FAMILY}", f"{FAMILY}^BRI"])
def test_a_whole_name_in_one_cell_is_searched_for_the_family_name(name):
    assert read(f'MRN,Patient name\n88412,"{name}"\n', **LISTED).case_ids == {"CTP-002"}


@pytest.mark.parametrize(
    ("entry", "ours", "theirs"),
    [
        (" 88412 ", "88412", "884120"),
        ("88412^", "88412^^^ANY", "8841"),
        ("88412^^", "88412", "8841"),
        ("88412^^^LAB^MR", "88412^^^LAB", "88412^^^MR"),
        ("88412^^^LAB&1.2&ISO", "88412^^^LAB", "88412^^^EHR"),
        ("88412^^^&1.2&ISO", "88412^^^LAB&1.2&ISO", "88412^^^LAB&1.3&ISO"),
    ],
)
def test_an_entry_admits_its_own_number_and_authority_and_no_other(entry, ours, theirs):
    listed = {"patients": {entry: "CTP-002"}}

    assert read(message(pid(ours)), **listed, **SKIP).case_ids == {"CTP-002"}
    assert refused(message(pid(theirs)), **listed).code == "other_patient"


def test_an_entrys_system_may_hold_a_bar():
    record = patient() | {"identifier": [{"system": "urn:mrn|2", "value": "5"}]}

    assert read(record, patients={"urn:mrn|2|5": "CTP-002"}).case_ids == {"CTP-002"}


def test_an_empty_entry_admits_no_record_that_lacks_an_id():
    assert refused(message(pid("9")), patients={"": "CTP-002"}).code == "other_patient"


def test_an_empty_identifier_does_not_hide_the_one_after_it():
    record = patient() | {"identifier": [{"system": "urn:mrn"}, {"value": OURS}]}

    assert read(record).case_ids == read(message(pid(f"^^^LAB~{OURS}"))).case_ids == {"CTP-002"}


@pytest.mark.parametrize("server_id", ["CSYN-CTP-003", "88412"])
def test_a_servers_id_does_not_give_a_known_patient_a_second_case(server_id):
    assert read(patient(id=server_id), patients={"88412": "CTP-003"}).case_ids == {"CTP-002"}


def test_a_cases_own_identifier_may_be_listed_for_it():
    assert read(message(pid()), patients={OURS: "CTP-002"}).case_ids == {"CTP-002"}


@pytest.mark.parametrize(
    ("survivor", "names", "is_followed"),
    [
        ("88412^^^LAB", "", True),
        ("88412^^^EHR", "", False),
        ("555", f"DOE^J~{FAMILY}^BRI", True),
        ("555", "DOE^J", False),
    ],
)
def test_a_merge_is_followed_only_into_a_listed_number_or_a_test_name(survivor, names, is_followed):
    merge = message(pid(survivor, names), "MRG|CSYN-CTP-003", kind="ADT^A40")

    reading = read(merge, patients={"88412^^^LAB": "CTP-002"}, **SKIP)

    assert reading.case_ids == ({"CTP-002", "CTP-003"} if "LAB" in survivor else {"CTP-003"} if is_followed else set())


@pytest.mark.parametrize("family", [FAMILY, FAMILY.lower(), FAMILY.title()])
def test_only_strangers_with_the_test_family_name_are_counted_as_unlisted(family):
    strangers = message(pid("7", f"DOE^J~{family}^J")) + message(pid("8", f"DOE^{family}")) + message(pid())

    counts = read(strangers, **SKIP).counts

    assert (counts["other_patients"], counts["unlisted_test_patients"]) == (2, 1)


@pytest.mark.parametrize(("number", "kept"), [("ORDER-CSYN-002-A", ("ORDER-CSYN-002-A",)), ("777", ()), ('""', ())])
def test_an_order_number_is_taken_only_if_it_is_the_packs(number, kept):
    reading = read(message(pid(), f"OBR|1|{number}|{number}|CS-ALPHA", kind="OML^O21"))

    assert [sighting.content.order.ids for sighting in reading.sightings if sighting.content.order] == [kept]


@pytest.mark.parametrize(
    "text", ["123 45 6789", "555.123.4567", "555-123-4567", "(555) 123 4567", "555. 123-4567", "A@B-C.ORG"]
)
def test_each_usual_spelling_of_a_direct_identifier_is_refused_with_its_field(text):
    refusal = refused(message(pid(), f"GSP|1|S||90778-2|{text}"))

    assert refusal.code == "direct_identifier"
    assert refusal.where.endswith(" GSP[1]-5")


@pytest.mark.parametrize("text", ["1123-45-6789", "123-45-67890", "2027-01-01", "she @ work", "she@work", "1234567"])
def test_text_that_is_only_nearly_a_direct_identifier_is_taken(text):
    assert codes(read(message(pid(), f"GSP|1|S||90778-2|{text}")), "pronouns") == [text]


def test_a_code_of_a_named_system_is_not_scanned():
    assert codes(read(message(pid(), "GSP|1|S||90778-2|123-45-6789^^L")), "pronouns") == ["123-45-6789"]


def test_a_name_may_hold_six_digits_but_not_seven():
    assert codes(read(patient(given="BRI123456")), "name_to_use") == ["BRI123456"]
    assert refused(patient(given="BRI1234567")).code == "direct_identifier"


@pytest.mark.parametrize(
    "segments",
    [
        "GSP|1|S||90778-2|{}",
        "GSP|1|S||90778-2|SHE^^{}",
        "GSR|1|S||F|{}",
        "GSR|1|S||F|payer|{}",
        "OBR|1|||{}",
        "OBR|1|||{}\rOBX|1|NM|T||7||||||F",
        "OBR|1|||T\rOBX|1|NM|{}||7||||||F",
        "OBR|1|||T\rOBX|1|NM|T||7|{}|||||F",
        "OBR|1|||T\rOBX|1|NM|T||7|||{}|||F",
        "GSC|1|S||specified||OBR^1|OBX^1\rOBR|1|||T\rOBX|1|CWE|{}||Y||||||F" + "|" * 18 + "SCI",
    ],
)
def test_whatever_is_taken_may_be_as_long_as_the_limit_and_no_longer(segments):
    def export(length):
        return message(pid(), segments.format("Q" * length), "GSP|9|S||76691-5|UNK", kind="ORU^R01")

    assert "Q" * LONGEST in read(export(LONGEST)).model_dump_json()
    assert refused(export(LONGEST + 1)).code == "value_too_long"


@pytest.fixture
def read_with(tmp_path):
    """Read a message through a gate whose roster differs from the pack's in these ways."""

    def reading(content, **changes):
        roster = Roster.of(pack().cases, LISTED["patients"]).model_copy(update=changes)
        path = tmp_path / "export"
        path.write_bytes(content.encode())
        return read_boundary(
            [Source.at(path, path.name)], Intake("ehr", ReadSettings(), Gate(roster, skip_others=False))
        )

    return reading


def test_a_short_family_name_must_be_whole(read_with):
    assert read_with(message(pid("88412", "NG^BRI")), family_names={"CTP-002": "ng"}).case_ids == {"CTP-002"}
    with pytest.raises(Refusal) as raised:
        read_with(message(pid("88412", "N^BRI")), family_names={"CTP-002": "ng"})
    assert raised.value.code == "identifier_collision"


def test_without_the_packs_numbers_any_order_number_is_taken_up_to_the_limit(read_with):
    def export(specimen):
        return message(pid(), 'OBR|1|""|X777X|T', "OBX|1|NM|T||7||||||F", f"SPM|1|{specimen}", kind="ORU^R01")

    sightings = read_with(export("5"), known_ids=None).sightings

    assert [sighting.content.order.ids for sighting in sightings if sighting.content.order] == [("X777X",)]
    with pytest.raises(Refusal) as raised:
        read_with(export("5" * (LONGEST + 1)), known_ids=None)
    assert raised.value.code == "value_too_long"


def test_an_entry_for_no_case_is_refused_by_its_position():
    refusal = refused(message(pid()), patients={"1": "CTP-002", "2": "CTP-999"})

    assert (refusal.code, refusal.where) == ("unknown_case", "[patients], entry 2")
