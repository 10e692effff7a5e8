"""Judges the rows of one input, by the same rules in every format.

The opening rows are judged first. If they are the whole input, or hold anything to leave out, the
verdict is made for all the rows at once. Otherwise each later block is judged alone, and only if it
shows a sign of such rows. A block's verdict that depends on other blocks is marked as not sure, and
the whole input is then judged and read again.
"""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from math import inf

import numpy as np
import pyarrow.compute as pc

from linfit.arrays import Floats, Texts
from linfit.data.skipping import words
from linfit.data.skipping.ending import ENDING_ROWS, LastRow, find_end, goes_on_after_sums
from linfit.data.skipping.page import Page, Types
from linfit.data.skipping.summaries import Summaries
from linfit.data.skipping.verdict import Reason, Verdict, is_kept


@dataclass(frozen=True)
class Judge:
    decimal: str = "."  # for a column whose values could be read with either mark
    keeps_places: bool = False  # for predicting: a row that can be read is nearly always kept
    ordinary: frozenset[str] = frozenset()  # labels such as Average that are levels here
    verdict: Verdict | None = None  # on the whole input, once that is known

    def after_opening(
        self, opening: Page, is_whole: bool, pages: Callable[[], Iterable[Page]]
    ) -> tuple[Judge, Verdict]:
        """The judge for the rest of the input, and a verdict that covers the opening."""
        verdict, ordinary = self._judge([opening], True, is_whole)
        if is_whole:
            return replace(self, verdict=verdict), verdict
        if self.keeps_places or is_kept(verdict.reasons).all():
            return replace(self, ordinary=ordinary), verdict
        whole = self.of_whole(pages())
        return whole, whole.verdict or verdict

    def of_whole(self, pages: Iterable[Page]) -> Judge:
        return replace(self, verdict=self._judge(pages, True, True)[0])

    def of_block(self, page: Page, is_first: bool, is_last: bool) -> Verdict:
        return self._judge([page], is_first, is_last)[0]

    def suspects(self, texts: Sequence[Texts], values: Floats) -> bool:
        """Whether a block's text cells label any row that could be a summary.

        `values` are some of its numbers. They clear a name such as `Total Recall` that lies within
        the range of the rows with no such label.
        """
        for cells in texts:
            if not (is_nominated := words.nominate(cells)).any():
                continue
            labels = set(pc.utf8_trim_whitespace(cells.filter(is_nominated).unique()).to_pylist())
            if not (labels := labels - self.ordinary):
                continue
            if not values.size or not all(map(words.could_be_a_name, labels)):
                return True
            largest = np.fmax.reduce(np.abs(values[:, ~is_nominated]), axis=1, initial=0)
            if (largest < np.abs(values[:, is_nominated]).T).any():
                return True
        return False

    def _judge(
        self, pages: Iterable[Page], is_first: bool, is_last: bool
    ) -> tuple[Verdict, frozenset[str]]:
        """The verdict on a run of pages, and the labels that have proved to be levels."""
        summaries, rows, reasons = None, 0, dict[int, Reason]()
        ending: deque[tuple[Page, int]] = deque(maxlen=ENDING_ROWS)
        for page in filter(len, pages):
            summaries = summaries or Summaries(Types.of(page, self.decimal), self.ordinary)
            summaries.add(page)
            for row, column in page.lone_wordings.items():
                if column in summaries.types or not page.fits[row]:
                    reasons[int(page.positions[row])] = Reason.HEADING
            ending.extend((page, row) for row in range(len(page))[-ENDING_ROWS:] if is_last)
            rows += len(page)
        if summaries is None:
            return Verdict(), self.ordinary
        summaries.finish()
        last_rows = [LastRow.of(page, row, summaries.types) for page, row in ending]
        summed, above = summaries.borne_out() | summaries.unlabelled, rows - len(last_rows)
        under = last_rows[find_end(last_rows, summed, above) :]
        reasons |= {
            row.position: Reason.WORKING if row.is_own else Reason.REMARK
            for row in under
            if not (self.keeps_places and row.is_readable)
        }
        if not self.keeps_places:
            unlabelled = (row.position for row in last_rows if row.position in summaries.unlabelled)
            reasons |= dict.fromkeys(unlabelled, Reason.SUMMARY)
        is_whole, end = is_first and is_last, under[0].position if under else inf
        for position, reason in summaries.reasons(end, self.keeps_places, is_whole):
            if reason != Reason.DOUBTFUL or position < end:
                reasons[position] = reason
        is_open = not {Reason.DOUBTFUL, Reason.SUMMARY}.isdisjoint(reasons.values())
        # Means with no label can be recognised only from the top of the table.
        is_open |= any(
            row.is_apart
            and row.is_own
            and not goes_on_after_sums(last_rows[at + 1 :], summed, rows)
            for at, row in enumerate(last_rows)
            if row.position < end
        )
        return Verdict.of(reasons, is_whole or not is_open), frozenset(summaries.recurring())
