"""Which rows are left out and why, and the notices that say so."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from linfit.arrays import Ints, Mask
from linfit.notices import Counted, counted, note, warning


class Reason(IntEnum):
    DATA = 0
    DOUBTFUL = 1  # read as data, with a warning. The reasons after this one leave a row out
    HEADING = 2
    REMARK = 3
    SUMMARY = 4
    LAST_TOTAL = 5
    WORKING = 6


_NOTICES = {
    Reason.DOUBTFUL: warning(
        "total-row",
        "Read {} labelled like a total as data, since the rows above do not add up to it. If it "
        "is a total, delete it.",
    ),
    Reason.HEADING: note("rows-skipped", "Skipped {} of headings inside the table."),
    Reason.REMARK: note("rows-skipped", "Skipped {} of remarks under the table."),
    Reason.SUMMARY: warning(
        "total-row", "Left out {} of subtotals or means, which the other rows bear out."
    ),
    Reason.LAST_TOTAL: warning(
        "total-row", "Left out {} of totals at the end of the table. If data, change the label."
    ),
    Reason.WORKING: warning(
        "total-row",
        "Left out {} of numbers under the end of the table. If data, remove the gap above them.",
    ),
}


@dataclass(frozen=True)
class Verdict:
    positions: Ints = field(default_factory=lambda: np.zeros(0, int))  # rising
    reasons: Ints = field(default_factory=lambda: np.zeros(0, int))
    is_sure: bool = True  # False if rows that were not seen could change it

    @staticmethod
    def of(reasons: Mapping[int, Reason], is_sure: bool) -> Verdict:
        positions = sorted(reasons)
        codes = [reasons[position] for position in positions]
        return Verdict(np.array(positions, int), np.array(codes, int), is_sure)

    def touches(self, first: int, last: int) -> bool:
        """Whether it has a reason for any position from the first to the last."""
        low, high = self.positions.searchsorted([first, last + 1])
        return bool(low < high)

    def at(self, positions: Ints) -> Ints:
        if not len(self.positions):
            return np.zeros(len(positions), int)
        found = np.minimum(self.positions.searchsorted(positions), len(self.positions) - 1)
        return np.where(self.positions[found] == positions, self.reasons[found], Reason.DATA)


def is_kept(reasons: Ints) -> Mask:
    return reasons <= Reason.DOUBTFUL


def notices_for(reasons: Ints, quote: Callable[[int], str]) -> Iterator[Counted]:
    """`quote` gives the place and the text of a row, by its index among the reasons."""
    for reason, notice in _NOTICES.items():
        if len(rows := np.flatnonzero(reasons == reason)):
            yield counted(notice, len(rows), quote(int(rows[0])), reason > Reason.DOUBTFUL)
