"""Workbooks. A sheet is written out as CSV text, so that it follows the very same rules."""

import csv
import datetime
import io
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from linfit.data import numbers
from linfit.data.csv.file import CsvFile
from linfit.data.source import Source, read_errors
from linfit.errors import DataError, LinfitError
from linfit.notices import excerpt, listing, note
from linfit.options import ReadOptions

# A sheet is held in memory whole, at some 100 bytes a cell.
MAX_UNPACKED_BYTES, _MAX_CELLS = 500_000_000, 50_000_000
_ROWS_SEEN = 200


def open_workbook(source: Source, options: ReadOptions, known: Collection[str]) -> CsvFile:
    with source.open() as (stream, _), read_errors(source.name):
        content = io.BytesIO(stream.read(MAX_UNPACKED_BYTES + 1))
    try:
        _check_size(source.name, content)
        with CalamineWorkbook.from_filelike(content) as book:
            names = list(map(str, book.sheet_names))
            sheet = _named(source.name, names, options.sheet) or _first_table(book, known)
            cells = _cells(book, sheet)
    except LinfitError, MemoryError:
        raise
    except Exception as error:  # calamine and zipfile have a class for each kind of damage
        problem = "is a workbook that is damaged or cut short, or some other kind of archive"
        if "password" in f"{type(error)} {error}".lower():
            problem = "is an encrypted workbook"
        raise DataError(f"{source.name} {problem}. Save a plain copy as xlsx or CSV.") from None
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(zip(*_as_texts(cells, options)))
    data = text.getvalue().encode()
    as_csv = Source(f"{source.name}, sheet {sheet}", partial(io.BytesIO, data), len(data))
    file = CsvFile.open(as_csv, replace(options, sep=",", encoding="utf-8"), known)
    if options.sheet is None and len(names) > 1:
        others = listing([name for name in names if name != sheet])
        message = f"Read the sheet {sheet} of {source.name}. --sheet picks another: {others}."
        file.layout.notices.append(note("sheet-chosen", message))
    return file


def _check_size(name: str, content: io.BytesIO) -> None:
    size, cells = len(content.getbuffer()), 0
    if zipfile.is_zipfile(content):
        archive = zipfile.ZipFile(content)
        size = sum(member.file_size for member in archive.infolist())
        for member in (m for m in archive.namelist() if m.startswith("xl/worksheets/sheet")):
            # One stray cell in a far corner makes a sheet that large.
            corner = re.search(
                rb'<dimension ref="\w+:([A-Z]+)(\d+)', archive.open(member).read(4096)
            )
            if corner:
                width = sum((c - ord("@")) * 26**k for k, c in enumerate(corner[1][::-1]))
                cells = max(cells, width * int(corner[2]))
    content.seek(0)
    if size > MAX_UNPACKED_BYTES or cells > _MAX_CELLS:
        raise DataError(
            f"{name} is too large for a workbook: the limit is {MAX_UNPACKED_BYTES / 1e6:.0f} MB "
            f"unpacked, and {_MAX_CELLS:,} cells in a sheet. Save the sheet as CSV."
        )


def _named(file: str, names: list[str], sheet: str | int | None) -> str | None:
    if sheet is None:
        return None
    ways = {str(j + 1): name for j, name in enumerate(names)}
    ways |= {name.casefold(): name for name in names} | {name: name for name in names}
    if found := ways.get(str(sheet)) or ways.get(str(sheet).casefold()):
        return found
    raise DataError(f"{file} has no sheet {excerpt(str(sheet))}. It has {listing(names, 20)}.")


def _cells(book: CalamineWorkbook, sheet: str, rows: int | None = None) -> list[list[Any]]:
    return book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(False, rows)


def _first_table(book: CalamineWorkbook, known: Collection[str]) -> str:
    """A cover sheet has text, and perhaps a few details such as `Year: 2024`."""
    sheets = book.sheets_metadata
    names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    merits = {}
    for name in names[: None if len(names) > 1 else 0]:
        rows = [[c for c in row if c != ""] for row in _cells(book, name, _ROWS_SEEN)]
        rows = [row for row in rows if row and not str(row[0]).endswith(":")]
        valued = [row for row in rows if any(re.match(r"\W*\d", str(cell)) for cell in row)]
        # The rows of a table are alike, where a list of details has a date here and a count there.
        shapes = Counter(tuple(map(_shape, row)) for row in valued)
        merits[name] = (
            not known or any(cell in known for row in rows for cell in row),
            sum(len(row) > 1 for row in valued) > 1,
            max(shapes.values(), default=0) > 2 or len(shapes) == 1,
            len(valued) > 1,
            bool(rows),
        )
        if all(merits[name]):
            break
    return str(max(merits, key=merits.__getitem__, default=(names or book.sheet_names)[0]))


def _shape(cell: object) -> str:
    return "number" if isinstance(cell, int | float) else type(cell).__name__


def _as_texts(cells: list[list[Any]], options: ReadOptions) -> Iterator[list[str]]:
    """Each column. A typed cell is written as the text beside it is, and never ambiguously."""
    columns = list(zip(*cells))
    texts = [
        pa.array([c.strip() for c in own if isinstance(c, str)], pa.string()) for own in columns
    ]
    commas = [options.decimal == "," or bool(numbers.proves(own, ",").any()) for own in texts]
    for column, has_commas in zip(columns, commas):
        has_dates = any(isinstance(cell, str) and cell[:1].isdigit() for cell in column)
        written = [_as_text(cell, options.date_format if has_dates else None) for cell in column]
        for row, cell in enumerate(column if any(commas) else ()):
            if isinstance(cell, float | datetime.timedelta):
                text = re.sub(r"\.\d{3}$", r"\g<0>0", written[row])  # 1.125 could be thousands
                written[row] = text.replace(".", ",") if has_commas else text
        yield written


def _as_text(cell: object, date_format: str | None) -> str:
    if isinstance(cell, datetime.timedelta):
        return repr(cell / datetime.timedelta(days=1))
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if not isinstance(cell, datetime.date):
        return str(cell)
    if not isinstance(cell, datetime.datetime):
        cell = datetime.datetime.combine(cell, datetime.time())
    if date_format and re.search("%[HIcXT]", date_format):
        return cell.strftime(date_format)
    day = cell.strftime(date_format) if date_format else cell.date().isoformat()
    return f"{day} {cell.time()}".removesuffix(" 00:00:00")
