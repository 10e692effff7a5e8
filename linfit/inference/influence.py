"""How far one row moves a fit (Cook and Weisberg, Residuals and Influence in Regression, 1982).

Both figures take √w·e and the leverage h, and are NaN where h is.
"""

import numpy as np

from linfit.arrays import Floats, Mask

GREAT_DISTANCE = 1  # θ then moves by about its own confidence region
ORDINARY_LEVERAGE = 4  # times the mean leverage, which hardly any row of normal features passes
_ORDINARY_ERROR = 5  # sigmas
_LARGE_SHARE = 1 / 3  # of a column's sum of squares, which one value of a few rows can reach


def cooks_distance(errors: Floats, leverages: Floats, sigma: float | Floats, rank: int) -> Floats:
    """How far the fitted values move without the row, in units of their own uncertainty."""
    unit = np.where(rank * sigma, rank * sigma**2, np.nan)
    return np.asarray((errors / (1 - leverages)) ** 2 * leverages / unit)


def studentized(errors: Floats, leverages: Floats, sigma: float, df: int) -> Floats:
    """The residual over its standard error, with sigma estimated from the other rows."""
    others = (df * sigma**2 - errors**2 / (1 - leverages)) / (df - 1 or np.nan)
    return errors / np.sqrt(np.where(others > 0, others, np.nan) * (1 - leverages))


def most_sway(
    reaches: Floats, inverse_diagonal: Floats, slopes: Floats, usual: Floats, sigma: Floats
) -> tuple[Floats, Floats]:
    """The greatest √w·e and leverage of a row that is ordinary in all its cells but one.

    The first axis is that of the numeric terms, and `reaches` has the target last. A reach is √w
    times how far a column's extreme lies from its mean. `usual` is an ordinary row's leverage.
    """
    moves = np.abs(slopes) * reaches[:-1]
    error = _ORDINARY_ERROR * sigma + 2 * np.maximum(reaches[-1], moves.max(axis=0, initial=0))
    pull = (reaches[:-1] * np.sqrt(inverse_diagonal)).max(axis=0, initial=0)
    return error, np.square(np.sqrt(usual) + pull)


def stand_out(reaches: Floats, squares: Floats, rows: Floats) -> Mask:
    """Whether any column's extreme is further out than normal noise in so many cells would be.

    `squares` are the columns' sums of squares about their means.
    """
    expected = np.sqrt(2 * np.log(np.sum(rows) * len(reaches))) + 1  # in standard deviations
    return np.asarray(
        (reaches**2 > np.minimum(expected**2 / rows, _LARGE_SHARE) * squares).any(axis=0)
    )
