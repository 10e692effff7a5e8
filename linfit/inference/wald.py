"""Wald's test that several coefficients are all 0: θᵀV⁻¹θ over those coefficients.

With classic errors that is the rise in Σe²/σ² when they are left out, so no model is refitted.
"""

from dataclasses import dataclass

import numpy as np

from linfit.arrays import Floats, Ints

_NO_PART = 1e-7  # in a relation whose greatest part is 1: the tolerance that found the relation
_FLAT = 1e-7  # a sandwich's root has rounding errors of √ε in the directions that it lacks


@dataclass(frozen=True)
class ThetaCovariance:
    """How θ varies. Each array has a row for each coefficient, and NaN where that is unknown."""

    root: Floats  # C, with CCᵀ the covariance
    classic: Floats | None  # the same for classic errors. It is `root` itself if those were chosen
    relations: Floats  # columns v with Xv = 0
    sizes: Floats  # of X's columns, which make the parts of a relation comparable


def wald(
    theta: Floats, covariance: ThetaCovariance, columns: Ints, classic: bool = False
) -> tuple[float, int]:
    """The statistic, and its degrees of freedom. What other columns repeat cannot be tested."""
    root = covariance.classic if classic else covariance.root
    table = np.column_stack([theta[columns], (covariance.root if root is None else root)[columns]])
    if covariance.relations.size and len(columns):
        parts = covariance.relations * covariance.sizes[:, None]
        directions, lengths, _ = np.linalg.svd(parts[columns] / np.abs(parts).max(axis=0))
        estimable = directions[:, np.count_nonzero(lengths > _NO_PART) :]
        table = estimable.T @ (table * covariance.sizes[columns, None])
    if not len(table):
        return 0.0, 0
    errors = np.linalg.norm(table[:, 1:], axis=1, keepdims=True)
    if root is None or not (errors > 0).all():
        return np.nan, len(table)
    table = table / errors
    scores, _, rank, _ = np.linalg.lstsq(
        table[:, 1:], table[:, 0], rcond=0 if root is covariance.classic else _FLAT
    )
    return float(scores @ scores) if rank == len(table) else np.nan, len(table)
