"""Cholesky factorisation of H = XᵀX, which also finds the redundant columns of X.

The result is the inverse factor: R with RᵀHR = I, so that H⁻¹ = RRᵀ. This is Gram-Schmidt on the
columns of X from left to right, done on their products alone. Whole panels of columns go through
LAPACK in doubles. A column that doubles cannot vouch for is a suspect: it is orthogonalised again
in extended precision, and left out if the earlier ones explain it.
"""

from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from linfit.arrays import Floats, Ints, Mask
from linfit.linalg.double_double import DoubleDouble, SplitMatrix
from linfit.linalg.gram import FullGram, Gram

# A column is redundant if what is left of it is this small. The first is the tolerance of R's lm.
OF_OWN_SPREAD, OF_WIDEST_TERM = 1e-7, 1e-10
_PANEL = 256  # columns: enough for BLAS to run at full speed
_SUSPECT = 1e4  # amplification of rounding error, past which doubles give under 12 digits
_SUSPECT_UNDER_RIDGE = 1e11  # refinement needs only a few digits to converge
_PENALTY_NOISE = 1e-27  # of products with λ, which have 90 bits
_LOST_PENALTY = 1e-18  # a λ this small beside XᵀX cannot settle θ to useful digits
_NEARLY_ORTHONORMAL = 0.01  # near enough for one more Cholesky step to finish the work
_MOST_ROUNDS = 8  # of reorthogonalisation; each gains several digits
# What the earlier columns still explain is small enough: beside what is left, or beside nothing.
_SETTLED_IF_KEPT, _SETTLED_IF_REDUNDANT = 1e-18, 1e-4
_NO_PART = 1e-11  # a share in a relation that is only the rounding of doubles


class Hessian(Protocol):
    """H, and the facts about X by which redundancy is judged."""

    @property
    def gram(self) -> Gram: ...
    @property
    def rows(self) -> int: ...
    @property
    def squares(self) -> Floats: ...
    @property
    def centred_squares(self) -> Floats: ...
    @property
    def is_penalised(self) -> bool: ...
    def matrix(self) -> Floats: ...
    def times_precisely(self, vector: DoubleDouble) -> Floats: ...
    def times_columns(self, columns: Floats) -> Floats: ...


@dataclass
class Factor:
    root: Floats  # with a row for each column of X. One that is left out has zeros
    kept: Mask
    # For each column left out, v with Xv = 0, that is 1 at the column and 0 at later ones.
    relations: dict[int, Floats] = field(default_factory=dict)
    surplus_from: int | None = None  # the first column left out only because the rows ran out
    had_suspects: bool = False
    is_complete: bool = True  # unless it stopped at the first suspect

    @property
    def bread(self) -> Floats:
        """The root without its empty columns."""
        used = self.root.any(axis=0)
        return self.root if used.all() else self.root[:, used]

    @property
    def examined(self) -> Ints:
        """The columns whose part of H⁻¹ is all in the root."""
        return np.arange(len(self.kept))

    def restored(self, order: Ints) -> Factor:
        """Turns the factor of X[:, order] into one for X's own order of columns."""
        back = np.argsort(order)
        relations = {int(order[j]): relation[back] for j, relation in self.relations.items()}
        return replace(self, root=self.root[back], kept=self.kept[back], relations=relations)

    @property
    def rank(self) -> int:
        return int(self.kept.sum())

    def solve(self, vector: Floats) -> Floats:
        """H⁻¹v, over the columns kept."""
        return np.asarray(self.root @ (vector @ self.root))


def factorise(problem: Hessian, stop_at_suspect: bool = False) -> Factor:
    """Factorises H.

    `stop_at_suspect` is for a caller that would then sum the data again, more precisely.
    """
    builder = _Builder(problem, stop_at_suspect)
    size = len(builder.matrix)
    for start in range(0, size, _PANEL):
        builder.extend(start, min(start + _PANEL, size))
        if stop_at_suspect and builder.factor.had_suspects:
            builder.factor.is_complete = False
            break
    return replace(builder.factor, kept=builder.factor.root.diagonal() != 0)


class _Builder:
    def __init__(self, problem: Hessian, stop_at_suspect: bool) -> None:
        self.problem, self.stop_at_suspect = problem, stop_at_suspect
        self.noise = problem.gram.noise
        self.matrix = problem.matrix()
        self.norms = np.sqrt(
            np.abs(self.matrix.diagonal() + (problem.squares - problem.gram.diagonal)[:-1])
        )
        self.factor = Factor(np.zeros(self.matrix.shape), np.zeros(len(self.matrix), bool))
        self.room = len(self.matrix) if problem.is_penalised else problem.rows

    def extend(self, start: int, stop: int) -> None:
        """Add a panel of columns."""
        units = np.eye(len(self.matrix), stop - start, -start)
        self._add(
            start, *self._less(slice(0, start), start, units, self.matrix[start:stop, start:stop])
        )

    def _less(
        self, earlier: slice, start: int, remainders: Floats, gram: Floats
    ) -> tuple[Floats, Floats]:
        """Take from columns, and from their products, what some earlier columns of R explain."""
        root = self.factor.root[:start, earlier]
        projection = root.T @ self.matrix[:start, start : start + len(gram)]
        remainders[:start] -= root @ projection
        return remainders, gram - projection.T @ projection

    def _add(self, start: int, remainders: Floats, gram: Floats) -> None:
        """Add columns all at once, or else half by half until the suspects stand alone."""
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
        """A panel's columns of R, if no column among them needs judging on its own."""
        amplification = np.square(self.norms[:, None] * columns)
        if (worst := amplification.sum(axis=0).max()) < _SUSPECT:
            return columns
        self.factor.had_suspects = True
        if self.problem.is_penalised and worst < _SUSPECT_UNDER_RIDGE:
            return columns  # with no rank to decide and no standard errors, refinement will do
        if amplification[start:].diagonal().max() >= _SUSPECT or self.stop_at_suspect:
            return None
        # The columns are sound, and only lean on earlier ones that nearly cancel: correct them all.
        product = self.problem.times_columns(columns)
        overlap = self.factor.root.T @ product
        gram = columns.T @ product - overlap.T @ overlap
        if np.abs(gram - np.eye(len(gram))).max() > _NEARLY_ORTHONORMAL:
            return None
        return _orthonormal(columns - self.factor.root @ overlap, gram)

    def _judge(self, column: int, guess: Floats) -> None:
        factor = self.factor
        factor.had_suspects = True
        if (relation := self._short_relation(column, guess)) is not None:
            factor.relations[column] = relation
            return
        remainder = DoubleDouble.of(guess)
        for _ in range(_MOST_ROUNDS):
            product = self.problem.times_precisely(remainder)
            overlap = product @ factor.root
            left = remainder.high @ product - overlap @ overlap
            remainder -= factor.root @ overlap
            negligible = self._negligible(column, remainder.high)
            settled = (
                _SETTLED_IF_KEPT * left if left > negligible else _SETTLED_IF_REDUNDANT * negligible
            )
            if overlap @ overlap <= settled:
                break
        if left <= negligible:
            factor.relations[column] = remainder.high
        else:
            factor.root[:, column] = remainder.high / np.sqrt(left)
            self.room -= 1

    def _short_relation(self, column: int, guess: Floats) -> Floats | None:
        """Proves a relation among a few columns from those columns alone.

        Nested levels give many such.
        """
        parts = np.abs(guess) * self.norms
        among = np.flatnonzero(parts > _NO_PART * parts[column])
        if self.problem.is_penalised or not 0 < len(among) < len(guess) / 10:
            return None
        assert isinstance(self.problem.gram, FullGram)
        products = SplitMatrix(self.problem.gram.entries[np.ix_(among, among)])
        relation = np.zeros(len(guess))
        relation[among] = guess[among]
        left = guess[among] @ (products @ DoubleDouble.of(guess[among])).high
        return relation if left <= self._negligible(column, relation) else None

    def _negligible(self, column: int, relation: Floats) -> float:
        """The unexplained sum of squares at which a column is redundant."""
        size = float(np.square(relation * self.norms).sum())
        if self.problem.is_penalised:
            # Only a λ that is lost in the rounding of the data leaves H singular.
            of_data = float(np.square(relation) @ self.problem.squares[:-1])
            return _PENALTY_NOISE * size + max(_LOST_PENALTY, self.noise) * of_data
        spreads = self.problem.centred_squares[:-1]
        widest = (relation**2 * spreads).max()
        return max(
            OF_OWN_SPREAD**2 * spreads[column], OF_WIDEST_TERM**2 * widest, self.noise * size
        )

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
