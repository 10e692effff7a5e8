"""A fit, from top to bottom."""

from dataclasses import replace

from linfit.accumulate.passes import Runner
from linfit.diagnostics.convergence import why_diverged
from linfit.errors import NoAnswer
from linfit.fitting.landscape import journey_of, landscape_of
from linfit.fitting.plan import Plan
from linfit.fitting.reading import read
from linfit.fitting.regression import Regression
from linfit.fitting.solving import solve, with_asked_baselines
from linfit.fitting.summary import judge
from linfit.fitting.tuning import tune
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
    options, tuned = plan.options, tune(runner, regression, plan)
    solved = solve(runner, tuned.regression, plan.route(tuned.regression.layout), tuned.penalty)
    solved = with_asked_baselines(runner, plan, solved)
    journey = journey_of(solved.solution)
    landscape = landscape_of(solved, not options.solver.no_scale) if options.plot else None
    model = judge(runner, plan, solved, tuned.notices)
    model = replace(model, validation_curves=tuned.curves, journey=journey, landscape=landscape)
    if solved.solution.status == "diverged":
        raise NoAnswer(why_diverged(solved.solution), model)
    if not model.converged and (model.lasso or model.iterations != options.solver.iterations):
        solver = "The lasso" if model.lasso else "Descent"
        raise NoAnswer(f"{solver} did not converge, so this θ is not the answer.", model)
    return model
