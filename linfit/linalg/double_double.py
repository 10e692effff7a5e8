"""Extended precision at the speed of doubles.

A number is held as the unevaluated sum of two doubles. Long sums get their accuracy from Ozaki's
splitting: values rounded to a coarse common grid add and multiply without error, in any order, so
BLAS and `bincount` can do the work. What the rounding left over is small, and so are its errors.

Sums that are only stored and added travel as `parts`: a plain array whose first axis holds either
the high part alone, or the high and the low part.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.sparse import csc_array, csr_array

from linfit.arrays import Floats, Ints

_CACHED_CELLS, _LONG_RUN = 1 << 18, 4096  # what stays in the cache; and rows that keep BLAS busy


@dataclass(frozen=True)
class DoubleDouble:
    """An array of numbers `high + low`, where `high` alone is the nearest double."""

    high: Floats
    low: Floats

    @staticmethod
    def of(values: Floats | DoubleDouble) -> DoubleDouble:
        if isinstance(values, DoubleDouble):
            return values
        shape = np.shape(values)  # broadcasting saves memory, but is slow to set up
        is_small = math.prod(shape) < _LONG_RUN
        return DoubleDouble(values, np.zeros(shape) if is_small else np.broadcast_to(0.0, shape))

    @staticmethod
    def of_parts(parts: Floats) -> DoubleDouble:
        return DoubleDouble(*parts) if len(parts) == 2 else DoubleDouble.of(parts[0])

    @property
    def parts(self) -> Floats:
        return np.array([self.high, self.low])

    def __getitem__(self, index: Any) -> DoubleDouble:
        return DoubleDouble(self.high[index], self.low[index])

    def __neg__(self) -> DoubleDouble:
        return DoubleDouble(-self.high, -self.low)

    def __add__(self, addend: Floats | DoubleDouble) -> DoubleDouble:
        other = DoubleDouble.of(addend)
        rough = _two_sum(self.high, other.high)
        return _two_sum(rough.high, rough.low + self.low + other.low)

    def __sub__(self, subtrahend: Floats | DoubleDouble) -> DoubleDouble:
        return self + -subtrahend

    def __mul__(self, factor: Floats | DoubleDouble) -> DoubleDouble:
        other = DoubleDouble.of(factor)
        rough = two_product(self.high, other.high)
        return _two_sum(rough.high, rough.low + self.high * other.low + self.low * other.high)

    def scaled(self, power_of_two: Floats) -> DoubleDouble:
        return DoubleDouble(self.high * power_of_two, self.low * power_of_two)

    def append(self, value: float) -> DoubleDouble:
        return DoubleDouble(np.append(self.high, value), np.append(self.low, 0.0))


def _two_sum(a: Floats, b: Floats) -> DoubleDouble:
    """a + b without error (Knuth)."""
    total = a + b
    b_taken = total - a
    return DoubleDouble(total, (a - (total - b_taken)) + (b - b_taken))


def two_product(a: Floats, b: Floats) -> DoubleDouble:
    """a × b without error (Dekker)."""

    def halves(values: Floats) -> tuple[Floats, Floats]:
        spread = values * (2.0**27 + 1)
        high = spread - (spread - values)
        return high, values - high

    (a1, a2), (b1, b2), product = halves(a), halves(b), a * b
    return DoubleDouble(product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2)


def power_above(bound: Floats) -> Floats:
    """The least power of two above each bound, or 1 for a bound of 0."""
    return np.asarray(np.ldexp(1.0, np.frexp(bound)[1]))


def _split(values: Floats, bound: Floats, bits: int) -> tuple[Floats, Floats]:
    """Values rounded to a grid `bits` binary places below `bound`, and what is left over."""
    magnet = power_above(bound) * (1.5 * 2.0 ** (52 - bits))
    high = values + magnet
    high -= magnet
    return high, values - high


def products(columns: Floats, exact: bool) -> Floats:
    """XᵀX as parts, for the (k, m) array Xᵀ. If exact, it is good to 73 bits or more."""
    if not exact:
        # `@` would hold the interpreter's lock where the result is small.
        plain: Floats = np.dot(columns, columns.T)
        return plain[None]
    if (pieces := min(columns.size // _CACHED_CELLS, columns.shape[1] // _LONG_RUN)) > 1:
        return add_parts([products(piece, exact) for piece in np.array_split(columns, pieces, 1)])
    # By Cauchy-Schwarz, no partial sum of 26-bit columns' products needs more than 53 bits.
    norms = np.sqrt(np.vecdot(columns, columns))
    high, low = _split(columns, norms[:, None], 26)
    leading = np.dot(high, high.T)
    high += columns
    rest = np.dot(high, low.T)
    return _two_sum(leading, (rest + rest.T) / 2).parts


def add_parts(addends: Sequence[Floats]) -> Floats:
    if len(addends[0]) == 1:
        return sum(addends[1:], addends[0])
    first, *rest = map(DoubleDouble.of_parts, addends)
    return sum(rest, first).parts


class Addends:
    """(parts, k, m) values, made ready once to be summed by any grouping of the m."""

    def __init__(self, parts: Floats, exact: bool) -> None:
        self._shape = 1 + exact, parts.shape[1]
        # A sparse product sums many rows in one sweep. For a few, it is not worth its import.
        self._is_bulk = math.prod(self._shape) > 4 and parts[0].size > 1 << 16
        self._rows = parts[0]
        if exact:
            high, low = _split(parts[0], np.abs(parts[0]).sum(axis=1, keepdims=True), 50)
            if len(parts) == 2:
                low += parts[1]
            self._rows = np.empty(
                (2 * len(high), high.shape[1]), order="F" if self._is_bulk else "C"
            )
            self._rows[: len(high)], self._rows[len(high) :] = high, low

    def sum_by(self, groups: Ints, size: int) -> Floats:
        """The (parts, k, size) sums."""
        if self._is_bulk:
            entries = np.ones(len(groups)), groups, np.arange(len(groups) + 1, dtype=groups.dtype)
            totals = (csc_array(entries, (size, len(groups))) @ self._rows.T).T
        else:
            groups = groups.astype(np.intp, copy=False)
            totals = np.array([np.bincount(groups, row, size) for row in self._rows], float)
        parts: Floats = totals.reshape(*self._shape, size)
        return _two_sum(*parts).parts if len(parts) == 2 else parts


@dataclass(frozen=True)
class SparseMatrix:
    """A square matrix as entries, of which any at the same position add up."""

    rows: Ints
    columns: Ints
    values: DoubleDouble

    def __matmul__(self, vector: DoubleDouble) -> DoubleDouble:
        size, addends = len(vector.high), self.values * vector[self.columns]
        # Sums of very different sizes are made alike, so that one grid suits them all.
        scale = power_above(np.bincount(self.rows, np.abs(addends.high), size).astype(float))
        sums = Addends(addends.parts[:, None] / scale[self.rows], exact=True).sum_by(
            self.rows, size
        )
        return DoubleDouble(*sums[:, 0] * scale)


class SplitMatrix:
    """A positive semidefinite matrix, sliced once so that its products are good to 90 bits."""

    def __init__(
        self, matrix: DoubleDouble, positions: tuple[Ints, Ints] | None = None, size: int = 0
    ) -> None:
        """From a square array, or from the entries of a sparse matrix and their positions."""
        if positions is None:
            diagonal = matrix.high.diagonal()
        else:
            diagonal = np.bincount(positions[0], matrix.high * np.equal(*positions), size).astype(
                float
            )
        scale = self._scale = power_above(np.sqrt(np.abs(diagonal)))
        self._bits = (52 - len(scale).bit_length()) // 2
        scales = (
            np.outer(scale, scale)
            if positions is None
            else np.multiply(*scale[np.array(positions)])
        )
        self._slices: Sequence[Any] = self._slice(matrix.scaled(1 / scales), np.ones(1))
        if positions is not None:
            self._slices = [csr_array((part, positions), (size, size)) for part in self._slices]

    def _slice(self, values: DoubleDouble, bound: Floats) -> tuple[Floats, Floats, Floats]:
        first, rest = _split(values.high, bound, self._bits)
        second, rest = _split(rest, bound * 2.0**-self._bits, self._bits)
        return first, second, rest + values.low

    def __matmul__(self, vectors: DoubleDouble) -> DoubleDouble:
        scale = self._scale.reshape(-1, *[1] * (vectors.high.ndim - 1))
        vectors = vectors.scaled(scale)
        v1, v2, v3 = self._slice(vectors, np.abs(vectors.high).max(axis=0, keepdims=True))
        a1, a2, a3 = self._slices
        rounded = a1 @ v3 + a2 @ (v2 + v3) + a3 @ vectors.high
        total: DoubleDouble = _two_sum(a1 @ v1, a1 @ v2) + a2 @ v1 + rounded
        return total.scaled(scale)
