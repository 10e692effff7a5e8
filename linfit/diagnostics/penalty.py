"""Notices on too little regularising, and on a penalty that weighs unevenly."""

from collections.abc import Iterator, Sequence

import numpy as np

from linfit.arrays import Floats, Mask
from linfit.notices import Notice, count, note, warning
from linfit.results import Fit, LearningPoint

_FAR_BELOW = 0.2  # of R²: more than the luck of the folds explains, unless the rows are very few
_WIDE_GAP = 1.1  # endless rows would close about half of a gap, so a smaller one is worth under 5%
_UNEVEN = 100  # in spread: ridge then weighs on one term 10,000 times as much as on another
_DRIFT = "If the series drifts, add a trend, a season or a lag. If the terms are many, use fewer."


def overfit_notices(held_out_r2: float | None, fit: Fit, is_later: bool) -> Iterator[Notice]:
    if fit.r2 is None or held_out_r2 is None or held_out_r2 >= max(fit.r2 - _FAR_BELOW, 0):
        return
    message = f"R² is {fit.r2:.4g} on the rows fitted, but {held_out_r2:.4g} on rows held out, so "
    if is_later:
        yield warning("overfit", f"{message}the fit does not carry over to later rows. {_DRIFT}")
        return
    if fit.r2 < _FAR_BELOW:
        yield warning("overfit", f"{message}these features predict no better than the mean does.")
        return
    slopes = len(fit.coefficients) - (fit.recipe.layout.design.has_intercept and not fit.absorbed)
    penalty = "a larger λ" if fit.is_penalised else "--ridge auto"
    fixes = f", use fewer terms, or try {penalty}" if slopes > 1 else ", or look for wild ones"
    yield warning("overfit", f"{message}the fit follows noise. Add rows{fixes}.")


def are_uneven(deviations: Floats) -> Mask:
    """Whether the terms' standard deviations, along the first axis, differ a hundredfold."""
    least = np.where(deviations > 0, deviations, np.inf).min(axis=0, initial=np.inf)
    return np.asarray(deviations.max(axis=0, initial=0) >= _UNEVEN * least)


def uneven_ridge(names: Sequence[str], deviations: Floats) -> Iterator[Notice]:
    if are_uneven(deviations):
        least = int(np.where(deviations > 0, deviations, np.inf).argmin())
        most = int(deviations.argmax())
        yield note(
            "ridge-unscaled",
            f"{names[most]} spreads {deviations[most] / deviations[least]:.3g} times as widely as "
            f"{names[least]}, so their units decide how much ridge shrinks each. "
            "--standardize treats them alike.",
        )


def learning_notice(curve: Sequence[LearningPoint], is_later: bool) -> Notice:
    last = curve[-1]
    errors = (
        f"With {count(last.rows, 'row')}, the RMSE is {last.train_rmse:.4g} on those rows and "
        f"{last.cv_rmse:.4g} on others."
    )
    is_wide = last.cv_rmse > _WIDE_GAP * last.train_rmse
    if is_wide and is_later:
        advice = f"Those come later, so more rows may not help. {_DRIFT}"
    elif is_wide:
        advice = "That gap is variance: more rows would help, as would fewer terms or a larger λ."
    else:
        advice = "What is left is bias or noise: more rows would hardly help, and more terms might."
    return note("learning-curve", f"{errors} {advice}")
