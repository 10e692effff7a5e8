"""Small operations on Arrow string arrays."""

from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.arrays import Hashes, Mask, Texts

NO_TEXTS = pa.array([], pa.string())
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


def matches(texts: Texts, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(texts, pattern))


def end_to_end(texts: Texts) -> bytes:
    """The texts as the one run of bytes that they already are, with no copy."""
    if not len(texts):
        return b""
    offsets = np.frombuffer(texts.buffers()[1], np.int32)[texts.offset :]
    return cast(bytes, (texts.buffers()[2] or b"")[offsets[0] : offsets[len(texts)]])


def scramble(bits: Hashes) -> Hashes:
    """A fixed pseudo-random permutation of 64-bit numbers (the SplitMix64 finaliser)."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))


def hashed(texts: Texts) -> Hashes:
    """A 64-bit hash of each text, taken eight bytes at a time. Arrow offers none."""
    if not len(texts):
        return np.zeros(0, np.uint64)
    bounds = np.frombuffer(texts.buffers()[1], np.int32)[texts.offset :][: len(texts) + 1]
    starts, lengths = bounds[:-1] - bounds[0], np.diff(bounds)
    padded = bytes(end_to_end(texts)) + bytes(8)
    words = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))  # one at every byte
    result = scramble(words[starts] & _LOW_BYTES[np.minimum(lengths, 8)]) + lengths.astype(
        np.uint64
    )
    if len(long := np.flatnonzero(lengths > 8)):
        counts = (lengths[long] - 1) // 8
        firsts = np.cumsum(counts) - counts
        offsets = 8 * (np.arange(1, counts.sum() + 1) - np.repeat(firsts, counts))
        left = np.minimum(np.repeat(lengths[long], counts) - offsets, 8)
        later = words[np.repeat(starts[long], counts) + offsets] & _LOW_BYTES[left]
        result[long] += np.add.reduceat(scramble(later ^ scramble(offsets.view(np.uint64))), firsts)
    return result
