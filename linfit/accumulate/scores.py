"""Passes that sum the scores w·e·x, for the meat of a sandwich estimate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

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
    labels = [cluster_labels(block.rows.labels[name], na) for name in columns]
    labels += [join_labels(labels)] if len(labels) > 1 else []
    categorical = (
        replace(matrix, categorical=[*matrix.categorical, LevelColumn(own, errors)])
        for own in labels
    )
    return [cross_products(one, exact=False) for one in categorical]


def _merge_each(parts: Sequence[Sequence[CrossProducts]]) -> Sequence[CrossProducts]:
    return [merge(pieces) for pieces in zip(*parts)]


def cluster_labels(labels: Texts, na: Sequence[str]) -> Texts:
    """Spells every missing label as blank, so that they all form one cluster."""
    is_missing = is_missing_label(labels, na)
    return pc.if_else(is_missing, "", labels) if is_missing.any() else labels


def row_counts(rows: TrainingRows, clusters: Sequence[str]) -> CrossProducts:
    """Unweighted counts: by each absorbed term, each of these columns, and each pair of them."""
    job = partial(_counted, rows.spec.design.absorbed, clusters, rows.spec.na)
    return rows.reduce(job, merge, CrossProducts.sizes)


def _counted(
    absorbed: int, clusters: Sequence[str], na: Sequence[str], block: EncodedBlock, _: CodedMatrix
) -> CrossProducts:
    others = [LevelColumn(cluster_labels(block.rows.labels[name], na), None) for name in clusters]
    matrix = ModelMatrix(block.matrix.dense[:1], [*block.matrix.categorical[-absorbed:], *others])
    return cross_products(matrix, exact=False)
