"""Gradient descent: takes steps by a rule until a gauge says that the minimum is reached."""

from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from linfit import progress
from linfit.arrays import Floats
from linfit.extended import Extended
from linfit.parallel import one_blas_thread
from linfit.solver.distance import Bounded, Estimated, Measured, scaled_error
from linfit.solver.factor import Factor, factorise
from linfit.solver.gram import PiecewiseGram
from linfit.solver.normal import least_penalty_move, without_redundant
from linfit.solver.problem import Problem, Solution, Status
from linfit.solver.rules import Conjugate, Steps, Textbook
from linfit.solver.scaling import balancing

DEFAULT_ITERATIONS = 100_000
PROMISE = 1e-8
_FINE_AIM = 1e-14  # where further digits cost only a few cheap steps
_ROUGHEST_ESTIMATE = 1e-6  # stopping sooner could miss a flat direction altogether
_FLAT = 1e-7  # a scaled curvature at which sums in doubles no longer give 8 digits
_MOST_PIVOTS, _STALLED_LEGS = 500, 4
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


def descend(problem: Problem, factor: Factor | None, settings: Settings) -> Solution:
    # BLAS's idle threads would spin on the core that sparse products need.
    is_sparse = isinstance(problem.gram, PiecewiseGram) and problem.gram.crosses is not None
    blas = one_blas_thread() if is_sparse else nullcontext()
    with blas, np.errstate(all="ignore"):  # a diverging run may overflow before it is stopped
        return _Descent(problem, factor, settings).run()


class _Descent:
    def __init__(self, problem: Problem, factor: Factor | None, settings: Settings) -> None:
        self.problem, self.factor, self.settings = problem, factor, settings
        kept = factor.kept if factor else np.ones(len(problem), bool)
        # Beside many levels, the few dense terms are factorised: they cause most ill-conditioning.
        self.dense_part = None if factor else problem.dense_part(at_most=_MOST_PIVOTS)
        self.dense = None if self.dense_part is None else factorise(self.dense_part)
        self.conjugate = Conjugate(problem, balancing(problem, kept, self.dense))
        self.gauge = self._gauge()
        self.textbook, self.alpha = None, None
        if settings.is_textbook:
            self.textbook = Textbook(problem, kept, settings.standardise)
            self.alpha = settings.alpha or self.textbook.largest_alpha / 2
        start = np.zeros(len(problem)) if settings.start is None else settings.start
        start = without_redundant(problem, factor, start) if factor else start
        self.position = problem.coefficients_of(start)
        self.steps, self.costs = [0], [problem.cost(self.position)]

    def _gauge(self) -> Measured | Bounded | Estimated:
        if self.factor:
            return Measured(self.problem, self.factor)
        if self.problem.penalty is not None:
            return Bounded(self.problem, self.conjugate.scaling)
        return Estimated(self.problem, self.conjugate)

    @property
    def promise(self) -> float:
        """The distance that counts as converged."""
        return PROMISE if self.settings.tolerance is None else self.settings.tolerance

    @property
    def aim(self) -> float:
        """The distance at which to stop: short of the promise by a margin, unless the user's."""
        if isinstance(self.gauge, Estimated):
            return min(self.promise, _ROUGHEST_ESTIMATE) / 100
        if self.settings.tolerance is not None:
            return self.promise
        return _FINE_AIM if self.factor and not self.textbook else self.promise / 10

    def run(self) -> Solution:
        """Descend in legs. Each starts from a residual computed afresh, free of built-up error."""
        problem, limit = self.problem, self.settings.limit
        residual = problem.residual(self.position)
        distance = gauged = self.gauge.distance(self.position.high, residual)
        patience = _STALLED_LEGS
        while distance > self.aim and patience and self.steps[-1] < limit:
            move = self._leg(residual)
            residual, previous = problem.residual(self.position), distance
            distance = gauged = self.gauge.distance(self.position.high, residual)
            if self._diverges:
                break
            if not self.factor and self.steps[-1] < limit:
                # A whole leg removes the error, so its length is a second estimate of that.
                distance = min(distance, scaled_error(problem, self.position.high, move))
            if not distance < previous / 2:  # perhaps the rounding floor
                patience = 0 if distance <= self.promise else patience - 1
        status: Status = "converged" if distance <= self.promise else "not-converged"
        at_floor = gauged > self.promise and self.steps[-1] < limit
        is_flat = self.conjugate.least_curvature < _FLAT and problem.penalty is None
        return Solution(
            coefficients=self._settled(),
            status="diverged" if self._diverges and status != "converged" else status,
            iterations=self.steps[-1],
            steps=self.steps,
            costs=self.costs,
            distance=distance,
            distance_is_estimate=not self.gauge.is_certain or gauged > self.promise,
            wants_precision=at_floor or is_flat or bool(self.dense and self.dense.had_suspects),
            alpha=self.alpha,
            largest_alpha=self.textbook.largest_alpha if self.textbook else None,
        )

    def _settled(self) -> Extended:
        move = np.zeros(len(self.problem))
        if self.factor and self.steps[-1]:
            move += least_penalty_move(self.problem, self.factor, self.position)
        if self.dense and self.dense_part is not None and self.dense.relations and self.steps[-1]:
            places = self.problem.dense_places
            move[places] = least_penalty_move(self.dense_part, self.dense, self.position[places])
        return self.position + move if move.any() else self.position

    @property
    def _diverges(self) -> bool:
        too_large = self.textbook and (self.alpha or 0) >= self.textbook.largest_alpha
        return bool(too_large and self.steps[-1])

    def _walk(self, residual: Floats) -> Steps:
        if self.textbook and self.alpha:
            return self.textbook.steps(residual, self.alpha)
        if self.factor:
            return self.conjugate.careful_steps(residual, self.factor.rank)
        return self.conjugate.steps(residual)

    def _leg(self, residual: Floats) -> Floats:
        """Step until the gauge is content or the rule is spent, and give the whole move."""
        walk, limit, aim = self._walk(residual), self.settings.limit, self.aim
        move: Floats = np.zeros(len(residual))
        falls = []
        fallen, due = 0.0, self.steps[-1] + 1
        for step, (new_move, new_residual) in enumerate(walk, due):
            if self.textbook and step < min(due, limit):
                continue  # these steps are cheap, and measuring each would cost far more
            fall = (new_move - move) @ (residual + new_residual)  # exact, since J is quadratic
            falls.append(float(fall) / (2 * self.problem.rows))
            move, residual, fallen = new_move, new_residual, fallen + falls[-1]
            self.steps.append(step)
            due = step + 1 + (step // 100 if step >= _EVERY_STEP_UNTIL else 0)
            progress.tell(f"Descending: step {step:,}")
            exploded = not -fallen <= 1e6 * self.costs[-1] or (self._diverges and step >= 200)
            if exploded or step >= limit:
                break
            if self.gauge.distance(self.position.high + move, residual) <= aim:
                break
        self.position += move
        if self._diverges:
            self.costs += (self.costs[-1] - np.cumsum(falls)).tolist()
        elif falls:  # summed from the end, where J is smallest, so that no digits cancel
            later = np.append(np.cumsum(falls[:0:-1])[::-1], 0.0)
            self.costs += (self.problem.cost(self.position) + later.clip(0)).tolist()
        return move
