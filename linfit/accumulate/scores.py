"""Passes that sum the scores w·e·x, for the meat of a sandwich estimate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np
import pyarrow.compute as pc

from linfit.accumulate.cross_products import CrossProducts, cross_products, merge
from linfit.accumulate.residuals import FULL_LEVERAGE, Leverage, TrainingRows
from linfit.arrays import Floats, Texts
from linfit.design.encoding import EncodedBlock
from linfit.design.labels import is_missing_label
from linfit.design.layout import CodedMatrix
from linfit.design.matrix import LevelColumn, ModelMatrix, join_labels


@dataclass(frozen=True)
class Scores:
    """Gives each row's residual and its x.

    With `directions`, x is projected on those, which takes far less memory.
    """

    phi: Floats
    directions: Floats | None = None

    def of(self, x: CodedMatrix) -> tuple[ModelMatrix, Floats]:
        if self.directions is None:
            return x.matrix, x.residuals(self.phi[:, 0])
        product = x.times(self.phi).T
        return ModelMatrix(product[1:].copy(), [], x.matrix.weights), x.matrix.dense[-1] - product[
            0
        ]

    @staticmethod
    def along(phi: Floats, directions: Floats | None) -> Scores:
        columns = [phi] if directions is None else [phi, directions]
        return Scores(np.column_stack(columns), directions)


def robust_meat(
    rows: TrainingRows, scores: Scores, leverage: Leverage, power: int, exact: bool
) -> CrossProducts:
    """Σ(w·e)²/(1 − h)^power · xxᵀ, which is cross products again with other weights.

    Where the power is not 0, rows of full leverage are left out.
    """
    job = partial(_reweighted, scores, leverage, power, exact)
    return rows.reduce(job, merge, CrossProducts.sizes)


def _reweighted(
    scores: Scores, leverage: Leverage, power: int, exact: bool, _: EncodedBlock, x: CodedMatrix
) -> CrossProducts:
    matrix, errors = scores.of(x)
    matrix = replace(matrix, weights=(matrix.weight * errors) ** 2)
    if power:
        own = leverage.of(x)
        inflated = matrix.weight / (1 - own.clip(0, FULL_LEVERAGE)) ** power
        matrix = replace(matrix, weights=inflated).take(np.flatnonzero(own < FULL_LEVERAGE))
    return cross_products(matrix, exact)


def cluster_scores(rows: TrainingRows, scores: Scores) -> Sequence[CrossProducts]:
    """For each clustering, and for two ways their intersections: each cluster's Σw·e·x.

    Those are the products of one more categorical term, whose values are e.
    """
    job = partial(_by_cluster, scores, rows.spec.clusters, rows.spec.na)
    return rows.reduce(job, _merge_each, _sizes)


def _sizes(parts: Sequence[CrossProducts]) -> tuple[int, int]:
    dense, sparse = zip(*(part.sizes() for part in parts))
    return sum(dense), sum(sparse)


def _by_cluster(
    scores: Scores, columns: Sequence[str], na: Sequence[str], block: EncodedBlock, x: CodedMatrix
) -> Sequence[CrossProducts]:
    matrix, errors = scores.of(x)
    labels = [_clusters(block.rows.labels[name], na) for name in columns]
    labels += [join_labels(labels)] if len(labels) > 1 else []
    categorical = (
        replace(matrix, categorical=[*matrix.categorical, LevelColumn(own, errors)])
        for own in labels
    )
    return [cross_products(one, exact=False) for one in categorical]


def _merge_each(parts: Sequence[Sequence[CrossProducts]]) -> Sequence[CrossProducts]:
    return [merge(pieces) for pieces in zip(*parts)]


def _clusters(labels: Texts, na: Sequence[str]) -> Texts:
    """Spells every missing label as blank, so that they all form one cluster."""
    is_missing = is_missing_label(labels, na)
    return pc.if_else(is_missing, "", labels) if is_missing.any() else labels


def row_counts(rows: TrainingRows, crossings: Sequence[Sequence[str]]) -> CrossProducts:
    """Unweighted counts, by the levels of each crossing of columns, and of each pair of those."""
    job = partial(_counted, crossings, rows.spec.absorbed_columns, rows.spec.na)
    return rows.reduce(job, merge, CrossProducts.sizes)


def _counted(
    crossings: Sequence[Sequence[str]],
    absorbed: Sequence[str],
    na: Sequence[str],
    block: EncodedBlock,
    _: CodedMatrix,
) -> CrossProducts:
    def labels(name: str) -> Texts:
        own = block.rows.labels[name]
        return own if name in absorbed else _clusters(own, na)

    categoricals = [LevelColumn(join_labels(list(map(labels, own))), None) for own in crossings]
    return cross_products(ModelMatrix(block.matrix.dense[:1], categoricals), exact=False)


@dataclass(frozen=True)
class Lagged:
    """The Newey–West meat of a run of rows, with its first and last scores for joining it to its
    neighbours.
    """

    meat: Floats
    head: Floats
    tail: Floats


def lagged_meat(rows: TrainingRows, scores: Scores, lags: int) -> Floats:
    job, join = partial(_lagged, scores, lags), partial(reduce, partial(_join, lags))
    total: Lagged = rows.reduce(job, join)
    return total.meat


def _lagged(scores: Scores, lags: int, _: EncodedBlock, x: CodedMatrix) -> Lagged:
    matrix, errors = scores.of(x)
    own = (matrix.dense * (matrix.weight * errors)).T
    return Lagged(_bartlett(own, lags), own[:lags].copy(), own[max(len(own) - lags, 0) :].copy())


def _bartlett(scores: Floats, lags: int) -> Floats:
    """Σ(1 − |t − u|/(L + 1))·sₜsᵤᵀ: two rows share that part of all windows of L + 1 rows."""
    running = np.cumsum(np.pad(scores, ((lags + 1, lags), (0, 0))), axis=0)
    windows = running[lags + 1 :] - running[: -lags - 1]
    return np.asarray(windows.T @ windows / (lags + 1))


def _join(lags: int, a: Lagged, b: Lagged) -> Lagged:
    seam = _bartlett(np.vstack([a.tail, b.head]), lags)
    meat = a.meat + b.meat + seam - _bartlett(a.tail, lags) - _bartlett(b.head, lags)
    tail = np.vstack([a.tail, b.tail])
    return Lagged(meat, np.vstack([a.head, b.head])[:lags], tail[max(len(tail) - lags, 0) :])
