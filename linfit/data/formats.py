"""Opens each input as the format that its content shows."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import pandas as pd

from linfit.data import frame
from linfit.data.csv.file import CsvFile
from linfit.data.dataset import Dataset, File
from linfit.data.source import Source
from linfit.options import ReadOptions, require


def sources_of(data: Any) -> list[Source]:
    """From a frame, a path, an open file, or a list of paths."""
    if isinstance(data, pd.DataFrame):
        return [Source(frame.NAME, size=8 * data.size, table=data)]
    items = list(data) if isinstance(data, Sequence) and not isinstance(data, str) else [data]
    require(items, "No data was given.")
    require(
        sum(isinstance(item, str) and item == "-" for item in items) < 2,
        "Standard input can be read only once.",
    )
    return [item if isinstance(item, Source) else Source.of(item) for item in items]


def open_file(
    options: ReadOptions, source: Source, first: File | None = None, known: Collection[str] = ()
) -> File:
    """A `known` column name marks the header, and so does one of the `first` file's."""
    if source.table is not None:
        return frame.Frame(source.table, options)
    known = set(first.titles) - {""} if first else known
    return CsvFile.open(source, options, known, first if isinstance(first, CsvFile) else None)


def open_dataset(sources: Sequence[Source], options: ReadOptions) -> Dataset:
    return Dataset(sources, partial(open_file, options), options)
