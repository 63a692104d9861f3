"""Check a mapping profile. It may explain a site's local tokens; it must not be able to hide a fault."""

from contextsafe.contracts.errors import Refusal, inside
from contextsafe.contracts.glossary import Glossary
from contextsafe.contracts.mapping import Binding, MappingProfile, MappingRow
from contextsafe.contracts.observations import crossing_refusal
from contextsafe.contracts.terminology import (
    CANONICAL,
    EXTENSIONS,
    PRESENCE,
    RARER_PRONOUNS,
    SYNTHETIC_PREFIX,
    fold,
    meaning,
)
from contextsafe.contracts.values import (
    ADMINISTRATIVE,
    CONCEPTS,
    IDENTITY,
    LAB,
    NAME,
    PRONOUNS,
    SEX,
    SPCU,
    Concept,
)
from contextsafe.contracts.wordings import agree, plain_meaning

# A row binds a concept's value, unless its carrier or its target names one of these facets.
_FACET_CARRIERS: dict[Concept, dict[str, tuple[str, ...]]] = {
    LAB: {
        "test": ("obr-4", "servicerequest.code", "diagnosticreport.code"),
        "analyte": ("obx-3", "observation.code"),
        "unit": ("obx-6", "observation.valuequantity"),
        "flag": ("obx-8", "observation.interpretation"),
    },
    SEX: {"context": ("gsr-5", "type"), "source": ("gsr-6", "sourcedocument")},
    SPCU: {"support": ("gsc-7", "supportinginfo")},
}
_ADMINISTRATIVE_CARRIERS = ("pid-8", "patient.gender", "sex")
_CARRIER_CONCEPTS: dict[str, Concept] = {
    **dict.fromkeys((*_ADMINISTRATIVE_CARRIERS, "gsr-4"), SEX),
    **dict.fromkeys(("pid-5", "patient.name"), NAME),
    "gsc-4": SPCU,
    **{fold(url): concept for concept, url in EXTENSIONS.items()},
    **{concept: concept for concept in CONCEPTS},
}


def check_profile(profile: MappingProfile, glossary: Glossary) -> None:
    earlier: dict[tuple[str, str, str], list[MappingRow]] = {}
    for index, row in enumerate(profile.rows):
        with inside(f"rows[{index}]"):
            check_row(row, glossary)
            alike = earlier.setdefault((row.source.concept, facet_of(row), fold(row.source.token)), [])
            if any(_overlap(row, other) and fold(target_of(row)) != fold(target_of(other)) for other in alike):
                raise Refusal("mapping_conflict", "", "an earlier row binds this token differently", "Keep one.")
            alike.append(row)


def _overlap(one: MappingRow, other: MappingRow) -> bool:
    return facet_of(one) != "value" or len({carrier_of(one), carrier_of(other)} - {None}) < 2


def carrier_of(row: MappingRow) -> str | None:
    """The folded name of the field that the row applies to, or None for any field."""
    return None if row.source.carrier in (None, "*") else fold(row.source.carrier or "")


def binding_of(row: MappingRow) -> Binding:
    value = row.target.value
    return Binding(value=value) if isinstance(value, str) else value


def facet_of(row: MappingRow) -> str:
    """The part of a concept that the row binds, such as its value or its unit."""
    facets = _FACET_CARRIERS.get(row.source.concept, {})
    binding = binding_of(row)
    named = [facet for facet, carriers in facets.items() if carrier_of(row) in (facet, *carriers)]
    given = [facet for facet in facets if getattr(binding, facet) and not binding.value]
    return next(iter(named + given), "value")


def target_of(row: MappingRow) -> str:
    """The token that the source should have written."""
    binding = binding_of(row)
    if binding.status not in (None, "specified"):
        return binding.status or ""
    return getattr(binding, facet_of(row)) or binding.value or binding.test or binding.analyte or ""


def check_row(row: MappingRow, glossary: Glossary) -> None:
    """Refuse a row that crosses concepts, binds nothing or could hide a fault."""
    concept, token, target, facet = row.source.concept, row.source.token, target_of(row), facet_of(row)
    crosses = _CARRIER_CONCEPTS.get(carrier_of(row) or "", concept) != concept
    if row.target.concept != concept or crosses or (concept == SPCU and token in CANONICAL[IDENTITY]):
        raise crossing_refusal(row.target.concept, "")
    if not target or (concept == LAB and facet == "value"):
        mend = "Give the target a value. For a lab result, set the carrier to test, analyte, unit or flag."
        raise Refusal("invalid_mapping_row", "", "the row does not say what it binds", mend)
    if carrier_of(row) in _ADMINISTRATIVE_CARRIERS and binding_of(row).context not in (None, ADMINISTRATIVE):
        raise _hides_a_fault("this carrier is administrative sex, and cannot stand for another record")
    if "^" in token or token == '""':
        raise _hides_a_fault("this token is a damaged or cleared field, not a local code")
    if fold(token) == fold(target):
        return
    if concept == NAME and (glossary.spelling("name", token) or token.upper().startswith(SYNTHETIC_PREFIX)):
        cause = "the row would let a legal, former or damaged name pass for the name to use"
        raise Refusal("prohibited_name_mapping", "", cause, "Remove the row, and fix the interface.")
    if _rebinds(concept, token, target) if facet == "value" else _is_known_word(glossary, facet, token, target):
        raise _hides_a_fault("this token already has a standard meaning, and it is not the target's")


def is_allowed(row: MappingRow, glossary: Glossary) -> bool:
    """Whether a profile could hold this row."""
    try:
        check_row(row, glossary)
    except Refusal:
        return False
    return True


def _rebinds(concept: Concept, token: str, target: str) -> bool:
    said, wanted = plain_meaning(concept, token), plain_meaning(concept, target)
    if said is None or is_asku_for_declined(token, target):
        return False
    # LOINC's rarer pronouns have no words of ours, so a case may spell them its own way.
    if concept == PRONOUNS and said in RARER_PRONOUNS and wanted is None:
        return False
    # A code has one meaning. A site's words, such as Transgender woman, may be narrower than the target.
    is_kept = said == wanted or (wanted is not None and meaning(concept, token) is None and agree(said, wanted))
    return not is_kept and (concept != NAME or fold(token) in PRESENCE)


def is_asku_for_declined(token: str, target: str) -> bool:
    """US systems use ASKU for "choose not to disclose"."""
    return fold(token) == "asku" and PRESENCE.get(fold(target)) == "declined"


def _is_known_word(glossary: Glossary, facet: str, token: str, target: str) -> bool:
    if facet == "context" and fold(target) == ADMINISTRATIVE:
        return True
    kinds = ("test", "analyte") if facet in ("test", "analyte") else (facet,)
    return any(glossary.spelling(kind, token) not in (None, glossary.spelling(kind, target)) for kind in kinds)


def _hides_a_fault(cause: str) -> Refusal:
    return Refusal("standard_value_rebound", "", cause, "Remove the row. A mapping binds only local codes.")
