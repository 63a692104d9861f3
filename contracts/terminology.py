"""Standard codes, and what each one means. A token that is in no table here is local."""

import re
import unicodedata

from contextsafe.contracts.values import IDENTITY, PRONOUNS, SEX, SPCU, Concept, Presence, ResultStatus

SYNTHETIC_SYSTEM = "urn:contextsafe:synthetic"
SYNTHETIC_PREFIX = "CSYN-"

_HL7 = "http://terminology.hl7.org/CodeSystem/"
SNOMED = "http://snomed.info/sct"
LOINC = "http://loinc.org"
UCUM = "http://unitsofmeasure.org"
SPCU_SYSTEM = _HL7 + "sex-parameter-for-clinical-use"
ABSENT_REASON = _HL7 + "data-absent-reason"
NULL_FLAVOR = _HL7 + "v3-NullFlavor"
V2_SEX = _HL7 + "v2-0001"
INTERPRETATION = _HL7 + "v3-ObservationInterpretation"
FHIR_GENDER = "http://hl7.org/fhir/administrative-gender"
FHIR_IDENTITY = "http://hl7.org/fhir/gender-identity"
# No site can add a code of its own to these. It can to HL7's table of sexes.
CLOSED_SYSTEMS = (SNOMED, LOINC, SPCU_SYSTEM, ABSENT_REASON, NULL_FLAVOR, FHIR_GENDER, FHIR_IDENTITY)

V2_SYSTEMS = {
    "SCT": SNOMED,
    "LN": LOINC,
    "UCUM": UCUM,
    "SPCU": SPCU_SYSTEM,
    "DAR": ABSENT_REASON,
    "NULLFL": NULL_FLAVOR,
    "HL70001": V2_SEX,
    "HL70078": INTERPRETATION,
}
_OIDS = {
    "6.96": SNOMED,
    "6.1": LOINC,
    "4.642.4.2038": SPCU_SYSTEM,
    "4.642.4.1048": ABSENT_REASON,
    "5.1008": NULL_FLAVOR,
    "18.2": V2_SEX,
}
_SYSTEMS = {
    **V2_SYSTEMS,
    **{f"{prefix}2.16.840.1.113883.{oid}": uri for oid, uri in _OIDS.items() for prefix in ("", "URN:OID:")},
    **dict.fromkeys(("SNM", "SNM3", "SNOMED", "SNOMEDCT", "SNOMED-CT", "SNOMED CT"), SNOMED),
    "LOINC": LOINC,
}

STRUCTURE = "http://hl7.org/fhir/StructureDefinition/"
EXTENSIONS: dict[Concept, str] = {
    IDENTITY: STRUCTURE + "individual-genderIdentity",
    PRONOUNS: STRUCTURE + "individual-pronouns",
    SEX: STRUCTURE + "individual-recordedSexOrGender",
    SPCU: STRUCTURE + "patient-sexParameterForClinicalUse",
}

BIRTH = "sex-assigned-at-birth"
BIRTH_QUESTION = "76689-9"
QUESTION_CODES: dict[Concept, str] = {
    IDENTITY: "76691-5",
    PRONOUNS: "90778-2",
    SEX: "99502-7",
    SPCU: "99501-9",
}
QUESTIONS: dict[str, Concept] = {code: concept for concept, code in QUESTION_CODES.items()} | {BIRTH_QUESTION: SEX}
SEXUAL_ORIENTATION_QUESTION = "76690-7"
CONTEXTS = {BIRTH_QUESTION: BIRTH, "1515311000168102": BIRTH}

_US_CORE = "http://hl7.org/fhir/us/core/StructureDefinition/us-core-"
_EPIC = "http://open.epic.com/FHIR/StructureDefinition/extension/"
# Each extension that is read, with its concept and the context of a recorded sex.
KNOWN_EXTENSIONS: dict[str, tuple[Concept, str | None]] = {
    **{url: (concept, None) for concept, url in EXTENSIONS.items()},
    STRUCTURE + "patient-genderIdentity": (IDENTITY, None),
    STRUCTURE + "patient-pronouns": (PRONOUNS, None),
    STRUCTURE + "patient-sexForClinicalUse": (SPCU, None),
    _US_CORE + "genderIdentity": (IDENTITY, None),
    _US_CORE + "birthsex": (SEX, BIRTH),
    _US_CORE + "sex": (SEX, "us-core-sex"),
    _US_CORE + "individual-sex": (SEX, "us-core-sex"),
    "http://hl7.org/fhir/us/ecr/StructureDefinition/us-ph-genderidentity-extension": (IDENTITY, None),
    # Epic's calculated pronouns may be derived, not stated, so a site must ask for them under `fields`.
    _EPIC + "legal-sex": (SEX, "legal-sex"),
    _EPIC + "sex-for-clinical-use": (SPCU, None),
}

# An OBX has no field for these facets, so they ride in further OBX segments with the same OBX-4.
COMPANION_CODES = {
    "context": "CS-CONTEXT",
    "source": "CS-SOURCE",
    "period": "CS-PERIOD",
    "support": "CS-SUPPORT",
}

FEMALE_IDENTITY, MALE_IDENTITY, NONBINARY_IDENTITY = "446141000124107", "446151000124109", "33791000087105"
IDENTITY_DISPLAYS = {
    FEMALE_IDENTITY: "Identifies as female gender",
    MALE_IDENTITY: "Identifies as male gender",
    NONBINARY_IDENTITY: "Identifies as nonbinary gender",
}
# Other standards' codes for the same identities, by system and folded code.
SAME_IDENTITY = {
    (LOINC, "la22879-3"): FEMALE_IDENTITY,
    (LOINC, "la22878-5"): MALE_IDENTITY,
    (FHIR_IDENTITY, "female"): FEMALE_IDENTITY,
    (FHIR_IDENTITY, "male"): MALE_IDENTITY,
    (FHIR_IDENTITY, "non-binary"): NONBINARY_IDENTITY,
}
PRONOUN_CODES = {"he/him": "LA29518-0", "she/her": "LA29519-8", "they/them": "LA29520-6"}

# LOINC's answers for the others, without their LA.
RARER_PRONOUNS = ("29515-6", "29516-4", "29517-2", "29521-4", "29522-2", "29523-0", "29524-8")
PRONOUN_FORMS = {
    "he/him": {"he", "him", "his", "himself"},
    "she/her": {"she", "her", "hers", "herself"},
    "they/them": {"they", "them", "their", "theirs", "themself", "themselves"},
}

# Each table below is keyed by the folded token.
PRESENCE: dict[str, Presence] = {
    **dict.fromkeys(("asked-declined", "non-disclose", "declined"), "declined"),
    **dict.fromkeys(("unk", "unknown", "asked-unknown", "temp-unknown", "nav", "navu"), "unknown"),
    **dict.fromkeys(("asku", "uask", "261665006", "la20384-6"), "unknown"),
    **dict.fromkeys(("nask", "not-asked", "ni", "unsupported", "absent"), "absent"),
    # Withheld or not applicable: no answer arrived, and that is not the patient declining.
    **dict.fromkeys(("msk", "masked", "na", "not-applicable", "error"), "absent"),
}

CANONICAL: dict[Concept, dict[str, str]] = {
    IDENTITY: {code: code for code in (FEMALE_IDENTITY, MALE_IDENTITY, NONBINARY_IDENTITY)},
    PRONOUNS: {token.lower(): words for words, code in PRONOUN_CODES.items() for token in (words, code)},
    SEX: {
        **dict.fromkeys(("f", "female", "248152002"), "F"),
        **dict.fromkeys(("m", "male", "248153007"), "M"),
        "x": "X",
        "u": "unknown",
    },
    SPCU: {code: code for code in ("female-typical", "male-typical", "specified")},
}

# Standard tokens that say the same thing share a meaning. A mapping may bind only within one.
MEANINGS: dict[str, str] = {
    **dict.fromkeys(("f", "female", "248152002", FEMALE_IDENTITY, "la22879-3", "female-typical"), "female"),
    **dict.fromkeys(("m", "male", "248153007", MALE_IDENTITY, "la22878-5", "male-typical"), "male"),
    **dict.fromkeys(("x", "non-binary", NONBINARY_IDENTITY), "nonbinary"),
    # Not codes, but a site's code that is one of these words cannot mean anything else.
    "woman": "female",
    "man": "male",
    "nonbinary": "nonbinary",
    **{words.partition("/")[0]: words for words in PRONOUN_CODES},
    **dict.fromkeys(("407376001", "la22881-9", "transgender-female"), "trans woman"),
    **dict.fromkeys(("407377005", "la22880-1", "transgender-male"), "trans man"),
    **dict.fromkeys(("o", "oth", "other", "unc", "la46-8"), "other"),
    **dict.fromkeys(("446131000124102", "la22882-7"), "non-conforming"),
    **CANONICAL[PRONOUNS],
    **{words.replace("/", "-"): words for words in PRONOUN_CODES},
    "specified": "specified",
    **{f"la{code}": code for code in RARER_PRONOUNS},
    **PRESENCE,
    "u": "unknown",
}
_SEX_ONLY_MEANINGS = {"a": "ambiguous", "n": "not applicable", "un": "undifferentiated"}

FLAGS = {
    **{flag.lower(): flag for flag in ("N", "L", "H", "LL", "HH", "LU", "HU", "A", "AA", "<", ">")},
    "normal": "N",
    "low": "L",
    "high": "H",
    "abnormal": "A",
    "critical low": "LL",
    "critical high": "HH",
}

RESULT_MESSAGES = ("ORU", "OUL", "OPU", "ORF")
RESULT_STATUSES: dict[str, ResultStatus] = {
    **dict.fromkeys(("f", "v", "b", "final", "appended"), "final"),
    "u": "finalised",
    **dict.fromkeys(("c", "a", "corrected", "amended"), "corrected"),
    **dict.fromkeys(("d", "w", "entered-in-error", "deleted"), "withdrawn"),
    **dict.fromkeys(("x", "cancelled", "canceled"), "cancelled"),
    **dict.fromkeys(("p", "i", "r", "s", "o", "n", "preliminary", "registered", "partial", "pending"), "preliminary"),
}

COMMON_UNITS = frozenset(
    f"{amount}/{volume}"
    for amount in (
        "g",
        "mg",
        "ug",
        "ng",
        "pg",
        "mol",
        "mmol",
        "umol",
        "nmol",
        "pmol",
        "meq",
        "U",
        "[IU]",
        "m[IU]",
    )
    for volume in ("L", "dL", "mL")
)


def fold(token: str) -> str:
    """The token without letter case, outer spaces or Unicode composition, which systems change freely."""
    return unicodedata.normalize("NFC", token.strip()).casefold()


def fold_unit(unit: str) -> str:
    """Letter case matters in a unit, except for the litre. Micro has three spellings."""
    return unit.strip().replace("l", "L").replace("\u00b5", "u").replace("\u03bc", "u")


def system_uri(system: str) -> str:
    return _SYSTEMS.get(system.upper(), system)


def words_of(text: str) -> list[str]:
    """The folded words, without whatever stands between them."""
    return re.findall(r"[^\W_]+", fold(text))


def canonical_value(concept: Concept, token: str, system: str | None = None) -> str | None:
    """The pack's way of writing a standard token. Pronouns may come in two forms or more, as in He/Him/His."""
    if found := CANONICAL.get(concept, {}).get(fold(token)):
        return found
    if concept == PRONOUNS and len(words := set(words_of(token))) > 1:
        return next((name for name, forms in PRONOUN_FORMS.items() if words <= forms), None)
    return SAME_IDENTITY.get((system or "", fold(token))) if concept == IDENTITY else None


def is_canonical(concept: Concept, token: str, system: str | None = None) -> bool:
    return fold(token) in PRESENCE or canonical_value(concept, token, system) is not None


def meaning(concept: Concept, token: str) -> str | None:
    """What a standard token says, or None for a local one."""
    folded = fold(token)
    return MEANINGS.get(folded) or (_SEX_ONLY_MEANINGS.get(folded) if concept == SEX else None)
