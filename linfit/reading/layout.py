"""Settles a file's layout from its opening: encoding, separator, title rows and header."""

import codecs
import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

from linfit.errors import DataError
from linfit.notices import Notice, count, excerpt, listing, note
from linfit.options import ReadOptions
from linfit.reading import dates, numbers
from linfit.reading.records import SPACES, Records, split_cells

MAX_COLUMNS = 500_000
_SEPARATORS = ("\t", ";", "|", ",", SPACES)  # of two that fit equally, the rarer in text wins
_SIGNATURES = {
    b"PK\x03\x04": "an Excel workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an old Excel workbook",
    b"PAR1\x15": "a Parquet file",
    b"ARROW1\0": "an Arrow (Feather) file",
    b"SQLite format 3\0": "an SQLite database",
    b"%PDF-": "a PDF document",
}
_LINES_SEEN, _CELLS_SEEN = 100, 40  # enough to judge by, however long or wide the file
_VALUE = re.compile(f"{numbers.EITHER_MARK}|{dates.PATTERN}")
_MISSING = {marker.lower() for marker in numbers.MISSING}


@dataclass(frozen=True)
class Layout:
    """How a file is laid out. Offsets count bytes of its text in UTF-8."""

    separator: str
    names: list[str]  # blank where the header gives none
    header: str | None  # as written
    width: int  # cells in a row: more than the names, if rows end in separators
    preface: bytes  # all that comes before the rows
    notices: list[Notice] = field(default_factory=list)
    keeps_blank_rows: bool = False  # whether a full row of empty cells counts as a row

    @property
    def offset(self) -> int:
        return len(self.preface)

    @property
    def line(self) -> int:
        """Of the first row."""
        return self.preface.count(b"\n") + 1


def find_encoding(name: str, head: bytes, whole: bool) -> str:
    """The encoding of a file that begins with `head`, unless it is not text at all."""
    if not whole:  # cut where no character of UTF-8 or UTF-16 is split
        head = head[: (max(head.rfind(b"\n"), head.rfind(b"\r")) + 1) // 2 * 2] or head
    kind = next((kind for start, kind in _SIGNATURES.items() if head.startswith(start)), None)
    if kind:
        raise DataError(f"{name} is {kind}, not CSV text. Export or save the table as CSV.")
    if (
        b"\0" not in head and head.decode(errors="ignore").encode() == head
    ):  # asked, the library can prefer cp1252 even then
        return "utf-8"
    from charset_normalizer import from_bytes

    likely = ["utf_16", "utf_16_le", "utf_16_be"] if b"\0" in head else ["cp1252"]
    match = from_bytes(head, cp_isolation=likely, threshold=2, preemptive_behaviour=False).best()
    if match is None:
        raise DataError(
            f"{name} is a binary file, or text in an unusual encoding. "
            "Save it as CSV, or name its encoding with --encoding."
        )
    return codecs.lookup(match.encoding).name


@dataclass
class _Row:
    index: int  # among the records
    text: str
    cells: list[str]

    @cached_property
    def values(self) -> set[int]:
        """The positions of numbers and dates."""
        return {j for j, cell in enumerate(self.cells[:_CELLS_SEEN]) if _VALUE.fullmatch(cell)}

    @cached_property
    def words(self) -> set[int]:
        """The positions of other text."""
        cells = enumerate(self.cells[:_CELLS_SEEN])
        return {j for j, cell in cells if cell.lower() not in _MISSING} - self.values

    @cached_property
    def reach(self) -> int:
        """The number of cells up to the last that is filled."""
        return next((j for j in range(len(self.cells), 0, -1) if self.cells[j - 1]), 0)

    @property
    def is_remark(self) -> bool:
        """A comment, or an export detail such as `Printed:,2024-05-01`."""
        return bool(re.match(r"#\s|#.*, |#[^,;|\t]*$", self.text)) or self.cells[0].endswith(":")


class _Reading:
    """The opening of a file as one separator would have it."""

    def __init__(self, opening: bytes, separator: str) -> None:
        self.separator = separator
        self.records = Records(opening, separator)
        texts = enumerate(self.records.text.to_pylist())
        self.rows = [
            _Row(index, text, split_cells(text, separator))
            for index, text in texts
            if not self.records.blank[index]
        ]
        table = [row for row in self.rows if not row.is_remark] or self.rows
        self.valued = [row for row in table if row.values]
        widths = Counter(len(row.cells) for row in reversed(self.valued or table))
        self.width = max(widths, key=lambda width: (widths[width], width), default=0)
        self.body = [row for row in self.valued or table if len(row.cells) == self.width]

    def merit(self) -> tuple[bool, bool, int, int]:
        """The right separator splits the header too, and leaves the most text as whole values."""
        first = self.rows.index(self.body[0])
        splits_header = first == 0 or len(self.rows[first - 1].cells) > 1
        in_values = sum(len(row.cells[j].replace(" ", "")) for row in self.body for j in row.values)
        return bool(self.valued), splits_header, in_values, len(self.body)

    def header_and_first_row(self) -> tuple[_Row | None, _Row | None]:
        """The header has words above the columns that hold values further down."""
        later = self.body[len(self.body) // 2 :]
        votes = Counter(j for row in later for j in row.values)
        votes.subtract(j for row in later for j in row.words)
        typed = {j for j, lead in votes.items() if lead > 0}
        if not typed:
            return next(row for row in self.rows if not row.is_remark or row is self.body[0]), None

        data = [r for r in self.rows if r.values & typed and not r.is_remark]
        usual = min(len(row.values | row.words) for row in later)
        full = [row for row in data if len(row.values | row.words) >= usual]
        first = next((row for row in full if not row.words & typed), later[0])
        above = self.rows[: self.rows.index(first)]
        wide = [row for row in above if len(row.cells) >= max(r.reach for r in later)]
        # With several, prefer the last paragraph, and there the first, since units may follow it.
        header = max(
            (row for row in wide if self._could_be_header(row, typed)),
            key=lambda row: (len(row.words), row.index - self.rows.index(row), -row.index),
            default=None,
        )
        if header is None and above and self._is_misfit_header(above[-1], first):
            header = above[-1]
        return header, next(iter(data), first)

    def _could_be_header(self, row: _Row, typed: set[int]) -> bool:
        lone_title = self.width > 2 and len(row.words | row.values) == 1
        detail = row.is_remark and (row.values or row.text.startswith("#"))
        return bool(row.words & typed) and not lone_title and not detail

    def _is_misfit_header(self, row: _Row, first: _Row) -> bool:
        """A header of the wrong width must end in an error, not be taken for a title."""
        if row.index != first.index - 1 or row.values or row.reach < 2:
            return False
        if row.is_remark:  # as in `# of rooms,price`
            return (
                len(row.cells) == self.width and ", " not in row.text and self.separator != SPACES
            )
        return self.separator != SPACES or abs(row.reach - self.width) == 1


def find_layout(name: str, head: bytes, options: ReadOptions, known: Collection[str]) -> Layout:
    """The layout of a file whose text begins with `head`. A `known` name marks its header."""
    start, declared = _preamble(head, options.skip_rows or 0)
    lines = head[start:].split(b"\n", _LINES_SEEN)[:_LINES_SEEN]
    seen = max(12, (1 << 18) * len(lines) // sum(map(len, lines), 1))
    opening = b"\n".join(lines[:seen]) + b"\n"
    reading = _best_reading(name, opening, options.sep or declared, options, known)
    if not reading.rows:
        raise DataError(f"{name} is empty: it has no header and no rows.")
    if reading.width > MAX_COLUMNS:
        raise DataError(f"{name} has {reading.width:,} columns. The limit is {MAX_COLUMNS:,}.")

    header, first = reading.header_and_first_row()
    top = reading.rows[0] if options.skip_rows is not None else header or first
    assert top
    if options.header is None and known:
        named = (row for row in reading.rows if any(_clean(c) in known for c in row.cells))
        above = (row for row in named if row.index <= top.index and not row.is_remark)
        if by_name := max(above, key=lambda row: (row.reach, -row.index), default=None):
            top = header = by_name
    has_header = options.header if options.header is not None else header is not None
    if has_header and header is None and options.skip_rows is None:
        top = next(row for row in reading.rows if len(row.cells) >= top.reach and not row.is_remark)

    used = top.reach if has_header else max(row.reach for row in reading.body)
    if has_header:  # a column that the header leaves blank still counts if it has values
        used = max(used, min(len(top.cells), max(row.reach for row in reading.body)))
    offset = start + int(reading.records.bounds[top.index + has_header])
    notices = []
    skipped = [row.text for row in reading.rows if row.index < top.index]
    if skipped or (options.skip_rows is None and head[:start].count(b"#")):
        lines_above = head.count(b"\n", 0, start) + reading.records.lines_before(top.index)
        example = f", such as {excerpt(skipped[0])}" if skipped else ""
        message = f"Skipped {count(lines_above, 'line')} above the table in {name}{example}."
        notices.append(note("rows-skipped", f"{message} --skip-rows overrides this."))
    if not has_header and options.header is None:
        names = listing([f"c{j + 1}" for j in range(used)], 3)
        message = f"{name} has no header, so its columns are {names}."
        notices.append(note("no-header", f"{message} If its first row is one, use --header."))
    return Layout(
        separator=reading.separator,
        names=[_clean(cell) for cell in top.cells[:used]] if has_header else [""] * used,
        header=top.text if has_header else None,
        width=max(reading.width, used),
        preface=head[:offset],
        notices=notices,
    )


def _clean(name: str) -> str:
    return unicodedata.normalize("NFC", re.sub(r"\s*[\r\n]\s*", " ", name))


def _preamble(head: bytes, skip_rows: int) -> tuple[int, str | None]:
    """Where the text that needs judging starts, and the separator in Excel's `sep=` line."""
    start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    declared = re.compile(rb'"?sep=([\t -~])"?\r?\n', re.IGNORECASE).match(head, start)
    for _ in range(min(skip_rows, len(head))):
        start = head.find(b"\n", start) + 1 or len(head)
    start = max(start, declared.end() if declared else 0)
    # Blank lines, and comments but the last few, which may be a header or rows after all.
    filler = re.compile(rb"(?:[ \t\r]*\n|#\s.*\n(?=(?:#.*\n){3}))*+").match(head, start)
    return filler.end() if filler else start, declared[1].decode() if declared else None


def _best_reading(
    name: str, opening: bytes, separator: str | None, options: ReadOptions, known: Collection[str]
) -> _Reading:
    if separator:
        return _Reading(opening, separator)
    present = [mark for mark in _SEPARATORS if mark.encode() in opening]
    if b"\t" in opening and SPACES not in present:
        present.append(SPACES)
    readings = [reading for mark in present if (reading := _Reading(opening, mark)).width > 1]
    best = max(readings, key=_Reading.merit, default=None)
    whole = _Reading(opening, ";" if b"," in opening else ",")
    if best is None or (whole.width == 1 and _clean(whole.rows[0].cells[0]) in known):
        return whole
    one_name = len(best.rows[0].cells) == 1 and best.rows[0].words
    if one_name and whole.width == 1 and all(row.values for row in whole.rows[1:]):
        if options.decimal == "," or best.separator == SPACES:
            return whole
        raise DataError(
            f"{name}, line 2: {excerpt(whole.rows[1].text)} could be one number or two columns. "
            "Use --sep ';' if it is one number, or --skip-rows 1 if the first line is a title."
        )
    return best
