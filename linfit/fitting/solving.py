"""Solves a regression, and accumulates it again if the solver asks for more precision."""

from dataclasses import dataclass, replace

import numpy as np

from linfit.accumulate.passes import Runner
from linfit.arrays import Floats
from linfit.design.terms import categories
from linfit.errors import NoAnswer
from linfit.fitting.plan import Plan, Route
from linfit.fitting.reading import better_spec, read_again
from linfit.fitting.regression import Regression
from linfit.linalg.cholesky import Factor
from linfit.linalg.gram import LargeTerms
from linfit.options import PenaltyOptions
from linfit.solver.elimination import eliminate
from linfit.solver.problem import Problem, Solution, abandoned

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
    solution = _solution(route, problem)
    spec = better_spec(regression, problem) if solution.wants_precision and can_improve else None
    if spec and not can_reread and not _has_enough_digits(problem, solution):
        raise NoAnswer(
            "The problem is ill-conditioned, and the pipe was too long to keep for a second, more "
            "precise reading. θ would have few correct digits. Give the data as a file."
        )
    if spec and can_reread:
        del problem, solution  # they may be large
        precise = read_again(runner, spec, replace(regression.how, exact=True))
        regression, problem = precise, precise.penalised(precise.problem(route), penalty)
        solution = _solution(route, problem)
    return Solved(regression, route, penalty, problem, solution)


def with_asked_baselines(runner: Runner, plan: Plan, solved: Solved) -> Solved:
    """Gives up the level that --baseline names in an interaction, if other terms stand for it.

    Beside absorbed states, `treated:C(year)` has one level too many, which only the data shows.
    """
    regression, factor = solved.regression, solved.solution.factor
    if (
        not (regression.spec.baselines and factor and factor.relations)
        or solved.problem.is_penalised
    ):
        return solved
    for term, baselines in zip(regression.spec.design.categorical, regression.layout.baselines):
        if (
            len(term) > 1
            and not len(baselines)
            and regression.spec.baselines.keys() & categories(term)
        ):
            spec = solved.regression.spec
            spec = replace(spec, with_baselines=[*spec.with_baselines, term])
            fewer = Regression.of(spec, solved.regression.how, solved.regression.stats)
            trial = solve(runner, fewer, plan.route(fewer.layout), solved.penalty)
            if trial.solution.factor and trial.solution.factor.rank == factor.rank:
                solved = trial
    return solved


def _solution(route: Route, problem: Problem) -> Solution:
    """Where descent makes no factor, each large category is still eliminated on its own."""
    relations: dict[int, Floats] = {}
    had_suspects = False
    for screen in route.screens:
        ignored = LargeTerms.columns([run for run in route.screens if run != screen])
        if len(problem) - len(ignored) - (screen.stop - screen.start) <= Plan.SMALL_COLUMNS:
            factor = eliminate(problem, LargeTerms([screen]), ignored)
            if not factor.is_complete:
                return abandoned(problem)
            relations, had_suspects = (
                factor.relations | relations,
                had_suspects or factor.had_suspects,
            )
    solution = route.solver.solve(problem)
    if not relations:
        return solution
    kept = ~np.isin(np.arange(len(problem)), list(relations))
    screened = Factor(np.zeros((len(problem), 0)), kept, relations)
    return replace(
        solution, screened=screened, wants_precision=solution.wants_precision or had_suspects
    )


def _has_enough_digits(problem: Problem, solution: Solution) -> bool:
    factor = solution.factor
    if factor is None or factor.relations:
        return False
    amplification = (problem.gram.diagonal[:-1] @ np.square(factor.root)).max()
    return bool(amplification * problem.gram.noise < _ENOUGH)
