"""Charts of how descent gets there: J by step, the contours of J, and time against width."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from linfit.report.chart import Chart, Series
from linfit.results import Journey, Landscape
lazy from linfit.comparing.methods import Comparison
lazy from linfit.comparing.sweep import Sweep

_RINGS = np.array([0.25, 0.5, 0.75, 1, 1.5, 2.5])  # in multiples of the one that fills the window
_MOST_STRETCH = 1.5  # between the axes' ranges, up to which both keep one scale
_DIVERGING = 8  # points of such a path show the trend, and more would cover the chart
_UNEVEN_RUNS = 100  # in length, beyond which only a log scale of steps can tell runs apart


def comparison_charts(comparison: Comparison) -> list[Chart]:
    journeys = [run.journey for run in comparison.methods if run.journey]
    return descent_charts(journeys, comparison.landscape)


def descent_charts(journeys: Sequence[Journey], landscape: Landscape | None) -> list[Chart]:
    costs = [_costs(journeys)] if journeys else []
    return [*costs, _contours(landscape, journeys)] if landscape else costs


def _label(journey: Journey) -> str:
    return journey.label + " (diverged)" * journey.diverged


def _costs(journeys: Sequence[Journey]) -> Chart:
    """J on a log scale, with any J of 0 at the bottom of it."""
    costs = np.concatenate([journey.costs for journey in journeys])
    floor = float(costs[costs > 0].min()) if (costs > 0).any() else 1.0
    lengths = [journey.steps[-1] for journey in journeys]
    log_x = max(lengths) > _UNEVEN_RUNS * max(min(lengths), 1)
    series = [
        Series(
            np.add(journey.steps, float(log_x)),
            np.maximum(journey.costs, floor),
            "line" if len(journey.steps) > 1 else "points",
            _label(journey),
            colour,
        )
        for colour, journey in enumerate(journeys)
    ]
    hint = "J should fall and then level off. If it rises, α is too high."
    x_label = "iteration + 1" if log_x else "iteration"
    chart = Chart("Cost by iteration", x_label, "J", series, hint=hint, log_x=log_x, log_y=True)
    if len({journey.diverged for journey in journeys}) > 1:  # it would flatten the others
        return replace(chart, y_span=(floor / 1.5, 10 * max(journeys[0].costs[0], floor)))
    return chart


def _contours(landscape: Landscape, journeys: Sequence[Journey]) -> Chart:
    centre, axes = landscape.minimum[:, None], landscape.axes
    paths = [
        (
            colour,
            journey,
            landscape.shown(journey.path[:, : _DIVERGING if journey.diverged else None]),
        )
        for colour, journey in enumerate(journeys)
        if journey.path is not None
    ]
    start = paths[0][2][:, :1] if paths else np.zeros((2, 1))
    start = start if (start != centre).any() else centre + axes[:, :1]
    # The window is the box around one contour, so that even a narrow valley closes within it.
    widths = np.linalg.norm(axes, axis=1)
    shown = np.hstack([start, *(path for _, journey, path in paths if not journey.diverged)])
    radius = float((np.abs(shown - centre).max(axis=1) / widths).max())
    reaches = radius * widths * (1.2 + 1.2 * any(journey.diverged for journey in journeys))
    is_square = bool(reaches.max() < _MOST_STRETCH * reaches.min())
    reaches = np.full(2, reaches.max()) if is_square else reaches
    turn, series = np.linspace(0, 2 * np.pi, 240), []
    for size in radius * _RINGS:
        x, y = centre + size * axes @ [np.cos(turn), np.sin(turn)]
        series.append(
            Series(x, y, "contour", f"{landscape.cost + size**2 / (2 * landscape.rows):.3g}")
        )
    series += [Series(path[0], path[1], "path", _label(j), k) for k, j, path in paths]
    series.append(Series(centre[0], centre[1], "mark", f"minimum, J = {landscape.cost:.4g}"))
    across, up = ((float(at - own), float(at + own)) for at, own in zip(landscape.minimum, reaches))
    x_label, y_label = (f"θ for {name}" for name in landscape.names)
    return Chart(
        "Contours of J",
        x_label,
        y_label,
        series,
        f"on {'scaled' if landscape.is_scaled else 'unscaled'} features"
        + ", so the axes differ in scale" * (not is_square),
        "Descent is quick in a round bowl, and slow along a narrow valley.",
        x_span=across,
        y_span=up,
        is_square=is_square,
    )


def sweep_charts(sweep: Sweep) -> list[Chart]:
    widths, normal, descent = np.array(
        [(timing.features, timing.normal_seconds, timing.gd_seconds) for timing in sweep.sweep]
    ).T
    series = [
        Series(widths, normal, "path", "normal equation"),
        Series(widths, descent, "path", "conjugate gradient", 1),
    ]
    title = "Time against width, on generated data"
    return [
        Chart(
            title,
            "features n",
            "seconds",
            series,
            hint="The lower line is the quicker method.",
            log_x=True,
            log_y=True,
        )
    ]
