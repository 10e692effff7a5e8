"""Settles a file's layout from its opening: encoding, separator, title rows and header."""

import codecs
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

lazy from charset_normalizer import from_bytes

from linfit.data.columns import clean_name
from linfit.data.csv.header import FirstLines, Row
from linfit.data.csv.records import SPACES, UNCLOSED_QUOTE
from linfit.errors import DataError
from linfit.notices import Notice, count, excerpt, listing, note
from linfit.options import ReadOptions

MAX_COLUMNS = 500_000
_SEPARATORS = ("\t", ";", "|", ",", SPACES)  # of two that fit equally, the rarer in text wins
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SIGNATURES = {
    b"ARROW1\0": "an Arrow (Feather) file",
    b"SQLite format 3\0": "an SQLite database",
    b"%PDF-": "a PDF document",
    b'{"': "JSON",
    b"[{": "JSON",
    b"<?xml": "XML",
    b"<!DOCTYPE": "a web page",
}
_LINES_SEEN = 100  # enough to judge by, however long the file


@dataclass(frozen=True)
class Layout:
    """How a file is laid out. Offsets count bytes of its text in UTF-8."""

    separator: str
    names: list[str]  # blank where the header gives none
    header: str | None  # as written
    width: int  # cells in a row: more than the names, if rows end in separators
    preface: bytes  # all that comes before the rows
    notices: list[Notice] = field(default_factory=list)
    has_values: bool = True  # whether any column holds numbers or dates
    units: tuple[str, ...] = ()  # rows under the header, as written
    faults: Mapping[tuple[int, int], str] = frozendict()  # cells with no value, by line and column
    keeps_blanks: bool = False  # for predicting: a row of empty cells is still a row

    @property
    def offset(self) -> int:
        return len(self.preface)

    @property
    def line(self) -> int:
        """The line number of the first row."""
        return self.preface.count(b"\n") + 1


def find_encoding(name: str, head: bytes, whole: bool) -> str:
    """The encoding of a file that begins with `head`, unless it is not text at all."""
    if not whole:  # cut where no character of UTF-8 or UTF-16 is split
        head = head[: (max(head.rfind(b"\n"), head.rfind(b"\r")) + 1) // 2 * 2] or head
    kind = next((kind for start, kind in _SIGNATURES.items() if head.startswith(start)), None)
    kind = "a tar archive" if head[257:262] == b"ustar" and b"\0" in head[:257] else kind
    if kind:
        fix = "Unpack it with tar -xf" if "tar " in kind else "Export or save the table as CSV"
        raise DataError(f"{name} is {kind}, not CSV text. {fix}.")
    # With no chunk to score, the first encoding that decodes wins. Scores take some UTF-8 for
    # cp1252, since a table's text is not prose.
    match = from_bytes(
        head, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None:
        raise DataError(
            f"{name} is a binary file, or text in an unusual encoding. "
            "Save it as CSV, or name its encoding with --encoding."
        )
    return codecs.lookup(match.encoding).name


def _read_opening(
    name: str, head: bytes, options: ReadOptions, known: Collection[str]
) -> tuple[int, FirstLines]:
    """Where the lines that need judging start, and those lines under their best separator."""
    start, declared = _preamble(head, options.skip_rows or 0)
    lines = head[start:].split(b"\n", _LINES_SEEN)[:_LINES_SEEN]
    seen = max(12, (1 << 18) * len(lines) // sum(map(len, lines), 1))
    opening = b"\n".join(lines[:seen]) + b"\n"
    return start, _best_reading(name, opening, options.sep or declared, options, known)


def find_separator(name: str, head: bytes, options: ReadOptions) -> str:
    return _read_opening(name, head, options, ())[1].separator


def find_layout(name: str, head: bytes, options: ReadOptions, known: Collection[str]) -> Layout:
    """The layout of a file whose text begins with `head`. A `known` name marks its header."""
    start, reading = _read_opening(name, head, options, known)
    if not reading.rows:
        raise DataError(f"{name} is empty: it has no header and no rows.")
    if reading.width > MAX_COLUMNS:
        raise DataError(f"{name} has {reading.width:,} columns. The limit is {MAX_COLUMNS:,}.")

    def line_of(row: Row) -> int:
        return head.count(b"\n", 0, start) + reading.records.lines_before(row.index) + 1

    top, has_header = reading.top(options, known)
    used = max(row.reach for row in reading.body)
    titles = top.cells if has_header else [""] * used
    if has_header and reading.has_row_names(top):
        titles = ["", *titles]
    elif has_header:  # a column that the header leaves blank still counts if it has values
        used = max(top.reach, min(len(top.cells), used))
    # Rows may all omit the last columns, which are then empty.
    are_alike = reading.valued and len(reading.body) == len(reading.valued)
    omitted = titles[reading.width : used] if are_alike and reading.width > 1 else []
    used -= len(omitted)
    if not used or reading.records.badly_quoted()[: top.index + has_header].any():
        raise DataError(f"{name}, line {line_of(top):,}: {UNCLOSED_QUOTE}")
    units = reading.units(top, options.na) if has_header else []
    notices = []
    if units:
        message = (
            f"Skipped {count(len(units), 'row')} of words under the header in {name}, such as "
            f"{excerpt(units[-1].text)}. If that is the header, use --skip-rows "
            f"{line_of(units[-1]) - 1}."
        )
        notices.append(note("rows-skipped", message))
    if omitted:
        message = f"Left out {listing(omitted)}: the rows of {name} end before it."
        notices.append(note("column-skipped", message))
    skipped = [row.text for row in reading.rows if row.index < top.index]
    if skipped or (options.skip_rows is None and b"#" in head[:start]):
        example = f", such as {excerpt(skipped[0])}" if skipped else ""
        message = f"Skipped {count(line_of(top) - 1, 'line')} above the table in {name}{example}."
        notices.append(note("rows-skipped", f"{message} --skip-rows overrides this."))
    if not has_header and options.header is None:
        names = listing([f"c{j + 1}" for j in range(used)], 3)
        message = f"{name} has no header, so its columns are {names}."
        notices.append(note("no-header", f"{message} If its first row is one, use --header."))
    if has_header and options.header is None and len(top.values) > len(top.words):
        message = f"Took {name}, line {line_of(top):,} for a header, though it is mostly numbers."
        notices.append(note("header-guessed", f"{message} If it is data, use --no-header."))
    return Layout(
        separator=reading.separator,
        names=[clean_name(title) for title in titles[:used]],
        header=top.text if has_header else None,
        width=max(reading.width, used),
        preface=head[: start + int(reading.records.bounds[[top, *units][-1].index + has_header])],
        notices=notices,
        has_values=bool(reading.valued) and used > 1,
        units=tuple(row.text for row in units),
    )


def _preamble(head: bytes, skip_rows: int) -> tuple[int, str | None]:
    """Where the text that needs judging starts, and the separator in Excel's `sep=` line."""
    start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    declared = re.compile(rb'"?sep=([\t !#-~])"?\r?\n', re.IGNORECASE).match(head, start)
    for _ in range(min(skip_rows, len(head))):
        start = head.find(b"\n", start) + 1 or len(head)
    start = max(start, declared.end() if declared else 0)
    # Blank lines, and comments but the last few, which may be a header or rows after all.
    filler = re.compile(rb"(?:[ \t\r]*\n|#\s.*\n(?=(?:#.*\n){3}))*+").match(head, start)
    return filler.end() if filler else start, declared[1].decode() if declared else None


def _best_reading(
    name: str, opening: bytes, separator: str | None, options: ReadOptions, known: Collection[str]
) -> FirstLines:
    if separator:
        return FirstLines(opening, separator)
    present = [mark for mark in _SEPARATORS if mark.encode() in opening]
    if b"\t" in opening and SPACES not in present:
        present.append(SPACES)
    readings = [reading for mark in present if (reading := FirstLines(opening, mark)).width > 1]
    best = max(readings, key=FirstLines.merit, default=None)
    if best and best.separator == SPACES:
        best = _unless_names_were_split(name, best, readings, options)
    whole = FirstLines(opening, ";" if b"," in opening else ",")
    if (
        best is None
        or not whole.rows
        or (whole.width == 1 and clean_name(whole.rows[0].cells[0]) in known)
    ):
        return whole
    one_name = len(best.rows[0].cells) == 1 and best.rows[0].words
    below = whole.rows[1:]
    if one_name and whole.width == 1 and below and all(row.values for row in below):
        if options.decimal == "," or best.separator == SPACES:
            return whole
        raise DataError(
            f"{name}, line 2: {excerpt(below[0].text)} could be one number or two columns. "
            "Use --sep ';' if it is one number, or --skip-rows 1 if the first line is a title."
        )
    return best


def _unless_names_were_split(
    name: str, by_spaces: FirstLines, readings: list[FirstLines], options: ReadOptions
) -> FirstLines:
    """Prefers another separator if spaces scored well only by splitting names such as Route 66."""
    clean = [reading for reading in readings if reading is not by_spaces and reading.is_clean]
    rival = max(clean, key=FirstLines.merit, default=by_spaces)
    if rival.separator != "," or rival.body[0] is not rival.rows[0]:
        return rival
    if options.decimal:  # with no header, only this can say whether the commas are decimal marks
        return by_spaces if options.decimal == "," else rival
    raise DataError(
        f"{name}, line 1: {excerpt(rival.rows[0].text)} could be split at its commas or at its "
        "spaces. Use --sep , or --sep space."
    )
