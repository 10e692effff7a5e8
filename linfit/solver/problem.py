"""The least-squares problem that both methods solve, and the one kind of result that they give.

With H = XᵀWX + TᵀΛT and b = XᵀWy, the minimum of J is where Hφ = b.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from linfit.arrays import Floats, Ints
from linfit.extended import Extended
from linfit.solver.basis import Basis
from linfit.solver.gram import FullGram, Gram, PiecewiseGram

Status = Literal["solved", "converged", "not-converged", "diverged"]


@dataclass(frozen=True)
class Problem:
    gram: Gram  # of the n shifted terms, then the shifted target
    sums: Floats  # (n + 1): Σw·x for the same columns
    weight: float  # Σw
    rows: int
    has_intercept: bool  # as term 0
    basis: Basis
    offset: float  # the target's shift
    bounds: Ints  # runs of terms of which no two are non-zero in the same row
    penalty: Floats | None = None  # (n): the diagonal of Λ

    def __len__(self) -> int:
        return len(self.sums) - 1

    @property
    def is_full(self) -> bool:
        return isinstance(self.gram, FullGram)

    @property
    def has_rows(self) -> bool:
        return not isinstance(self.gram, FullGram) and bool(self.gram.rows)

    @property
    def is_exact(self) -> bool:
        return self.gram.exact

    @cached_property
    def means(self) -> Floats:
        return self.sums / self.weight

    @cached_property
    def spreads(self) -> Floats:
        """(n + 1): each column's sum of squares, about its mean if there is an intercept."""
        return _about_mean(self.gram.diagonal, self.sums, self.weight * self.has_intercept)

    @cached_property
    def deviations(self) -> Floats:
        """(n + 1): the spreads as root mean squares."""
        return (self.spreads / self.weight) ** 0.5

    @property
    def dense_places(self) -> Ints:
        assert isinstance(self.gram, PiecewiseGram)
        return self.gram.dense_places[:-1]

    def dense_part(self, at_most: int) -> "Problem | None":
        """The problem without its levels, if its dense terms are few and have their products."""
        gram = self.gram
        if (
            not isinstance(gram, PiecewiseGram)
            or not gram.dense
            or not 0 < len(self.dense_places) <= at_most
        ):
            return None
        return replace(
            self,
            gram=gram.dense,
            sums=self.sums[gram.dense_places],
            basis=self.basis.among(self.dense_places),
            bounds=np.arange(len(gram.dense_places)),
            penalty=None if self.penalty is None else self.penalty[self.dense_places],
        )

    def dense_products(self) -> Floats:
        """(d, n): the dense terms' products with the levels, and 0 elsewhere."""
        assert isinstance(self.gram, PiecewiseGram)
        products = np.zeros((len(self.dense_places), len(self)))
        for places, sums in self.gram.level_sums:
            products[:, places] = sums[:-1]
        return products

    @cached_property
    def raw_variances(self) -> Floats:
        """The variance of each term as the user knows it, before any shift."""
        back = self._penalised.inverse
        squares, sums = self.gram.diagonal[:-1].copy(), back.transposed.times(self.sums[:-1])
        for run in np.unique(np.searchsorted(self.bounds, back.columns, "right") - 1):
            # A run's terms share no rows, so one product serves them all.
            places, probe = slice(*self.bounds[run : run + 2]), np.zeros(len(self))
            probe[places] = 1
            squares[places] = back.transposed.times(self._gram_times(back.times(probe)))[places]
        return _about_mean(squares, sums, self.weight) / self.weight

    @cached_property
    def _penalised(self) -> Basis:
        """T for all but the intercept, which is never penalised."""
        return self.basis.without_intercept()

    def _gram_times(self, vector: Floats, target: float = 0.0) -> Floats:
        return self.gram.times(np.append(vector, target))[:-1]

    def times(self, vector: Floats, target: float = 0.0) -> Floats:
        """Hv + target·b."""
        product = self._gram_times(vector, target)
        if self.penalty is not None:
            shift = self._penalised
            product += shift.transposed.times(self.penalty * shift.times(vector))
        return product

    def times_precisely(self, vector: Extended, target: float = 0.0) -> Floats:
        """The same, rounded only at the end, if the sums are precise enough for that to help."""
        if not self.is_exact:
            return self.times(vector.high, target)
        product = self.gram.times_precisely(vector.append(target))[:-1]
        if self.penalty is not None:
            shift = self._penalised
            product += shift.transposed.times_precisely(
                shift.times_precisely(vector) * self.penalty
            )
        return product.high

    def times_columns(self, columns: Floats) -> Floats:
        """H times an (n, k) matrix, precisely as far as the data goes."""
        assert isinstance(self.gram, FullGram)
        product = self.gram.times_columns(columns)
        if self.penalty is None:
            return product
        shift = self._penalised
        return product + shift.transposed.times(self.penalty[:, None] * shift.times(columns))

    def residual(self, coefficients: Extended) -> Floats:
        """b − Hφ, which is −m∇J."""
        return -self.times_precisely(coefficients, -1.0)

    @cached_property
    def penalty_diagonal(self) -> Floats:
        """The diagonal of TᵀΛT."""
        if self.penalty is None:
            return np.zeros(len(self))
        shift = self._penalised
        spill = self.penalty[shift.rows] * shift.values.high**2
        return self.penalty + np.bincount(shift.columns, spill, len(self))

    def matrix(self) -> Floats:
        """H in doubles."""
        assert isinstance(self.gram, FullGram)
        matrix = self.gram.entries.high[:-1, :-1]
        if self.penalty is None:
            return matrix
        back = self._penalised.transposed
        return matrix + back.times(back.times(np.diag(self.penalty)).T)

    def squared_error(self, coefficients: Extended) -> float:
        """Σw·e²."""
        vector = coefficients.append(-1.0)
        product = self.gram.times_precisely(vector)
        if self.is_exact:
            return max(math.fsum((vector * product).parts.ravel()), 0.0)
        return max(float(vector.high @ product.high), 0.0)

    def cost(self, coefficients: Extended, squared_error: float | None = None) -> float:
        """J = (Σw·e² + Σλθ²) / 2m."""
        total = self.squared_error(coefficients) if squared_error is None else squared_error
        if self.penalty is not None:
            total += float(self.penalty @ self._penalised.times_precisely(coefficients).high ** 2)
        return total / (2 * self.rows)

    def theta_of(self, coefficients: Extended) -> Floats:
        return self.basis.times_precisely(self._with_offset(coefficients, self.offset)).high

    def coefficients_of(self, theta: Floats) -> Extended:
        shifted = self.basis.inverse.times_precisely(Extended.of(theta))
        return self._with_offset(shifted, -self.offset)

    def _with_offset(self, coefficients: Extended, offset: float) -> Extended:
        return coefficients + np.pad([offset], (0, len(self) - 1)) if offset else coefficients


def _about_mean(squares: Floats, sums: Floats, weight: float) -> Floats:
    if not weight:
        return squares
    centred = squares - sums * (sums / weight)
    return np.where(centred > 1e-14 * squares, centred, 0.0)


@dataclass(frozen=True)
class Solution:
    coefficients: Extended  # φ
    status: Status
    iterations: int | None = None
    steps: list[int] = field(default_factory=list)  # those at which J was recorded
    costs: list[float] = field(default_factory=list)
    distance: float = 0.0  # from the minimum, relative to the largest scaled coefficient
    distance_is_estimate: bool = False
    wants_precision: bool = False  # whether sums in doubles may have held descent back
    alpha: float | None = None  # of the textbook rule,
    largest_alpha: float | None = None  # which diverges from here on
