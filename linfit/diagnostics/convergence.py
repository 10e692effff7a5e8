"""Says how descent ended, and what to try next."""

import math
from collections.abc import Iterator

from linfit.notices import Notice, count, note, warning
from linfit.options import SolverOptions
from linfit.solver.descent import DEFAULT_ITERATIONS
from linfit.solver.problem import Solution

_CRAWLING_STEPS = 1000


def _rounded_down(value: float, digits: int) -> str:
    if not 0 < value < math.inf:
        return f"{value:g}"
    unit = 10.0 ** (math.floor(math.log10(value)) - digits + 1)
    return f"{math.floor(value / unit * (1 + 1e-12)) * unit:.{digits}g}"


def _good_alpha(largest: float) -> str:
    return _rounded_down(largest / 2, 2)


def why_diverged(solution: Solution) -> str:
    trace = solution.trace
    assert trace
    assert trace.largest_alpha
    if trace.is_stochastic:
        return (
            f"Descent diverges at α = {trace.alpha:g}: its steps overshoot. Small batches need a "
            f"lower rate than all the rows do, for which the bound is "
            f"{_rounded_down(trace.largest_alpha, 3)}. Lower --alpha, or raise --batch-size."
        )
    return (
        f"Descent diverges at α = {trace.alpha:g}: every step overshoots the minimum. Here α "
        f"must stay below {_rounded_down(trace.largest_alpha, 3)}. Try --alpha "
        f"{_good_alpha(trace.largest_alpha)}, or leave out --alpha and let descent tune itself."
    )


def why_not_converged(solution: Solution, given: SolverOptions) -> str:
    if solution.trace is None:
        return (
            f"The lasso misses its optimality conditions by {solution.distance:.2g} of λ, since "
            "some terms are too nearly alike. Use a larger λ, or add a little --ridge."
        )
    message = f"Descent has not converged after {count(solution.iterations or 0, 'step')}"
    if math.isfinite(solution.distance):
        message += f": θ is about {solution.distance:.2g} of its own size from the minimum"
    if solution.trace.is_stochastic:
        return (
            f"{message}. With a fixed α, batches of {solution.trace.batch_size} wander near the "
            "minimum and never settle. To come nearer, use a lower --alpha with more --iterations, "
            "or a larger --batch-size."
        )
    at_limit = solution.iterations in (given.iterations, DEFAULT_ITERATIONS)
    fixes = ["more --iterations"] if at_limit else []
    if (trace := solution.trace) and trace.alpha and trace.largest_alpha:
        if trace.alpha < trace.largest_alpha / 4:
            fixes.append(f"--alpha {_good_alpha(trace.largest_alpha)}")
        elif trace.overshoots:
            bound = _rounded_down(trace.largest_alpha, 3)
            message += f". α is so near its bound of {bound} that each step overshoots"
            fixes.insert(0, f"a lower rate, such as --alpha {_good_alpha(trace.largest_alpha)}")
        if not trace.is_standardised:
            fixes.append("scaled features (without --no-scale)")
        last = "self-tuning descent (--method gd alone)"
    else:
        fixes.append("a larger --tol")
        last = "--method normal if it fits in memory"
    return f"{message}. Try {', '.join(fixes)}{' or ' if fixes else ''}{last}."


def descent_notices(
    solution: Solution, given: SolverOptions, reason: str | None
) -> Iterator[Notice]:
    """Tells how descent ended. `reason` is why it was chosen, if the choice was linfit's."""
    if solution.trace and reason:
        yield note("method-chosen", f"Chose gradient descent because {reason}.")
    if solution.status == "diverged":
        yield warning(
            "not-converged", "Descent diverges, so θ and J are only those of its last step."
        )
    elif solution.status == "not-converged":
        yield warning("not-converged", why_not_converged(solution, given))
    elif (trace := solution.trace) and trace.overshoots and trace.steps[-1] > _CRAWLING_STEPS:
        message = f"α is so near its bound that each of {trace.steps[-1]:,} steps overshoots."
        lower = _good_alpha(trace.largest_alpha or 0)
        yield note("slow-descent", f"{message} Try a lower rate, such as --alpha {lower}.")
    if solution.is_at_end and solution.distance_is_estimate:
        yield note(
            "distance-estimated",
            "With this many terms, the distance from the minimum is estimated from the gradient "
            "and the curvature met on the way, not measured.",
        )
