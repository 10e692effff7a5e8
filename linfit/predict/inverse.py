"""Reads a calibration curve backwards: from the target to the one feature.

The limits are where the band about the curve crosses the reading (Fieller's interval; Draper and
Smith, Applied Regression Analysis, section 3.2).
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
lazy from scipy.optimize.elementwise import find_root

from linfit.arrays import Floats, Ints, Mask
from linfit.data.rows import Rows
from linfit.design.expressions import columns_in, evaluate
from linfit.options import PredictOptions, require
from linfit.predict.predictor import BlockPredictions, Cause, margins
from linfit.results import Fit

_GRID = 2049  # points in the training range, between which the curve is presumed not to turn twice
_REACH = np.geomspace(1e-3, 1e6, 400)  # beyond that range, in multiples of its width
_TOWARDS_ZERO = np.geomspace(1e-12, 1, 200)  # where a logarithm runs off
_MISSED = 1e-4  # of the curve's rise between two points of the grid
_STEPS = 2.0 ** np.arange(-8, 21)  # from a solution in search of its limits, in the same multiples


def feature_of(fit: Fit) -> str:
    design = fit.recipe.layout.design
    features = [*design.number_features, *design.label_features]
    require(
        len(features) == 1 and not design.label_features,
        f"--inverse needs a model of one numeric feature, and this has {len(features):,} in all. "
        "Fit again with -x, and with --by for a curve in each group.",
    )
    require(
        features[0] not in columns_in(design.target.source),
        f"--inverse cannot solve for {features[0]}, which is part of the target.",
    )
    return features[0]


class Inverse:
    def __init__(self, fit: Fit, columns: list[str], options: PredictOptions) -> None:
        self._fit, self._options, self._feature = fit, options, feature_of(fit)
        self._design = fit.recipe.layout.design
        known = next(column for column in fit.recipe.inputs if column.name == self._feature)
        low, high = self._range = known.low or 0.0, known.high or 0.0
        width = self._width = high - low
        grid = np.linspace(low, high, _GRID), low - width * _REACH, high + width * _REACH
        nearest = np.clip(0.0, low, high)
        x = np.unique(np.concatenate([*grid, nearest * _TOWARDS_ZERO, [0.0]]))
        y = self._curve(x)
        x, y = x[np.isfinite(y)], y[np.isfinite(y)]
        # Stretches over which the curve only rises or only falls, and that touch the range.
        turns = np.flatnonzero(np.diff(np.sign(np.diff(y)))) + 1
        self._stretches = [
            (x[a : b + 1], y[a : b + 1])
            for a, b in pairwise([0, *turns.tolist(), len(x) - 1])
            if len(x) > 1 and x[a] < high and x[b] > low and y[a] != y[b]
        ]

    def _curve(self, x: Floats) -> Floats:
        return self._fit.recipe.curve(Rows({self._feature: 0}, x[None], {}))[1]

    def predict(self, rows: Rows, models: Ints | None = None) -> BlockPredictions:
        readings = evaluate(self._design.target.source, rows)
        each = [self._solve(*stretch, readings) for stretch in self._stretches]
        solutions = np.reshape(each, (len(each), len(rows)))
        (low, high), slack = self._range, 1e-12 * self._width
        is_inside = (solutions >= low - slack) & (solutions <= high + slack)
        counted = np.where(is_inside.any(axis=0), is_inside, ~np.isnan(solutions))
        found = counted.sum(axis=0)
        x = np.where(found == 1, np.where(counted, solutions, 0).sum(axis=0), np.nan)
        columns = [
            x,
            *(self._limit(x, readings, rows, s) for s in (-1, 1) if self._options.interval),
        ]
        is_read = np.isfinite(readings)
        causes: dict[Cause, Mask] = {
            Cause("reading", self._design.target.name): ~is_read,
            Cause("unreached"): is_read & (found == 0),
            Cause("twice"): found > 1,
            Cause("outside", self._feature): (found == 1) & ~is_inside.any(axis=0),
            Cause("unbounded"): (found == 1) & np.isnan(np.array(columns)).any(axis=0),
        }
        return BlockPredictions(
            columns, {c: m for c, m in causes.items() if m.any()}, lambda *_: ""
        )

    def _solve(self, x: Floats, y: Floats, readings: Floats) -> Floats:
        x, y = (x, y) if y[0] < y[-1] else (x[::-1], y[::-1])
        met, result = (readings >= y[0]) & (readings <= y[-1]), np.full(len(readings), np.nan)
        above = y.searchsorted(readings[met]).clip(1)
        result[met] = _root(
            lambda at, aim: self._curve(at) - aim, x[above - 1], x[above], readings[met]
        )
        # A jump or a pole passes a reading without meeting it.
        slack = _MISSED * np.abs(y[above] - y[above - 1]) + 1e-12 * np.abs(readings[met])
        is_met = np.abs(self._curve(result[met]) - readings[met]) <= slack
        result[met] = np.where(is_met, result[met], np.nan)
        return result

    def _limit(self, x: Floats, readings: Floats, rows: Rows, side: int) -> Floats:
        def excess(at: Floats, chosen: Ints) -> Floats:
            """Above 0 where the reading is outside the band, or the curve is undefined."""
            there = rows.take(chosen).with_number(self._feature, at)
            coded, fitted = self._fit.recipe.curve(there)
            with np.errstate(all="ignore"):
                margin = margins(self._fit, self._options, coded, there)
            return np.where(np.isfinite(fitted), np.abs(fitted - readings[chosen]) - margin, 1.0)

        result, waiting = np.full(len(x), np.nan), np.flatnonzero(np.isfinite(x))
        for near, far in pairwise(side * self._width * np.append(0, _STEPS)):
            is_out = excess(x[waiting] + far, waiting) > 0
            done, waiting = waiting[is_out], waiting[~is_out]
            result[done] = _root(excess, x[done] + near, x[done] + far, done)
        return result


def _root(function: Callable[..., Floats], start: Floats, end: Floats, own: Any) -> Floats:
    """Between two points, by Chandrupatla's method. If rounding hides the change of sign, the
    root is at the end that comes nearer.
    """
    if not len(own):
        return start
    found = find_root(function, (np.minimum(start, end), np.maximum(start, end)), args=(own,))
    nearer = np.choose(np.abs(found.f_bracket).argmin(axis=0), found.bracket)
    return np.asarray(np.where(np.isnan(found.x), nearer, found.x))
