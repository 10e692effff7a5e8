"""One pass over the data, and running it on this machine's cores."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Protocol

from linfit.data.dataset import Dataset
from linfit.data.rows import Block, Ready, Rows, Selection
from linfit.design.encoding import Numbering
from linfit.system.parallel import in_parallel

_BACKLOG_BYTES = 8 << 20
_KEPT_BYTES = 48 << 20  # of rows, so that another pass over a small input need not parse it again
# Where levels are so many that merging hardly shrinks them, it is put off for longer.
_LONG_TOTAL_BYTES, _LONG_BACKLOG_BYTES = 4 << 20, 384 << 20


def weightless(_: object) -> tuple[int, int]:
    return 0, 0


class Clock:
    """Splits the time since its start into reading and the rest."""

    def __init__(self) -> None:
        self._started, self.reading = time.perf_counter(), 0.0

    @property
    def solving(self) -> float:
        return time.perf_counter() - self._started - self.reading

    @contextmanager
    def while_reading(self) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.reading += time.perf_counter() - start


@dataclass(frozen=True)
class Pass[Result]:
    """A function of each block's rows, and how its results merge."""

    selection: Selection
    job: Callable[[Rows, Numbering], Result]
    merge: Callable[[Sequence[Result]], Result]
    # Counts a block's usable rows, so that workers can number theirs.
    # It is given only if the job needs true row numbers.
    count: Callable[[Rows, Numbering], object] | None = None
    size: Callable[[Result], tuple[int, int]] = weightless  # bytes to add up, and to sort through
    backlog: int = _BACKLOG_BYTES  # of results that may wait to be merged

    def reduce(self, results: Iterable[Result]) -> Result | None:
        """Merge in order, in batches that grow with the total so that the work stays linear.

        One batch is merged aside while the next is gathered, so that no core waits.
        """
        batch: list[Result] = []
        merging: list[Future[Result]] = []
        room, total = self.backlog, 0
        with ThreadPoolExecutor(1) as aside:
            for result in results:
                if room < 0:
                    batch = [*(done.result() for done in merging), *batch]
                    merging = [aside.submit(self.merge, batch)]
                    if self.size(batch[-1])[1]:  # the next batch's room depends on this one
                        total = self.size(merging[0].result())[1]
                    is_long, batch = total > _LONG_TOTAL_BYTES, []
                    room = _LONG_BACKLOG_BYTES + 2 * total if is_long else self.backlog + 8 * total
                batch.append(result)
                room -= sum(self.size(result)) + (1 << 16)
        return self.merge([*(done.result() for done in merging), *batch]) if batch else None


class Runner(Protocol):
    """A dataset, and the means of running passes over it."""

    dataset: Dataset
    clock: Clock
    is_local: bool

    def run[Result](self, work: Pass[Result]) -> Result: ...

    def call[Result](self, function: Callable[[Dataset], Result]) -> Result:
        """Run a function of the table somewhere that can read it."""

    def over(self, dataset: Dataset) -> Runner:
        """Returns a runner of the same kind for a revised reading of the same input."""


class RowCounter:
    """Numbers the rows of blocks that come one after another."""

    def __init__(self, position: int = 0) -> None:
        self.position = position

    def numbering(self, rows: int) -> int:
        self.position += rows
        return self.position - rows


class Threads:
    is_local = True

    def __init__(self, dataset: Dataset, clock: Clock) -> None:
        self.dataset, self.clock = dataset, clock
        self._kept: tuple[Selection, list[Block]] | None = None

    def over(self, dataset: Dataset) -> Threads:
        return Threads(dataset, self.clock)

    def call[Result](self, function: Callable[[Dataset], Result]) -> Result:
        with self.clock.while_reading():
            return function(self.dataset)

    def run[Result](self, work: Pass[Result]) -> Result:
        kept = self._kept and self._kept[0] == work.selection
        blocks = self._kept[1] if self._kept and kept else self.dataset.blocks(work.selection)
        keeping: list[Block] = []
        room = _KEPT_BYTES if (self.dataset.size or 0) < _KEPT_BYTES and not kept else -1

        def results() -> Iterator[Result]:
            nonlocal room
            for rows, result in in_parallel(process, linked()):
                room -= 2 * rows.values.nbytes + (2 << 20)  # they hold on to their block's text
                if room >= 0:
                    keeping.append(Ready(rows))
                else:
                    keeping.clear()
                yield result

        def linked() -> Iterator[tuple[Block, Future[int], Future[int]]]:
            """Each block, with promises of its first row's number and of the next block's."""
            first: Future[int] = Future()
            first.set_result(0)
            for block in blocks:
                following: Future[int] = Future()
                yield block, first, following
                first = following

        def process(link: tuple[Block, Future[int], Future[int]]) -> tuple[Rows, Result]:
            block, first, following = link

            def numbering(rows: int) -> int:
                start = first.result() if work.count else 0
                following.set_result(start + rows)
                return start

            try:
                rows = block.read()
                return rows, work.job(rows, numbering)
            finally:
                if not following.done():  # the run has failed; do not leave the next block waiting
                    following.set_result(0)

        with self.clock.while_reading():
            total = work.reduce(results())
        if room >= 0:
            self._kept = replace(work.selection, watched=()), keeping
        assert total is not None, "a table has at least one row"
        return total
