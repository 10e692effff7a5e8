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
from linfit.data.texts import matches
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
    lines = raw.records.text.filter(raw.is_row).to_pylist()
    if not lines:
        return [pa.array([], pa.string()) for _ in columns]
    tidy = Records(_parsable(raw, "\n".join([*lines, ""]).encode()), raw.layout.separator)
    _check_widths(raw, tidy)
    frame = pd.read_csv(
        # A first line of our own keeps pandas from judging the width by the data.
        io.BytesIO(tidy.separator.encode() * len(raw.layout.names) + b"\n" + tidy.data),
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


def _check_widths(raw: RawBlock, tidy: Records) -> None:
    """pandas pads short rows and drops extra cells, so count them first."""
    wanted, mark = len(raw.layout.names), tidy.separator
    found = tidy.cell_counts()
    trimmed = pc.ascii_rtrim(tidy.text, f'{mark} "')
    trailing = pc.subtract(*(pc.count_substring(t, mark) for t in (tidy.text, trimmed)))
    wrong = (found < wanted) | (found - np.asarray(trailing) > wanted)
    if wrong.any():
        row = int(wrong.argmax())
        fix = f"Quote any cell that holds the separator, {mark!r}"
        if found[row] < wanted:
            fix = "Complete the row, or delete it"
        raise DataError(
            f"{raw.location(row)}: {count(found[row], 'field')} where the table has {wanted:,}, "
            f"in {excerpt(tidy.text[row].as_py())}. {fix}. If every row is misread, set --sep "
            "or --skip-rows."
        )


def read_cells(raw: RawBlock, columns: Sequence[int]) -> list[Texts]:
    """The given columns of every row, as text, from a block that the parser has accepted."""
    if raw.is_small_file:
        return by_pandas(raw, columns)
    with suppress(pa.ArrowInvalid, Untidy):
        table = by_arrow(raw, (), columns, ".")
        kept = rows_among_parsed(raw, table.num_rows)
        table = table if kept.all() else table.filter(kept)
        return [column.combine_chunks() for column in table.columns[: len(columns)]]
    return by_pandas(raw, columns)


def _starts_padded_quote(cells: pa.ChunkedArray) -> bool:
    """Arrow takes a quote after padding, as in `1, "a"`, for part of the text."""
    padded = pc.starts_with(cells, " ")
    return bool(pc.any(padded).as_py() and matches(cells.filter(padded), '^ +"').any())


def rows_among_parsed(raw: RawBlock, parsed: int) -> Mask:
    """Which of the records that Arrow parsed are data."""
    if raw.is_plain and parsed == raw.lines:
        return np.ones(parsed, bool)
    raw.check_quotes()
    raw.check_one_table()
    kept: Mask = raw.is_row[np.asarray(pc.binary_length(raw.records.text)) > 0]
    if len(kept) != parsed or kept.sum() != raw.is_row.sum():
        raise Untidy
    return kept
