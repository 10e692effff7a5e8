"""One CSV file: opened, surveyed, and cut into blocks."""

import re
from codecs import BOM_UTF8
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import BinaryIO

from linfit.data.columns import Column
from linfit.data.csv.layout import Layout, find_encoding, find_layout
from linfit.data.csv.parsing import CsvBlock, Parser
from linfit.data.csv.raw_block import RawBlock, check_text, opens_with_row
from linfit.data.csv.records import MAX_RECORD_BYTES, Overlong, count_lines, cut_blocks
from linfit.data.kinds import SAMPLE_BYTES, SAMPLE_ROWS
from linfit.data.rows import Converter, Selection
from linfit.data.source import Source, as_utf8, read_errors
from linfit.errors import DataError
from linfit.notices import Notice, listing, note, warning
from linfit.options import ReadOptions
from linfit.system import progress

BLOCK_BYTES = 2 << 20
_WIDE_BLOCK_ROWS, _WIDE_BLOCK_BYTES = 1000, 32 << 20


@dataclass(frozen=True)
class Span:
    """A stretch of a file's text that starts and stops at record boundaries."""

    start: int
    line: int
    stop: int | None = None  # None is the end of the file


@dataclass
class CsvFile:
    source: Source
    options: ReadOptions
    recode_from: str | None  # None if the bytes are UTF-8 with LF or CRLF line ends already
    layout: Layout
    line_bytes: int  # of a typical line
    columns: list[Column] = field(default_factory=list)

    @staticmethod
    def open(
        source: Source,
        options: ReadOptions,
        known: Collection[str] = (),
        like: Layout | None = None,
    ) -> "CsvFile":
        """Find the encoding and layout. A `known` column name marks the header.

        A file that begins just as the one laid out `like` this needs no second look.
        """
        with _text(source, None) as (stream, _), read_errors(source.name):
            head, whole = _head(stream, options.skip_rows or 0)
        encoding = options.encoding or find_encoding(source.name, head, whole)
        is_utf8 = encoding == "utf-8"
        cr_ends = head.count(b"\r", 0, 1 << 20) > 2 * head.count(b"\n", 0, 1 << 20) + 1
        recode_from = ("utf-8" if cr_ends else None) if is_utf8 else encoding
        if recode_from:
            with _text(source, recode_from) as (stream, _), read_errors(source.name):
                head, whole = _head(stream, options.skip_rows or 0)
        if not whole:
            head = head[: head.rfind(b"\n") + 1]
        if not head and not whole:
            raise DataError(f"{source.name}, line 1: {_TOO_LONG}")
        check_text(head, source.name, 1)
        if like and like.header and is_utf8 and head.startswith(like.preface):
            layout = like
        else:
            layout = find_layout(source.name, head, options, known)
        if not is_utf8 and not options.encoding:
            message = f"{source.name} was read as {encoding}. --encoding overrides this."
            layout.notices.append(note("encoding", message))
        return CsvFile(source, options, recode_from, layout, len(head) // (count_lines(head) + 1))

    def sample(self) -> RawBlock:
        """The opening rows."""
        size = min(SAMPLE_BYTES, (self.line_bytes + 2) * (SAMPLE_ROWS + 100))
        for raw in self.raw_blocks(size):
            if len(raw.records) <= SAMPLE_ROWS:
                return raw
            data = raw.data[: raw.records.bounds[SAMPLE_ROWS]]
            return replace(raw, data=data, last=False)
        return RawBlock(self.source.name, self.layout, b"", self.layout.line, True)

    def blocks(self, selection: Selection, span: Span | None = None) -> Iterator[CsvBlock]:
        converter = Converter(self.columns, selection, self.options.na)
        parser = Parser(converter, [*self.layout.notices, *self._mixed_decimals(selection)])
        size = BLOCK_BYTES
        if len(self.columns) > 200:  # each block costs something for every column
            size = max(size, min(self.line_bytes * _WIDE_BLOCK_ROWS, _WIDE_BLOCK_BYTES))
        return (CsvBlock(raw, parser) for raw in self.raw_blocks(size, span))

    def _mixed_decimals(self, selection: Selection) -> Iterator[Notice]:
        used = set(selection.numbers)
        points, commas = (
            [c.name for c in self.columns if c.decimal == mark and c.name in used] for mark in ".,"
        )
        if points and commas:
            yield warning(
                "mixed-decimals",
                f"{self.source.name} has decimal commas in {listing(commas)} but decimal points in "
                f"{listing(points)}. Each column was read its own way. --decimal sets one for all.",
            )

    def raw_blocks(self, size: int, span: Span | None = None) -> Iterator[RawBlock]:
        """Each is held back until the next one shows whether it has the file's last row."""
        span = span or Span(self.layout.offset, self.layout.line)
        name, separator = self.source.name, self.layout.separator
        held, line = b"", span.line
        with _text(self.source, self.recode_from) as (stream, raw), read_errors(name):
            if stream is raw and raw.seekable():
                raw.seek(span.start)
            else:
                stream.read(span.start)
            total = None if span.stop is None else span.stop - span.start
            try:
                for data in cut_blocks(stream, separator, max(size, 2), total):
                    is_short, data = len(data) < size - 1, _without_boms(data)
                    may_be_trailer = is_short or not opens_with_row(data, self.layout)
                    if held and (not may_be_trailer or len(held) > size + MAX_RECORD_BYTES):
                        block = RawBlock(name, self.layout, held, line, False)
                        held, line = b"", line + block.lines
                        yield block
                    held += data
                    progress.tell(f"Reading {name}", self._share_read(raw))
            except Overlong as overlong:
                cut = RawBlock(name, self.layout, held + overlong.args[0], line, False)
                raise DataError(
                    f"{cut.record_location(len(cut.records) - 1)}: {_TOO_LONG}"
                ) from None
        if held:
            yield RawBlock(name, self.layout, held, line, span.stop is None)

    def _share_read(self, raw: BinaryIO) -> float | None:
        return raw.tell() / self.source.size if self.source.size else None


_TOO_LONG = (
    f"this record runs past the limit of {MAX_RECORD_BYTES >> 20} MB. "
    "Look there for a quote that is never closed, or for missing line ends."
)


def _without_boms(data: bytes) -> bytes:
    """`cat a.csv b.csv` can leave a byte-order mark at the start of a line."""
    if b"\xef" not in data or BOM_UTF8 not in data:  # one byte is much the quicker to look for
        return data
    return re.sub(rb"(?<![^\r\n])(?:%b)+" % BOM_UTF8, b"", data)


@contextmanager
def _text(source: Source, recode_from: str | None) -> Iterator[tuple[BinaryIO, BinaryIO]]:
    with source.open() as (stream, raw):
        yield as_utf8(stream, recode_from) if recode_from else stream, raw


def _head(stream: BinaryIO, skip_rows: int) -> tuple[bytes, bool]:
    """Enough of the opening to hold the sample and two lines, and whether that is all there is."""
    pieces = list(islice(iter(partial(stream.readline, MAX_RECORD_BYTES), b""), skip_rows))
    lines, size, step = 0, 0, 1 << 18
    while lines <= SAMPLE_ROWS and size < (SAMPLE_BYTES if lines > 2 else MAX_RECORD_BYTES):
        pieces.append(piece := stream.read(step))
        if len(piece) < step:
            return b"".join(pieces), True
        lines, size = lines + count_lines(piece), size + step
    return b"".join(pieces), False
