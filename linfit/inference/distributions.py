"""Tail areas and quantiles."""

import math
from dataclasses import dataclass

import numpy as np
lazy from scipy.special import chdtrc, fdtrc, ndtri, stdtr, stdtrit
lazy from scipy.stats import studentized_range

from linfit.arrays import Floats


@dataclass(frozen=True)
class Statistic:
    statistic: float
    df: int
    p_value: float


def t_p_values(t_values: Floats, df: int | Floats) -> Floats:
    return np.asarray(2 * stdtr(df, -np.abs(t_values)))


def t_critical(level: float, df: int | Floats) -> Floats:
    """The t that leaves `level` of the distribution between −t and t."""
    return np.asarray(-stdtrit(df, (1 - level) / 2))


def normal_quantiles(shares: Floats) -> Floats:
    return np.asarray(ndtri(shares))


def f_p_value(f: float, tested: int, df: int) -> float:
    return float(fdtrc(tested, df, f))


def chi2_p_value(statistic: float, df: int) -> float:
    return float(chdtrc(df, statistic))


def coefficient_table(
    coefficients: Floats, std_errors: Floats | None, df: int | Floats | None, level: float = 0.95
) -> dict[str, Floats]:
    """θ, its standard error, t, p and limits. NaN is undefined."""
    errors = t_values = p_values = margins = np.full(len(coefficients), np.nan)
    if std_errors is not None and df is not None:
        errors = std_errors
        t_values = coefficients / np.where(errors > 0, errors, np.nan)
        p_values, margins = t_p_values(t_values, df), t_critical(level, df) * errors
    return {
        "theta": coefficients,
        "std_err": errors,
        "t_value": t_values,
        "p_value": p_values,
        "lower": coefficients - margins,
        "upper": coefficients + margins,
    }


def tukey_p_values(t_values: Floats, means: int, df: int) -> Floats:
    """The chance that any pair among so many equal means differs by so many standard errors."""
    plain = t_p_values(t_values, df)
    if means == 2:
        return plain
    # scipy integrates to 1e-11, so a small p is bounded by the plain one and by Bonferroni's.
    found = studentized_range.sf(np.sqrt(2) * np.abs(t_values), means, df)
    return np.asarray(np.clip(found, plain, plain * math.comb(means, 2)))
