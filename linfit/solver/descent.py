"""What gradient descent and conjugate gradient share: where to start, when to stop, and J's record.

A rule's steps update the residual in doubles, and so drift. Descent therefore restarts the rule
from a residual computed afresh, until an error estimate says that the minimum is reached.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import ClassVar, Protocol

import numpy as np

from linfit.arrays import Floats
from linfit.linalg.double_double import DoubleDouble
from linfit.linalg.gram import PiecewiseGram
from linfit.solver.error_estimate import Bounded, ErrorEstimate, Estimated, Measured, scaled_error
from linfit.solver.preconditioner import jacobi
from linfit.solver.problem import Problem, Solution, Status, Trace, abandoned
from linfit.solver.redundancy import least_penalty_move, without_redundant
from linfit.system import progress
from linfit.system.parallel import one_blas_thread

type Steps = Iterator[tuple[Floats, Floats]]  # the whole move in φ so far, and the residual there

DEFAULT_ITERATIONS = 100_000
DEFAULT_TOLERANCE = 1e-8
_FINE_AIM = 1e-14  # where further digits cost only a few steps
_ROUGHEST_ESTIMATE = 1e-6  # stopping sooner could miss a flat direction altogether
_FLAT = 1e-7  # a scaled curvature at which sums in doubles no longer give 8 digits
_STALLED_RESTARTS = 4  # that fail to halve the error, before rounding is blamed
_EVERY_STEP_UNTIL = 2000  # J is then recorded at steps 1% apart
EXPLODED, _DIVERGING_STEPS = 1e6, 200  # a rise in J, or a count, that is enough to draw
_OVERFLOW = 1e200  # a J from which one more step might pass the largest double


def next_recorded(step: int) -> int:
    return step + 1 + (step // 100 if step >= _EVERY_STEP_UNTIL else 0)


class Rule(Protocol):
    has_cheap_steps: bool  # so cheap that measuring each would cost far more
    diverges: bool

    def steps(self, residual: Floats) -> Steps: ...

    def trace(self, residual: Floats) -> Trace: ...


@dataclass(frozen=True, kw_only=True)
class Descent(ABC):
    """An iterative solver. Its subclass gives the rule for a step."""

    start: Floats | None = None  # θ
    iterations: int = DEFAULT_ITERATIONS
    tolerance: float | None = None
    measured: bool = False  # whether to factorise H, for its rank and for the exact error
    preconditioned_columns: int = 0  # how many dense ones may be factorised beside many levels

    stops_early: bool = True  # if it diverges. Otherwise it takes every step that it can
    keeps_redundant: ClassVar[bool] = False

    @abstractmethod
    def rule(self, terrain: Terrain) -> Rule: ...

    def solve(self, problem: Problem) -> Solution:
        if self.measured and not problem.factor.is_complete:
            return abandoned(problem)
        # BLAS's idle threads would spin on the core that sparse products need.
        is_sparse = isinstance(problem.gram, PiecewiseGram) and problem.gram.crosses
        blas = one_blas_thread() if is_sparse else nullcontext()
        with blas, np.errstate(all="ignore"):  # a diverging run may overflow before it is stopped
            return _Run(Terrain(problem, self), self).finish()


class Terrain:
    """What is known of J's shape before descent, and what is learnt on the way."""

    def __init__(self, problem: Problem, settings: Descent) -> None:
        self.problem = problem
        self.factor = problem.factor if settings.measured else None
        self.kept = self.factor.kept if self.factor else np.ones(len(problem), bool)
        self.dense: Problem | None = None  # the few dense columns cause most ill-conditioning
        if isinstance(gram := problem.gram, PiecewiseGram) and gram.dense:
            self.dense_columns = gram.dense_columns[:-1]
            if 0 < len(self.dense_columns) <= settings.preconditioned_columns:
                self.dense = problem.among(self.dense_columns, gram.dense)
        self.preconditioner = jacobi(problem, self.kept, self.dense.factor if self.dense else None)
        self.least_curvature = 1.0  # met so far: an estimate of the least scaled eigenvalue

    def note_curvature(self, curvature: float) -> None:
        self.least_curvature = min(self.least_curvature, curvature)

    def error_estimate(self) -> ErrorEstimate:
        if self.factor:
            return Measured(self.problem, self.factor)
        if self.problem.is_penalised:
            return Bounded(self.problem, self.preconditioner)
        return Estimated(self.problem, self.preconditioner, lambda: self.least_curvature)

    @property
    def is_ill_conditioned(self) -> bool:
        is_flat = self.least_curvature < _FLAT and not self.problem.is_penalised
        return is_flat or bool(self.dense and self.dense.factor.had_suspects)

    def least_penalty_move(self, phi: DoubleDouble) -> Floats:
        if self.factor:
            return least_penalty_move(self.problem, self.factor, phi)
        move = np.zeros(len(self.problem))
        if self.dense:
            columns = self.dense_columns
            move[columns] = least_penalty_move(self.dense, self.dense.factor, phi[columns])
        return move


class _Run:
    def __init__(self, terrain: Terrain, settings: Descent) -> None:
        problem, factor = terrain.problem, terrain.factor
        self.terrain, self.problem, self.settings = terrain, problem, settings
        self.rule, self.error = settings.rule(terrain), terrain.error_estimate()
        self.tolerance = DEFAULT_TOLERANCE if settings.tolerance is None else settings.tolerance
        start = np.zeros(len(problem)) if settings.start is None else settings.start
        if factor and not settings.keeps_redundant:
            start = without_redundant(problem, factor, start)
        self.phi = problem.phi_of(start)
        self.steps, self.costs = [0], [problem.cost(self.phi)]
        self.path = [self.phi.high] if len(problem) == 2 else []

    @property
    def aim(self) -> float:
        """The distance at which to stop: the user's tolerance, or else a margin inside the default
        one.
        """
        if isinstance(self.error, Estimated):
            return min(self.tolerance, _ROUGHEST_ESTIMATE) / 100
        if self.settings.tolerance is not None:
            return self.tolerance
        is_quick = self.terrain.factor and not self.rule.has_cheap_steps
        return _FINE_AIM if is_quick else self.tolerance / 10

    def finish(self) -> Solution:
        problem, factor, limit = self.problem, self.terrain.factor, self.settings.iterations
        residual = problem.residual(self.phi)
        distance = estimated = self.error.distance(self.phi.high, residual)
        patience, diverged = _STALLED_RESTARTS, False
        while distance > self.aim and patience and self.steps[-1] < limit:
            move = self._restart(residual)
            residual, previous = problem.residual(self.phi), distance
            distance = estimated = self.error.distance(self.phi.high, residual)
            if diverged := self.rule.diverges:
                break
            if not factor and self.steps[-1] < limit:
                # A whole restart removes the error, so its move is a second estimate of that.
                distance = min(distance, scaled_error(problem, self.phi.high, move))
            if not distance < previous / 2:  # perhaps only rounding is left
                patience = 0 if distance <= self.tolerance else patience - 1
        status: Status = "diverged" if diverged else "not-converged"
        if self.steps[-1] and (move := self.terrain.least_penalty_move(self.phi)).any():
            self.phi += move
        stalled = estimated > self.tolerance and self.steps[-1] < limit
        doubtful = factor.had_suspects if factor else stalled or self.terrain.is_ill_conditioned
        return Solution(
            phi=self.phi,
            status="converged" if distance <= self.tolerance else status,
            factor=factor,
            distance=distance,
            distance_is_estimate=not self.error.is_certain or estimated > self.tolerance,
            wants_precision=doubtful,
            shares_theta=self.settings.keeps_redundant,
            trace=replace(
                self.rule.trace(residual), steps=self.steps, costs=self.costs, path=self.path
            ),
        )

    def _restart(self, residual: Floats) -> Floats:
        """Step until the aim is reached or the rule is spent, and give the whole move."""
        rule, limit, aim = self.rule, self.settings.iterations, self.aim
        move: Floats = np.zeros(len(residual))
        falls = []
        fallen, due = 0.0, self.steps[-1] + 1
        for step, (new_move, new_residual) in enumerate(rule.steps(residual), due):
            if rule.has_cheap_steps and not rule.diverges and step < min(due, limit):
                continue
            fall = (new_move - move) @ (residual + new_residual)  # exact, since J is quadratic
            falls.append(float(fall) / (2 * self.problem.rows))
            move, residual, fallen = new_move, new_residual, fallen + falls[-1]
            self.steps.append(step)
            self.path += [self.phi.high + move] if self.path else []
            due = next_recorded(step)
            progress.tell(f"Descending: step {step:,}")
            is_drawn = rule.diverges and step >= _DIVERGING_STEPS
            is_drawn |= not -fallen <= EXPLODED * self.costs[-1]
            if step >= limit or (is_drawn and self.settings.stops_early) or not -fallen < _OVERFLOW:
                break
            if self.error.distance(self.phi.high + move, residual) <= aim:
                break
        self.phi += move
        if rule.diverges:
            self.costs += (self.costs[-1] - np.cumsum(falls)).tolist()
        elif falls:  # summed from the end, where J is smallest, so that no digits cancel
            later = np.append(np.cumsum(falls[:0:-1])[::-1], 0.0)
            self.costs += (self.problem.cost(self.phi) + later.clip(0)).tolist()
        return move
