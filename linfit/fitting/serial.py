"""The step that checks whether a fit's errors run on in time (Durbin and Watson, 1950)."""

from dataclasses import replace

from linfit.fitting.summary import Fitted
from linfit.model.model import Model
from linfit.notices import note, warning
lazy from linfit.accumulate.serial import successive_differences

_HARMLESS = 0.1  # below this autocorrelation, classic standard errors are under about 10% too small
_BY_CHANCE = 2.58  # standard errors, which independent errors pass in 1 fit of 200


def with_serial_check(model: Model, fitted: Fitted) -> Model:
    solved, error = fitted.solved, fitted.goodness.squared_error
    if not solved.regression.spec.timing or fitted.is_perfect or not fitted.at_minimum:
        return model
    if fitted.rows is None:
        message = "The check for errors that run on in time needs the rows, and was not made."
        return replace(model, notices=[*model.notices, note("not-checked", message)])
    squares, pairs = successive_differences(fitted.rows, solved.placed(solved.solution.phi.high))
    if not pairs:
        return model
    model = replace(model, durbin_watson=float(squares / error))
    correlation = 1 - squares / pairs / (2 * error / model.rows_used)
    if (
        model.se != "classic"
        or not model.df
        or correlation < max(_HARMLESS, _BY_CHANCE / pairs**0.5)
    ):
        return model
    message = (
        f"Each error is like the one before it (correlation {correlation:.2f}, Durbin-Watson "
        f"{model.durbin_watson:.3g}), so the standard errors and p-values are too small. Use --se "
        "hac, or add a lag of the target."
    )
    return replace(model, notices=[*model.notices, warning("serial-errors", message)])
