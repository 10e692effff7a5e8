"""Cross-validation and the choice of λ, from one summary for each fold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from linfit import progress
from linfit.arrays import Floats
from linfit.design.coding import Placed
from linfit.design.digest import Observed, add_arrays, fold_of
from linfit.design.summary import Summary, merge
from linfit.errors import DataError
from linfit.extended import Extended
from linfit.model.assembly import penalised, penalty_units
from linfit.model.planning import NORMAL_TERMS, normal_shortfall
from linfit.model.study import Study
from linfit.solver import normal
from linfit.solver.descent import Settings, descend
from linfit.solver.diagnosis import relation_probes
from linfit.solver.factor import Factor, factorise
from linfit.solver.problem import Problem

_COARSE_STEPS = 12


@dataclass(frozen=True)
class Validation:
    folds: int
    rmse: float | None
    r2: float | None
    unscored: int  # rows that the other folds do not determine


class Folds:
    def __init__(self, study: Study) -> None:
        self.study, self.count = study, study.options.folds
        self.converged, terms = True, len(study.coding)
        self.full = terms <= NORMAL_TERMS and not normal_shortfall(terms, copies=24)
        if self.count > (rows := study.summary.rows):
            if study.options.cv or rows < 2:
                fix = "Use a smaller --cv" if study.options.cv else "Give --ridge a number"
                raise DataError(f"{self.count} folds need as many rows, not {rows:,}. {fix}.")
            self.count = rows

    def _splits(self) -> Iterator[tuple[int, Problem, Problem]]:
        """Each fold's number, the other folds' problem, and its own."""
        folds, assemble = self.study.digest.folds, self.study.assembler.problem
        for index, others in enumerate(_complements(folds, [])):
            progress.tell("Cross-validating", index / len(folds))
            if folds[index].rows and others.rows:
                yield index, assemble(others, self.full), assemble(folds[index], self.full)

    def _train(self, problem: Problem, ridge: float) -> tuple[Extended, Factor | None]:
        study = self.study
        problem = penalised(problem, study.coding, ridge, study.options.standardize)
        if not self.full:
            solution = descend(problem, None, Settings(iterations=2000, tolerance=1e-5))
            self.converged &= solution.status == "converged"
            return solution.coefficients, None
        factor = factorise(problem)
        return normal.solve(problem, factor).coefficients, factor

    def _errors(self, ridges: Floats) -> Floats:
        return add_arrays(
            [
                np.array([test.squared_error(self._train(train, ridge)[0]) for ridge in ridges])
                for _, train, test in self._splits()
            ]
        )

    def best_ridge(self) -> float:
        """Search on a log scale, from λ that changes nothing to λ that flattens every term."""
        study = self.study
        problem = study.problem(full=False, ridge=0)
        units = penalty_units(problem, study.coding, study.options.standardize)
        felt = (units > 0) & (problem.spreads[:-1] > 0)
        scales = np.log10(problem.spreads[:-1][felt] / units[felt]) if felt.any() else np.zeros(1)
        low, high = np.floor(scales.min()) - (5 if self.full else 2), np.ceil(scales.max()) + 2
        step = np.ceil((high - low) / _COARSE_STEPS)
        grid = np.arange(low, high + step, step)
        best = grid[self._errors(10**grid).argmin()]
        while step > 0.25:
            step /= 4
            grid = best + step * np.arange(-3, 4)
            best = grid[self._errors(10**grid).argmin()]
        return float(f"{10**best:.3g}")

    def validate(self, whole: Problem, ridge: float, rank: int | None) -> Validation:
        squared_error, weight, unscored = 0.0, whole.weight, 0.0
        trained: dict[int, Floats] = {}
        lost_terms = False
        for index, train, test in self._splits():
            coefficients, factor = self._train(train, ridge)
            squared_error += test.squared_error(coefficients)
            if factor and not ridge:
                lost_terms |= factor.rank < (rank or len(whole))
                trained[index] = np.column_stack(
                    [coefficients.high, relation_probes(train, factor)]
                )
        if lost_terms:  # only the rows themselves can show which of them are affected
            job = partial(_score_rows, trained, self.study.options.folds)
            squared_error, weight, unscored = self.study.revisit(
                job, add_arrays, numbered=True
            ).tolist()
        if not weight:
            return Validation(self.count, None, None, int(unscored))
        mean_square, variance = squared_error / weight, float(whole.deviations[-1]) ** 2
        r2 = 1 - mean_square / variance if variance else None
        return Validation(self.count, mean_square**0.5, r2, int(unscored))


def _complements(folds: Sequence[Summary], outside: list[Summary]) -> Iterator[Summary]:
    """For each fold, the merge of all the others. Halving keeps this quick for many folds."""
    if len(folds) == 1:
        yield outside[0]
        return
    left, right = folds[: len(folds) // 2], folds[len(folds) // 2 :]
    yield from _complements(left, [merge([*outside, *right])])
    yield from _complements(right, [merge([*outside, *left])])


def _score_rows(trained: dict[int, Floats], folds: int, seen: Observed, placed: Placed) -> Floats:
    """Σw·e² and Σw over the rows that can be scored, and the count of the rest."""
    fold, errors = fold_of(seen.numbers, folds), np.full(len(seen.matrix), np.nan)
    for index, columns in trained.items():
        rows = np.flatnonzero(fold == index)
        product = placed.times(columns, rows)
        estimable = np.square(product[:, 1:]).sum(axis=1) <= 1
        errors[rows] = np.where(estimable, seen.matrix.dense[-1, rows] - product[:, 0], np.nan)
    scored = ~np.isnan(errors)
    weights = scored * seen.matrix.weight
    return np.array([np.nansum(weights * errors**2), weights.sum(), (~scored).sum()])
