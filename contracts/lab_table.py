"""The laboratory's tests and ranges, and the result that they imply for an order."""

from datetime import date
from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, model_validator

from contextsafe.contracts.base import Contract, Text
from contextsafe.contracts.case import Case, Order, Position
from contextsafe.contracts.values import Bounds, LabResult, Number

RangeContext = Literal["all", "female-typical", "male-typical", "specified", "F", "M", "X", "none"]
Policy = Literal["range", "dual", "flag"]

_SEX_OF_SPCU = {"female-typical": "F", "male-typical": "M"}
_SPCU_OF_SEX = {sex: spcu for spcu, sex in _SEX_OF_SPCU.items()}


def _words(given: object) -> object:
    return given.lower().replace(",", " ").replace(" or ", " ").split() if isinstance(given, str) else given


class LabRow(Contract):
    """One test in one context. The `none` row says what the laboratory accepts where no context applies."""

    test: Text
    analyte: Text | None = None
    name: Text | None = None
    unit: Text
    context: RangeContext
    low: Number | None = None
    low_inclusive: bool = True
    high: Number | None = None
    high_inclusive: bool = True
    accepts: Annotated[tuple[Policy, ...], BeforeValidator(_words)] = ("range",)

    @model_validator(mode="after")
    def _has_its_bounds(self) -> Self:
        if self.context != "none" and self.accepts != ("range",):
            raise ValueError("only the row with context none can accept dual or flag")
        if "range" in self.accepts and self.low is None and self.high is None:
            raise ValueError("a range needs a low or a high bound")
        if self.low and self.high and Decimal(self.low) > Decimal(self.high):
            raise ValueError("low is above high")
        return self

    @property
    def bounds(self) -> Bounds:
        return Bounds(
            low=self.low,
            high=self.high,
            low_inclusive=self.low_inclusive if self.low else None,
            high_inclusive=self.high_inclusive if self.high else None,
        )


class ExpectedResult(Contract):
    """`result` is written in the first accepted way; `accepts` lists them all."""

    result: LabResult
    accepts: tuple[Policy, ...]
    dual: tuple[Bounds, ...]
    other_contexts: tuple[Bounds, ...]


class LabTable(Contract):
    rows: tuple[LabRow, ...]

    def rows_for(self, test: str) -> dict[str, LabRow]:
        return {row.context: row for row in self.rows if row.test == test}

    def expected(self, case: Case, order: Order, as_of: date) -> ExpectedResult:
        """The order's SPCU chooses the range, else administrative sex does. Gender identity never does."""
        rows = self.rows_for(order.test)
        spcu = case.spcu_for(order.order_id, as_of)
        # With an SPCU that the table has no row for, falling back on administrative sex would be the fault.
        row = _row_for(rows, spcu.value if spcu else case.administrative_sex(as_of))
        if row is None:
            raise ValueError("the lab table has no row for this order's test and context, and no `none` row")
        return _expected(rows, row, order, *_place(order.position, *_ranges_of(row, rows)))

    def answers(self, order: Order, value: str, context: str | None, *, knows_spcu: bool) -> list[ExpectedResult]:
        """The right ways to report this value, for a laboratory that was sent this SPCU or sex.

        One that is never sent an SPCU may also use its typical range for that sex.
        """
        rows = self.rows_for(order.test)
        typical = None if knows_spcu else rows.get(_SPCU_OF_SEX.get(context or "", ""))
        answers = []
        for row in filter(None, (_row_for(rows, context), typical)):
            own, dual = _ranges_of(row, rows)
            flags = sorted({_flag(Decimal(value), bounds) for bounds in own + dual})
            answers += [_expected(rows, row, order, value, flag) for flag in flags]
        return answers


def _row_for(rows: dict[str, LabRow], context: str | None) -> LabRow | None:
    """Where the table has no row for an SPCU, its F and M rows serve."""
    for name in (context, _SEX_OF_SPCU.get(context or ""), "all", "none"):
        if name in rows:
            return rows[name]
    return None


def _ranges_of(row: LabRow, rows: dict[str, LabRow]) -> tuple[tuple[Bounds, ...], tuple[Bounds, ...]]:
    """The row's own range, and the dual range if the row has a use for it."""
    own = (row.bounds,) if row.low or row.high else ()
    return own, _dual_range(rows) if "dual" in row.accepts or "flag" in row.accepts else ()


def _expected(rows: dict[str, LabRow], row: LabRow, order: Order, value: str, flag: str) -> ExpectedResult:
    own, dual = _ranges_of(row, rows)
    shown = own if "range" in row.accepts else dual if "dual" in row.accepts else ()
    result = LabResult(
        **(shown[0].to_data() if shown else {}),
        other_ranges=shown[1:] or None,
        analyte=row.analyte or row.test,
        value=value,
        unit=row.unit,
        flag="A" if flag == "N" and not shown else flag,
        order_id=order.order_id,
        specimen_id=order.specimen_id,
        status="final",
    )
    others = tuple(other.bounds for other in rows.values() if other is not row and (other.low or other.high))
    return ExpectedResult(result=result, accepts=row.accepts, dual=dual, other_contexts=others)


def _flag(value: Decimal, bounds: Bounds) -> str:
    if bounds.low and (value < Decimal(bounds.low) or (value == Decimal(bounds.low) and not bounds.low_inclusive)):
        return "L"
    if bounds.high and (value > Decimal(bounds.high) or (value == Decimal(bounds.high) and not bounds.high_inclusive)):
        return "H"
    return "N"


def _dual_range(rows: dict[str, LabRow]) -> tuple[Bounds, ...]:
    pair = {"F": rows.get("F") or rows.get("female-typical"), "M": rows.get("M") or rows.get("male-typical")}
    return tuple(row.bounds.model_copy(update={"range_for": sex}) for sex, row in pair.items() if row)


def _place(position: Position, own: tuple[Bounds, ...], dual: tuple[Bounds, ...]) -> tuple[str, str]:
    """A value and its flag. Below and above lie outside every range that the laboratory may show."""
    lows = [Decimal(bounds.low) for bounds in own + dual if bounds.low]
    highs = [Decimal(bounds.high) for bounds in own + dual if bounds.high]
    needed = {"below": lows, "lower_bound": lows, "inside": lows + highs}.get(position, highs)
    if not needed:
        raise ValueError("the lab table has no bound on the side that this order's position needs")
    # A spreadsheet saves 32.0 as 32, so trailing zeros must not change the value.
    step = Decimal(1).scaleb(min(0, *(int(bound.normalize().as_tuple().exponent) for bound in lows + highs)))
    if position == "below":
        return f"{min(lows) - step:f}", "L"
    if position == "above":
        return f"{max(highs) + step:f}", "H"
    if position == "inside":
        if lows and highs and max(lows) > min(highs):  # The ranges do not meet, so no value is inside them all.
            return _place(position, (own + dual)[:1], ())
        return f"{_inside(max(lows, default=None), min(highs, default=None), step):f}", "N"
    bounds = (own + dual)[0]
    if position == "lower_bound":
        return bounds.low or f"{max(lows):f}", "L" if bounds.low_inclusive is False else "N"
    return bounds.high or f"{min(highs):f}", "H" if bounds.high_inclusive is False else "N"


def _inside(low: Decimal | None, high: Decimal | None, step: Decimal) -> Decimal:
    if low is None or high is None:
        return low + step if low is not None else (high or Decimal()) - step
    middle = (low + high) / 2
    rounded = middle.quantize(step)
    return rounded if low < rounded < high else middle
