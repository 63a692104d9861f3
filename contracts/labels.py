"""The short labels of the sign-off documents. None has room for a sentence."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, WithJsonSchema


def shaped(pattern: str, rule: str) -> Any:
    """A string of this pattern. Users are told the rule, because a pattern means nothing to them."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(rule)
        return text

    return AfterValidator(check)


def _as_role(given: object) -> object:
    return re.sub(r"\s+", "_", given.strip().lower()) if isinstance(given, str) else given


def same_label(label: str) -> str:
    """The label without letter case or punctuation, so that `Lab-Lead` matches `lab_lead`."""
    return re.sub(r"[\W_]", "", label.lower())


_ROLE = r"[a-z][a-z0-9_-]{0,39}"
_SLUG = r"[A-Za-z0-9][A-Za-z0-9:/_.-]{0,127}"

Role = Annotated[
    str,
    BeforeValidator(_as_role),
    shaped(_ROLE, "a role is a short word such as clinical or lab_lead"),
    WithJsonSchema({"type": "string", "pattern": f"^{_ROLE}$"}),
]
Slug = Annotated[
    str,
    shaped(_SLUG, "this is a label of letters, digits and : / _ . - with no spaces"),
    WithJsonSchema({"type": "string", "pattern": f"^{_SLUG}$"}),
]
