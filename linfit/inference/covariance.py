"""The covariance of φ: classic, or a sandwich H⁻¹·M·H⁻¹ around some meat M.

The conventions are those of R's sandwich package (Zeileis, Journal of Statistical Software, 2004),
and for two-way clustering those of Cameron, Gelbach and Miller (2011).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
lazy from scipy import sparse

from linfit.arrays import Floats
from linfit.linalg.cholesky import Factor
from linfit.linalg.gram import Gram, LargeTerms, PiecewiseGram
from linfit.solver.elimination import LevelFactor
from linfit.solver.problem import Problem
from linfit.solver.redundancy import without_redundant

LEVERAGE_POWERS = {"hc2": 1, "hc3": 2}
_BATCH_CELLS = 1 << 21


@dataclass(frozen=True)
class Covariance:
    root: Floats  # C, with CCᵀ the covariance of all but any eliminated levels
    df: int  # of the t distribution
    level_variances: Floats | None = None  # what those levels' θ have besides, if that is known


class Meat(Protocol):
    def times(self, columns: Floats) -> Floats:
        """M times an (n, k) matrix."""

    def along(self, family: Sequence[slice], directions: Any) -> Floats:
        """aᵀMa, for each row a of a sparse matrix over the columns of some terms."""


@dataclass(frozen=True)
class RowMeat:
    """Σ(w·e)²xxᵀ."""

    gram: Gram

    def times(self, columns: Floats) -> Floats:
        return self.gram.times_columns(columns)

    def along(self, family: Sequence[slice], directions: Any) -> Floats:
        assert isinstance(self.gram, PiecewiseGram)
        block = self.gram.block(family, family, self.gram.diagonal)
        return np.asarray((directions @ block).multiply(directions).sum(axis=1))


@dataclass(frozen=True)
class ClusterMeat:
    """Σssᵀ over each cluster's score s. Two ways, that of their intersections is taken off."""

    scores: Sequence[Any]  # for each clustering, a matrix with a row for each cluster

    def times(self, columns: Floats) -> Floats:
        total, step = np.zeros(columns.shape), max(_BATCH_CELLS // columns.shape[1], 1)
        for sign, scores in zip((1, 1, -1), self.scores):
            for start in range(0, scores.shape[0], step):
                batch = scores[start : start + step]
                total += sign * (batch.T @ (batch @ columns))
        return total

    def along(self, family: Sequence[slice], directions: Any) -> Floats:
        columns = LargeTerms.columns(family)
        moved = (scores[:, columns] @ directions.T for scores in self.scores)
        return np.asarray(sum(s * m.multiply(m).sum(axis=0) for s, m in zip((1, 1, -1), moved)))


def classic(problem: Problem, factor: Factor, sigma: float, df: int) -> Covariance:
    variances = None
    if isinstance(factor, LevelFactor) and factor.levels.is_direct:
        root = _level_basis(problem, factor) @ factor.levels.root
        variances = sigma**2 * root.multiply(root).sum(axis=1)
    return Covariance(sigma * factor.bread, df, variances)


def sandwich(
    problem: Problem, factor: Factor, meat: Meat, correction: float, df: int
) -> Covariance:
    bread, variances = factor.bread, None
    product = meat.times(bread)
    if isinstance(factor, LevelFactor) and factor.levels.is_direct:
        levels = factor.levels
        directions = _level_basis(problem, factor) @ levels.inverse
        mixed = np.vecdot(
            directions @ product[levels.family], problem.basis.times(bread)[levels.family]
        )
        variances = correction * (meat.along(levels.terms.family, directions) + 2 * mixed)
    root = sandwich_root(problem, bread, correction * bread.T @ product, factor.examined)
    return Covariance(root, df, variances)


def sandwich_root(problem: Problem, bread: Floats, meat: Floats, listed: Any) -> Floats:
    """A root of bread·meat·breadᵀ.

    Two-way clustering can make that indefinite. The negative eigenvalues of θ's covariance then
    become 0, as in fixest.
    """
    values, vectors = np.linalg.eigh((meat + meat.T) / 2)
    if values.min(initial=0) < -1e-9 * values.max(initial=0):  # more than rounding
        to_theta = problem.basis.times(bread)[listed]
        values, vectors = np.linalg.eigh(to_theta @ meat @ to_theta.T)
        vectors = np.linalg.lstsq(to_theta, vectors, rcond=0)[0]
    return np.asarray(bread @ (vectors * np.sqrt(values.clip(0))))


def _level_basis(problem: Problem, factor: LevelFactor) -> Any:
    """T among the eliminated columns, as a sparse matrix."""
    size, part = len(factor.levels.family), problem.basis.among(factor.levels.family)
    spill = sparse.csr_array((part.values.high, (part.rows, part.columns)), (size, size))
    return sparse.eye_array(size) + spill


def theta_root(problem: Problem, factor: Factor, covariance: Covariance) -> Floats:
    return without_redundant(problem, factor, problem.basis.times(covariance.root))


def standard_errors(problem: Problem, factor: Factor, covariance: Covariance) -> Floats:
    """The standard error of each θ. NaN for a redundant column."""
    root = theta_root(problem, factor, covariance)
    variances = np.vecdot(root, root)
    if isinstance(factor, LevelFactor):
        known = covariance.level_variances
        variances[factor.levels.family] += np.nan if known is None else known
        variances[factor.levels.others] = np.nan
    errors: Floats = np.sqrt(variances.clip(0))
    errors[~factor.kept] = np.nan
    return errors


def cluster_factor(clusters: Any, rows: Any, parameters: Any) -> Any:
    """The small-sample factor, for one fit or for an array of them."""
    return clusters / (clusters - 1) * (rows - 1) / (rows - parameters)


def default_lags(rows: int) -> int:
    """Newey and West's rule of thumb (1994)."""
    return int(4 * (rows / 100) ** (2 / 9))
