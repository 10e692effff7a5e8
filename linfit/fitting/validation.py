"""Cross-validation, from the cross products of each fold."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from linfit.accumulate.cross_products import CrossProducts, merge
from linfit.accumulate.residuals import held_out_errors, leave_one_out
from linfit.arrays import Floats, Ints
from linfit.diagnostics.penalty import overfit_notices
from linfit.fitting.plan import Plan
from linfit.fitting.reading import in_folds
from linfit.fitting.regression import Regression
from linfit.fitting.summary import Fitted
from linfit.fitting.uncertainty import leverage_of
from linfit.inference.collinearity import relation_probes
from linfit.linalg.double_double import DoubleDouble
from linfit.model.model import Model
from linfit.notices import Notice, count, note, warning
from linfit.options import PenaltyOptions
from linfit.results import Validation
from linfit.solver.problem import Problem, Solution
from linfit.system import progress


class Folds:
    """A regression's rows as they were dealt. With fewer rows than folds, some folds are empty."""

    def __init__(self, regression: Regression, plan: Plan) -> None:
        self.count = min(len(regression.stats.folds), regression.stats.total.rows)
        self.regression, self.route = regression, plan.fold_route(regression.layout)

    def splits(self) -> Iterator[tuple[int, Problem, Problem]]:
        """Each fold's number, the other folds' problem, and its own."""
        folds, problem = self.regression.stats.folds, self.regression.problem
        for index, others in enumerate(_complements(folds, [])):
            progress.tell("Cross-validating", index / len(folds))
            if folds[index].rows and others.rows:
                yield index, problem(self.route, others), problem(self.route, folds[index])

    def train(self, problem: Problem, penalty: PenaltyOptions) -> Solution:
        return self.route.solver.solve(self.regression.penalised(problem, penalty))

    def ranks_lost(self) -> Ints:
        """For each fold, by how much the other folds' rank falls short of the whole's."""
        whole = self.train(self.regression.problem(self.route), PenaltyOptions()).factor
        factors = (self.train(train, PenaltyOptions()).factor for _, train, _ in self.splits())
        return np.array([whole.rank - own.rank if whole and own else 0 for own in factors])

    def errors(self, penalties: Sequence[PenaltyOptions]) -> Floats:
        return self.errors_of(lambda train: (self.train(train, p).phi for p in penalties))

    def errors_of(self, solutions: Callable[[Problem], Iterable[DoubleDouble]]) -> Floats:
        """For each solution that a fold gives: the RMSE in training, and on the held-out rows."""
        errors, weights = [], []
        for _, *parts in self.splits():
            errors.append(
                [[part.squared_error(phi) for part in parts] for phi in solutions(parts[0])]
            )
            weights.append([part.weight for part in parts])
        return np.asarray(np.sqrt(np.sum(errors, axis=0) / np.sum(weights, axis=0)))


def with_validation(model: Model, fitted: Fitted) -> Model:
    if not fitted.at_minimum or fitted.plan.options.folds == 1:
        return model
    validation, notices = _cross_validate(fitted)
    notices += overfit_notices(validation, model)
    return replace(model, cv=validation, notices=[*model.notices, *notices])


def _cross_validate(fitted: Fitted) -> tuple[Validation, list[Notice]]:
    solved, plan, rows = fitted.solved, fitted.plan, fitted.rows
    whole, factor, regression = solved.problem, solved.solution.factor, solved.regression
    is_per_row = plan.folds(whole.rows) == whole.rows and not solved.penalty.standardize
    if rows and is_per_row and factor and (leverage := leverage_of(factor)):
        totals = leave_one_out(rows, solved.solution.phi.high, leverage)
        return _validation(whole, whole.rows, totals.tolist(), converged=True)
    if (
        rows and len(regression.stats.folds) != plan.options.stored_folds
    ):  # too many for the first pass
        regression = Regression.of(in_folds(rows.runner, regression.stats, plan.options.folds))
    folds, rank = Folds(regression, plan), factor.rank if factor else len(whole)
    error, trained, lost_columns, converged = 0.0, dict[int, Floats](), False, True
    for index, train, test in folds.splits():
        solution = folds.train(train, solved.penalty)
        error += test.squared_error(solution.phi)
        converged &= solution.is_at_end
        if solution.factor and (regression.spec.absorbed or not whole.is_penalised):
            lost_columns |= solution.factor.rank < rank
            trained[index] = np.column_stack(
                [solution.phi.high, relation_probes(train, solution.factor)]
            )
    if not lost_columns:
        return _validation(whole, folds.count, [error, whole.weight, 0], converged)
    if rows is None:  # only the rows themselves can show which of them are affected
        message = (
            "Cross-validation needs the rows here, since some level or term occurs in one fold "
            "only. With --ridge every row is scored."
        )
        return Validation(folds.count, None, None, whole.rows), [note("cv-unscored", message)]
    totals = held_out_errors(rows, trained, regression.stats.how.dealing)
    return _validation(whole, folds.count, totals.tolist(), converged)


def _validation(
    whole: Problem, folds: int, totals: list[float], converged: bool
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
        return Validation(folds, None, None, int(unscored)), notices
    mean_square, variance = error / weight, float(whole.deviations[-1]) ** 2
    r2 = 1 - mean_square / variance if variance else None
    return Validation(folds, mean_square**0.5, r2, int(unscored)), notices


def _complements(
    folds: Sequence[CrossProducts], outside: list[CrossProducts]
) -> Iterator[CrossProducts]:
    """For each fold, the merge of all the others. Halving keeps this quick for many folds."""
    if len(folds) == 1:
        yield outside[0]
        return
    left, right = folds[: len(folds) // 2], folds[len(folds) // 2 :]
    yield from _complements(left, [merge([*outside, *right])])
    yield from _complements(right, [merge([*outside, *left])])
