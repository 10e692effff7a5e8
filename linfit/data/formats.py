"""Opens each input as the format that its content shows."""

import os
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from linfit.data import frame
from linfit.data.columns import Schema
from linfit.data.csv.file import CsvFile
from linfit.data.dataset import Dataset, File
from linfit.data.folders import files_under, parts_of, starts_as_parquet
from linfit.data.source import Source, read_errors
from linfit.errors import UsageError
from linfit.options import ReadOptions, require
lazy from linfit.data.csv.cropping import open_cropped
lazy from linfit.data.parquet import Parquet
lazy from linfit.data.workbook.book import open_workbook


def items_of(data: Any) -> list[Any]:
    """The inputs as a list, whether one was given or several."""
    return list(data) if isinstance(data, Sequence) and not isinstance(data, str) else [data]


def sources_of(data: Any) -> list[Source]:
    """Turns a frame, a path, a folder, an open file, or a list of those into sources."""
    items = items_of(data)
    require(items, "No data was given.")
    require(
        sum(isinstance(item, str) and item == "-" for item in items) < 2,
        "Standard input can be read only once.",
    )
    return [source for item in items for source in _sources(item)]


def as_frame_if_mapping(data: Any) -> Any:
    """A dict of columns becomes a frame, and so does one row as a dict or a Series."""
    if not isinstance(data, Mapping | pd.Series):
        return data
    try:
        if any(map(pd.api.types.is_list_like, dict(data).values())):
            return pd.DataFrame(dict(data))
        return pd.DataFrame([dict(data)], [getattr(data, "name", None) or 0])
    except (ValueError, TypeError) as error:
        raise UsageError(f"The dict is not a table of columns: {error}.") from None


def _sources(item: Any) -> list[Source]:
    if isinstance(item, Source):
        return [item]
    if isinstance(item := as_frame_if_mapping(item), pd.DataFrame):
        return [Source(frame.NAME, size=8 * item.size, table=item)]
    if hasattr(item, "__arrow_c_stream__"):
        try:
            table = pa.RecordBatchReader.from_stream(item).read_all()  # it may not be read twice
        except pa.ArrowException as error:
            raise UsageError(f"The data is not a table that can be read: {error}") from None
        return [Source(frame.NAME, size=8 * table.num_rows * table.num_columns, table=table)]
    if isinstance(item, str | os.PathLike) and os.path.isdir(item):
        folder = str(Path(item))
        return parts_of(folder, list(files_under(folder)), Source.of)
    return [Source.of(item)]


def open_file(
    options: ReadOptions, source: Source, first: File | None = None, known: Collection[str] = ()
) -> File:
    """Opens an input as the format that it is.

    A `known` name, or one of the `first` file's, marks its header.
    """
    no_range = f"--range is for workbooks and CSV files, and {source.name} is neither."
    if source.table is not None:
        require(options.range is None, no_range)
        return frame.Frame(source.table, options, source.is_literal)
    known = set(first.titles) - {""} if first else known
    with source.open() as (stream, _), read_errors(source.name):
        start = stream.read(5)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return open_workbook(source, options, known)
    require(options.sheet is None or first, f"--sheet is for workbooks, and {source.name} is none.")
    if starts_as_parquet(start):
        require(options.range is None, no_range)
        return Parquet(source, options)
    if options.range:
        return open_cropped(source, options, known)
    return CsvFile.open(source, options, known, first if isinstance(first, CsvFile) else None)


def open_dataset(
    sources: Sequence[Source], options: ReadOptions, history: Schema | None = None
) -> Dataset:
    known = {column.title for column in history.columns} - {""} if history else set()
    return Dataset(sources, partial(open_file, options, known=known), options, history)
