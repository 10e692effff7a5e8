"""What only a workbook's XML shows, and calamine does not: read before any sheet is built."""

import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from xml.etree import ElementTree
from zipfile import ZipFile

from linfit.data.ranges import Range, column_number

type Cell = tuple[int, int]  # its row and its column, from 0

_PLAIN_EXTENT = 1_000_000  # cells. A sheet that declares no more is not searched for strays
_CELL_START = rb'<(?:\w+:)?c\b(?=[^>]*?\br="([A-Z]+)(\d+)")([^>]*)(?<!/)>\s*'
_VALUED = re.compile(_CELL_START + rb"<(?!/)")
_FORMULA = re.compile(
    _CELL_START + rb"<(?:\w+:)?f\b[^>]*(?:/>|>[^<]*</[^>]*>)\s*(?:<(?:\w+:)?(v|is)\b[^>]*>([^<]*))?"
)
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"


@dataclass
class Markup:
    """Of one sheet."""

    cells: list[Cell] = field(default_factory=list)  # those with values, if it may have strays
    uncalculated: list[Cell] = field(default_factory=list)
    merged: list[Range] | None = None  # None where calamine can list them


class Archive:
    """An xlsx, xlsb or ods file."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive, self._members = archive, set(archive.namelist())
        self.size = sum(member.file_size for member in archive.infolist())

    def markup(self, sheet: str) -> Markup:
        if "content.xml" in self._members:
            return self._ods_sheets.get(sheet, Markup(merged=[]))
        if (member := self._xlsx_members.get(sheet)) not in self._members or not member:
            return Markup()
        xml = self._archive.read(member)
        is_stale = re.search(rb'fullCalcOnLoad="(1|true)"', self._archive.read("xl/workbook.xml"))
        return Markup(_valued_cells(xml), _uncalculated(xml, bool(is_stale)))

    @cached_property
    def _xlsx_members(self) -> dict[str, str]:
        """The member of the archive that holds each sheet."""
        parts = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
        if not self._members.issuperset(parts):
            return {}
        book, links = (ElementTree.fromstring(self._archive.read(part)) for part in parts)
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        return {
            sheet.get("name", ""): posixpath.join("xl", targets.get(link, "")).lstrip("/")
            for sheet in book.iterfind(".//{*}sheet")
            for key, link in sheet.items()
            if key.endswith("}id")
        }

    @cached_property
    def _ods_sheets(self) -> dict[str, Markup]:
        xml = self._archive.read("content.xml")
        if not re.search(rb':formula="|-spanned="|-repeated="\d{4}', xml):
            return {}
        tables = ElementTree.fromstring(xml).iter(f"{_TABLE}table")
        return {table.get(f"{_TABLE}name", ""): _ods_markup(table) for table in tables}


def _valued_cells(xml: bytes) -> list[Cell]:
    """`<dimension>` is optional, and it counts cells that are only formatted."""
    corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)', xml[:4096])
    if corner:
        extent = (column_number(corner[1].decode()) + 1) * int(corner[2])
        if extent <= max(_PLAIN_EXTENT, len(xml) // 20):  # a cell takes over 20 bytes
            return []
    return [_cell(found) for found in _VALUED.finditer(xml)]


def _cell(found: re.Match[bytes]) -> Cell:
    return int(found[2]) - 1, column_number(found[1].decode())


def _uncalculated(xml: bytes, is_stale: bool) -> list[Cell]:
    """Formulas with no value. In a book that asks to be recalculated, a column of 0 is none."""
    if not re.search(rb"[<:]f[ >]", xml):
        return []
    cells, zeros, calculated = [], defaultdict(list), set()
    for found in _FORMULA.finditer(xml):
        cell, is_text = _cell(found), b't="str"' in found[3] or found[4] == b"is"
        if not found[5] and not (is_text and found[4]):
            cells.append(cell)
        elif is_stale and found[5] == b"0":
            zeros[cell[1]].append(cell)
        else:
            calculated.add(cell[1])
    return cells + [cell for column in zeros.keys() - calculated for cell in zeros[column]]


def _ods_markup(table: ElementTree.Element) -> Markup:
    markup, merged, row = Markup(), [], 0
    for cells in table.iter(f"{_TABLE}table-row"):
        height, column = int(cells.get(f"{_TABLE}number-rows-repeated", 1)), 0
        for cell in cells:
            width = int(cell.get(f"{_TABLE}number-columns-repeated", 1))
            if cell.get(f"{_OFFICE}value-type") or len(cell):
                markup.cells += dict.fromkeys(
                    [(row, column), (row + height - 1, column + width - 1)]
                )
            elif cell.get(f"{_TABLE}formula"):
                markup.uncalculated.append((row, column))
            if (span := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                merged.append(Range(range(row, row + span), range(column, column + 1)))
            column += width
        row += height
    markup.merged = merged
    return markup
