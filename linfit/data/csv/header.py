"""Judges a file's opening lines under one separator: how well it fits, and which is the header."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from linfit.data.columns import clean_name
from linfit.data.csv.records import SPACES, Records, split_cells
from linfit.data.skipping.words import MISSING, is_value
from linfit.options import ReadOptions

_CELLS_SEEN = 40  # enough to judge by, however wide the file


@dataclass
class Row:
    index: int  # among the records
    text: str
    cells: list[str]

    @cached_property
    def values(self) -> set[int]:
        """The positions of numbers and dates."""
        return {j for j, cell in enumerate(self.cells[:_CELLS_SEEN]) if is_value(cell)}

    @cached_property
    def words(self) -> set[int]:
        """The positions of other text."""
        cells = enumerate(self.cells[:_CELLS_SEEN])
        return {j for j, cell in cells if cell.lower() not in MISSING} - self.values

    @cached_property
    def reach(self) -> int:
        """The number of cells up to the last that is filled."""
        return next((j for j in range(len(self.cells), 0, -1) if self.cells[j - 1]), 0)

    @property
    def is_remark(self) -> bool:
        """A comment, or an export detail such as `Printed:,2024-05-01`."""
        return bool(re.match(r"#\s|#.*, |#[^,;|\t]*$", self.text)) or self.cells[0].endswith(":")


def _first_table(rows: list[Row]) -> list[Row]:
    """Drops any second table, since it may be the longer and must not set the layout."""
    run = 0
    for position, (above, row) in enumerate(pairwise(rows), 1):
        if not row.values and len(row.words) and run >= 2:
            gap = row.index > above.index + 1 or row.reach == 1
            return rows[:position] if gap else rows
        is_data = len(row.values) > 1 and not row.is_remark and row.reach == above.reach
        run = run + 1 if is_data and (run or len(above.words) > 1) else 0
    return rows


class FirstLines:
    """A file's first lines, split at one candidate separator."""

    def __init__(self, opening: bytes, separator: str) -> None:
        self.separator = separator
        self.records = Records(opening, separator)
        texts = enumerate(self.records.text.to_pylist())
        self.rows = [
            Row(index, text, split_cells(text, separator))
            for index, text in texts
            if not self.records.blank[index]
        ]
        self.rows = _first_table(self.rows)
        table = [row for row in self.rows if not row.is_remark] or self.rows
        self.valued = [row for row in table if row.values]
        widths = Counter(len(row.cells) for row in reversed(self.valued or table))
        self.width = max(widths, key=lambda width: (widths[width], width), default=0)
        self.body = [row for row in self.valued or table if len(row.cells) == self.width]

    def merit(self) -> tuple[bool, bool, bool, int, int]:
        """Scores the separator.

        The right one splits the header too, and leaves the most text as whole values.
        """
        in_values = sum(len(row.cells[j].replace(" ", "")) for row in self.body for j in row.values)
        return (
            bool(self.valued),
            self._splits_header,
            not self._is_padding,
            in_values,
            len(self.body),
        )

    @property
    def is_clean(self) -> bool:
        """Whether the rows are alike, and no cell is a run of values still to be split."""
        cells = (cell.split() for row in self.body for cell in row.cells[:_CELLS_SEEN])
        has_runs = any(all(map(is_value, pair)) for parts in cells for pair in pairwise(parts))
        return len(self.body) == len(self.valued) and self._splits_header and not has_runs

    @property
    def _splits_header(self) -> bool:
        first = self.rows.index(self.body[0])
        return first == 0 or len(self.rows[first - 1].cells) > 1

    @property
    def _is_padding(self) -> bool:
        """Whether this is only the white space beside another separator, as in `1, 2`."""
        marked = (any(cell != cell.strip(",;|") for cell in row.cells) for row in self.body)
        return self.separator.isspace() and all(marked)

    @cached_property
    def _later(self) -> list[Row]:
        """The second half of the rows, which are surely data."""
        return self.body[len(self.body) // 2 :]

    @cached_property
    def _typed(self) -> set[int]:
        """The columns that hold numbers or dates."""
        votes = Counter(j for row in self._later for j in row.values)
        votes.subtract(j for row in self._later for j in row.words)
        return {j for j, lead in votes.items() if lead > 0}

    @cached_property
    def _above(self) -> list[Row]:
        """All that comes before the first full row of data."""
        usual = min(len(row.values | row.words) for row in self._later)
        full = (row for row in self._data if len(row.values | row.words) >= usual)
        first = next((row for row in full if not row.words & self._typed), self._later[0])
        return self.rows[: self.rows.index(first)]

    @cached_property
    def _data(self) -> list[Row]:
        return [row for row in self.rows if row.values & self._typed and not row.is_remark]

    def top(self, options: ReadOptions, known: Collection[str]) -> tuple[Row, bool]:
        """The table's first row, and whether it is a header."""
        header = self._header() or self._commented_header()
        if header and (bare := self._uncommented(header)):
            header = bare
        top = header or next(iter(self._data), self.body[0])
        top = top if options.skip_rows is None or top.index == self.rows[0].index else self.rows[0]
        if options.header is None:
            above = (row for row in self.rows if row.index <= top.index and not row.is_remark)
            named = [row for row in above if any(clean_name(cell) in known for cell in row.cells)]
            if named:
                best = max(named, key=lambda row: row.reach)
                return top if header and best.index == top.index else best, True
            return top, header is not None or self._names_years(top)
        if options.header and header is None and options.skip_rows is None:
            top = next((r for r in self.rows if len(r.cells) >= top.reach and not r.is_remark), top)
        return top, options.header

    def _header(self) -> Row | None:
        """Finds the row that has words above the columns that hold values further down."""
        if not self._typed:
            return next(row for row in self.rows if not row.is_remark or row is self.body[0])
        reach = max(row.reach for row in self._later)
        wide = (row for row in self._above if len(row.cells) >= reach)
        # With several, prefer the last paragraph, and there the first.
        header = max(
            filter(self._could_be_header, wide),
            key=lambda row: (len(row.words), row.index - self.rows.index(row), -row.index),
            default=None,
        )
        if header is None and self._above and self._is_misfit_header(self._above[-1]):
            return self._above[-1]
        return header

    def _commented_header(self) -> Row | None:
        above = self._above[-1] if self._typed and self._above else None
        return above if above and self._uncommented(above) else None

    def _uncommented(self, row: Row) -> Row | None:
        """The header behind `# `, as numpy writes it. `# of rooms` is a name."""
        text = re.sub(r"^#[ \t]+(?!of\b|[ \t,;|])", "", row.text)
        bare = Row(row.index, text, split_cells(text, self.separator))
        are_names = not bare.values and all(len(cell.split()) <= 3 for cell in bare.cells)
        is_cell = len(row.cells) == self.width and row.cells[0] == "#"
        fits = text != row.text and len(bare.cells) == self.width and not is_cell
        return bare if fits and are_names else None

    def units(self, header: Row, na: Collection[str]) -> list[Row]:
        """The rows right under the header that have words, and nothing else, over the values."""
        markers, found = {marker.lower() for marker in na}, []
        for row in (row for row in self.rows if row.index > header.index):
            words = {j for j in row.words if row.cells[j].lower() not in markers}
            # With one numeric column, a label beside a word could be a row with a bad value.
            is_sure = len(self._typed) > 1 or words <= self._typed
            has_attempts = any(
                re.match(r"[<>≤≥~]? *[-+]?[.,]?\d[^/]*$", row.cells[j]) for j in words & self._typed
            )
            if (
                has_attempts
                or row.values
                or not words & self._typed
                or not is_sure
                or row in self._later
            ):
                break
            found.append(row)
        return found

    def has_row_names(self, header: Row) -> bool:
        """Whether the table is as R writes it, with a name at the start of each row and none above
        those.
        """
        names = [row.cells[0] for row in self.body]
        # Between commas, bare numbers could as well be rows split at a decimal comma.
        are_names = self.separator != "," or all(
            row.text.startswith('"') or 0 in row.words for row in self.body
        )
        is_short = header.reach == len(header.cells) == self.width - 1 == self.body[0].reach - 1
        return is_short and are_names and len(set(names)) == len(names)

    def _names_years(self, first: Row) -> bool:
        """Whether a row has years over columns that hold none, as in `country,2020,2021`."""

        def years(row: Row) -> list[bool]:
            cells = (cell for j, cell in enumerate(row.cells) if j in self._typed)
            return [bool(re.fullmatch("(19|20)[0-9][0-9]", cell)) for cell in cells]

        below = [found for row in self.body if row is not first for found in years(row)]
        return len(years(first)) > 1 and all(years(first)) and len(below) > 2 and not any(below)

    def _could_be_header(self, row: Row) -> bool:
        lone_title = self.width > 2 and len(row.words | row.values) == 1
        detail = row.is_remark and (row.values or row.text.startswith("#"))
        return bool(row.words & self._typed) and not lone_title and not detail

    def _is_misfit_header(self, row: Row) -> bool:
        """Whether a row is a header of the wrong width, which must be an error and not be skipped
        as a title.
        """
        if row.index != self.rows[len(self._above)].index - 1 or row.values or row.reach < 2:
            return False
        if row.is_remark:  # as in `# of rooms,price`
            return (
                len(row.cells) == self.width and ", " not in row.text and self.separator != SPACES
            )
        return self.separator != SPACES or abs(row.reach - self.width) == 1
