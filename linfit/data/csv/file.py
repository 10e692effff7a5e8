"""One CSV file: opened, surveyed, and cut into blocks."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, BinaryIO

import numpy as np

from linfit.data.columns import Stored, names_for
from linfit.data.conversion import Converter
from linfit.data.csv import spans
from linfit.data.csv.cells import read_cells, read_page
from linfit.data.csv.layout import Layout, find_encoding, find_layout
from linfit.data.csv.opening import survey
from linfit.data.csv.parsing import CsvBlock, Parser
from linfit.data.csv.raw_block import RawBlock, check_text
from linfit.data.csv.records import MAX_RECORD_BYTES, Overlong, count_lines, cut_blocks
from linfit.data.csv.spans import Span
from linfit.data.dataset import OPENING_ROWS
from linfit.data.kinds import Seen
from linfit.data.skipping.judge import Judge
from linfit.data.skipping.page import Page
from linfit.data.skipping.verdict import Verdict
from linfit.data.source import Source, as_utf8, read_errors
from linfit.errors import DataError
from linfit.notices import Notice, listing, note, warning
from linfit.options import ReadOptions
from linfit.system import progress

BLOCK_BYTES = 2 << 20
_WIDE_BLOCK_ROWS, _WIDE_BLOCK_BYTES = 1000, 32 << 20


_TITLE_BYTES = 1000
_END_MARK = b"\x1a"  # Ctrl-Z, with which DOS programs close a file
_OPENING_BYTES = 8 << 20
_OPENING_CELLS = 200_000  # a wide file's guess rests on fewer rows


@dataclass
class CsvFile:
    source: Source
    options: ReadOptions
    recode_from: str | None  # None if the bytes are UTF-8 with LF or CRLF line ends already
    layout: Layout
    line_bytes: int  # of a typical line
    judge: Judge

    def __post_init__(self) -> None:
        layout = self.layout
        self.name, self.titles = self.source.name, layout.names
        self.has_header = layout.header is not None
        self.separator = layout.separator if len(layout.names) > 1 else None
        self.stored: Mapping[str, Stored] = {}
        self.zones: Mapping[str, str] = {}
        self.orders: Mapping[str, tuple[str, ...]] = {}

    @staticmethod
    def open(
        source: Source,
        options: ReadOptions,
        known: Collection[str] = (),
        like: CsvFile | None = None,
    ) -> CsvFile:
        """Find the encoding and layout. A `known` column name marks the header.

        A file that begins just as one `like` it needs no second look.
        """
        head, encoding, recode_from = read_head(source, options)
        is_utf8 = encoding == "utf-8"
        if like and like.has_header and is_utf8 and head.startswith(like.layout.preface):
            layout = replace(like.layout, notices=[*like.layout.notices])
        else:
            layout = find_layout(source.name, head, options, known)
        if not is_utf8 and not options.encoding:
            message = f"{source.name} was read as {encoding}. --encoding overrides this."
            layout.notices.append(note("encoding", message))
        judge = Judge(options.decimal or ("," if layout.separator == ";" else "."))
        line_bytes = len(head) // (count_lines(head) + 1)
        return CsvFile(source, options, recode_from, layout, line_bytes, judge)

    def _first_block(self) -> RawBlock:
        rows = min(OPENING_ROWS, max(_OPENING_CELLS // self.layout.width, 50))
        for raw in self.raw_blocks(
            min(_OPENING_BYTES, (self.line_bytes + 2) * (rows + rows // 50))
        ):
            raw.check_text()
            return raw
        return RawBlock(self.name, self.layout, b"", self.layout.line, True)

    def opening(self) -> tuple[int, dict[str, Seen]]:
        raw = self._first_block()
        if raw.verdict is None and (raw.has_summary_word() or raw.has_odd_records()):
            self.judge, raw.verdict = self.judge.after_opening(read_page(raw), raw.last, self.pages)
        elif raw.verdict is None and raw.last:
            self.judge = replace(self.judge, verdict=Verdict())
        columns = read_cells(raw, range(len(self.titles)))
        return len(columns[0]), survey(columns, names_for(self.titles), self.options)

    def pages(self) -> Iterator[Page]:
        for raw in self.raw_blocks(max(BLOCK_BYTES, self.line_bytes * OPENING_ROWS // 50)):
            raw.check_text()
            yield read_page(raw)

    def blocks(self, converter: Converter, span: Span | None = None) -> Iterator[CsvBlock]:
        notices = [*self.source.notices, *self.layout.notices, *self._mixed_decimals(converter)]
        parser = Parser(converter, self.judge, notices)
        size = BLOCK_BYTES
        if len(self.titles) > 200:  # each block costs something for every column
            size = max(size, min(self.line_bytes * _WIDE_BLOCK_ROWS, _WIDE_BLOCK_BYTES))
        return (CsvBlock(raw, parser) for raw in self.raw_blocks(size, span))

    def stretches(self) -> list[Callable[[], Any]]:
        is_plain = not self.recode_from and self.options.rows is None
        return spans.plan_scans(self.source, self.layout) if is_plain else []

    def spans(self, scanned: Sequence[Any]) -> Sequence[Span | None]:
        return spans.join_stretches(scanned)

    def _mixed_decimals(self, converter: Converter) -> Iterator[Notice]:
        used = list(map(converter.column, converter.selection.parts[0].numbers))
        points, commas = ([c.name for c in used if c.decimal == mark] for mark in ".,")
        if points and commas:
            yield warning(
                "mixed-decimals",
                f"{self.source.name} has decimal commas in {listing(commas)} but decimal points in "
                f"{listing(points)}. Each column was read its own way. --decimal sets one for all.",
            )

    def raw_blocks(self, size: int, span: Span | None = None) -> Iterator[RawBlock]:
        """Gives the file's blocks, up to the last row that --rows allows."""
        left = self.options.rows
        for raw in self._cut(size, span):
            if left is not None and len(rows := np.flatnonzero(raw.is_candidate)) >= left:
                stop = raw.records.bounds[rows[left - 1] + 1]
                yield replace(raw, data=raw.data[:stop], last=True)
                return
            left = None if left is None else left - len(rows)
            yield raw

    def _rows_above(self, line: int) -> int | None:
        if not self.source.can_reread:
            return None
        blocks = self._cut(BLOCK_BYTES, None) if line > self.layout.line else iter(())
        rows = 0
        for raw in blocks:
            rows += int((raw.is_candidate & (raw.record_lines < line)).sum())
            if raw.line + raw.lines >= line:
                break
        return rows

    def _cut(self, size: int, span: Span | None) -> Iterator[RawBlock]:
        """Cuts the text into blocks.

        Each waits until the next is read, so that a short last one can join it.
        """
        span = span or Span(self.layout.offset, self.layout.line)
        name, separator = self.source.name, self.layout.separator
        held, line = b"", span.line
        block = partial(
            RawBlock, name, self.layout, rows_above=self._rows_above, verdict=self.judge.verdict
        )
        with opened_text(self.source, self.recode_from) as (stream, raw), read_errors(name):
            if can_seek := stream is raw and raw.seekable():
                raw.seek(span.start)
            else:
                stream.read(span.start)
            total = None if span.stop is None else span.stop - span.start
            try:
                for data in cut_blocks(stream, separator, max(size, 2), total, can_seek):
                    if held and len(data) >= size - 1 and _can_end_block(held, size):
                        full = block(held, line, False)
                        held, line = b"", line + full.lines
                        yield full
                    held += _without_boms(data)
                    progress.tell(f"Reading {name}", self._share_read(raw))
            except Overlong as overlong:
                cut = RawBlock(name, self.layout, held + overlong.args[0], line, False)
                raise DataError(
                    f"{cut.record_location(len(cut.records) - 1)}: {_TOO_LONG}"
                ) from None
        if held:
            yield block(
                held.rstrip(_END_MARK) if span.stop is None else held, line, span.stop is None
            )

    def _share_read(self, raw: BinaryIO) -> float | None:
        return raw.tell() / self.source.size if self.source.size else None


_TOO_LONG = (
    f"this record runs past the limit of {MAX_RECORD_BYTES >> 20} MB. "
    "Look there for a quote that is never closed, or for missing line ends."
)


def read_head(source: Source, options: ReadOptions) -> tuple[bytes, str, str | None]:
    """The first lines in UTF-8, the file's encoding, and that again if it must be recoded."""
    with opened_text(source, None) as (stream, _), read_errors(source.name):
        head, whole = _head(stream, options.skip_rows or 0)
    encoding = options.encoding or find_encoding(source.name, head, whole)
    is_utf8 = encoding == "utf-8"
    cr_ends = head.count(b"\r", 0, 1 << 20) > 2 * head.count(b"\n", 0, 1 << 20) + 1
    recode_from = ("utf-8" if cr_ends else None) if is_utf8 else encoding
    if recode_from:
        with opened_text(source, recode_from) as (stream, _), read_errors(source.name):
            head, whole = _head(stream, options.skip_rows or 0)
    if not whole:
        head = head[: head.rfind(b"\n") + 1]
    if not head and not whole:
        raise DataError(f"{source.name}, line 1: {_TOO_LONG}")
    check_text(head, source.name, 1)
    return head.rstrip(_END_MARK), encoding, recode_from


def _can_end_block(data: bytes, size: int) -> bool:
    """Whether a block ends in a row with a digit.

    A gap or a title must stay with the header after it.
    """
    last_line = data[data.rfind(b"\n", 0, -1) + 1 :]
    return len(data) > size + _TITLE_BYTES or bool(re.search(rb"\d", last_line))


def _without_boms(data: bytes) -> bytes:
    """Removes the byte-order marks that `cat a.csv b.csv` can leave at the start of a line."""
    if np.frombuffer(data, np.uint8).max(initial=0) < BOM_UTF8[0] or BOM_UTF8 not in data:
        return data
    return re.sub(rb"(?<![^\r\n])(?:%b)+" % BOM_UTF8, b"", data)


@contextmanager
def opened_text(source: Source, recode_from: str | None) -> Iterator[tuple[BinaryIO, BinaryIO]]:
    with source.open() as (stream, raw):
        yield as_utf8(stream, recode_from) if recode_from else stream, raw


def _head(stream: BinaryIO, skip_rows: int) -> tuple[bytes, bool]:
    """Enough of the opening to hold the sample and two lines, and whether that is all there is."""
    pieces = list(islice(iter(partial(stream.readline, MAX_RECORD_BYTES), b""), skip_rows))
    lines, size, step = 0, 0, 1 << 18
    while lines <= OPENING_ROWS and size < (_OPENING_BYTES if lines > 2 else MAX_RECORD_BYTES):
        pieces.append(piece := stream.read(step))
        if len(piece) < step:
            return b"".join(pieces), True
        lines, size = lines + count_lines(piece), size + step
    return b"".join(pieces), False
