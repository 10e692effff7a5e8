"""Sufficient statistics with X's columns laid out: from here on, a regression is arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from linfit.accumulate.assembly import Assembly
from linfit.accumulate.cross_products import CrossProducts
from linfit.accumulate.stats import Accumulation, SufficientStats
from linfit.arrays import Floats, Ints
from linfit.design.centring import expansion, is_linear
from linfit.design.layout import ColumnLayout, lay_out
from linfit.design.spec import ModelSpec
from linfit.design.terms import numeric_part
from linfit.errors import DataError
from linfit.fitting.plan import Route
from linfit.linalg.double_double import DoubleDouble
from linfit.options import PenaltyOptions
from linfit.solver.basis import Basis
from linfit.solver.problem import Problem

# Doubles reach 1e±308, and splitting them for extended precision needs room on either side.
SMALLEST_SQUARE, _LARGEST_SQUARE = 1e-280, 1e280


@dataclass(frozen=True)
class Regression:
    spec: ModelSpec
    how: Accumulation
    stats: SufficientStats
    layout: ColumnLayout
    positions: Sequence[Ints]  # the column of each level in the total

    @staticmethod
    def of(spec: ModelSpec, how: Accumulation, stats: SufficientStats) -> "Regression":
        labels = [levels.labels for levels in stats.total.levels]
        return Regression(
            spec,
            how,
            stats,
            *lay_out(spec.design, labels, spec.keeps_all_levels, spec.na, spec.baselines),
        )

    @cached_property
    def _basis(self) -> Basis:
        return shift_basis(self.layout)

    def problem(self, route: Route, part: CrossProducts | None = None) -> Problem:
        """Of all the rows or of a part, without a penalty."""
        layout, assembly = self.layout, Assembly(self.stats.total, self.layout, self.positions)
        assembly = assembly if part is None else Assembly.of(part, layout)
        sums, squares = assembly.margins
        if (large := ~(squares < _LARGEST_SQUARE)).any():
            raise _too_extreme(layout, int(large.argmax()), "large")
        if (small := (squares > 0) & (squares < SMALLEST_SQUARE)).any():
            raise _too_extreme(layout, int(small.argmax()), "small")
        return Problem(
            gram=assembly.full() if route.full else assembly.pieces(),
            sums=sums[:-1],
            weight=assembly.weight,
            rows=assembly.products.rows,
            has_intercept=layout.design.has_intercept,
            basis=self._basis,
            offset=layout.design.target.centre,
            bounds=layout.bounds,
            precedence=self._precedence,
        )

    @cached_property
    def _precedence(self) -> Ints | None:
        """Fixed effects, then the finest categories: what is constant within them gives way."""
        design, sizes = self.spec.design, np.diff(self.layout.bounds)
        if not design.grouped:
            return None
        ranks = np.where(
            [len(term) == 1 and term[0].categorical for term in design.terms], -sizes, 0
        )
        ranks[len(ranks) - design.absorbed :] -= len(self.layout)
        ranks[: design.has_intercept] = ranks.min() - 1
        return np.repeat(ranks, sizes)

    def penalised(self, problem: Problem, penalty: PenaltyOptions) -> Problem:
        """The problem with λ on every column but the intercept."""
        if not penalty.is_penalised:
            return problem
        return replace(problem, penalty=float(penalty.ridge) * self.penalty_units(problem, penalty))

    def penalty_units(self, problem: Problem, penalty: PenaltyOptions) -> Floats:
        units = np.ones(len(problem))
        if penalty.standardize:
            is_numeric = np.array([bool(numeric_part(term)) for term in self.spec.design.terms])
            scaled = is_numeric[self.layout.owners] & (problem.raw_variances > 0)
            units[scaled] = problem.raw_variances[scaled]
        units[: problem.has_intercept] = units[self.layout.listed.stop :] = 0
        return units


def _too_extreme(layout: ColumnLayout, column: int, extreme: str) -> DataError:
    name = layout.name(column) if column < len(layout) else layout.design.target.name
    return DataError(
        f"The values of {name} are too {extreme} to square in double precision. Use other units."
    )


def shift_basis(layout: ColumnLayout) -> Basis:
    """T, by expanding each shifted term into the lower ones."""
    terms, bounds = layout.design.terms, layout.bounds
    linear = [k for k, term in enumerate(terms) if is_linear(term) and term[0].centre]
    constants = np.array([-terms[k][0].centre for k in linear])
    zeros = np.zeros(len(linear))
    entries = [(zeros.astype(int), bounds[linear], constants, zeros, zeros - 1)]
    higher = [k for k, t in enumerate(terms) if not is_linear(t) and any(v.centre for v in t)]
    index = {frozenset(term): k for k, term in enumerate(terms)} if higher else {}
    for k in higher:
        run = np.arange(bounds[k + 1] - bounds[k])
        for lower, coefficient, degrees_lost in expansion(terms[k]):
            if abs(coefficient) > _LARGEST_SQUARE:
                raise _too_extreme(layout, bounds[k], "large")
            high = float(coefficient)
            numbers = high, float(coefficient - Fraction(high)), (-1.0) ** degrees_lost
            first, second, third = (np.full(len(run), number) for number in numbers)
            entries.append((bounds[index[lower]] + run, bounds[k] + run, first, second, third))
    rows, columns, highs, lows, signs = (np.concatenate(arrays) for arrays in zip(*entries))
    return Basis(rows, columns, DoubleDouble(highs, lows), signs)
