"""How well the model fits, by the conventions of R's lm."""

import math
from dataclasses import dataclass

import numpy as np

from linfit.arrays import Floats
from linfit.solver.problem import Problem


@dataclass(frozen=True, kw_only=True)
class Quality:
    """None is undefined."""

    cost: float
    rmse: float
    r2: float | None  # about the mean, or about 0 if there is no intercept
    adj_r2: float | None = None
    sigma: float | None = None
    f: float | None = None
    aic: float | None = None
    bic: float | None = None


def quality(
    problem: Problem, cost: float, squared_error: float, rank: int | None, log_weights: float
) -> Quality:
    """`rank` is None unless this is the unpenalised minimum, which the inference presumes."""
    rows, total = problem.rows, float(problem.spreads[-1])
    rmse = math.sqrt(squared_error / problem.weight)
    r2 = 1 - squared_error / total if total else None
    if rank is None or rows <= rank:
        return Quality(cost=cost, rmse=rmse, r2=r2)
    freedom, slopes = rows - rank, rank - problem.has_intercept
    if r2 is not None and (r2 < 0 or not slopes):  # only rounding keeps it from 0
        r2 = 0.0
    variance = squared_error / freedom
    deviance = None
    if squared_error:
        deviance = rows * (math.log(2 * math.pi * squared_error / rows) + 1) - log_weights
    return Quality(
        cost=cost,
        rmse=rmse,
        r2=r2,
        adj_r2=None if r2 is None else 1 - (1 - r2) * (rows - problem.has_intercept) / freedom,
        sigma=math.sqrt(variance),
        f=max(total - squared_error, 0) / slopes / variance
        if slopes and variance and total
        else None,
        aic=None if deviance is None else deviance + 2 * (rank + 1),
        bic=None if deviance is None else deviance + math.log(rows) * (rank + 1),
    )


def t_p_values(t_values: Floats, freedom: int) -> Floats:
    from scipy.special import stdtr

    return np.asarray(2 * stdtr(freedom, -np.abs(t_values)))


def t_critical(level: float, freedom: int) -> float:
    """The t that leaves `level` of the distribution between −t and t."""
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, (1 - level) / 2))


def f_p_value(f: float, slopes: int, freedom: int) -> float:
    from scipy.special import fdtrc

    return float(fdtrc(slopes, freedom, f))
