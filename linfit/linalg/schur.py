"""Solves with the block of XᵀX that belongs to large categories, without ever filling it in.

The columns of one category share no rows, so their block is diagonal and is inverted exactly.
What that leaves of any other large categories is their Schur complement, which is sparse. It is
solved by conjugate gradients, or by a banded Cholesky factor where the levels are weakly linked
and those would be slow (Golub and Van Loan, Matrix Computations, sections 4.3 and 11.5).
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import combinations, pairwise
from typing import Any

import numpy as np
lazy from scipy import sparse
lazy from scipy.linalg import cho_solve_banded, cholesky_banded
lazy from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

from linfit.arrays import Floats, Ints, Mask
from linfit.linalg.gram import LargeTerms, PiecewiseGram
from linfit.system import progress
from linfit.system.parallel import in_parallel

_EXPLAINED = 1e-12  # of a column's own sum of squares: what rounding leaves of a redundant one
_TOLERANCE = 1e-11  # of the residual. Slopes depend on it only through its square
_TRIAL_STEPS, _BRISK = 12, 0.05  # well-linked levels gain at least this much in so many steps
_SHARED_ENTRIES, _SHARES = 1_000_000, 2
_MOST_STEPS = 100_000
_MOST_BAND_CELLS = 60_000_000


class NotSolved(Exception):
    """Conjugate gradients ran out of steps."""


class LevelSolver:
    def __init__(
        self, gram: PiecewiseGram, penalty: Floats, terms: LargeTerms, weight: float | None
    ) -> None:
        """`weight` is Σw if the model has an intercept."""
        self._gram, self._diagonal, self.terms = gram, gram.diagonal[:-1] + penalty, terms
        self.family, self.others = terms.columns(terms.family), terms.columns(terms.others)
        self.is_direct = not terms.others
        self._tries_plain_steps = True
        self.kept = np.ones(len(penalty), bool)
        self.root = self._family_root()
        if terms.others:
            for first, second in combinations(terms.dummies, 2):
                self.kept[self._one_in_each_component(first, second, weight)] = False
            self._coupling = self._block(terms.family, terms.others)
            self._own = self._block(terms.others, terms.others)
            live = self.kept[self.others] & (self._diagonal[self.others] > 0)
            self.kept[self.others] = live
            self._scales = np.divide(1, self._diagonal[self.others], out=0.0 * live, where=live)

    def _block(self, down: Sequence[slice], across: Sequence[slice]) -> Any:
        return self._gram.block(down, across, self._diagonal)

    def _family_root(self) -> Any:
        """Sparse R with RRᵀ the inverse of the family's block: Gram-Schmidt, a term at a time."""
        block, size = self._block(self.terms.family, self.terms.family), len(self.family)
        root, start = None, 0
        for term in self.terms.family:
            own = self._diagonal[term]
            columns, left = sparse.eye_array(size, len(own), k=-start), own
            if root is not None:
                overlap = root.T @ (block @ columns)
                columns, left = (
                    columns - root @ overlap,
                    own - overlap.multiply(overlap).sum(axis=0),
                )
            kept = self.kept[term] = left > _EXPLAINED * own
            columns = columns @ sparse.diags_array(kept / np.sqrt(np.where(kept, left, 1)))
            root, start = (
                columns if root is None else sparse.hstack([root, columns]),
                start + len(own),
            )
        return sparse.csr_array(root)

    def _one_in_each_component(self, first: slice, second: slice, weight: float | None) -> Ints:
        """Picks one redundant level from each set of levels that shares no row with the rest.

        Such a set adds up to the same column in both terms.
        """
        cross, kept = self._gram.cross(first, second), (self.kept[first], self.kept[second])
        if not (kept[0].all() and kept[1].all()):
            cross = sparse.diags_array(1.0 * kept[0]) @ cross @ sparse.diags_array(1.0 * kept[1])
        (a, b), (rows, columns) = (
            (self._diagonal[first] * kept[0], self._diagonal[second] * kept[1]),
            cross.shape,
        )
        ends = np.append(cross.indptr, np.full(columns, cross.indptr[-1]))
        links = sparse.csr_array((cross.data, cross.indices + rows, ends), (rows + columns,) * 2)
        labels = connected_components(links, directed=False)[1]
        # Rows with no column in a term are its baseline, which is one more level of it.
        shared = cross.sum(axis=1)
        at_second_baseline = labels[:rows][a - shared > _EXPLAINED * a]
        at_first_baseline = labels[rows:][b - cross.sum(axis=0) > _EXPLAINED * b]
        grounded = np.zeros(labels.max() + 1, bool)
        grounded[at_second_baseline] = True
        at_both = weight is None or weight - a.sum() - b.sum() + shared.sum() > _EXPLAINED * weight
        if at_both or grounded[at_first_baseline].any():
            grounded[at_first_baseline] = True
        elif len(at_first_baseline):  # those are one component, through the intercept
            labels = np.where(np.isin(labels, at_first_baseline), at_first_baseline[0], labels)
        loose = np.flatnonzero(~grounded[labels[rows:]] & kept[1])[::-1]
        return np.asarray(
            second.start + loose[np.unique(labels[rows:][loose], return_index=True)[1]]
        )

    def solve(self, right: Floats) -> Floats:
        """The block's inverse times (n, k) columns, with 0 outside the block."""
        result, own = np.zeros(right.shape), right[self.family]
        if len(self.others):
            rest = right[self.others] - self._coupling.T @ (self.inverse @ own)
            sizes = np.sqrt(self._scales @ np.square(right[self.others]) + self._scales @ rest**2)
            result[self.others] = found = self._solve_complement(rest, _TOLERANCE * sizes)
            own = own - self._coupling @ found
        result[self.family] = self.inverse @ own
        return result

    @cached_property
    def inverse(self) -> Any:
        """The inverse of the family's block."""
        return self.root @ self.root.T

    @cached_property
    def _shares(self) -> list[tuple[Any, Any]]:
        """The coupling and the inverse, cut by levels, since a sparse product uses one core."""
        coupling, inverse = self._coupling.tocsr(), self.inverse.tocsr()
        if len(self.terms.family) > 1 or coupling.nnz < _SHARED_ENTRIES:
            return [(coupling, inverse)]
        cuts = np.linspace(0, len(self.family), _SHARES + 1).astype(int)
        return [(_rows(coupling, a, b), inverse[a:b, a:b]) for a, b in pairwise(cuts.tolist())]

    def _solve_complement(self, right: Floats, aims: Floats) -> Floats:
        def product(columns: Floats) -> Floats:
            coupled = sum(
                in_parallel(lambda part: part[0].T @ (part[1] @ (part[0] @ columns)), self._shares)
            )
            return np.asarray(self._own @ columns - coupled)

        def scaled(columns: Floats) -> Floats:
            return np.asarray(self._scales[:, None] * columns)

        if self._tries_plain_steps:
            with suppress(NotSolved):
                return _conjugate_gradients(product, scaled, right, aims, is_trial=True)
        self._tries_plain_steps = False
        complement, banded = self._formed
        return _conjugate_gradients(complement.dot, banded or scaled, right, aims, is_trial=False)

    @cached_property
    def _formed(self) -> tuple[Any, Callable[[Floats], Floats] | None]:
        """The complement itself, and a solver for it if it can be ordered into a narrow band."""
        coupling = self._coupling.tocsr(copy=True)
        coupling.has_canonical_format = False
        coupling.sum_duplicates()
        complement = (self._own - coupling.T.tocsr() @ (self.inverse @ coupling)).tocsr()
        live = np.flatnonzero(self._scales)
        part = complement[live][:, live]
        order = reverse_cuthill_mckee(part, symmetric_mode=True)
        entries, order = sparse.tril(part[order][:, order], format="coo"), live[order]
        depths = entries.row - entries.col
        if (depths.max() + 1.0) * len(order) > _MOST_BAND_CELLS:
            return complement, None
        band = np.zeros((depths.max() + 1, len(order)), order="F")
        band[depths, entries.col] = entries.data
        band[0] += _EXPLAINED * self._diagonal[self.others][order]  # it only preconditions
        try:
            factor = cholesky_banded(band, overwrite_ab=True, lower=True, check_finite=False)
        except np.linalg.LinAlgError:
            return complement, None

        def solve(columns: Floats) -> Floats:
            result = np.zeros(columns.shape)
            result[order] = cho_solve_banded((factor, True), columns[order], check_finite=False)
            return result

        return complement, solve


def _rows(matrix: Any, first: int, stop: int) -> Any:
    """A slice that shares the entries, where scipy's would copy them."""
    ends = matrix.indptr[first : stop + 1]
    entries = matrix.data[ends[0] : ends[-1]], matrix.indices[ends[0] : ends[-1]], ends - ends[0]
    return sparse.csr_array(entries, (stop - first, matrix.shape[1]))


def _conjugate_gradients(
    product: Callable[[Floats], Floats],
    precondition: Callable[[Floats], Floats],
    right: Floats,
    aims: Floats,
    is_trial: bool,
) -> Floats:
    """Solves for several right-hand sides at once, so that each sweep of the matrix serves them
    all.
    """
    solution, residual = np.zeros(right.shape), right.copy()
    direction = precondition(residual)
    size = earlier = np.einsum("nk,nk->k", residual, direction)
    for step in range(1, _MOST_STEPS):
        active: Mask = size > aims**2
        if not active.any():
            return solution
        if is_trial and step % _TRIAL_STEPS == 0:
            if (size > _BRISK**2 * earlier)[active].any():
                break
            earlier = size
        progress.tell(f"Eliminating levels: step {step:,}")
        bent = product(direction)
        curvature = np.einsum("nk,nk->k", direction, bent)
        active &= curvature > 0
        alpha = np.divide(size, curvature, out=0.0 * active, where=active)
        solution += alpha * direction
        residual -= alpha * bent
        downhill, previous = precondition(residual), size
        size = active * np.einsum("nk,nk->k", residual, downhill)
        direction = downhill + np.divide(size, previous, out=0.0 * active, where=active) * direction
    raise NotSolved
