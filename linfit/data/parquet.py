"""Parquet files, streamed a batch at a time, and only the columns in use."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from linfit.data.columnar import Batch, ColumnarFile, Fetch
from linfit.data.source import Source, read_errors
from linfit.errors import DataError
from linfit.options import ReadOptions

_BUFFER_BYTES = 1 << 18  # for each column, in place of its whole chunk
_BLOCKS_AT_ONCE = 6  # a row group of about a block's size is decoded by the thread that sums it
_SPAN_ROWS = 500_000


class Parquet(ColumnarFile):
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._source, self._copy, self._metadata = source, None, None
        with source.open() as (stream, raw), read_errors(source.name):
            if stream is not raw or not raw.seekable():  # its index is at its end
                self._copy = tempfile.TemporaryFile()  # noqa: SIM115
                shutil.copyfileobj(stream, self._copy)
        with self._opened(damage=(ValueError, LookupError, TypeError, AttributeError)) as file:
            self._metadata = file.metadata
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            self._starts = np.cumsum([0, *(group.num_rows for group in groups)]).tolist()
            # pandas saves its index as last columns or as a range, and periods as their ordinals.
            schema = file.schema_arrow
            about = schema.pandas_metadata or {}
            index = about.get("index_columns", ())
            fields = [f for f in schema if not f.name.startswith("__index_level_")]
            fields.sort(key=lambda field: field.name not in index)
            saved = {
                c.get("field_name"): c.get("numpy_type") or "" for c in about.get("columns", ())
            }
            self._ranges = {
                str(own["name"]): (int(own["start"]), int(own["step"]))
                for own in index
                if isinstance(own, dict) and own["name"] not in (None, *schema.names)
                if len(range(own["start"], own["stop"], own["step"])) == self._starts[-1]
            }
        self._periods = {
            name: kind[7:-1] for name, kind in saved.items() if kind.startswith("period[")
        }
        self._keys = {k: v for k, v in source.keys.items() if k not in (f.name for f in fields)}
        self._fields = [*self._keys, *self._ranges, *(field.name for field in fields)]
        types = [pa.null()] * len(self._keys) + [pa.int64()] * len(self._ranges)
        types += [pa.date64() if field.name in self._periods else field.type for field in fields]
        super().__init__(source.name, self._fields, types, self._starts[-1], options)
        self.notices += source.notices

    @contextmanager
    def _opened(
        self, buffer_size: int = _BUFFER_BYTES, damage: tuple[type[Exception], ...] = ()
    ) -> Iterator[Any]:
        """Opens the file, and explains any error as damage.

        `damage` adds to the errors that count.
        """
        with self._source.open() as (_, raw):
            try:
                yield pq.ParquetFile(
                    self._copy or raw,
                    metadata=self._metadata,
                    buffer_size=buffer_size,
                    pre_buffer=False,
                    page_checksum_verification=True,
                    coerce_int96_timestamp_unit="us",  # nanoseconds wrap outside 1677 to 2262
                )
            except (pa.ArrowException, OSError, *damage) as error:
                raise DataError(
                    f"{self._source.name} is a Parquet file that is damaged, cut short or "
                    f"encrypted ({str(error).split('. ')[0].strip()}). Get a good, plain copy."
                ) from None

    def batches(self, names: Sequence[str], rows: int, span: range | None) -> Iterator[Batch]:
        fields = dict(zip(self.names, self._fields))
        wanted = [
            fields[name] for name in names if fields[name] not in {*self._keys, *self._ranges}
        ]
        span = range(len(self._starts) - 1) if span is None else span

        def load_whole(group: int) -> Fetch:
            with self._opened(buffer_size=0) as file:
                return load(
                    file.read_row_group(group, wanted, use_threads=False), self._starts[group]
                )

        def load(batch: Any, start: int) -> Fetch:
            return lambda name: self._column(batch, start, fields[name])

        with self._opened() as file:
            for group in span:  # one at a time, or Arrow keeps them all
                start, size = self._starts[group], self._starts[group + 1] - self._starts[group]
                if (
                    rows <= size * _BLOCKS_AT_ONCE
                    and size <= rows * _BLOCKS_AT_ONCE
                    and not self._copy
                ):
                    yield start, size, partial(load_whole, group)
                    continue
                for batch in file.iter_batches(rows, [group], wanted):
                    yield start, len(batch), partial(load, batch, start)
                    start += len(batch)

    def _column(self, batch: Any, start: int, field: str) -> Any:
        if field in self._ranges:
            first, step = self._ranges[field]
            return pa.array(first + step * np.arange(start, start + len(batch)))
        if field in self._keys:
            return pa.repeat(self._keys[field], len(batch))
        if field not in self._periods:
            return batch[field]
        ordinals = np.asarray(batch[field].cast(pa.int64()).fill_null(pd.NaT.value))
        return pa.array(
            pd.PeriodIndex.from_ordinals(ordinals, freq=self._periods[field]).start_time
        )

    def spans(self, scanned: Sequence[Any]) -> Sequence[range]:
        parts = np.array(self._starts[:-1]) // _SPAN_ROWS
        cuts = [*np.unique(parts, return_index=True)[1].tolist(), len(parts)]
        return [range(first, last) for first, last in zip(cuts, cuts[1:])]  # noqa: RUF007
