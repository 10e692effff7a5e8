"""The first stage of two-stage least squares, from the sums of [X Z y] alone.

The second stage regresses y on X̂, the part of X that the instruments Z and the exogenous columns
explain (Theil, 1953). No row of X̂ is ever made. With V = X − X̂, which is 0 but in the instrumented
columns, X̂ᵀX̂ = XᵀX − VᵀV and X̂ᵀy = Xᵀy − Vᵀy.
"""

from dataclasses import dataclass

import numpy as np

from linfit.arrays import Floats, Ints
from linfit.linalg.cholesky import Factor
from linfit.linalg.double_double import DoubleDouble
from linfit.linalg.gram import FullGram
from linfit.solver.elimination import LevelFactor
from linfit.solver.problem import Problem

# Rounds of iterative refinement. Few are needed, since a small error in the coefficients changes
# the residuals' products only by its square.
_REFINEMENTS = 3


@dataclass(frozen=True)
class Residuals:
    """What some columns leave unexplained of the instrumented ones, and then of the target."""

    combinations: Floats  # A, where the residuals are [X y]·A
    products: DoubleDouble
    df: int


@dataclass(frozen=True)
class FirstStage:
    full: Residuals  # after the exogenous columns and the instruments: V
    without_instruments: Residuals
    combinations: Floats  # A, where V = XA over all the columns, with any eliminated levels


def first_stage(
    problem: Problem, factor: Factor, instrumented: Ints, instruments: Ints
) -> FirstStage:
    """`problem` has all the columns, and `factor` is its own."""
    small = factor.reduced if isinstance(factor, LevelFactor) else problem
    endogenous, excluded = (
        factor.examined.searchsorted(own) for own in (instrumented, instruments)
    )
    given, targets = (
        np.setdiff1d(np.arange(len(small)), endogenous),
        np.append(endogenous, len(small)),
    )
    full = _residuals(small, given, targets)
    combinations = np.zeros((len(problem) + 1, len(endogenous)))
    combinations[factor.examined] = full.combinations[:-1, :-1]
    if isinstance(factor, LevelFactor):
        combinations[:-1] -= factor.levels.solve(problem.gram.times(combinations)[:-1])
    restricted = _residuals(small, np.setdiff1d(given, excluded), targets)
    return FirstStage(full, restricted, combinations[:-1])


def _residuals(problem: Problem, given: Ints, targets: Ints) -> Residuals:
    gram = problem.gram
    assert isinstance(gram, FullGram)
    factor = problem.among(given, gram.among(given)).factor
    combinations = np.zeros((len(problem) + 1, len(targets)))
    combinations[targets, np.arange(len(targets))] = 1
    for _ in range(_REFINEMENTS):
        left_over = gram.times_precisely(DoubleDouble.of(combinations)).high[given]
        combinations[given] -= factor.root @ (factor.root.T @ left_over)
    product = gram.times_precisely(DoubleDouble.of(combinations))
    products = product[targets] + combinations[given].T @ product.high[given]
    mirrored = DoubleDouble(products.high.T, products.low.T)
    return Residuals(
        combinations, (products + mirrored).scaled(np.array(0.5)), problem.rows - factor.rank
    )
