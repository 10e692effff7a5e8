"""Cross-validation, from the cross products of each fold."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from linfit.accumulate.cross_products import CrossProducts, merge
from linfit.accumulate.passes import Runner
from linfit.accumulate.residuals import TrainingRows, held_out_errors, leave_one_out
from linfit.arrays import Floats, Ints
from linfit.errors import DataError
from linfit.fitting.plan import Plan
from linfit.fitting.reading import read_again
from linfit.fitting.regression import Regression
from linfit.fitting.solving import Solved
from linfit.fitting.uncertainty import leverage_of
from linfit.inference.collinearity import relation_probes
from linfit.linalg.double_double import DoubleDouble
from linfit.notices import Notice, count, note, warning
from linfit.options import PenaltyOptions
from linfit.results import Validation
from linfit.solver.problem import Problem, Solution
from linfit.system import progress

_FAR_BELOW = 0.2  # of R²: more than the luck of the folds explains, unless the rows are very few


class Folds:
    def __init__(self, runner: Runner, regression: Regression, plan: Plan) -> None:
        self.count, rows = plan.options.folds, regression.stats.total.rows
        if self.count > rows:
            if plan.options.inference.cv or rows < 2:
                fix = (
                    "Use a smaller --cv" if plan.options.inference.cv else "Give a number for auto"
                )
                raise DataError(f"{self.count} folds need as many rows, not {rows:,}. {fix}.")
            self.count = rows
        dealing = regression.how.dealing.settled(self.count, regression.stats.keys, rows)
        if dealing is not regression.how.dealing:
            how = replace(regression.how, dealing=dealing)
            regression = read_again(runner, regression.spec, how)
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


def overfit_notices(validation: Validation, r2: float | None, solved: Solved) -> list[Notice]:
    if r2 is None or validation.r2 is None or validation.r2 >= max(r2 - _FAR_BELOW, 0):
        return []
    message = f"R² is {r2:.4g} on the rows fitted, but {validation.r2:.4g} on rows held out, so "
    if r2 < _FAR_BELOW:
        message += "these features predict no better than the mean does."
    else:
        slopes = len(solved.regression.layout.listed_names) - solved.problem.has_intercept
        penalty = "a larger λ" if solved.problem.is_penalised else "--ridge auto"
        fixes = f", use fewer terms, or try {penalty}" if slopes > 1 else ", or look for wild ones"
        message += f"the fit follows noise. Add rows{fixes}."
    return [warning("overfit", message)]


def cross_validate(
    rows: TrainingRows, plan: Plan, solved: Solved
) -> tuple[Validation, list[Notice]]:
    whole, factor = solved.problem, solved.solution.factor
    is_per_row = plan.options.folds == whole.rows and not solved.penalty.standardize
    if is_per_row and factor and (leverage := leverage_of(factor)):
        totals = leave_one_out(rows, solved.solution.phi.high, leverage)
        return _validation(whole, whole.rows, totals.tolist(), converged=True)
    folds, rank = Folds(rows.runner, solved.regression, plan), factor.rank if factor else len(whole)
    error, weight, unscored = 0.0, whole.weight, 0.0
    trained: dict[int, Floats] = {}
    lost_columns, converged = False, True
    for index, train, test in folds.splits():
        solution = folds.train(train, solved.penalty)
        error += test.squared_error(solution.phi)
        converged &= solution.status != "not-converged"
        if solution.factor and (rows.spec.absorbed or not whole.is_penalised):
            lost_columns |= solution.factor.rank < rank
            probes = relation_probes(train, solution.factor)
            trained[index] = np.column_stack([solution.phi.high, probes])
    if lost_columns:  # only the rows themselves can show which of them are affected
        error, weight, unscored = held_out_errors(
            rows, trained, folds.regression.how.dealing
        ).tolist()

    return _validation(whole, folds.count, [error, weight, unscored], converged)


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
