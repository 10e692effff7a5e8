"""Draws charts as PNG, SVG or PDF."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
lazy from matplotlib import dates, style, ticker
lazy from matplotlib.figure import Figure

from linfit.report.chart import Chart, Series, Span
from linfit.report.text import printable

_MARKERS, _DASHES = "os^vDPXp", ("-", "--", "-.", ":")  # so that series differ in grey print too
_LONGEST_NAME, _LINE = 36, 60  # characters
_STYLE = {
    "text.parse_math": False,  # names are text, not TeX
    "svg.fonttype": "none",  # so that the viewer's own fonts can draw any script
    "svg.hashsalt": "linfit",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 9),
    "axes.formatter.useoffset": False,
    "legend.fontsize": 9,
}


@contextmanager
def _styled() -> Iterator[None]:
    # A name that the font cannot draw is no reason for a warning.
    with style.context(["default", _STYLE]), warnings.catch_warnings(action="ignore"):
        yield


def figure_of(charts: Sequence[Chart]) -> Figure:
    across = 2 if len(charts) == 4 else min(max(len(charts), 1), 3)
    down = max(-(-len(charts) // across), 1)
    height = max([4.2, *(1.4 + 0.2 * len(chart.y_names) for chart in charts)])
    with _styled():
        figure = Figure((5.4 * across, height * down), layout="constrained")
        for index, chart in enumerate(charts, 1):
            _draw(figure.add_subplot(down, across, index), chart)
    return figure


def image_of(charts: Sequence[Chart], format: str) -> bytes:
    figure, stream = figure_of(charts), io.BytesIO()
    with _styled():
        figure.savefig(
            stream,
            format=format,
            dpi=130,
            metadata={"Creator": None, "Date": None} if format == "svg" else None,
        )
    return stream.getvalue()


def _cut(text: str, length: int) -> str:
    text = printable(text).replace("\n", " ")
    return text if len(text) <= length else f"{text[: length - 1]}…"


def _draw(axes: Any, chart: Chart) -> None:
    drawn = [(_plot(axes, series, chart), series) for series in chart.series]
    subtitle = textwrap.wrap(printable(chart.subtitle), _LINE)
    axes.set(xlabel=_cut(chart.x_label, _LINE), ylabel=_cut(chart.y_label, _LINE))
    title = textwrap.fill(_cut(chart.title, 2 * _LINE), 30 if chart.y_names else 42)
    axes.set_title(title, loc="left", weight="bold", size=11, pad=6 + 13 * len(subtitle))
    axes.text(0, 1.015, "\n".join(subtitle), transform=axes.transAxes, size=9.5, va="bottom")
    _scale(axes.xaxis, axes.set_xscale, axes.set_xlim, chart.log_x, chart.x_span)
    _scale(axes.yaxis, axes.set_yscale, axes.set_ylim, chart.log_y, chart.y_span)
    if chart.x_is_date:
        axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=7))
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    if names := chart.y_names:
        axes.set_yticks(range(len(names)), [_cut(name, _LONGEST_NAME) for name in names])
        axes.set_ylim(len(names) - 0.5, -0.5)
    if chart.is_square:
        axes.set_aspect("equal")
    if keyed := [
        (own, series) for own, series in drawn if series.label and series.style != "contour"
    ]:
        axes.legend([own for own, _ in keyed], [_cut(own.label, _LINE) for _, own in keyed])
    axes.grid(alpha=0.2)


def _scale(axis: Any, set_scale: Any, set_span: Any, is_log: bool, span: Any) -> None:
    low, high = span or axis.get_data_interval()
    if is_log and high > 10 * low > 0:  # over less, a log scale has too few labels to read
        set_scale("log")
        axis.set_major_locator(
            ticker.LogLocator(
                subs=(1, 2, 5) if high < 100 * low else (1, 3) if high < 1000 * low else (1,),
                numticks=7,
            )
        )
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")
    else:
        axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 2.5, 5, 10], min_n_ticks=3))
        if high - low >= 1e4 and max(-low, high) < 1e9:
            axis.set_major_formatter("{x:,.0f}")
    if span:
        set_span(span)


def _plot(axes: Any, series: Series, chart: Chart) -> Any:
    colour = f"C{series.colour}"
    if series.style == "band":
        return axes.fill(series.x, series.y, color=colour, alpha=0.2, lw=0)[0]
    if series.style == "range":
        axes.hlines(series.y, series.x[0], series.x[2], color=colour)
        return axes.plot(series.x[1], series.y, "o", color=colour, ms=5)[0]
    if series.style == "contour" and chart.x_span and chart.y_span:
        _label_contour(axes, series, chart.x_span, chart.y_span)
    marker, dash = _MARKERS[series.colour % len(_MARKERS)], _DASHES[series.colour % len(_DASHES)]
    looks: dict[str, dict[str, Any]] = {
        "points": {"ls": "", "marker": marker, "ms": 4, "alpha": 0.6, "mew": 0},
        "apart": {"ls": "", "marker": "x", "ms": 5},
        "line": {"ls": dash},
        "path": {"marker": marker, "ms": 3, "lw": 0.8},
        "guide": {"color": "0.6", "lw": 0.9},
        "contour": {"color": "0.6", "lw": 0.9},
        "mark": {"color": "black", "ls": "", "marker": "*", "ms": 11},
    }
    return axes.plot(series.x, series.y, **{"color": colour} | looks[series.style])[0]


def _label_contour(axes: Any, series: Series, across: Span, up: Span) -> None:
    """At its highest point that is well inside the window, if it has any."""
    x, y = ((own - low) / (high - low) for own, (low, high) in ((series.x, across), (series.y, up)))
    if (is_inside := (np.abs(x - 0.5) < 0.42) & (np.abs(y - 0.5) < 0.47)).any():
        at, box = np.where(is_inside, y, 0).argmax(), {"fc": "white", "ec": "none", "pad": 0.5}
        look = {"size": 8, "color": "0.35", "ha": "center", "va": "center"}
        axes.text(series.x[at], series.y[at], series.label, bbox=box, **look)
