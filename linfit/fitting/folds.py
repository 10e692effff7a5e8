"""The pairs of sums that validation needs: some rows to fit, and others to score."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from linfit.accumulate.cross_products import CrossProducts, merge
from linfit.arrays import Floats, Ints
from linfit.errors import DataError
from linfit.fitting.plan import Plan
from linfit.fitting.regression import Regression
from linfit.linalg.double_double import DoubleDouble
from linfit.options import PenaltyOptions
from linfit.solver.problem import Problem, Solution
from linfit.system import progress

_KEPT_FOLDS = 10


class Folds:
    """A regression's rows as they were dealt. With fewer rows than folds, some folds are empty.

    Each fold is scored by a fit to all the others, or with a time to those before it. Another table
    is scored by a fit to them all.
    """

    def __init__(self, regression: Regression, plan: Plan) -> None:
        stats, dealing = regression.stats, regression.stats.how.dealing
        self.regression, self.route = regression, plan.fold_route(regression.layout)
        self.kind: Literal["folds", "forward", "file"] = (
            "file" if stats.outside else "forward" if dealing.time else "folds"
        )
        self.count = (
            1 if stats.outside else min(dealing.folds - bool(dealing.time), stats.total.rows)
        )
        self._whole = stats.by_fold()

    @property
    def name(self) -> str:
        if outside := self.regression.stats.outside:
            return f"validation on {outside.runner.dataset.name}"
        return f"{self.count}-fold {'forward ' * (self.kind == 'forward')}validation"

    def _pairs(
        self, parts: Sequence[CrossProducts]
    ) -> Iterator[tuple[int, CrossProducts, CrossProducts]]:
        if outside := self.regression.stats.outside:
            yield 0, merge(parts), outside.stats.total
        elif self.kind == "forward":
            yield from ((k, merge(parts[:k]), self._whole[k]) for k in range(1, len(parts)))
        else:
            yield from zip(range(len(parts)), _complements(parts, []), self._whole)

    def splits(self, sample: int | None = None) -> Iterator[tuple[int, Problem, Problem]]:
        """Each fold's number, the problem to fit, and its own. The fit may be to a sample."""
        parts = self._whole if sample is None else self.regression.stats.by_fold(sample)
        problem = self.regression.problem
        for index, train, test in self._pairs(parts):
            progress.tell("Cross-validating", index / len(parts))
            if train.rows and test.rows:
                yield index, problem(self.route, train), problem(self.route, test)

    @cached_property
    def _kept_splits(self) -> list[tuple[int, Problem, Problem]]:
        """A search goes over the folds many times, and merging a million levels is slow."""
        return list(self.splits())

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
        for _, *parts in self._kept_splits if self.count <= _KEPT_FOLDS else self.splits():
            errors.append(
                [[part.squared_error(phi) for part in parts] for phi in solutions(parts[0])]
            )
            weights.append([part.weight for part in parts])
        if not errors:
            raise DataError("Validation needs rows of more than one time. Give a number for auto.")
        return np.asarray(np.sqrt(np.sum(errors, axis=0) / np.sum(weights, axis=0)))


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
