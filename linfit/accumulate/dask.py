"""Runs passes on a Dask cluster. Dask schedules, retries and carries; the rows stay on workers."""

import copy
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import accumulate, batched
from typing import Any
from uuid import uuid4

import dask.config
import distributed
import fsspec

import linfit
from linfit.accumulate.passes import Clock, Pass, RowCounter
from linfit.data.columns import Schema
from linfit.data.dataset import Dataset
from linfit.data.folders import files_under, parts_of
from linfit.data.formats import open_dataset
from linfit.data.rows import Block
from linfit.data.source import Source, read_errors
from linfit.errors import DataError, LinfitError
from linfit.options import ReadOptions, require
from linfit.system import progress
from linfit.system.parallel import cores, tuned_for_blocks
from linfit.system.signals import tidying

PATIENCE_SECONDS = 5
_FAN_IN = 8


@contextmanager
def connect(
    scheduler: Any,
    patterns: Sequence[str],
    options: ReadOptions,
    history: Schema | None,
    clock: Clock,
) -> Iterator[DaskRunner]:
    """Gives a runner for the files.

    The scheduler is an address, "local", or the caller's own client.
    """
    with ExitStack() as stack:
        client = scheduler
        scheduler = getattr(scheduler, "scheduler_address", scheduler)  # as a LocalCluster has
        require(
            isinstance(scheduler, str | distributed.Client),
            "scheduler takes an address, 'local', or a Dask client or cluster.",
        )
        if isinstance(scheduler, str):
            address = stack.enter_context(_local()) if scheduler == "local" else scheduler
            client = stack.enter_context(_client(address))
        _check_workers(client)
        yield DaskRunner(client, patterns, options, history, clock)


@contextmanager
def _local() -> Iterator[str]:
    """The address of a new cluster on loopback.

    Its workers are threads. Processes would each answer Ctrl-C with a traceback, and would run
    the calling script again.
    """
    scratch = tempfile.TemporaryDirectory(prefix="linfit-", ignore_cleanup_errors=True)
    with (
        tidying(scratch.cleanup),
        dask.config.set(temporary_directory=scratch.name),
        distributed.LocalCluster(
            n_workers=cores(),
            threads_per_worker=1,
            processes=False,
            memory_limit=None,
            protocol="tcp",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs="CRITICAL",
        ) as local,
    ):
        yield local.scheduler_address


def _client(address: str) -> Any:
    try:
        return distributed.Client(address, timeout=PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise LinfitError(
            f"Cannot reach a Dask scheduler at {address}. Check the address, which looks like "
            "tcp://host:8786, and that `dask scheduler` is running there."
        ) from error


def _check_workers(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
    except TimeoutError:
        raise _no_workers(client) from None

    def version() -> str:  # local, so that it travels by value to workers that lack linfit
        try:
            return f"linfit {__import__('linfit').__version__}"
        except ImportError:
            return "no linfit"

    for worker, found in client.run(version, on_error="ignore").items():
        if found != version():
            raise LinfitError(
                f"Worker {worker} has {found}, but this is linfit {linfit.__version__}. "
                "Install the same version on every worker."
            )


def _no_workers(client: Any) -> LinfitError:
    address = client.scheduler.address
    return LinfitError(f"The cluster has no workers. Start some with `dask worker {address}`.")


class DaskRunner:
    is_local = False

    def __init__(
        self,
        client: Any,
        patterns: Sequence[str],
        options: ReadOptions,
        history: Schema | None,
        clock: Clock,
    ) -> None:
        self._client, self.clock = client, clock
        # Names, kinds, layout and a sample of values come back, but no rows.
        (self.dataset,) = self._gather(
            [self._submit(_survey, patterns, os.getcwd(), options, history)]
        )
        self._shared = self._submit(_same, self.dataset)
        numbers = range(len(self.dataset.sources))
        plans = self._gather([self._submit(_stretches, self._shared, n) for n in numbers])
        scans = iter(self._gather([self._submit(scan) for plan in plans for scan in plan]))
        joins = [
            self._submit(_spans, self._shared, number, [next(scans) for _ in plan])
            for number, plan in zip(numbers, plans)
        ]
        self._parts = [
            (n, span) for n, spans in zip(numbers, self._gather(joins)) for span in spans
        ]

    def over(self, dataset: Dataset) -> DaskRunner:
        twin = copy.copy(self)
        twin.dataset, twin._shared = dataset, self._submit(_same, dataset)
        return twin

    def call[Result](self, function: Callable[[Dataset], Result]) -> Result:
        return self._gather([self._submit(function, self._shared)])[0]  # type: ignore[no-any-return]

    def run[Result](self, work: Pass[Result]) -> Result:
        shared = self._submit(lambda: work)  # sent once, however many parts there are
        counts = [0] * len(self._parts)
        if work.count:
            counts = self._gather(
                [self._submit(_count, shared, self._shared, *part) for part in self._parts]
            )
        level = [
            self._submit(_reduce, shared, self._shared, *part, first)
            for part, first in zip(self._parts, accumulate(counts, initial=0))
        ]
        while len(level) > 1:  # a fixed tree, so that the answer does not depend on timing
            groups = batched(level, _FAN_IN, strict=False)
            level = [self._submit(_merge, shared, *group) for group in groups]
        return self._gather(level)[0]  # type: ignore[no-any-return]

    def _submit(self, function: Callable[..., object], *arguments: object) -> Any:
        key = f"linfit-{getattr(function, '__name__', 'call').strip('_<>')}-{uuid4().hex}"
        return self._client.submit(_guarded, function, *arguments, key=key)

    def _gather(self, futures: list[Any]) -> list[Any]:
        """The results, or the error of the earliest part that had one."""
        try:
            with self.clock.while_reading():
                self._wait(futures)
                results: list[Any] = self._client.gather(futures)
        except (distributed.KilledWorker, distributed.CancelledError, OSError) as error:
            raise LinfitError(f"The cluster could not finish the work: {error}") from error
        except BaseException:
            self._client.cancel(futures)
            raise
        for result in results:
            if isinstance(result, LinfitError):
                raise result
        return results

    def _wait(self, futures: list[Any]) -> None:
        seconds_without_workers = 0
        for future in futures:
            while not future.done():
                progress.tell("Working on the cluster")
                try:
                    future.exception(timeout=1)
                except TimeoutError:
                    has_workers = self._client.nthreads()
                    seconds_without_workers = 0 if has_workers else seconds_without_workers + 1
                    if seconds_without_workers > 6 * PATIENCE_SECONDS:  # enough for a restart
                        raise _no_workers(self._client) from None


def _guarded(function: Callable[..., object], *arguments: object) -> object:
    """Errors travel as values, so that the first in the input wins, as it does on one machine."""
    try:
        earlier = next((a for a in arguments if isinstance(a, LinfitError)), None)
        return earlier or function(*arguments)
    except LinfitError as error:
        return copy.copy(error)  # without its traceback


def _survey(
    patterns: Sequence[str], folder: str, options: ReadOptions, history: Schema | None
) -> Dataset:
    """Opens the dataset on a worker. Relative paths start from the client's `folder`."""
    sources = []
    for pattern in patterns:
        with read_errors(pattern):
            system, path = fsspec.core.url_to_fs(
                pattern if "://" in pattern else os.path.join(folder, pattern)
            )
            if system.isdir(path):
                is_local = os.path.isdir(path) and "file" in system.protocol
                paths = list(files_under(path)) if is_local else system.find(path)
                found = parts_of(path, paths, partial(_source, system))
            elif system.isfile(path):
                found = [replace(_source(system, path), name=pattern)]
            else:
                found = [
                    _source(system, own) for own in sorted(system.glob(path)) if system.isfile(own)
                ]
        if not found:
            raise DataError(
                f"The workers cannot see {pattern}. Give a path that is the same on every worker, "
                "or a URL such as s3://bucket/part-*.csv."
            )
        sources += found
    return open_dataset(sources, options, history)


def _source(system: Any, path: str) -> Source:
    return Source(path, _Opener(system, path), system.size(path))


class _Opener:
    def __init__(self, system: Any, path: str) -> None:
        self.system, self.path = system, path

    def __call__(self) -> Any:
        try:
            return self.system.open(self.path, "rb")
        except FileNotFoundError:
            raise DataError(f"A worker cannot see {self.path}. All must share it.") from None


def _same(dataset: Dataset) -> Dataset:
    return dataset


def _stretches(dataset: Dataset, number: int) -> list[Callable[[], Any]]:
    return dataset.reading(number).file.stretches()


def _spans(dataset: Dataset, number: int, scanned: Sequence[Any]) -> Sequence[Any]:
    return dataset.reading(number).file.spans(scanned)


def _blocks[Result](
    work: Pass[Result], dataset: Dataset, number: int, span: Any
) -> Iterator[Block]:
    reading, selection = dataset.reading_for(number, work.selection)
    return reading.blocks(selection, span)


def _count[Result](work: Pass[Result], *part: Any) -> int:
    assert work.count
    counter = RowCounter()
    for block in _blocks(work, *part):
        work.count(block.read(), counter.numbering)
    return counter.position


def _reduce[Result](
    work: Pass[Result], dataset: Dataset, number: int, span: Any, first: int
) -> Result | None:
    counter, blocks = RowCounter(first), _blocks(work, dataset, number, span)
    with tuned_for_blocks():
        return work.reduce(work.job(block.read(), counter.numbering) for block in blocks)


def _merge[Result](work: Pass[Result], *parts: Result | None) -> Result | None:
    return work.reduce(part for part in parts if part is not None)
