"""Further passes, for what needs each row's residual. `inference` has their formulas."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from linfit.accumulate.cross_products import CrossProducts, cross_products, merge
from linfit.accumulate.passes import Pass, Result, Runner, weightless
from linfit.accumulate.sampling import fold_of
from linfit.arrays import Floats
from linfit.data.rows import Rows
from linfit.design.encoding import BlockEncoder, EncodedBlock, Numbering
from linfit.design.layout import CodedMatrix, ColumnLayout
from linfit.design.matrix import Group
from linfit.design.screening import is_missing_label
from linfit.design.spec import ModelSpec
from linfit.errors import DataError

FULL_LEVERAGE = 1 - 1e-9  # a row above this is fitted exactly, and only rounding says otherwise


@dataclass(frozen=True)
class TrainingRows:
    """The rows of a fit, to be read again and multiplied by coefficients."""

    runner: Runner
    spec: ModelSpec
    layout: ColumnLayout

    def reduce(
        self,
        job: Callable[[EncodedBlock, CodedMatrix], Result],
        merge: Callable[[Sequence[Result]], Result],
        sizes: Callable[[Result], tuple[int, int]] = weightless,
        numbered: bool = False,
    ) -> Result:
        encoder = BlockEncoder(self.spec)
        count = encoder.usable if numbered or self.spec.row_feature else None
        coded_job = partial(_coded, encoder, self.layout, job)
        return self.runner.run(Pass(self.spec.unwatched, coded_job, merge, count, sizes))


def _coded(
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


def held_out_errors(rows: TrainingRows, trained: dict[int, Floats], folds: int) -> Floats:
    """Σw·e² and Σw over the rows that can be scored, and the count of the rest.

    Each fold has φ and then its probes, as columns.
    """
    return rows.reduce(partial(_held_out_errors, trained, folds), add_arrays, numbered=True)


def _held_out_errors(
    trained: dict[int, Floats], folds: int, block: EncodedBlock, x: CodedMatrix
) -> Floats:
    fold, errors = fold_of(block.numbers, folds), np.full(len(block.matrix), np.nan)
    for index, columns in trained.items():
        rows = np.flatnonzero(fold == index)
        product = x.times(columns, rows)
        estimable = np.square(product[:, 1:]).sum(axis=1) <= 1
        errors[rows] = np.where(estimable, block.matrix.dense[-1, rows] - product[:, 0], np.nan)
    return _error_totals(errors, block)


def _error_totals(errors: Floats, block: EncodedBlock) -> Floats:
    scored = ~np.isnan(errors)
    weights = scored * block.matrix.weight
    return np.array([np.nansum(weights * errors**2), weights.sum(), (~scored).sum()])


def robust_meat(
    rows: TrainingRows, phi: Floats, root: Floats, power: int, exact: bool
) -> CrossProducts:
    """Σ(w·e)²/(1 − h)^power · xxᵀ, which is cross products again with other weights.

    Where the power is not 0, rows of full leverage are left out.
    """
    return rows.reduce(partial(_reweighted, phi, root, power, exact), merge, CrossProducts.sizes)


def _reweighted(
    phi: Floats, root: Floats, power: int, exact: bool, block: EncodedBlock, x: CodedMatrix
) -> CrossProducts:
    weights = block.matrix.weight
    matrix = replace(block.matrix, weights=(weights * x.residuals(phi)) ** 2)
    if power:
        leverage = weights * x.squared_lengths(root)
        inflated = matrix.weights / (1 - leverage.clip(0, FULL_LEVERAGE)) ** power
        matrix = replace(matrix, weights=inflated).take(np.flatnonzero(leverage < FULL_LEVERAGE))
    return cross_products(matrix, exact)


def cluster_scores(rows: TrainingRows, phi: Floats, column: str) -> CrossProducts:
    """Each cluster's score Σw·e·x, as the products of one more grouped term whose values are e."""
    job = partial(_with_scores, phi, column, rows.spec.missing == "error")
    return rows.reduce(job, merge, CrossProducts.sizes)


def _with_scores(
    phi: Floats, column: str, refuse_gaps: bool, block: EncodedBlock, x: CodedMatrix
) -> CrossProducts:
    if refuse_gaps and (gaps := is_missing_label(block.rows.labels[column])).any():
        location = block.rows.location(int(gaps.argmax()))
        raise DataError(f"{location}, column {column}: the cluster is missing. Fill it in.")
    scores = Group(block.rows.labels[column], x.residuals(phi))
    return cross_products(replace(block.matrix, groups=[*block.matrix.groups, scores]), exact=False)
