"""Where columns are redundant, many θ fit equally well. This picks the one to report."""

import numpy as np

from linfit.arrays import Floats, Mask
from linfit.linalg.cholesky import Factor
from linfit.linalg.double_double import DoubleDouble
from linfit.solver.problem import Problem, Solution

_HARMLESS_RISE = 1e-12  # in J: about its own rounding error
_NO_PART = 1e-7  # in a relation whose greatest part is 1: the tolerance that found the relation
_NOISE = 1e-25  # of the target's size: what double-double arithmetic leaves of a true 0


def least_penalty_move(problem: Problem, factor: Factor, phi: DoubleDouble) -> Floats:
    """The move along redundant columns that lowers the penalty most, where λ is too small to show
    in H.
    """
    if problem.penalty is None or not factor.relations:
        return np.zeros(len(problem))
    relations, root = np.column_stack(list(factor.relations.values())), np.sqrt(problem.penalty)
    effects = root[:, None] * problem.basis.times(relations)
    lengths = np.linalg.norm(effects, axis=0)
    lengths[lengths == 0] = np.inf  # a relation among absorbed levels has no penalty to lower
    amounts = np.linalg.lstsq(effects / lengths, -root * problem.theta_of(phi))[0]
    move: Floats = relations @ (amounts / lengths)
    # A very long move can magnify the rounding of the relations until it spoils the fit.
    is_harmless = problem.cost(phi + move) <= (1 + _HARMLESS_RISE) * problem.cost(phi)
    return move if is_harmless else np.zeros(len(problem))


def least_norm(problem: Problem, factor: Factor, phi: DoubleDouble) -> DoubleDouble:
    """Moves along the relations to the θ of least length, which is X⁺y (Penrose, 1956)."""
    relations = np.column_stack(list(factor.relations.values()))
    basis, triangle = np.linalg.qr(problem.basis.times(relations))
    for _ in range(2):  # the second round mends the first one's rounding
        phi += relations @ np.linalg.solve(triangle, -basis.T @ problem.theta_of(phi))
        phi += factor.solve(problem.residual(phi))
    return phi


def without_redundant(problem: Problem, factor: Factor, theta: Floats) -> Floats:
    """θ, or columns of θs, moved along the relations until the columns left out are at 0.

    Shifting can spill a kept power onto a lower one that was left out. The fit does not change.
    """
    left_out = list(factor.relations)
    if problem.is_penalised or not theta[left_out].any():
        return theta
    relations = problem.basis.times(np.column_stack(list(factor.relations.values())))
    moved = theta - relations @ np.linalg.lstsq(relations[left_out], theta[left_out])[0]
    moved[left_out] = 0
    return np.asarray(moved)


def reported_theta(problem: Problem, solution: Solution) -> Floats:
    """θ in the file's units, with 0 for what is only the noise of extended precision."""
    theta = problem.theta_of(solution.phi)
    if (factor := solution.factor or solution.screened) is None:
        return theta
    theta = theta if solution.shares_theta else without_redundant(problem, factor, theta)
    sizes = np.sqrt(problem.gram.diagonal)
    noise = _NOISE * (sizes[-1] or abs(problem.offset) * sizes[0])  # a constant target shifts to 0
    is_noise = (np.abs(theta) * sizes[:-1] < noise) & (sizes[:-1] > 0)
    theta = theta + 0.0  # a copy, in which −0 is 0
    theta[is_noise] = 0
    return theta


def in_relations(problem: Problem, factor: Factor) -> Mask:
    """The columns that take part in any relation, whose θ the data does not determine."""
    relations = problem.basis.times(
        np.reshape(list(factor.relations.values()), (-1, len(problem))).T
    )
    sizes = np.sqrt(problem.raw_variances)
    parts = np.abs(relations) * np.where(sizes > 0, sizes, 1)[:, None]
    return np.asarray((parts > _NO_PART * parts.max(axis=0, initial=0)).any(axis=1))
