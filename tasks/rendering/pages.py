"""The HTML pages. Each is one file, with no script and no reference to another.

What makes them is imported only when one is made, so a run that reuses its pages does not pay for it.
"""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from contextsafe.contracts.receipt import Receipt
from contextsafe.tasks.rendering.escaping import without_controls
from contextsafe.tasks.rendering.language import ENGLISH, N_, _, speaking
from contextsafe.tasks.rendering.report import Report

if TYPE_CHECKING:
    from jinja2 import Environment

    from contextsafe.contracts.delta import Delta
    from contextsafe.fixtures.chart import Chart

TEMPLATES = Path(__file__).parent / "templates"
TRANSLATION_NOTICE = N_("This is an unreviewed machine translation. The English text is the reference.")


def receipt_page(receipt: Receipt, lang: str) -> bytes:
    from contextsafe.tasks.rendering.overview import overview

    with speaking(lang):
        subject = receipt.payload.scope.pathway or ""
        return _page("build.html", lang, _("Receipt"), subject, **overview(receipt, None))


def findings_page(report: Report, lang: str) -> bytes:
    from contextsafe.tasks.rendering.overview import overview

    with speaking(lang):
        subject = _("{pathway}, build {build}", pathway=report.receipt.payload.scope.pathway, build=report.build)
        return _page("build.html", lang, _("Findings"), subject, **overview(report.receipt, report))


def delta_page(delta: "Delta", lang: str, builds: str) -> bytes:
    from contextsafe.tasks.rendering.comparison import comparison

    with speaking(lang):
        return _page("delta.html", lang, _("Changes between two builds"), builds, **comparison(delta))


def keying_sheet(charts: "list[Chart]", lang: str) -> bytes:
    from contextsafe.tasks.rendering.keying import keying_table

    with speaking(lang):
        sheets = [(chart.case_id, keying_table(chart)) for chart in charts]
        return _page("keying_sheet.html", lang, _("Keying sheet"), "", sheets=sheets)


def _page(template: str, lang: str, kind: str, subject: str, **context: object) -> bytes:
    notice = TRANSLATION_NOTICE if lang != ENGLISH else None
    page = _environment().get_template(template).render(context, lang=lang, kind=kind, subject=subject, notice=notice)
    return without_controls(page).encode()


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    from contextsafe.tasks.rendering import markup

    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # A template serves one or two pages, so optimising it costs more than it saves.
    )
    environment.globals |= {
        "_": _,
        "mark": markup.mark,
        "stylesheet": (TEMPLATES / "style.css").read_text(encoding="utf-8"),
    }
    return environment
