"""Totals, subtotals and means. A label nominates a row, and its values decide."""

from collections import Counter, deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from math import inf

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.arrays import Floats, Ints
from linfit.data.skipping import words
from linfit.data.skipping.arithmetic import Above, Match, last_place
from linfit.data.skipping.ending import ENDING_ROWS
from linfit.data.skipping.page import Page, Types
from linfit.data.skipping.verdict import Reason

_SUMMARIES_SPANNED = 200  # how many earlier summaries a sum may reach back over, short of the top
_BREAKS_SPANNED = 3  # a group may have a gap and a heading above it, and a gap above its total
_LONGEST_RUN = 20  # summaries and statistics that can stand together
_CLEARLY_DATA = 100  # rows of one label that summarise nothing, after which no more are tried


@dataclass
class _Nominee:
    position: int
    label: str
    is_misplaced: bool  # its label stands in a column of numbers or dates
    match: Match = Match.NONE
    is_far: bool = False
    is_unsummed: bool = False  # a statistic that a summary beside it leaves out

    @property
    def is_statistic(self) -> bool:
        return not any(words.claim_of(self.label))


@dataclass
class _Run:
    """Nominees that follow one another."""

    start: Floats  # the tally above the first
    nominees: list[_Nominee] = field(default_factory=list)
    resumes_at: float = inf  # where the data goes on, unless a break or the end comes first


class Summaries:
    """Takes a table's pages in order. A tally is a (2, columns) array of sums and counts."""

    def __init__(self, types: Types, ordinary: Collection[str]) -> None:
        self.types, self.ordinary = types, set(ordinary)  # labels that are known to be data
        self.unlabelled: set[int] = set()  # positions of sums or means that follow a break
        width = len(types.marks)
        self._tally = self._after_label = np.zeros((2, width))
        self._low, self._high, self._unit = np.full((3, width), [[np.nan], [np.nan], [1.0]])
        self._breaks: deque[Floats] = deque(maxlen=_BREAKS_SPANNED)
        self._summed: deque[Floats] = deque(maxlen=_SUMMARIES_SPANNED)
        self._runs: list[_Run] = []
        self._run: _Run | None = None
        self._hits, self._misses = Counter[str](), Counter[str]()
        self._latest: dict[str, Floats] = {}  # the last row of each label
        self._first: tuple[_Nominee, Floats] | None = None  # a nominee above all the data
        self._ends_in_break = False

    def add(self, page: Page) -> None:
        values = self.types.values(page)
        rows = np.flatnonzero(np.isfinite(values).any(axis=0))
        breaks_so_far = np.append(0, np.cumsum(page.breaks) + self._ends_in_break)
        is_apart = np.diff(breaks_so_far[np.concatenate([[0], rows + 1, [-1]])]) > 0
        self._ends_in_break, values = bool(is_apart[-1]), values[:, rows]
        label_columns = self._label_columns(page)[rows]
        is_nominated = label_columns >= 0
        data = np.where(is_nominated, np.nan, values)
        self._unit = np.minimum(self._unit, last_place(data[:, :100]).min(axis=1, initial=1))
        tallies = np.stack([np.nan_to_num(data), np.isfinite(data)]).cumsum(axis=2)
        tallies = np.concatenate([np.zeros_like(self._tally)[..., None], tallies], axis=2)
        # Each row at which something happens, and the data between them in one step.
        is_event = (
            is_nominated | is_apart[:-1] | np.append(self._run is not None, is_nominated)[:-1]
        )
        done = 0
        for at in np.flatnonzero(is_event).tolist():
            self._take(tallies[..., at] - tallies[..., done], data[:, done:at])
            done, row, column = at, int(rows[at]), int(label_columns[at])
            position = int(page.positions[row])
            label = page.columns[column][row].as_py() if column >= 0 else None
            if label and label not in self.ordinary:
                self._judge(_Nominee(position, label, column in self.types), values[:, at])
            else:
                self._end_run(inf if is_apart[at] else position)
                self._take_row(values[:, at] if label else np.full(len(values), np.nan))
                may_end = is_apart[at] and row >= len(page) - ENDING_ROWS
                if may_end and self._above(self._tally).match(values[:, at], None):
                    self.unlabelled.add(position)
            if is_apart[at] and not label:
                self._breaks.appendleft(self._tally)
        self._take(tallies[..., -1] - tallies[..., done], data[:, done:])

    def _label_columns(self, page: Page) -> Ints:
        """Where each row has a label, or -1. The label of a summary goes before a statistic's."""
        found, known = np.full(len(page), -1), pa.array(self.ordinary, pa.string())
        first = [j for j in range(len(page.columns)) if j not in self.types][:2]
        searches = [(j, words.name_statistics) for j in {0, *first}]
        for j, search in [*searches, *((j, words.nominate) for j in range(len(page.columns)))]:
            if (is_label := search(page.columns[j])).any():
                found[is_label & ~np.asarray(pc.is_in(page.columns[j], known))] = j
        return found

    def _take(self, tally: Floats, data: Floats) -> None:
        self._tally = self._tally + tally
        self._low = np.fmin(self._low, np.fmin.reduce(data, axis=1, initial=np.nan))
        self._high = np.fmax(self._high, np.fmax.reduce(data, axis=1, initial=np.nan))

    def _take_row(self, row: Floats) -> None:
        self._tally = self._tally + _tally_of(row)

    def _above(self, tally: Floats) -> Above:
        starts = [self._after_label, 0 * tally, *self._breaks, *self._summed]
        sums, counts = (tally - np.array(starts)).transpose(1, 0, 2)
        return Above(sums, counts, self._low, self._high, self._unit)

    def _judge(self, nominee: _Nominee, row: Floats) -> None:
        run = self._run = self._run or _Run(self._tally)
        earlier, label = run.nominees[-_LONGEST_RUN:], nominee.label
        if nominee.is_statistic:
            is_new = all(other.label != label for other in earlier)
            nominee.is_unsummed = is_new and any(other.match for other in earlier)
        else:
            claim, above = words.claim_of(label), self._above(self._tally)
            nominee.is_far = claim.sums and above.is_far_beyond(row, claim.is_sure)
            if any(other.is_statistic for other in earlier[-1:]):  # such as Min and Max above Mean
                nominee.match = self._above(run.start).match(row, claim)
                for other in earlier if nominee.match else ():
                    other.is_unsummed, self._tally = other.is_statistic, run.start
            nominee.match = nominee.match or above.match(row, claim)
            if np.array_equal(row, self._latest.get(label, [])):  # a repeat is no new evidence
                nominee.match = min(nominee.match, Match.WEAK)
            self._latest[label] = row.copy()
            if not self._tally.any():
                self._first = nominee, row
        run.nominees.append(nominee)
        if nominee.match:
            self._hits[label] += 1
            self._summed.appendleft(self._tally)
        elif not nominee.is_unsummed:
            self._misses[label] += 1
            self._take_row(row)
            if (
                self._misses[label] > max(_CLEARLY_DATA, 2 * self._hits[label])
                and not nominee.is_far
            ):
                self.ordinary.add(label)
        if not nominee.is_statistic:
            self._after_label = self._tally

    def _end_run(self, resumes_at: float) -> None:
        if run := self._run:
            run.resumes_at, self._run = resumes_at, None
            self._runs.append(run)

    def finish(self) -> None:
        """After the last page. A total may also stand first, and sum all that is under it."""
        self._end_run(inf)
        if self._first:
            nominee, row = self._first
            claim, below = words.claim_of(nominee.label), self._tally - _tally_of(row)
            rest = Above(below[:1], below[1:], self._low, self._high, self._unit)
            if claim.sums and rest.match(row, claim._replace(means=False)) == Match.STRONG:
                nominee.match = Match.STRONG
                self._hits[nominee.label] += 1
                self._misses[nominee.label] -= 1

    def borne_out(self) -> set[int]:
        """The positions of the labelled rows that hold sums or means."""
        nominees = [nominee for run in self._runs for nominee in run.nominees]
        return {n.position for n in nominees if n.match and self._is_mostly_right(n.label)}

    def _is_mostly_right(self, label: str) -> bool:
        return self._hits[label] > self._misses[label]

    def recurring(self) -> set[str]:
        """The labels that are levels of a category."""
        missed = (label for label, misses in self._misses.items() if misses > 2)
        far = {n.label for run in self._runs for n in run.nominees if n.is_far}
        return self.ordinary | {label for label in missed if not self._hits[label]} - far

    def reasons(
        self, end: float, keeps_places: bool, is_whole: bool
    ) -> Iterator[tuple[int, Reason]]:
        """The verdict on each nominee that is not plainly data, in a table that stops at `end`."""
        nominees = [nominee for run in self._runs for nominee in run.nominees]
        proven = {nominee.label for nominee in nominees if nominee.match == Match.STRONG}
        unsummed = Counter(nominee.label for nominee in nominees if nominee.is_unsummed)
        for run in self._runs:
            closes = run.resumes_at >= end
            found: dict[int, Reason] = {}
            for nominee in run.nominees:
                label, claim = nominee.label, words.claim_of(nominee.label)
                is_rare = self._misses[label] <= 1
                is_telling = (
                    label in proven or not claim.means or (closes and self._hits[label] == 1)
                )
                if closes and is_rare and (nominee.is_far or nominee.is_misplaced):
                    found[nominee.position] = Reason.LAST_TOTAL
                elif nominee.match and self._is_mostly_right(label) and is_telling:
                    found[nominee.position] = Reason.SUMMARY
                elif nominee.is_statistic and closes and is_rare and found:
                    found[nominee.position] = Reason.LAST_TOTAL
            for nominee in run.nominees if found else ():
                recurs = unsummed[nominee.label] > max(1, self._misses[nominee.label])
                if nominee.is_unsummed and (
                    recurs or (closes and self._misses[nominee.label] <= 1)
                ):
                    found.setdefault(nominee.position, Reason.SUMMARY)
            if keeps_places:
                yield from _without_places(run, found, closes)
                continue
            doubted = (n for n in run.nominees if self._is_doubtful(n, is_whole))
            yield from ({n.position: Reason.DOUBTFUL for n in doubted} | found).items()

    def _is_doubtful(self, nominee: _Nominee, is_whole: bool) -> bool:
        """Whether a row that is read as data may be a summary all the same."""
        label = nominee.label
        if not is_whole:  # the rows that it sums may begin on an earlier page
            return not nominee.is_statistic and (nominee.is_far or not words.could_be_a_name(label))
        is_no_level = self._misses[label] <= 1 or self._is_mostly_right(label) or nominee.is_far
        return words.claim_of(label).is_sure and is_no_level


def _without_places(
    run: _Run, found: dict[int, Reason], closes: bool
) -> Iterator[tuple[int, Reason]]:
    """The summaries that `predict` leaves out: a sure last total, and any that it cannot read."""
    summaries = [nominee for nominee in run.nominees if nominee.position in found]
    is_sure = closes and any(words.claim_of(nominee.label).is_sure for nominee in summaries)
    return ((n.position, found[n.position]) for n in summaries if is_sure or n.is_misplaced)


def _tally_of(row: Floats) -> Floats:
    return np.array([np.nan_to_num(row), np.isfinite(row)])
