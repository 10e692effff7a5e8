"""The two rules of descent. Each yields its total move so far, and the residual there."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from linfit.arrays import Floats, Mask
from linfit.extended import Extended
from linfit.solver.problem import Problem
from linfit.solver.scaling import Scaling, standardising

Steps = Iterator[tuple[Floats, Floats]]


class Conjugate:
    """Conjugate directions, which choose each step and its momentum."""

    def __init__(self, problem: Problem, scaling: Scaling) -> None:
        self._problem, self.scaling = problem, scaling
        self.least_curvature = 1.0  # met so far: an estimate of the least scaled eigenvalue
        # Pushed below rounding, descent would wander along the flat directions of a singular H.
        self._floor = 1e-30 * problem.spreads[-1] if problem.penalty is None else 0.0

    def steps(self, residual: Floats) -> Steps:
        """Each direction is made conjugate to the last, until doubles can go no further."""
        move = np.zeros(len(residual))
        direction = gradient = self.scaling.gradient(residual)
        size = float(gradient @ gradient)
        floor = max(self._floor, 1e-28 * size)
        while size > floor:
            step = self.scaling.from_scaled(direction)
            bend = self._problem.times(step)
            if (curvature := float(step @ bend)) <= 0:
                return
            length = float(direction @ direction)
            self.least_curvature = min(self.least_curvature, curvature / length)
            move = move + size / curvature * step
            residual = residual - size / curvature * bend
            yield move, residual
            gradient, previous = self.scaling.gradient(residual), size
            size = float(gradient @ gradient)
            direction = gradient + size / previous * direction

    def careful_steps(self, residual: Floats, rank: int) -> Steps:
        """Each is made conjugate to all before it, so that `rank` steps do for any conditioning."""
        move = np.zeros(len(residual))
        taken, bends = np.zeros((2, rank, len(residual)))
        for count in range(rank):
            step = self.scaling.from_scaled(self.scaling.gradient(residual))
            for _ in range(2):  # the second removes the rounding of the first
                step -= (bends[:count] @ step) @ taken[:count]
            bend = self._problem.times_precisely(Extended.of(step))
            if not (curvature := float(step @ bend)) > 0:
                return
            taken[count], bends[count] = step / curvature**0.5, bend / curvature**0.5
            length = taken[: count + 1] @ residual
            move = move + length @ taken[: count + 1]
            residual = residual - length @ bends[: count + 1]
            yield move, residual


class Textbook:
    """θ := θ − α∇J, on standardised terms or on the terms as they are."""

    def __init__(self, problem: Problem, kept: Mask, standardise: bool) -> None:
        self._problem, self._back = problem, problem.basis.inverse
        self._forth = self._back.transposed
        deviations: Floats = np.ones(len(problem))
        means = None
        if standardise:
            deviations = _sample_deviations(problem)
            means = self._forth.times(problem.means[:-1]) if problem.has_intercept else None
        self._scaling = standardising(deviations, means, kept)

    def _move(self, scaled: Floats) -> Floats:
        return self._back.times(self._scaling.from_scaled(scaled))

    def _gradient(self, residual: Floats) -> Floats:
        return self._scaling.gradient(self._forth.times(residual)) / self._problem.rows

    @cached_property
    def largest_alpha(self) -> float:
        """2 over the largest curvature of J."""
        size = len(self._problem)

        def curvature(scaled: Floats) -> Floats:
            return self._gradient(self._problem.times(self._move(scaled)))

        if self._problem.is_full or size < 10:
            largest = np.linalg.eigvalsh(_as_matrix(curvature, size))[-1]
        else:
            from scipy.sparse.linalg import LinearOperator, eigsh

            operator = LinearOperator((size, size), curvature, dtype=float)
            start = np.random.default_rng(0).random(size)
            largest = eigsh(operator, 1, v0=start, tol=1e-6, return_eigenvectors=False)[0]
        return 2 / float(largest) if largest > 0 else np.inf

    def steps(self, residual: Floats, alpha: float) -> Steps:
        def stride(residual: Floats) -> Floats:
            return self._move(alpha * self._gradient(residual))

        advance: Callable[[Floats], Floats] = stride
        bend: Callable[[Floats], Floats] = self._problem.times
        if self._problem.is_full:  # steps are many: make each two products
            advance, bend = _as_matrix(stride, len(residual)).dot, self._problem.matrix().dot
        move = np.zeros(len(residual))
        while True:
            step = advance(residual)
            move, residual = move + step, residual - bend(step)
            yield move, residual


def _sample_deviations(problem: Problem) -> Floats:
    variances = problem.raw_variances * problem.rows / max(problem.rows - 1, 1)
    return np.where(variances > 0, np.sqrt(variances), 1.0)


def standardised_theta(problem: Problem, theta: Floats, coefficients: Floats) -> Floats:
    """θ as the textbook rule sees it, on standardised terms."""
    scaled = theta * _sample_deviations(problem)
    if problem.has_intercept:
        scaled[0] = problem.means[:-1] @ coefficients + problem.offset
    return scaled


def _as_matrix(function: Callable[[Floats], Floats], size: int) -> Floats:
    return np.column_stack([function(unit) for unit in np.eye(size)])
