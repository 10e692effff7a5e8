"""Gradient descent, and the judgement of how far it still is from the minimum."""

from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from linfit import progress
from linfit.arrays import Floats
from linfit.solver.factor import Factor
from linfit.solver.gram import PiecewiseGram
from linfit.solver.normal import without_redundant
from linfit.solver.problem import Problem, Solution, Status
from linfit.solver.rules import Conjugate, Textbook

DEFAULT_ITERATIONS = 100_000
_PROMISE, _AIM = 1e-8, 1e-10  # by default: what "converged" means, and where descent stops
_FINE_AIM = 1e-14  # or here, where further digits cost only a few cheap steps
_EVERY_STEP_UNTIL = 2000


@dataclass(frozen=True)
class Settings:
    alpha: float | None = None
    standardise: bool = True
    start: Floats | None = None  # θ
    iterations: int | None = None
    tolerance: float | None = None

    @property
    def limit(self) -> int:
        return DEFAULT_ITERATIONS if self.iterations is None else self.iterations

    @property
    def is_textbook(self) -> bool:
        return self.alpha is not None or not self.standardise


def scaled_error(problem: Problem, coefficients: Floats, error: Floats) -> float:
    """The largest error on scaled terms, against the largest coefficient there."""
    deviations = np.sqrt(problem.spreads[:-1] / problem.weight)
    level = abs(problem.means[:-1] @ error) if problem.has_intercept else 0.0
    shifted = max(np.abs(deviations * error).max(), level) / _scale(
        problem, deviations, coefficients
    )
    if not problem.basis.rows.any():  # only the intercept differs between φ and θ
        return float(shifted)
    deviations = np.sqrt(problem.raw_variances)
    theta, error = problem.basis.times(coefficients), problem.basis.times(error)
    return float(
        max(shifted, np.abs(deviations * error).max() / _scale(problem, deviations, theta))
    )


def _scale(problem: Problem, deviations: Floats, coefficients: Floats) -> float:
    """The largest scaled coefficient, unless all are next to nothing."""
    target = np.sqrt(problem.spreads[-1] / problem.weight) or abs(problem.offset) or 1.0
    return float(max(np.abs(deviations * coefficients).max(), 1e-5 * target))


class _Gauge:
    """Measures the distance with the shared factorisation, or else bounds or estimates it."""

    def __init__(self, problem: Problem, factor: Factor | None, conjugate: Conjugate) -> None:
        self.problem, self.factor, self.conjugate = problem, factor, conjugate
        self.deviations = np.sqrt(problem.spreads[:-1] / problem.weight)
        self._stretch = (conjugate.scaling.scales * self.deviations).max() or problem.weight**-0.5
        size = np.sqrt(problem.spreads[-1] or problem.gram.diagonal[-1] or 1.0)
        # Pushed below rounding, descent would wander along the flat directions of a singular H.
        self.floor = 0.0 if factor or problem.penalty is not None else 1e-15 * float(size)

    def distance(self, coefficients: Floats, residual: Floats) -> float:
        if self.factor:
            error = self.factor.solve(residual)
            return scaled_error(self.problem, coefficients + error, error)
        # Without ridge only the fitted values are promised, and they feel flat directions less.
        curvature = self.conjugate.least_curvature ** (0.5 if self.problem.penalty is None else 1)
        slope = np.linalg.norm(self.conjugate.scaling.gradient(residual))
        error = slope * self._stretch / min(curvature, 0.1)
        return float(error / _scale(self.problem, self.deviations, coefficients))

    def bound(self, coefficients: Floats, residual: Floats) -> float:
        """Under ridge, H is at least Λ once the intercept is eliminated, which bounds the error."""
        problem, first = self.problem, int(self.problem.has_intercept)
        if problem.penalty is None or problem.basis.rows.any():
            return np.inf
        centred = (residual - first * problem.means[:-1] * residual[0])[first:]
        penalty = problem.penalty[first:]
        worst = np.sqrt(
            (centred**2 / penalty).sum() * (self.deviations[first:] ** 2 / penalty).max()
        )
        return float(worst / _scale(problem, self.deviations, coefficients))


def descend(problem: Problem, factor: Factor | None, settings: Settings) -> Solution:
    # BLAS's idle threads would spin on the core that sparse products need.
    is_sparse = isinstance(problem.gram, PiecewiseGram) and problem.gram.crosses is not None
    blas = threadpool_limits(1, "blas") if is_sparse else nullcontext()
    with blas, np.errstate(all="ignore"):  # a diverging run may overflow before it is stopped
        return _Descent(problem, factor, settings).run()


class _Descent:
    def __init__(self, problem: Problem, factor: Factor | None, settings: Settings) -> None:
        self.problem, self.settings = problem, settings
        kept = factor.kept if factor else np.ones(len(problem), bool)
        self.conjugate = Conjugate(problem, kept)
        self.gauge = _Gauge(problem, factor, self.conjugate)
        self.textbook = (
            Textbook(problem, kept, settings.standardise) if settings.is_textbook else None
        )
        self.alpha = (settings.alpha or self.textbook.largest_alpha / 2) if self.textbook else None
        self.limit = settings.limit
        aim = _FINE_AIM if factor and not self.textbook else _AIM
        self.aim = aim if settings.tolerance is None else settings.tolerance
        start = np.zeros(len(problem)) if settings.start is None else settings.start
        start = without_redundant(problem, factor, start) if factor else start
        self.position = problem.coefficients_of(start)
        self.steps, self.costs = [0], [problem.cost(self.position)]

    def run(self) -> Solution:
        """Descend in legs. Each starts from a residual computed afresh, free of built-up error."""
        residual, previous = self.problem.residual(self.position), np.inf
        distance = self.gauge.distance(self.position.high, residual)
        while self.aim < distance < 0.9 * previous and self.steps[-1] < self.limit:
            move = self._leg(residual)
            residual, previous = self.problem.residual(self.position), distance
            distance = self.gauge.distance(self.position.high, residual)
            if self._diverges:
                break
            if not (self.gauge.factor or self.textbook) and self.steps[-1] < self.limit:
                # A whole leg removes the error, so its length is a second estimate of that.
                distance = min(distance, scaled_error(self.problem, self.position.high, move))
        promise = _PROMISE if self.settings.tolerance is None else self.aim
        bound = distance if self.gauge.factor else self.gauge.bound(self.position.high, residual)
        status: Status = "converged" if min(distance, bound) <= promise else "not-converged"
        return Solution(
            coefficients=self.position,
            status="diverged" if self._diverges and status != "converged" else status,
            iterations=self.steps[-1],
            steps=self.steps,
            costs=self.costs,
            distance=min(distance, bound),
            distance_is_estimate=not self.gauge.factor and bound > promise,
            alpha=self.alpha,
            largest_alpha=self.textbook.largest_alpha if self.textbook else None,
        )

    @property
    def _diverges(self) -> bool:
        too_large = self.textbook and (self.alpha or 0) >= self.textbook.largest_alpha
        return bool(too_large and self.steps[-1])

    def _leg(self, residual: Floats) -> Floats:
        if self.textbook and self.alpha:
            walk = self.textbook.steps(residual, self.alpha)
        else:
            walk = self.conjugate.steps(residual, self.gauge.floor)
        move: Floats = np.zeros(len(residual))
        falls = []
        fallen, due = 0.0, self.steps[-1] + 1
        for step, (new_move, new_residual) in enumerate(walk, due):
            if self.textbook and step < min(due, self.limit):
                continue  # these steps are cheap, and measuring each would cost far more
            falls.append(
                float((new_move - move) @ (residual + new_residual)) / (2 * self.problem.rows)
            )
            move, residual, fallen = new_move, new_residual, fallen + falls[-1]
            self.steps.append(step)
            due = step + 1 + (step // 100 if step >= _EVERY_STEP_UNTIL else 0)
            progress.tell(f"Descending: step {step:,}")
            exploded = not -fallen <= 1e6 * self.costs[-1] or (self._diverges and step >= 200)
            if exploded or step >= self.limit:
                break
            if self.gauge.distance(self.position.high + move, residual) <= self.aim:
                break
        self.position += move
        if self._diverges:
            self.costs += (self.costs[-1] - np.cumsum(falls)).tolist()
        elif falls:  # summed from the end, where J is smallest, so that no digits cancel
            later = np.append(np.cumsum(falls[:0:-1])[::-1], 0.0)
            self.costs += (self.problem.cost(self.position) + later.clip(0)).tolist()
        return move
