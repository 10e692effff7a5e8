"""Draws charts in the terminal, or into a PNG, SVG or PDF file."""

import os
import warnings
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from linfit.options import require
from linfit.report.text import encodable, printable, shown
from linfit.system.writing import replacing

if TYPE_CHECKING:
    from linfit.report.charts import Chart

_FORMATS = ("png", "svg", "pdf")


def check_can_save(path: Path) -> None:
    require(path.suffix[1:].lower() in _FORMATS, "--save-plot takes a .png, .svg or .pdf file.")
    require(
        find_spec("matplotlib"),
        "--save-plot needs matplotlib. In linfit's folder, run: pip install '.[plot]'",
    )


def show(charts: Sequence["Chart"], console: Console) -> None:
    import numpy as np
    from uniplot import plot_to_string

    safe = partial(shown, encoding=console.encoding)
    for chart in charts:
        # Lines go first, so that they do not hide the points.
        drawn = sorted(chart.series, key=lambda series: not series.joined)
        # Without colour, only different characters can tell the series apart.
        blocks = console.color_system is not None and console.encoding.startswith("utf")
        picture = plot_to_string(
            xs=[series.x[np.isfinite(series.y)] for series in drawn],
            ys=[series.y[np.isfinite(series.y)] for series in drawn],
            lines=[series.joined for series in drawn],
            legend_labels=[safe(series.label) for series in drawn] if len(drawn) > 1 else None,
            x_as_log=chart.log_x,
            y_as_log=chart.log_y,
            x_gridlines=[],
            y_gridlines=[],
            width=min(max(console.width - 16, 20), 100),
            height=15,
            color=blocks,
            character_set="braille" if blocks else "ascii",
            force_ascii_characters=list(".o+x*#@%"),
            **({"y_max": chart.y_top} if chart.y_top else {}),
        )
        axes = safe(f" (up: {chart.y_label}; across: {chart.x_label})")
        console.print(Text.assemble((safe(chart.title), "bold"), axes))
        console.print(Text.from_ansi(encodable(picture, console.encoding)), soft_wrap=True)


def save(charts: Sequence["Chart"], path: Path) -> None:
    os.environ.pop("MPLBACKEND", None)  # no window opens, and an absent one would fail the import
    from matplotlib import style as styles
    from matplotlib.figure import Figure

    # Names are text, not TeX; and one that the font cannot draw is no reason for a warning.
    with (
        styles.context(["default", {"text.parse_math": False}]),
        warnings.catch_warnings(action="ignore"),
    ):
        figure = Figure((5.2 * len(charts) + 1.5 * (len(charts) == 1), 4.4), layout="constrained")
        for axes, chart in zip(figure.subplots(1, len(charts), squeeze=False)[0], charts):
            for index, series in enumerate(chart.series):
                style = {"ls": "-"} if series.joined else {"ls": "", "marker": ".", "alpha": 0.6}
                axes.plot(series.x, series.y, color=f"C{index}", label=series.label, **style)
            axes.set(
                xlabel=printable(chart.x_label), ylabel=printable(chart.y_label), title=chart.title
            )
            for axis, is_log, set_scale in (
                (axes.xaxis, chart.log_x, axes.set_xscale),
                (axes.yaxis, chart.log_y, axes.set_yscale),
            ):
                if is_log:
                    set_scale("log")
                    axis.set_major_formatter("{x:g}")
                    axis.set_minor_formatter(_sparse_labels(axis.get_data_interval()))
            if chart.y_top:
                axes.set_ylim(min(series.y.min() for series in chart.series) / 1.5, chart.y_top)
            if len(chart.series) > 1:
                axes.legend()
            axes.grid(alpha=0.25)
        with replacing(path) as stream:
            figure.savefig(stream, format=path.suffix[1:].lower(), dpi=130)


def _sparse_labels(interval: Sequence[float]) -> str:
    """Minor ticks on a log axis need labels only when it spans under a decade."""
    return "{x:g}" if interval[1] < 10 * interval[0] else ""
