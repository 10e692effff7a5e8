"""--range in a CSV file: the cells as a spreadsheet would show them, streamed as a new file."""

import csv
import io
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from itertools import batched, islice

from linfit.data.csv.file import CsvFile, opened_text, read_head
from linfit.data.csv.layout import find_separator
from linfit.data.csv.records import MAX_RECORD_BYTES, SPACES, split_cells
from linfit.data.ranges import Range
from linfit.data.source import Source, as_stream, read_errors
from linfit.errors import DataError
from linfit.options import ReadOptions

_ROWS_AT_ONCE = 1000


def open_cropped(source: Source, options: ReadOptions, known: Collection[str]) -> CsvFile:
    area = Range.parse(options.range or "")
    options = replace(options, range=None, skip_rows=area.rows.start)
    head, _, recode_from = read_head(source, options)
    separator = find_separator(source.name, head, options)
    pieces = partial(_pieces, source, recode_from, separator, area)
    cropped = replace(source, open_raw=lambda: as_stream(pieces()), size=None)
    return CsvFile.open(cropped, replace(options, sep=separator, encoding="utf-8"), known)


def _pieces(
    source: Source, recode_from: str | None, separator: str, area: Range
) -> Iterator[bytes]:
    """Gives the range's cells as CSV text.

    Empty lines stand for the rows above it, so that each row keeps its number.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
    with opened_text(source, recode_from) as (stream, _), read_errors(source.name):
        lines = io.TextIOWrapper(stream, "utf-8-sig", newline="")
        rows: Iterator[list[str]] = (split_cells(line.strip(), SPACES) for line in lines)
        if separator != SPACES:
            rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            yield b"\n" * sum(1 for _ in islice(rows, area.rows.start))
            for some in batched(islice(rows, len(area.rows)), _ROWS_AT_ONCE, strict=False):
                text = io.StringIO()
                writer = csv.writer(text, delimiter=separator, lineterminator="\n")
                cells = [row[area.slices[1]] for row in some]
                width = max(map(len, cells))
                writer.writerows(row and row + [""] * (width - len(row)) for row in cells)
                yield text.getvalue().encode()
        except csv.Error as error:
            raise DataError(f"{source.name} has a quote that is not properly closed.") from error
