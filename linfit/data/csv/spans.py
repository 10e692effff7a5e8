"""Splits a large file at true record boundaries, without any one machine reading all of it.

Each stretch of lines is scanned on its own, for both states that it could start in: inside a quoted
cell or outside. Chaining the outcomes from the top of the file then shows which cuts are safe.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import BinaryIO

from linfit.data.csv.file import CsvFile, Span
from linfit.data.csv.records import MAX_RECORD_BYTES, count_lines, ends_in_quote
from linfit.data.source import read_errors

STRETCH_BYTES = 64 << 20


@dataclass(frozen=True)
class Stretch:
    start: int
    lines: int
    ends_in_quote: tuple[bool, bool]  # if it starts outside a quoted cell, and if inside
    first_line: int  # of the file's rows


def plan_stretches(file: CsvFile) -> list[tuple[int, int]]:
    """Byte ranges to scan; none if the file can only be read from its start, or is small."""
    with file.source.open() as (stream, raw):
        if stream is not raw or file.recode_from or not file.source.size:
            return []
    start, size = file.layout.offset, file.source.size - file.layout.offset
    count = -(-size // STRETCH_BYTES)
    cuts = [start + size * index // max(count, 1) for index in range(count + 1)]
    return list(pairwise(cuts)) if count > 1 else []


def scan_stretch(file: CsvFile, start: int, stop: int) -> Stretch:
    """Scan the lines that begin within a byte range."""
    with file.source.open() as (stream, _), read_errors(file.source.name):
        stop = _next_line(stream, stop)
        start = _next_line(stream, start) if start > file.layout.offset else stream.seek(start)
        data = stream.read(max(stop - start, 0))
    outside, inside = (ends_in_quote(data, file.layout.separator, state) for state in (False, True))
    return Stretch(start, count_lines(data), (outside, inside), file.layout.line)


def _next_line(stream: BinaryIO, position: int) -> int:
    stream.seek(position - 1)
    stream.readline(2 * MAX_RECORD_BYTES)
    return stream.tell()


def join_stretches(stretches: Sequence[Stretch]) -> list[Span | None]:
    """Spans that cover the file, cut only outside quotes. None is the whole file."""
    if not stretches:
        return [None]
    starts: list[tuple[int, int]] = []
    line, inside = stretches[0].first_line, False
    for stretch in stretches:
        if not inside and (stretch.lines or not starts):
            starts.append((stretch.start, line))
        line, inside = line + stretch.lines, stretch.ends_in_quote[inside]
    stops = [*(start for start, _ in starts[1:]), None]
    return [Span(start, line, stop) for (start, line), stop in zip(starts, stops)]
