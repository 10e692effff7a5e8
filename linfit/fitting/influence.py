"""Looks at the rows of a fit again: for those that sway it, and for those to draw."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from linfit.accumulate.residuals import FULL_LEVERAGE, TrainingRows
from linfit.accumulate.shortlist import Request, Shortlist, shortlists
from linfit.data.rows import Rows
from linfit.fitting.plan import Plan
from linfit.fitting.solving import Solved
from linfit.fitting.uncertainty import least_leverage, leverage_of
from linfit.inference.goodness import Goodness
from linfit.inference.influence import cooks_distance, studentized
from linfit.notices import Notice, listing, note
from linfit.options import require
from linfit.results import Outlier, Sample

_GREAT_DISTANCE = 1  # θ then moves by about its own confidence region (Cook and Weisberg)
_WORST_ROWS = 20
_PLOT_ROWS, _PLOT_CELLS = 2000, 2_000_000


@dataclass(frozen=True)
class Examined:
    outliers: list[Outlier] | None = None
    sample: Sample | None = None
    notices: list[Notice] = field(default_factory=list)


def examine(
    rows: TrainingRows, plan: Plan, solved: Solved, goodness: Goodness, has_errors: bool
) -> Examined:
    """`has_errors` is whether there are standard errors, and residuals that are not rounding."""
    options, factor, layout = plan.options, solved.solution.factor, rows.layout
    asked = options.inference.outliers or 0
    is_due = plan.checks_influence(goodness.rows, layout) and rows.runner.dataset.can_reread()
    if not (asked or options.plot or (is_due and has_errors)):
        return Examined()
    leverage = least_leverage(factor) if factor and has_errors else None
    require(
        not (asked and leverage and factor) or leverage_of(factor),
        "--outliers needs each row's leverage, which cannot be had beside two categories this "
        "large. To see the residuals, use predict --residuals.",
    )
    if not (leverage or options.plot):
        return Examined([] if asked else None)
    numeric = layout.dense_columns[1:]
    request = Request(
        solved.solution.phi.high,
        leverage,
        numeric[factor.kept[numeric]] if factor else numeric,
        max(asked, _WORST_ROWS),
        options.plot * max(min(_PLOT_ROWS, _PLOT_CELLS // len(rows.spec.number_columns)), 1),
    )
    found = shortlists(rows, request)
    outliers = _outliers(found[0], goodness)
    return Examined(
        outliers[:asked] if asked else None,
        _sample(found, goodness.rows) if options.plot else None,
        _notices(outliers, found[0].rows, len(rows.runner.dataset.sources) > 1, bool(asked)),
    )


def _outliers(worst: Shortlist, goodness: Goodness) -> list[Outlier]:
    _, residuals, weights, leverages = worst.figures
    errors, free = (
        residuals * np.sqrt(weights),
        np.where(leverages < FULL_LEVERAGE, leverages, np.nan),
    )
    sigma, df = goodness.sigma or 0.0, goodness.df or 0
    figures = np.array(
        [
            residuals,
            leverages.clip(0, 1),
            studentized(errors, free, sigma, df),
            cooks_distance(errors, free, sigma, goodness.rows - df),
        ]
    )
    return [
        Outlier(*worst.rows.origin.place(row), *(None if math.isnan(v) else v for v in own))
        for row, own in enumerate(figures.T.tolist())
    ]


def _notices(
    outliers: list[Outlier], rows: Rows, has_several_files: bool, are_shown: bool
) -> list[Notice]:
    swaying = [
        (rows.location(row) if has_several_files else rows.location(row).rpartition(", ")[2])
        + (f" (Cook's distance {far:.3g})" if far else " (it alone sets a numeric term)")
        for row, far in enumerate(outlier.cooks_distance for outlier in outliers)
        if far is None or far > _GREAT_DISTANCE
    ]
    message = f"The fit rests heavily on {listing(swaying, 5)}. Check for mistakes there." + (
        "" if are_shown else " --outliers 10 shows the figures."
    )
    return [note("influential-rows", message)] if swaying else []


def _sample(found: Sequence[Shortlist], total: int) -> Sample:
    """The worst rows, and then random ones."""
    numbers = np.concatenate([one.figures[0] for one in found])
    firsts = np.sort(np.unique(numbers, return_index=True)[1])[: max(found[-1].size, _PLOT_ROWS)]
    is_worst = firsts < len(numbers) - len(found[-1].keys)
    others = (total - is_worst.sum()) / max(int((~is_worst).sum()), 1)
    order = np.argsort(numbers[firsts])
    _, residuals, weights, _ = np.hstack([one.figures for one in found])[:, firsts[order]]
    rows = Rows.joined([one.rows for one in found]).take(firsts[order]).detached()
    return Sample(rows, residuals, weights, np.where(is_worst, 1, others)[order])
