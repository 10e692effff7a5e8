"""Numbers the distinct labels among many, and finds them again."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.arrays import Hashes, Ints, Mask, Texts
from linfit.data.texts import hashed

_PROBE_ROWS = 1000
_MANY, _BUCKETS, _RUN = 200_000, 32, 1 << 16


MISSING_LABELS = ("", "NA", "N/A", "n/a", "null", "NULL")


def is_missing_label(labels: Texts, extra: Sequence[str] = (), kept: Sequence[str] = ()) -> Mask:
    """Which labels mean missing. `extra` adds to the usual markers, and `kept` takes from them."""
    markers = {*MISSING_LABELS, *extra}.difference(kept)
    return np.asarray(pc.is_in(labels, pa.array(markers, pa.string())))


def seldom_repeat(labels: Texts) -> bool:
    return len(labels.slice(0, _PROBE_ROWS).unique()) > 0.9 * _PROBE_ROWS


def number_labels(labels: Texts) -> tuple[Ints, Texts]:
    """Each label's number, and the distinct labels in the order of their numbers."""
    if len(labels) < _MANY:
        return _hashed(labels)
    # One hash table of a million labels misses the cache at every step. Small ones do not.
    orders, shares = [], []
    for start in range(0, len(labels), _RUN):  # dealt out a run at a time, again for the cache
        run = labels.slice(start, _RUN)
        bucket = _buckets(run)
        order = np.argsort(bucket, kind="stable")
        ends, dealt = np.cumsum(np.bincount(bucket, minlength=_BUCKETS)), run.take(order)
        orders.append(np.split(start + order, ends[:-1]))
        shares.append([dealt[low:high] for low, high in pairwise([0, *ends.tolist()])])
    codes, distinct, total = np.empty(len(labels), np.int32), [], 0
    for members, pieces in zip(zip(*orders), zip(*shares)):
        own, found = _hashed(pa.concat_arrays(pieces))
        codes[np.concatenate(members)] = own + total
        distinct.append(found)
        total += len(found)
    return codes, pa.concat_arrays(distinct)


def _hashed(labels: Texts) -> tuple[Ints, Texts]:
    coded = pc.dictionary_encode(labels)
    return np.asarray(coded.indices), coded.dictionary


def _bytes_of(labels: Texts) -> tuple[Ints, Ints]:
    """Where each label starts and the last ends, and the bytes that those places are in."""
    bounds = np.frombuffer(labels.buffers()[1], np.int32)[labels.offset :][: len(labels) + 1]
    return bounds, np.frombuffer(labels.buffers()[2] or b"\0", np.uint8)


def _buckets(labels: Texts) -> Ints:
    """A rough hash, from each label's middle and last bytes."""
    bounds, data = _bytes_of(labels)
    starts, lengths = bounds[:-1], np.diff(bounds)
    mixed = 7 * data.take(starts + lengths // 2, mode="clip") + data.take(
        bounds[1:] - 1, mode="clip"
    )
    return np.asarray(mixed * (lengths > 0) % _BUCKETS, np.int8)


class LabelIndex:
    """Finds labels among distinct ones, by a fingerprint that is then checked against the text.

    Arrow would build its hash table anew for each block, and pandas' holds the interpreter's lock.
    """

    def __init__(self, labels: Texts) -> None:
        self._labels = labels
        prints = _fingerprints(labels)
        self._order = np.argsort(prints)
        self._prints = prints[self._order]
        self._is_sound = bool(np.diff(self._prints).all())  # two labels hardly ever share one
        # Where each run of fingerprints with the same leading bits starts. Most runs are of one.
        bits = len(labels).bit_length() + 1
        self._shift = np.uint64(64 - bits)
        runs = np.bincount((self._prints >> self._shift).astype(np.intp), minlength=1 << bits)
        self._starts = (np.cumsum(runs) - runs).astype(np.int32)
        self._prints = np.append(self._prints, ~np.uint64(0))  # the greatest value ends any search

    def find(self, labels: Texts) -> Ints:
        """Each label's position, or -1."""
        if not len(self._labels):
            return np.full(len(labels), -1)
        if not self._is_sound:
            return np.asarray(pc.index_in(labels, self._labels).fill_null(-1))
        prints = _fingerprints(labels)
        at = self._starts.take((prints >> self._shift).view(np.int64)).astype(np.intp)
        behind = np.flatnonzero(self._prints.take(at) < prints)
        while len(behind):
            at[behind] += 1
            behind = behind[self._prints[at[behind]] < prints[behind]]
        found = self._order.take(at, mode="clip")
        return np.where(pc.equal(self._labels.take(found), labels), found, -1)


def _fingerprints(labels: Texts) -> Hashes:
    starts = range(0, len(labels) + 1, _RUN)
    return np.concatenate([hashed(labels.slice(start, _RUN)) for start in starts])
