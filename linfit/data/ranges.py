"""Rectangles of cells, named as spreadsheets name them."""

import re
from dataclasses import dataclass

from linfit.options import RANGE

_NO_END = 1 << 62


def column_number(letters: str) -> int:
    """Numbers a column from 0, so that A is 0 and AA is 26."""
    return sum((ord(c) - ord("@")) * 26**k for k, c in enumerate(letters.upper()[::-1])) - 1


def cell_name(row: int, column: int) -> str:
    letters, column = "", column + 1
    while column:
        column, last = divmod(column - 1, 26)
        letters = chr(ord("A") + last) + letters
    return f"{letters}{row + 1}"


@dataclass(frozen=True)
class Range:
    rows: range  # from 0
    columns: range

    @staticmethod
    def parse(text: str) -> Range:
        """Reads a range such as `B2:E40`.

        A row that is left out, as in `B2:E`, is the first or the last.
        """
        found = re.fullmatch(RANGE, text)
        assert found, "the options have checked it"
        left, right = sorted([column_number(found[1]), column_number(found[3])])
        top, bottom = sorted([int(found[2] or 1), int(found[4] or _NO_END)])
        return Range(range(top - 1, bottom), range(left, right + 1))

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.rows.start, self.rows.stop), slice(self.columns.start, self.columns.stop)

    def __str__(self) -> str:
        first = cell_name(self.rows[0], self.columns[0])
        return f"{first}:{cell_name(self.rows[-1], self.columns[-1])}".removesuffix(f":{first}")
