"""Surveys a table's times: their step, their order, and whether any is repeated.

If no two blocks overlap in time within a series, a lag can only reach back to the last rows of
another block, and just those are kept. Otherwise a second pass keeps every row's lagged values.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np
import pyarrow as pa

from linfit.arrays import Floats, Ints, Texts
from linfit.data.columns import Column
from linfit.data.rows import Condition, Rows, Selection
from linfit.data.zones import wall_clock_name
from linfit.design import calendar
from linfit.design.labels import LabelIndex, number_labels
from linfit.design.lags import MILLION, POSITIONS, History, Step, Timeline, Timing, Unit
from linfit.design.matrix import JOINT, joint_labels
from linfit.errors import Misread
from linfit.notices import count

_SLACK_DAYS = 3  # by which a weekend and a holiday can move a monthly date
_SHORTEST_MONTH = 28 - _SLACK_DAYS
_DURATIONS = {
    "week": 7 * calendar.DAY,
    "day": calendar.DAY,
    "hour": 3_600_000,
    "minute": 60_000,
    "second": 1000,
    "millisecond": 1,
}


class Reduce(Protocol):
    """Runs a job on each block of a table, and merges the results."""

    def __call__[Result](
        self,
        selection: Selection,
        job: Callable[[Rows], Result],
        merge: Callable[[Sequence[Result]], Result],
        /,
    ) -> Result: ...


@dataclass(frozen=True)
class _Survey:
    series: Texts
    spans: Floats  # each series' first and last time
    steps: dict[Unit, int]  # in each unit, the greatest common divisor of the gaps
    least_gap: float
    overlaps: bool
    ranges: Floats  # the least and greatest of each of `_marks`
    tails: Sequence[tuple[Texts, Floats]] = ()  # the series and values of rows to keep
    repeat: tuple[str, str, float] | None = None  # a repeated time's place, series and value


def survey_times(
    reduce: Reduce, timing: Timing, column: Column, where: Condition | None
) -> Timeline:
    """Lags are taken before `where`. With none, only the rows that meet it need distinct times."""
    is_date, step = column.kind == "date", timing.step
    # Days are counted by the local clock and hours by UTC, since the clocks may change.
    clocks = (
        [step.column]
        if step
        else [wall_clock_name(column.name)] * bool(column.zone) + [column.name]
    )
    for clock in clocks:
        selection = replace(timing.selection(clock), where=None if timing.lags else where)
        found = reduce(selection, partial(_of_block, timing, is_date), _merge)
        if found.steps.get("millisecond", 0) % calendar.DAY == 0:
            break
    if found.repeat:
        raise _repeated(timing, is_date, *found.repeat)
    step = step or Step(clock, *_step_of(found, is_date))
    index = LabelIndex(found.series) if timing.series else None
    if found.overlaps:
        series, values = reduce(selection, partial(_every_row, timing, index), _joined)
        _check_distinct(timing, is_date, found.series, series, values[0])
    else:
        series, values = _joined([(_codes(index, names), own) for names, own in found.tails])
    kept = step.has(values[0]) & bool(timing.lags)
    history = History(series[kept], step.positions(values[0, kept]), values[:, kept])
    return Timeline(replace(timing, step=step), index, not found.overlaps, history)


def _timed(timing: Timing, rows: Rows) -> tuple[Rows, Texts]:
    """The rows that have a time, and the name of each one's series."""
    if (is_missing := np.isnan(rows.values[0])).any():
        rows = rows.take(np.flatnonzero(~is_missing))
    return rows, joint_labels(timing.series, rows) if timing.series else pa.repeat("", len(rows))


def _codes(index: LabelIndex | None, names: Texts) -> Ints:
    return (index.find(names) if index else np.zeros(len(names))).astype(np.int32)


def _marks(times: Floats, is_date: bool) -> Floats:
    """For a date: days since its month began, days until it ends, and its weekday from 1. For a
    number: its fraction.
    """
    if not is_date:
        return np.array([times % 1])
    days = np.unique(calendar.dates(times))
    months = days.astype("datetime64[M]")
    following = months + np.timedelta64(1, "M")
    weekdays = calendar.PARTS["weekday"](days.astype(float))
    return np.array([(days - months).astype(float), (following - days).astype(float), weekdays])


def _of_block(timing: Timing, is_date: bool, rows: Rows) -> _Survey:
    rows, names = _timed(timing, rows)
    times = rows.values[0]
    units: list[Unit] = ["month", "millisecond"] if is_date else ["whole", "millionth"]
    ranges = np.array(np.minmax(_marks(times, is_date), axis=1, initial=(np.inf, -np.inf)))
    found, order, codes = _of_spans(
        names, np.array([times, times]), dict.fromkeys(units, 0), ranges
    )
    is_tail = np.arange(len(codes)) + timing.reach >= codes.searchsorted(codes, "right")
    found = replace(found, tails=[(names.take(order[is_tail]), rows.values[:, order[is_tail]])])
    if not found.overlaps:
        return found
    row = int(order[1:][(np.diff(codes) == 0) & (np.diff(times[order]) == 0)].min())
    return replace(found, repeat=(f"{rows.location(row)}: ", names[row].as_py(), times[row]))


def _of_spans(
    names: Texts, spans: Floats, steps: dict[Unit, int], ranges: Floats
) -> tuple[_Survey, Ints, Ints]:
    """Joins the spans of each series. Also gives their sorted order, and their series in it."""
    codes, series = number_labels(names)
    order = np.lexsort([spans[0], codes])
    codes, (first, last) = codes[order], spans[:, order]
    follows, starts = np.diff(codes) == 0, codes.searchsorted(np.arange(len(series)))
    gaps = (first[1:] - last[:-1])[follows]
    steps = {
        unit: int(np.gcd.reduce(np.diff(POSITIONS[unit](first))[follows], initial=size))
        for unit, size in steps.items()
    }
    joined = np.array([first[starts], np.maximum.reduceat(last, starts)])
    least = float(gaps[gaps > 0].min(initial=np.inf))
    return _Survey(series, joined, steps, least, bool((gaps <= 0).any()), ranges), order, codes


def _merge(parts: Sequence[_Survey]) -> _Survey:
    low, high = np.swapaxes([part.ranges for part in parts], 0, 1)
    found = _of_spans(
        pa.concat_arrays([part.series for part in parts]),
        np.hstack([part.spans for part in parts]),
        {unit: int(np.gcd.reduce([part.steps[unit] for part in parts])) for unit in parts[0].steps},
        np.array([low.min(axis=0), high.max(axis=0)]),
    )[0]
    overlaps = any(part.overlaps for part in (found, *parts))
    return replace(
        found,
        least_gap=min(part.least_gap for part in (found, *parts)),
        overlaps=overlaps,
        tails=[tail for part in parts for tail in part.tails if not overlaps],
        repeat=next((part.repeat for part in parts if part.repeat), None),
    )


def _step_of(found: _Survey, is_date: bool) -> tuple[Unit, int]:
    """The longest step on which every time of every series lies."""
    low, high = found.ranges
    unit: Unit = "millisecond" if is_date else "millionth" if high[0] > 0 else "whole"
    size = max(found.steps[unit], 1)
    if not is_date or size % calendar.DAY:
        return unit, size
    if found.least_gap >= _SHORTEST_MONTH and (high - low)[:2].min() <= _SLACK_DAYS:
        return "month", max(found.steps["month"], 1)
    first, last = calendar.dates(np.array(np.minmax(found.spans)))
    skips_weekends = high[2] <= 5 and np.busday_count(first, last) < (last - first).astype(int)
    return ("business day", 1) if size == calendar.DAY and skips_weekends else (unit, size)


def step_name(step: Step) -> str:
    if step.unit == "millisecond":
        name = next(name for name, length in _DURATIONS.items() if step.size % length == 0)
        return count(step.size // _DURATIONS[name], name)
    if step.unit == "month" and step.size % 12 == 0:
        return count(step.size // 12, "year")
    if step.unit in ("whole", "millionth"):
        return f"{step.size / (1 if step.unit == 'whole' else MILLION):.15g}"
    return count(step.size, step.unit)


def _every_row(timing: Timing, index: LabelIndex | None, rows: Rows) -> tuple[Ints, Floats]:
    rows, names = _timed(timing, rows)
    return _codes(index, names), rows.values.copy()


def _joined(parts: Sequence[tuple[Ints, Floats]]) -> tuple[Ints, Floats]:
    series, values = zip(*parts)
    return np.concatenate(series), np.hstack(values)


def _check_distinct(
    timing: Timing, is_date: bool, names: Texts, series: Ints, times: Floats
) -> None:
    order = np.lexsort([times, series])
    for row in order[1:][(np.diff(series[order]) == 0) & (np.diff(times[order]) == 0)][:1]:
        raise _repeated(timing, is_date, "", names[series[row]].as_py(), times[row])


def _repeated(timing: Timing, is_date: bool, place: str, series: str, time: float) -> Misread:
    stamp = (
        np.datetime_as_string(np.datetime64(round(time * 86_400), "s"), "auto")
        if is_date
        else f"{time:.15g}"
    )
    within = f" in the series {series.replace(JOINT, '/')}" * bool(timing.series)
    return Misread(
        f"{place}{timing.time} is {stamp} in more than one row{within}, so it cannot order them. "
        "If the file holds several series, give every column that names them in --panel.",
        timing.time,
    )
