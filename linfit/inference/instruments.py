"""The tests that go with two-stage least squares, as fixest and R's AER give them.

All presume classic errors (Wooldridge, Introductory Econometrics, sections 15.3 and 15.5).
"""

import numpy as np

from linfit.arrays import Floats
from linfit.inference.distributions import Statistic, chi2_p_value, f_p_value
from linfit.solver.first_stage import FirstStage

WEAK_F = 10  # Staiger and Stock's rule of thumb (1997)
_EXPLAINED = 1e-14  # of a column's sum of squares: the square of the tolerance for redundancy


def first_stage_f(stage: FirstStage) -> Floats:
    """For each instrumented column, F for leaving the instruments out of its first stage."""
    full, short = stage.full, stage.without_instruments
    left, before = (own.products.high.diagonal()[:-1] for own in (full, short))
    is_defined = (left > _EXPLAINED * before) & (before > 0) & (full.df > 0)
    left = np.where(is_defined, left, np.nan)
    return np.asarray((before - left).clip(0) * full.df / (left * (short.df - full.df)))


def sargan(explained: float, squared_error: float, rows: int, spare: int) -> Statistic | None:
    """Whether `spare` more instruments than are needed agree. They explain so much of Σe²."""
    if spare < 1 or not squared_error:
        return None
    statistic = rows * explained / squared_error
    return Statistic(statistic, spare, chi2_p_value(statistic, spare))


def wu_hausman(
    stage: FirstStage, explained: float, least_error: float, df: int
) -> Statistic | None:
    """F for adding the first stages' residuals to least squares, whose Σe² is `least_error`."""
    products = stage.full.products.high
    sizes = np.sqrt(stage.without_instruments.products.high.diagonal()[:-1].clip(1e-300))
    values, vectors = np.linalg.eigh(products[:-1, :-1] / np.outer(sizes, sizes))
    is_added = values > _EXPLAINED
    gain = (np.square(products[-1, :-1] / sizes @ vectors[:, is_added]) / values[is_added]).sum()
    error, added = explained + products[-1, -1] - gain, int(is_added.sum())
    if not (0 < added < df and error > 0):
        return None
    f = float(max(least_error - error, 0) / added / (error / (df - added)))
    return Statistic(f, added, f_p_value(f, added, df - added))
