"""Where a table ends, if remarks or working stand under it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile

from linfit.data.skipping import words
from linfit.data.skipping.page import Page, Types

ENDING_ROWS = 200  # the most that can stand under a table. More than that are taken for its rows
_MOST_STATISTICS = 10  # rows such as the SD and the extremes, which may follow the means


@dataclass(frozen=True)
class LastRow:
    """One of a table's last rows, by the kinds of its cells."""

    position: int
    is_apart: bool  # a break stands above it
    is_readable: bool  # it has the table's cells, and no other text where the table has numbers
    is_own: bool  # and it has most of those numbers
    is_remark: bool  # wherever it stands
    is_foreign: bool  # it has a label of another kind than the table's rows have
    is_header: bool

    @staticmethod
    def of(page: Page, row: int, types: Types) -> LastRow:
        cells, fits = page.cells(row), bool(page.fits[row])
        typed = [cells[j] for j in (*types.marks, *types.dated)]
        values = sum(map(words.is_value, typed))
        strays = [c for c in typed if not (words.is_value(c) or c.lower() in words.MISSING)]
        column, label = next(((j, cell) for j, cell in enumerate(cells) if cell), (0, ""))
        is_readable, is_lone = fits and not strays, row in page.lone_wordings
        is_worded = words.is_wording(label) and not is_readable
        has_values = any(map(words.is_value, cells))
        is_prose = not has_values and (not fits or words.is_label(label))
        is_remark = is_lone or (is_worded and (words.is_marked(label) or is_prose))
        is_explained = not values and all(map(words.is_wording, strays))
        return LastRow(
            position=int(page.positions[row]),
            is_apart=bool(page.breaks[row]),
            is_readable=is_readable,
            is_own=is_readable and 2 * values > len(typed),
            is_remark=is_remark and (bool(typed) or not fits),
            is_foreign=is_worded and (column in types or not fits or is_explained),
            is_header=is_worded and not (has_values or is_lone or words.is_marked(label)),
        )


def may_close_table(cells: Sequence[str], fits: bool) -> bool:
    """A quick test of a table's very last row: whether it could be a remark or a summary."""
    filled = list(filter(None, cells))
    if not filled or not words.is_wording(filled[0]):
        return False
    return not fits or len(filled) == 1 or words.is_marked(filled[0]) or words.is_label(filled[0])


def find_end(rows: Sequence[LastRow], summaries: Collection[int], above: int) -> int:
    """How many of the last rows belong to the table.

    `summaries` are the positions of rows that hold sums or means. `above` counts the rows that
    come before these.
    """
    end = len(rows)
    while end and rows[end - 1].is_remark:
        end -= 1
    if not end and not above:
        return len(rows)
    for at, row in enumerate(rows[:end]):
        if not row.is_apart or not (at or above):
            continue
        if row.is_header and at + 1 < end and not rows[at + 1].is_header:
            break  # a second table, which is an error of its own
        rest = list(takewhile(lambda later: not later.is_header, rows[at + 1 : end]))
        if row.position in summaries:
            if not goes_on_after_sums(rest, summaries, above + at):
                return at
        elif row.is_foreign and not row.is_remark and 2 * sum(r.is_own for r in rest) <= len(rest):
            return at
    return end


def goes_on_after_sums(rest: Sequence[LastRow], summaries: Collection[int], above: int) -> bool:
    """Whether the rows under some sums are one more group, and not statistics or working."""
    rest = list(
        takewhile(
            lambda row: not row.is_foreign or row.is_remark or row.position in summaries, rest
        )
    )
    own = [at for at, row in enumerate(rest) if row.is_own and row.position not in summaries]
    if not own:
        return False
    is_summed = any(row.position in summaries for row in rest[own[-1] :]) and len(own) > 1
    is_apart = any(row.is_apart for row in rest[: own[0] + 1])
    return is_summed or len(own) > _MOST_STATISTICS or (is_apart and len(own) >= max(above / 2, 2))
