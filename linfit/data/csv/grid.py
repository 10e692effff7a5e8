"""The quickest way through the commonest block: a full grid of cells with no quotes.

A CSV parser copies every cell before converting it, and pays again for every column. Here the block
itself becomes one Arrow string array, with the separators as its odd entries. On 2,000 columns that
saves a tenth of the whole fit.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from linfit.arrays import Floats, Ints, Texts


@dataclass(frozen=True)
class Grid:
    data: bytes
    offsets: Ints  # of each cell and each separator in turn
    rows: int
    width: int

    @staticmethod
    def of(data: bytes, separator: str, rows: int, width: int) -> Grid | None:
        """The grid, if the data is one. `rows` is its count of line feeds."""
        if b'"' in data or b"\r" in data or not data.endswith(b"\n"):
            return None
        codes = np.frombuffer(data, np.uint8)
        is_end = codes == ord(separator)
        is_end |= codes == ord("\n")
        ends = np.flatnonzero(is_end)
        if len(ends) != rows * width or (codes[ends[width - 1 :: width]] != ord("\n")).any():
            return None
        offsets = np.empty(2 * len(ends) + 1, np.int32)
        offsets[0], offsets[1::2] = 0, ends
        np.add(offsets[1::2], 1, out=offsets[2::2])
        return Grid(data, offsets, rows, width)

    def _entries(self, *validity: bytes) -> Texts:
        buffers = map(pa.py_buffer, (self.offsets, self.data, *validity))
        return pa.StringArray.from_buffers(len(self.offsets) - 1, *buffers)

    def cells(self, column: int) -> Texts:
        return self._entries().take(2 * (column + self.width * np.arange(self.rows)))

    def numbers(self, columns: Sequence[int]) -> Floats:
        """A (columns, rows) array, converted in one call with all other entries marked null."""
        places = 2 * np.array(columns)
        wanted = np.zeros((4, 2 * self.width), bool)  # four rows make a whole number of bytes
        wanted[:, places] = True
        validity = np.packbits(wanted, bitorder="little").tobytes() * (self.rows // 4 + 1)
        converted = self._entries(validity).cast(pa.float64())
        values = np.frombuffer(converted.buffers()[1], float, len(converted))
        return np.ascontiguousarray(values.reshape(self.rows, -1).T[places])
