"""pathway.toml: the boundaries that a patient's data crosses, and how each one's exports are read."""

import re
from datetime import date
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from contextsafe.contracts.base import Contract, Id, Label, Text
from contextsafe.contracts.documents import nearest_hint
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.values import ADMINISTRATIVE, CONCEPTS, FACETS, NAME, SEX, SPCU, Subject

Format = Literal[
    "hl7v2-er7",
    "mirth-xml",
    "fhir-r4-json",
    "fhir-r4-xml",
    "csv",
    "xlsx",
    "lis-csv",
    "lis-json",
    "canonical-json",
]
FORMATS: tuple[Format, ...] = get_args(Format)

REVIEW_LOG = "review.jsonl"

# A feed of orders or results never shows a patient who has none.
WITHOUT_ORDERS = "patients_without_orders"
OMITTABLE = {
    WITHOUT_ORDERS,
    *CONCEPTS,
    *(f"{concept}.{facet}" for concept in CONCEPTS for facet in FACETS[concept]),
}

# What `fields` can locate. Besides these: recorded_sex_or_gender.CONTEXT, with .source, .start or .end.
FIELD_NAMES = {
    *("patient_id", "family_name", "given_name", "full_name", "legal_name", "former_name", "time"),
    *("order", "test", "analyte", "value", "unit", "range", "low", "high", "flag", "specimen", "status"),
    *(f"{concept}{part}" for concept in ("gender_identity", "pronouns", NAME, SPCU) for part in ("", ".start", ".end")),
    *("gender_identity.code_system", f"{SPCU}.support", SEX),
}
RECORDED_SEX_FIELD = re.compile(rf"{SEX}\.([^.]+)(?:\.(source|start|end))?")
# A v2 field, a question code or a URL. A column is left out: one system's "Gender" is not another's.
_TRAVELS = re.compile(r"[A-Z][A-Z0-9]{2}[-.][0-9][0-9.]*(:\w+)?|(OBX|GSP|Observation|https?|urn):.+", re.IGNORECASE)
_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com[0-9]|lpt[0-9])(\..*)?|.*\.", re.IGNORECASE)


def is_portable_name(name: str) -> bool:
    """Whether a build or a boundary can have a file of this name on every system."""
    return bool(re.fullmatch(r"\w[\w .+@()=-]{0,63}(?<! )", name)) and not _RESERVED_ON_WINDOWS.fullmatch(name)


def _omittable(entry: str) -> str:
    if entry not in OMITTABLE and not entry.startswith(f"{SEX}."):
        hint = nearest_hint(entry, OMITTABLE) or f"Use one of {', '.join(CONCEPTS)}."
        raise ValueError(f"this is not a concept or a facet. {hint}")
    return entry


def _listed(given: object) -> object:
    return [given] if isinstance(given, str) else given


class MirthStage(Contract):
    """Which content of an engine export is the evidence. By default, what each destination sent."""

    connector: int | Text | None = None
    stage: Literal["raw", "transformed", "encoded", "sent"] | None = None


class ReadSettings(Contract):
    """The settings that change what is read. Changing any other does not reread evidence."""

    format: Format | None = None
    other_patients: Literal["refuse", "skip"] = "refuse"
    allow_production_flag: bool = False
    message_types: Annotated[tuple[Text, ...], BeforeValidator(_listed)] = ()
    fields: dict[str, Text] = {}
    mirth: MirthStage | None = None

    @field_validator("fields", mode="before")
    @classmethod
    def _dotted_keys(cls, given: object) -> object:
        """TOML reads an unquoted dotted key as nested tables."""
        while isinstance(given, dict) and any(isinstance(value, dict) for value in given.values()):
            given = {
                f"{name}.{inner}" if inner else name: place
                for name, value in given.items()
                for inner, place in (value.items() if isinstance(value, dict) else [("", value)])
            }
        return given

    @field_validator("fields")
    @classmethod
    def _known_fields(cls, fields: dict[str, str]) -> dict[str, str]:
        for name, place in fields.items():
            if name not in FIELD_NAMES and not RECORDED_SEX_FIELD.fullmatch(name):
                raise ValueError(f"{name} is not something that can be read. {nearest_hint(name, FIELD_NAMES)}")
            if re.match(r"(?i)PID[-.]8\b|Patient\.gender", place) and name not in (
                SEX,
                f"{SEX}.{ADMINISTRATIVE}",
            ):
                raise ValueError(f"{place} is administrative sex and nothing else")
        if len({place.casefold() for place in fields.values()}) != len(fields):
            raise ValueError("two entries name the same place, and no concept is read from another")
        return fields


class JudgeSettings(Contract):
    """The settings that change how a boundary is judged."""

    after: Label | None = None
    may_omit: Annotated[tuple[Annotated[Text, AfterValidator(_omittable)], ...], BeforeValidator(_listed)] = ()
    must_not_carry: Annotated[tuple[Subject, ...], BeforeValidator(_listed)] = ()
    sightings: Literal["all", "latest"] = "all"


class Boundary(ReadSettings, JudgeSettings):
    system: Text | None = None
    files: Annotated[tuple[Text, ...], BeforeValidator(_listed)] = ()
    mapping: Text | None = None

    @property
    def read_settings(self) -> ReadSettings:
        return ReadSettings.model_construct(**{name: getattr(self, name) for name in ReadSettings.model_fields})

    def watching(self, others: list["Boundary"]) -> Self:
        """A leak is a copy, so what must not arrive is looked for where the others have it. The first place wins."""
        fields = dict(self.fields)
        for other in others:
            for name, place in other.fields.items():
                is_free = name not in fields and place.casefold() not in map(str.casefold, fields.values())
                if is_free and _concept_at(name) in self.must_not_carry and _TRAVELS.fullmatch(place):
                    fields[name] = place
        return self.model_copy(update={"fields": fields})


def _concept_at(field_name: str) -> str:
    """The concept whose value a key of `fields` locates. The key of a date or another facet gives no concept."""
    recorded_sex = RECORDED_SEX_FIELD.fullmatch(field_name)
    return SEX if recorded_sex and not recorded_sex[2] else field_name


class Pathway(Contract):
    name: Text
    pack: Text = "pack"
    as_of: date
    review_log: Text = REVIEW_LOG
    plan: Text | None = None
    engagement: Text | None = None
    patients: dict[Text, Id] = {}
    boundaries: dict[Label, Boundary] = Field(min_length=1)

    @field_validator("boundaries")
    @classmethod
    def _watch_for_leaks(cls, boundaries: dict[str, Boundary]) -> dict[str, Boundary]:
        upstream: dict[str, list[str]] = {}
        previous = None
        for name, boundary in boundaries.items():
            after = boundary.after or previous
            upstream[name] = [after, *upstream[after]] if after in upstream else []
            previous = name
        return boundaries | {
            name: boundary.watching([boundaries[each] for each in (*upstream[name], *boundaries)])
            for name, boundary in boundaries.items()
            if boundary.must_not_carry
        }

    @model_validator(mode="after")
    def _is_a_tree(self) -> Self:
        names = list(self.boundaries)
        for index, (name, boundary) in enumerate(self.boundaries.items()):
            where = f"boundaries.{name}"
            if not is_portable_name(name) or name.lower() in map(str.lower, names[:index]):
                raise Refusal("invalid_name", where, "this cannot be a file's name on Windows", "Choose another.")
            if boundary.after is not None and boundary.after not in names[:index]:
                mend = nearest_hint(boundary.after, set(names[:index])) or "Move this table below the one it follows."
                raise Refusal("unknown_boundary", f"{where}.after", "no earlier boundary has this name", mend)
        return self

    @model_validator(mode="after")
    def _has_both_or_neither(self) -> Self:
        if (self.plan is None) != (self.engagement is None):
            mend = 'Name both files, as in plan = "plan.json" and engagement = "engagement.json".'
            raise Refusal("invalid_document", "plan", "a plan and its engagement go together", mend)
        return self

    @property
    def stations(self) -> dict[str, JudgeSettings]:
        """Each boundary's settings for judging, with `after` filled in from the order of the tables."""
        stations = {}
        for previous, (name, boundary) in zip([None, *self.boundaries], self.boundaries.items(), strict=False):
            own = {field: getattr(boundary, field) for field in JudgeSettings.model_fields}
            stations[name] = JudgeSettings(**own | {"after": boundary.after or previous})
        return stations
