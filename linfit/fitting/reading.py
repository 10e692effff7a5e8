"""The readings that make sufficient statistics: the first, and a more precise one."""

from dataclasses import replace
from functools import partial

import numpy as np

from linfit.accumulate.column_stats import ColumnStats
from linfit.accumulate.means import feature_means, filled_with, to_flag, with_true_means
from linfit.accumulate.opening import look_at_opening
from linfit.accumulate.passes import Runner
from linfit.accumulate.settling import settled
from linfit.accumulate.stats import Accumulation, SufficientStats, accumulate
from linfit.data.evidence import Findings
from linfit.design.centring import centred, curved_sources, is_linear, round_centres, shiftable
from linfit.design.condition import Where, no_match
from linfit.design.expressions import Expression
from linfit.design.shifts import SMALLEST_SQUARE
from linfit.design.spec import ModelSpec, specify
from linfit.errors import DataError, Misread
from linfit.fitting.plan import Plan
from linfit.fitting.regression import Regression
from linfit.notices import listing
from linfit.solver.problem import Problem

_OFF_CENTRE = 0.25  # of a standard deviation: further off, high powers lose digits


def read(runner: Runner, plan: Plan) -> tuple[Runner, Regression]:
    """The statistics, and the runner for the dataset as the whole of it proved to be."""
    attempt = partial(_first_reading, plan)
    runner, (spec, how, stats) = settled(runner, attempt, plan.options.model.where)
    return runner, _checked(runner, spec, how, stats)


def read_spec(runner: Runner, plan: Plan, spec: ModelSpec) -> Regression:
    """For columns whose reading is settled already."""
    return _checked(runner, *_accumulated(runner, plan, spec))


def check_matched(runner: Runner, spec: ModelSpec, stats: ColumnStats) -> None:
    """Under --where, the rows that are left may be none, or may leave a column empty."""
    if not isinstance(where := spec.selection.where, Where) or stats.used:
        return
    if stats.dropped:
        name = spec.gap_columns[stats.gaps.argmax()]
        raise Misread(f"Every row that meets --where lacks a value, most often in {name}.", name)
    raise no_match(runner.dataset.name, where, stats.findings)


def _first_reading(
    plan: Plan, runner: Runner
) -> tuple[tuple[ModelSpec, Accumulation, SufficientStats], Findings]:
    spec, how, stats = _accumulated(runner, plan, specify(runner.dataset, plan.options))
    stats.columns.check_accounts()
    check_matched(runner, spec, stats.columns)
    return (replace(spec, selection=spec.unwatched), how, stats), stats.columns.findings


def _accumulated(
    runner: Runner, plan: Plan, spec: ModelSpec
) -> tuple[ModelSpec, Accumulation, SufficientStats]:
    """The spec with its centres and fills, how it was accumulated, and the result."""
    options, dataset = plan.options, runner.dataset
    opening = runner.call(partial(look_at_opening, spec))
    dense = len(spec.design.dense) + spec.design.has_intercept
    how = plan.accumulation(dense, opening.levels, dataset.size, runner.is_local)
    if spec.row_feature:  # then the order of the rows is the model
        how = replace(how, dealing=replace(how.dealing, by_value=False))
    dataset.allow_rereading(
        needed=options.is_robust
        or options.is_tuned
        or bool(spec.absorbed and spec.design.weights)
        or spec.missing == "mean"
        or bool(options.inference.cv or options.inference.outliers or options.plot)
    )
    shifts = shiftable(spec.design, linear_only=how.linear_shifts)
    centres = opening.centres(curved_sources(spec.design, shifts))
    spec = replace(spec, design=centred(spec.design, shifts, centres))
    if spec.missing != "mean":
        return spec, how, accumulate(runner, spec, how)
    guessed = filled_with(spec, opening.means)
    flagged = to_flag(guessed, opening.has_gaps)
    # Folds that go by the rows' values need the true ones.
    if flagged is None or not (how.exact and np.isfinite(opening.means).all()) or options.is_tuned:
        spec = filled_with(spec, feature_means(runner, spec))
        return spec, how, accumulate(runner, spec, how)
    spec, stats = with_true_means(
        guessed, accumulate(runner, guessed, replace(how, flagged=flagged)), flagged
    )
    return spec, how, stats or accumulate(runner, spec, how)


def read_again(runner: Runner, spec: ModelSpec, how: Accumulation) -> Regression:
    return _checked(runner, spec, how, accumulate(runner, spec, how))


def better_spec(rough: Regression, problem: Problem) -> ModelSpec | None:
    """For a reading in extended precision about better centres. None if that is no better."""
    design = rough.spec.design
    shifts = shiftable(design, linear_only=rough.how.linear_shifts)
    curved, deviations = curved_sources(design, shifts), problem.deviations
    centres: dict[Expression, float] = {}
    for term, column in zip(design.terms, rough.layout.bounds):
        # The opening rows of a sorted file are not typical.
        is_off = abs(problem.means[column]) > _OFF_CENTRE * deviations[column] > 0
        if is_off and is_linear(term) and term[0].source in curved:
            mean = problem.means[column] + term[0].centre
            centres[term[0].source] = float(round_centres(mean, deviations[column]))
    if rough.how.exact and not centres:
        return None
    return replace(rough.spec, design=centred(design, shifts, centres))


def _checked(
    runner: Runner, spec: ModelSpec, how: Accumulation, stats: SufficientStats
) -> Regression:
    _check_rows(runner.dataset.name, spec, stats)
    return Regression.of(spec, how, stats)


def _check_rows(name: str, spec: ModelSpec, stats: SufficientStats) -> None:
    columns = stats.columns
    if not columns.used:
        worst = [spec.gap_columns[j] for j in np.argsort(-columns.gaps)[:4] if columns.gaps[j]]
        design = spec.design
        can_spare = len(design.features) > 1 and set(worst[:1]) - set(design.response_columns)
        fix = "Use --drop, or --missing mean" if can_spare else "Check those columns, and --na"
        cause = f"each lacks a value, most often in {listing(worst)}. {fix}"
        raise DataError(
            f"No rows of {name} are left to fit: {cause if worst else 'every weight is 0'}."
        )
    size = np.maximum(np.abs(columns.low), np.abs(columns.high))
    curved = (v for term in spec.design.terms for v in term if v.power > 1)
    powers = {v.source: v.power for v in sorted(curved, key=lambda v: v.power)}
    least = [SMALLEST_SQUARE ** (0.5 / powers.get(name, 1)) for name in spec.number_columns]
    if (tiny := (size > 0) & (size < least)).any():
        name = spec.number_columns[tiny.argmax()]
        raise DataError(f"The values of {name} are too small to square. Use other units.")
