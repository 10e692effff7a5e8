"""The step that finds the sampled rows' residuals, to check their spread and to draw them."""

from dataclasses import replace

import numpy as np

from linfit.design.matrix import Encoder
from linfit.diagnostics.influence import uneven_noise
from linfit.fitting.summary import Fitted
from linfit.fitting.uncertainty import leverage_of
from linfit.inference.spread import spread_addends, spread_trend
from linfit.model.model import Model
from linfit.results import Sample


def with_residuals(model: Model, fitted: Fitted) -> Model:
    solved, recipe = fitted.solved, model.recipe
    if (drawn := solved.regression.stats.sample) is None:
        return model
    design, rows = recipe.layout.design, drawn.rows
    if design.fills:
        rows = rows.filled(np.array([design.fills.get(name, np.nan) for name in rows.index]))
    with np.errstate(all="ignore"):  # a run that diverged may overflow
        x = recipe.layout.coded(Encoder(design, list(rows.index), True).encode_complete(rows))
        errors, weights = x.residuals(recipe.phi), np.broadcast_to(x.matrix.weight, len(rows))
    if fitted.plan.options.plot or not solved.regression.spec.by:
        model = replace(model, sample=Sample(rows, errors, weights))
    if (
        not (factor := solved.solution.factor)
        or not model.df
        or model.se != "classic"
        or fitted.is_perfect
    ):
        return model
    predicted = x.matrix.dense[-1] - errors
    sums = spread_addends(predicted - predicted.mean(), errors * np.sqrt(weights)).sum(axis=1)
    fix = "--se hc3" if leverage_of(factor) and not solved.stages else "--se hc1"
    trend = float(spread_trend(sums)) if fitted.goodness.slopes else 0.0
    return replace(model, notices=[*model.notices, *uneven_noise(trend, fix)])
