"""Two-stage least squares, from a regression that has the instruments among its terms."""

from dataclasses import replace

import numpy as np

from linfit.accumulate.transform import recast
from linfit.design.spec import check_enough_instruments
from linfit.design.terms import term_name
from linfit.errors import DataError
from linfit.fitting.plan import Plan
from linfit.fitting.regression import Regression
from linfit.fitting.solving import Solved, Stages, solve
from linfit.fitting.summary import Fitted
from linfit.inference.instruments import WEAK_F, first_stage_f, sargan, wu_hausman
from linfit.model.anova import columns_of_terms
from linfit.model.model import Model
from linfit.notices import listing, warning
from linfit.options import require
from linfit.results import defined
from linfit.solver.first_stage import first_stage


def solve_in_two_stages(whole: Solved, plan: Plan) -> Solved:
    spec, layout, factor = whole.regression.spec, whole.regression.layout, whole.solution.factor
    regression = Regression.of(recast(whole.regression.stats, spec.without_instruments()))
    columns = columns_of_terms(layout, regression.spec.design.terms)
    require(
        len(columns) == len(regression.layout),
        "--formula: an instrument is part of an interaction among the model's terms. Make it a "
        "term of the model, or use another.",
    )
    ordinary = solve(regression, plan.route(regression.layout), whole.penalty)
    instrumented = columns_of_terms(regression.layout, spec.instrumented)
    own = ordinary.solution.factor
    assert factor, "instruments always take the normal equation"
    assert own
    first = first_stage(
        whole.problem, factor, columns[instrumented], columns_of_terms(layout, spec.instruments)
    )
    spare = first.without_instruments.df
    check_enough_instruments(spare - first.full.df, spare - (whole.problem.rows - own.rank))

    problem = ordinary.problem
    gram = problem.gram.less(np.append(instrumented, len(problem)), first.full.products)
    projected = replace(problem, gram=gram, unreduced=problem.squares)
    solution = ordinary.route.solver.solve(projected)
    if not solution.factor or solution.factor.rank < own.rank:
        names = listing(list(map(term_name, spec.instrumented)))
        raise DataError(f"The instruments explain nothing of {names}, or not of each. Use others.")
    explained = projected.squared_error(solution.phi)
    stages = Stages(whole.regression, columns, instrumented, first, ordinary.solution, explained)
    return replace(ordinary, solution=solution, stages=stages)


def with_instrument_tests(model: Model, fitted: Fitted) -> Model:
    solved, goodness, stages = fitted.solved, fitted.goodness, fitted.solved.stages
    assert stages
    names = map(solved.regression.layout.name, stages.instrumented.tolist())
    strengths = dict(zip(names, map(defined, first_stage_f(stages.first))))
    weak = [
        f"{name} (F = {f:.3g})" for name, f in strengths.items() if f is not None and f < WEAK_F
    ]
    message = (
        f"The instruments explain little of {listing(weak)}. Below a first-stage F of {WEAK_F}, θ "
        "is biased towards that of least squares, and its errors mislead. Find stronger ones."
    )
    rows, df = fitted.census.rows if fitted.census else goodness.rows, goodness.df or 0
    least_error = solved.problem.squared_error(stages.ordinary.phi)
    is_noisy = not fitted.is_perfect
    return replace(
        model,
        instruments=list(map(term_name, stages.whole.spec.instruments)),
        first_stage_f=strengths,
        overidentification=sargan(
            stages.explained, is_noisy * goodness.squared_error, rows, df - stages.first.full.df
        ),
        endogeneity=wu_hausman(stages.first, stages.explained, least_error, is_noisy * df),
        notices=[*model.notices, *[warning("weak-instruments", message)] * bool(weak)],
    )
