"""Give one token its canonical value."""

from typing import Any

from contextsafe.contracts.glossary import Glossary
from contextsafe.contracts.mapping import Binding, MappingProfile, MappingRow
from contextsafe.contracts.mapping_checks import binding_of, carrier_of, facet_of, target_of
from contextsafe.contracts.observations import LocalToken
from contextsafe.contracts.readings import Statement, Token
from contextsafe.contracts.terminology import (
    CANONICAL,
    FHIR_GENDER,
    PRESENCE,
    RESULT_STATUSES,
    SNOMED,
    V2_SEX,
    fold,
)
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

SEX_SYSTEMS = (V2_SEX, FHIR_GENDER)


class Binder:
    def __init__(self, profile: MappingProfile | None, glossary: Glossary) -> None:
        self._glossary = glossary
        self._rows: dict[tuple[str, str, str], list[MappingRow]] = {}
        for row in profile.rows if profile else ():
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

    def value(self, token: Token, statement: Statement, order_id: str | None) -> tuple[Value, tuple[LocalToken, ...]]:
        """The value, and those of its tokens that nothing explains."""
        unbound: list[LocalToken] = []

        def word(facet: str, *written: str | None) -> str | None:
            given = tuple(filter(None, written))
            known = self.word(token.concept, facet, given)
            if given and known is None:
                unbound.append(LocalToken(facet=facet, carrier=facet, token=given[0]))
            return known or next(iter(given), None)

        if token.concept == LAB:
            words = {"analyte": word("analyte", *token.analytes or ()), "unit": word("unit", token.unit)}
            return _result(token, order_id, flag=word("flag", token.flag), **words), tuple(unbound)
        facets, binding = self._stated(token, unbound)
        if token.concept == NAME:
            facets["use"] = token.context
        elif token.concept == SEX:
            facets["context"] = word("context", token.context)
            facets["source"] = word("source", token.source)
            # A row may supply what a table has no column for, but never what a source has lost.
            if binding and statement.family == "table" and f"{SEX}.{token.context}.source" not in statement.carries:
                facets["source"] = binding.source
        elif token.concept == SPCU:
            ids = self._glossary.support.get(statement.case_id, {})
            # A link that has slipped onto a result is detached. It is not a local code, for a row to explain.
            links = [code for code in token.support or () if not self._is_a_result(code)]
            codes = [word("support", code) or code for code in links]
            facets["supporting_observation_ids"] = tuple(dict.fromkeys(ids.get(code, code) for code in codes)) or None
            facets["context_id"] = order_id
        period = Period(start=token.start, end=token.end) if token.start or token.end else None
        return VALUE_TYPES[token.concept].model_validate(facets | {"period": period}), tuple(unbound)

    def _is_a_result(self, code: str) -> bool:
        return bool(self.word(LAB, "analyte", (code,))) and not self._glossary.spelling("support", code)

    def _row_for(self, token: Token) -> MappingRow | None:
        # A code that says it is an administrative sex is one, wherever it stands.
        if token.concept != SEX and token.system in SEX_SYSTEMS:
            return None
        rows = self._rows.get((token.concept, "value", fold(token.code or "")), ())
        return next((row for row in rows if carrier_of(row) in (None, fold(token.carrier))), None)

    def _stated(self, token: Token, unbound: list[LocalToken]) -> tuple[dict[str, Any], Binding | None]:
        concept, row = token.concept, self._row_for(token)
        written = target_of(row) if row else token.code
        status = PRESENCE.get(fold(written), "specified") if written else "absent"
        if concept == NAME and written and fold(written) not in ("declined", "unknown", "absent"):
            status = "specified"  # Some people are called Na or Nav.
        canonical = CANONICAL.get(concept, {}).get(fold(written or ""))
        if written and status == "specified" and not canonical and not row and concept != NAME:
            unbound.append(LocalToken(facet="value", carrier=token.carrier, token=written))
        value = canonical or written if status == "specified" else None
        binding = binding_of(row) if row else None
        if concept in (SEX, SPCU):
            return {"value": None if status == "absent" else value or status}, binding
        facets = {"status": status, "value": value}
        if concept == IDENTITY and value:
            replaced = binding is not None and fold(value) != fold(token.code or "")
            bound = binding and binding.code_system
            facets["code_system"] = (bound or (SNOMED if canonical else None)) if replaced else token.system
        return facets, binding


def _result(token: Token, order_id: str | None, **words: str | None) -> LabResult:
    first, *others = token.ranges or [None]
    return LabResult(
        **(dict(first) if first else {}),
        **words,
        other_ranges=tuple(filter(None, others)) or None,
        value=token.code,
        order_id=order_id,
        specimen_id=token.specimens[0] if token.specimens else None,
        # A status that we do not know cannot be taken as final.
        status=RESULT_STATUSES.get(fold(token.status), "preliminary") if token.status else None,
    )
