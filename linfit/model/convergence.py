"""Runs descent as the options ask, and says how it ended."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from linfit.design.coding import Coding
from linfit.errors import UsageError
from linfit.notices import Notice, count, listing, note, warning
from linfit.options import Options, require
from linfit.solver.descent import Settings
from linfit.solver.problem import Solution


def settings_for(options: Options, coding: Coding) -> Settings:
    given = options.init
    if isinstance(given, Mapping):
        require(
            set(given) == set(coding.names), f"--init must name each term: {listing(coding.names)}."
        )
        given = [given[name] for name in coding.names]
    start = None if given is None else np.array(given, float)
    if start is not None and len(start) != len(coding):
        raise UsageError(
            f"--init has {count(len(start), 'value')}, but the model has "
            f"{count(len(coding), 'term')}: {listing(coding.names)}."
        )
    return Settings(options.alpha, not options.no_scale, start, options.iterations, options.tol)


def rule_name(settings: Settings, solution: Solution) -> str:
    if solution.alpha is None:
        return "conjugate directions"
    features = "scaled" if settings.standardise else "unscaled"
    return f"textbook rule, α = {solution.alpha:g}, {features} features"


def _rounded_down(value: float, digits: int) -> str:
    if not 0 < value < math.inf:
        return f"{value:g}"
    unit = 10.0 ** (math.floor(math.log10(value)) - digits + 1)
    return f"{math.floor(value / unit * (1 + 1e-12)) * unit:.{digits}g}"


def _good_alpha(largest: float) -> str:
    return _rounded_down(largest / 2, 2)


def why_diverged(settings: Settings, solution: Solution) -> str:
    assert solution.largest_alpha is not None
    return (
        f"Descent diverges at α = {settings.alpha:g}: every step overshoots the minimum. Here α "
        f"must stay below {_rounded_down(solution.largest_alpha, 3)}. Try --alpha "
        f"{_good_alpha(solution.largest_alpha)}, or leave out --alpha and let descent tune itself."
    )


def why_not_converged(settings: Settings, solution: Solution) -> str:
    message = f"Descent has not converged after {count(solution.iterations or 0, 'step')}"
    if math.isfinite(solution.distance):
        message += f": θ is about {solution.distance:.2g} of its own size from the minimum"
    fixes = ["more --iterations"] if solution.iterations == settings.limit else []
    if solution.alpha and solution.largest_alpha:
        if solution.alpha < solution.largest_alpha / 4:
            fixes.append(f"--alpha {_good_alpha(solution.largest_alpha)}")
        if not settings.standardise:
            fixes.append("scaled features (without --no-scale)")
        last = "self-tuning descent (--method gd alone)"
    else:
        fixes.append("a larger --tol")
        last = "--method normal if it fits in memory"
    return f"{message}. Try {', '.join(fixes)}{' or ' if fixes else ''}{last}."


def descent_notices(settings: Settings, solution: Solution) -> Iterator[Notice]:
    if solution.status == "not-converged":
        yield warning("not-converged", why_not_converged(settings, solution))
    elif solution.distance_is_estimate:
        yield note(
            "distance-estimated",
            "With this many terms, the distance from the minimum is estimated from the gradient "
            "and the curvature met on the way, not measured.",
        )
