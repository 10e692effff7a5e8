"""Solves a regression, and accumulates it again if the solver asks for more precision."""

from dataclasses import dataclass, replace

import numpy as np

from linfit.accumulate.passes import Runner
from linfit.errors import NoAnswer
from linfit.fitting.plan import Route
from linfit.fitting.reading import better_spec, read_precisely
from linfit.fitting.regression import Regression
from linfit.options import PenaltyOptions
from linfit.solver.problem import Problem, Solution

_ENOUGH = 1e-8  # a bound on θ's relative error, as descent's tolerance is


@dataclass(frozen=True)
class Solved:
    regression: Regression
    route: Route
    penalty: PenaltyOptions
    problem: Problem
    solution: Solution


def solve(runner: Runner, regression: Regression, route: Route, penalty: PenaltyOptions) -> Solved:
    # Descent that holds the rows works from them, and has no sums to improve.
    can_improve, can_reread = (
        route.full or not regression.how.hold_rows,
        runner.dataset.can_reread(),
    )
    problem = regression.penalised(regression.problem(route), penalty)
    problem = replace(
        problem, is_provisional=can_improve and can_reread and not regression.how.exact
    )
    solution = route.solver.solve(problem)
    spec = better_spec(regression, problem) if solution.wants_precision and can_improve else None
    if spec and not can_reread and not _has_enough_digits(problem, solution):
        raise NoAnswer(
            "The problem is ill-conditioned, and the pipe was too long to keep for a second, more "
            "precise reading. θ would have few correct digits. Give the data as a file."
        )
    if spec and can_reread:
        del problem, solution  # they may be large
        precise = read_precisely(runner, regression, spec)
        regression, problem = precise, precise.penalised(precise.problem(route), penalty)
        solution = route.solver.solve(problem)
    return Solved(regression, route, penalty, problem, solution)


def _has_enough_digits(problem: Problem, solution: Solution) -> bool:
    factor = solution.factor
    if factor is None or factor.relations:
        return False
    amplification = (problem.gram.diagonal[:-1] @ np.square(factor.root)).max()
    return bool(amplification * problem.gram.noise < _ENOUGH)
