"""A pandas frame or an Arrow table as an input."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from linfit.data.columnar import Batch, ColumnarFile, Fetch
from linfit.data.rows import Origin
from linfit.options import ReadOptions

NAME = "the data frame"


class Frame(ColumnarFile):
    def __init__(self, frame: Any, options: ReadOptions, is_literal: bool) -> None:
        self.is_literal = is_literal
        if isinstance(frame, pd.DataFrame):
            self._index, titles = frame.index, list(frame.columns)
            self._arrays = [_as_array(column) for _, column in frame.items()]
        else:
            self._index, titles = pd.RangeIndex(1, len(frame) + 1), frame.column_names
            self._arrays = frame.columns
        types = [pa.float64() if isinstance(a, np.ndarray) else a.type for a in self._arrays]
        super().__init__(NAME, titles, types, len(self._index), options)

    def batches(self, names: Sequence[str], rows: int, span: Any) -> Iterator[Batch]:
        arrays = dict(zip(self.names, self._arrays))

        def load(start: int) -> Fetch:
            return lambda name: arrays[name][start : start + rows]

        for start in range(0, len(self._index), rows):
            yield start, min(rows, len(self._index) - start), partial(load, start)

    def origin(self, start: int) -> Origin:
        return Origin(f"{self.name}, row ", lambda rows: self._index[start + rows].to_numpy())


def _as_array(column: pd.Series) -> Any:
    """Plain numbers stay in numpy, with no copy. The rest becomes Arrow."""
    if isinstance(column.dtype, pd.SparseDtype):
        column = pd.Series(column.to_numpy())
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return column.to_numpy()
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        codes, levels = column.cat.codes.to_numpy(), column.cat.categories.astype("str")
        return pa.DictionaryArray.from_arrays(codes, pa.array(levels), codes < 0, ordered=True)
    is_loose = column.dtype == object or getattr(column.dtype, "kind", "") == "c"
    is_odd = isinstance(column.dtype, pd.CategoricalDtype | pd.IntervalDtype)
    array = pa.array(column.astype("str") if is_loose or is_odd else column)
    return array.dictionary_encode() if is_odd else array
