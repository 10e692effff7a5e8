"""Small operations on Arrow string arrays."""

from typing import cast

import numpy as np
import pyarrow.compute as pc

from linfit.arrays import Hashes, Mask, Texts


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
