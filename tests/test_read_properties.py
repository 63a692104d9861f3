"""Seeded properties of the readers."""

import contextlib
import json
from decimal import Decimal

import pytest
from hl7apy.parser import parse_segment
from hypothesis import given, settings
from hypothesis import strategies as st

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.glossary import Glossary
from contextsafe.contracts.values import Pronouns
from contextsafe.fixtures.writers import fhir, table
from contextsafe.fixtures.writers.hl7v2 import write_messages
from contextsafe.importers.hl7v2.syntax import syntax_of
from contextsafe.tasks.mapping.observe import observe
from reading import NOON, codes, connector, fhir_xml, mirth, ndjson, read, tokens, zipped
from support import AS_OF, charts, pack


def as_v2(chart):
    return write_messages([chart], "results", NOON)[0].encode()


def as_json(chart):
    return fhir.to_json(fhir.write_bundle([chart], "results", NOON), indent=False)


WRITERS = {
    "v2": as_v2,
    "mirth": lambda chart: mirth(connector(1, encoded=as_v2(chart).decode())).encode(),
    "json": as_json,
    "ndjson": lambda chart: ndjson(*[json.loads(as_json(chart), parse_float=str)] * 2).encode(),
    "xml": lambda chart: fhir_xml(json.loads(as_json(chart), parse_float=str)).encode(),
    "csv": lambda chart: table.to_csv(table.write_rows([chart], "results")),
    "zip": lambda chart: zipped({"a": as_v2(chart)}),
}
words = st.text("abZë李'|^~\\&#,;\"<> ", max_size=8).map(lambda middle: f"A{middle}z")
numbers = st.decimals(-999, 999, places=2).map(str)


@pytest.mark.parametrize("form", WRITERS)
@settings(max_examples=12)
@given(name=words, pronouns=words, figures=st.lists(numbers, min_size=3, max_size=3))
def test_what_the_writers_emit_the_readers_give_back(form, name, pronouns, figures):
    low, value, high = sorted(figures, key=Decimal)
    chart = charts()[1]
    chart.name("usual").given, chart.pronouns = name, Pronouns(value=pronouns)
    order = chart.orders[0]
    order.result = order.result.model_copy(update={"value": value, "low": low, "high": high})

    reading = read(WRITERS[form](chart))

    (result,) = tokens(reading, "lab_result")
    assert (result.written, result.ranges[0].low, result.ranges[0].high) == (value, low, high)
    assert codes(reading, "pronouns") == [pronouns]
    assert [token.written for token in tokens(reading, "name_to_use") if token.use == "usual"] == [name]


piece = st.text("abcXYZ019-'", min_size=1, max_size=5)
name = st.tuples(st.lists(piece, min_size=1, max_size=3).map("&".join), piece, piece | st.just("")).map("^".join)


@given(st.lists(name, min_size=1, max_size=3))
def test_v2_fields_agree_with_hl7apy(names):
    line = f"PID|1||7||{'~'.join(names)}"
    syntax = syntax_of("|", "^~\\&", "")

    ours = [[syntax.text(each, n) for n in (1, 2, 3)] for each in syntax.repeats(line.split("|")[5])]

    theirs = parse_segment(line, version="2.8.2").pid_5
    assert ours == [[part.to_er7() if part else "" for part in (e.xpn_1.fn_1, e.xpn_2, e.xpn_3)] for e in theirs]


def read_or_refuse(content, others="refuse"):
    """Any other exception fails the test, and so does a reading that the next step cannot use."""
    with contextlib.suppress(Refusal):
        reading = read(content, other_patients=others)
        assert reading.to_bytes()
        observe(reading, None, Glossary.of(pack().cases, as_of=AS_OF))


marks = st.sampled_from([b"", b"|", b"^", b"~", b"\\", b'""', b"\r", b"\n", b",", b"\0", b"\xff", b"MSH|", b"\\ud800"])
edits = st.lists(st.tuples(st.integers(0, 10_000), st.integers(0, 12), marks | st.binary(max_size=3)), max_size=4)


@pytest.mark.parametrize("form", WRITERS)
@given(edits=edits, others=st.sampled_from(["refuse", "skip"]))
def test_no_damage_to_a_file_gives_anything_but_a_refusal(form, edits, others):
    content = bytearray(WRITERS[form](charts()[1]))
    for position, length, replacement in edits:
        start = position % len(content)
        content[start : start + length] = replacement

    read_or_refuse(bytes(content), others)


def places_in(element):
    for key, value in element.items() if isinstance(element, dict) else enumerate(element):
        yield element, key
        if isinstance(value, dict | list):
            yield from places_in(value)


@settings(max_examples=80)
@given(st.integers(0, 10_000), st.sampled_from([None, True, 7, 1.5, "", "\ud800", [], [[]], ["Patient"], {}, {"a": 1}]))
def test_no_wrong_type_in_a_resource_gives_anything_but_a_refusal(position, wrong):
    document = json.loads(as_json(charts()[1]))
    places = list(places_in(document))
    holder, key = places[position % len(places)]
    holder[key] = wrong

    read_or_refuse(document)
