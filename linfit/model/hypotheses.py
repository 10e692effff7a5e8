"""Tests linear restrictions on θ by the fit's own errors, as R's car::linearHypothesis does."""

import numpy as np

from linfit.inference.distributions import coefficient_table, f_p_value
from linfit.inference.wald import ThetaCovariance, wald
from linfit.model.restrictions import parse_restrictions
from linfit.notices import Notice, warning
from linfit.results import Fit, Hypothesis, defined


def hypothesis(fit: Fit, covariance: ThetaCovariance, text: str) -> tuple[Hypothesis, list[Notice]]:
    restrictions = parse_restrictions(text, fit.recipe.layout)
    statistic, df = wald(fit.coefficients, covariance, restrictions)
    if df < len(restrictions) or np.isnan(statistic):
        cause = (
            "it depends on how θ is shared among terms that repeat each other"
            if df < len(restrictions)
            else "the fit's errors do not cover it, as with few clusters or a very large category"
        )
        message = f"The restriction {text} cannot be estimated: {cause}."
        return Hypothesis(text, len(restrictions)), [warning("not-estimable", message)]
    figures = [statistic / df, f_p_value(statistic / df, df, fit.df or 0)]
    if df == 1:
        errors = np.linalg.norm(restrictions.times(covariance.root), axis=1)
        table = coefficient_table(
            restrictions.estimates(fit.coefficients), errors, fit.df, fit.level
        )
        figures += [table[key][0] for key in ("theta", "std_err", "lower", "upper")]
    return Hypothesis(text, df, *map(defined, figures)), []
