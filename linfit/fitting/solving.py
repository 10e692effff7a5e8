"""Solves a regression from its sums, and says if better sums would give more digits."""

from dataclasses import dataclass, replace

import numpy as np

from linfit.arrays import Floats, Ints
from linfit.design.centring import centred, curved_sources, is_linear, round_centres, shiftable
from linfit.design.expressions import Expression
from linfit.design.spec import ModelSpec
from linfit.design.terms import categories
from linfit.fitting.plan import Plan, Route
from linfit.fitting.regression import Regression
from linfit.linalg.cholesky import Factor
from linfit.linalg.gram import LargeTerms
from linfit.options import PenaltyOptions
from linfit.solver.elimination import eliminate
from linfit.solver.problem import Problem, Solution, abandoned
lazy from linfit.solver.first_stage import FirstStage

_ENOUGH = 1e-8  # a bound on θ's relative error, as descent's tolerance is
_OFF_CENTRE = 0.25  # of a standard deviation: further off, high powers lose digits


@dataclass(frozen=True)
class Stages:
    """How two-stage least squares came to its solution."""

    whole: Regression  # with the instruments among its terms
    columns: Ints  # where the model's own columns are among the whole's
    instrumented: Ints  # among the model's
    first: FirstStage
    ordinary: Solution  # by least squares, without the instruments
    explained: float  # the part of Σw·e² that the instruments explain


@dataclass(frozen=True)
class Solved:
    regression: Regression
    route: Route
    penalty: PenaltyOptions
    problem: Problem
    solution: Solution
    stages: Stages | None = None

    @property
    def as_read(self) -> Regression:
        """The regression whose columns a pass over the rows has, with any instruments."""
        return self.stages.whole if self.stages else self.regression

    def placed(self, coefficients: Floats) -> Floats:
        """Coefficients, or columns of them, for the columns `as_read`."""
        if not self.stages:
            return coefficients
        placed = np.zeros((len(self.stages.whole.layout), *coefficients.shape[1:]))
        placed[self.stages.columns] = coefficients
        return placed

    def projected(self, directions: Floats) -> Floats:
        """The same, such that rows times the result are X̂ times the directions."""
        if not self.stages:
            return directions
        residuals = self.stages.first.combinations @ directions[self.stages.instrumented]
        return np.asarray(self.placed(directions) - residuals)

    def better_spec(self) -> ModelSpec | None:
        """A spec with better centres, for summing again in extended precision.

        None if that would not help.
        """
        spec, how, problem = self.regression.spec, self.regression.stats.how, self.problem
        if not (self.solution.wants_precision and _has_sums(self.regression, self.route)):
            return None
        shifts = shiftable(spec.design, how.shifts)
        curved, deviations = curved_sources(spec.design, shifts), problem.deviations
        centres: dict[Expression, float] = {}
        for term, column in zip(spec.design.terms, self.regression.layout.bounds):
            # The opening rows of a sorted file are not typical.
            is_off = abs(problem.means[column]) > _OFF_CENTRE * deviations[column] > 0
            if is_off and is_linear(term) and term[0].source in curved:
                mean = problem.means[column] + term[0].centre
                centres[term[0].source] = float(round_centres(mean, deviations[column]))
        if how.exact and not centres:
            return None
        return replace(spec, design=centred(spec.design, shifts, centres))

    @property
    def has_enough_digits(self) -> bool:
        """Whether θ can be trusted, though the solver asked for more precision."""
        factor, gram = self.solution.factor, self.problem.gram
        if factor is None or (factor.relations and not gram.exact):
            return False
        return bool((gram.diagonal[:-1] @ np.square(factor.root)).max() * gram.noise < _ENOUGH)


def _has_sums(regression: Regression, route: Route) -> bool:
    """Whether the solver works from XᵀX.

    Descent on very many columns works from the rows instead.
    """
    return route.full or not regression.stats.how.hold_rows


def solve(
    regression: Regression, route: Route, penalty: PenaltyOptions, may_abandon: bool = False
) -> Solved:
    """Solves once.

    If it `may_abandon`, the caller can make better sums, so it stops at the first doubt.
    """
    is_rough = _has_sums(regression, route) and not regression.stats.how.exact
    problem = regression.penalised(regression.problem(route), penalty)
    problem = replace(problem, is_provisional=may_abandon and is_rough)
    return Solved(regression, route, penalty, problem, _solution(route, problem))


def with_asked_baselines(solved: Solved, plan: Plan) -> Solved:
    """Gives up the level that --baseline names in an interaction, if other terms stand for it.

    Beside absorbed states, `treated:C(year)` has one level too many, which only the data shows.
    """
    whole, factor = solved.regression, solved.solution.factor
    if (
        not (whole.spec.baselines and factor and factor.relations)
        or solved.problem.is_penalised
        or solved.route.batch_size
    ):
        return solved
    for term, baselines in zip(whole.spec.design.categorical, whole.layout.baselines):
        if len(term) > 1 and not len(baselines) and whole.spec.baselines.keys() & categories(term):
            spec = solved.regression.spec
            spec = replace(spec, with_baselines=[*spec.with_baselines, term])
            fewer = Regression.of(replace(whole.stats, spec=spec))
            trial = solve(fewer, plan.route(fewer.layout), solved.penalty)
            if trial.solution.factor and trial.solution.factor.rank == factor.rank:
                solved = trial
    return solved


def _solution(route: Route, problem: Problem) -> Solution:
    """Runs the solver.

    If that is descent with no factor, it first looks for terms that are constant within each large
    category.
    """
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
