"""[X y]ᵀ[X y] as something to multiply by: written out in full, or left in pieces."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from linfit.arrays import Floats, Ints
from linfit.extended import Extended, SplitMatrix


@dataclass(frozen=True)
class FullGram:
    entries: Extended

    @property
    def diagonal(self) -> Floats:
        return self.entries.high.diagonal()

    def times(self, vector: Floats) -> Floats:
        return self.entries.high @ vector

    def times_precisely(self, vector: Extended) -> Extended:
        return self._split @ vector

    @cached_property
    def _split(self) -> SplitMatrix:
        return SplitMatrix(self.entries)


@dataclass(frozen=True)
class PiecewiseGram:
    """Never n × n: its size grows only with the data's own non-zero entries."""

    diagonal: Floats
    dense_places: Ints  # of the d dense columns
    dense: Floats | None  # their (d, d) products,
    rows: Sequence[Floats]  # or else the columns themselves, in (d, m) batches
    level_sums: Sequence[tuple[slice, Floats]]  # each grouped term's (d, levels) products with them
    crosses: Any  # a sparse matrix of the products between grouped terms, one triangle of it

    def times(self, vector: Floats) -> Floats:
        part = vector[self.dense_places]
        dense = np.zeros(len(part)) if self.dense is None else self.dense @ part
        for batch in self.rows:
            dense += batch @ (part @ batch)
        result = self.diagonal * vector
        for places, sums in self.level_sums:
            dense += sums @ vector[places]
            result[places] += part @ sums
        if self.crosses is not None:
            result += self.crosses @ vector
            result += self._transposed @ vector
        result[self.dense_places] = dense
        return result

    def times_precisely(self, vector: Extended) -> Extended:
        """No better than `times`: the pieces are held in doubles."""
        return Extended.of(self.times(vector.high))

    @cached_property
    def _transposed(self) -> Any:
        return self.crosses.T


Gram = FullGram | PiecewiseGram
