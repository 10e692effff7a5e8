"""Cross-validation and the choice of λ, from the cross products of each fold."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from linfit.accumulate.cross_products import CrossProducts, merge
from linfit.accumulate.passes import Runner
from linfit.accumulate.residuals import TrainingRows, held_out_errors, leave_one_out
from linfit.arrays import Floats
from linfit.errors import DataError
from linfit.fitting.plan import Plan
from linfit.fitting.reading import read_again
from linfit.fitting.regression import Regression
from linfit.fitting.solving import Solved
from linfit.fitting.uncertainty import leverage_of
from linfit.inference.collinearity import relation_probes
from linfit.model.results import Validation
from linfit.notices import Notice, count, note, warning
from linfit.options import PenaltyOptions
from linfit.solver.problem import Problem, Solution
from linfit.system import progress

_COARSE_STEPS = 12
_FINEST_STEP = 0.25  # decades of λ, over which the validation error hardly changes


class Folds:
    def __init__(self, runner: Runner, regression: Regression, plan: Plan) -> None:
        self.count, rows = plan.options.folds, regression.stats.total.rows
        if self.count > rows:
            if plan.options.inference.cv or rows < 2:
                fix = "Use a smaller --cv" if plan.options.inference.cv else "Give --ridge a number"
                raise DataError(f"{self.count} folds need as many rows, not {rows:,}. {fix}.")
            self.count = rows
        if regression.how.folds == 1:
            regression = read_again(
                runner, regression.spec, replace(regression.how, folds=self.count)
            )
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

    def errors(self, penalties: Sequence[PenaltyOptions]) -> Floats:
        """Σw·e² over the held-out rows, for each penalty."""
        errors = np.zeros(len(penalties))
        for _, train, test in self.splits():
            errors += [test.squared_error(self.train(train, p).phi) for p in penalties]
        return errors


def choose_penalty(
    runner: Runner, regression: Regression, plan: Plan
) -> tuple[PenaltyOptions, list[Notice]]:
    """Search on a log scale, from λ that changes nothing to λ that flattens every term."""
    given = plan.options.penalty
    if given.ridge != "auto":
        return given, []
    folds = Folds(runner, regression, plan)

    def best_of(grid: Floats) -> float:
        return float(grid[folds.errors([replace(given, ridge=10**g) for g in grid]).argmin()])

    problem = regression.problem(replace(folds.route, full=False))
    units = regression.penalty_units(problem, given)
    felt = (units > 0) & (problem.spreads[:-1] > 0)
    scales = np.log10(problem.spreads[:-1][felt] / units[felt]) if felt.any() else np.zeros(1)
    low = np.floor(scales.min()) - (5 if folds.route.method == "normal" else 2)
    high = np.ceil(scales.max()) + 2
    step = np.ceil((high - low) / _COARSE_STEPS)
    best = best_of(np.arange(low, high + step, step))
    while step > _FINEST_STEP:
        step /= 4
        best = best_of(best + step * np.arange(-3, 4))
    ridge = float(f"{10**best:.3g}")
    message = f"Chose λ = {ridge:g}, which has the least error in {folds.count}-fold validation."
    return replace(given, ridge=ridge), [note("ridge-chosen", message)]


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
            rows, trained, folds.regression.how.folds
        ).tolist()

    return _validation(whole, folds.count, [error, weight, unscored], converged)


def _validation(
    whole: Problem, folds: int, totals: list[float], converged: bool
) -> tuple[Validation, list[Notice]]:
    (error, weight, unscored), notices = totals, []
    if not converged:
        message = "Descent did not converge on every fold, so the validation's figures are rough."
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
