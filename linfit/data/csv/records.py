"""Finds where records end, which depends on which quotes open a cell."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.arrays import Ints, Mask, Texts
from linfit.data.texts import matches

MAX_RECORD_BYTES = 16 << 20
SPACES = " "  # as a separator, any run of spaces and tabs
UNCLOSED_QUOTE = (
    'a quote opens a cell and is not properly closed. Close it, or write it twice ("") inside a '
    "quoted cell."
)
_TAB, _LF, _CR, _SPACE, _QUOTE = b'\t\n\r "'


class Overlong(Exception):
    """A record passes the limit. The argument is its block so far."""


def count_lines(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == _LF))


def is_quoted(data: bytes, separator: str, positions: Ints) -> Mask:
    """Which of the positions lie inside a quoted cell.

    Only runs of an odd number of quotes matter. One that follows a separator opens a cell or
    closes it. Any other leaves us outside: it closed a cell, or it is a literal, as in `5" pipe`.
    """
    if b'"' not in data:
        return np.zeros(len(positions), bool)
    codes = np.frombuffer(b"\n" + data, np.uint8)
    quotes = np.flatnonzero(codes == _QUOTE)
    firsts = np.flatnonzero(np.diff(quotes, prepend=-1) > 1)
    runs = quotes[firsts[np.diff(firsts, append=len(quotes)) % 2 == 1]]
    before = codes[runs - 1]
    if separator != SPACES and (before == _SPACE).any():
        solid = np.flatnonzero(codes != _SPACE)
        before = codes[solid[np.searchsorted(solid, runs) - 1]]
    toggles = np.isin(before, [_LF, _CR, ord(separator), _TAB if separator == SPACES else _LF])
    toggled = np.cumsum(toggles)
    inside = (toggled - np.maximum.accumulate(np.where(toggles, 0, toggled))) % 2 == 1
    after_run: Mask = np.append(False, inside)
    return after_run[np.searchsorted(runs - 1, positions)]


def ends_in_quote(data: bytes, separator: str, starts_in_quote: bool = False) -> bool:
    """Whether whole lines of data end inside a quoted cell."""

    def outcome(lines: bytes, inside: bool) -> bool:
        lines = b'"\n' + lines if inside else lines
        return bool(is_quoted(lines, separator, np.array([len(lines)]))[0])

    if b'"' not in data:
        return starts_in_quote
    # The last few quoted lines nearly always settle it, whatever came before them.
    last = data.rfind(b'"')
    tail = data[data.rfind(b"\n", 0, max(last - 2000, 0)) + 1 : last + 1]
    if (settled := outcome(tail, False)) == outcome(tail, True):
        return settled
    return outcome(data, starts_in_quote)


def cut_blocks(
    stream: BinaryIO, separator: str, size: int, total: int | None, can_seek: bool = False
) -> Iterator[bytes]:
    """Runs of whole records of about `size` bytes, up to `total` bytes or the stream's end."""
    left = float("inf") if total is None else total
    while left > 0:
        bulk = int(min(size, left)) - 1
        if can_seek:  # find the line's end first, and there is nothing to join
            start = stream.seek(bulk, os.SEEK_CUR) - bulk
            excess = len(stream.readline(MAX_RECORD_BYTES))
            stream.seek(start)
            data = stream.read(bulk + excess)
        else:
            data = stream.read(bulk) + (ending := stream.readline(MAX_RECORD_BYTES))
            excess = len(ending)
        pieces = [data]
        if not data:
            return
        inside = ends_in_quote(data, separator)
        while inside and excess < MAX_RECORD_BYTES and (line := stream.readline(MAX_RECORD_BYTES)):
            pieces.append(line)
            excess += len(line)
            inside = b'"' not in line.replace(b'""', b"") or ends_in_quote(line, separator, True)
        data = b"".join(pieces)
        if excess >= MAX_RECORD_BYTES:
            raise Overlong(data)
        left -= len(data)
        yield data


def squeeze(data: bytes) -> bytes:
    """Space-aligned records, with exactly one space between cells."""
    codes = np.frombuffer(b"\n" + data + b"\n", np.uint8).copy()
    gap = (codes == _SPACE) | (codes == _TAB)
    if b'"' in data:
        gap[gap] = ~is_quoted(data, SPACES, np.flatnonzero(gap) - 1)
    codes[gap] = _SPACE
    keep = ~(gap & np.roll(gap, 1))
    codes, gap = codes[keep], gap[keep]
    line_end = (codes == _LF) | (codes == _CR)
    return bytes(codes[~(gap & (np.roll(line_end, 1) | np.roll(line_end, -1)))][1:-1])


def split_cells(record: str, separator: str) -> list[str]:
    """The trimmed cells of one record."""
    if separator == SPACES:
        found = re.findall(r'(?=[^ \t])(?:"((?:[^"]|"")*+)"?)?([^ \t]*)', record)
    elif '"' in record:
        mark = re.escape(separator)
        found = re.findall(rf'{mark} *(?:"((?:[^"]|"")*+)"?)?([^{mark}]*)', separator + record)
    else:
        return [cell.strip() for cell in record.split(separator)]
    return [(quoted.replace('""', '"') + plain).strip() for quoted, plain in found]


class Records:
    """The records in a run of UTF-8 that starts at a record's start."""

    def __init__(self, data: bytes, separator: str) -> None:
        self.data, self.separator = data, separator
        codes = np.frombuffer(data, np.uint8)
        breaks = codes == _LF
        if b"\r" in data:
            breaks |= (codes == _CR) & ~np.append(breaks[1:], False)
        ends = np.flatnonzero(breaks)
        ends = ends[~is_quoted(data, separator, ends)] + 1
        unended = [len(data)] if len(data) > (ends[-1] if len(ends) else 0) else []
        self.bounds = np.concatenate([[0], ends, unended], dtype=np.int32, casting="unsafe")

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def lines_before(self, record: int) -> int:
        return self.data.count(b"\n", 0, self.bounds[record])

    @cached_property
    def text(self) -> Texts:
        """Each record without its line end."""
        buffers = pa.py_buffer(self.bounds), pa.py_buffer(self.data)
        return pc.ascii_rtrim(pa.StringArray.from_buffers(len(self), *buffers), "\r\n")

    @cached_property
    def blank(self) -> Mask:
        """Records with nothing in any cell."""
        return matches(self.text, rf'^(?:[\s\x1a\x{{a0}}{re.escape(self.separator)}]|"")*$')

    def cell_counts(self) -> Ints:
        marks = np.flatnonzero(np.frombuffer(self.data, np.uint8) == ord(self.separator))
        marks = marks[~is_quoted(self.data, self.separator, marks)]
        return np.diff(np.searchsorted(marks, self.bounds)) + 1

    def badly_quoted(self) -> Mask:
        """Records in which a quote runs over a line end without closing as a cell should."""
        gap = r"[ \t]" if self.separator == SPACES else re.escape(self.separator)
        plain = rf'[^" {gap.strip("[]")}\r\n][^{gap.strip("[]")}\r\n]*'
        cell = rf' *(?:"(?:[^"]|"")*" *|{plain})?'
        suspect = matches(self.text, r"[\r\n]")
        suspect[-1:] |= ends_in_quote(self.data, self.separator)
        suspect[suspect] = ~matches(self.text.filter(suspect), rf"^{cell}(?:{gap}{cell})*$")
        return suspect
