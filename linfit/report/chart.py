"""What to plot, as data that a terminal and an image can both draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from linfit.arrays import Floats

type Span = tuple[float, float]


@dataclass(frozen=True)
class Series:
    """A band's points go out along one edge and back along the other. A guide is faint.

    A range is a point with limits: its x has three rows, for the lower, the point and the upper.
    """

    x: Floats
    y: Floats
    style: Literal["points", "line", "path", "band", "guide", "mark", "range"] = "points"
    label: str = ""  # for the legend, if it needs a place there
    colour: int = 0


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    series: list[Series]
    subtitle: str = ""
    x_is_date: bool = False  # in days since 1970
    log_x: bool = False
    log_y: bool = False
    x_span: Span | None = None
    y_span: Span | None = None
    y_names: Sequence[str] = ()  # for the rows at y = 0, 1, ..., from the top
    is_square: bool = False  # whether a circle must look round
