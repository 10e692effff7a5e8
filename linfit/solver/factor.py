"""Factorises H from left to right, and sets aside each term that the earlier ones explain.

The result is R with RᵀHR = I, so H⁻¹ = RRᵀ. Whole panels of terms go through LAPACK in doubles.
A term that doubles cannot vouch for is a suspect: it is refined and judged in extended precision.
"""

from dataclasses import dataclass, field

import numpy as np

from linfit.arrays import Floats, Mask
from linfit.extended import Extended, SplitMatrix
from linfit.solver.gram import FullGram
from linfit.solver.problem import Problem

OF_OWN_SPREAD, OF_WIDEST_TERM = 1e-7, 1e-10
_PANEL = 256
_SUSPECT = 1e4  # amplification of rounding error, past which doubles give under 12 digits
_SUSPECT_UNDER_RIDGE = 1e11


@dataclass
class Factor:
    root: Floats  # (n, n) upper triangular, with a zero row and column for each term left out
    # For each term left out, v with Xv = 0, that is 1 at the term and 0 at later ones.
    relations: dict[int, Floats] = field(default_factory=dict)
    surplus_from: int | None = None  # the first term left out only because the rows ran out
    had_suspects: bool = False

    @property
    def kept(self) -> Mask:
        return np.asarray(self.root.diagonal() != 0)

    @property
    def rank(self) -> int:
        return int(self.kept.sum())

    def solve(self, vector: Floats) -> Floats:
        """H⁻¹v, over the terms kept."""
        return self.root @ (vector @ self.root)


def factorise(problem: Problem, stop_at_suspect: bool = False) -> Factor:
    """Stopping is for a caller that would then sum the data again, more precisely."""
    builder = _Builder(problem, stop_at_suspect)
    for start in range(0, len(problem), _PANEL):
        builder.extend(start, min(start + _PANEL, len(problem)))
        if stop_at_suspect and builder.factor.had_suspects:
            break
    return builder.factor


class _Builder:
    def __init__(self, problem: Problem, stop_at_suspect: bool) -> None:
        self.problem, self.stop_at_suspect = problem, stop_at_suspect
        self.noise = 1e-22 if problem.is_exact else 1e-14
        self.matrix = problem.matrix()
        self.norms = np.sqrt(np.abs(self.matrix.diagonal()))
        self.factor = Factor(np.zeros(self.matrix.shape))
        self.room = problem.rows if problem.penalty is None else len(problem)

    def extend(self, start: int, stop: int) -> None:
        """Add a panel of terms."""
        units = np.eye(len(self.matrix), stop - start, -start)
        self._add(
            start, *self._less(slice(0, start), start, units, self.matrix[start:stop, start:stop])
        )

    def _less(
        self, earlier: slice, start: int, remainders: Floats, gram: Floats
    ) -> tuple[Floats, Floats]:
        """Take from terms, and from their products, what some earlier columns of R explain."""
        root = self.factor.root[:start, earlier]
        projection = root.T @ self.matrix[:start, start : start + len(gram)]
        remainders[:start] -= root @ projection
        return remainders, gram - projection.T @ projection

    def _add(self, start: int, remainders: Floats, gram: Floats) -> None:
        """Add terms all at once, or else half by half until the suspects stand alone."""
        width, half = len(gram), len(gram) // 2
        if not self.room:
            self._leave_out_surplus(start, remainders)
            return
        columns = _orthonormal(remainders, gram) if width <= self.room else None
        if columns is not None and (columns := self._vouched(columns, start)) is not None:
            self.factor.root[:, start : start + width] = columns
            self.room -= width
        elif self.stop_at_suspect and width <= self.room:
            self.factor.had_suspects = True
        elif width > 1:
            middle = start + half
            self._add(start, remainders[:, :half], gram[:half, :half])
            later = self._less(
                slice(start, middle), middle, remainders[:, half:], gram[half:, half:]
            )
            self._add(middle, *later)
        else:
            self._judge(start, remainders[:, 0])

    def _vouched(self, columns: Floats, start: int) -> Floats | None:
        """A panel's columns of R, if no term among them needs judging on its own."""
        amplification = np.square(self.norms[:, None] * columns)
        if (worst := amplification.sum(axis=0).max()) < _SUSPECT:
            return columns
        self.factor.had_suspects = True
        if self.problem.penalty is not None and worst < _SUSPECT_UNDER_RIDGE:
            return columns  # with no rank to decide and no standard errors, refinement will do
        if amplification[start:].diagonal().max() >= _SUSPECT or self.stop_at_suspect:
            return None
        # The terms are sound, and only lean on earlier ones that nearly cancel: correct them all.
        product = self.problem.times_columns(columns)
        overlap = self.factor.root.T @ product
        gram = columns.T @ product - overlap.T @ overlap
        if np.abs(gram - np.eye(len(gram))).max() > 0.01:
            return None
        return _orthonormal(columns - self.factor.root @ overlap, gram)

    def _judge(self, term: int, guess: Floats) -> None:
        factor = self.factor
        factor.had_suspects = True
        if (relation := self._short_relation(term, guess)) is not None:
            factor.relations[term] = relation
            return
        remainder = Extended.of(guess)
        for _ in range(8):
            product = self.problem.times_precisely(remainder)
            overlap = product @ factor.root
            left = remainder.high @ product - overlap @ overlap
            remainder -= factor.root @ overlap
            negligible = self._negligible(term, remainder.high)
            if overlap @ overlap <= (1e-18 * left if left > negligible else 1e-4 * negligible):
                break
        if left <= negligible:
            factor.relations[term] = remainder.high
        else:
            factor.root[:, term] = remainder.high / np.sqrt(left)
            self.room -= 1

    def _short_relation(self, term: int, guess: Floats) -> Floats | None:
        """Nested levels give many relations of a few terms, which those terms alone can prove."""
        parts = np.abs(guess) * self.norms
        among = np.flatnonzero(parts > 1e-11 * parts[term])
        if self.problem.penalty is not None or not 0 < len(among) < len(guess) / 10:
            return None
        assert isinstance(self.problem.gram, FullGram)
        products = SplitMatrix(self.problem.gram.entries[np.ix_(among, among)])
        relation = np.zeros(len(guess))
        relation[among] = guess[among]
        left = guess[among] @ (products @ Extended.of(guess[among])).high
        return relation if left <= self._negligible(term, relation) else None

    def _negligible(self, term: int, relation: Floats) -> float:
        """The unexplained sum of squares at which a term is redundant."""
        size = float(np.square(relation * self.norms).sum())
        if self.problem.penalty is not None:
            # Only a λ that is lost in the rounding of the data leaves H singular.
            of_data = float(np.square(relation) @ self.problem.gram.diagonal[:-1])
            return 1e-27 * size + max(1e-18, self.noise) * of_data
        spreads = self.problem.spreads[:-1]
        widest = (relation**2 * spreads).max()
        return max(OF_OWN_SPREAD**2 * spreads[term], OF_WIDEST_TERM**2 * widest, self.noise * size)

    def _leave_out_surplus(self, start: int, remainders: Floats) -> None:
        if self.factor.surplus_from is None:
            self.factor.surplus_from = start
        self.factor.relations.update(enumerate(remainders.T, start))


def _orthonormal(columns: Floats, gram: Floats) -> Floats | None:
    """Columns whose products under H are `gram`, recombined so that those are the identity."""
    try:
        return np.asarray(columns @ np.linalg.inv(np.linalg.cholesky(gram, upper=True)))
    except np.linalg.LinAlgError:
        return None
