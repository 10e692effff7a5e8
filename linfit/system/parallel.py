"""Mapping a function on all of this machine's cores."""

import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice

import numpy as np
from threadpoolctl import threadpool_limits

from linfit.system.limits import cpu_limit

_MOST_THREADS = 16  # past this the one thread that reads the bytes cannot keep up
_RECYCLED_BYTES = 31 << 20
_blas_lock = threading.Lock()
_blas_limits: list[threadpool_limits] = []


def cores() -> int:
    return math.ceil(min(os.process_cpu_count() or 1, cpu_limit(), _MOST_THREADS))


@contextmanager
def tuned_for_blocks() -> Iterator[None]:
    """Readies this process for a long run of blocks."""
    # Freeing one large array teaches the C allocator to recycle memory of up to that size, where
    # it would otherwise fault in fresh pages for every block: a fifth of the time of a long read.
    np.empty(_RECYCLED_BYTES, np.uint8)
    with one_blas_thread():  # the blocks keep every core busy already
        yield


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with _blas_lock:
        _blas_limits.append(threadpool_limits(1, "blas"))
    try:
        yield
    finally:
        with _blas_lock:  # runs on other threads may end in any order, but limits must nest
            _blas_limits.pop().restore_original_limits()


def in_parallel[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Map on all cores, in order, with only a few items in memory at a time."""
    items = iter(items)
    opening = list(islice(items, 2))
    if len(opening) < 2:
        yield from map(function, opening)
        return
    items, pool = chain(iter(opening), items), ThreadPoolExecutor(cores())
    del opening
    try:
        with tuned_for_blocks():
            yield from pool.map(function, items, buffersize=cores() + 1)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
