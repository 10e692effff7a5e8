"""Repeatable pseudo-random choices: each row's fold, and a fingerprint of the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa

from linfit.arrays import Hashes, Ints
from linfit.data.rows import Rows
from linfit.data.texts import hashed, scramble
from linfit.design.encoding import EncodedBlock

KEPT_KEYS = 1_000_000  # of the first rows: 8 MB
_FAIR_VARIETY = 10_000  # equally common rows, among which a hash makes folds even to a few percent


def random_keys(numbers: Ints) -> Ints:
    return (scramble(numbers.astype(np.uint64)) >> np.uint64(2)).astype(np.int64)


def fold_of(numbers: Ints, folds: int) -> Ints:
    """Each run of K rows is dealt to the K folds from a random start.

    So the folds are equal in size, and neither sorting nor a cycle in the file can bias them.
    """
    return (numbers + random_keys(numbers // folds)) % folds


def value_keys(block: EncodedBlock) -> Hashes:
    """Hashes each row.

    Only a value's leading bits count, since the last bits of a filled mean depend on the rows'
    order.
    """
    bits = (block.rows.values + 0.0).view(np.uint64) >> np.uint64(28)
    # Each column is marked by its name and not by its place, so that their order cannot matter.
    keys = np.einsum("j,jm->m", _marks(tuple(block.rows.index)), bits)
    for mark, name in zip(_marks(tuple(block.categories)), block.categories):
        keys += scramble(hashed(block.rows.labels[name]) + mark)
    return scramble(keys)


@cache
def _marks(names: tuple[str, ...]) -> Hashes:
    return hashed(pa.array(names, pa.string()))


@dataclass(frozen=True, eq=False)
class Dealing:
    """How rows are dealt to folds: by position, unless the folds are to choose a setting.

    Those go by each row's values, so that the order of the rows cannot change the model.
    """

    folds: int = 1
    by_value: bool = False
    assigned: Ints | None = None  # each row's fold, by its number

    @property
    def needs_numbers(self) -> bool:
        return self.folds > 1 and not self.by_value

    def of(self, block: EncodedBlock, keys: Hashes | None = None) -> Ints:
        if self.by_value:
            keys = value_keys(block) if keys is None else keys
            return (keys % np.uint64(self.folds)).astype(np.intp)
        if self.assigned is None:
            return fold_of(block.numbers, self.folds)
        return self.assigned[block.numbers]

    def settled(self, folds: int, keys: Hashes, rows: int) -> Dealing:
        """A dealing that is fair to rows with these keys. Returns self if it is one already.

        A hash puts all copies of a row in one fold, and few rows in uneven ones. Rows are then
        dealt in the order of their keys, which spreads copies and is still free of the file's.
        """
        if not (self.by_value and rows):
            return self if self.folds == folds else Dealing(folds, self.by_value)
        copies = np.unique(keys, return_counts=True)[1]
        if len(keys) ** 2 > _FAIR_VARIETY * np.square(copies).sum() and folds < _FAIR_VARIETY / 100:
            return self if self.folds == folds else Dealing(folds, by_value=True)
        if len(keys) < rows:
            return Dealing(folds)
        assigned = np.empty(rows, np.int32)
        assigned[np.argsort(keys)] = (np.arange(rows) + int(keys.sum() % np.uint64(folds))) % folds
        return Dealing(folds, assigned=assigned)


def checksums(rows: Rows, response: Sequence[str]) -> Hashes:
    """For each numeric column paired with the response, and then for the response itself.

    They are sums that wrap around, so they merge by adding and ignore the order of the rows.
    """
    keys = _response_keys(rows, response)
    return np.append(np.einsum("jm,m->j", rows.values.view(np.uint64), keys), keys.sum())


def _response_keys(rows: Rows, response: Sequence[str]) -> Hashes:
    keys = np.zeros(len(rows), np.uint64)
    for name in response:
        keys = scramble(keys + (rows[name] + 0.0).view(np.uint64))
    return keys | np.uint64(1)


@dataclass(frozen=True)
class Digest:
    """Tells one input's usable rows from another's, whatever their order or their format."""

    rows: int
    value: int

    @staticmethod
    def of(rows: Rows, response: Sequence[str], labelled: Sequence[str], sums: Hashes) -> Digest:
        """`sums` are the rows' checksums."""
        keys = _response_keys(rows, response) if labelled else np.zeros(0, np.uint64)
        labels = np.array([hashed(rows.labels[name]) @ keys for name in labelled], np.uint64)
        marks = _marks((*rows.index, "", *labelled)) | np.uint64(1)
        return Digest(len(rows), int(marks @ np.append(sums, labels)))

    def __add__(self, other: Digest) -> Digest:
        return Digest(self.rows + other.rows, (self.value + other.value) % 2**64)
