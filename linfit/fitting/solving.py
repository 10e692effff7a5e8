"""Solves a regression, and accumulates it again if the solver asks for more precision."""

from dataclasses import dataclass, replace

from linfit.accumulate.passes import Runner
from linfit.fitting.plan import Route
from linfit.fitting.reading import read_precisely
from linfit.fitting.regression import Regression
from linfit.options import PenaltyOptions
from linfit.solver.problem import Problem, Solution


@dataclass(frozen=True)
class Solved:
    regression: Regression
    route: Route
    penalty: PenaltyOptions
    problem: Problem
    solution: Solution


def solve(runner: Runner, regression: Regression, route: Route, penalty: PenaltyOptions) -> Solved:
    # Descent that holds the rows works from them, and has no sums to improve.
    can_improve = runner.dataset.can_reread() and (route.full or not regression.how.hold_rows)
    problem = regression.penalised(regression.problem(route), penalty)
    problem = replace(problem, is_provisional=can_improve and not regression.how.exact)
    solution = route.solver.solve(problem)
    wanted = solution.wants_precision and can_improve
    if wanted and (precise := read_precisely(runner, regression, problem)):
        del problem, solution  # they may be large
        regression, problem = precise, precise.penalised(precise.problem(route), penalty)
        solution = route.solver.solve(problem)
    return Solved(regression, route, penalty, problem, solution)
