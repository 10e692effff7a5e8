"""Splits a large file at true record boundaries, without any one machine reading all of it.

Each stretch of lines is scanned on its own, for both states that it could start in: inside a quoted
cell or outside. Chaining the outcomes from the top of the file then shows which cuts are safe.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import BinaryIO

from linfit.data.csv.layout import Layout
from linfit.data.csv.records import MAX_RECORD_BYTES, count_lines, ends_in_quote
from linfit.data.source import Source, read_errors

STRETCH_BYTES = 64 << 20


@dataclass(frozen=True)
class Span:
    """A part of a file's text that starts and stops at record boundaries."""

    start: int
    line: int
    stop: int | None = None  # None is the end of the file


@dataclass(frozen=True)
class Stretch:
    start: int
    lines: int
    ends_in_quote: tuple[bool, bool]  # if it starts outside a quoted cell, and if inside
    first_line: int  # of the file's rows


def plan_scans(source: Source, layout: Layout) -> list[Callable[[], Stretch]]:
    """Plans a scan for each stretch of a file.

    There are none if it is small, or can only be read from its start.
    """
    with source.open() as (stream, raw):
        if stream is not raw or not source.size:
            return []
    start, size = layout.offset, source.size - layout.offset
    count = -(-size // STRETCH_BYTES)
    cuts = [start + size * index // max(count, 1) for index in range(count + 1)]
    return [partial(_scan, source, layout, *ends) for ends in pairwise(cuts)] if count > 1 else []


def _scan(source: Source, layout: Layout, start: int, stop: int) -> Stretch:
    """Scan the lines that begin within a byte range."""
    with source.open() as (stream, _), read_errors(source.name):
        stop = _next_line(stream, stop)
        start = _next_line(stream, start) if start > layout.offset else stream.seek(start)
        data = stream.read(max(stop - start, 0))
    outside, inside = (ends_in_quote(data, layout.separator, state) for state in (False, True))
    return Stretch(start, count_lines(data), (outside, inside), layout.line)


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
