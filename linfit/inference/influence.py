"""How far one row moves a fit (Cook and Weisberg, Residuals and Influence in Regression, 1982).

Both figures take √w·e and the leverage h, and are NaN where h is.
"""

import numpy as np

from linfit.arrays import Floats


def cooks_distance(errors: Floats, leverages: Floats, sigma: float, rank: int) -> Floats:
    """How far the fitted values move without the row, in units of their own uncertainty."""
    return (errors / (1 - leverages)) ** 2 * leverages / (rank * sigma**2 or np.nan)


def studentized(errors: Floats, leverages: Floats, sigma: float, df: int) -> Floats:
    """The residual over its standard error, with sigma estimated from the other rows."""
    others = (df * sigma**2 - errors**2 / (1 - leverages)) / (df - 1 or np.nan)
    return errors / np.sqrt(np.where(others > 0, others, np.nan) * (1 - leverages))
