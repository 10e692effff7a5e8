"""Wald's test of linear restrictions Lθ = c: (Lθ − c)ᵀ(LVLᵀ)⁻¹(Lθ − c), with V θ's covariance.

With classic errors that is the rise in Σe²/σ² under the restrictions, so no model is refitted.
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


@dataclass(frozen=True)
class Restrictions:
    """Lθ = c, with linearly independent rows. L has only the columns of θ that take part."""

    columns: Ints
    matrix: Floats | None  # None is the identity, which may be very large
    values: Floats

    @staticmethod
    def all_zero(columns: Ints) -> Restrictions:
        return Restrictions(columns, None, np.zeros(len(columns)))

    def __len__(self) -> int:
        return len(self.values)

    def estimates(self, theta: Floats) -> Floats:
        """Lθ − c."""
        return self.times(theta) - self.values

    def times(self, operand: Floats) -> Floats:
        own = operand[self.columns]
        return own if self.matrix is None else np.asarray(self.matrix @ own)


def wald(
    theta: Floats, covariance: ThetaCovariance, restrictions: Restrictions, classic: bool = False
) -> tuple[float, int]:
    """The statistic, and its degrees of freedom: how many restrictions can be estimated."""
    root = covariance.classic if classic else covariance.root
    table = np.column_stack(
        [
            restrictions.estimates(theta),
            restrictions.times(covariance.root if root is None else root),
        ]
    )
    if covariance.relations.size and len(restrictions):
        table = _estimable(covariance, restrictions) @ table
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


def _estimable(covariance: ThetaCovariance, restrictions: Restrictions) -> Floats:
    """The combinations of the restrictions that no move along a relation changes, as rows."""
    parts = covariance.relations * covariance.sizes[:, None]
    scales = 1 / covariance.sizes[restrictions.columns]
    if restrictions.matrix is not None:
        scales = np.abs(restrictions.matrix * scales).max(axis=1)
    greatest = np.abs(parts).max(axis=0)  # which is 0 for a relation among absorbed levels
    moves = restrictions.times(covariance.relations) / np.where(greatest > 0, greatest, 1)
    directions, lengths, _ = np.linalg.svd(moves / scales[:, None])
    return np.asarray(directions[:, np.count_nonzero(lengths > _NO_PART) :].T / scales)
