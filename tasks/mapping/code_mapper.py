"""Give one raw value its canonical form."""

import re
from typing import Any

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.glossary import Glossary
from contextsafe.contracts.mapping import Binding, MappingProfile, MappingRow
from contextsafe.contracts.mapping_checks import binding_of, carrier_of, facet_of, is_asku_for_declined, target_of
from contextsafe.contracts.observations import LocalToken
from contextsafe.contracts.readings import AnyRawValue, Content, RawCode, RawName, RawResult, RawValue
from contextsafe.contracts.terminology import (
    CLOSED_SYSTEMS,
    FHIR_GENDER,
    LOINC,
    PRESENCE,
    RESULT_STATUSES,
    SNOMED,
    V2_SEX,
    canonical_value,
    fold,
    meaning,
)
from contextsafe.contracts.traits import Traits, has_room
from contextsafe.contracts.values import (
    IDENTITY,
    LAB,
    NAME,
    SEX,
    SPCU,
    VALUE_TYPES,
    Concept,
    LabResult,
    Period,
    Value,
)
from contextsafe.contracts.wordings import agree, plain_meaning

SEX_SYSTEMS = (V2_SEX, FHIR_GENDER)
_CODE_SHAPES = {SNOMED: re.compile("[0-9]{6,18}"), LOINC: re.compile("LA[0-9]+-[0-9]")}


class CodeMapper:
    """Explains codes by the standards, the pack's words and one boundary's mapping."""

    def __init__(self, profile: MappingProfile | None, glossary: Glossary) -> None:
        self._glossary = glossary
        self._rows: dict[tuple[str, str, str], list[MappingRow]] = {}
        self._all_rows = profile.rows if profile else ()
        for row in self._all_rows:
            self._rows.setdefault((row.source.concept, facet_of(row), fold(row.source.token)), []).append(row)

    def word(self, concept: Concept, facet: str, tokens: tuple[str, ...]) -> str | None:
        """The first of a field's codes that the pack or the profile explains."""
        # A laboratory often has one code for a test and for its only analyte.
        twin = {"test": "analyte", "analyte": "test"}.get(facet, facet)
        for token in tokens:
            rows = self._rows.get((concept, facet, fold(token))) or self._rows.get((concept, twin, fold(token)))
            if rows:
                return self._glossary.spelling(facet, target_of(rows[0])) or target_of(rows[0])
            if known := self._glossary.spelling(facet, token):
                return token if facet == "unit" else known
        return None

    def value(
        self, raw: AnyRawValue, content: Content, traits: Traits, order_id: str | None
    ) -> tuple[Value, tuple[LocalToken, ...]]:
        """The canonical value, and those of its codes that nothing explains."""
        unbound: list[LocalToken] = []

        def word(facet: str, *written: str | None) -> str | None:
            given = tuple(filter(None, written))
            known = self.word(raw.concept, facet, given)
            if given and known is None:
                unbound.append(LocalToken(facet=facet, carrier=facet, token=given[0]))
            return known or next(iter(given), None)

        if isinstance(raw, RawResult):
            words = {"analyte": word("analyte", *raw.analytes or ()), "unit": word("unit", raw.unit)}
            return _result(raw, order_id, flag=word("flag", raw.flag), **words), tuple(unbound)

        facets, binding = self._stated(raw, unbound)
        if isinstance(raw, RawName):
            facets["use"] = raw.use
        elif raw.concept == SEX:
            facets["context"] = word("context", raw.context)
            facets["source"] = word("source", raw.source)
            # A row may supply what a record has no room for, but never what a source has lost.
            if binding and not has_room((*traits.room, *content.carries), SEX, f"{raw.context}.source"):
                facets["source"] = binding.source
        elif raw.concept == SPCU:
            ids = self._glossary.support.get(content.case_id, {})
            # A link that has slipped onto a result is detached. It is not a local code, for a row to explain.
            links = [code for code in raw.support or () if not self._is_a_result(code)]
            codes = [word("support", code) or code for code in links]
            facets["supporting_observation_ids"] = tuple(dict.fromkeys(ids.get(code, code) for code in codes)) or None
            facets["context_id"] = order_id
        period = Period(start=raw.start, end=raw.end) if raw.start or raw.end else None
        return VALUE_TYPES[raw.concept].model_validate(facets | {"period": period}), tuple(unbound)

    def _is_a_result(self, code: str) -> bool:
        return bool(self.word(LAB, "analyte", (code,))) and not self._glossary.spelling("support", code)

    def _row_for(self, raw: RawValue) -> MappingRow | None:
        # A code that says it is an administrative sex is one, wherever it stands.
        if raw.concept != SEX and _system(raw) in SEX_SYSTEMS:
            return None
        rows = self._rows.get((raw.concept, "value", fold(raw.written or "")), ())
        row = next((row for row in rows if carrier_of(row) in (None, fold(raw.carrier))), None)
        if row and _contradicts_its_text(raw, target_of(row)):
            cause = f"the row makes one value of a code that {raw.carrier} sends with the text of another"
            where = f"rows[{self._all_rows.index(row)}]"
            raise Refusal("mapping_contradicts_text", where, cause, "Correct the row, or the sender's code table.")
        return row

    def _stated(self, raw: RawValue, unbound: list[LocalToken]) -> tuple[dict[str, Any], Binding | None]:
        concept, row = raw.concept, self._row_for(raw)
        written = target_of(row) if row else raw.written
        status = PRESENCE.get(fold(written), "specified") if written else "absent"
        if concept == NAME and written and fold(written) not in ("declined", "unknown", "absent"):
            status = "specified"  # Some people are called Na or Nav.
        canonical = canonical_value(concept, written or "", None if row else _system(raw))
        if written and status == "specified" and not (canonical or row or concept == NAME or _is_standard(raw)):
            unbound.append(LocalToken(facet="value", carrier=raw.carrier, token=written))
        value = canonical or written if status == "specified" else None
        binding = binding_of(row) if row else None
        if concept in (SEX, SPCU):
            return {"value": None if status == "absent" else value or status}, binding
        facets = {"status": status, "value": value}
        if concept == IDENTITY and value:
            replaced = fold(value) != fold(raw.written or "")
            bound = binding and binding.code_system
            facets["code_system"] = (bound or (SNOMED if canonical else None)) if replaced else _system(raw)
        return facets, binding


def _system(raw: RawValue) -> str | None:
    return raw.system if isinstance(raw, RawCode) else None


def _is_standard(raw: RawValue) -> bool:
    """Whether it is a standard's code, though not one of the pack's. A site's own words, such as Woman, are not."""
    written, system = raw.written or "", _system(raw)
    if system in _CODE_SHAPES and _CODE_SHAPES[system].fullmatch(written):
        return True
    is_a_code = system in CLOSED_SYSTEMS or raw.concept == SEX or any(map(str.isdigit, written))
    return is_a_code and meaning(raw.concept, written) not in (None, "female", "male", "nonbinary")


def _contradicts_its_text(raw: RawValue, target: str) -> bool:
    """Only a local code takes its meaning from a row. A standard one that disagrees with its text is a finding."""
    if not isinstance(raw, RawCode) or is_asku_for_declined(raw.written or "", target):
        return False
    is_local = meaning(raw.concept, raw.written or "") is None
    return is_local and not all(agree(plain_meaning(raw.concept, target), said) for said in raw.also_says or ())


def _result(raw: RawResult, order_id: str | None, **words: str | None) -> LabResult:
    first, *others = raw.ranges or [None]
    return LabResult(
        **(dict(first) if first else {}),
        **words,
        other_ranges=tuple(filter(None, others)) or None,
        value=raw.written,
        order_id=order_id,
        specimen_id=raw.specimens[0] if raw.specimens else None,
        # A status that we do not know cannot be taken as final.
        status=RESULT_STATUSES.get(fold(raw.status), "preliminary") if raw.status else None,
    )
