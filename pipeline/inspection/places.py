"""Suggest `fields`: which unread place holds a value that is otherwise not seen."""

import re
from collections.abc import Iterable, Iterator

from contextsafe.contracts.readings import RawCode, RawResult, Reading
from contextsafe.contracts.rulebook import Expectation, Rulebook
from contextsafe.contracts.terminology import KNOWN_EXTENSIONS, QUESTIONS, fold, meaning
from contextsafe.contracts.values import IDENTITY, NAME, PRONOUNS, SEX, SPCU, Concept, LabResult, presence

# In the pack, pronouns and identity go together, so their local codes fall in one pattern. Only a word, or the same
# codes at an earlier boundary, can tell them apart.
_TWINS: tuple[Concept, ...] = (PRONOUNS, IDENTITY)
_TELLING_WORDS: dict[str, re.Pattern[str]] = {
    PRONOUNS: re.compile(r"pron|\b(she|he|they|her|him|them)\b"),
    IDENTITY: re.compile(r"gender|ident|sogi|\b(gi|woman|man|female|male|non-?binary|nb)\b"),
}
_STANDARD_PLACES = {
    "PID-8",
    *KNOWN_EXTENSIONS,
    *(f"{segment}:{code}" for segment in ("OBX", "GSP") for code in QUESTIONS),
}
_FEWEST_CASES = 2
_SHARE_THAT_MUST_FIT = 0.75

Texts = dict[str, set[str]]


def declared_texts(rulebook: Rulebook) -> dict[str, Texts]:
    """What each case has, under the name that `fields` would give it."""
    declared: dict[str, Texts] = {}
    for expectation in rulebook.expectations:
        for name, text in _declared(expectation).items():
            if text:
                declared.setdefault(name, {}).setdefault(expectation.case_id, set()).add(_said(text))
    return declared


def suggest_fields(
    unread: dict[str, Texts], reading: Reading, declared: dict[str, Texts], earlier: Iterable[Reading]
) -> dict[str, str]:
    seen = set(_read_already(reading))
    found: dict[str, str] = {}
    tries = (_holds_the_values, declared), (_holds_the_values, _twins_codes(earlier)), (_holds_local_codes, declared)
    for fits, sought in tries:
        for name in (name for name in sought if name not in seen):
            for place, texts in sorted(unread.items()):
                is_free = name not in found and place not in found.values() and _can_hold(place, name)
                if is_free and fits(name, place, texts, sought[name]):
                    found[name] = place
    return found


def undecided_places(
    unread: dict[str, Texts], reading: Reading, declared: dict[str, Texts], fields: dict[str, str]
) -> dict[Concept, list[str]]:
    """For pronouns or identity that is not seen, the unread places that may hold it. Only the site can say."""
    seen, codes = set(_read_already(reading)), _twins_codes([reading])
    # The survey hears of standard places too, and the other twin's has the same pattern.
    read = {place for place in unread for name in _TWINS if _holds_the_values(name, place, unread[place], codes[name])}
    free = sorted(unread.keys() - read - set(fields.values()))
    places = {
        name: [place for place in free if _can_hold(place, name) and _has_the_pattern(unread[place], declared[name])]
        for name in _TWINS
        if name in declared and name not in seen
    }
    return {name: found for name, found in places.items() if found}


def _twins_codes(readings: Iterable[Reading]) -> dict[str, Texts]:
    """Each case's codes for pronouns and for identity, without those that it has for both."""
    codes: dict[str, Texts] = {name: {} for name in _TWINS}
    for content in (sighting.content for reading in readings for sighting in reading.sightings):
        for value in content.values:
            if value.concept in codes and value.written:
                codes[value.concept].setdefault(content.case_id, set()).add(_said(value.written))
    return {
        name: {case_id: own - codes[twin].get(case_id, set()) for case_id, own in codes[name].items()}
        for name, twin in (_TWINS, _TWINS[::-1])
    }


def _declared(expectation: Expectation) -> dict[str, str | None]:
    value = expectation.expected
    if value is None or presence(value) == "absent":
        return {}
    if isinstance(value, LabResult):
        bounds = f"{value.low}-{value.high}" if value.low and value.high else None
        return {"analyte": value.analyte, "value": value.value, "unit": value.unit, "flag": value.flag, "range": bounds}
    name = f"{SEX}.{expectation.item}" if expectation.concept == SEX else expectation.concept
    return {name: value.value or presence(value)}


def _read_already(reading: Reading) -> Iterator[str]:
    """The keys of `fields` for which some value was read."""
    for value in (value for sighting in reading.sightings for value in sighting.content.values):
        if isinstance(value, RawResult):
            parts = {"analyte": value.analytes, "value": value.written, "unit": value.unit}
            yield from (name for name, part in (parts | {"range": value.ranges, "flag": value.flag}).items() if part)
        elif isinstance(value, RawCode):
            yield f"{SEX}.{value.context}" if value.concept == SEX else value.concept
        elif value.use in ("usual", "customary"):
            yield NAME


def _can_hold(place: str, name: str) -> bool:
    """One concept's standard place is never offered as the place of another."""
    if place in _STANDARD_PLACES:
        return False
    is_v2 = bool(re.match(r"[A-Z][A-Z0-9]{2}[-:]", place))
    if place.startswith("PID-5"):
        return name == NAME and place not in ("PID-5:", "PID-5:L")
    is_result_part = name in ("analyte", "value", "unit", "range", "flag")
    return not (is_result_part and (is_v2 or "://" in place))


def _said(text: str) -> str:
    return meaning(IDENTITY, text) or fold(text).replace(" ", "")


def _holds_the_values(name: str, place: str, texts: Texts, declared: Texts) -> bool:
    filled = [case_id for case_id, written in texts.items() if written]
    fitting = [
        case_id
        for case_id in filled
        if declared.get(case_id, set()) & {_said(part) for text in texts[case_id] for part in text.split("^")[:2]}
    ]
    return len(fitting) >= max(_FEWEST_CASES, _SHARE_THAT_MUST_FIT * len(filled))


def _holds_local_codes(name: str, place: str, texts: Texts, declared: Texts) -> bool:
    if name not in (*_TWINS, SPCU, "analyte") or not _has_the_pattern(texts, declared):
        return False
    words = fold(" ".join([place, *(text for written in texts.values() for text in written)]))
    telling = _TELLING_WORDS.get(name)
    return telling is None or bool(telling.search(words))


def _has_the_pattern(texts: Texts, declared: Texts) -> bool:
    """Patients who share a value share a code, and patients who do not, do not."""
    pairs = [(frozenset(declared[c]), frozenset(written)) for c, written in texts.items() if written and c in declared]
    values, codes = {value for value, _ in pairs}, {code for _, code in pairs}
    return _FEWEST_CASES <= len(values) == len(codes) == len(set(pairs)) <= len(pairs) - _FEWEST_CASES
