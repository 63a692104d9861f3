"""Every outcome has plain words, in every language."""

import string
from pathlib import Path
from typing import get_args

import pytest
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po

from contextsafe.contracts.outcomes import FAIL_REASONS, GapReason, Reason
from contextsafe.contracts.readings import Count
from contextsafe.contracts.receipt import LIMITATIONS, Loosening
from contextsafe.contracts.values import GenderIdentity, LabResult, Pronouns, Subject
from contextsafe.tasks import rendering
from contextsafe.tasks.rendering.caveats import COUNT_WORDS, SETTING_WORDS
from contextsafe.tasks.rendering.gaps import GAP_WORDINGS
from contextsafe.tasks.rendering.reasons import advice
from contextsafe.tasks.rendering.report import side_by_side
from contextsafe.tasks.rendering.sentences import reason_words
from contextsafe.tasks.rendering.values import describe, place_words

FOLDER = Path(rendering.__file__).parent


def test_every_reason_is_told_in_plain_words():
    for concept in get_args(Subject):
        for reason in get_args(Reason):
            assert not set("_{") & set(reason_words(concept, reason)), reason


def test_every_failure_says_why_it_matters_and_what_to_check():
    for concept in get_args(Subject):
        for reason in FAIL_REASONS:
            assert all(text.endswith(".") and "{" not in text for text in advice(concept, reason)), reason


def test_every_gap_count_and_setting_has_words():
    assert set(GAP_WORDINGS) == set(get_args(GapReason))
    assert set(COUNT_WORDS) == set(get_args(Count))
    assert set(SETTING_WORDS) == set(get_args(Loosening))


def source_messages():
    methods = [("*.py", "python"), ("templates/*.html", "jinja2.ext:babel_extract")]
    return {message for _file, _line, message, *_ in extract_from_dir(FOLDER, methods)} | set(LIMITATIONS)


def spanish():
    with (FOLDER / "es-US.po").open("rb") as file:
        return {message.id: message.string for message in read_po(file) if message.id and not message.fuzzy}


def test_the_spanish_catalog_has_exactly_the_messages_in_use():
    used, translated = source_messages(), set(spanish())

    assert used - translated == set(), "Add these to es-US.po."
    assert translated - used == set(), "Remove these from es-US.po."


def test_a_translation_keeps_the_placeholders_of_its_original():
    def fields(text):
        return {name for _text, name, *_ in string.Formatter().parse(text) if name}

    for original, translation in spanish().items():
        pairs = zip(original, translation, strict=True) if isinstance(original, tuple) else [(original, translation)]
        for english, other in pairs:
            assert other and fields(english) == fields(other), english


@pytest.mark.parametrize(
    ("value", "told"),
    [
        (GenderIdentity(value="446141000124107"), "female gender identity (446141000124107)"),
        (Pronouns(status="declined"), "declined to answer"),
        (LabResult(value="4", unit="g/L", low="1", high="5", flag="N"), "4 g/L, range: 1 to 5, flag: N (normal)"),
        (LabResult(value="4", low="5", low_inclusive=False), "4 (no unit), range: >5"),
        (LabResult(value="4", unit="g/L", low="1", high="5", high_inclusive=False), "4 g/L, range: 1 to <5"),
    ],
)
def test_values_are_shown_with_their_words(value, told):
    assert describe(value) == told


@pytest.mark.parametrize(
    ("pointer", "carrier", "told"),
    [
        ("message[12]/OBX[2]-5", "OBX-5", "message 12, OBX-5 (OBX no. 2)"),
        ("member[2]/message[1]/PID[1]-5[3]", "PID-5", "archive member 2, message 1, PID-5 (repetition 3)"),
        ("sheet[1]/row[4]/column[2]", "Pronouns", "sheet 1, row 4, column 2 (Pronouns)"),
        ("line[7]/gender", "Patient.gender", "line 7, /gender (Patient.gender)"),
        ("$.records[0]", None, "$.records[0]"),
    ],
)
def test_pointers_are_shown_in_words(pointer, carrier, told):
    assert place_words(pointer, carrier) == told


def test_only_the_part_at_fault_is_marked():
    expected = LabResult(value="5.0", unit="g/L", low="1", high="4", flag="H")
    seen = LabResult(value="5.00", unit="g/L", flag="HH")

    _wanted, got = side_by_side(expected, seen, ["range_missing"])

    assert [(part.label, part.text) for part in got if part.at_fault] == [("range", "none")]
