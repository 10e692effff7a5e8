"""Preconditioners: coordinates in which J is nearly round, so that descent takes few steps."""

from dataclasses import dataclass

import numpy as np

from linfit.arrays import Floats, Ints, Mask
from linfit.linalg.cholesky import Factor
from linfit.linalg.gram import CANCELLED, PiecewiseGram
from linfit.solver.problem import Problem


@dataclass(frozen=True)
class Preconditioner:
    """A few pivot terms are made orthonormal. Every other is centred on them, and then scaled.

    With the intercept as the only pivot, this is plain standardising.
    """

    pivots: Ints
    root: Floats  # (k, k): the pivots' coefficients for each orthonormal combination of them
    coupling: Floats  # (k, n): each term's product with those combinations
    scales: Floats  # (n): 0 at the pivots and at any term left out

    def from_scaled(self, scaled: Floats) -> Floats:
        result = self.scales * scaled
        result[self.pivots] = self.root @ (scaled[self.pivots] - self.coupling @ result)
        return result

    def split(self, gradient: Floats) -> tuple[Floats, Floats]:
        """The gradient along the pivots' combinations, and along each term once it is centred."""
        own = gradient[self.pivots] @ self.root
        return own, gradient - own @ self.coupling

    def gradient(self, gradient: Floats) -> Floats:
        """The same gradient in scaled coordinates."""
        own, result = self.split(gradient)
        result *= self.scales
        result[self.pivots] = own
        return result


def standardising(deviations: Floats, means: Floats | None) -> Preconditioner:
    """The textbook's feature scaling. Without means, nothing is centred."""
    if means is None:
        return Preconditioner(
            np.arange(0), np.eye(0), np.zeros((0, len(deviations))), 1 / deviations
        )
    return Preconditioner(np.arange(1), np.eye(1), means[None], np.append(0, 1 / deviations[1:]))


def jacobi(problem: Problem, kept: Mask, dense: Factor | None) -> Preconditioner:
    """H's diagonal becomes 1. The pivots are the dense columns if they are factorised."""
    gram = problem.gram
    if dense and isinstance(gram, PiecewiseGram):
        pivots, root = gram.dense_columns[:-1], dense.root
        coupling = np.zeros((len(pivots), len(problem)))
        for columns, sums in gram.level_sums:
            coupling[:, columns] = root.T @ sums[:-1]
    else:
        pivots = np.arange(int(problem.has_intercept))
        root = np.eye(len(pivots)) / np.sqrt(problem.weight)
        coupling = root @ problem.sums[None, :-1][pivots]
    squares = problem.gram.diagonal[:-1]
    spreads = squares - np.einsum("kn,kn->n", coupling, coupling)
    diagonal = np.where(spreads > CANCELLED * squares, spreads, 0) + problem.penalty_diagonal
    holds_rows = isinstance(gram, PiecewiseGram) and gram.rows
    if problem.is_penalised and holds_rows and problem.rows < len(problem):
        # Scaled by the penalty alone, H has at most m + 1 distinct eigenvalues.
        diagonal = problem.penalty_diagonal
    scales = np.divide(1, np.sqrt(diagonal), out=np.zeros(len(kept)), where=kept & (diagonal > 0))
    scales[pivots] = 0
    return Preconditioner(pivots, root, coupling, scales)
