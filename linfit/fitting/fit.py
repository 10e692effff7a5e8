"""A fit, from top to bottom."""

from dataclasses import replace

from linfit.accumulate.passes import Runner
from linfit.errors import NoAnswer
from linfit.fitting.convergence import why_diverged
from linfit.fitting.judging import judge
from linfit.fitting.plan import Plan
from linfit.fitting.reading import read
from linfit.fitting.regression import Regression
from linfit.fitting.solving import solve
from linfit.fitting.validation import choose_penalty
from linfit.model.model import Model
from linfit.notices import enforce
from linfit.options import FitOptions


def fit(runner: Runner, options: FitOptions) -> Model:
    """The model, or NoAnswer."""
    plan = Plan(options)
    runner, regression = read(runner, plan)
    model = fit_regression(runner, plan, regression)
    model = replace(model, seconds={"read": runner.clock.reading, "solve": runner.clock.solving})
    if options.strict:
        enforce(model.notices, model)
    return model


def fit_regression(runner: Runner, plan: Plan, regression: Regression) -> Model:
    route = plan.route(regression.layout)
    penalty, notices = choose_penalty(runner, regression, plan)
    solved = solve(runner, regression, route, penalty)
    if solved.solution.status == "diverged":
        raise NoAnswer(why_diverged(solved.solution))
    model = judge(runner, plan, solved, notices)
    if not model.converged and model.iterations != plan.options.solver.iterations:
        raise NoAnswer("Descent did not converge, so this θ is not the answer.", model)
    return model
