"""Chooses λ and the degree by cross-validation, all from the same folds' sums."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from linfit.arrays import Floats
from linfit.fitting.plan import Plan
from linfit.fitting.regression import Regression
from linfit.linalg.double_double import DoubleDouble
from linfit.notices import Notice, note
from linfit.options import PenaltyOptions
from linfit.results import ValidationCurve
from linfit.solver.problem import Problem
lazy from linfit.fitting.folds import Folds
lazy from linfit.solver.lasso import LassoPath

_COARSE_STEPS = 12
_PATIENCE = 3  # degrees in a row with no gain. A symmetric curve gains only at every second one
_FINEST_STEP = 0.25  # decades of λ, over which the validation error hardly changes
_WALKING_STEP = 0.5  # decades, where λ serves only to compare degrees
_LASSO_STEP = 0.05  # decades, fine enough for terms to enter a few at a time
_LASSO_STEPS = 240  # at most, below the λ that keeps nothing
_LASSO_STRIDES = 60, 10  # between looks at the error: for few terms, and where each step is dear
_NO_GAIN = 1e-4  # of the error, over a stride
_SURELY_DETERMINED = 10  # rows for each term, with which some fold always has enough
_EXACT_FIT = 1e-9  # of the target's spread: errors so small differ only by rounding


@dataclass(frozen=True)
class Tuned:
    regression: Regression
    penalty: PenaltyOptions
    notices: list[Notice] = field(default_factory=list)
    curves: list[ValidationCurve] = field(default_factory=list)


def tune(regression: Regression, plan: Plan) -> Tuned:
    options = plan.options
    if not options.is_tuned:
        return Tuned(regression, options.penalty)
    folds = Folds(regression, plan)
    if options.model.degree != "auto":
        return _tune_penalty(folds, options.penalty)[0]
    degrees = np.arange(1, max(v.power for term in regression.spec.design.terms for v in term) + 1)
    lowered = [Folds(folds.regression.up_to(degree), plan) for degree in degrees.tolist()]
    # Without a penalty, a degree that the other folds never determine scores no row at all.
    while (
        len(lowered) > 1
        and not options.penalty.is_penalised
        and _scores_no_row(lowered[-1], lowered[0])
    ):
        lowered.pop()
    errors = list(_while_improving(lowered, options.penalty))
    degrees = degrees[: len(errors)]
    training, validation = np.transpose(errors)
    # The lowest degree that is within what one needless term could gain by chance.
    spread = regression.problem(replace(folds.route, full=False)).deviations[-1]
    bar = np.nanmin(validation) * (1 + 1 / regression.stats.total.rows) + _EXACT_FIT * spread
    degree = int((validation <= bar).argmax()) + 1
    message = (
        f"Chose degree {degree} of 1 to {len(degrees)}: no higher one does better in {folds.name}."
    )
    best = _tune_penalty(lowered[degree - 1], options.penalty)[0]
    return replace(
        best,
        notices=[note("degree-chosen", message), *best.notices],
        curves=[
            ValidationCurve("degree", 1.0 * degrees, training, validation, degree),
            *best.curves,
        ],
    )


def _while_improving(lowered: Sequence[Folds], given: PenaltyOptions) -> Iterator[Floats]:
    """Each degree's errors at its best λ. A search for that is dear, so ridge's starts from the
    last degree's, and the degrees stop once the error stays up.
    """
    errors, ridge = [], None
    for folds in lowered:
        if ridge and given.ridge == "auto":
            ridge, found = _nearest_best_ridge(folds, given, ridge)
        else:
            tuned, found = _tune_penalty(folds, given)
            ridge = float(tuned.penalty.ridge)
        yield found
        errors.append(found[1])
        if "auto" in (given.ridge, given.lasso) and np.argmin(errors) < len(errors) - _PATIENCE:
            return


def _nearest_best_ridge(folds: Folds, given: PenaltyOptions, start: float) -> tuple[float, Floats]:
    """Steps from a λ in whichever direction lowers the validation error, while that pays."""
    best, (errors,) = start, folds.errors([replace(given, ridge=start)])
    for factor in 10**_WALKING_STEP, 10**-_WALKING_STEP:
        while best == start or (best > start) == (factor > 1):
            (found,) = folds.errors([replace(given, ridge=best * factor)])
            if not found[1] < (1 - _NO_GAIN) * errors[1]:
                break
            best, errors = best * factor, found
    return best, errors


def _scores_no_row(folds: Folds, straight: Folds) -> bool:
    """Whether every fold loses more of its rank than it does for a straight line."""
    is_short = folds.regression.stats.total.rows < _SURELY_DETERMINED * len(folds.regression.layout)
    return is_short and bool((folds.ranks_lost() > straight.ranks_lost()).all())


def _tune_penalty(folds: Folds, given: PenaltyOptions) -> tuple[Tuned, Floats]:
    """Chooses λ if it is `auto`. Also gives the training and validation errors at that λ."""
    if "auto" not in (given.ridge, given.lasso):
        return Tuned(folds.regression, given), folds.errors([given])[0]
    name, search = ("ridge", _ridge_errors) if given.ridge == "auto" else ("lasso", _lasso_errors)
    values, errors = search(folds, given)
    best = int(errors[:, 1].argmin())
    chosen = float(values[best])
    message = f"Chose λ = {chosen:g}, which has the least error in {folds.name}."
    if name == "ridge":
        penalty, notice = replace(given, ridge=chosen), note("ridge-chosen", message)
    else:
        penalty, notice = replace(given, lasso=chosen), note("lasso-chosen", message)
    curve = ValidationCurve(f"{name} λ", values, errors[:, 0], errors[:, 1], chosen)
    return Tuned(folds.regression, penalty, [notice], [curve]), errors[best]


def _rounded(exponents: Floats) -> list[float]:
    """Powers of ten, to the three digits that a user would type again."""
    return [float(f"{10**exponent:.3g}") for exponent in exponents.tolist()]


def _ridge_errors(folds: Folds, given: PenaltyOptions) -> tuple[Floats, Floats]:
    """Search on a log scale, from λ that changes nothing to λ that flattens every term."""
    tried: dict[float, Floats] = {}

    def best_with(exponents: Floats) -> float:
        fresh = [value for value in _rounded(exponents) if value not in tried]
        tried.update(zip(fresh, folds.errors([replace(given, ridge=value) for value in fresh])))
        return float(exponents[np.argmin([tried[value][1] for value in _rounded(exponents)])])

    problem = folds.regression.problem(replace(folds.route, full=False))
    units = folds.regression.penalty_units(problem, given)
    felt = (units > 0) & (problem.centred_squares[:-1] > 0)
    scales = (
        np.log10(problem.centred_squares[:-1][felt] / units[felt]) if felt.any() else np.zeros(1)
    )
    low = np.floor(scales.min()) - (2 if folds.route.method == "gd" else 5)
    high = np.ceil(scales.max()) + 2
    if folds.route.full or len(problem) <= Plan.NORMAL_COLUMNS:
        step: float = np.ceil((high - low) / _COARSE_STEPS)
        best = best_with(np.arange(low, high + step, step))
    else:  # each λ is dear, so go downhill from the one that the smallest term first feels
        step, best, last = 1.0, float(np.floor(scales.min())), np.nan
        while best != last and low < best < high:
            last, best = best, best_with(best + np.array([0, -1, 1]))
    while step > _FINEST_STEP:
        best = best_with(best + step / 2 * np.arange(-1, 2))
        step /= 4
        best = best_with(best + step * np.arange(-1, 2))
    values: Sequence[float] = sorted(tried)
    return np.array(values), np.array([tried[value] for value in values])


def _lasso_errors(folds: Folds, given: PenaltyOptions) -> tuple[Floats, Floats]:
    """Follow each fold's path down from the λ that keeps no term, while the error falls."""
    regression, unit = folds.regression, replace(given, lasso=1.0)
    whole = regression.penalised(regression.problem(folds.route), unit)
    top = np.ceil(np.log10(LassoPath(whole).largest or 1.0) / _LASSO_STEP)
    values = _rounded((top - np.arange(_LASSO_STEPS)) * _LASSO_STEP)
    errors, stride = np.zeros((0, 2)), _LASSO_STRIDES[len(whole) > Plan.SMALL_COLUMNS]

    def further(train: Problem) -> Iterator[DoubleDouble]:
        return map(LassoPath(regression.penalised(train, unit)).at, values[len(errors) :][:stride])

    while len(errors) < len(values):
        errors = np.vstack([errors, folds.errors_of(further)])
        if errors[-stride // 2 :, 1].min() > (1 - _NO_GAIN) * errors[: -stride // 2, 1].min():
            break
    return np.array(values[: len(errors)]), errors
