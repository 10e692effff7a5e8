"""Numbers the distinct labels among many."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.arrays import Ints, Texts

_MANY, _BUCKETS, _RUN = 1_000_000, 32, 1 << 16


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


def _buckets(labels: Texts) -> Ints:
    """A rough hash, from each label's middle and last bytes."""
    bounds = np.frombuffer(labels.buffers()[1], np.int32)[labels.offset :][: len(labels) + 1]
    data = np.frombuffer(labels.buffers()[2] or b"\0", np.uint8)
    starts, lengths = bounds[:-1], np.diff(bounds)
    mixed = 7 * data.take(starts + lengths // 2, mode="clip") + data.take(
        bounds[1:] - 1, mode="clip"
    )
    return np.asarray(mixed * (lengths > 0) % _BUCKETS, np.int8)
