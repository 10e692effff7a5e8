"""Repeatable pseudo-random choices: each row's fold, and a fingerprint of the rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linfit.arrays import Hashes, Ints
from linfit.data.rows import Rows
from linfit.data.texts import hashed, scramble
from linfit.design.encoding import EncodedBlock


def random_keys(numbers: Ints) -> Ints:
    return (scramble(numbers.astype(np.uint64)) >> np.uint64(2)).astype(np.int64)


def fold_of(numbers: Ints, folds: int) -> Ints:
    """Each run of K rows is dealt to the K folds from a random start.

    So the folds are equal in size, and neither sorting nor a cycle in the file can bias them.
    """
    return (numbers + random_keys(numbers // folds)) % folds


@dataclass(frozen=True)
class Dealing:
    """How rows are dealt to folds."""

    folds: int = 1
    # Folds that choose a setting go by each row's values, so that order cannot change the model.
    by_value: bool = False

    @property
    def needs_numbers(self) -> bool:
        return self.folds > 1 and not self.by_value

    def of(self, block: EncodedBlock) -> Ints:
        if not self.by_value:
            return fold_of(block.numbers, self.folds)
        # The leading bits alone, since the last ones of a filled mean depend on the rows' order.
        bits = (block.rows.values + 0.0).view(np.uint64) >> np.uint64(28)
        keys = np.einsum("j,jm->m", scramble(np.arange(len(bits), dtype=np.uint64)), bits)
        for group in block.matrix.groups:
            keys = scramble(keys) + hashed(group.labels)
        return (scramble(keys) % np.uint64(self.folds)).astype(np.intp)


def checksums(rows: Rows, response: Sequence[str]) -> Hashes:
    """For each numeric column paired with the response, and then for the response itself.

    They are sums that wrap around, so they merge by adding and ignore the order of the rows.
    """
    keys = np.zeros(len(rows), np.uint64)
    for name in response:
        keys = scramble(keys + (rows[name] + 0.0).view(np.uint64))
    keys |= np.uint64(1)
    return np.append(np.einsum("jm,m->j", rows.values.view(np.uint64), keys), keys.sum())
