"""The HTML pages."""

from pathlib import Path

from contextsafe.contracts.delta import Delta
from contextsafe.contracts.receipt import Receipt
from contextsafe.fixtures.chart import Chart
from contextsafe.fixtures.writers.table import write_rows
from contextsafe.tasks.rendering.report import Report
from contextsafe.tasks.rendering.sentences import sentence


def _page(lang: str, **context: object) -> bytes:
    from jinja2 import Environment, FileSystemLoader

    environment = Environment(loader=FileSystemLoader(Path(__file__).parent / "templates"), autoescape=True)
    return environment.get_template("page.html").render(lang=lang, sentence=sentence, **context).encode()


def receipt_page(receipt: Receipt, lang: str) -> bytes:
    return _page(lang, receipt=receipt)


def findings_page(report: Report, lang: str) -> bytes:
    return _page(lang, receipt=report.receipt, report=report)


def delta_page(delta: Delta, lang: str) -> bytes:
    return _page(lang, delta=delta)


def keying_sheet(charts: list[Chart], lang: str) -> bytes:
    from jinja2 import Environment, FileSystemLoader

    environment = Environment(loader=FileSystemLoader(Path(__file__).parent / "templates"), autoescape=True)
    return environment.get_template("keying_sheet.html").render(lang=lang, rows=write_rows(charts, "orders")).encode()
