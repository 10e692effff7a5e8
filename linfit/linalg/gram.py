"""The Gram matrix [X y]ᵀ[X y] as something to multiply by: in full, or left in pieces."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
lazy from scipy import sparse

from linfit.arrays import Floats, Ints
from linfit.linalg.double_double import DoubleDouble, SplitMatrix, products

CANCELLED = 1e-14  # a difference of sums in doubles that is this small beside them is rounding
_EXACT_NOISE = 1e-22  # the same for sums in extended precision, which have 73 bits
_THREADED_ENTRIES = 200_000  # from here a sparse product outlasts the start of a thread


class Gram(ABC):
    """[X y]ᵀ[X y], in which the target is the last row and column."""

    exact: bool  # whether the sums were made in extended precision
    diagonal: Floats

    @property
    def noise(self) -> float:
        """A bound on the entries' relative error."""
        return _EXACT_NOISE if self.exact else CANCELLED

    @abstractmethod
    def times(self, operand: Floats) -> Floats:
        """The product with a vector or a matrix."""

    @abstractmethod
    def columns(self, chosen: Ints) -> Floats: ...

    @abstractmethod
    def _times_exactly(self, operand: DoubleDouble) -> DoubleDouble: ...

    @abstractmethod
    def less(self, columns: Ints, amounts: DoubleDouble) -> Gram:
        """With a positive semidefinite matrix taken from the products among a few columns."""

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
    def of(columns: Floats) -> FullGram:
        """The Gram matrix of a (columns, rows) array, in extended precision."""
        return FullGram(DoubleDouble.of_parts(products(columns, exact=True)), exact=True)

    def columns(self, chosen: Ints) -> Floats:
        return self.entries.high[:, chosen]

    def among(self, columns: Ints) -> FullGram:
        """The Gram matrix of some columns of X, and the target."""
        kept = np.append(columns, -1)
        return FullGram(self.entries[np.ix_(kept, kept)], self.exact)

    def less(self, columns: Ints, amounts: DoubleDouble) -> FullGram:
        parts, block = self.entries.parts, np.ix_(columns, columns)
        parts[:, *block] = (self.entries[block] - amounts).parts
        return FullGram(DoubleDouble(*parts), self.exact)

    def times(self, operand: Floats) -> Floats:
        return np.asarray(self.entries.high @ operand)

    def _times_exactly(self, operand: DoubleDouble) -> DoubleDouble:
        return self._split @ operand

    @cached_property
    def _split(self) -> SplitMatrix:
        return SplitMatrix(self.entries)


class CrossBlock(NamedTuple):
    """The products of two categorical terms' columns."""

    first: slice
    second: slice
    matrix: Any  # sparse


@dataclass(frozen=True)
class LargeTerms:
    """Columns to eliminate, a term at a time."""

    family: Sequence[slice]  # terms over the same levels, such as firm and year:firm
    others: Sequence[slice] = ()
    dummies: Sequence[slice] = ()  # those of them all that are unpenalised zeros and ones

    @staticmethod
    def columns(terms: Sequence[slice]) -> Ints:
        return np.concatenate([np.arange(0), *(np.arange(term.start, term.stop) for term in terms)])


@dataclass(frozen=True)
class PiecewiseGram(Gram):
    """A Gram matrix that is never n × n. Its size grows only with the data's non-zero entries."""

    diagonal: Floats
    dense_columns: Ints  # the positions of the d dense columns
    dense: FullGram | None  # their products,
    rows: Sequence[Floats]  # or else the columns themselves, in (d, m) batches
    level_sums: Sequence[
        tuple[slice, Floats]
    ]  # each categorical term's (d, levels) products with them
    crosses: Sequence[CrossBlock]
    precise: Callable[[], SplitMatrix] | None  # all of it again, if the sums are exact
    taken: tuple[Ints, FullGram] | None = None  # by `less`. The diagonal stays as it was

    @property
    def exact(self) -> bool:  # type: ignore[override]
        return self.precise is not None

    def less(self, columns: Ints, amounts: DoubleDouble) -> PiecewiseGram:
        return replace(self, taken=(columns, FullGram(amounts, self.exact)))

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
        if self.taken:
            result[self.taken[0]] -= self.taken[1].times(operand[self.taken[0]])
        return _added(result, ((c.first, c.matrix @ operand[c.second]) for c in self.crosses))

    def _times_exactly(self, operand: DoubleDouble) -> DoubleDouble:
        product = self._split @ operand
        if not self.taken:
            return product
        (columns, amounts), parts = self.taken, product.parts
        parts[:, columns] = (product[columns] - amounts.times_precisely(operand[columns])).parts
        return DoubleDouble(*parts)

    @cached_property
    def _split(self) -> SplitMatrix:
        assert self.precise
        return self.precise()

    def cross(self, first: slice, second: slice) -> Any:
        for cross in self.crosses:
            if (cross.first, cross.second) == (first, second):
                return cross.matrix
        return self.cross(second, first).T.tocsr()

    def block(self, down: Sequence[slice], across: Sequence[slice], diagonal: Floats) -> Any:
        """The sparse products of some categorical terms with others, about a given diagonal."""
        pieces = [
            [sparse.diags_array(diagonal[a]) if a == b else self.cross(a, b) for b in across]
            for a in down
        ]
        return pieces[0][0] if len(down) == len(across) == 1 else sparse.block_array(pieces).tocsr()

    def columns(self, chosen: Ints) -> Floats:
        """Some whole columns, which are the product with unit vectors."""
        units = np.zeros((len(self.diagonal), len(chosen)))
        units[chosen, np.arange(len(chosen))] = 1
        touched = [c for c in self.crosses if units[c.first].any() or units[c.second].any()]
        return replace(self, crosses=touched).times(units)


def _added(total: Floats, pieces: Iterator[tuple[slice, Floats]]) -> Floats:
    for columns, piece in pieces:
        total[columns] += piece
    return total
