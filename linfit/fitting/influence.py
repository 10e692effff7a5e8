"""Looks at the rows of a fit again: for those that sway it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from linfit.accumulate.residuals import FULL_LEVERAGE
from linfit.accumulate.shortlist import Request, Shortlist, shortlists
from linfit.arrays import Floats
from linfit.data.rows import Rows
from linfit.design.terms import numeric_part
from linfit.diagnostics.influence import not_checked, sway_notices
from linfit.fitting.summary import Fitted
from linfit.fitting.uncertainty import least_leverage, leverage_of
from linfit.inference import influence
from linfit.inference.goodness import Goodness
from linfit.inference.influence import cooks_distance, studentized
from linfit.linalg.cholesky import Factor
from linfit.model.model import Model
from linfit.notices import note
from linfit.options import require
from linfit.results import Outlier, Sample, defined

WORST_ROWS = 20


def with_influence(model: Model, fitted: Fitted) -> Model:
    """Adds the notice of rows that sway the fit, the outliers, and the worst rows to draw."""
    options, rows, factor = fitted.plan.options, fitted.rows, fitted.solved.solution.factor
    asked, spec = options.inference.outliers or 0, fitted.solved.regression.spec
    factor = factor if fitted.has_errors and not fitted.is_perfect else None
    if asked and factor is None:
        message = "--outliers needs standard errors and residuals, which this fit lacks."
        model = replace(model, worst_rows=[], notices=[*model.notices, note("not-tested", message)])
    if rows is None:
        is_swayable = bool(factor and _could_be_swayed(fitted, factor))
        is_sampled = fitted.solved.regression.stats.sample or not factor or model.se != "classic"
        return replace(model, notices=[*model.notices, *not_checked(is_swayable, not is_sampled)])
    is_drawn = options.plot and not spec.by and model.sample and len(model.sample) < model.rows_used
    is_quick = model.rows_used * len(spec.selection.columns) <= fitted.plan.RECHECKED_CELLS
    if not (is_drawn or (factor and (asked or is_quick or _could_be_swayed(fitted, factor)))):
        return model
    require(
        not (asked and factor) or leverage_of(factor),
        "--outliers needs each row's leverage, which cannot be had beside two categories this "
        "large. To see the residuals, use predict --residuals.",
    )
    solved, leverage = fitted.solved, least_leverage(factor) if factor else None
    if leverage and solved.stages:  # that of the second stage
        levels = None if leverage.columns is None else solved.stages.columns[leverage.columns]
        leverage = replace(leverage, root=solved.projected(leverage.root), columns=levels)
    numeric = solved.regression.layout.dense_columns[1:]
    numeric = numeric[factor.kept[numeric]] if factor else numeric
    request = Request(
        solved.placed(solved.solution.phi.high),
        leverage,
        numeric[:0] if solved.stages else numeric,
        max(asked, WORST_ROWS),
        bool(is_drawn),
    )
    found = shortlists(rows, request)
    figures = _figures(found[0], fitted.goodness)
    distances = figures[-1]
    notices = sway_notices(found[0].rows.origin, distances, spec.schema.inputs > 1, bool(asked))
    return replace(
        model,
        worst_rows=_outliers(found[0].rows, figures[:, :asked], spec.identifier) if asked else None,
        worst=_worst(found) if is_drawn else None,
        notices=[*model.notices, *notices],
    )


def _could_be_swayed(fitted: Fitted, factor: Factor) -> bool:
    """Whether the extremes and the sums leave room for one wrong cell to sway the fit."""
    regression, problem, goodness = fitted.solved.regression, fitted.solved.problem, fitted.goodness
    layout, peaks = regression.layout, regression.stats.peaks
    columns = np.append(layout.dense_columns[1:], len(problem))
    means = problem.means[columns] * problem.has_intercept
    reaches = np.sqrt(peaks.weight) * np.maximum(peaks.high[1:] - means, means - peaks.low[1:])
    usual = influence.ORDINARY_LEVERAGE * len(columns) / problem.rows
    for term, levels, peak in zip(
        layout.design.categorical, regression.stats.total.levels, peaks.levels
    ):
        share = peaks.weight * peak**2 / levels.squares[0, 0].clip(1e-300).min()
        # The only row of a level is never listed, and a row of any other has at most half of it.
        usual = max(usual, share if numeric_part(term) else min(share, 0.5))
    root, sigma = factor.root[columns[:-1]], np.array(goodness.sigma)
    slopes = fitted.solved.solution.phi.high[columns[:-1]]
    error, leverage = influence.most_sway(
        reaches, np.vecdot(root, root), slopes, np.array(usual), sigma
    )
    error = np.minimum(error, goodness.squared_error**0.5)
    if (
        leverage < 1
        and cooks_distance(error, leverage, sigma, factor.rank) <= influence.GREAT_DISTANCE
    ):
        return False
    # With hundreds of terms the bound is nearly always passed, and only a wild value is a sign.
    is_wide = len(columns) > fitted.plan.SMALL_COLUMNS
    return not is_wide or bool(
        influence.stand_out(
            reaches, problem.centred_squares[columns], np.array(problem.rows, float)
        )
    )


def _figures(worst: Shortlist, goodness: Goodness) -> Floats:
    """Each row's residual, leverage, studentized residual and Cook's distance."""
    residuals, weights, leverages = worst.figures
    errors, free = (
        residuals * np.sqrt(weights),
        np.where(leverages < FULL_LEVERAGE, leverages, np.nan),
    )
    sigma, df = goodness.sigma or 0.0, goodness.df or 0
    return np.array(
        [
            residuals,
            leverages.clip(0, 1),
            studentized(errors, free, sigma, df),
            cooks_distance(errors, free, sigma, goodness.rows - df),
        ]
    )


def _outliers(rows: Rows, figures: Floats, identifier: str | None) -> list[Outlier]:
    ids = rows.labels[identifier].to_pylist() if identifier else [None] * len(rows)
    return [
        Outlier(*rows.origin.place(row), *map(defined, own), id=ids[row])
        for row, own in enumerate(figures.T.tolist())
    ]


def _worst(found: Sequence[Shortlist]) -> Sample:
    residuals, weights, _ = np.hstack([one.figures for one in found])
    return Sample(Rows.joined([one.rows for one in found]), residuals, weights)
