"""How far descent still is from the minimum: measured, bounded or estimated."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from linfit.arrays import Floats
from linfit.linalg.cholesky import Factor
from linfit.solver.preconditioner import Preconditioner
from linfit.solver.problem import Problem

_LEAST_SIZE = 1e-5  # of the target's spread: smaller coefficients count as next to nothing
_CAUTION = 0.1  # the root of the least curvature is never presumed to be greater than this


class ErrorEstimate(Protocol):
    is_certain: bool

    def distance(self, phi: Floats, residual: Floats) -> float: ...


def scaled_error(problem: Problem, phi: Floats, error: Floats) -> float:
    """The largest error on scaled terms, against the largest coefficient there."""
    deviations = problem.deviations[:-1]
    level = abs(problem.means[:-1] @ error) if problem.has_intercept else 0.0
    worst = max(np.abs(deviations * error).max(), level) / _size(problem, deviations, phi)
    if problem.basis.is_curved:  # the user's terms differ from the solver's: hold to both
        deviations = np.sqrt(problem.raw_variances)
        theta, error = problem.basis.times(phi), problem.basis.times(error)
        worst = max(worst, np.abs(deviations * error).max() / _size(problem, deviations, theta))
    return float(worst)


def _target_size(problem: Problem) -> float:
    return float(problem.deviations[-1] or abs(problem.offset) or 1.0)


def _size(problem: Problem, deviations: Floats, phi: Floats) -> float:
    """The largest scaled coefficient, unless all are next to nothing."""
    return float(max(np.abs(deviations * phi).max(), _LEAST_SIZE * _target_size(problem)))


class Measured:
    """With the shared factorisation, the error is simply H⁻¹ times the residual."""

    is_certain = True

    def __init__(self, problem: Problem, factor: Factor) -> None:
        self._problem, self._factor = problem, factor

    def distance(self, phi: Floats, residual: Floats) -> float:
        error = self._factor.solve(residual)
        return scaled_error(self._problem, phi + error, error)


class Bounded:
    """Under ridge, H is at least Λ once the pivots are eliminated, which bounds the error."""

    def __init__(self, problem: Problem, scaling: Preconditioner) -> None:
        assert problem.penalty is not None
        self._problem, self._scaling = problem, scaling
        self.is_certain = not problem.basis.is_curved  # shifted powers blur the bound
        self._to_theta = problem.basis.without_intercept().inverse.transposed
        self._slack = np.divide(
            1, problem.penalty, out=np.zeros(len(problem)), where=scaling.scales > 0
        )
        inverse_diagonal = self._slack.copy()
        inverse_diagonal[scaling.pivots] = (
            np.square(scaling.root).sum(axis=1)
            + np.square(scaling.root @ scaling.coupling) @ self._slack
        )
        self._reach = np.sqrt((problem.raw_variances * inverse_diagonal).max())

    def distance(self, phi: Floats, residual: Floats) -> float:
        own, centred = self._scaling.split(residual)
        energy = own @ own + np.square(self._to_theta.times(centred)) @ self._slack
        size = _size(self._problem, self._problem.deviations[:-1], phi)
        return float(self._reach * np.sqrt(energy) / size)


class Estimated:
    """The error in the fitted values, supposing that no flatter direction remains to be met."""

    is_certain = False

    def __init__(
        self, problem: Problem, scaling: Preconditioner, least_curvature: Callable[[], float]
    ) -> None:
        self._scaling, self._least_curvature = scaling, least_curvature
        self._size = _target_size(problem) * np.sqrt(problem.weight)

    def distance(self, phi: Floats, residual: Floats) -> float:
        slope = np.linalg.norm(self._scaling.gradient(residual))
        return float(slope / min(np.sqrt(self._least_curvature()), _CAUTION) / self._size)
