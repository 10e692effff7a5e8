"""Draws charts as PNG, SVG or PDF."""

import io
import os
import textwrap
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

lazy from matplotlib import style
lazy from matplotlib.figure import Figure

from linfit.options import require
from linfit.report.text import printable
from linfit.system.writing import replacing
lazy from linfit.report.chart import Chart, Series

_FORMATS = ("png", "svg", "pdf")
_MARKERS, _DASHES = "os^vDPXp", ("-", "--", "-.", ":")  # so that series differ in grey print too
_STYLE = {
    "text.parse_math": False,  # names are text, not TeX
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 9),
    "date.converter": "concise",
    "legend.fontsize": 9,
}


def check_can_draw(option: str) -> None:
    message = f"{option} needs matplotlib. In linfit's folder, run: pip install '.[plot]'"
    require(find_spec("matplotlib"), message)


def check_can_save(path: Path) -> None:
    require(path.suffix[1:].lower() in _FORMATS, "--save-plot takes a .png, .svg or .pdf file.")
    check_can_draw("--save-plot")


def save(charts: Sequence[Chart], path: Path) -> None:
    with replacing(path) as stream:
        _write(charts, stream, path.suffix[1:].lower())


def as_svg(chart: Chart) -> bytes:
    _write([chart], stream := io.BytesIO(), "svg")
    return stream.getvalue()


def _write(charts: Sequence[Chart], stream: IO[bytes], format: str) -> None:
    os.environ.pop("MPLBACKEND", None)  # no window opens, and an absent one would fail the import
    across = 2 if len(charts) == 4 else min(len(charts), 3)
    down = -(-len(charts) // across)
    # A name that the font cannot draw is no reason for a warning.
    with style.context(["default", _STYLE]), warnings.catch_warnings(action="ignore"):
        figure = Figure((5.4 * across, 4.4 * down), layout="constrained")
        for index, chart in enumerate(charts, 1):
            _draw(figure.add_subplot(down, across, index), chart)
        figure.savefig(stream, format=format, dpi=130)


def _draw(axes: Any, chart: Chart) -> None:
    drawn = [(_plot(axes, series), printable(series.label)) for series in chart.series]
    subtitle = textwrap.wrap(printable(chart.subtitle), 64)
    axes.set(xlabel=printable(chart.x_label), ylabel=printable(chart.y_label))
    axes.set_title(printable(chart.title), loc="left", weight="bold", pad=6 + 13 * len(subtitle))
    axes.text(0, 1.015, "\n".join(subtitle), transform=axes.transAxes, size=9.5, va="bottom")
    for axis, is_log, set_scale in (
        (axes.xaxis, chart.log_x, axes.set_xscale),
        (axes.yaxis, chart.log_y, axes.set_yscale),
    ):
        low, high = axis.get_data_interval()
        if is_log and high > 10 * low:  # over less, a log scale has too few labels to read
            set_scale("log")
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")
        else:
            axis.get_major_locator().set_params(nbins=5)
    if chart.x_is_date:
        axes.xaxis_date()
    if chart.x_span:
        axes.set_xlim(chart.x_span)
    if chart.y_span:
        axes.set_ylim(chart.y_span)
    if names := chart.y_names:
        axes.set_yticks(range(len(names)), [printable(name)[:40] for name in names])
        axes.set_ylim(len(names) - 0.5, -0.5)
    if chart.is_square:
        axes.set_aspect("equal")
    if keys := [pair for pair in drawn if pair[1]]:
        axes.legend(*zip(*keys))
    axes.grid(alpha=0.2)


def _plot(axes: Any, series: Series) -> Any:
    colour = f"C{series.colour}"
    if series.style == "band":
        return axes.fill(series.x, series.y, color=colour, alpha=0.2, lw=0)[0]
    if series.style == "range":
        axes.hlines(series.y, series.x[0], series.x[2], color=colour)
        return axes.plot(series.x[1], series.y, "o", color=colour, ms=5)[0]
    marker, dash = _MARKERS[series.colour % len(_MARKERS)], _DASHES[series.colour % len(_DASHES)]
    looks: dict[str, dict[str, Any]] = {
        "points": {"ls": "", "marker": marker, "ms": 4, "alpha": 0.6, "mew": 0},
        "line": {"ls": dash},
        "path": {"marker": marker, "ms": 3, "lw": 0.8},
        "guide": {"color": "0.6", "lw": 0.9},
        "mark": {"color": "black", "ls": "", "marker": "*", "ms": 11},
    }
    return axes.plot(series.x, series.y, **{"color": colour} | looks[series.style])[0]
