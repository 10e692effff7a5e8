"""What to plot, as data that a terminal and an image can both draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from linfit.arrays import Floats

type Span = tuple[float, float]
type Style = Literal["points", "apart", "line", "path", "band", "guide", "contour", "mark", "range"]

MOST_NAMED_ROWS = 30


@dataclass(frozen=True)
class Series:
    """A band's points go out along one edge and back along the other. A guide is faint.

    A range is a point with limits: its x has three rows, for the lower, the point and the upper.
    """

    x: Floats
    y: Floats
    style: Style = "points"
    label: str = ""  # for the legend, if it needs a place there. A contour bears its own
    colour: int = 0

    @staticmethod
    def band(x: Floats, lower: Floats, upper: Floats, label: str = "", colour: int = 0) -> Series:
        return Series(np.append(x, x[::-1]), np.append(upper, lower[::-1]), "band", label, colour)


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    series: list[Series]
    subtitle: str = ""
    hint: str = ""  # what to look for, which a page gives under it
    x_is_date: bool = False  # in days since 1970
    log_x: bool = False
    log_y: bool = False
    x_span: Span | None = None
    y_span: Span | None = None
    y_names: Sequence[str] = ()  # for the rows at y = 0, 1, ..., from the top
    is_square: bool = False  # whether a circle must look round

    @staticmethod
    def of_ranges(
        title: str,
        x_label: str,
        names: Sequence[str],
        ranges: Floats,
        hint: str,
        at_zero: bool = False,
    ) -> Chart:
        """A point with its limits for each of the first names."""
        size = min(len(names), MOST_NAMED_ROWS)
        zero = [Series(np.zeros(2), np.array([-0.5, size - 0.5]), "guide")] * at_zero
        series = [*zero, Series(ranges[:, :size], np.arange(float(size)), "range")]
        subtitle = f"The first {size} of {len(names):,}" * (size < len(names))
        return Chart(title, x_label, "", series, subtitle, hint, y_names=names[:size])
