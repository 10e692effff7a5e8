"""The covariance of φ, as a root C with CCᵀ = cov: classic, robust or clustered.

With H⁻¹ = RRᵀ as the bread, a sandwich estimate is R(RᵀMR)Rᵀ for some meat M. The conventions are
those of R's sandwich package (Zeileis, Journal of Statistical Software, 2004).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from linfit.arrays import Floats
from linfit.linalg.cholesky import Factor
from linfit.linalg.gram import Gram
from linfit.solver.problem import Problem
from linfit.solver.redundancy import without_redundant

LEVERAGE_POWERS = {"hc2": 1, "hc3": 2}
_BATCH_CELLS = 1 << 21


@dataclass(frozen=True)
class Covariance:
    root: Floats  # (n, rank)
    df: int  # of the t distribution


def classic(bread: Floats, sigma: float, df: int) -> Covariance:
    return Covariance(sigma * bread, df)


def robust(bread: Floats, meat: Gram, correction: float, df: int) -> Covariance:
    return Covariance(_sandwich(bread, correction * bread.T @ meat.times_columns(bread)), df)


def clustered(bread: Floats, scores: Any, rows: int) -> Covariance:
    """`scores` is a sparse matrix with a row for each cluster."""
    clusters, rank = scores.shape[0], bread.shape[1]
    meat, step = np.zeros((rank, rank)), max(_BATCH_CELLS // rank, 1)
    for start in range(0, clusters, step):
        batch = scores[start : start + step] @ bread
        meat += batch.T @ batch
    correction = clusters / (clusters - 1) * (rows - 1) / (rows - rank)
    return Covariance(_sandwich(bread, correction * meat), clusters - 1)


def _sandwich(bread: Floats, meat: Floats) -> Floats:
    """A root of R·meat·Rᵀ."""
    values, vectors = np.linalg.eigh((meat + meat.T) / 2)
    return np.asarray(bread @ (vectors * np.sqrt(values.clip(0))))


def standard_errors(problem: Problem, factor: Factor, covariance: Covariance) -> Floats:
    """Of θ. NaN for a redundant column."""
    root = without_redundant(problem, factor, problem.basis.times(covariance.root))
    return np.where(factor.kept, np.sqrt(np.vecdot(root, root)), np.nan)
