"""Sufficient statistics with X's columns laid out: from here on, a regression is arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linfit.accumulate.assembly import Assembly
from linfit.accumulate.column_stats import ColumnStats
from linfit.accumulate.cross_products import CrossProducts
from linfit.accumulate.stats import SufficientStats
from linfit.accumulate.transform import recast
from linfit.arrays import Floats, Ints, Texts
from linfit.design.contrasts import lay_out
from linfit.design.layout import ColumnLayout
from linfit.design.shifts import LARGEST_SQUARE, SMALLEST_SQUARE, shift_basis, too_extreme
from linfit.design.spec import ModelSpec
from linfit.design.terms import numeric_part
from linfit.errors import DataError
from linfit.fitting.plan import Route
from linfit.linalg.basis import Basis
from linfit.notices import listing
from linfit.options import PenaltyOptions
from linfit.solver.problem import Problem
lazy from linfit.design.timeline import step_name


@dataclass(frozen=True)
class Regression:
    stats: SufficientStats
    layout: ColumnLayout
    positions: Sequence[Ints]  # the column of each level in the total

    @staticmethod
    def of(stats: SufficientStats) -> Regression:
        _check_rows(stats.spec, stats.columns)
        return Regression(stats, *laid_out(stats.spec, [own.labels for own in stats.total.levels]))

    @property
    def spec(self) -> ModelSpec:
        return self.stats.spec

    def up_to(self, degree: int) -> Regression:
        """The regression without the powers above a degree, from the same sums."""
        whole = self.spec.design
        terms = tuple(term for term in whole.terms if all(v.power <= degree for v in term))
        spec = replace(self.spec, design=replace(whole, terms=terms))
        return Regression.of(recast(self.stats, spec))

    @cached_property
    def _basis(self) -> Basis:
        return shift_basis(self.layout)

    def problem(self, route: Route, part: CrossProducts | None = None) -> Problem:
        """The unpenalised least-squares problem of all the rows, or of a part of them."""
        layout, assembly = self.layout, Assembly(self.stats.total, self.layout, self.positions)
        assembly = assembly if part is None else Assembly.of(part, layout)
        sums, squares = assembly.margins
        if (large := ~(squares < LARGEST_SQUARE)).any():
            raise too_extreme(layout, int(large.argmax()), "large")
        if (small := (squares > 0) & (squares < SMALLEST_SQUARE)).any():
            raise too_extreme(layout, int(small.argmax()), "small")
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
        """Of collinear columns, keep fixed effects first, then the categories with most levels."""
        design, sizes = self.spec.design, np.diff(self.layout.bounds)
        if not design.categorical:
            return None
        is_plain = [len(term) == 1 and term[0].categorical for term in design.terms]
        ranks = np.where(is_plain, -sizes, 0)
        ranks[len(ranks) - design.absorbed :] -= len(self.layout)
        ranks[: design.has_intercept] = ranks.min() - 1
        return np.repeat(ranks, sizes)

    def penalised(self, problem: Problem, penalty: PenaltyOptions) -> Problem:
        """The problem with λ on every column but the intercept."""
        if not penalty.is_penalised:
            return problem
        units = self.penalty_units(problem, penalty)
        l1 = problem.weight * float(penalty.lasso) * np.sqrt(units) if penalty.lasso else None
        return replace(problem, penalty=float(penalty.ridge) * units, l1=l1)

    def penalty_units(self, problem: Problem, penalty: PenaltyOptions) -> Floats:
        units = np.ones(len(problem))
        if penalty.standardize:
            is_numeric = np.array([bool(numeric_part(term)) for term in self.spec.design.terms])
            scaled = is_numeric[self.layout.owners] & (problem.raw_variances > 0)
            units[scaled] = problem.raw_variances[scaled]
        units[: problem.has_intercept] = units[self.layout.listed.stop :] = 0
        return units


def laid_out(spec: ModelSpec, labels: Sequence[Texts]) -> tuple[ColumnLayout, list[Ints]]:
    """X's columns, given the levels that occur, and the position of each of those."""
    orders = {name: spec.column(name).order for name in spec.design.label_features}
    return lay_out(
        spec.design,
        labels,
        spec.keeps_all_levels,
        spec.na,
        spec.baselines,
        spec.with_baselines,
        orders,
    )


def _check_rows(spec: ModelSpec, columns: ColumnStats) -> None:
    if not columns.used:
        worst = [spec.gap_columns[j] for j in np.argsort(-columns.gaps)[:4] if columns.gaps[j]]
        design = spec.design
        can_spare = len(design.features) > 1 and set(worst[:1]) - set(design.response_columns)
        fix = "Use --drop, or --missing mean" if can_spare else "Check those columns, and --na"
        cause = f"each lacks a value, most often in {listing(worst)}. {fix}"
        cause = cause if worst else "every weight is 0"
        if (timing := spec.timing) and timing.step and worst and set(worst) <= timing.lags.keys():
            cause = (
                f"none has the earlier row that {worst[0]} needs. The only step that fits every "
                f"{timing.time} is {step_name(timing.step)}. If the times are uneven, number the "
                "rows in a column, and name that in --time"
            )
        raise DataError(f"No rows of {spec.schema.name} are left to fit: {cause}.")
    size = np.maximum(np.abs(columns.low), np.abs(columns.high))
    curved = (v for term in spec.design.terms for v in term if v.power > 1)
    powers = {v.source: v.power for v in sorted(curved, key=lambda v: v.power)}
    least = [SMALLEST_SQUARE ** (0.5 / powers.get(name, 1)) for name in spec.number_columns]
    if (tiny := (size > 0) & (size < least)).any():
        name = spec.number_columns[tiny.argmax()]
        raise DataError(f"The values of {name} are too small to square. Use other units.")
