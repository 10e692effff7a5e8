"""Whether the residuals' size changes with the prediction (Glejser, 1969), from a few sums."""

import numpy as np

from linfit.arrays import Floats

_BY_CHANCE = 4  # standard errors of the correlation, which even noise passes in 1 fit of 15,000
_MATERIAL = 0.25  # of the mean size, for each standard deviation of the prediction


def spread_addends(fitted: Floats, errors: Floats) -> Floats:
    """What each row adds to the sums. `fitted` should be measured from near its mean."""
    sizes = np.abs(errors)
    return np.array([np.ones(len(sizes)), fitted, sizes, fitted**2, sizes**2, fitted * sizes])


def spread_trend(sums: Floats) -> Floats:
    """1 where the size clearly grows, −1 where it clearly shrinks, and otherwise 0."""
    with np.errstate(all="ignore"):
        _, fitted, size, fitted_squares, size_squares, product = sums / sums[0]
        change = (product - fitted * size) / np.sqrt(fitted_squares - fitted**2)
        correlation = change / np.sqrt(size_squares - size**2)
        is_clear = np.abs(correlation) * np.sqrt(sums[0]) > _BY_CHANCE
        return np.asarray(
            np.where(is_clear & (np.abs(change) > _MATERIAL * size), np.sign(change), 0.0)
        )
