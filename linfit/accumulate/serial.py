"""Sums over pairs of rows that are near each other in time, from blocks in any order.

If no two blocks overlap in time, each sums its own pairs. A pair across two blocks is among the few
rows at their edges, so only those are kept. Otherwise every row is kept, and sorted.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from linfit.accumulate.passes import Pass, Runner
from linfit.accumulate.residuals import TrainingRows
from linfit.accumulate.scores import Scores
from linfit.arrays import Floats, Ints, Mask, Texts
from linfit.data.rows import Rows, Selection
from linfit.design.encoding import EncodedBlock, Numbering
from linfit.design.labels import number_labels
from linfit.design.lags import Timeline
from linfit.design.layout import CodedMatrix
from linfit.design.matrix import joint_labels
from linfit.design.spec import ModelSpec

_CHUNK_ROWS = 50_000  # summed at a time, to bound the memory
type PairSum = Callable[[Ints, Floats], Floats]  # of sorted rows' series and their values


@dataclass(frozen=True)
class _Run:
    total: Floats | float
    series: Ints
    times: Floats
    values: Floats  # (rows, k)

    @staticmethod
    def joined(parts: Sequence[_Run]) -> _Run:
        arrays = zip(*((part.series, part.times, part.values) for part in parts))
        return _Run(sum(part.total for part in parts), *map(np.concatenate, arrays))

    @property
    def order(self) -> Ints:
        return np.lexsort([self.times, self.series])

    def edges(self, rows: Ints, pairs: PairSum, reach: int) -> _Run:
        """Keeps the sorted rows that are near an end of their series, and sums the other pairs."""
        series, places = self.series[rows], np.arange(len(rows))
        is_edge = places - reach < series.searchsorted(series)
        kept = rows[is_edge | (places + reach >= series.searchsorted(series, "right"))]
        inner = pairs(series, self.values[rows]) - pairs(self.series[kept], self.values[kept])
        return _Run(inner, self.series[kept], self.times[kept], self.values[kept])


def _in_time_order(
    rows: TrainingRows, values: Callable[[CodedMatrix], Floats], pairs: PairSum, reach: int
) -> Floats:
    """Without a time, the order is the input's."""
    timeline = rows.spec.timeline
    job = partial(_of_block, timeline, values, pairs, reach)
    # It is merged only once, since merging copies the rows and never shortens them.
    whole = _Run.joined(rows.reduce(job, _chained, numbered=timeline is None))
    chunks = np.array_split(whole.order, len(whole.times) // _CHUNK_ROWS + 1)
    last = _Run.joined([whole.edges(chunk, pairs, reach) for chunk in chunks])
    return np.asarray(whole.total + last.total + pairs(last.series, last.values))


def _chained(parts: Sequence[list[_Run]]) -> list[_Run]:
    return [run for part in parts for run in part]


def _of_block(
    timeline: Timeline | None,
    values: Callable[[CodedMatrix], Floats],
    pairs: PairSum,
    reach: int,
    block: EncodedBlock,
    x: CodedMatrix,
) -> list[_Run]:
    if timeline is None:
        run = _Run(0.0, np.zeros(len(block.rows), np.int32), 1.0 * block.numbers, values(x))
    else:
        times = block.rows[timeline.timing.time].copy()
        run = _Run(0.0, timeline.series_of(block.rows), times, values(x))
    return [run if timeline and not timeline.is_sorted else run.edges(run.order, pairs, reach)]


def lagged_meat(rows: TrainingRows, scores: Scores, lags: int) -> Floats:
    """Newey and West's meat, within each series."""
    return _in_time_order(rows, partial(_scores, scores), partial(_bartlett, lags), lags)


def _scores(scores: Scores, x: CodedMatrix) -> Floats:
    matrix, errors = scores.of(x)
    return (matrix.dense * (matrix.weight * errors)).T


def _bartlett(lags: int, series: Ints, scores: Floats) -> Floats:
    """Σ(1 − |t − u|/(L + 1))·sₜsᵤᵀ: two rows share that part of all windows of L + 1 rows."""
    starts = np.cumsum(np.diff(series, prepend=-1) != 0)
    places = np.arange(1, len(series) + 1) + lags * starts  # with zeros between the series
    running = np.zeros((places.max(initial=lags) + lags + 1, scores.shape[1]))
    running[places] = scores
    np.cumsum(running, axis=0, out=running)
    windows = running[lags + 1 :] - running[: -lags - 1]
    return np.asarray(np.dot(windows.T, windows) / (lags + 1))


def successive_differences(rows: TrainingRows, phi: Floats) -> Floats:
    """Σ(eₜ − eₜ₋₁)² of the weighted residuals within each series, and the count of such pairs."""
    return _in_time_order(rows, partial(_residuals, phi), _differences, 1)


def _residuals(phi: Floats, x: CodedMatrix) -> Floats:
    return np.asarray(x.residuals(phi) * np.sqrt(x.matrix.weight))[:, None]


def _differences(series: Ints, errors: Floats) -> Floats:
    steps = np.diff(errors[:, 0])[np.diff(series) == 0]
    return np.array([steps @ steps, len(steps)], float)


@dataclass(frozen=True)
class _Trend:
    """Whether a column never falls, and whether it never rises, with each group's two ends."""

    is_steady: Mask
    groups: Texts
    ends: Floats

    @staticmethod
    def of(groups: Texts, values: Floats, is_steady: Mask) -> _Trend:
        codes = number_labels(groups)[0]
        order = np.argsort(codes, kind="stable")
        follows = np.diff(codes[order], prepend=-1, append=-1) == 0
        steps = np.diff(values[order])[follows[1:-1]]
        ends = order[~(follows[:-1] & follows[1:])]
        is_steady = is_steady & [(steps >= 0).all(), (steps <= 0).all()]
        return _Trend(is_steady, groups.take(ends), values[ends])


def are_in_order(runner: Runner, spec: ModelSpec, names: Sequence[str]) -> bool:
    """Whether any of these columns only rises, or only falls, down the rows of each group."""
    selection = Selection(names, spec.by, where=spec.selection.where)
    trends = runner.run(Pass(selection, partial(_trends, spec.by), _merge_trends))
    return any(trend.is_steady.any() for trend in trends)


def _trends(by: Sequence[str], rows: Rows, _: Numbering) -> Sequence[_Trend]:
    groups = joint_labels(by, rows) if by else pa.repeat("", len(rows))
    known = zip(rows.values, ~np.isnan(rows.values))
    return [_Trend.of(groups.filter(own), values[own], np.ones(2, bool)) for values, own in known]


def _merge_trends(parts: Sequence[Sequence[_Trend]]) -> Sequence[_Trend]:
    return [
        _Trend.of(
            pa.concat_arrays([trend.groups for trend in trends]),
            np.concatenate([trend.ends for trend in trends]),
            np.all([trend.is_steady for trend in trends], axis=0),
        )
        for trends in zip(*parts)
    ]
