"""Make tokens from the pieces that every format has: codings, names, results and local fields."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from contextsafe.contracts.pathway import RECORDED_SEX_FIELD
from contextsafe.contracts.readings import Token
from contextsafe.contracts.terminology import (
    BIRTH,
    BIRTH_QUESTION,
    CANONICAL,
    FLAGS,
    QUESTIONS,
    SNOMED,
    fold,
    is_canonical,
    meaning,
    system_uri,
)
from contextsafe.contracts.text import NUMBER
from contextsafe.contracts.values import (
    ADMINISTRATIVE,
    CONCEPTS,
    IDENTITY,
    LAB,
    NAME,
    PRONOUNS,
    SEX,
    SPCU,
    Bounds,
    Concept,
)
from contextsafe.importers.gate import Gate
from contextsafe.importers.times import period_facets

CLEARED = '""'
NOT_A_NUMBER = "not a number"
ALL_OF_A_PATIENT = tuple(f"{concept}.*" for concept in (IDENTITY, PRONOUNS, NAME, SEX))
ALL_OF_AN_SPCU, ALL_OF_A_RESULT = f"{SPCU}.*", f"{LAB}.*"

_NUMERIC_RESULT = re.compile(rf"=?\s*((?:[<>]=?)?)\s*({NUMBER})")
_TITLES = ("mr", "mrs", "ms", "mx", "miss", "dr")
_LOCAL_QUESTION = re.compile(r"(?:OBX|GSP|Observation):(.+)")


class Coded(NamedTuple):
    """A v2 CWE or a FHIR CodeableConcept: pairs of code and system, and the text."""

    codings: tuple[tuple[str, str], ...] = ()
    text: str = ""

    @property
    def codes(self) -> tuple[str, ...]:
        return tuple(code for code, _ in self.codings)

    @property
    def label(self) -> str | None:
        return self.codings[0][0] if self.codings else self.text or None


def coded_tokens(concept: Concept, coded: Coded, carrier: str, field: str, **facets: Any) -> list[Token]:
    """The standard coding, else the first, else the text. Standard codings that disagree all count."""
    if coded.label == CLEARED:
        facets["state"] = "cleared"
        return [Token(concept, carrier, field, **facets)]
    standard = {meaning(concept, c): (c, system) for c, system in reversed(coded.codings) if is_canonical(concept, c)}
    chosen = sorted(standard.values()) or coded.codings[:1]
    if not chosen:
        return [Token(concept, carrier, field, coded.text, is_text=True, **facets)] if coded.text else []
    return [Token(concept, carrier, field, code, system_uri(system) or None, **facets) for code, system in chosen]


def name_tokens(gate: Gate, given: str, use: str | None, carrier: str, field: str, **facets: Any) -> list[Token]:
    """`use` is usual, customary, legal, old, nickname, other, or None for an untyped name."""
    if given == CLEARED:
        return [Token(NAME, carrier, field, state="cleared", context=use)] if use == "usual" else []
    if given and (use in ("usual", "customary") or gate.keeps_name(given)):
        return [Token(NAME, carrier, field, given, context=use, state="ended" if use == "old" else None, **facets)]
    return [Token(NAME, carrier, field, context=use)] if given and use == "legal" else []


def given_name(whole: str) -> str:
    """The first given name in `Given Family` or `Family, Given`."""
    words = (whole.partition(",")[2] or whole).split()
    return next((word for word in words if word.rstrip(".").lower() not in _TITLES), "")


def result_token(
    carrier: str,
    field: str,
    *,
    analytes: tuple[str, ...],
    value: str,
    unit: str,
    ranges: tuple[Bounds, ...] | None,
    flags: Sequence[str],
    status: str,
    specimens: tuple[str, ...] = (),
) -> Token:
    """Only a number is taken as the value, because any other result may be a narrative. None is no readable range."""
    number = _NUMERIC_RESULT.fullmatch(value)
    unreadable = ["value"] if value.strip('"') and not number else []
    if ranges is None:
        unreadable.append("range")
    flags = [flag for flag in flags if flag.strip('"')]
    return Token(
        LAB,
        carrier,
        field,
        number[1] + number[2] if number else None,
        state="cleared" if value == CLEARED else None,
        analytes=analytes or None,
        unit=unit.strip('"') or None,
        ranges=ranges or None,
        flag=_one_flag(flags),
        status=status or None,
        specimens=specimens or None,
        unreadable=tuple(unreadable) or None,
    )


def _one_flag(flags: Sequence[str]) -> str | None:
    """Flags that contradict each other stay together, so that none of them can pass."""
    levels = {FLAGS.get(fold(flag), "")[:1] for flag in flags} & {"H", "L", "N"}
    return "~".join(sorted(flags)) if len(levels) > 1 else min(flags, key=_flag_rank, default=None)


def _flag_rank(flag: str) -> tuple[int, str]:
    """Of several flags, the one that gives a direction says the most."""
    standard = FLAGS.get(fold(flag), "")
    return (0 if standard[:1] in ("H", "L") else 1 if standard else 2), flag


def local_concept(name: str) -> tuple[Concept, str | None] | None:
    """The concept and context that a key of `fields` gives the value of, if it gives one."""
    match = RECORDED_SEX_FIELD.fullmatch(name)
    if match and not match[2]:
        return SEX, match[1]
    concept = next((concept for concept in CONCEPTS if concept == name), None)
    return (concept, ADMINISTRATIVE if concept == SEX else None) if concept else None


def local_tokens(
    gate: Gate, name: str, coded: Coded, carrier: str, field: str, sibling: Callable[[str], str | None]
) -> list[Token]:
    """A value in a column or a site's own field. `sibling` gives its `.start` and so on, or None if there is none."""
    if (target := local_concept(name)) is None:
        return []
    concept, context = target
    facets = period_facets(sibling(f"{name}.start") or "", sibling(f"{name}.end") or "")
    if concept == NAME:
        return name_tokens(gate, coded.label or "", "usual", carrier, field, **facets)
    if concept == IDENTITY and coded.label:
        system = sibling(f"{name}.code_system")
        if system is None and coded.label in CANONICAL[IDENTITY]:
            system = SNOMED  # The place has no room for a system, and the code is one of a kind.
        if system:
            coded = Coded(tuple((code, own or system) for code, own in coded.codings or [(coded.text, "")]))
    support = tuple(re.findall(r"[^\s;,|~]+", sibling(f"{name}.support") or "")) or None
    source = sibling(f"{name}.source") or None
    return coded_tokens(concept, coded, carrier, field, context=context, source=source, support=support, **facets)


def questions(fields: dict[str, str]) -> dict[str, tuple[Concept, str | None]]:
    """Question codes that make an observation an identity answer: the standard ones and the site's own."""
    known = {code: (concept, BIRTH if code == BIRTH_QUESTION else None) for code, concept in QUESTIONS.items()}
    for name, place in fields.items():
        if (match := _LOCAL_QUESTION.fullmatch(place)) and (target := local_concept(name)):
            known[match[1]] = target
    return known
