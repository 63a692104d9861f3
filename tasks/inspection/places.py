"""Suggest `fields`: which unread place holds a value that is otherwise not seen."""

import re
from collections.abc import Iterator
from datetime import date

from contextsafe.contracts.case import Case
from contextsafe.contracts.pack import Pack
from contextsafe.contracts.readings import Reading
from contextsafe.contracts.terminology import fold, meaning
from contextsafe.contracts.values import IDENTITY, LAB, NAME, PRONOUNS, SEX, SPCU, presence

# In the pack, pronouns and identity go together, so only a word can tell local codes for them apart.
_TELLING_WORDS: dict[str, re.Pattern[str]] = {
    PRONOUNS: re.compile(r"pron|\b(she|he|they|her|him|them)\b"),
    IDENTITY: re.compile(r"gender|ident|\b(woman|man|female|male|non-?binary|nb)\b"),
}
_FEWEST_CASES = 2
_SHARE_THAT_MUST_FIT = 0.75

Texts = dict[str, set[str]]


def suggest_fields(unread: dict[str, Texts], reading: Reading, pack: Pack, as_of: date) -> dict[str, str]:
    declared: dict[str, Texts] = {}
    for case in pack.cases:
        for name, text in _declared(case, pack, as_of):
            if text:
                declared.setdefault(name, {}).setdefault(case.case_id, set()).add(_said(text))
    seen = set(_read_already(reading))
    found: dict[str, str] = {}
    for fits in (_holds_the_values, _holds_local_codes):
        for name in (name for name in declared if name not in seen):
            for place, texts in sorted(unread.items()):
                is_free = name not in found and place not in found.values() and _can_hold(place, name)
                if is_free and fits(name, place, texts, declared[name]):
                    found[name] = place
    return found


def _declared(case: Case, pack: Pack, as_of: date) -> Iterator[tuple[str, str | None]]:
    for concept in (NAME, PRONOUNS, IDENTITY):
        value = getattr(case.concepts, concept)
        if value and presence(value) != "absent":
            yield concept, value.value or value.status
    for sex in case.concepts.recorded_sex_or_gender:
        yield f"{SEX}.{sex.context}", sex.value
    for order in case.orders:
        spcu, result = case.spcu_for(order.order_id, as_of), pack.lab_table.expected(case, order, as_of).result
        yield SPCU, spcu.value if spcu else None
        yield from (("analyte", result.analyte), ("value", result.value), ("unit", result.unit), ("flag", result.flag))
        yield "range", f"{result.low}-{result.high}" if result.low and result.high else None


def _read_already(reading: Reading) -> Iterator[str]:
    for statement in (sighting.statement for sighting in reading.sightings):
        for token in statement.tokens:
            if token.concept == LAB:
                parts = {"analyte": token.analytes, "value": token.code, "unit": token.unit}
                yield from (
                    name for name, part in (parts | {"range": token.ranges, "flag": token.flag}).items() if part
                )
            elif token.concept == SEX:
                yield f"{SEX}.{token.context}"
            elif token.concept != NAME or token.context in ("usual", "customary"):
                yield token.concept


def _can_hold(place: str, name: str) -> bool:
    """The standard's own places for sex and names are never offered as the place of something else."""
    is_v2 = bool(re.match(r"[A-Z][A-Z0-9]{2}[-:]", place))
    if place.startswith("PID-5"):
        return name == NAME and place not in ("PID-5:", "PID-5:L")
    is_result_part = name in ("analyte", "value", "unit", "range", "flag")
    return place != "PID-8" and not (is_result_part and (is_v2 or "://" in place))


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
    """Patients who share a value share a code, and patients who do not, do not."""
    if name not in (PRONOUNS, IDENTITY, SPCU, "analyte"):
        return False
    pairs = [(frozenset(declared[c]), frozenset(written)) for c, written in texts.items() if written and c in declared]
    values, codes = {value for value, _ in pairs}, {code for _, code in pairs}
    if not _FEWEST_CASES <= len(values) == len(codes) == len(set(pairs)) <= len(pairs) - _FEWEST_CASES:
        return False
    words = fold(" ".join([place, *(text for code in codes for text in code)]))
    telling = _TELLING_WORDS.get(name)
    return telling is None or bool(telling.search(words))
