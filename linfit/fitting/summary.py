"""From a solution to a model: its figures, its notices, and what prediction needs.

`measure` takes from the rows what the sums cannot give. `summarise` then reads nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from zlib import crc32

import numpy as np

from linfit.accumulate.residuals import TrainingRows, squared_error
from linfit.design.terms import numeric_part, term_name
from linfit.diagnostics.convergence import descent_notices
from linfit.diagnostics.data import row_notices
from linfit.diagnostics.dependence import dependence_notices, perfect_fit
from linfit.diagnostics.penalty import uneven_ridge
from linfit.fitting.landscape import journey_of, landscape_of
from linfit.fitting.plan import Plan
from linfit.fitting.solving import Solved
from linfit.inference.collinearity import relation_probes
from linfit.inference.fixed_effects import Census
from linfit.inference.goodness import Goodness
from linfit.model.model import Model
from linfit.notices import Notice, count, note
from linfit.results import Recipe, Scale, inputs_of
from linfit.solver.descent import DEFAULT_TOLERANCE
from linfit.solver.elimination import LevelFactor
from linfit.solver.redundancy import reported_theta
lazy from linfit.fitting.absorbing import absorbed_levels, take_census, within_r2
lazy from linfit.solver.gradient_descent import sample_deviations, standardised_theta

# Σe² is a difference of sums. Below this share of them it has under 10 digits, by precision.
_CANCELLED_ERROR = {True: 1e-12, False: 1e-6}
_NEAR_MINIMUM = 0.01  # standard errors
_PERFECT = 1e-10  # of the target's spread


@dataclass(frozen=True)
class Fitted:
    """A solution, with all that fixes sigma and the degrees of freedom."""

    plan: Plan
    solved: Solved
    rows: TrainingRows | None  # None if they cannot be read again
    goodness: Goodness
    at_minimum: bool  # whether θ is near enough to it for inference
    is_perfect: bool  # whether the residuals are only rounding
    census: Census | None  # of the absorbed levels

    @property
    def has_errors(self) -> bool:
        return bool(self.solved.solution.factor and self.goodness.df)


def measure(plan: Plan, solved: Solved, rows: TrainingRows | None) -> Fitted:
    problem, solution, factor = solved.problem, solved.solution, solved.solution.factor
    is_tight, excess = solution.distance <= DEFAULT_TOLERANCE, _excess_error(solved)
    rank = factor.rank if factor and solution.is_at_end and not problem.is_penalised else None
    error = 0.0 if is_tight and rank == problem.rows else _squared_error(solved, rows)
    is_near = is_tight or excess <= _NEAR_MINIMUM**2 * error / problem.rows
    at_minimum = solution.is_at_end and is_near
    goodness = Goodness(
        squared_error=error,
        total=float(problem.centred_squares[-1]),
        rows=problem.rows,
        weight=problem.weight,
        log_weights=solved.regression.stats.total.log_weights,
        has_intercept=problem.has_intercept,
        parameters=rank if at_minimum else None,
        is_least=not solved.stages,
    )
    is_counted = goodness.parameters and solved.regression.spec.absorbed
    census = take_census(solved.regression.stats, rows) if is_counted else None
    is_perfect = error - excess <= _PERFECT**2 * goodness.total
    return Fitted(plan, solved, rows, goodness, at_minimum, is_perfect, census)


def _squared_error(solved: Solved, rows: TrainingRows | None) -> float:
    """Σw·e²: from the sums, unless the fit is so close that its digits cancel there."""
    problem, phi = solved.problem, solved.solution.phi
    error = problem.squared_error(phi)
    cancelled = np.square(np.append(phi.high, 1)) @ problem.gram.diagonal
    if rows and error < _CANCELLED_ERROR[problem.is_exact] * cancelled:
        return squared_error(rows, solved.placed(phi.high))
    return error if error > problem.gram.noise * cancelled else 0.0


def _excess_error(solved: Solved) -> float:
    """The part of Σw·e² that is the distance from the minimum, and not the data's."""
    factor = solved.solution.factor
    if factor is None or isinstance(factor, LevelFactor) or solved.stages:
        return 0.0
    overlap = solved.problem.residual(solved.solution.phi) @ factor.root
    return float(overlap @ overlap)


def summarise(fitted: Fitted) -> Model:
    """The model without standard errors, which are one of the steps that follow."""
    options, solved, goodness = fitted.plan.options, fitted.solved, fitted.goodness
    problem, solution, trace = solved.problem, solved.solution, solved.solution.trace
    stats, layout = solved.regression.stats, solved.regression.layout
    theta, listed = reported_theta(problem, solution), layout.listed
    cost = problem.cost(solution.phi, goodness.squared_error)
    is_scaled = (trace and trace.alpha and trace.is_standardised) or options.penalty.reports_scaled
    scaled = standardised_theta(problem, theta, solution.phi.high)[listed] if is_scaled else None
    diagnosis = None if problem.is_penalised else solution.factor or solution.screened
    left_out = np.flatnonzero(~diagnosis.kept[listed]).tolist() if diagnosis else []
    meaning = crc32(ascii([layout.design.target.source, layout.design.weights]).encode())
    return Model(
        **goodness.figures(),  # type: ignore[arg-type]
        cost=cost,
        target=layout.design.target.name,
        method=solved.route.method,
        method_reason=solved.route.reason,
        rows_used=problem.rows,
        rows_dropped=stats.columns.dropped,
        rank=_rank(solved),
        redundant=[layout.names[listed.start + column] for column in left_out],
        absorbed=absorbed_levels(stats) or None,
        within_r2=within_r2(solved, goodness.squared_error) if stats.spec.absorbed else None,
        where=options.model.where,
        ridge=float(solved.penalty.ridge),
        lasso=float(solved.penalty.lasso),
        se="cluster" if options.model.cluster else options.inference.se,
        df=None,
        level=options.inference.level,
        rule=trace.rule + f", batches of {trace.batch_size}" * bool(trace.batch_size)
        if trace
        else None,
        iterations=solution.iterations,
        converged=solution.is_at_end,
        cost_history=[*trace.costs[:-1], cost] if trace else None,
        cost_steps=trace.steps if trace else None,
        fingerprint=f"{int(stats.checksums[-1]):016x}{meaning:08x}",
        notices=[
            *row_notices(solved.as_read.stats, solved.as_read.layout),
            *_solution_notices(fitted),
        ],
        recipe=_recipe(solved),
        coefficients=theta[listed],
        std_errors=None,
        scaled_coefficients=scaled,
        scaling=_scaling(solved, bool(is_scaled)),
        time=stats.spec.timing.time if stats.spec.timing else None,
        journey=journey_of(solution),
        landscape=landscape_of(solved, not options.solver.no_scale)
        if options.plot or trace
        else None,
    )


def _scaling(solved: Solved, by_sample: bool) -> dict[str, Scale] | None:
    """The means and deviations that scaled the terms. A penalty takes them over m, not m − 1."""
    problem, layout = solved.problem, solved.regression.layout
    if not (by_sample or solved.penalty.standardize):
        return None
    is_numeric = np.array([bool(numeric_part(term)) for term in layout.design.terms])[layout.owners]
    is_scaled = is_numeric | (by_sample and len(layout) <= Plan.SMALL_COLUMNS)
    columns = np.flatnonzero(is_scaled[: layout.listed.stop])
    means = problem.basis.inverse.transposed.times(problem.means[:-1])
    deviations = sample_deviations(problem) if by_sample else np.sqrt(problem.raw_variances)
    return {
        layout.names[j]: Scale(float(means[j]), float(deviations[j]))
        for j in columns[columns >= problem.has_intercept].tolist()
    }


def _rank(solved: Solved) -> int | None:
    """The rank of X, or under a penalty the count of terms that are kept."""
    problem, solution = solved.problem, solved.solution
    if problem.l1 is not None:
        slopes = solution.phi.high[problem.has_intercept :]
        return int(np.count_nonzero(slopes)) + problem.has_intercept
    return (
        len(problem) if problem.is_penalised else solution.factor.rank if solution.factor else None
    )


def _solution_notices(fitted: Fitted) -> Iterator[Notice]:
    options, solved = fitted.plan.options, fitted.solved
    layout, problem, solution = solved.regression.layout, solved.problem, solved.solution
    if fitted.census and (alone := problem.rows - fitted.census.rows):
        yield note(
            "singletons",
            f"Fitted {count(alone, 'row')} exactly, each alone in an absorbed level. Such a row "
            "says nothing of θ, and does not count in the standard errors.",
        )
    if problem.l1 is None:
        yield from dependence_notices(
            layout, problem, solved.stages.ordinary if solved.stages else solution
        )
    if solved.penalty.ridge and not solved.penalty.standardize:
        deviations = np.sqrt(problem.raw_variances[layout.dense_columns[1:]])
        yield from uneven_ridge(list(map(term_name, layout.design.dense)), deviations)
    yield from descent_notices(solution, options.solver, solved.route.reason)
    if fitted.has_errors and fitted.is_perfect and fitted.goodness.total:
        yield perfect_fit(layout, problem, solution.phi)
    if not fitted.at_minimum and (solution.is_at_end or options.inference.cv):
        yield note(
            "off-minimum",
            "θ is not near enough to the minimum for standard errors or cross-validation to "
            "describe it, so they are left out." + " Use a smaller --tol." * solution.is_at_end,
        )


def _recipe(solved: Solved) -> Recipe:
    stats, problem, factor = solved.regression.stats, solved.problem, solved.solution.factor
    spec, columns = stats.spec, stats.columns
    inputs = inputs_of(spec, columns.low, columns.high, columns.sums / columns.used)
    # The last digits of a filled mean depend on the order of the rows, so it gets no checksum.
    for j, checksum in enumerate(stats.checksums[:-1].tolist()):
        if inputs[j].name not in spec.design.fills:
            inputs[j] = replace(inputs[j], checksum=f"{checksum:016x}")
    is_singular = factor and not problem.is_penalised and factor.rank < len(problem)
    probes = relation_probes(problem, factor) if factor and is_singular else None
    return Recipe(
        solved.regression.layout,
        solved.solution.phi.high,
        inputs,
        list(spec.na),
        spec.schema.positions,
        None,
        probes,
        timing=spec.timing if spec.timing and spec.timing.lags else None,
    )
