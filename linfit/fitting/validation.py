"""The steps that score a fit on rows that it has not seen: folds, another table, and a hold-out."""

from dataclasses import replace

import numpy as np

from linfit.accumulate.residuals import TrainingRows, held_out_errors, leave_one_out, new_errors
from linfit.accumulate.stats import Outside
from linfit.arrays import Floats
from linfit.diagnostics.penalty import overfit_notices
from linfit.fitting.reading import in_folds
from linfit.fitting.regression import Regression
from linfit.fitting.summary import Fitted
from linfit.fitting.uncertainty import leverage_of
from linfit.inference.collinearity import relation_probes
from linfit.model.model import Model
from linfit.notices import Notice, count, note, warning
from linfit.results import Holdout, Validation
from linfit.solver.problem import Problem
lazy from linfit.fitting.folds import Folds

_CANCELLED = 1e-12  # of Σw·y²: a spread this small is the rounding of a constant


def with_validation(model: Model, fitted: Fitted) -> Model:
    if outside := fitted.solved.regression.stats.outside:
        validation, notices = _on_another_table(model, outside)
    elif fitted.at_minimum and fitted.plan.options.folds > 1:
        validation, notices = _cross_validate(fitted)
    else:
        return model
    notices += overfit_notices(validation.r2, model, bool(model.time))
    return replace(model, cv=validation, notices=[*model.notices, *notices])


def with_holdout(model: Model, fitted: Fitted) -> Model:
    if not (fitted.rows and (split := fitted.rows.spec.split)):
        return model
    spec = replace(fitted.rows.spec, split=replace(split, wants_held=True))
    holdout = _scored(model, replace(fitted.rows, spec=spec))
    notices = [*model.notices, *_unscored("--holdout", holdout.unscored)]
    if "overfit" not in (notice.code for notice in notices):
        notices += overfit_notices(holdout.r2, model, bool(model.time))
    return replace(model, holdout=holdout, notices=notices)


def _on_another_table(model: Model, outside: Outside) -> tuple[Validation, list[Notice]]:
    layout, columns = model.recipe.layout, outside.stats.columns
    spec = replace(outside.stats.spec, design=layout.design)
    found = _scored(model, TrainingRows(outside.runner, spec, layout))
    unscored = found.unscored + columns.dropped
    notices = [*columns.notices, *_unscored("--cv", unscored)]
    return Validation(1, found.rmse, found.r2, unscored, "file"), notices


def _scored(model: Model, rows: TrainingRows) -> Holdout:
    recipe = model.recipe
    totals = new_errors(rows, recipe.phi, recipe.probes, model.is_penalised)
    error, weight, unscored, size, total, squares = totals.tolist()
    if not weight:
        return Holdout(int(size), None, None, int(unscored))
    spread = squares - total**2 / weight
    r2 = 1 - error / spread if spread > _CANCELLED * squares else None
    return Holdout(int(size), (error / weight) ** 0.5, r2, int(unscored))


def _unscored(option: str, rows: int) -> list[Notice]:
    message = (
        f"{option} could not score {count(rows, 'row')}: each lacks a value, or has a level or a "
        "combination of values that the fitted rows lack."
    )
    return [note("cv-unscored", message)] * bool(rows)


def _cross_validate(fitted: Fitted) -> tuple[Validation, list[Notice]]:
    solved, plan, rows = fitted.solved, fitted.plan, fitted.rows
    whole, factor, regression = solved.problem, solved.solution.factor, solved.regression
    dealing = regression.stats.how.dealing
    is_per_row = plan.folds(whole.rows) == whole.rows and not solved.penalty.standardize
    if rows and is_per_row and not dealing.time and factor and (leverage := leverage_of(factor)):
        totals = leave_one_out(rows, solved.solution.phi.high, leverage)
        return _validation(whole, Validation(whole.rows, None, None, 0), totals.tolist(), True)
    if rows and dealing.folds != plan.options.stored_folds:  # too many for the first pass
        regression = Regression.of(in_folds(rows.runner, regression.stats, plan.options.folds))
    folds, rank = Folds(regression, plan), factor.rank if factor else len(whole)
    blank, trained = Validation(folds.count, None, None, 0, folds.kind), dict[int, Floats]()
    error, weight, lost_columns, converged = 0.0, 0.0, False, True
    for index, train, test in folds.splits():
        solution = folds.train(train, solved.penalty)
        error, weight = error + test.squared_error(solution.phi), weight + test.weight
        converged &= solution.is_at_end
        if solution.factor and (regression.spec.absorbed or not whole.is_penalised):
            lost_columns |= solution.factor.rank < rank
            trained[index] = np.column_stack(
                [solution.phi.high, relation_probes(train, solution.factor)]
            )
    if not lost_columns:
        return _validation(whole, blank, [error, weight, 0], converged)
    if rows is None:  # only the rows themselves can show which of them are affected
        message = (
            "Cross-validation needs the rows here, since some level or term occurs in one fold "
            "only. With --ridge every row is scored."
        )
        return replace(blank, unscored=whole.rows), [note("cv-unscored", message)]
    totals = held_out_errors(rows, trained, regression.stats.how.dealing)
    return _validation(whole, blank, totals.tolist(), converged)


def _validation(
    whole: Problem, blank: Validation, totals: list[float], converged: bool
) -> tuple[Validation, list[Notice]]:
    (error, weight, unscored), notices = totals, []
    if not converged:
        message = "Not every fold reached its minimum, so the validation's figures are rough."
        notices.append(warning("not-converged", message))
    if unscored:
        message = (
            f"Cross-validation could not score {count(int(unscored), 'row')}: the other folds lack "
            "their levels, or have too few rows. With --ridge every row is scored."
        )
        notices.append(note("cv-unscored", message))
    if not weight:
        return replace(blank, unscored=int(unscored)), notices
    mean_square, variance = error / weight, float(whole.deviations[-1]) ** 2
    r2 = 1 - mean_square / variance if variance else None
    return replace(blank, rmse=mean_square**0.5, r2=r2, unscored=int(unscored)), notices
