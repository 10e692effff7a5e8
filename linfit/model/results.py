"""What a fit produces, as plain data."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from linfit.arrays import Floats
from linfit.design.coding import Coding
from linfit.model.statistics import Quality, f_p_value, t_critical, t_p_values
from linfit.model.validation import Validation
from linfit.notices import Notice
from linfit.reading.columns import Kind


@dataclass(frozen=True, kw_only=True)
class Facts(Quality):
    """The fields that stand in the model file just as they are."""

    target: str
    method: Literal["normal", "gd"]
    method_reason: str | None  # if --method auto chose it
    rows_used: int
    rows_dropped: int
    rank: int | None
    redundant: list[str]
    ridge: float
    se: str  # classic, hc0 to hc3, or cluster
    df: int | None  # degrees of freedom for t
    rule: str | None  # of descent
    iterations: int | None
    converged: bool
    cost_history: list[float] | None
    cost_steps: list[int] | None
    cv: Validation | None
    notices: list[Notice]
    seconds: dict[str, float] | None = None


@dataclass(frozen=True)
class Input:
    """A column that the model reads: how training wrote it, and the range that it covered."""

    name: str
    kind: Kind
    decimal: str | None = None
    date_format: str | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Recipe:
    """What prediction needs. It works on the shifted terms, in which no digits cancel."""

    coding: Coding
    coefficients: Floats  # φ
    inputs: list[Input]
    na: list[str]  # markers for missing values
    positions: list[str] | None  # every column of a training file that had no header
    covariance_root: Floats | None
    probes: Floats | None  # see `relation_probes`


@dataclass(frozen=True, kw_only=True)
class Fit(Facts):
    recipe: Recipe = field(repr=False)
    values: Floats = field(repr=False)  # θ
    errors: Floats | None = field(repr=False)  # its standard errors; NaN for a redundant term
    scaled_values: Floats | None = field(repr=False)  # θ on the textbook rule's scaled features


def coefficient_table(fit: Fit) -> dict[str, Floats]:
    """θ, its standard error, t, p and 95% limits. NaN is undefined."""
    errors = t_values = p_values = margins = np.full(len(fit.values), np.nan)
    if fit.errors is not None and fit.df:
        errors = fit.errors
        t_values = fit.values / np.where(errors > 0, errors, np.nan)
        p_values, margins = t_p_values(t_values, fit.df), t_critical(0.95, fit.df) * errors
    return {
        "theta": fit.values,
        "std_err": errors,
        "t_value": t_values,
        "p_value": p_values,
        "lower": fit.values - margins,
        "upper": fit.values + margins,
    }


def p_of_f(fit: Fit) -> float | None:
    if fit.f is None or not fit.df or not fit.rank:
        return None
    return f_p_value(fit.f, fit.rank - fit.recipe.coding.design.has_intercept, fit.df)
