"""The normal equation beside large categories, whose levels are eliminated exactly.

With D the levels' columns and X the rest, the rest's coefficients solve the small equation

    X̃ᵀX̃θ = X̃ᵀỹ,   where X̃ = X − D(DᵀD)⁻¹DᵀX

(Frisch and Waugh, 1933; Lovell, 1963). It departs from the usual "within" estimator in one way: no
row is ever demeaned. X̃ᵀX̃ is a Schur complement of XᵀX, and so comes from the sums alone.
"""

from dataclasses import dataclass, replace

import numpy as np

from linfit.arrays import Floats, Ints
from linfit.errors import NoAnswer
from linfit.linalg.cholesky import Factor
from linfit.linalg.double_double import DoubleDouble
from linfit.linalg.gram import FullGram, LargeTerms, PiecewiseGram
from linfit.solver.normal_equation import refined
from linfit.solver.problem import Problem, Solution, abandoned
lazy from linfit.linalg.schur import LevelSolver, NotSolved

_BATCH_CELLS = 1 << 21  # of a product in extended precision, which makes many temporaries
_BASELINE_SHARE = 1e-6  # of Σw: the intercept's rounding is judged as if the baseline had this much


@dataclass(kw_only=True)
class LevelFactor(Factor):
    """H⁻¹ = (DᵀD)⁻¹ + RRᵀ, where each column of R is a combination of the columns of X̃."""

    levels: LevelSolver
    reduced: Problem  # on X̃ and ỹ
    rest: Ints  # the columns that it has
    phi: Floats  # the solution, before any refinement

    def solve(self, vector: Floats) -> Floats:
        return super().solve(vector) + self.levels.solve(vector[:, None])[:, 0]

    @property
    def examined(self) -> Ints:
        return self.rest


@dataclass(frozen=True)
class Elimination:
    terms: LargeTerms

    def solve(self, problem: Problem) -> Solution:
        factor = eliminate(problem, self.terms)
        if not factor.is_complete:
            return abandoned(problem)
        phi = DoubleDouble.of(factor.phi)
        if problem.is_exact or not self.terms.others:  # or else a correction costs as much again
            phi = refined(problem, factor, phi)
        return Solution(phi, "solved", factor, wants_precision=factor.had_suspects)


def eliminate(problem: Problem, terms: LargeTerms, ignored: Ints | None = None) -> LevelFactor:
    """The factor of H, or of H without some `ignored` columns."""
    gram, size = problem.gram, len(problem)
    assert isinstance(gram, PiecewiseGram)
    penalty = np.zeros(size) if problem.penalty is None else problem.penalty
    levels = LevelSolver(gram, penalty, terms, problem.weight if problem.has_intercept else None)
    is_rest = np.ones(size + 1, bool)
    is_rest[levels.family] = is_rest[levels.others] = False
    is_rest[[] if ignored is None else ignored] = False
    rest = np.flatnonzero(is_rest)  # and the target

    # [X̃ ỹ] = [X y]·lift
    lift = np.zeros((size + 1, len(rest)))
    lift[rest, np.arange(len(rest))] = 1
    try:
        lift[:-1] -= levels.solve(gram.columns(rest)[:-1])
    except NotSolved:
        raise NoAnswer("The levels are too weakly linked to be solved for. Use --ridge.") from None
    reduced = problem.among(
        rest[:-1], _complement(gram, np.append(penalty, 0) * ~is_rest, lift, rest)
    )
    squares = gram.diagonal[rest]
    if problem.has_intercept:  # the intercept is now only the baseline's, so judge it by that
        squares[0] = max(reduced.gram.diagonal[0], _BASELINE_SHARE * squares[0])
    rank = int(levels.kept[~is_rest[:-1]].sum())
    reduced = replace(
        reduced,
        unreduced=squares,
        rows=max(problem.rows - rank, 0),
        is_provisional=problem.is_provisional,
    )
    small, basis, kept = reduced.factor, lift[:-1, :-1], levels.kept.copy()
    kept[rest[:-1]] = small.kept
    start = DoubleDouble.of(np.zeros(len(reduced)))
    phi = refined(reduced, small, start).high if small.is_complete and len(reduced) else start.high
    return LevelFactor(
        root=basis @ small.root,
        kept=kept,
        relations={int(rest[j]): basis @ relation for j, relation in small.relations.items()},
        surplus_from=None if small.surplus_from is None else int(rest[small.surplus_from]),
        had_suspects=small.had_suspects,
        is_complete=small.is_complete,
        levels=levels,
        reduced=reduced,
        rest=rest[:-1],
        phi=basis @ phi - lift[:-1, -1],
    )


def _complement(gram: PiecewiseGram, penalty: Floats, lift: Floats, rest: Ints) -> FullGram:
    """liftᵀ·H·lift. An error in the lift enters this only squared."""
    pieces, step = [], max(_BATCH_CELLS // len(lift), 4)
    for start in range(0, len(rest), step):
        columns = np.ascontiguousarray(lift[:, start : start + step])
        product = gram.times_precisely(DoubleDouble.of(columns))
        left_over = product.high + penalty[:, None] * columns  # nearly 0 along the levels
        left_over[rest] = 0
        pieces.append((product[rest] + lift.T @ left_over).parts)
    entries = DoubleDouble.of_parts(np.concatenate(pieces, axis=2))
    mirrored = DoubleDouble(entries.high.T, entries.low.T)
    return FullGram((entries + mirrored).scaled(np.array(0.5)), gram.exact)
