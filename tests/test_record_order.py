"""What a record gives, and the order that records keep within a feed."""

import json
from datetime import UTC, datetime
from itertools import permutations

import pytest

from contextsafe.contracts.pathway import ReadSettings
from contextsafe.importers.gate import Gate, Roster
from contextsafe.importers.intake import Intake
from contextsafe.importers.scan import records_in
from contextsafe.importers.streams import Source
from reading import FAMILY, HE, OURS, SHE, bundle, codes, connector, message, mirth, observation, patient, pid, read
from support import BUILD, pack

WORDS = {"LA29519-8": "she", "LA29518-0": "he"}


def at(hour, answer, kind="ADT^A08", zone=""):
    return message(pid(), answer, kind=kind, time=f"20270101{hour:02}0000{zone}" if hour else "")


def story(reading, feed="ADT"):
    """Each run's pronouns and count, in order."""
    runs = []
    for sighting in reading.sightings:
        if sighting.content.feed == feed:
            runs += [(run.position, WORDS[sighting.content.values[-1].written], run.count) for run in sighting.runs]
    assert sorted(position for position, _, _ in runs) == list(range(1, len(runs) + 1))
    return [(word, count) for _, word, count in sorted(runs)]


def test_a_change_is_not_the_same_as_a_change_that_was_undone():
    assert story(read(at(1, HE) + at(2, HE) + at(3, SHE))) == [("he", 2), ("she", 1)]
    assert story(read(at(1, HE) + at(2, SHE) + at(3, HE))) == [("he", 1), ("she", 1), ("he", 1)]


def test_records_go_by_their_own_time_whatever_the_files_and_their_order():
    messages = [at(1, HE), at(2, SHE), at(3, HE), at(4, HE)]

    for shuffled in permutations(messages):
        for files in (["".join(shuffled)], ["".join(shuffled[:2]), "".join(shuffled[2:])], shuffled):
            assert story(read(*files)) == [("he", 1), ("she", 1), ("he", 2)]


@pytest.mark.parametrize("hour", [None, 9])
def test_records_with_no_time_or_the_same_one_go_by_their_place_in_the_file(hour):
    reading = read(at(hour, SHE) + at(hour, HE) + at(hour, SHE))

    assert story(reading) == [("she", 1), ("he", 1), ("she", 1)]
    assert [run.place.source_pointer for run in reading.sightings[0].runs] == ["message[1]", "message[3]"]


def test_times_in_different_zones_are_compared_as_moments():
    assert story(read(at(9, HE, zone="-0500") + at(10, SHE, zone="+0000"))) == [("she", 1), ("he", 1)]


def test_another_feed_does_not_interrupt_a_run():
    reading = read(at(1, HE) + at(2, SHE, kind="OML^O21") + at(3, HE))

    assert (story(reading), story(reading, "OML")) == ([("he", 2)], [("she", 1)])


def test_resent_results_of_a_panel_are_one_run_each():
    resources = [observation(code=code, id=f"{code}{number}") for number in range(30) for code in "AB"]

    results = read(bundle(patient(), *resources)).sightings[1:]

    assert [[run.count for run in sighting.runs] for sighting in results] == [[30], [30]]


@pytest.mark.parametrize(("sent", "resulted", "hour"), [("-0500", "", 14), ("-0500", "+0100", 8), ("", "", 9)])
def test_the_zone_of_msh_7_is_the_default_for_a_results_time(sent, resulted, hour):
    order = f"OBR|1|||CS-ALPHA|||20270101090000{resulted}", "OBX|1|NM|CS-ALPHA||5||||||F"

    reading = read(message(pid(), *order, kind="ORU^R01", time=f"20270101120000{sent}"))

    assert reading.sightings[-1].reported == datetime(2027, 1, 1, hour, tzinfo=UTC if sent else None)


def test_the_order_reaches_the_evaluator_from_stored_batches_too(site):
    def runs(*messages):
        site.give("interface", {f"{number}.hl7": text for number, text in enumerate(messages)})
        site.run()
        sightings = json.loads(site.built("mapped/interface.json", BUILD).read_bytes())["sightings"]
        return sorted([(run["position"], run["count"]) for run in sighting["runs"]] for sighting in sightings)

    assert runs(at(1, HE), at(3, HE), at(4, SHE)) == [[(1, 2)], [(2, 1)]]
    assert runs(at(1, HE), at(3, HE), at(4, SHE), at(2, SHE)) == [[(1, 1), (3, 1)], [(2, 1), (4, 1)]]


def records_of(tmp_path, content, **settings):
    path = tmp_path / "export"
    path.write_bytes(content.encode())
    intake = Intake("ehr", ReadSettings(**settings), Gate(Roster.of(pack().cases, {}), skip_others=False))
    return list(records_in(Source.at(path, path.name), intake))


EXPORTS = {
    "v2": message(pid(), "PV1|1|O|WARD 4"),
    "mirth": mirth(connector(1, encoded=message(pid(), "PV1|1|O|WARD 4"))),
    "fhir": json.dumps(patient(birthDate="19840923", address=[{"line": ["WARD 4"]}])),
    "csv": f"MRN,Last name,Name to use,DOB,Room\n{OURS},{FAMILY},CSYN-BRIAR,19840923,WARD 4\n",
}


@pytest.mark.parametrize("name", EXPORTS)
def test_every_format_says_whose_a_record_is_and_gives_all_of_its_text(tmp_path, name):
    (record,) = records_of(tmp_path, EXPORTS[name])

    assert record.patient.identifiers[0].value == OURS
    assert (record.patient.names[0][:2], record.patient.birth_date.text) == ((FAMILY, "CSYN-BRIAR"), "19840923")
    assert "WARD 4" in {field.text for field in record.text()}
    assert "WARD 4" not in read(EXPORTS[name]).to_bytes().decode()


@pytest.mark.parametrize(("status", "undelivered"), [("SENT", None), ("FILTERED", "filtered"), ("ERROR", "failed")])
def test_a_message_that_never_left_the_engine_is_a_record_but_gives_no_value(tmp_path, status, undelivered):
    export = mirth(connector(1, status, encoded=at(1, SHE)), connector(2, encoded=at(1, HE)))

    assert [record.undelivered for record in records_of(tmp_path, export)] == [undelivered, None]
    assert read(export).counts["records"] == len(codes(read(export), "pronouns")) == (1 if undelivered else 2)
