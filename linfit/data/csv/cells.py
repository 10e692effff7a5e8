"""Splits a block into cells: with Arrow when it is tidy, and with pandas when it is not."""

import io
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from linfit.arrays import Mask, Texts
from linfit.data import numbers
from linfit.data.csv.raw_block import RawBlock
from linfit.data.csv.records import SPACES, Records, squeeze
from linfit.data.skipping.page import Page
from linfit.data.texts import NO_TEXTS, matches
from linfit.errors import DataError
from linfit.notices import count, excerpt

_NULLS = sorted(
    {pad + f(m) for m in numbers.MISSING for f in (str, str.lower) for pad in ("", " ")}
)


class Untidy(Exception):
    """Arrow cannot be trusted with this block."""


def _parsable(raw: RawBlock, data: bytes) -> bytes:
    return squeeze(data) if raw.layout.separator == SPACES else data


def by_arrow(
    raw: RawBlock,
    floats: Sequence[int],
    texts: Sequence[int],
    decimal: str | None,
    markers: bool = True,
) -> pa.Table:
    """The given columns of every record that is not an empty line.

    While no decimal mark is known, only whole numbers pass. Without `markers` such as NA, only a
    blank is a missing number, which saves an eighth of the time.
    """
    names = [str(j) for j in range(raw.layout.width)]
    types = dict.fromkeys((names[j] for j in floats), pa.float64()) | {
        names[j]: pa.string() for j in texts
    }
    excess = names[len(raw.layout.names) :]
    types |= dict.fromkeys(excess, pa.string())
    table = csv.read_csv(
        pa.py_buffer(_parsable(raw, raw.data)),
        csv.ReadOptions(use_threads=False, block_size=len(raw.data) + 2, column_names=names),
        csv.ParseOptions(delimiter=raw.layout.separator),
        csv.ConvertOptions(
            check_utf8=False,
            column_types=types,
            include_columns=list(types) or names[:1],
            null_values=_NULLS if markers else [""],
            decimal_point=decimal or "\x01",
        ),
    )
    quotes_after_padding = b'"' in raw.data and any(
        _starts_padded_quote(table[names[j]]) for j in texts
    )
    if quotes_after_padding or any(pc.any(pc.not_equal(table[n], "")).as_py() for n in excess):
        raise Untidy
    return table


def by_pandas(raw: RawBlock, columns: Sequence[int]) -> list[Texts]:
    """The given columns of every row, as text."""
    raw.check_quotes()
    raw.check_one_table()
    rows = _records(raw, raw.is_row)
    if (wrong := ~_fit(raw, rows)).any():
        row, wanted = int(wrong.argmax()), len(raw.layout.names)
        fix = f"Quote any cell that holds the separator, {rows.separator!r}"
        if (found := rows.cell_counts()[row]) < wanted:
            fix = "Complete the row, or delete it"
        raise DataError(
            f"{raw.location(row)}: {count(found, 'field')} where the table has {wanted:,}, "
            f"in {excerpt(rows.text[row].as_py())}. {fix}. If every row is misread, set --sep "
            "or --skip-rows."
        )
    return _split(raw, rows, columns)


def _records(raw: RawBlock, chosen: Mask) -> Records:
    lines = raw.records.text.filter(chosen).to_pylist()
    return Records(_parsable(raw, "\n".join([*lines, ""]).encode()), raw.layout.separator)


def _fit(raw: RawBlock, rows: Records) -> Mask:
    """Which records have the table's number of cells, apart from empty ones at the end."""
    wanted, mark, found = len(raw.layout.names), rows.separator, rows.cell_counts()
    trimmed = pc.ascii_rtrim(rows.text, f'{mark} "')
    trailing = pc.subtract(*(pc.count_substring(t, mark) for t in (rows.text, trimmed)))
    return np.asarray((found >= wanted) & (found - np.asarray(trailing) <= wanted))


def _split(raw: RawBlock, rows: Records, columns: Sequence[int]) -> list[Texts]:
    """Splits records into cells with pandas, which pads short rows and drops extra cells."""
    if not len(rows):
        return [NO_TEXTS for _ in columns]
    frame = pd.read_csv(
        # A first line of our own keeps pandas from judging the width by the data.
        io.BytesIO(rows.separator.encode() * len(raw.layout.names) + b"\n" + rows.data),
        sep=rows.separator,
        header=None,
        usecols=sorted({0, *columns}),
        dtype=object,
        na_filter=False,
        skipinitialspace=rows.separator != SPACES,
        skip_blank_lines=False,
        low_memory=False,
    )
    cells = frame[list(columns)].to_numpy()[1:]
    return [pa.array(column, pa.string()) for column in cells.T]


def read_page(raw: RawBlock) -> Page:
    """Every record that could be data, whatever its number of cells."""
    raw.check_quotes()
    every, chosen = range(len(raw.layout.names)), raw.is_candidate
    try:
        table = by_arrow(raw, (), every, ".")
        cells = _columns(table, len(every), _among_parsed(raw, chosen, table.num_rows))
        fits = np.ones(chosen.sum(), bool)
    except pa.ArrowInvalid, Untidy:
        rows = _records(raw, chosen)
        cells, fits = _split(raw, rows, every), _fit(raw, rows)
    records = np.flatnonzero(chosen)
    gaps = np.diff(records, prepend=-1, append=len(chosen)) > 1
    return Page(raw.record_lines[records], list(map(pc.utf8_trim_whitespace, cells)), fits, gaps)


def _columns(table: pa.Table, width: int, kept: Mask) -> list[Texts]:
    table = table if kept.all() else table.filter(kept)
    return [column.combine_chunks() for column in table.columns[:width]]


def read_cells(raw: RawBlock, columns: Sequence[int]) -> list[Texts]:
    """The given columns of every row, as text, from a block that the parser has accepted."""
    if raw.is_small_file:
        return by_pandas(raw, columns)
    with suppress(pa.ArrowInvalid, Untidy):
        table = by_arrow(raw, (), columns, ".")
        return _columns(table, len(columns), rows_among_parsed(raw, table.num_rows))
    return by_pandas(raw, columns)


def _starts_padded_quote(cells: pa.ChunkedArray) -> bool:
    """Whether a cell has a quote after padding, as in `1, "a"`, which Arrow takes for text."""
    padded = pc.starts_with(cells, " ")
    return bool(pc.any(padded).as_py() and matches(cells.filter(padded), '^ +"').any())


def rows_among_parsed(raw: RawBlock, parsed: int) -> Mask:
    """Which of the records that Arrow parsed are data."""
    if raw.is_plain and parsed == raw.lines:
        return np.ones(parsed, bool)
    raw.check_quotes()
    raw.check_one_table()
    return _among_parsed(raw, raw.is_row, parsed)


def _among_parsed(raw: RawBlock, chosen: Mask, parsed: int) -> Mask:
    kept: Mask = chosen[np.asarray(pc.binary_length(raw.records.text)) > 0]
    if len(kept) != parsed or kept.sum() != chosen.sum():
        raise Untidy
    return kept
