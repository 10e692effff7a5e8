"""Batch gradient descent: θ := θ − α∇J, where ∇J = Xᵀ(Xθ − y)/m.

This is Cauchy's method with a fixed learning rate α (Boyd and Vandenberghe, Convex Optimization,
section 9.3), by default on standardised features. Its steps are those of the loop in any machine
learning course. It departs from that loop in two ways:

- ∇J comes from XᵀX and Xᵀy, so a step reads no rows.
- It stops by its distance from the minimum (descent.py), since a small step proves nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy from scipy.sparse.linalg import LinearOperator, eigsh

from linfit.arrays import Floats
from linfit.linalg.gram import FullGram
from linfit.solver.descent import Descent, Steps, Terrain
from linfit.solver.preconditioner import standardising
from linfit.solver.problem import Problem, Trace

type LinearMap = Callable[[Floats], Floats]

_LANCZOS_FROM = 10  # columns: ARPACK needs a few to work with
_CURVATURE_TOLERANCE = 1e-6  # the bound on α is shown to three digits


@dataclass(frozen=True, kw_only=True)
class GradientDescent(Descent):
    alpha: float | None = None  # None is half of the largest rate that converges
    standardise: bool = True
    keeps_redundant = True  # as a student's own loop does

    def rule(self, terrain: Terrain) -> _FixedRate:
        return _FixedRate(terrain, self.alpha, self.standardise)


class _FixedRate:
    has_cheap_steps = True

    def __init__(self, terrain: Terrain, alpha: float | None, standardise: bool) -> None:
        problem = self._problem = terrain.problem
        self._standardise, self._back = standardise, problem.basis.inverse
        deviations: Floats = np.ones(len(problem))
        means = None
        if standardise:
            deviations = sample_deviations(problem)
            if problem.has_intercept:
                means = self._back.transposed.times(problem.means[:-1])
        self._scaling = standardising(deviations, means)
        self.alpha = alpha or self.largest_alpha / 2
        self.diverges = self.alpha >= self.largest_alpha

    def steps(self, residual: Floats) -> Steps:
        """θ is on the scaled features, and measured from where this run of steps began."""
        problem, alpha = self._problem, self.alpha
        to_phi: LinearMap = self.to_phi
        gradient: LinearMap = self._gradient
        hessian: LinearMap = problem.times
        if isinstance(problem.gram, FullGram):  # steps are many, so make each map one product
            to_phi, gradient = _by_matrix(to_phi, len(problem)), _by_matrix(gradient, len(problem))
            hessian = _by_matrix(hessian, len(problem))
        theta, start = np.zeros(len(problem)), residual
        while True:
            theta = theta - alpha * gradient(residual)  # θ := θ − α∇J
            move = to_phi(theta)
            residual = start - hessian(move)
            yield move, residual

    def to_phi(self, theta: Floats) -> Floats:
        return self._back.times(self._scaling.from_scaled(theta))

    def _gradient(self, residual: Floats) -> Floats:
        """∇J on the scaled features."""
        return self._scaling.gradient(self._back.transposed.times(residual)) / -self._problem.rows

    def _hessian(self, theta: Floats) -> Floats:
        return -self._gradient(self._problem.times(self.to_phi(theta)))

    @cached_property
    def largest_alpha(self) -> float:
        """2 over the largest curvature of J."""
        size, hessian = len(self._problem), self._hessian
        if isinstance(self._problem.gram, FullGram) or size < _LANCZOS_FROM:
            largest = np.linalg.eigvalsh(_as_matrix(hessian, size))[-1]
        else:
            operator = LinearOperator((size, size), hessian, dtype=float)
            start = np.random.default_rng(0).random(size)
            (largest,) = eigsh(
                operator, 1, v0=start, tol=_CURVATURE_TOLERANCE, return_eigenvectors=False
            )
        return 2 / float(largest) if largest > 0 else np.inf

    def trace(self, residual: Floats) -> Trace:
        gradient = self._gradient(residual)
        features = "scaled" if self._standardise else "unscaled"
        return Trace(
            f"textbook rule, α = {self.alpha:g}, {features} features",
            alpha=self.alpha,
            largest_alpha=self.largest_alpha,
            overshoots=bool(self.alpha * gradient @ self._hessian(gradient) > gradient @ gradient),
            is_standardised=self._standardise,
        )


def sample_deviations(problem: Problem) -> Floats:
    variances = problem.raw_variances * problem.rows / max(problem.rows - 1, 1)
    return np.where(variances > 0, np.sqrt(variances), 1.0)


def standardised_theta(problem: Problem, theta: Floats, phi: Floats) -> Floats:
    """θ as the textbook rule sees it, on standardised features."""
    scaled = theta * sample_deviations(problem)
    if problem.has_intercept:
        scaled[0] = problem.means[:-1] @ phi + problem.offset
    return scaled


def _by_matrix(function: LinearMap, size: int) -> LinearMap:
    return _as_matrix(function, size).dot


def _as_matrix(function: LinearMap, size: int) -> Floats:
    return np.column_stack([function(unit) for unit in np.eye(size)])
