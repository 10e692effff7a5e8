"""Preconditioned conjugate gradient: descent that chooses its own step and momentum.

    d := −∇J + βd,   θ := θ + αd,   with α = ‖∇J‖²/dᵀHd and β = ‖∇J‖²/‖previous ∇J‖²

Each direction d is conjugate to those before it, so no step undoes another, and n steps reach the
minimum (Hestenes and Stiefel, 1952; Nocedal and Wright, Numerical Optimization, section 5.1).
It departs from the textbook in two ways:

- On a small problem each direction is made conjugate to all the earlier ones afresh. Rounding
  would otherwise spoil that when XᵀX is ill-conditioned.
- It restarts from a residual computed in extended precision (descent.py).
"""

from dataclasses import dataclass

import numpy as np

from linfit.arrays import Floats
from linfit.linalg.double_double import DoubleDouble
from linfit.solver.descent import Descent, Steps, Terrain
from linfit.solver.problem import Trace

_RESTART_GAIN = 1e-28  # of ‖∇J‖²: doubles can gain no more than 14 digits without a restart
_ROUNDING_FLOOR = 1e-30  # of yᵀy: below it, steps wander along the flat directions of a singular H


@dataclass(frozen=True, kw_only=True)
class ConjugateGradient(Descent):
    def rule(self, terrain: Terrain) -> _ConjugateDirections:
        return _ConjugateDirections(terrain)


class _ConjugateDirections:
    has_cheap_steps = diverges = False

    def __init__(self, terrain: Terrain) -> None:
        self._terrain = terrain

    def trace(self, residual: Floats) -> Trace:
        return Trace("conjugate gradient")

    def steps(self, residual: Floats) -> Steps:
        if factor := self._terrain.factor:
            return self._reorthogonalised_steps(residual, factor.rank)
        return self._plain_steps(residual)

    def _plain_steps(self, residual: Floats) -> Steps:
        problem, preconditioner = self._terrain.problem, self._terrain.preconditioner
        move = np.zeros(len(residual))
        direction = downhill = preconditioner.gradient(residual)
        size = float(downhill @ downhill)
        floor = 0.0 if problem.is_penalised else _ROUNDING_FLOOR * problem.centred_squares[-1]
        floor = max(floor, _RESTART_GAIN * size)
        while size > floor:
            step = preconditioner.from_scaled(direction)
            product = problem.times(step)
            if (curvature := float(step @ product)) <= 0:
                return
            self._terrain.note_curvature(curvature / float(direction @ direction))
            alpha = size / curvature
            move, residual = move + alpha * step, residual - alpha * product
            yield move, residual
            downhill, previous = preconditioner.gradient(residual), size
            size = float(downhill @ downhill)
            direction = downhill + size / previous * direction

    def _reorthogonalised_steps(self, residual: Floats, rank: int) -> Steps:
        problem, preconditioner = self._terrain.problem, self._terrain.preconditioner
        move = np.zeros(len(residual))
        taken, products = np.zeros((2, rank, len(residual)))
        for count in range(rank):
            step = preconditioner.from_scaled(preconditioner.gradient(residual))
            for _ in range(2):  # Gram-Schmidt. The second round removes the rounding of the first
                step -= (products[:count] @ step) @ taken[:count]
            product = problem.times_precisely(DoubleDouble.of(step))
            if not (curvature := float(step @ product)) > 0:
                return
            taken[count], products[count] = step / curvature**0.5, product / curvature**0.5
            lengths = taken[: count + 1] @ residual
            move = move + lengths @ taken[: count + 1]
            residual = residual - lengths @ products[: count + 1]
            yield move, residual
