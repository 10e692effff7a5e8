"""The charts of a fit: the fit itself, its residuals, and how its settings and θ were found."""

from dataclasses import astuple, replace

import numpy as np
import pyarrow as pa

from linfit.arrays import Floats
from linfit.data.dates import is_clock
from linfit.data.rows import Rows
from linfit.design.expressions import evaluate
from linfit.inference.distributions import normal_quantiles
from linfit.model.model import Model
from linfit.options import PredictOptions
from linfit.predict.predictor import margins
from linfit.report.chart import Chart, Series
from linfit.report.descent_charts import descent_charts
from linfit.report.text import number
from linfit.results import Sample, ValidationCurve
lazy from linfit.comparing.models import ModelComparison

_MOST_LINES, _MOST_IN_EQUATION, _CURVE_POINTS = 8, 5, 200
_MOST_NAMED_ROWS = 30
_BIAS_AND_VARIANCE = "Both high is bias. A gap between them is variance."


def fit_charts(model: Model) -> list[Chart]:
    sample, design = model.sample, model.recipe.layout.design
    if model.journey and model.journey.diverged:  # its residuals say nothing of the data
        return descent_charts([model.journey], model.landscape)
    assert sample, "only a fit made with plot=True keeps rows to draw"
    actual = evaluate(design.target.source, sample.rows)
    fitted, errors = actual - sample.residuals, sample.residuals * np.sqrt(sample.weights)
    residual = "residual" if design.weights is None else "weighted residual"
    shown = ""
    if len(actual) < model.rows_used:
        shown = f"{len(actual):,} of {model.rows_used:,} rows, with the worst among them"
    ends = np.array(np.minmax(fitted))
    series = [Series(ends, np.zeros(2), "guide"), Series(fitted, errors)]
    return [
        _against_feature(model, sample.rows, actual) or _against_actual(model, actual, fitted),
        Chart("Residuals", f"predicted {model.target}", residual, series, shown),
        _normal_quantiles(sample, errors, residual),
        *_means(model),
        *_learning(model),
        *map(_validation, model.validation_curves),
        *descent_charts([model.journey] if model.journey else [], model.landscape),
    ]


def settings_charts(comparison: ModelComparison) -> list[Chart]:
    """Each model's curve, where there is one feature to draw it against."""
    return [
        replace(chart, title=name)
        for name, model in list(comparison.models.items())[:_MOST_LINES]
        for chart in fit_charts(model)[:1]
    ]


def _learning(model: Model) -> list[Chart]:
    if not model.learning_curve:
        return []
    rows, training, validation = np.array([astuple(point) for point in model.learning_curve]).T
    series = [
        Series(rows, training, "path", "training"),
        Series(rows, validation, "path", "validation", 1),
    ]
    top = 3 * max(validation[-1], training.max())  # the error of a few rows would flatten the rest
    chart = Chart("Learning curve", "rows fitted", "RMSE", series, _BIAS_AND_VARIANCE, log_x=True)
    return [replace(chart, y_span=(0, top)) if validation.max() > top > 0 else chart]


def _means(model: Model) -> list[Chart]:
    means = (model.level_means or [])[:_MOST_NAMED_ROWS]
    x = np.array([[own.lower, own.mean, own.upper] for own in means], float).T
    chart = Chart(
        f"Adjusted means by {model.means_of}",
        model.target,
        "",
        [Series(x, np.arange(float(len(means))), "range")],
        f"With {100 * model.level:g}% limits"
        + f", for the first {len(means)} levels" * (len(means) < len(model.level_means or [])),
        y_names=[own.level for own in means],
    )
    return [chart] * bool(means)


def _against_actual(model: Model, actual: Floats, fitted: Floats) -> Chart:
    ends = np.array(np.minmax(actual))
    series = [Series(ends, ends, "guide", "a perfect prediction"), Series(actual, fitted)]
    predicted = f"predicted {model.target}"
    return Chart("Predicted against actual", model.target, predicted, series, _r2(model))


def _against_feature(model: Model, rows: Rows, actual: Floats) -> Chart | None:
    """Draws the data and the curve, for one numeric feature and at most one small category."""
    design = model.recipe.layout.design
    if len(design.number_features) != 1 or len(design.label_features) > 1:
        return None
    (name,), series = design.number_features, []
    x = rows[name]
    is_date = any(
        c.name == name and c.kind == "date" and not is_clock(c.date_format)
        for c in model.recipe.inputs
    )
    for column in design.label_features:
        if len(levels := sorted(rows.labels[column].unique().to_pylist())) > _MOST_LINES:
            return None
        for colour, level in enumerate(levels):
            own = np.asarray(rows.labels[column]) == level
            grid = _grid(name, x[own], {column: pa.repeat(level, _CURVE_POINTS)})
            series.append(Series(grid[name], model.recipe.curve(grid)[1], "line", colour=colour))
            series.append(Series(x[own], actual[own], "points", level or "(blank)", colour))
    if series:
        title = f"The data and the fit, by {design.label_features[0]}"
        return Chart(title, name, model.target, series, _r2(model), is_date)
    grid = _grid(name, x, {})
    coded, curve = model.recipe.curve(grid)
    margin = margins(model, PredictOptions(interval="confidence", level=model.level), coded, grid)
    if np.isfinite(margin).all():
        edges = (
            np.append(grid[name], grid[name][::-1]),
            np.append(curve + margin, (curve - margin)[::-1]),
        )
        series.append(Series(*edges, "band", f"{100 * model.level:g}% confidence band", 1))
    series += [Series(grid[name], curve, "line", "fit", 1), Series(x, actual, label="data")]
    subtitle = ",  ".join(filter(None, [_equation(model), _r2(model)]))
    return Chart("The data and the fit", name, model.target, series, subtitle, is_date)


def _grid(name: str, x: Floats, labels: dict[str, pa.Array]) -> Rows:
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


def _normal_quantiles(sample: Sample, errors: Floats, name: str) -> Chart:
    order = np.argsort(errors)
    counts = sample.stands_for[order]
    expected, errors = (
        normal_quantiles((counts.cumsum() - counts / 2) / counts.sum()),
        errors[order],
    )
    quartiles, ends = normal_quantiles(np.array([0.25, 0.75])), expected[[0, -1]]
    line = np.polyval(np.polyfit(quartiles, np.interp(quartiles, expected, errors), 1), ends)
    series = [Series(ends, line, "guide", "if the errors were normal"), Series(expected, errors)]
    return Chart("Normal Q-Q", "normal quantile", name, series)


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
        log_x=curve.setting != "degree",
        log_y=bool(is_steep),
    )
