"""A pandas frame as a table. Its text columns follow the same rules as a file's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from linfit.arrays import Texts
from linfit.data import dates
from linfit.data.columns import Column, Kind, name_columns
from linfit.data.kinds import SAMPLE_ROWS, Sample, settle
from linfit.data.rows import Converter, Rows, Selection
from linfit.errors import DataError
from linfit.options import ReadOptions

BLOCK_CELLS, LEAST_BLOCK_ROWS = 1 << 19, 1000


class FrameDataset:
    name = "the data frame"
    has_header = True

    def __init__(
        self, frame: pd.DataFrame, options: ReadOptions, known: Sequence[Column] = ()
    ) -> None:
        """`known` has a column for each position, some with their kinds settled already."""
        frame = frame.copy(deep=False)
        for j, dtype in enumerate(frame.dtypes):
            if types.is_timedelta64_dtype(dtype):
                frame.isetitem(j, frame.iloc[:, j].to_numpy() / np.timedelta64(1, "D"))
        self.frame, self.options = frame, options
        self.size: int | None = 8 * frame.size
        self.sampled = min(len(frame), SAMPLE_ROWS)
        if not len(frame.columns):
            raise DataError("The data frame has no columns.")
        named = known or name_columns([str(title).strip() for title in frame.columns])
        self.stored = [_stored_kind(dtype) for dtype in frame.dtypes]
        opening = frame.iloc[:SAMPLE_ROWS]
        filled = opening.notna().any().to_numpy()
        self.columns = []
        for j, (column, stored) in enumerate(zip(named, self.stored)):
            if stored == "date" and column.kind == "number":
                raise DataError(f"Column {column.name} holds dates, where the model has numbers.")
            if stored in ("number", "date"):
                kind = stored if column.kind == "empty" and filled[j] else column.kind
                self.columns.append(replace(column, kind=kind))
                continue
            sample = Sample(_as_text(opening.iloc[:, j]), 1, self.location, options.na)
            if stored == "text" and column.kind == "empty":
                column = replace(column, kind="text")
            self.columns += settle(sample, [column], ",", options)

    def location(self, row: int) -> str:
        return f"{self.name}, row {self.frame.index[row]}"

    def blocks(self, selection: Selection) -> Iterator["FrameBlock"]:
        converter = Converter(self.columns, selection, self.options.na)
        step = max(BLOCK_CELLS // len(self.columns), LEAST_BLOCK_ROWS)
        return (
            FrameBlock(self, converter, at, at + step) for at in range(0, len(self.frame), step)
        )

    def allow_rereading(self, needed: bool) -> None:
        """A frame can always be read again."""

    def can_reread(self) -> bool:
        return True


@dataclass
class FrameBlock:
    table: FrameDataset
    converter: Converter
    start: int
    stop: int

    def read(self) -> Rows:
        frame, stored = self.table.frame.iloc[self.start : self.stop], self.table.stored
        selection = self.converter.selection
        at = {name: j for j, name in enumerate(self.converter.columns)}
        typed = [at[name] for name in selection.numbers if stored[at[name]] in ("number", "date")]
        values = frame.iloc[:, typed]
        for position, j in enumerate(typed):
            if stored[j] == "date":
                values.isetitem(position, dates.days_since_1970(pd.DatetimeIndex(frame.iloc[:, j])))
        untyped = [name for name in selection.numbers if stored[at[name]] not in ("number", "date")]
        cells = {name: _as_text(frame.iloc[:, at[name]]) for name in untyped}
        labels = {
            name: _as_text(frame.iloc[:, at[name]])
            for name in (*selection.labels, *selection.watched)
        }
        parsed = np.ascontiguousarray(values.to_numpy(float, na_value=np.nan).T)
        return self.converter.rows(
            parsed, cells, labels, lambda row: self.table.location(self.start + row)
        )


def _stored_kind(dtype: Any) -> Kind | None:
    """The kind that a dtype settles, or None where the values must be looked at."""
    if types.is_bool_dtype(dtype) or isinstance(dtype, pd.CategoricalDtype):
        return "text"
    if types.is_any_real_numeric_dtype(dtype):
        return "number"
    return "date" if types.is_datetime64_any_dtype(dtype) else None


def _as_text(values: pd.Series) -> Texts:
    """Cells as a file would have them: 3.0 is `3`, and a missing value is `NA`."""
    if not types.is_float_dtype(values):
        values = values.astype("str")
    texts = pa.table({"cells": values})["cells"].cast(pa.string())
    return texts.fill_null("NA").combine_chunks()
