"""The map from a model's shifted coefficients to the user's."""

from fractions import Fraction

import numpy as np

from linfit.design.centring import expansion, is_linear
from linfit.design.layout import ColumnLayout
from linfit.errors import DataError
from linfit.linalg.basis import Basis
from linfit.linalg.double_double import DoubleDouble

# Doubles reach 1e±308, and splitting them for extended precision needs room on either side.
SMALLEST_SQUARE, LARGEST_SQUARE = 1e-280, 1e280


def too_extreme(layout: ColumnLayout, column: int, extreme: str) -> DataError:
    name = layout.name(column) if column < len(layout) else layout.design.target.name
    return DataError(
        f"The values of {name} are too {extreme} to square in double precision. Use other units."
    )


def shift_basis(layout: ColumnLayout) -> Basis:
    """Builds T, with θ = Tφ, by expanding each shifted term into the lower ones."""
    terms, bounds = layout.design.terms, layout.bounds
    linear = [k for k, term in enumerate(terms) if is_linear(term) and term[0].centre]
    constants = np.array([-terms[k][0].centre for k in linear])
    zeros = np.zeros(len(linear))
    entries = [(zeros.astype(int), bounds[linear], constants, zeros, zeros - 1)]
    higher = [k for k, t in enumerate(terms) if not is_linear(t) and any(v.centre for v in t)]
    index = {frozenset(term): k for k, term in enumerate(terms)} if higher else {}
    for k in higher:
        run = np.arange(bounds[k + 1] - bounds[k])
        for lower, coefficient, degrees_lost in expansion(terms[k]):
            if abs(coefficient) > LARGEST_SQUARE:
                raise too_extreme(layout, bounds[k], "large")
            high = float(coefficient)
            numbers = high, float(coefficient - Fraction(high)), (-1.0) ** degrees_lost
            first, second, third = (np.full(len(run), number) for number in numbers)
            entries.append((bounds[index[lower]] + run, bounds[k] + run, first, second, third))
    rows, columns, highs, lows, signs = (np.concatenate(arrays) for arrays in zip(*entries))
    return Basis(rows, columns, DoubleDouble(highs, lows), signs)
