"""Splits a passage into cells: with Arrow when it is tidy, and with pandas when it is not."""

import io
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from linfit.arrays import Mask, Texts
from linfit.errors import DataError
from linfit.notices import count, excerpt
from linfit.reading import numbers
from linfit.reading.grid import Grid
from linfit.reading.passage import Passage, check_text
from linfit.reading.records import (
    SPACES,
    Records,
    matches,
    squeeze,
)

_NULLS = sorted(
    {pad + f(m) for m in numbers.MISSING for f in (str, str.lower) for pad in ("", " ")}
)


class Untidy(Exception):
    """Arrow cannot be trusted with this block."""


def _parsable(passage: Passage, data: bytes) -> bytes:
    return squeeze(data) if passage.layout.separator == SPACES else data


def by_arrow(
    passage: Passage, floats: Sequence[int], texts: Sequence[int], decimal: str
) -> pa.Table:
    """The given columns of every record that is not an empty line."""
    names = [str(j) for j in range(passage.layout.width)]
    types = {names[j]: pa.float64() for j in floats} | {names[j]: pa.string() for j in texts}
    excess = names[len(passage.layout.names) :]
    types |= dict.fromkeys(excess, pa.string())
    table = csv.read_csv(
        pa.py_buffer(_parsable(passage, passage.data)),
        csv.ReadOptions(use_threads=False, block_size=len(passage.data) + 2, column_names=names),
        csv.ParseOptions(delimiter=passage.layout.separator),
        csv.ConvertOptions(
            check_utf8=False,
            column_types=types,
            include_columns=list(types) or names[:1],
            null_values=_NULLS,
            decimal_point=decimal,
        ),
    )
    quotes_after_padding = b'"' in passage.data and any(
        _starts_padded_quote(table[names[j]]) for j in texts
    )
    if quotes_after_padding or any(pc.any(pc.not_equal(table[n], "")).as_py() for n in excess):
        raise Untidy
    return table


def by_pandas(passage: Passage, columns: Sequence[int]) -> list[Texts]:
    """The given columns of every row, as text."""
    passage.check_quotes()
    lines = passage.records.text.filter(passage.is_row).to_pylist()
    if not lines:
        return [pa.array([], pa.string()) for _ in columns]
    tidy = Records(_parsable(passage, "\n".join([*lines, ""]).encode()), passage.layout.separator)
    _check_widths(passage, tidy)
    frame = pd.read_csv(
        # A first line of our own keeps pandas from judging the width by the data.
        io.BytesIO(tidy.separator.encode() * len(passage.layout.names) + b"\n" + tidy.data),
        sep=tidy.separator,
        header=None,
        usecols=sorted({0, *columns}),
        dtype=object,
        na_filter=False,
        skipinitialspace=tidy.separator != SPACES,
        skip_blank_lines=False,
        low_memory=False,
    )
    cells = frame[list(columns)].to_numpy()[1:]
    return [pa.array(column, pa.string()) for column in cells.T]


def _check_widths(passage: Passage, tidy: Records) -> None:
    """pandas pads short rows and drops extra cells, so count them first."""
    wanted, mark = len(passage.layout.names), tidy.separator
    found = tidy.cell_counts()
    trimmed = pc.ascii_rtrim(tidy.text, f'{mark} "')
    trailing = pc.subtract(*(pc.count_substring(t, mark) for t in (tidy.text, trimmed)))
    wrong = (found < wanted) | (found - np.asarray(trailing) > wanted)
    if wrong.any():
        row = int(wrong.argmax())
        fix = f"Quote any cell that holds the separator, {mark!r}"
        if found[row] < wanted:
            fix = "Complete the row, or delete it if it is a remark"
        raise DataError(
            f"{passage.place(row)}: {count(found[row], 'field')} where the table has {wanted:,}, "
            f"in {excerpt(tidy.text[row].as_py())}. {fix}. If every row is misread, set --sep "
            "or --skip-rows."
        )


def read_cells(passage: Passage, columns: Sequence[int]) -> list[Texts]:
    """The given columns of every row, as text, from a passage that the parser has accepted."""
    if grid := _grid_of_rows(passage):
        return [grid.cells([column]) for column in columns]
    return _parsed_cells(passage, columns)


def _grid_of_rows(passage: Passage) -> Grid | None:
    grid = as_grid(passage)
    return grid if grid and passage.is_row.all() else None


def _parsed_cells(passage: Passage, columns: Sequence[int]) -> list[Texts]:
    with suppress(pa.ArrowInvalid, Untidy):
        table = by_arrow(passage, (), columns, ".")
        kept = rows_among_parsed(passage, table.num_rows)
        table = table if kept.all() else table.filter(kept)
        return [column.combine_chunks() for column in table.columns[: len(columns)]]
    return by_pandas(passage, columns)


def as_grid(passage: Passage) -> Grid | None:
    layout = passage.layout
    if layout.width != len(layout.names) or layout.separator == SPACES or passage.totals:
        return None
    return Grid.of(passage.data, layout.separator, passage.lines, layout.width)


def all_cells(passage: Passage) -> Texts:
    """Every cell of every row as text, column after column."""
    check_text(passage.data, passage.file, passage.line)
    if grid := _grid_of_rows(passage):
        return grid.cells(range(grid.width))
    return pa.concat_arrays(_parsed_cells(passage, range(len(passage.layout.names))))


def _starts_padded_quote(cells: pa.ChunkedArray) -> bool:
    """Arrow takes a quote after padding, as in `1, "a"`, for part of the text."""
    padded = pc.starts_with(cells, " ")
    return bool(pc.any(padded).as_py() and matches(cells.filter(padded), '^ +"').any())


def rows_among_parsed(passage: Passage, parsed: int) -> Mask:
    """Which of the records that Arrow parsed are data."""
    passage.check_quotes()
    kept: Mask = passage.is_row[np.asarray(pc.binary_length(passage.records.text)) > 0]
    if len(kept) != parsed or kept.sum() != passage.is_row.sum():
        raise Untidy
    return kept
