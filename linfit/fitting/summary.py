"""From a solution to a model: its statistics, its notices, and what prediction needs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from zlib import crc32

import numpy as np

from linfit.accumulate.passes import Runner
from linfit.accumulate.residuals import TrainingRows, squared_error
from linfit.design.layout import ColumnLayout
from linfit.diagnostics.convergence import descent_notices
from linfit.diagnostics.data import data_notices
from linfit.diagnostics.dependence import dependence_notices, perfect_fit
from linfit.fitting.absorbing import take_census, within_r2
from linfit.fitting.influence import examine
from linfit.fitting.plan import Plan
from linfit.fitting.regression import Regression
from linfit.fitting.solving import Solved
from linfit.fitting.term_tests import refit_without, spread_of
from linfit.fitting.uncertainty import Estimator
from linfit.fitting.validation import cross_validate, overfit_notices
from linfit.inference.collinearity import relation_probes
from linfit.inference.covariance import Covariance, theta_root
from linfit.inference.goodness import Goodness
from linfit.model.anova import term_tests
from linfit.model.model import Model
from linfit.notices import Notice, count, note
from linfit.results import Input, Recipe
from linfit.solver.descent import DEFAULT_TOLERANCE
from linfit.solver.elimination import LevelFactor
from linfit.solver.gradient_descent import standardised_theta
from linfit.solver.problem import Problem
from linfit.solver.redundancy import in_relations, reported_theta

# Σe² is a difference of sums. Below this share of them it has under 10 digits, by precision.
_CANCELLED_ERROR = {True: 1e-12, False: 1e-6}
_NEAR_MINIMUM = 0.01  # standard errors
_UNEVEN_SPREADS = 100  # ridge then weighs on one term 10,000 times as much as on another
_SINGLETONS = (
    "Fitted {} exactly, each alone in an absorbed level. Such a row says nothing of θ, and does "
    "not count in the standard errors."
)
_PERFECT = 1e-10  # of the target's spread


def judge(runner: Runner, plan: Plan, solved: Solved, chosen: list[Notice]) -> Model:
    options, regression = plan.options, solved.regression
    problem, solution, layout = solved.problem, solved.solution, regression.layout
    factor, trace = solution.factor, solution.trace
    rows = TrainingRows(runner, regression.spec, layout)
    goodness, at_minimum = _goodness(rows, solved)
    listed, census, singletons = layout.listed, None, list[Notice]()
    rank = len(problem) if problem.is_penalised else factor.rank if factor else None
    if problem.l1 is not None:
        rank = (
            int(np.count_nonzero(solution.phi.high[problem.has_intercept :]))
            + problem.has_intercept
        )
    if factor and goodness.parameters and regression.spec.absorbed:
        census = take_census(rows, solved)
        # A row that is alone in its level takes one parameter with it, and leaves df as it is.
        if alone := goodness.rows - census[0].rows:
            singletons.append(note("singletons", _SINGLETONS.format(count(alone, "row"))))
    converged = solution.is_at_end

    notices = [
        *data_notices(regression.spec, regression.stats, regression.layout),
        *singletons,
        *solver_notices(solved),
        *chosen,
    ]
    notices += descent_notices(solution, options.solver, solved.route.reason)
    uncertainty = validation = spread = None
    is_perfect = goodness.squared_error - _excess_error(solved) <= _PERFECT**2 * goodness.total
    if factor and goodness.df:
        if is_perfect and goodness.total:
            notices.append(perfect_fit(layout, problem, solution.phi))
        uncertainty = Estimator(rows, solved, goodness, census).estimate(options.inference)
        notices += uncertainty.notices
        errors = uncertainty.std_errors.copy()
        if solution.shares_theta and factor.relations:
            uncertainty.std_errors[in_relations(problem, factor)] = np.nan
        root = theta_root(problem, factor, uncertainty.covariance)
        sigma = goodness.sigma if options.is_robust else None
        spread = spread_of(solved, factor, root, errors, sigma)
    examined = examine(rows, plan, solved, goodness, bool(uncertainty) and not is_perfect)
    notices += examined.notices
    if (options.inference.anova and not spread) or examined.outliers == []:
        message = "--anova and --outliers need standard errors and residuals, which this fit lacks."
        notices.append(note("not-tested", message))
    covariance = uncertainty.covariance if uncertainty else None
    if not at_minimum and (converged or options.inference.cv):
        notices.append(_off_minimum(converged))
    if at_minimum and options.folds > 1:
        validation, more = cross_validate(rows, plan, solved)
        notices += [*more, *overfit_notices(validation, goodness.r2, solved)]

    theta, cost = (
        reported_theta(problem, solution),
        problem.cost(solution.phi, goodness.squared_error),
    )
    is_scaled = (trace and trace.alpha and trace.is_standardised) or options.penalty.reports_scaled
    diagnosis = None if problem.is_penalised else factor or solution.screened
    left_out = np.flatnonzero(~diagnosis.kept[listed]).tolist() if diagnosis else []
    model = Model(
        **goodness.figures() | ({"f": None} if options.is_robust else {}),  # type: ignore[arg-type]
        cost=cost,
        target=layout.design.target.name,
        method=solved.route.method,
        method_reason=solved.route.reason,
        rows_used=problem.rows,
        rows_dropped=regression.stats.columns.dropped,
        rank=rank,
        level=options.inference.level,
        redundant=[layout.names[listed.start + column] for column in left_out],
        absorbed=_absorbed(regression) or None,
        within_r2=within_r2(solved, goodness.squared_error) if regression.spec.absorbed else None,
        clusters=uncertainty.clusters if uncertainty else None,
        lags=uncertainty.lags if uncertainty else None,
        where=options.model.where,
        ridge=float(solved.penalty.ridge),
        lasso=float(solved.penalty.lasso),
        se="cluster" if options.model.cluster else options.inference.se,
        df=covariance.df if covariance else None,
        rule=trace.rule if trace else None,
        iterations=solution.iterations,
        converged=converged,
        cost_history=[*trace.costs[:-1], cost] if trace else None,
        cost_steps=trace.steps if trace else None,
        cv=validation,
        notices=notices,
        recipe=_recipe(runner, plan, solved, covariance),
        coefficients=theta[listed],
        std_errors=uncertainty.std_errors[listed] if uncertainty else None,
        scaled_coefficients=standardised_theta(problem, theta, solution.phi.high)[listed]
        if is_scaled
        else None,
        fingerprint=_fingerprint(regression),
        worst_rows=examined.outliers,
        sample=examined.sample,
        fitted_spread=spread,
    )
    if not (options.inference.anova and spread):
        return model
    refit = partial(refit_without, solved, goodness.sigma or 0.0)
    return replace(model, term_tests=term_tests(model, spread, refit))


def _fingerprint(regression: Regression) -> str:
    design = regression.spec.design
    meaning = crc32(ascii([design.target.source, design.weights]).encode())
    return f"{int(regression.stats.checksums[-1]):016x}{meaning:08x}"


def solver_notices(solved: Solved) -> Iterator[Notice]:
    layout, problem = solved.regression.layout, solved.problem
    if problem.l1 is None:
        yield from dependence_notices(layout, problem, solved.solution)
    if solved.penalty.ridge and not solved.penalty.standardize:
        yield from _uneven_ridge(layout, problem)


def _uneven_ridge(layout: ColumnLayout, problem: Problem) -> Iterator[Notice]:
    numeric = layout.dense_columns[1:]
    spreads = {int(j): s for j, s in zip(numeric, np.sqrt(problem.raw_variances[numeric])) if s}
    least, most = (pick(spreads, key=spreads.__getitem__, default=0) for pick in (min, max))
    if spreads and spreads[most] >= _UNEVEN_SPREADS * spreads[least]:
        yield note(
            "ridge-unscaled",
            f"{layout.name(most)} spreads {spreads[most] / spreads[least]:.3g} times as widely as "
            f"{layout.name(least)}, so their units decide how much ridge shrinks each. "
            "--standardize treats them alike.",
        )


def _absorbed(regression: Regression) -> dict[str, int]:
    names, levels = regression.spec.absorbed, regression.stats.total.levels
    return {name: len(own.labels) for name, own in zip(names, levels[len(levels) - len(names) :])}


def _goodness(rows: TrainingRows, solved: Solved) -> tuple[Goodness, bool]:
    """The fit's figures, and whether θ is near enough to the minimum for inference."""
    problem, solution, factor = solved.problem, solved.solution, solved.solution.factor
    converged, is_tight = solution.is_at_end, solution.distance <= DEFAULT_TOLERANCE
    rank = factor.rank if factor and converged and not problem.is_penalised else None
    error = 0.0 if is_tight and rank == problem.rows else _squared_error(rows, solved)
    at_minimum = converged and (
        is_tight or _excess_error(solved) <= _NEAR_MINIMUM**2 * error / problem.rows
    )
    goodness = Goodness(
        squared_error=error,
        total=float(problem.centred_squares[-1]),
        rows=problem.rows,
        weight=problem.weight,
        log_weights=solved.regression.stats.total.log_weights,
        has_intercept=problem.has_intercept,
        parameters=rank if at_minimum else None,
    )
    return goodness, at_minimum


def _squared_error(rows: TrainingRows, solved: Solved) -> float:
    """Σw·e²: from the sums, unless the fit is so close that its digits cancel there."""
    problem, phi = solved.problem, solved.solution.phi
    error = problem.squared_error(phi)
    cancelled = np.square(np.append(phi.high, 1)) @ problem.gram.diagonal
    if error < _CANCELLED_ERROR[problem.is_exact] * cancelled and rows.runner.dataset.can_reread():
        return squared_error(rows, phi.high)
    return error


def _excess_error(solved: Solved) -> float:
    """The part of Σw·e² that is the distance from the minimum, and not the data's."""
    if (factor := solved.solution.factor) is None or isinstance(factor, LevelFactor):
        return 0.0
    overlap = solved.problem.residual(solved.solution.phi) @ factor.root
    return float(overlap @ overlap)


def _off_minimum(converged: bool) -> Notice:
    message = (
        "θ is not near enough to the minimum for standard errors or cross-validation to "
        "describe it, so they are left out."
    )
    return note("off-minimum", message + " Use a smaller --tol." * converged)


def _recipe(runner: Runner, plan: Plan, solved: Solved, covariance: Covariance | None) -> Recipe:
    spec, stats = solved.regression.spec, solved.regression.stats.columns
    problem, factor = solved.problem, solved.solution.factor
    ranges = dict(zip(spec.number_columns, zip(stats.low.tolist(), stats.high.tolist())))
    columns = {column.name: column for column in runner.dataset.columns}
    inputs = [Input.of_numbers(name, columns.get(name), *span) for name, span in ranges.items()]
    inputs = [  # the last digits of a filled mean depend on the order of the rows
        column if column.name in spec.design.fills else replace(column, checksum=f"{checksum:016x}")
        for column, checksum in zip(inputs, solved.regression.stats.checksums.tolist())
    ]
    inputs += [Input(name, "text") for name in spec.design.label_features if name not in ranges]
    is_small = len(problem) <= plan.SMALL_COLUMNS and not spec.absorbed
    is_singular = factor and not problem.is_penalised and factor.rank < len(problem)
    return Recipe(
        layout=solved.regression.layout,
        phi=solved.solution.phi.high,
        inputs=inputs,
        na=list(spec.na),
        positions=None if runner.dataset.has_header else list(columns),
        covariance_root=covariance.root if covariance and is_small else None,
        probes=relation_probes(problem, factor) if factor and is_singular else None,
    )
