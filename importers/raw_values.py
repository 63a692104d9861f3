"""Make raw values from the pieces that every format has: codings, names, results and local fields."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

from contextsafe.contracts.pathway import RECORDED_SEX_FIELD
from contextsafe.contracts.readings import AnyRawValue, RawCode, RawName, RawResult, UnreadRange
from contextsafe.contracts.terminology import (
    BIRTH,
    BIRTH_QUESTION,
    CANONICAL,
    CLOSED_SYSTEMS,
    COMMON_UNITS,
    CONTEXTS,
    FLAGS,
    LOINC,
    QUESTIONS,
    SAME_IDENTITY,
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
    CodedConcept,
    Concept,
)
from contextsafe.contracts.wordings import PRONOUNS_OF_TITLES, agree, value_said
from contextsafe.importers.gate import Gate
from contextsafe.importers.ranges import Ranges
from contextsafe.importers.times import period_facets

CLEARED = '""'
NOT_A_NUMBER = "not a number"
ALL_OF_A_PATIENT = tuple(f"{concept}.*" for concept in (IDENTITY, PRONOUNS, NAME, SEX))
ALL_OF_AN_SPCU, ALL_OF_A_RESULT = f"{SPCU}.*", f"{LAB}.*"

_NUMERIC_RESULT = re.compile(rf"=?\s*((?:[<>]=?)?)\s*({NUMBER})")
_SUFFIX = re.compile(r", *(?:jr|sr|ii|iii|iv|md|phd)\.?(?=,|$)", re.IGNORECASE)
_TITLES = (*PRONOUNS_OF_TITLES, "mx", "dr")
# A shorter code of a site's own, such as M or U, may look like a standard one by chance.
_SHORTEST_TELLING_CODE = 4
_SYSTEMS_OF_IDENTITIES = dict.fromkeys(CANONICAL[IDENTITY], SNOMED)
_SYSTEMS_OF_IDENTITIES |= {code: system for system, code in SAME_IDENTITY if system == LOINC}
_LOCAL_QUESTION = re.compile(r"(?:OBX|GSP|Observation):(.+)")


class Coded(NamedTuple):
    """A v2 CWE or a FHIR CodeableConcept: pairs of code and system, the text, and any other wordings of it."""

    codings: tuple[tuple[str, str], ...] = ()
    text: str = ""
    other_texts: tuple[str, ...] = ()

    @property
    def codes(self) -> tuple[str, ...]:
        return tuple(code for code, _ in self.codings)

    @property
    def label(self) -> str | None:
        return self.codings[0][0] if self.codings else self.text or None

    @property
    def context(self) -> str | None:
        """What it says as the context of a recorded sex."""
        return next((CONTEXTS[code] for code in self.codes if code in CONTEXTS), self.label)


def coded_values(concept: Concept, coded: Coded, carrier: str, field: str, **facets: Any) -> list[AnyRawValue]:
    """The standard coding, else the first, else the text. Standard codings that disagree all count."""
    if concept == NAME:  # A place that is named for the name to use holds that and no other.
        period = {name: facet for name, facet in facets.items() if name not in ("context", "source", "support")}
        return _name(coded.label or "", "usual", carrier, field, **period)
    value = partial(RawCode, cast(CodedConcept, concept), carrier, field, **facets)
    if coded.label == CLEARED:
        return [value(state="cleared")]
    codings = [(code, system_uri(system)) for code, system in coded.codings]
    standard = {
        meaning(concept, code): (code, system) for code, system in codings[::-1] if is_canonical(concept, code, system)
    }
    chosen = sorted(standard.values()) or codings[:1]
    if not chosen:
        return [value(written=coded.text)] if coded.text else []
    others = [code for code, system in codings if len(code) >= _SHORTEST_TELLING_CODE or system in CLOSED_SYSTEMS]
    said = {value_said(concept, wording) for wording in (coded.text, *coded.other_texts, *others)}
    return [
        value(written=code, system=system or None, also_says=_contrary(said, meaning(concept, code)))
        for code, system in chosen
    ]


def _contrary(said: set[str | None], own: str | None) -> tuple[str, ...] | None:
    """What a local code's text says is always kept, for a mapping row to be held to."""
    return tuple(sorted(other for other in said if other and (own is None or not agree(own, other)))) or None


def name_values(
    gate: Gate, given: str, use: str | None, carrier: str, field: str, index: int = 0, **facets: Any
) -> list[AnyRawValue]:
    """A name is taken if it may be the name to use, or is one of the pack's. Of another legal name, only its type."""
    if use == "legal" and not gate.keeps_name(given) and gate.keeps_name(given_name(given)):
        given = given_name(given)  # The field holds an initial or the family name too.
    is_blank = not given or (given == CLEARED and use != "legal")
    if is_blank or use in ("usual", "customary") or gate.keeps_name(given):
        return _name(given, use, carrier, field, state="ended" if use == "old" else None, **facets)
    # Receivers take a first name that has no type for the legal one.
    is_untyped = use is None and index == 0 and len(given) > len("X.")
    is_legal = use == "legal" or (is_untyped and not gate.has_a_part_of_a_name(given))
    return [RawName("name_to_use", carrier, field, use="legal", **facets)] if is_legal else []


def _name(given: str, use: str | None, carrier: str, field: str, **facets: Any) -> list[AnyRawValue]:
    if given == CLEARED:
        return [RawName("name_to_use", carrier, field, state="cleared", use=use)] if use == "usual" else []
    return [RawName("name_to_use", carrier, field, given, use=use, **facets)] if given else []


def given_name(whole: str) -> str:
    """The first given name in `Given Family` or `Family, Given`."""
    whole = _SUFFIX.sub("", whole)
    words = (whole.partition(",")[2] or whole).split()
    return next((word for word in words if word.rstrip(".").lower() not in _TITLES), "")


def result_value(
    carrier: str,
    field: str,
    *,
    analytes: tuple[str, ...],
    value: str,
    unit: str,
    ranges: Ranges,
    flags: Sequence[Coded],
    status: str,
    specimens: tuple[str, ...] = (),
    also_named: tuple[str, ...] = (),
) -> RawResult:
    """Only a number is taken as the value, because any other result may be a narrative."""
    number = _NUMERIC_RESULT.fullmatch(value)
    unreadable = ["value"] if value.strip('"') and not number else []
    if isinstance(ranges, UnreadRange):
        unreadable.append("range")
    return RawResult(
        "lab_result",
        carrier,
        field,
        number[1] + number[2] if number else None,
        state="cleared" if value == CLEARED else None,
        analytes=analytes or None,
        unit=unit.strip('"') or None,
        ranges=None if isinstance(ranges, UnreadRange) else ranges or None,
        unread_range=ranges if isinstance(ranges, UnreadRange) else None,
        flag=_one_flag([flag for coded in flags for flag in _flags_in(coded) if flag.strip('"')]),
        status=status or None,
        specimens=specimens or None,
        also_says=tuple(test for test in also_named if test not in analytes) or None,
        unreadable=tuple(unreadable) or None,
    )


def unit_of(code: str, shown: str) -> str:
    """The code. Where the unit that people see is plainly another, both, so that neither can pass alone."""
    return f"{code} ({shown})" if code != shown and {code, shown} <= COMMON_UNITS else code or shown


def _flags_in(coded: Coded) -> list[str]:
    """Every code of a flag, and any text that is itself a flag and says something else."""
    levels = {FLAGS.get(fold(code), "")[:1] for code in coded.codes}
    texts = [text for text in (coded.text, *coded.other_texts) if FLAGS.get(fold(text), "A")[:1] not in (*levels, "A")]
    return list(dict.fromkeys([*coded.codes, *texts])) or [coded.text]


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


def local_values(
    name: str, coded: Coded, carrier: str, field: str, sibling: Callable[[str], str | None]
) -> list[AnyRawValue]:
    """A value in a column or a site's own field. `sibling` gives its `.start` and so on, or None if there is none."""
    if (target := local_concept(name)) is None:
        return []
    concept, context = target
    facets = period_facets(sibling(f"{name}.start") or "", sibling(f"{name}.end") or "")
    if concept == IDENTITY and coded.label:
        system = sibling(f"{name}.code_system")
        if system is None and (own := _SYSTEMS_OF_IDENTITIES.get(fold(coded.label))):
            system = own  # The place has no room for a system, and the code is one of a kind.
        if system:
            codings = coded.codings or [(coded.text, "")]
            coded = coded._replace(codings=tuple((code, given or system) for code, given in codings))
    support = tuple(re.findall(r"[^\s;,|~]+", sibling(f"{name}.support") or "")) or None
    source = sibling(f"{name}.source") or None
    return coded_values(concept, coded, carrier, field, context=context, source=source, support=support, **facets)


def questions(fields: Iterable[tuple[str, str]]) -> dict[str, tuple[Concept, str | None]]:
    """Question codes that make an observation an identity answer: the standard ones and the site's own."""
    known = {code: (concept, BIRTH if code == BIRTH_QUESTION else None) for code, concept in QUESTIONS.items()}
    for name, place in fields:
        if (match := _LOCAL_QUESTION.fullmatch(place)) and (target := local_concept(name)):
            known[match[1]] = target
    return known
