"""The normal equation, θ = (XᵀX)⁻¹Xᵀy: solved in doubles, then refined in extended precision."""

import numpy as np

from linfit.arrays import Floats
from linfit.extended import Extended
from linfit.solver.factor import Factor
from linfit.solver.problem import Problem, Solution


def solve(problem: Problem, factor: Factor) -> Solution:
    coefficients = Extended.of(np.zeros(len(problem)))
    first = previous = np.inf
    for _ in range(10):
        overlap = problem.residual(coefficients) @ factor.root
        size = float(np.linalg.norm(overlap))
        if size >= previous / 2:  # the rounding floor
            break
        coefficients += factor.root @ overlap
        first, previous = size if np.isinf(first) else first, size
        if size <= 1e-20 * first:
            break
    return Solution(coefficients + least_penalty_move(problem, factor, coefficients), "solved")


def least_penalty_move(problem: Problem, factor: Factor, coefficients: Extended) -> Floats:
    """Where λ is too small to show in H, the data cannot tell θs apart and the penalty decides."""
    if problem.penalty is None or not factor.relations:
        return np.zeros(len(problem))
    relations, root = np.column_stack(list(factor.relations.values())), np.sqrt(problem.penalty)
    effects = root[:, None] * problem.basis.times(relations)
    lengths = np.linalg.norm(effects, axis=0)
    amounts = np.linalg.lstsq(effects / lengths, -root * problem.theta_of(coefficients))[0]
    move: Floats = relations @ (amounts / lengths)
    # A very long move can magnify the rounding of the relations until it spoils the fit.
    is_harmless = problem.cost(coefficients + move) <= (1 + 1e-12) * problem.cost(coefficients)
    return move if is_harmless else np.zeros(len(problem))


def without_redundant(problem: Problem, factor: Factor, theta: Floats) -> Floats:
    """θ, or columns of θs, moved along the relations until the terms left out are at 0.

    Shifting can spill a kept power onto a lower one that was left out. The fit does not change.
    """
    left_out = ~factor.kept
    if problem.penalty is not None or not theta[left_out].any():
        return theta
    relations = problem.basis.times(np.column_stack(list(factor.relations.values())))
    moved = theta - relations @ np.linalg.lstsq(relations[left_out], theta[left_out])[0]
    moved[left_out] = 0
    return np.asarray(moved)


def reported_theta(problem: Problem, factor: Factor | None, coefficients: Extended) -> Floats:
    """θ in the file's units, with 0 for what is only the noise of extended precision."""
    theta = problem.theta_of(coefficients)
    if factor is None:
        return theta
    theta = without_redundant(problem, factor, theta)
    sizes = np.sqrt(problem.gram.diagonal)
    noise = 1e-25 * (sizes[-1] or abs(problem.offset) * sizes[0])  # a constant target shifts to 0
    is_noise = (np.abs(theta) * sizes[:-1] < noise) & (sizes[:-1] > 0)
    return np.where(is_noise, 0.0, theta) + 0.0
