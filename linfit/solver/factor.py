"""Factorises H from left to right, and sets aside each term that the earlier ones explain.

The result is R with RᵀHR = I, so H⁻¹ = RRᵀ. Whole panels of terms go through LAPACK in doubles.
A term that doubles cannot vouch for is a suspect: it is refined and judged in extended precision.
"""

from dataclasses import dataclass, field

import numpy as np

from linfit.arrays import Floats, Mask
from linfit.extended import Extended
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


def factorise(problem: Problem) -> Factor:
    builder = _Builder(problem)
    for start in range(0, len(problem), _PANEL):
        builder.extend(start, min(start + _PANEL, len(problem)))
    return builder.factor


class _Builder:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.noise = problem, 1e-22 if problem.is_exact else 1e-14
        self.matrix = problem.matrix()
        self.norms = np.sqrt(np.abs(self.matrix.diagonal()))
        self.factor = Factor(np.zeros(self.matrix.shape))
        self.room = problem.rows if problem.penalty is None else len(problem)

    def extend(self, start: int, stop: int) -> None:
        root, width = self.factor.root, stop - start
        projection = root[:start, :start].T @ self.matrix[:start, start:stop]
        # Each new term less what the earlier panels explain of it.
        remainders = np.vstack([-root[:start, :start] @ projection, np.eye(width)])
        if not self.room:
            self._leave_out_surplus(start, remainders)
            return
        gram = self.matrix[start:stop, start:stop] - projection.T @ projection
        if width <= self.room and (columns := self._orthonormal(remainders, gram)) is not None:
            root[:stop, start:stop] = columns
            self.room -= width
        elif width > 1:
            self.extend(start, start + width // 2)
            self.extend(start + width // 2, stop)
        else:
            self._judge(start, np.pad(remainders[:, 0], (0, len(root) - stop)))

    def _orthonormal(self, remainders: Floats, gram: Floats) -> Floats | None:
        try:
            upper = np.linalg.cholesky(gram, upper=True)
        except np.linalg.LinAlgError:
            return None
        columns = remainders @ np.linalg.inv(upper)
        amplification = np.square(self.norms[: len(columns), None] * columns).sum(axis=0)
        if self.problem.penalty is None:
            return columns if amplification.max() < _SUSPECT else None
        # Ridge has no rank to decide and no standard errors, so refinement can do the rest.
        self.factor.had_suspects |= bool(amplification.max() >= _SUSPECT)
        return columns if amplification.max() < _SUSPECT_UNDER_RIDGE else None

    def _judge(self, term: int, guess: Floats) -> None:
        factor = self.factor
        factor.had_suspects = True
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
        padded = np.pad(remainders, ((0, len(self.matrix) - len(remainders)), (0, 0)))
        self.factor.relations.update(enumerate(padded.T, start))
