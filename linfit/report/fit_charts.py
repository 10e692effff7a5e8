"""The charts of a fit: the fit itself, its residuals, and how its settings and θ were found."""

from collections.abc import Callable, Iterator
from dataclasses import astuple

import numpy as np
import pyarrow as pa

from linfit.arrays import Floats
from linfit.data.rows import Rows
from linfit.design.expressions import evaluate
from linfit.inference.distributions import normal_quantiles
from linfit.model.model import Model
from linfit.options import PredictOptions
from linfit.predict.predictor import margins
from linfit.report.chart import Chart, Series
from linfit.report.descent_charts import descent_charts
from linfit.report.effect_charts import effect_charts, means_chart, theta_chart
from linfit.report.effects import Effects
from linfit.report.text import number
from linfit.results import Sample, ValidationCurve

MOST_LINES, _MOST_IN_EQUATION, _CURVE_POINTS = 8, 5, 200
_BIAS_AND_VARIANCE = "Both errors high is bias. A gap between them is variance."
_FOLLOW = "The points should lie evenly about the line, from end to end."

type Place = Callable[[Sample], tuple[Floats, Floats]]


def fit_charts(model: Model, is_brief: bool = False) -> list[Chart]:
    """If `is_brief`, as for a terminal, θ and the effects are left to the tables."""
    descent = descent_charts([model.journey] if model.journey else [], model.landscape)
    if model.journey and model.journey.diverged:  # its residuals say nothing of the data
        return descent
    charts = [curve] if (curve := against_feature(model)) else []
    if not (is_brief and model.sample):
        charts += [*(() if curve else effect_charts(model, Effects(model))), *theta_chart(model)]
    if model.sample:
        charts += [] if curve and is_brief else [against_actual(model)]
        charts += [*_residuals(model), _normal_quantiles(model, model.sample)]
    curves = map(_validation, model.validation_curves)
    return [*charts, *means_chart(model), *_learning(model), *curves, *descent]


def actual(model: Model, sample: Sample) -> Floats:
    return evaluate(model.recipe.layout.design.target.source, sample.rows)


def _points(model: Model, place: Place, label: str = "") -> list[Series]:
    """The rows, or a random sample of them and, apart, the worst."""
    assert model.sample
    if len(model.sample) < model.rows_used:
        label = f"a random {len(model.sample):,} of {model.rows_used:,} rows"
    return [Series(*place(model.sample), label=label), *_worst(model, place)]


def _worst(model: Model, place: Place) -> list[Series]:
    return [Series(*place(model.worst), "apart", "the worst rows of all", 3)] if model.worst else []


def against_actual(model: Model) -> Chart:
    points = _points(model, lambda own: (y := actual(model, own), y - own.residuals))
    ends = np.array(np.minmax(np.concatenate([series.x for series in points])))
    series = [Series(ends, ends, "guide", "a perfect prediction"), *points]
    hint = "The nearer the points are to the line, the better the fit."
    predicted = f"predicted {model.target}"
    return Chart("Predicted against actual", model.target, predicted, series, _r2(model), hint)


def is_date(model: Model, name: str) -> bool:
    return any(own.name == name and own.has_days for own in model.recipe.inputs)


def only_feature(model: Model) -> str | None:
    """The model's one numeric column, if it has rows to draw against it."""
    design = model.recipe.layout.design
    is_single = len(design.measured) == 1 and design.measured == design.number_features
    dated = any(v.categorical and not v.is_labelled for term in design.categorical for v in term)
    return design.measured[0] if model.sample and is_single and not dated else None


def against_feature(model: Model) -> Chart | None:
    """Draws the data and the curve, for one numeric feature and at most one small category."""
    design, name, sample = model.recipe.layout.design, only_feature(model), model.sample
    if not (name and sample) or len(design.label_features) > 1:
        return None
    x, y, series = sample.rows[name], actual(model, sample), []

    def place(own: Sample) -> tuple[Floats, Floats]:
        return own.rows[name], actual(model, own)

    for column in design.label_features:
        if len(levels := sorted(sample.rows.labels[column].unique().to_pylist())) > MOST_LINES:
            return None
        for colour, level in enumerate(levels):
            own = np.asarray(sample.rows.labels[column]) == level
            grid = grid_over(name, x[own], {column: pa.repeat(level, _CURVE_POINTS)})
            series.append(Series(grid[name], model.recipe.curve(grid)[1], "line", colour=colour))
            series.append(Series(x[own], y[own], "points", level or "(blank)", colour))
        sampled = f"A random {len(x):,} of {model.rows_used:,} rows. " * (len(x) < model.rows_used)
        title, series = f"The data and the fit, by {column}", series + _worst(model, place)
        return Chart(
            title, name, model.target, series, sampled + _r2(model), _FOLLOW, is_date(model, name)
        )
    grid = grid_over(name, x, {})
    coded, curve = model.recipe.curve(grid)
    margin = margins(model, PredictOptions(interval="confidence", level=model.level), coded, grid)
    if np.isfinite(margin).all():
        label = f"{100 * model.level:g}% confidence band"
        series.append(Series.band(grid[name], curve - margin, curve + margin, label, 1))
    series += [Series(grid[name], curve, "line", "fit", 1), *_points(model, place, "data")]
    subtitle = ",  ".join(filter(None, [_equation(model), _r2(model)]))
    return Chart(
        "The data and the fit", name, model.target, series, subtitle, _FOLLOW, is_date(model, name)
    )


def grid_over(name: str, x: Floats, labels: dict[str, pa.Array]) -> Rows:
    return Rows({name: 0}, np.linspace(x.min(), x.max(), _CURVE_POINTS)[None], labels)


def _equation(model: Model) -> str:
    addends = [
        f"{'-' if value < 0 else '+'} {number(abs(value), 4)}" + f" {name}" * (name != "intercept")
        for name, value in zip(model.recipe.layout.listed_names, model.coefficients.tolist())
        if value
    ]
    if not 0 < len(addends) <= _MOST_IN_EQUATION:
        return ""
    right = " ".join(addends)
    return f"{model.target} = {'-' * right.startswith('-')}{right[2:]}"


def _r2(model: Model) -> str:
    return "" if model.r2 is None else f"R² = {number(model.r2, 4)}"


def _scaled(sample: Sample) -> Floats:
    return sample.residuals * np.sqrt(sample.weights)


def _residual_name(model: Model) -> str:
    return "residual" if model.recipe.layout.design.weights is None else "weighted residual"


def _residuals(model: Model) -> Iterator[Chart]:
    """Against the prediction, and against the time if there is one."""

    def chart(title: str, name: str, x: Callable[[Sample], Floats], hint: str) -> Chart:
        points = _points(model, lambda own: (x(own), _scaled(own)))
        ends = np.array(np.minmax(np.concatenate([series.x for series in points])))
        series = [Series(ends, np.zeros(2), "guide"), *points]
        return Chart(title, name, _residual_name(model), series, "", hint, is_date(model, name))

    hint = "An even band is good. A bend is a missing term, and a funnel is uneven noise."
    yield chart(
        "Residuals",
        f"predicted {model.target}",
        lambda own: actual(model, own) - own.residuals,
        hint,
    )
    if time := model.time:
        hint = "Long runs on one side of 0 mean that the errors run on in time."
        yield chart("Residuals in time", time, lambda own: own.rows[time], hint)


def _normal_quantiles(model: Model, sample: Sample) -> Chart:
    errors = np.sort(_scaled(sample))
    expected = normal_quantiles((np.arange(len(errors)) + 0.5) / len(errors))
    quartiles, ends = normal_quantiles(np.array([0.25, 0.75])), expected[[0, -1]]
    line = np.polyval(np.polyfit(quartiles, np.interp(quartiles, expected, errors), 1), ends)
    series = [Series(ends, line, "guide", "if the errors were normal"), Series(expected, errors)]
    sampled = f"A random {len(errors):,} of {model.rows_used:,} rows" * (
        len(errors) < model.rows_used
    )
    hint = "Ends that leave the line mean wilder errors than prediction limits presume."
    return Chart("Normal Q-Q", "normal quantile", _residual_name(model), series, sampled, hint)


def _learning(model: Model) -> Iterator[Chart]:
    if model.learning_curve:
        rows, training, validation = np.array([astuple(own) for own in model.learning_curve]).T
        series = [
            Series(rows, training, "path", "training"),
            Series(rows, validation, "path", "validation", 1),
        ]
        top = 3 * max(validation[-1], training.max())  # the errors of a few rows flatten the rest
        span = (0, top) if validation.max() > top > 0 else None
        yield Chart(
            "Learning curve",
            "rows fitted",
            "RMSE",
            series,
            _BIAS_AND_VARIANCE,
            "If the two are still closing, more rows would help.",
            log_x=True,
            y_span=span,
        )


def _validation(curve: ValidationCurve) -> Chart:
    best = curve.values == curve.chosen
    series = [
        Series(curve.values, curve.training, "line", "training"),
        Series(curve.values, curve.validation, "line", "validation", 1),
        Series(curve.values[best], curve.validation[best], "mark", f"chosen: {curve.chosen:g}"),
    ]
    # An overfitted model's error can be so great as to flatten the rest.
    errors = np.append(curve.training, curve.validation)
    is_steep = errors.min() > 0 and errors.max() > 30 * errors.min()
    return Chart(
        f"Error against {curve.setting}",
        curve.setting,
        "RMSE",
        series,
        _BIAS_AND_VARIANCE,
        "The best setting is at the bottom of the validation curve.",
        log_x=curve.setting != "degree",
        log_y=bool(is_steep),
    )
