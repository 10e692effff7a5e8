"""One pass over the data, and running it on this machine's cores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from linfit.design.digest import Claim
from linfit.parallel import in_parallel
from linfit.reading.rows import Block, Rows, Selection, Table

Result = TypeVar("Result")
_BACKLOG_BYTES = 8 << 20
_LONG_BACKLOG_BYTES = 384 << 20  # where levels are so many that merging hardly shrinks them


@dataclass(frozen=True)
class Pass(Generic[Result]):
    """A function of each block's rows, and how its results merge."""

    selection: Selection
    job: Callable[[Rows, Claim], Result]
    merge: Callable[[Sequence[Result]], Result]
    # Only if the job needs true row numbers: a cheaper job that makes the same claims.
    count: Callable[[Rows, Claim], object] | None = None
    size: Callable[[Result], tuple[int, int]] = lambda _: (0, 0)

    def reduce(self, results: Iterable[Result]) -> Result | None:
        """Merge in order, in batches that grow with the total so that the work stays linear."""
        batch: list[Result] = []
        room = _BACKLOG_BYTES
        for result in results:
            if room < 0:
                batch = [self.merge(batch)]
                total = self.size(batch[0])[1]
                room = (
                    _LONG_BACKLOG_BYTES + 2 * total
                    if total > 4 << 20
                    else _BACKLOG_BYTES + 8 * total
                )
            batch.append(result)
            room -= sum(self.size(result)) + (1 << 16)
        return self.merge(batch) if batch else None


class Runner(Protocol):
    """A table, and the means of running passes over it."""

    table: Table
    is_local: bool

    def run(self, work: Pass[Result]) -> Result: ...

    def call(self, function: Callable[[Table], Result]) -> Result:
        """Run a function of the table somewhere that can read it."""


class Tape:
    """Numbers the rows of blocks that come one after another."""

    def __init__(self, position: int = 0) -> None:
        self.position = position

    def claim(self, rows: int) -> int:
        self.position += rows
        return self.position - rows


class Threads:
    is_local = True

    def __init__(self, table: Table) -> None:
        self.table = table

    def call(self, function: Callable[[Table], Result]) -> Result:
        return function(self.table)

    def run(self, work: Pass[Result]) -> Result:
        def linked() -> Iterator[tuple[Block, Future[int], Future[int]]]:
            """Each block, with promises of its first row's number and of the next block's."""
            first: Future[int] = Future()
            first.set_result(0)
            for block in self.table.blocks(work.selection):
                following: Future[int] = Future()
                yield block, first, following
                first = following

        def process(link: tuple[Block, Future[int], Future[int]]) -> Result:
            block, first, following = link

            def claim(rows: int) -> int:
                start = first.result() if work.count else 0
                following.set_result(start + rows)
                return start

            try:
                return work.job(block.read(), claim)
            finally:
                if not following.done():  # the run has failed; do not leave the next block waiting
                    following.set_result(0)

        total = work.reduce(in_parallel(process, linked()))
        assert total is not None, "a table has at least one row"
        return total
