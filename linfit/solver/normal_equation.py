"""The normal equation: XᵀXθ = Xᵀy, or Hφ = b with weights, ridge and shifted columns.

It is solved by Cholesky factorisation with iterative refinement (Golub and Van Loan, Matrix
Computations, sections 3.5.3 and 5.3). It departs from the textbook in two ways:

- XᵀX is held in double-double arithmetic, so the refinement wins back the digits that forming it
  in doubles would lose.
- XᵀX may be singular. The factorisation then leaves out the redundant columns, whose θ is 0.
"""

from dataclasses import dataclass

import numpy as np

from linfit.linalg.cholesky import Factor
from linfit.linalg.double_double import DoubleDouble
from linfit.solver.problem import Problem, Solution, abandoned
from linfit.solver.redundancy import least_norm, least_penalty_move

_MOST_REFINEMENTS = 10  # each gains several digits, so this is never what stops them
_FULLY_REFINED = 1e-20  # of the first correction: smaller ones cannot change a double


@dataclass(frozen=True)
class NormalEquation:
    least_norm: bool = False  # whether to give the pseudo-inverse's θ, where XᵀX is singular

    def solve(self, problem: Problem) -> Solution:
        factor = problem.factor
        if not factor.is_complete:
            return abandoned(problem)
        phi = refined(problem, factor, DoubleDouble.of(np.zeros(len(problem))))
        if is_shared := self.least_norm and bool(factor.relations):
            phi = least_norm(problem, factor, phi)
        return Solution(
            phi, "solved", factor, wants_precision=factor.had_suspects, shares_theta=is_shared
        )


def refined(problem: Problem, factor: Factor, phi: DoubleDouble) -> DoubleDouble:
    """From φ = 0, the first round is the textbook's θ = (XᵀX)⁻¹Xᵀy."""
    sizes = [np.inf]
    for _ in range(_MOST_REFINEMENTS):
        residual = problem.residual(phi)  # Xᵀy − XᵀXφ
        correction = factor.solve(residual)  # (XᵀX)⁻¹ times that
        sizes.append(abs(float(correction @ residual)) ** 0.5)
        if sizes[-1] >= sizes[-2] / 2:  # only rounding is left
            break
        phi += correction
        if sizes[-1] <= _FULLY_REFINED * sizes[1]:
            break
    return phi + least_penalty_move(problem, factor, phi)
