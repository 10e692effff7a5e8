"""The lasso and the elastic net: the minimum of J + λΣ|θⱼ|, from XᵀX alone.

At that minimum the slope of J along each coefficient is −λ·sign(θⱼ), or within ±λ where θⱼ is 0.
An active-set method finds it (Osborne, Presnell and Turlach, IMA Journal of Numerical Analysis,
2000). With the signs fixed the problem is a normal equation on the terms kept, so each round takes
in the term that most breaks the conditions, solves, and lets go of any term that would cross 0.

The usual method, coordinate descent, only approaches the minimum, and crawls where columns are
alike. This one ends there. A column that repeats the kept ones takes the place of one of them.
"""

from dataclasses import dataclass

import numpy as np

from linfit.arrays import Floats
from linfit.linalg.double_double import DoubleDouble
from linfit.linalg.gram import FullGram
from linfit.solver.problem import Problem, Solution

TOLERANCE = 1e-8  # in the optimality conditions, as a share of λ
_NO_BREACH = 1e-10  # the same share, below which a term is not worth taking in
_ROUNDING = 1e-14  # of the greatest slope at θ = 0: no slope is known more closely
_TIE = 1e-7  # breaches so alike go to the earlier term, so that rounding never decides
_REPEATS = 1e-13  # of a column's spread: if the kept columns leave less, it is a blend of them
_ROUNDS_PER_TERM, _REFINEMENTS = 20, 3


@dataclass(frozen=True)
class Lasso:
    def solve(self, problem: Problem) -> Solution:
        path = LassoPath(problem)
        for _ in range(_REFINEMENTS):  # iterative refinement, as for the normal equation
            phi = path.at(1.0)
            path.correct(problem.residual(phi))
        breach = path.breach(1.0)
        return Solution(
            phi,
            "solved" if breach <= TOLERANCE else "not-converged",
            distance=breach,
            wants_precision=breach > TOLERANCE,
        )


class LassoPath:
    """Solutions for multiples of the problem's λ. Each starts from the one before."""

    def __init__(self, problem: Problem) -> None:
        assert problem.l1 is not None
        assert problem.penalty is not None
        assert isinstance(problem.gram, FullGram)
        self._problem, products = problem, problem.gram.entries
        if problem.has_intercept:  # it is never penalised, so eliminate it
            means = DoubleDouble.of(products.high[0] / problem.weight)
            means += (products[0] - means * products[0, 0]).high / problem.weight
            products = products - products[0][:, None] * means
        self._live = np.flatnonzero((problem.centred_squares[:-1] > 0) & (problem.l1 > 0))
        # In these units every term has the same penalty, of 1.
        self._units = units = problem.l1[self._live]
        matrix = products.high[np.ix_(self._live, self._live)] + np.diag(
            problem.penalty[self._live]
        )
        self._matrix = matrix / np.outer(units, units)
        self._right = products.high[self._live, -1] / units
        self.largest = float(np.abs(self._right).max(initial=0))  # from this multiple on, θ is 0
        self._kept: list[int] = []
        self._values, self._signs = np.zeros((2, 0))
        self._rows, self._root = np.zeros((2, len(units), len(units)))  # for the first k kept

    def at(self, multiple: float) -> DoubleDouble:
        bar = multiple * (1 + _NO_BREACH) + _ROUNDING * self.largest
        for _ in range(_ROUNDS_PER_TERM * len(self._live)):
            self._settle(multiple)
            sizes = np.abs(slopes := self._slopes())
            sizes[self._kept] = 0
            if (worst := sizes.max()) <= bar:
                break
            term = int((sizes >= worst - _TIE * (worst - bar)).argmax())
            if not self._take_in(term, np.sign(slopes[term])):
                break
        return self._phi()

    def correct(self, residual: Floats) -> None:
        """Make the slopes here those of a more precise residual."""
        self._right += residual[self._live] / self._units - self._slopes()

    def breach(self, multiple: float) -> float:
        """By how much of λ the optimality conditions fail, beyond rounding."""
        slopes = self._slopes()
        excess = np.abs(slopes) - multiple
        excess[self._kept] = np.abs(slopes[self._kept] - multiple * self._signs)
        return max(float(excess.max(initial=0)) - _ROUNDING * self.largest, 0) / multiple

    def _slopes(self) -> Floats:
        """How steeply J falls along each term, without the penalty."""
        return np.asarray(self._right - self._values @ self._rows[: len(self._kept)])

    def _solve(self, vector: Floats) -> Floats:
        root = self._root[: len(vector), : len(vector)]
        return np.asarray(root @ (vector @ root))

    def _settle(self, multiple: float) -> None:
        """Go to the minimum over the kept terms."""
        while self._kept:
            step = self._solve(self._slopes()[self._kept] - multiple * self._signs)
            if self._move(step, 1.0) is None:
                return

    def _move(self, step: Floats, most: float) -> float | None:
        """Steps until a term reaches 0, and drops that term.

        Gives the length of the step, or None if none did.
        """
        shrinking = np.flatnonzero(step * self._signs < 0)
        lengths = -self._values[shrinking] / step[shrinking]
        if not len(lengths) or (length := float(lengths.min())) > most:
            self._values = self._values + most * step if most < np.inf else self._values
            return None
        self._values = self._values + length * step
        self._let_go(int(shrinking[lengths.argmin()]))
        return length

    def _take_in(self, term: int, sign: float) -> bool:
        value, own = 0.0, self._matrix[term, term]
        while True:
            size, column = len(self._kept), self._matrix[term, self._kept]
            blend = self._solve(column)
            blend += self._solve(column - (blend @ self._rows[:size])[self._kept])
            left = own - column @ blend
            noise = _REPEATS * max(own, np.square(blend) @ self._matrix[self._kept, self._kept])
            if left > noise:
                break
            # Trading the blend for this term keeps the fit as it is, and lowers the penalty.
            if (length := self._move(-sign * blend, np.inf)) is None:
                return False
            value += sign * length
        self._root[size, :size] = 0
        self._root[: size + 1, size] = np.append(-blend, 1) / np.sqrt(left)
        self._rows[size] = self._matrix[term]
        self._kept.append(term)
        self._values, self._signs = np.append(self._values, value), np.append(self._signs, sign)
        return True

    def _let_go(self, index: int) -> None:
        """A Householder reflection puts all of the term into one column of the root, which goes."""
        last = len(self._kept) - 1
        root = self._root[: last + 1, : last + 1]
        mirror = root[index].copy()
        mirror[last] += np.copysign(np.linalg.norm(mirror), mirror[last])
        root -= np.outer(root @ mirror, 2 * mirror / (mirror @ mirror))
        for array in root, self._rows, self._values, self._signs:
            array[index] = array[last]
        self._kept[index] = self._kept[last]
        self._kept.pop()
        self._values, self._signs = self._values[:last], self._signs[:last]

    def _phi(self) -> DoubleDouble:
        problem, phi = self._problem, np.zeros(len(self._problem))
        phi[self._live[self._kept]] = self._values / self._units[self._kept]
        if not problem.has_intercept:
            return DoubleDouble.of(phi)
        intercept = np.eye(1, len(phi))[0] / problem.weight
        phi += intercept * (problem.sums[-1] - problem.sums[:-1] @ phi)
        return DoubleDouble.of(phi)
