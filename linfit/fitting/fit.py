"""A fit, from top to bottom."""

from dataclasses import replace

from linfit.accumulate.passes import Runner
from linfit.accumulate.residuals import TrainingRows
from linfit.accumulate.stats import SufficientStats, accumulate
from linfit.diagnostics.convergence import why_diverged
from linfit.diagnostics.data import reading_notices
from linfit.errors import NoAnswer
from linfit.fitting.influence import with_influence
from linfit.fitting.plan import Plan, Route
from linfit.fitting.questions import with_questions
from linfit.fitting.reading import with_outside
from linfit.fitting.regression import Regression
from linfit.fitting.residuals import with_residuals
from linfit.fitting.serial import with_serial_check
from linfit.fitting.solving import Solved, solve, with_asked_baselines
from linfit.fitting.summary import measure, summarise
from linfit.fitting.term_tests import with_term_tests
from linfit.fitting.tuning import Tuned, tune
from linfit.fitting.uncertainty import with_errors
from linfit.fitting.validation import with_holdout, with_validation
from linfit.model.model import Model
from linfit.options import PenaltyOptions
lazy from linfit.accumulate.shuffle import shuffled_rows
lazy from linfit.fitting.instruments import solve_in_two_stages, with_instrument_tests
lazy from linfit.fitting.learning import with_learning_curve
lazy from linfit.solver.mini_batch import MiniBatch

# Each adds one thing to the model, from the sums or by a pass over the rows.
_STEPS = (
    with_errors,
    with_residuals,
    with_serial_check,
    with_influence,
    with_validation,
    with_holdout,
    with_term_tests,
    with_questions,
)


def fit(stats: SufficientStats, plan: Plan, runner: Runner | None) -> Model:
    """The model, or NoAnswer. `runner` is for the rows of the statistics, if they can be read."""
    model, failure = attempt(with_outside(stats, plan), plan, runner)
    model = replace(model, notices=[*reading_notices(stats.spec, stats.columns), *model.notices])
    if failure:
        raise NoAnswer(failure, model)
    return model


def attempt(stats: SufficientStats, plan: Plan, runner: Runner | None) -> tuple[Model, str | None]:
    """The model, and why it is not the answer if it is not."""
    tuned = tune(Regression.of(stats), plan)
    route = plan.route(tuned.regression.layout)
    solved = with_asked_baselines(
        solve_precisely(tuned.regression, route, tuned.penalty, runner), plan
    )
    if stats.spec.instrumented:
        solved = solve_in_two_stages(solved, plan)
    model = describe(solved, tuned, plan, runner)
    if solved.solution.status == "diverged":
        return model, why_diverged(solved.solution)
    is_as_asked = route.batch_size or model.iterations == plan.options.solver.iterations
    if model.converged or (is_as_asked and not model.lasso):
        return model, None
    solver = "The lasso" if model.lasso else "Descent"
    return model, f"{solver} did not converge, so this θ is not the answer."


def solve_precisely(
    regression: Regression, route: Route, penalty: PenaltyOptions, runner: Runner | None
) -> Solved:
    """Sums the rows once more, in extended precision, if the first solution calls for it."""
    runner = _if_rereadable(runner)
    solved = solve(
        regression, with_rows(route, regression, runner), penalty, may_abandon=runner is not None
    )
    if (spec := solved.better_spec()) is None:
        return solved
    if runner:
        del solved  # it may be large
        precise = accumulate(runner, spec, replace(regression.stats.how, exact=True))
        regression = Regression.of(replace(precise, outside=regression.stats.outside))
        return solve(regression, with_rows(route, regression, runner), penalty)
    if not solved.has_enough_digits:
        raise NoAnswer(
            "The problem is ill-conditioned, and θ would have few correct digits without a more "
            "precise reading. Saved sums have no rows for one, nor has a pipe that was too long "
            "to keep. Give the data as a file."
        )
    return solved


def with_rows(route: Route, regression: Regression, runner: Runner | None) -> Route:
    """Gives mini-batch descent its rows. Every other solver needs only the sums."""
    if not (route.batch_size and runner):
        return route
    solver = route.solver
    assert isinstance(solver, MiniBatch)
    total = regression.stats.total.rows
    if solver.size >= total:
        return route
    rows = TrainingRows(runner, regression.spec, regression.layout)
    drawn = shuffled_rows(rows, min(solver.rule.iterations * solver.size, total), total)
    return replace(route, solver=replace(solver, rows=drawn))


def describe(solved: Solved, tuned: Tuned, plan: Plan, runner: Runner | None) -> Model:
    regression, runner = solved.as_read, _if_rereadable(runner)
    rows = TrainingRows(runner, regression.spec, regression.layout) if runner else None
    fitted = measure(plan, solved, rows)
    model = summarise(fitted)
    model = replace(model, notices=[*model.notices, *tuned.notices], validation_curves=tuned.curves)
    if solved.stages:
        model = with_instrument_tests(model, fitted)
    for step in _STEPS:
        model = step(model, fitted)
    return (
        with_learning_curve(model, tuned, plan) if plan.options.inference.learning_curve else model
    )


def _if_rereadable(runner: Runner | None) -> Runner | None:
    return runner if runner and runner.dataset.can_reread() else None
