"""pathway.toml: the boundaries that a patient's data crosses, and how each one's exports are read."""

import re
from collections.abc import Mapping
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from contextsafe.contracts.base import LEFT_OUT_IF_EMPTY, Contract, Id, Label, Text, or_one
from contextsafe.contracts.documents import nearest_hint
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.values import ADMINISTRATIVE, CONCEPTS, FACETS, NAME, SEX, SPCU, Subject

REVIEW_LOG = "review.jsonl"
USUAL_BOUNDARIES = ("registration", "ehr", "interface", "lis_return")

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
    *("birth_date", "title", "middle_name", "display_name", "patient_status", "order_status"),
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


def upstream_of(boundary: str, follows: Mapping[str, str | None]) -> list[str]:
    """The boundaries that data crosses on its way to this one, nearest first."""
    earlier = follows[boundary]
    return [earlier, *upstream_of(earlier, follows)] if earlier else []


def _omittable(entry: str) -> str:
    if entry not in OMITTABLE and not entry.startswith(f"{SEX}."):
        hint = nearest_hint(entry, OMITTABLE) or f"Use one of {', '.join(CONCEPTS)}."
        raise ValueError(f"this is not a concept or a facet. {hint}")
    return entry


class MirthStage(Contract):
    """Which content of an engine export is the evidence. By default, what each destination sent."""

    connector: int | Text | None = None
    stage: Literal["raw", "transformed", "encoded", "sent"] | None = None


class ReadSettings(Contract):
    """The settings that change what is read. Changing any other does not reread evidence."""

    format: Text | None = None
    other_patients: Literal["refuse", "skip"] = "refuse"
    allow_production_flag: bool = False
    message_types: Annotated[tuple[Text, ...], or_one(str)] = ()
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


def _message_type(written: str) -> str:
    if not re.fullmatch(r"[A-Z0-9]{3}(\^[A-Z0-9]{3})?", written.upper()):
        raise ValueError('this is not a message type. Write it like ORM or "ADT^A08"')
    return written.upper()


MayOmit = Annotated[tuple[Annotated[Text, AfterValidator(_omittable)], ...], or_one(str)]


class MessageSettings(Contract):
    """What one type of message may lack, besides what its boundary may."""

    may_omit: MayOmit = ()


class JudgeSettings(Contract):
    """The settings that change how a boundary is judged."""

    after: Label | None = None
    may_omit: MayOmit = ()
    must_not_carry: Annotated[tuple[Subject, ...], or_one(str)] = ()
    sightings: Literal["all", "latest"] = "all"
    messages: Annotated[dict[Annotated[str, AfterValidator(_message_type)], MessageSettings], LEFT_OUT_IF_EMPTY] = {}

    def omissions(self, event: str | None) -> tuple[str, ...]:
        """What a message of this type and event may lack."""
        own = (self.messages.get(name) for name in (event, event.partition("^")[0])) if event else ()
        return (*self.may_omit, *(entry for settings in own if settings for entry in settings.may_omit))


class Boundary(ReadSettings, JudgeSettings):
    system: Text | None = None
    files: Annotated[tuple[Text, ...], or_one(str)] = ()
    mapping: Text | None = None

    @property
    def read_settings(self) -> ReadSettings:
        return ReadSettings.model_construct(**{name: getattr(self, name) for name in ReadSettings.model_fields})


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
    def follows(self) -> dict[str, str | None]:
        """The boundary that each one comes after: its `after`, or else the one above it."""
        above = [None, *self.boundaries]
        return {name: own.after or above[index] for index, (name, own) in enumerate(self.boundaries.items())}

    @property
    def judge_settings(self) -> dict[str, JudgeSettings]:
        """Each boundary's settings for judging, with `after` filled in."""
        settings = {}
        for name, after in self.follows.items():
            own = {field: getattr(self.boundaries[name], field) for field in JudgeSettings.model_fields}
            settings[name] = JudgeSettings(**own | {"after": after})
        return settings

    def borrowed_fields(self, name: str) -> list[tuple[str, str]]:
        """Where other boundaries keep what this one must not carry, upstream first. A leak is a copy."""
        own = self.boundaries[name]
        taken = {place.casefold() for place in own.fields.values()}
        borrowed = []
        for other in (*upstream_of(name, self.follows), *self.boundaries):
            for key, place in self.boundaries[other].fields.items():
                if _concept_at(key) in own.must_not_carry and place.casefold() not in taken:
                    borrowed.append((key, place))
                    taken.add(place.casefold())
        return borrowed

    def boundary(self, name: str) -> Boundary:
        """A boundary as receipts hash it: a key of `fields` that it lacks has the nearest borrowed place."""
        own = self.boundaries[name]
        fields = dict(own.fields)
        for key, place in self.borrowed_fields(name):
            if _TRAVELS.fullmatch(place):
                fields.setdefault(key, place)
        return own.model_copy(update={"fields": fields})
