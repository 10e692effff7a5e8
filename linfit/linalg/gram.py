"""The Gram matrix [X y]ᵀ[X y] as something to multiply by: in full, or left in pieces."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from linfit.arrays import Floats, Ints
from linfit.linalg.double_double import DoubleDouble, SparseMatrix, SplitMatrix, products

CANCELLED = 1e-14  # a difference of sums in doubles that is this small beside them is rounding
_EXACT_NOISE = 1e-22  # the same for sums in extended precision, which have 73 bits
_THREADED_ENTRIES = 200_000  # from here a sparse product outlasts the start of a thread


class Gram:
    """The target is the last row and column."""

    exact: bool  # whether the sums were made in extended precision
    diagonal: Floats

    @property
    def noise(self) -> float:
        """A bound on the entries' relative error."""
        return _EXACT_NOISE if self.exact else CANCELLED

    def times(self, operand: Floats) -> Floats:
        """The product with a vector or a matrix."""
        raise NotImplementedError

    def _times_exactly(self, operand: DoubleDouble) -> DoubleDouble:
        raise NotImplementedError

    def times_precisely(self, operand: DoubleDouble) -> DoubleDouble:
        if self.exact:
            return self._times_exactly(operand)
        return DoubleDouble.of(self.times(operand.high))

    def times_columns(self, columns: Floats) -> Floats:
        """XᵀX times an (n, k) matrix, rounded only at the end."""
        padded = np.vstack([columns, np.zeros(columns.shape[1])])
        return self.times_precisely(DoubleDouble.of(padded)).high[:-1]


class FullGram(Gram):
    def __init__(self, entries: DoubleDouble, exact: bool) -> None:
        self.entries, self.exact, self.diagonal = entries, exact, entries.high.diagonal()

    @staticmethod
    def of(columns: Floats) -> "FullGram":
        """Of a (columns, rows) array, in extended precision."""
        return FullGram(DoubleDouble.of_parts(products(columns, exact=True)), exact=True)

    def among(self, columns: Ints) -> "FullGram":
        """For some columns of X, and the target."""
        kept = np.append(columns, -1)
        return FullGram(self.entries[np.ix_(kept, kept)], self.exact)

    def times(self, operand: Floats) -> Floats:
        return self.entries.high @ operand

    def _times_exactly(self, operand: DoubleDouble) -> DoubleDouble:
        return self._split @ operand

    @cached_property
    def _split(self) -> SplitMatrix:
        return SplitMatrix(self.entries)


class Cross(NamedTuple):
    """The products of two grouped terms' columns."""

    first: slice
    second: slice
    matrix: Any  # sparse


@dataclass(frozen=True)
class PiecewiseGram(Gram):
    """Never n × n: its size grows only with the data's own non-zero entries."""

    diagonal: Floats
    dense_columns: Ints  # the positions of the d dense columns
    dense: FullGram | None  # their products,
    rows: Sequence[Floats]  # or else the columns themselves, in (d, m) batches
    level_sums: Sequence[tuple[slice, Floats]]  # each grouped term's (d, levels) products with them
    crosses: Sequence[Cross]
    precise: SparseMatrix | None  # all of it again, if the sums were made in extended precision

    @property
    def exact(self) -> bool:  # type: ignore[override]
        return self.precise is not None

    def times(self, operand: Floats) -> Floats:
        mirrored = ((c.second, c.matrix.T @ operand[c.first]) for c in self.crosses)
        if sum(cross.matrix.nnz for cross in self.crosses) < _THREADED_ENTRIES:
            return _added(self._times_upper(operand), mirrored)
        with ThreadPoolExecutor(1) as helper:  # a sparse product uses only one core
            done = helper.submit(list, mirrored)
            return _added(self._times_upper(operand), iter(done.result()))

    def _times_upper(self, operand: Floats) -> Floats:
        """The product with all but the crosses below the diagonal."""
        part = operand[self.dense_columns]
        dense: Floats = np.zeros(part.shape)
        if self.dense:
            dense = self.dense.times_precisely(DoubleDouble.of(part)).high
        for batch in self.rows:
            dense += batch @ (batch.T @ part)
        result: Floats = (self.diagonal * operand.T).T
        for columns, sums in self.level_sums:
            dense += sums @ operand[columns]
            result[columns] += sums.T @ part
        result[self.dense_columns] = dense
        return _added(result, ((c.first, c.matrix @ operand[c.second]) for c in self.crosses))

    def _times_exactly(self, operand: DoubleDouble) -> DoubleDouble:
        assert self.precise
        return self.precise @ operand


def _added(total: Floats, pieces: Iterator[tuple[slice, Floats]]) -> Floats:
    for columns, piece in pieces:
        total[columns] += piece
    return total
