"""Translation. The code and the templates are written in English; other languages come from a gettext catalog."""

import gettext
import io
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

ENGLISH = "en-US"

_UNTRANSLATED = gettext.NullTranslations()
_catalog: ContextVar[gettext.NullTranslations] = ContextVar("catalog", default=_UNTRANSLATED)


def _(message: str, /, **values: object) -> str:
    text = _catalog.get().gettext(message)
    return text.format(**values) if values else text


def ngettext(one: str, many: str, n: int, /, **values: object) -> str:
    return _catalog.get().ngettext(one, many, n).format(n=f"{n:,}", **values)


def N_(message: str) -> str:
    """Marks a message for the catalog. It is translated where it is shown."""
    return message


@contextmanager
def speaking(lang: str) -> Iterator[None]:
    """Translate messages into this language until the block ends."""
    token = _catalog.set(_UNTRANSLATED if lang == ENGLISH else _read_catalog(lang))
    try:
        yield
    finally:
        _catalog.reset(token)


@cache
def _read_catalog(lang: str) -> gettext.GNUTranslations:
    from babel.messages import mofile, pofile

    compiled = io.BytesIO()
    with (Path(__file__).parent / f"{lang}.po").open("rb") as file:
        mofile.write_mo(compiled, pofile.read_po(file))
    return gettext.GNUTranslations(io.BytesIO(compiled.getvalue()))
