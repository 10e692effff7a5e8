"""Repeatable pseudo-random choices by row number: folds, and a sample of rows to plot."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linfit.arrays import Ints
from linfit.data.rows import Rows
from linfit.data.texts import scramble

_PLOT_ROWS, _PLOT_CELLS = 2000, 2_000_000


def _random_keys(numbers: Ints) -> Ints:
    return (scramble(numbers.astype(np.uint64)) >> np.uint64(2)).astype(np.int64)


def fold_of(numbers: Ints, folds: int) -> Ints:
    """Each run of K rows is dealt to the K folds from a random start.

    So the folds are equal in size, and neither sorting nor a cycle in the file can bias them.
    """
    return (numbers + _random_keys(numbers // folds)) % folds


@dataclass(frozen=True)
class RowSample:
    """A bounded random sample of rows: those with the lowest keys."""

    keys: Ints
    rows: Rows

    @staticmethod
    def of(rows: Rows, numbers: Ints) -> "RowSample":
        sample = RowSample(_random_keys(numbers), rows)._thinned()
        return RowSample(sample.keys, sample.rows.detached())

    @staticmethod
    def merge(parts: Sequence["RowSample"]) -> "RowSample":
        keys = np.concatenate([part.keys for part in parts])
        return RowSample(keys, Rows.joined([part.rows for part in parts]))._thinned()

    def _thinned(self) -> "RowSample":
        most = min(_PLOT_ROWS, _PLOT_CELLS // len(self.rows.values))
        if len(self.keys) <= most:
            return self
        chosen = np.argpartition(self.keys, most)[:most]
        return RowSample(self.keys[chosen], self.rows.take(chosen).detached())
