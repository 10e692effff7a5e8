"""[X y]ᵀ[X y] as something to multiply by: written out in full, or left in pieces."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from linfit.arrays import Floats, Ints
from linfit.extended import Extended, SparseMatrix, SplitMatrix


@dataclass(frozen=True)
class FullGram:
    entries: Extended
    exact: bool  # whether the sums were made in extended precision

    @property
    def diagonal(self) -> Floats:
        return self.entries.high.diagonal()

    def times(self, vector: Floats) -> Floats:
        return self.entries.high @ vector

    def times_precisely(self, vector: Extended) -> Extended:
        return self._split @ vector if self.exact else Extended.of(self.times(vector.high))

    def times_columns(self, columns: Floats) -> Floats:
        """XᵀX times an (n, k) matrix, rounded only at the end."""
        return self.times_precisely(Extended.of(np.pad(columns, ((0, 1), (0, 0))))).high[:-1]

    @cached_property
    def _split(self) -> SplitMatrix:
        return SplitMatrix(self.entries)


@dataclass(frozen=True)
class PiecewiseGram:
    """Never n × n: its size grows only with the data's own non-zero entries."""

    diagonal: Floats
    dense_places: Ints  # of the d dense columns
    dense: FullGram | None  # their products,
    rows: Sequence[Floats]  # or else the columns themselves, in (d, m) batches
    level_sums: Sequence[tuple[slice, Floats]]  # each grouped term's (d, levels) products with them
    crosses: Any  # a sparse matrix of the products between grouped terms, one triangle of it
    precise: SparseMatrix | None  # all of it again, if the sums were made in extended precision

    @property
    def exact(self) -> bool:
        return self.precise is not None

    def times(self, vector: Floats) -> Floats:
        if self.crosses is None:
            return self._times_uncrossed(vector)
        with ThreadPoolExecutor(1) as helper:  # a sparse product uses only one core
            mirrored = helper.submit(self._transposed.dot, vector)
            result = self._times_uncrossed(vector)
            result += self.crosses @ vector
            result += mirrored.result()
        return result

    def _times_uncrossed(self, vector: Floats) -> Floats:
        part = vector[self.dense_places]
        dense = (
            self.dense.times_precisely(Extended.of(part)).high
            if self.dense
            else np.zeros(len(part))
        )
        for batch in self.rows:
            dense += batch @ (part @ batch)
        result = self.diagonal * vector
        for places, sums in self.level_sums:
            dense += sums @ vector[places]
            result[places] += part @ sums
        result[self.dense_places] = dense
        return result

    def times_precisely(self, vector: Extended) -> Extended:
        return self.precise @ vector if self.precise else Extended.of(self.times(vector.high))

    @cached_property
    def _transposed(self) -> Any:
        return self.crosses.T


Gram = FullGram | PiecewiseGram
