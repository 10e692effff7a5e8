"""Further passes, for what needs each row's residual. `inference` has their formulas."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from linfit.accumulate.passes import Pass, Runner, weightless
from linfit.accumulate.sampling import Dealing
from linfit.arrays import Floats, Ints
from linfit.data.rows import Rows
from linfit.design.encoding import BlockEncoder, EncodedBlock, Numbering
from linfit.design.layout import UNSEEN, CodedMatrix, ColumnLayout
from linfit.design.spec import ModelSpec

FULL_LEVERAGE = 1 - 1e-9  # a row above this is fitted exactly, and only rounding says otherwise


@dataclass(frozen=True)
class TrainingRows:
    """The rows of a fit, to be read again and multiplied by coefficients."""

    runner: Runner
    spec: ModelSpec
    layout: ColumnLayout

    def reduce[Result](
        self,
        job: Callable[[EncodedBlock, CodedMatrix], Result],
        merge: Callable[[Sequence[Result]], Result],
        sizes: Callable[[Result], tuple[int, int]] = weightless,
        numbered: bool = False,
    ) -> Result:
        encoder = BlockEncoder(self.spec)
        count = encoder.usable if numbered or self.spec.needs_numbers else None
        coded_job = partial(_coded, encoder, self.layout, job)
        return self.runner.run(Pass(self.spec.unwatched, coded_job, merge, count, sizes))


def _coded[Result](
    encoder: BlockEncoder,
    layout: ColumnLayout,
    job: Callable[[EncodedBlock, CodedMatrix], Result],
    rows: Rows,
    numbering: Numbering,
) -> Result:
    block = encoder.encode(rows, numbering)
    return job(block, layout.coded(block.matrix))


def add_arrays(parts: Sequence[Floats]) -> Floats:
    return np.asarray(np.sum(parts, axis=0))


def squared_error(rows: TrainingRows, phi: Floats) -> float:
    """Σw·e²."""
    return float(rows.reduce(partial(_squared_error, phi), add_arrays))


def _squared_error(phi: Floats, block: EncodedBlock, x: CodedMatrix) -> Floats:
    return np.asarray((block.matrix.weight * x.residuals(phi) ** 2).sum())


def held_out_errors(rows: TrainingRows, trained: dict[int, Floats], dealing: Dealing) -> Floats:
    """Σw·e² and Σw over the rows that can be scored, and the count of the rest.

    Each fold has φ and then its probes, as columns.
    """
    job = partial(_held_out_errors, trained, dealing)
    return rows.reduce(job, add_arrays, numbered=dealing.needs_numbers)


def _held_out_errors(
    trained: dict[int, Floats], dealing: Dealing, block: EncodedBlock, x: CodedMatrix
) -> Floats:
    fold, errors = dealing.of(block), np.full(len(block.matrix), np.nan)
    for index, columns in trained.items():
        rows = np.flatnonzero(fold == index)
        product = x.times(columns, rows)
        estimable = np.square(product[:, 1:]).sum(axis=1) <= 1
        errors[rows] = np.where(estimable, block.matrix.dense[-1, rows] - product[:, 0], np.nan)
    totals = _error_totals(errors, block)
    totals[-1] -= np.count_nonzero(~np.isin(fold, list(trained)))  # the first stretch of a time
    return totals


def new_errors(
    rows: TrainingRows, phi: Floats, probes: Floats | None, is_penalised: bool
) -> Floats:
    """For new rows: the totals of `held_out_errors`, their count, Σw·y and Σw·y².

    Under a penalty a new level adds 0, unless it is absorbed.
    """
    design = rows.layout.design
    first = len(design.categorical) - design.absorbed if is_penalised else 0
    return rows.reduce(partial(_new_errors, phi, probes, first), add_arrays)


def _new_errors(
    phi: Floats, probes: Floats | None, first_needed: int, block: EncodedBlock, x: CodedMatrix
) -> Floats:
    errors, target = x.residuals(phi), x.matrix.dense[-1]
    for columns in x.level_columns[first_needed:]:
        errors[columns == UNSEEN] = np.nan
    if probes is not None:
        errors[x.squared_lengths(probes) > 1] = np.nan
    weighted = np.where(np.isnan(errors), 0, x.matrix.weight * target)
    return np.append(_error_totals(errors, block), [len(errors), weighted.sum(), weighted @ target])


def _error_totals(errors: Floats, block: EncodedBlock) -> Floats:
    scored = ~np.isnan(errors)
    weights = scored * block.matrix.weight
    return np.array([np.nansum(weights * errors**2), weights.sum(), (~scored).sum()])


@dataclass(frozen=True)
class Leverage:
    """h = w·xᵀH⁻¹x, where H⁻¹ is RRᵀ, and the same of a sparse root over any eliminated columns."""

    root: Floats
    columns: Ints | None = None
    level_root: Any = None

    def of(self, x: CodedMatrix) -> Floats:
        squares = x.squared_lengths(self.root)
        if self.columns is not None:
            product = x.levels(len(self.root))[:, self.columns] @ self.level_root
            squares += product.multiply(product).sum(axis=1)
        return x.matrix.weight * squares


def leave_one_out(rows: TrainingRows, phi: Floats, leverage: Leverage) -> Floats:
    """Gives the totals of `held_out_errors` for one fold per row.

    Leaving a row out makes its residual 1/(1 − h) times as large.
    """
    return rows.reduce(partial(_leave_one_out, phi, leverage), add_arrays)


def _leave_one_out(phi: Floats, leverage: Leverage, block: EncodedBlock, x: CodedMatrix) -> Floats:
    own = leverage.of(x)
    return _error_totals(x.residuals(phi) / np.where(own < FULL_LEVERAGE, 1 - own, np.nan), block)
