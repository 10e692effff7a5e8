"""From rows to sufficient statistics: the first reading, and any that must be made again."""

from dataclasses import replace
from functools import partial

import numpy as np

from linfit.accumulate.column_stats import ColumnStats
from linfit.accumulate.means import feature_means, filled_with, to_flag, with_true_means
from linfit.accumulate.opening import look_at_opening
from linfit.accumulate.passes import Runner
from linfit.accumulate.sampling import Dealing
from linfit.accumulate.settling import settled
from linfit.accumulate.stats import Outside, SufficientStats, accumulate
from linfit.arrays import Floats
from linfit.data.evidence import Findings
from linfit.design.centring import centred, curved_sources, shiftable
from linfit.design.condition import Where, no_match
from linfit.design.spec import ModelSpec, specify_for
from linfit.errors import DataError, Misread, UsageError
from linfit.fitting.plan import Plan
lazy from linfit.accumulate.splitting import (
    forward_cuts,
    split_by_values,
    split_in_time,
    usable_times,
)
lazy from linfit.fitting.timing import check_file_order, with_timeline


def read(runner: Runner, plan: Plan) -> tuple[Runner, SufficientStats]:
    """The statistics, and the runner for the dataset as the whole of it proved to be."""
    runner, stats = settled(runner, partial(_first_reading, plan), plan.options.model.where)
    return runner, _with_fair_folds(runner, plan, stats)


def read_spec(runner: Runner, plan: Plan, spec: ModelSpec) -> SufficientStats:
    """Sums the rows for a spec whose columns' kinds are settled already."""
    return _with_fair_folds(runner, plan, _accumulated(runner, plan, spec))


def in_folds(runner: Runner, stats: SufficientStats, folds: int) -> SufficientStats:
    """Reads again, unless the rows are dealt fairly to so many folds already."""
    dealing = stats.how.dealing.settled(folds, stats.keys, stats.columns.used)
    if dealing is stats.how.dealing:
        return stats
    return accumulate(runner, stats.spec, replace(stats.how, dealing=dealing))


def prepared(runner: Runner, plan: Plan) -> ModelSpec:
    """The spec for a table, after any pass that finds its time step or checks its order."""
    spec = specify_for(runner.dataset, plan.options)
    if spec.timing:
        return with_timeline(runner, spec)
    if plan.options.inference.se == "hac":
        check_file_order(runner, spec)
    return spec


def with_outside(stats: SufficientStats, plan: Plan) -> SufficientStats:
    """Adds the sums of the table to validate on, if there is one."""
    if plan.open_validation is None:
        return stats
    selection = replace(stats.spec.unwatched, needs_same_columns=False, counter=None)
    spec = replace(stats.spec, selection=selection, split=None)
    how = replace(stats.how, dealing=Dealing())

    def attempt(runner: Runner) -> tuple[SufficientStats, Findings]:
        found = accumulate(runner, with_timeline(runner, spec) if spec.timing else spec, how)
        return found, found.columns.findings

    runner, found = settled(plan.open_validation(spec.schema), attempt)
    if not found.columns.used:
        raise DataError(f"--cv: no row of {runner.dataset.name} has all that the model needs.")
    return replace(stats, outside=Outside(runner, found))


def check_reading(runner: Runner, spec: ModelSpec, stats: ColumnStats) -> None:
    """Checks that every row is accounted for, and that --where has left some complete ones."""
    stats.check_accounts()
    if not isinstance(where := spec.selection.where, Where) or stats.used or runner.dataset.history:
        return
    if stats.dropped:
        name = spec.gap_columns[stats.gaps.argmax()]
        raise Misread(f"Every row that meets --where lacks a value, most often in {name}.", name)
    raise no_match(spec.schema.name, where, stats.findings)


def _first_reading(plan: Plan, runner: Runner) -> tuple[SufficientStats, Findings]:
    stats = _accumulated(runner, plan, prepared(runner, plan))
    check_reading(runner, stats.spec, stats.columns)
    return replace(
        stats, spec=replace(stats.spec, selection=stats.spec.unwatched)
    ), stats.columns.findings


def _with_fair_folds(runner: Runner, plan: Plan, stats: SufficientStats) -> SufficientStats:
    """Deals the rows again if need be, where the folds may choose a setting."""
    if plan.options.is_tuned and stats.columns.used:
        plan.folds(stats.columns.used)
    is_needed = plan.options.deals_by_value
    return in_folds(runner, stats, plan.options.stored_folds) if is_needed else stats


def _accumulated(runner: Runner, plan: Plan, spec: ModelSpec) -> SufficientStats:
    """Chooses the centres and the means to fill in, and sums the rows."""
    options, dataset = plan.options, runner.dataset
    dataset.allow_rereading(needed=options.rereads or bool(spec.absorbed and spec.design.weights))
    spec, cuts = _with_split(runner, plan, spec)
    opening = runner.call(partial(look_at_opening, spec))
    dense = len(spec.design.dense) + spec.design.has_intercept
    how = plan.accumulation(dense, opening.levels, dataset.size, runner.is_local)
    if spec.row_feature:  # then the order of the rows is the model
        how = replace(how, dealing=replace(how.dealing, by_value=False))
    if spec.timing and cuts is not None:
        dealing = replace(how.dealing, folds=len(cuts) + 1, time=spec.timing.time, cuts=cuts)
        how = replace(how, dealing=dealing)
    shifts = shiftable(spec.design, how.shifts)
    centres = opening.centres(curved_sources(spec.design, shifts))
    spec = replace(spec, design=centred(spec.design, shifts, centres))
    if spec.missing != "mean":
        return accumulate(runner, spec, how)
    guessed = filled_with(spec, opening.means)
    flagged = to_flag(guessed, opening.has_gaps)
    # Folds that go by the rows' values need the true ones.
    if (
        flagged is None
        or not (how.exact and np.isfinite(opening.means).all())
        or how.dealing.by_value
        or spec.split
    ):
        spec = filled_with(spec, feature_means(runner, spec))
        return accumulate(runner, spec, how)
    spec, stats = with_true_means(accumulate(runner, guessed, replace(how, flagged=flagged)))
    return stats or accumulate(runner, spec, how)


def _with_split(runner: Runner, plan: Plan, spec: ModelSpec) -> tuple[ModelSpec, Floats | None]:
    """Leaves out the rows to hold out. With a time, also gives those at which the folds begin."""
    share, folds = plan.options.inference.holdout, plan.options.stored_folds
    if spec.row_feature and share:
        raise UsageError("--holdout needs a feature. Add a column of times, and name it in --time.")
    if not spec.timing:
        return replace(spec, split=split_by_values(runner, spec, share)) if share else spec, None
    if not share and folds == 1:
        return spec, None
    times = usable_times(runner, spec, spec.timing.time)
    if share:
        spec = replace(spec, split=(split := split_in_time(times, spec.timing.time, share)))
        times = times[times < split.cut]
    plan.folds(len(times))
    return spec, forward_cuts(times, folds) if folds > 1 else None
