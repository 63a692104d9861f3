"""The keying sheet: what staff enter by hand for each test patient."""

from collections.abc import Iterator

from contextsafe.contracts.values import ADMINISTRATIVE, Spcu, Value, presence
from contextsafe.fixtures.chart import Chart, ChartOrder
from contextsafe.tasks.rendering.language import N_, _
from contextsafe.tasks.rendering.markup import Cell, HtmlTable, lines, note
from contextsafe.tasks.rendering.values import FACET_NAMES, facets, period_words

_NAMES = {"legal": N_("Legal first name"), "usual": N_("Name to use"), "old": N_("Former first name (ended)")}
_BOX = "☐"


def keying_table(chart: Chart) -> HtmlTable:
    entries = [*_patient(chart)]
    for number, order in enumerate(chart.orders, 1):
        title = _("Order {number}", number=number)
        entries += [(f"{title}: {label}", value) for label, value in _order(order)]
    rows = [[*entry, _BOX] for entry in entries]
    return HtmlTable([_("Field"), _("Enter"), _("Done")], rows, "keying")


def _patient(chart: Chart) -> Iterator[tuple[str, Cell]]:
    yield _("Identifier"), chart.identifier
    yield _("Identifier that staging assigned"), ""
    yield _("Family name"), chart.family
    for use, label in _NAMES.items():
        for name in chart.names:
            if name.use == use:
                yield _(label), lines(name.given, note(period_words(name.period)))
    yield _("Date of birth (year-month-day)"), chart.birth_date.isoformat()
    yield _("Gender identity"), _entry(chart.identity)
    yield _("Pronouns"), _entry(chart.pronouns)
    for sex in chart.sexes:
        other = _("Recorded sex or gender: {context}", context=sex.context)
        yield _("Administrative sex") if sex.context == ADMINISTRATIVE else other, _entry(sex, "source")


def _order(order: ChartOrder) -> Iterator[tuple[str, Cell]]:
    numbers = [f"{_('order')}: {order.order_id}", order.specimen_id and f"{_('specimen')}: {order.specimen_id}"]
    yield _("test"), lines(f"{order.test_name} ({order.test})", note(", ".join(filter(None, numbers))))
    for spcu in order.spcus or [Spcu()]:
        yield _("sex parameter for clinical use"), _entry(spcu)
    for support in order.support:
        yield _("supporting observation"), f"{support.name} ({support.code})"
    leave = note(_("Let the lab system choose the range and the flag."))
    yield _("result"), lines(facets(order.result)["value"], leave)


def _entry(value: Value | None, *also: str) -> Cell:
    if value is None or presence(value) == "absent":
        return note(_("Leave empty."))
    parts = facets(value)
    extra = [f"{_(FACET_NAMES[name])}: {parts[name]}" for name in (*also, "period") if name in parts]
    return lines(parts["value"], note(", ".join(extra)))
