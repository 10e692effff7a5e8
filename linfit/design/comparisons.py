"""What a comparison with a written value means, by the kind of column that it meets."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from linfit.arrays import Floats
from linfit.data import dates, zones
from linfit.data.columns import Column
from linfit.data.levels import as_levels
from linfit.design.expressions import Among, Call, Expression, Within

type Literal = str | int | float | bool

_FEW_VALUES = 8  # a list of no more is written out as equalities, which name a term well
_EXACT_WHOLE = 2**53  # doubles cannot tell larger whole numbers apart, so those are labels
QUOTED_DATE = 'write a date in quotes, as "2024-01-31"'


class NotComparable(Exception):
    """A column and a value cannot be compared. The message says why."""


class NeedsAnotherKind(NotComparable):
    """The comparison would make sense if the column's kind had been guessed otherwise."""


def joined(operator: str, operands: Sequence[Expression]) -> Expression:
    """Joins operands from left to right. A long run is halved, so that it never nests deeply."""
    if len(operands) == 1:
        return operands[0]
    cut = len(operands) // 2 if len(operands) > _FEW_VALUES else -1
    return Call(operator, (joined(operator, operands[:cut]), joined(operator, operands[cut:])))


def among_numbers(source: Expression, values: Sequence[Literal]) -> Expression:
    if any(isinstance(value, str) for value in values):
        raise NotComparable("only a column can be compared with text in quotes")
    if len(values) <= _FEW_VALUES:
        return joined("or", [Call("==", (source, float(value))) for value in values])
    starts = np.unique(np.array(values, float))
    return Within(source, tuple(starts.tolist()), tuple(np.nextafter(starts, np.inf).tolist()))


@dataclass(frozen=True)
class Comparer:
    column: Column
    by_own_clock: bool  # whether each row's own offset from UTC can be read, as --where can

    def equals_any(self, values: Sequence[Literal]) -> Expression:
        if self._takes_dates(values):
            source, starts, stops = self._spans(values)
            if len(values) <= _FEW_VALUES:
                return joined("or", [_in_span(source, *span) for span in zip(starts, stops)])
            order = np.argsort(starts)
            return Within(source, *(tuple(np.take(own, order).tolist()) for own in (starts, stops)))
        if self.column.kind == "text" or any(map(_is_label, values)):
            texts = pa.array([value if isinstance(value, str) else repr(value) for value in values])
            return Among(self.column.name, tuple(as_levels(texts).to_pylist()))
        return among_numbers(self.column.name, values)

    def ordered(self, symbol: str, value: Literal) -> Expression:
        """Compares by <, <=, > or >=. A day is a span, which `<=` takes in and `>` leaves out."""
        if not self._takes_dates([value]):
            if isinstance(value, str):
                raise NeedsAnotherKind(
                    "quoted text takes ==, != or in, unless the column holds dates"
                )
            return Call(symbol, (self.column.name, float(value)))
        source, (start,), (stop,) = self._spans([value])
        if symbol in ("<", ">=") or _is_instant(start, stop):
            return Call(symbol, (source, start))
        return Call("<" if symbol == "<=" else ">=", (source, stop))

    def _takes_dates(self, values: Sequence[Literal]) -> bool:
        """Whether the values are to be read as dates.

        A duration may be compared with a number of days instead.
        """
        is_timed = dates.is_clock(self.column.date_format)
        has_text = any(isinstance(value, str) for value in values)
        return self.column.kind == "date" and (has_text or not is_timed)

    def _spans(self, values: Sequence[Literal]) -> tuple[str, list[float], list[float]]:
        """The column to read, and the period that each value names."""
        texts = pa.array([str(value).strip() for value in values])
        is_quoted = np.array([isinstance(value, str) for value in values])
        bounds = _periods(texts, is_quoted)
        if (is_bad := np.isnan(bounds[0])).any():
            raise NotComparable(f"{QUOTED_DATE}, and not as {values[int(is_bad.argmax())]}")
        name, zone, has_zone = self.column.name, self.column.zone, zones.have_zones(texts)
        if zone and self.by_own_clock and not has_zone.any():
            name = zones.wall_clock_name(name)
        elif zone == zones.SEVERAL and not has_zone.all():
            raise NotComparable(
                f'{name} has several offsets, so add one, as in "2024-01-31 00:00Z"'
            )
        elif zone and zone != zones.SEVERAL:
            bounds = np.where(
                has_zone, bounds, [zones.from_wall_clock(own, zone) for own in bounds]
            )
        starts, stops = bounds
        return name, starts.tolist(), np.maximum(stops, np.nextafter(starts, np.inf)).tolist()


def _is_label(value: Literal) -> bool:
    return isinstance(value, str) or (isinstance(value, int) and abs(value) > _EXACT_WHOLE)


def _is_instant(start: float, stop: float) -> bool:
    return stop == math.nextafter(start, math.inf)


def _in_span(source: str, start: float, stop: float) -> Expression:
    if _is_instant(start, stop):
        return Call("==", (source, start))
    return Call("and", (Call(">=", (source, start)), Call("<", (source, stop))))


def _periods(texts: pa.Array, is_quoted: np.ndarray) -> Floats:
    """The start and the stop of each year, month, day or instant, in days. NaN if it is none."""
    written, bounds = texts.to_pylist(), np.full((2, len(texts)), np.nan)
    for form in *dates.DIGITS_ONLY, dates.ISO, "%H:%M":
        bounds[0] = np.where(np.isnan(bounds[0]), dates.read_dates(texts, form), bounds[0])
    for at, text in enumerate(written):
        if is_quoted[at] and re.fullmatch(r"\d{4}", text):
            bounds[0, at] = np.datetime64(text, "D").astype(int)
        unit = "Y" if len(text) == 4 else "M" if re.fullmatch(r"\d{4}-?\d\d", text) else "D"
        if np.isnan(start := bounds[0, at]) or re.search("[:T]", text):
            bounds[1, at] = start
        else:
            period = pd.Period(ordinal=int(start), freq="D").asfreq(unit)
            bounds[1, at] = (period + 1).asfreq("D", "start").ordinal
    return bounds
