"""The shape of J and descent's way across it, kept for drawing."""

import numpy as np

from linfit.fitting.solving import Solved
from linfit.results import Journey, Landscape
from linfit.solver.normal_equation import NormalEquation
from linfit.solver.problem import Solution
lazy from linfit.solver.gradient_descent import sample_deviations


def journey_of(solution: Solution) -> Journey | None:
    if (trace := solution.trace) is None:
        return None
    label = "conjugate gradient" if trace.alpha is None else f"gd α={trace.alpha:g}"
    label += f" B={trace.batch_size}" * bool(trace.batch_size)
    path = np.transpose(trace.path) if trace.path else None
    return Journey(label, trace.steps, trace.costs, path, solution.status == "diverged")


def landscape_of(solved: Solved, is_scaled: bool) -> Landscape | None:
    """The shape of J for drawing. None unless it is a bowl over exactly two coefficients."""
    problem = solved.problem
    if len(problem) != 2 or problem.l1 is not None or not solved.route.full:
        return None
    if problem.factor.rank < 2:
        return None
    matrix = problem.basis.times(np.eye(2))
    if is_scaled:
        matrix = matrix * sample_deviations(problem)[:, None]
        if problem.has_intercept:
            matrix[0] = problem.means[:-1]
    offset = np.array([problem.offset, 0])
    best = NormalEquation().solve(problem).phi
    minimum, axes = matrix @ best.high + offset, matrix @ problem.factor.root
    names = solved.regression.layout.names
    return Landscape(
        names, is_scaled, matrix, offset, minimum, axes, problem.cost(best), problem.rows
    )
