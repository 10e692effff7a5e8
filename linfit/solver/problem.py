"""The least-squares problem that every solver takes, and the one kind of result that they give.

Solvers work on shifted columns, whose coefficients are φ. The user's are θ = Tφ (basis.py). With

    H = XᵀWX + TᵀΛT   (m times the Hessian of J; Λ is ridge's diagonal)   and   b = XᵀWy,

the gradient is ∇J = (Hφ − b)/m, and the minimum of J is where Hφ = b.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Protocol

import numpy as np

from linfit.arrays import Floats, Ints
from linfit.linalg.basis import Basis
from linfit.linalg.cholesky import Factor, factorise
from linfit.linalg.double_double import DoubleDouble
from linfit.linalg.gram import CANCELLED, FullGram, Gram

# "abandoned" is for a caller that can accumulate more precisely: see `Problem.is_provisional`.
type Status = Literal["solved", "converged", "not-converged", "diverged", "abandoned"]


@dataclass(frozen=True)
class Problem:
    gram: Gram  # of the n shifted columns of X, then the shifted target
    sums: Floats  # (n + 1): Σw·x for the same columns
    weight: float  # Σw
    rows: int
    has_intercept: bool  # as column 0
    basis: Basis
    offset: float  # the target's shift
    bounds: Ints  # where each term's columns start. No two of a term's are non-zero in one row
    penalty: Floats | None = None  # (n): the diagonal of Λ
    l1: Floats | None = None  # (n): the lasso's charge on each |θ|, times Σw
    is_provisional: bool = False  # if it proves ill-conditioned, better sums can be had
    precedence: Ints | None = None  # a rank for each column. Of redundant ones, the last must go
    unreduced: Floats | None = None  # the diagonal, before any levels were eliminated

    @staticmethod
    def of_arrays(x: Floats, y: Floats, ridge: float = 0.0) -> Problem:
        """The problem for an (m, n) matrix whose first column is the ones."""
        columns, size = np.vstack([x.T, y]), x.shape[1]
        penalty = np.append(0, np.full(size - 1, ridge)) if ridge else None
        gram, sums, bounds = FullGram.of(columns), columns.sum(axis=1), np.arange(size + 1)
        return Problem(gram, sums, len(y), len(y), True, Basis.identity(), 0.0, bounds, penalty)

    def __len__(self) -> int:
        return len(self.sums) - 1

    @property
    def is_exact(self) -> bool:
        return self.gram.exact

    @property
    def is_penalised(self) -> bool:
        return self.penalty is not None

    @cached_property
    def factor(self) -> Factor:
        """H's Cholesky factor, made once for all the solvers and statistics that use it."""
        factor = factorise(self, stop_at_suspect=self.is_provisional)
        has_choice = factor.relations and factor.is_complete and factor.surplus_from is None
        if self.precedence is None or not has_choice or (np.diff(self.precedence) >= 0).all():
            return factor
        assert isinstance(self.gram, FullGram)
        order = np.argsort(self.precedence, kind="stable")
        return factorise(self.among(order, self.gram.among(order))).restored(order)

    def among(self, columns: Ints, gram: Gram) -> Problem:
        """The problem on some columns alone, given their Gram matrix with the target."""
        return replace(
            self,
            gram=gram,
            sums=self.sums[np.append(columns, -1)],
            basis=self.basis.among(columns),
            bounds=np.arange(len(columns) + 1),
            penalty=None if self.penalty is None else self.penalty[columns],
            is_provisional=False,
            precedence=None if self.precedence is None else self.precedence[columns],
            unreduced=None if self.unreduced is None else self.unreduced[np.append(columns, -1)],
        )

    # The columns' means and spreads.

    @property
    def squares(self) -> Floats:
        """(n + 1): Σw·x², which sets the size of each column's rounding errors."""
        return self.gram.diagonal if self.unreduced is None else self.unreduced

    @cached_property
    def means(self) -> Floats:
        return self.sums / self.weight

    @cached_property
    def centred_squares(self) -> Floats:
        """(n + 1): each column's sum of squares, about its mean if there is an intercept."""
        return _about_mean(self.squares, self.sums, self.weight * self.has_intercept)

    @cached_property
    def deviations(self) -> Floats:
        """(n + 1): the spreads as root mean squares."""
        return (self.centred_squares / self.weight) ** 0.5

    @cached_property
    def raw_variances(self) -> Floats:
        """The variance of each column as the user knows it, before any shift."""
        back = self._slopes.inverse
        squares, sums = self.gram.diagonal[:-1].copy(), back.transposed.times(self.sums[:-1])
        for term in np.unique(np.searchsorted(self.bounds, back.columns, "right") - 1):
            # A term's columns share no rows, so one product serves them all.
            columns, probe = slice(*self.bounds[term : term + 2]), np.zeros(len(self))
            probe[columns] = 1
            squares[columns] = back.transposed.times(self._gram_times(back.times(probe)))[columns]
        return _about_mean(squares, sums, self.weight) / self.weight

    # Products with H.

    @cached_property
    def _slopes(self) -> Basis:
        """T for all but the intercept, which is never penalised."""
        return self.basis.without_intercept()

    def _gram_times(self, vector: Floats, target: float = 0.0) -> Floats:
        return self.gram.times(np.append(vector, target))[:-1]

    def penalty_times(self, operand: Floats) -> Floats:
        assert self.penalty is not None
        return self._slopes.transposed.times((self.penalty * self._slopes.times(operand).T).T)

    def times(self, vector: Floats, target: float = 0.0) -> Floats:
        """Hv + target·b."""
        product = self._gram_times(vector, target)
        if self.penalty is not None:
            product += self.penalty_times(vector)
        return product

    def times_precisely(self, vector: DoubleDouble, target: float = 0.0) -> Floats:
        """The same, rounded only at the end, if the sums are precise enough for that to help."""
        if not self.is_exact:
            return self.times(vector.high, target)
        product = self.gram.times_precisely(vector.append(target))[:-1]
        if self.penalty is not None:
            penalised = self._slopes.times_precisely(vector) * self.penalty
            product += self._slopes.transposed.times_precisely(penalised)
        return product.high

    def times_columns(self, columns: Floats) -> Floats:
        """H times an (n, k) matrix, precisely as far as the data goes."""
        product = self.gram.times_columns(columns)
        return product if self.penalty is None else product + self.penalty_times(columns)

    def residual(self, phi: DoubleDouble) -> Floats:
        """b − Hφ, which is −m∇J."""
        return -self.times_precisely(phi, -1.0)

    @cached_property
    def penalty_diagonal(self) -> Floats:
        """The diagonal of TᵀΛT."""
        if self.penalty is None:
            return np.zeros(len(self))
        spill = self.penalty[self._slopes.rows] * self._slopes.values.high**2
        return self.penalty + np.bincount(self._slopes.columns, spill, len(self))

    def matrix(self) -> Floats:
        """H in doubles."""
        assert isinstance(self.gram, FullGram)
        matrix = self.gram.entries.high[:-1, :-1]
        if self.penalty is None:
            return matrix
        back = self._slopes.transposed
        return matrix + back.times(back.times(np.diag(self.penalty)).T)

    # The cost, and the user's coefficients.

    def squared_error(self, phi: DoubleDouble) -> float:
        """Σw·e²."""
        vector = phi.append(-1.0)
        product = self.gram.times_precisely(vector)
        if self.is_exact:
            return max(math.fsum((vector * product).parts.ravel()), 0.0)
        return max(float(vector.high @ product.high), 0.0)

    def cost(self, phi: DoubleDouble, squared_error: float | None = None) -> float:
        """J = (Σw·e² + Σλθ²) / 2m, and the lasso's λΣ|θ|."""
        total = self.squared_error(phi) if squared_error is None else squared_error
        if self.penalty is not None:
            total += float(self.penalty @ self._slopes.times_precisely(phi).high ** 2)
        if self.l1 is not None:
            total += 2 * float(self.l1 @ np.abs(phi.high))
        return total / (2 * self.rows)

    def theta_of(self, phi: DoubleDouble) -> Floats:
        return self.basis.times_precisely(self._with_offset(phi, self.offset)).high

    def phi_of(self, theta: Floats) -> DoubleDouble:
        shifted = self.basis.inverse.times_precisely(DoubleDouble.of(theta))
        return self._with_offset(shifted, -self.offset)

    def _with_offset(self, phi: DoubleDouble, offset: float) -> DoubleDouble:
        return phi + offset * np.eye(1, len(self))[0] if offset else phi


def _about_mean(squares: Floats, sums: Floats, weight: float) -> Floats:
    if not weight:
        return squares
    centred = squares - sums * (sums / weight)
    return np.where(centred > CANCELLED * squares, centred, 0.0)


@dataclass(frozen=True)
class Trace:
    """How an iterative solver got to its answer."""

    rule: str
    steps: list[int] = field(default_factory=list)  # those at which J was recorded
    costs: list[float] = field(default_factory=list)
    path: list[Floats] = field(default_factory=list)  # φ there, if it can be drawn in a plane
    alpha: float | None = None  # of gradient descent,
    largest_alpha: float | None = None  # which diverges from here on
    overshoots: bool = False  # whether its next step would pass the lowest point on its line
    is_standardised: bool = True
    batch_size: int | None = None
    is_stochastic: bool = False  # whether a batch is fewer than all the rows


@dataclass(frozen=True)
class Solution:
    phi: DoubleDouble
    status: Status
    factor: Factor | None = None  # if the solver made one: it gives rank and standard errors
    distance: float = 0.0  # from the minimum, relative to the largest scaled coefficient
    distance_is_estimate: bool = False
    wants_precision: bool = False  # whether sums in doubles may have cost digits
    trace: Trace | None = None
    screened: Factor | None = None  # with no factor: the relations that were found all the same
    shares_theta: bool = False  # whether redundant columns took part, and so have no θ of 0

    @property
    def is_at_end(self) -> bool:
        """Whether the solver reached the minimum."""
        return self.status in ("solved", "converged")

    @property
    def iterations(self) -> int | None:
        return self.trace.steps[-1] if self.trace else None


class Solver(Protocol):
    def solve(self, problem: Problem) -> Solution: ...


def abandoned(problem: Problem) -> Solution:
    return Solution(DoubleDouble.of(np.zeros(len(problem))), "abandoned", wants_precision=True)
