"""The quickest way through the commonest block: a full grid with no quotes, wanted as numbers.

A CSV parser copies every cell before converting it, and pays again for every column. Here the block
itself becomes one Arrow string array, in which the separators are nulls, and is converted at once.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from linfit.arrays import Floats


def read_grid(
    data: bytes, separator: str, shape: tuple[int, int], columns: Sequence[int]
) -> Floats | None:
    """The columns as a (columns, rows) array, or None if the block is not such a grid.

    `shape` is the number of line feeds in the data, and of cells in a row.
    """
    if b'"' in data or b"\r" in data or not data.endswith(b"\n"):
        return None
    (rows, width), codes = shape, np.frombuffer(data, np.uint8)
    is_end = codes == ord(separator)
    is_end |= codes == ord("\n")
    ends = np.flatnonzero(is_end)
    if len(ends) != rows * width or (codes[ends[width - 1 :: width]] != ord("\n")).any():
        return None
    offsets = np.empty(2 * len(ends) + 1, np.int32)
    offsets[0], offsets[1::2] = 0, ends
    np.add(offsets[1::2], 1, out=offsets[2::2])
    places = 2 * np.array(columns)
    wanted = np.zeros((4, 2 * width), bool)  # four rows make a whole number of bytes
    wanted[:, places] = True
    validity = np.packbits(wanted, bitorder="little").tobytes() * (rows // 4 + 1)
    cells = pa.StringArray.from_buffers(
        2 * len(ends), *map(pa.py_buffer, (offsets, data, validity))
    )
    try:
        converted = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    values = np.frombuffer(converted.buffers()[1], float, len(cells)).reshape(rows, -1)
    return np.ascontiguousarray(values.T[places])
