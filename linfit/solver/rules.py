"""The two rules of descent. Each yields its total move so far, and the residual there."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from linfit.arrays import Floats, Mask
from linfit.solver.problem import Problem

Steps = Iterator[tuple[Floats, Floats]]


class Scaling:
    """Coordinates z in which terms are centred and scaled: term j's coefficient is scale·z."""

    def __init__(self, means: Floats | None, scales: Floats) -> None:
        self._means, self.scales = means, scales
        if means is not None:
            self._means = np.append(0.0, means[1:])

    def from_scaled(self, scaled: Floats) -> Floats:
        result = self.scales * scaled
        if self._means is not None:
            result[0] -= self._means @ result
        return result

    def gradient(self, gradient: Floats) -> Floats:
        """The same gradient with respect to z."""
        if self._means is not None:
            gradient = gradient - self._means * gradient[0]
        return self.scales * gradient


def _reciprocal(values: Floats, where: Mask) -> Floats:
    return np.divide(1.0, values, out=np.zeros(len(values)), where=where & (values > 0))


class Conjugate:
    """Conjugate directions, which choose each step and its momentum, with H's diagonal made 1."""

    def __init__(self, problem: Problem, kept: Mask) -> None:
        self._problem = problem
        diagonal = problem.spreads[:-1] + problem.penalty_diagonal
        if problem.penalty is not None and problem.has_rows and problem.rows < len(problem):
            # Scaled by the penalty alone, H has at most m + 1 distinct eigenvalues.
            diagonal = problem.penalty_diagonal.copy()
        if problem.has_intercept:
            diagonal[0] = problem.weight
        means = problem.means[:-1] if problem.has_intercept else None
        self.scaling = Scaling(means, _reciprocal(np.sqrt(diagonal), kept))
        self.least_curvature = 1.0  # met so far: an estimate of the least scaled eigenvalue

    def steps(self, residual: Floats, floor: float) -> Steps:
        """Until the scaled residual is at `floor`, or doubles can take it no further."""
        move = np.zeros(len(residual))
        direction = gradient = self.scaling.gradient(residual)
        size = float(gradient @ gradient)
        floor = max(floor**2, 1e-28 * size)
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
        self._scaling = Scaling(means, _reciprocal(deviations, kept))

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
