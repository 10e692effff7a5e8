"""Draws charts in the terminal."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from rich.console import Console
from rich.text import Text
lazy import numpy as np
lazy from uniplot import plot_to_string

from linfit.report.text import encodable, number, shown
lazy from linfit.report.chart import Chart, Series

_COLOURS = ("blue", "magenta", "green", "yellow", "cyan", "red")
_POINTS, _LINES = "ox+*#@%&", "*-=~:^'\""  # without colour, these tell the series apart
_HEIGHT, _LONGEST_NAME = 15, 30


def show(charts: Sequence[Chart], console: Console) -> None:
    safe = partial(shown, encoding=console.encoding)
    has_colour = bool(console.color_system) and not console.no_color
    has_dots = has_colour and console.encoding.startswith("utf")
    for chart in charts:
        looks = [_look(series) for series in chart.series]
        try:
            picture = (
                _ranges(chart, console.width, safe)
                if chart.y_names
                else _picture(chart, console.width, looks, has_colour, has_dots)
            )
        except OverflowError:
            picture = "The values are too extreme to draw."
        across = chart.x_label + ", in days since 1970" * chart.x_is_date
        axes = safe(f" ({f'up: {chart.y_label}; ' * (not chart.y_names)}across: {across})")
        console.print(Text.assemble((safe(chart.title), "bold"), axes))
        if chart.subtitle:
            console.print(Text(safe(chart.subtitle)))
        console.print(Text.from_ansi(encodable(picture, console.encoding)), soft_wrap=True)
        keys = [
            Text.assemble(("⣿" if has_dots else character, colour), " ", safe(series.label))
            for series, (colour, character) in zip(chart.series, looks)
            if series.label and series.style != "contour"
        ]
        if levels := [series.label for series in chart.series if series.style == "contour"]:
            keys.append(Text(f". J = {', '.join(levels)}"))
        console.print(Text("   ").join(keys) + "\n" * bool(keys))


def _picture(
    chart: Chart, room: int, looks: list[tuple[str, str]], has_colour: bool, has_dots: bool
) -> str:
    xs, ys = zip(*map(_finite, chart.series))
    picture: str = plot_to_string(
        xs=list(xs),
        ys=list(ys),
        lines=[series.style not in ("points", "apart", "mark") for series in chart.series],
        x_as_log=chart.log_x,
        y_as_log=chart.log_y,
        x_gridlines=[],
        y_gridlines=[],
        width=min(max(room - 16, 20), 2 * _HEIGHT + 4 if chart.is_square else 100),
        height=_HEIGHT,
        color=has_colour and [colour for colour, _ in looks],
        character_set="braille" if has_dots else "ascii",
        force_ascii_characters=[character for _, character in looks],
        **dict(zip(("x_min", "x_max"), chart.x_span or ())),
        **dict(zip(("y_min", "y_max"), chart.y_span or ())),
    )
    return picture


def _ranges(chart: Chart, room: int, safe: Callable[[str], str]) -> str:
    """A line of text for each named row, with its limits and its point."""
    names = [safe(name).replace("\n", " ")[:_LONGEST_NAME] for name in chart.y_names]
    margin, series = max(map(len, names)), chart.series[-1]
    width, known = min(max(room - margin - 4, 20), 80), series.x[np.isfinite(series.x)]
    low, high = np.minmax(known) if len(known) else (0.0, 0.0)
    places = np.round((series.x - low) / ((high - low) or 1) * (width - 1))
    lines = []
    for name, (start, point, end) in zip(names, places.T):
        cells = ("o" if at == point else "-" if start <= at <= end else " " for at in range(width))
        lines.append(f"{name:>{margin}} |{''.join(cells)}|")
    left, right = number(low, 4), number(high, 4)
    return "\n".join([*lines, f"{'':>{margin}}  {left}{right:>{width - len(left)}}"])


def _look(series: Series) -> tuple[str, str]:
    if series.style in ("guide", "band", "contour"):
        return "white", "."
    if series.style in ("mark", "apart"):
        return "red", "X"
    characters = _POINTS if series.style == "points" else _LINES
    return _COLOURS[series.colour % len(_COLOURS)], characters[series.colour % len(characters)]


def _finite(series: Series) -> tuple[Any, Any]:
    is_finite = np.isfinite(series.x + series.y)
    return series.x[is_finite], series.y[is_finite]
