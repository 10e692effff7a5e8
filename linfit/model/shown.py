"""What every result does for a Python caller: print briefly, draw itself, and save."""

import os
from abc import ABC, abstractmethod
from html import escape
from typing import Any

import pandas as pd

from linfit.extensions import IMAGES, REPORTS, format_for
from linfit.notices import Notice
lazy from linfit.report import outputs  # the one import that points up the layers

_MOST_ROWS = 30


class Shown(ABC):
    notices: list[Notice]

    @abstractmethod
    def brief(self) -> tuple[str, pd.DataFrame, str]:
        """A title, the main table, and a line of figures."""

    def plot(self) -> Any:
        """Its charts, as a matplotlib figure."""
        return outputs.figure_of(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the format that the extension names, or JSON if it names none."""
        extra = ("sums",) if hasattr(self, "sums") else ()
        outputs.save(self, {path: format_for(path, "json", (*REPORTS, *IMAGES, *extra))})

    def _warnings(self) -> list[str]:
        return [f"warning [{n.code}]: {n.message}" for n in self.notices if n.level == "warning"]

    def __repr__(self) -> str:
        title, table, figures = self.brief()
        return "\n".join([title, table.to_string(max_rows=_MOST_ROWS), figures, *self._warnings()])

    def _repr_html_(self) -> str:
        title, table, figures = self.brief()
        lines = "".join(f"<p>{escape(line)}</p>" for line in (figures, *self._warnings()))
        return f"<b>{escape(title)}</b>{table.to_html(max_rows=_MOST_ROWS, na_rep='')}{lines}"
