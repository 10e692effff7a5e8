"""Lags as ordinary columns. Each row finds its earlier rows by their time, in any order of rows."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from linfit.arrays import Floats, Ints, Mask
from linfit.data.rows import Rows, Selection
from linfit.data.zones import column_behind
from linfit.design import calendar
from linfit.design.expressions import Expression, columns_in, describe, evaluate
from linfit.design.labels import LabelIndex
from linfit.design.matrix import joint_labels

MOST_STEPS = 100_000
MILLION = 1_000_000
type Unit = Literal["month", "business day", "millisecond", "whole", "millionth"]

POSITIONS: dict[Unit, Callable[[Floats], Ints]] = {
    "month": calendar.months,
    "business day": lambda days: np.busday_count(np.datetime64(0, "D"), calendar.dates(days)),
    "millisecond": calendar.milliseconds,
    "whole": lambda times: times.clip(-(2.0**62), 2.0**62).astype(np.int64),
    "millionth": lambda times: np.round(times.clip(-1e12, 1e12) * MILLION).astype(np.int64),
}


@dataclass(frozen=True)
class Lag:
    source: Expression  # which may use other lags, by their names
    steps: int = 1
    is_difference: bool = False

    @property
    def name(self) -> str:
        steps = f", {self.steps}" * (self.steps != 1)
        return f"{'diff' if self.is_difference else 'lag'}({describe(self.source)}{steps})"


@dataclass(frozen=True)
class Step:
    """The distance from one time to the next."""

    column: str  # the time, perhaps by its own clock
    unit: Unit
    size: int

    def positions(self, times: Floats) -> Ints:
        return POSITIONS[self.unit](np.nan_to_num(times))

    def has(self, times: Floats) -> Mask:
        """Which times this unit can count: not a missing one, nor a weekend in business days."""
        if self.unit == "business day":
            return ~np.isnan(times) & np.is_busday(calendar.dates(times))
        return times == np.round(times) if self.unit == "whole" else ~np.isnan(times)


@dataclass(frozen=True)
class Timing:
    """What orders the rows, and the lags that the model takes."""

    time: str
    series: tuple[str, ...] = ()  # the columns that name a row's series
    lags: dict[str, Lag] = field(default_factory=dict)  # by name, each after those that it uses
    step: Step | None = None  # once the rows have shown it

    @property
    def sources(self) -> list[str]:
        """The input's own columns that are lagged."""
        used = (name for lag in self.lags.values() for name in columns_in(lag.source))
        return [name for name in dict.fromkeys(used) if name not in self.lags]

    @property
    def reach(self) -> int:
        """How many steps back the furthest lag looks."""
        reaches: dict[str, int] = {}
        for name, lag in self.lags.items():
            inner = (reaches.get(own, 0) for own in columns_in(lag.source))
            reaches[name] = lag.steps + max(inner, default=0)
        return max(reaches.values(), default=0)

    def check(self, numbers: Collection[str]) -> None:
        """Checks one that was loaded, against the numeric columns that its model knows."""
        known, step = set(numbers) - self.lags.keys(), self.step
        for name, lag in self.lags.items():
            if not (set() < set(columns_in(lag.source)) <= known and 1 <= lag.steps <= MOST_STEPS):
                raise ValueError("a lag is not that of an input")
            known.add(name)
        if not (
            step and 0 < step.size < 2**62 and column_behind(step.column) == self.time in known
        ):
            raise ValueError("its time has no step")

    def selection(self, clock: str) -> Selection:
        return Selection(list(dict.fromkeys([clock, *self.sources])), self.series)


class History:
    """Finds rows' values by their series and their position in time."""

    def __init__(self, series: Ints, positions: Ints, values: Floats) -> None:
        self._positions, ranks = np.unique(positions, return_inverse=True)
        keys = series.astype(np.int64) * len(self._positions) + ranks
        order = np.argsort(keys, kind="stable")
        self._keys, self._values = keys[order], values[:, order]

    def at(self, series: Ints, positions: Ints) -> Floats:
        """NaN where there is no such row."""
        if not len(self._keys):
            return np.full((len(self._values), len(series)), np.nan)
        ranks = _searched(self._positions, positions)
        keys = series.astype(np.int64) * len(self._positions) + ranks
        found = _searched(self._keys, keys)
        is_there = (self._positions[ranks] == positions) & (self._keys[found] == keys)
        return np.where(is_there, self._values[:, found], np.nan)


def _searched(among: Ints, values: Ints) -> Ints:
    """Searches for the values in their own order, which keeps a long array in the cache."""
    order, found = np.argsort(values, kind="stable"), np.empty(len(values), np.intp)
    found[order] = among.searchsorted(values[order]).clip(0, len(among) - 1)
    return found


@dataclass(frozen=True, eq=False)
class Timeline:
    """A table's series, with the rows that any block's lags may need from other blocks."""

    timing: Timing
    index: LabelIndex | None  # of the series, if there are several
    is_sorted: bool  # whether no two blocks hold overlapping times of one series
    history: History

    @property
    def names(self) -> Sequence[str]:
        return list(self.timing.lags)

    @cached_property
    def selection(self) -> Selection:
        assert self.timing.step
        return self.timing.selection(self.timing.step.column)

    def series_of(self, rows: Rows) -> Ints:
        if self.index is None:
            return np.zeros(len(rows), np.int32)
        return self.index.find(joint_labels(self.timing.series, rows))

    def columns(self, rows: Rows) -> Mapping[str, Floats]:
        """Each lag, for a whole block."""
        block = _Block(self, rows)
        return {name: block.column(name, 0) for name in self.timing.lags}


class _Block:
    """Looks up, for each row of a block, a column's value some time steps earlier."""

    def __init__(self, timeline: Timeline, rows: Rows) -> None:
        step = timeline.timing.step
        assert step
        self._timeline, self._rows, self._size = timeline, rows, step.size
        self._series, self._positions = timeline.series_of(rows), step.positions(rows[step.column])
        timed = self._is_timed = step.has(rows[step.column])
        own = self._series[timed], self._positions[timed], rows.values[:, timed]
        self._own = History(*own) if timeline.is_sorted else None
        self._found: dict[int, Floats] = {0: rows.values}

    def _earlier(self, back: int) -> Floats:
        if back not in self._found:
            series, wanted = self._series, self._positions - back * self._size
            found = self._own.at(series, wanted) if self._own else np.nan * self._rows.values
            missed = np.flatnonzero(np.isnan(found[0]))  # row 0 is the time itself
            found[:, missed] = self._timeline.history.at(series[missed], wanted[missed])
            self._found[back] = np.where(self._is_timed, found, np.nan)
        return self._found[back]

    def column(self, name: str, back: int) -> Floats:
        if (lag := self._timeline.timing.lags.get(name)) is None:
            return self._earlier(back)[self._rows.index[name], :]
        before = self._value(lag.source, back + lag.steps)
        return self._value(lag.source, back) - before if lag.is_difference else before

    def _value(self, source: Expression, back: int) -> Floats:
        names = {name: j for j, name in enumerate(dict.fromkeys(columns_in(source)))}
        values = evaluate(source, Rows(names, np.array([self.column(n, back) for n in names]), {}))
        return np.where(np.isfinite(values), values, np.nan)
