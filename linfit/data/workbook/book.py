"""Opens a workbook's table as CSV text, so that it follows the very same rules."""

import io
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from linfit.data.csv.file import CsvFile
from linfit.data.ranges import cell_name
from linfit.data.source import Source, read_errors
from linfit.data.workbook.choice import Chooser
from linfit.data.workbook.markup import Archive, Markup
from linfit.data.workbook.sheet import Sheet
from linfit.data.workbook.tables import Table
from linfit.errors import DataError, LinfitError
from linfit.notices import excerpt, listing, note
from linfit.options import ReadOptions

MAX_UNPACKED_BYTES = 500_000_000  # a sheet is held in memory whole, at some 100 bytes a cell
_QUICK_BYTES = 20_000_000  # unpacked. In a larger book, later sheets are named but not searched


def open_workbook(source: Source, options: ReadOptions, known: Collection[str]) -> CsvFile:
    with source.open() as (stream, _), read_errors(source.name):
        content = stream.read(MAX_UNPACKED_BYTES + 1)
    chooser = Chooser(source.name, options, known)
    with _explaining_damage(source.name):
        is_zip = content.startswith(b"PK")
        archive = Archive(zipfile.ZipFile(io.BytesIO(content))) if is_zip else None
        if (size := max(len(content), archive.size if archive else 0)) > MAX_UNPACKED_BYTES:
            raise DataError(
                f"{source.name} is too large for a workbook: the limit is "
                f"{MAX_UNPACKED_BYTES / 1e6:.0f} MB unpacked. Save the sheet as CSV."
            )
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))

    def load(name: str) -> Sheet:
        with _explaining_damage(source.name):
            return Sheet.load(
                book, source.name, name, archive.markup(name) if archive else Markup()
            )

    with book:
        names = [s.name for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        sheets = map(load, _sheets_to_try(source.name, book, options.sheet))
        table, alike = chooser.choose(sheets, looks_further=size < _QUICK_BYTES)
    file = _as_csv(source.name, table, options, known)
    layout = file.layout
    layout.notices.extend(source.notices)
    layout.notices.extend(
        chooser.outside(table, layout.line - 1 - len(layout.units) - file.has_header)
    )
    if options.sheet is None and len(names) > 1:
        others = listing([name for name in names if name != table.sheet.name])
        rivals = f" Both {table} and {listing(list(map(str, alike)), 3)} have the columns named."
        message = f"Read the sheet {table.sheet.name} of {source.name}.{rivals if alike else ''}"
        layout.notices.append(note("sheet-chosen", f"{message} --sheet picks another: {others}."))
    return file


@contextmanager
def _explaining_damage(file: str) -> Iterator[None]:
    try:
        yield
    except LinfitError, MemoryError, KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:  # each kind of damage has a class, and a panic is no Exception
        problem = "is a workbook that is damaged or cut short, or some other kind of archive"
        if "password" in f"{type(error)} {error}".lower():
            problem = "is an encrypted workbook"
        raise DataError(f"{file} {problem}. Save a plain copy as xlsx or CSV.") from None


def _sheets_to_try(file: str, book: CalamineWorkbook, asked: str | int | None) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if not names:
        raise DataError(f"{file} has only charts, and no sheet of cells.")
    if asked is None:
        return [
            sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible
        ] or names
    ways = {str(j): name for j, name in enumerate(book.sheet_names, 1)}
    ways |= {name.casefold(): name for name in names} | {name: name for name in names}
    if (found := ways.get(str(asked)) or ways.get(str(asked).casefold())) in names and found:
        return [found]
    raise DataError(
        f"{file} has no sheet {excerpt(str(asked))} of cells. It has {listing(names, 20)}."
    )


def _as_csv(name: str, table: Table, options: ReadOptions, known: Collection[str]) -> CsvFile:
    sheet, area = table.sheet, table.area
    data = sheet.as_csv(area, options)
    source = Source(f"{name}, sheet {sheet.name}", partial(io.BytesIO, data), len(data))
    skip_rows = area.rows.start if options.range else options.skip_rows
    plain = replace(options, sep=",", encoding="utf-8", range=None, skip_rows=skip_rows)
    file = CsvFile.open(source, plain, known)
    # A line break inside a cell moves the lines of the rows under it.
    breaks = sheet.line_breaks_above(area) if sheet.uncalculated else []
    faults = {
        (row + 1 + breaks[row - area.rows.start], column - area.columns.start): (
            f"{source.name}, cell {cell_name(row, column)} holds a formula that was never "
            "calculated, so it has no value. Open the workbook in a spreadsheet, and save it."
        )
        for row, column in sorted(sheet.uncalculated)
        if row in area.rows and column in area.columns
    }
    return replace(file, layout=replace(file.layout, faults=faults))
