"""What to plot, as data that a terminal and an image file can both draw."""

from dataclasses import dataclass

import numpy as np

from linfit.arrays import Floats
from linfit.data.rows import Rows
from linfit.design.expressions import evaluate
from linfit.design.matrix import Encoder
from linfit.fitting.comparison import Comparison
from linfit.fitting.sweep import Sweep
from linfit.model.model import Model


@dataclass(frozen=True)
class Series:
    label: str
    x: Floats
    y: Floats
    joined: bool = False


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    series: list[Series]
    log_x: bool = False
    log_y: bool = False
    y_top: float | None = None


def fit_charts(model: Model) -> list[Chart]:
    assert model.sample, "only a fit made with plot=True keeps rows to draw"
    design, rows = model.recipe.layout.design, model.sample
    actual, fitted = evaluate(design.target.source, rows), _fitted(model, rows)
    sample = (
        f" ({len(actual):,} of {model.rows_used:,} rows)" if len(actual) < model.rows_used else ""
    )
    predicted = f"predicted {model.target}"
    if len(design.number_features) == 1 and not design.grouped:
        (name,) = design.number_features
        x = rows[name]
        grid = np.linspace(x.min(), x.max(), 200)
        curve = _fitted(model, Rows({name: 0}, grid[None], {}))
        series = [Series("data", x, actual), Series("fit", grid, curve, joined=True)]
        first = Chart(f"The data and the fit{sample}", name, model.target, series)
    else:
        ends = np.array([actual.min(), actual.max()])
        series = [Series("rows", actual, fitted), Series("exact", ends, ends, joined=True)]
        first = Chart(f"Predicted against actual{sample}", model.target, predicted, series)
    ends = np.array([fitted.min(), fitted.max()])
    series = [
        Series("rows", fitted, actual - fitted),
        Series("zero", ends, np.zeros(2), joined=True),
    ]
    charts = [first, Chart(f"Residuals{sample}", predicted, "residual", series)]
    if model.cost_steps and model.cost_history:
        charts.append(_costs([_curve("J", model.cost_steps, model.cost_history)]))
    return charts


def _fitted(model: Model, rows: Rows) -> Floats:
    layout = model.recipe.layout
    matrix = Encoder(layout.design, list(rows.index), with_target=False).encode(rows)
    with np.errstate(all="ignore"):
        return layout.coded(matrix).fitted(model.recipe.phi) + layout.design.target.centre


def _curve(label: str, steps: list[int], costs: list[float]) -> Series:
    return Series(label, np.array(steps, float), np.array(costs), joined=len(steps) > 1)


def _costs(curves: list[Series], y_top: float | None = None) -> Chart:
    """J on a log scale, with any J of 0 at the bottom of it."""
    costs = np.concatenate([curve.y for curve in curves])
    floor = costs[costs > 0].min() if (costs > 0).any() else 1.0
    # Runs of very different lengths can be told apart only on a log scale of steps.
    lengths = [curve.x[-1] for curve in curves]
    log_x = max(lengths) > 100 * max(min(lengths), 1)
    curves = [Series(c.label, c.x + log_x, np.maximum(c.y, floor), c.joined) for c in curves]
    x_label = "iteration + 1" if log_x else "iteration"
    return Chart("Cost by iteration", x_label, "J", curves, log_x, True, y_top)


def comparison_charts(comparison: Comparison) -> list[Chart]:
    runs = [run for run in comparison.methods if run.cost_history]
    curves = [
        _curve(
            run.label + " (diverged)" * (run.status == "diverged"), run.cost_steps, run.cost_history
        )
        for run in runs
    ]
    # A diverging run would flatten the others, so it may leave by the top.
    top = 10 * curves[0].y[0] if any(run.status == "diverged" for run in runs) else None
    return [_costs(curves, top)]


def sweep_charts(sweep: Sweep) -> list[Chart]:
    widths, normal, descent = np.array(
        [(timing.features, timing.normal_seconds, timing.gd_seconds) for timing in sweep.sweep]
    ).T
    series = [Series("normal", widths, normal, True), Series("gd", widths, descent, True)]
    title = "Time against width, on generated data"
    return [Chart(title, "features", "seconds", series, log_x=True, log_y=True)]
