"""The charts that need only the model: each feature's effect, θ, and adjusted means."""

import math
from collections.abc import Iterator

import numpy as np

from linfit.design.centring import is_linear
from linfit.model.model import Model
from linfit.report.chart import MOST_NAMED_ROWS, Chart, Series
from linfit.report.effects import Effects, Feature
from linfit.report.findings import amount

_CURVE_POINTS = 60


def effect_charts(model: Model, effects: Effects) -> Iterator[Chart]:
    for feature in effects.features:
        if feature.name != model.means_of:
            chart = _curve(effects, feature) if feature.column else _levels(effects, feature)
            if chart and any(np.isfinite(series.x + series.y).any() for series in chart.series):
                yield chart


def _curve(effects: Effects, feature: Feature) -> Chart | None:
    names, column = effects.names(feature.by) if feature.by else [""], feature.column
    if not (column and effects.can_hold(_CURVE_POINTS * len(names))) or column.low == column.high:
        return None
    grid, series = np.linspace(column.low or 0, column.high or 0, _CURVE_POINTS), []
    for colour, (name, weights) in enumerate(
        zip(names, effects.rows(feature.by, {feature.name: grid}).weights)
    ):
        lower, curve, upper = effects.predictions(weights)
        series += [Series.band(grid, lower, upper, colour=colour)] * bool(np.isfinite(lower).all())
        series.append(Series(grid, curve, "line", name and f"{feature.by}={name}", colour))
    hint = "The prediction with all else at its average."
    if len(series) > len(names):
        hint += (
            f" If a level line fits in the {100 * effects.fit.level:g}% band, there may be no "
            "effect."
        )
    label = f"predicted {effects.fit.target}"
    return Chart(
        f"Effect of {feature.name}", feature.name, label, series, "", hint, feature.is_date
    )


def _levels(effects: Effects, feature: Feature) -> Chart | None:
    if not 1 < len(effects.levels[feature.name]) <= MOST_NAMED_ROWS or not effects.can_hold(
        MOST_NAMED_ROWS
    ):
        return None
    rows = effects.rows(feature.name)
    return Chart.of_ranges(
        f"Effect of {feature.name}",
        f"predicted {effects.fit.target}",
        effects.names(feature.name),
        effects.predictions(rows.weights[:, 0], rows.has_own_cells),
        "Each level's prediction with all else at its average. Look for bars that stand apart.",
    )


def means_chart(model: Model) -> Iterator[Chart]:
    if means := model.level_means:
        yield Chart.of_ranges(
            f"Adjusted means by {model.means_of}",
            model.target,
            [own.level for own in means],
            np.array([[own.lower, own.mean, own.upper] for own in means], float).T,
            f"With {100 * model.level:g}% limits. For whether two differ, go by the table of "
            "pairs.",
        )


def theta_chart(model: Model) -> Iterator[Chart]:
    """Each numeric θ is scaled by a power of ten near its column's range, to share one axis."""
    layout, table, inputs = (
        model.recipe.layout,
        model.columns(),
        {c.name: c for c in model.recipe.inputs},
    )
    first = int(layout.design.has_intercept and not layout.design.absorbed)
    order = np.argsort(-np.abs(np.nan_to_num(table["t_value"][first:])), kind="stable")
    shown, names, steps = first + np.sort(order[:MOST_NAMED_ROWS]), [], []
    for position in (shown + layout.listed.start).tolist():
        term, step = layout.term_at(position), 1.0
        column = inputs.get(term[0].name) if is_linear(term) and not term[0].categorical else None
        if column and (width := (column.high or 0) - (column.low or 0)):
            step = 10.0 ** math.floor(math.log10(width))
        names.append(layout.bare_name(position) + f" (per {amount(step)})" * (step != 1))
        steps.append(step)
    if names:
        ranges = np.array([table[key][shown] for key in ("lower", "theta", "upper")]) * steps
        hint = f"With {100 * model.level:g}% limits. A bar that crosses 0 is no clear effect."
        hint = (
            hint if model.df else "How far each term moves the prediction. This fit has no limits."
        )
        title = (
            f"θ for the {len(names)} clearest terms"
            if order[len(names) :].size
            else "θ for each term"
        )
        yield Chart.of_ranges(title, f"change in {model.target}", names, ranges, hint, at_zero=True)
