"""Runs every method on one reading of the data, and says which to use."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from linfit.accumulate.passes import Clock, Runner
from linfit.accumulate.stats import SufficientStats
from linfit.arrays import Floats
from linfit.design.layout import ColumnLayout
from linfit.diagnostics.convergence import why_diverged, why_not_converged
from linfit.diagnostics.data import reading_notices
from linfit.fitting.fit import describe, solve_precisely, with_rows
from linfit.fitting.landscape import journey_of, landscape_of
from linfit.fitting.plan import Method, Plan
from linfit.fitting.regression import Regression
from linfit.fitting.solving import Solved, with_asked_baselines
from linfit.fitting.tuning import tune
from linfit.model.shown import Shown
from linfit.notices import Notice, count
from linfit.options import SolverOptions
from linfit.results import Journey, Landscape, Provenance
from linfit.solver.error_estimate import scaled_error
from linfit.solver.problem import Problem, Solution, Status
from linfit.solver.redundancy import reported_theta
from linfit.system.parallel import cores

_CLEAR_LEAD, _CLEAR_SECONDS = 1.5, 0.05  # a smaller lead could be noise, and nobody would notice it


@dataclass(frozen=True, kw_only=True)
class Run:
    method: Method
    alpha: float | None = None
    batch_size: int | None = None
    status: Status | Literal["skipped"]
    layout: ColumnLayout = field(repr=False)
    coefficients: Floats | None = field(default=None, repr=False)  # θ
    cost: float | None = None
    seconds: float | None = None
    iterations: int | None = None
    digits: float | None = None  # of agreement with the normal equation
    problem: str | None = None  # why it gave no good answer
    journey: Journey | None = field(default=None, repr=False)

    @property
    def cost_steps(self) -> list[int]:
        return self.journey.steps if self.journey else []

    @property
    def cost_history(self) -> list[float]:
        return self.journey.costs if self.journey else []

    @property
    def theta(self) -> pd.Series | None:
        if self.coefficients is None:
            return None
        return pd.Series(self.coefficients, self.layout.names, name="theta")

    @property
    def label(self) -> str:
        return self.journey.label.removesuffix(" gradient") if self.journey else "normal"


@dataclass(frozen=True, repr=False)
class Comparison(Shown):
    methods: list[Run]
    verdict: str
    notices: list[Notice]
    seconds: dict[str, float]  # of the shared work: reading, and the diagnosis
    rows_used: int
    r2: float | None
    landscape: Landscape | None = None
    provenance: Provenance | None = None

    def brief(self) -> tuple[str, pd.DataFrame, str]:
        table = pd.DataFrame(
            {run.label: run.theta for run in self.methods if run.theta is not None}
        )
        r2 = "" if self.r2 is None else f"R² {self.r2:.4g}, "
        return "θ by method", table, f"{r2}{self.rows_used:,} rows used. {self.verdict}"


def digits_of_agreement(problem: Problem, reference: Solution, solution: Solution) -> float:
    error = (solution.phi - reference.phi).high
    if solution.shares_theta and reference.factor and reference.factor.relations:
        error = reference.factor.solve(problem.times(error))  # less what changes no fitted value
    distance = scaled_error(problem, reference.phi.high, error)
    return round(float(-np.log10(np.clip(distance, 1e-16, 1.0))), 1) + 0.0


def compare(
    stats: SufficientStats,
    plan: Plan,
    runner: Runner | None,
    clock: Clock,
    rules: Sequence[SolverOptions],
) -> Comparison:
    """The normal equation, and descent by each rule.

    Each method is charged for what it would need alone: products, assembly and solving.
    """
    options, tuned = plan.options, tune(Regression.of(stats), plan)
    regression, penalty = tuned.regression, tuned.penalty
    layout, forming = regression.layout, min(regression.stats.seconds / cores(), clock.reading)
    start, exact = clock.solving, None
    if isinstance(route := plan.normal(layout), str):
        why = f"It would not fit: {route}."
        runs = [Run(method="normal", status="skipped", layout=layout, problem=why)]
    else:
        exact = with_asked_baselines(solve_precisely(regression, route, penalty, runner), plan)
        regression, layout = exact.regression, exact.regression.layout
        runs = [_run(exact, options.solver, forming + clock.solving - start, None)]
    diagnosis = clock.solving - start
    for rule in rules:
        start, route = clock.solving, plan.descent(layout, rule)
        route = replace(route, screens=()) if exact else route
        if exact and route.full:  # they share the factorisation
            route = with_rows(route, regression, runner)
            solved = replace(exact, route=route, solution=route.solver.solve(exact.problem))
        else:
            solved = solve_precisely(regression, route, penalty, runner)
        runs.append(_run(solved, rule, forming + clock.solving - start, exact))
        regression = solved.regression

    is_singular = exact and exact.solution.factor and not exact.solution.factor.kept.all()
    model = describe(exact or solved, tuned, Plan(replace(options, plot=False)), runner)
    return Comparison(
        methods=runs,
        verdict=_verdict(runs, solved.route.full, bool(is_singular) and not penalty.is_penalised),
        notices=[*reading_notices(stats.spec, stats.columns), *model.notices],
        seconds={"read": clock.reading - forming, "diagnosis": diagnosis},
        rows_used=regression.stats.total.rows,
        r2=model.r2,
        landscape=landscape_of(solved, not options.solver.no_scale),
    )


def _run(solved: Solved, rule: SolverOptions, seconds: float, exact: Solved | None) -> Run:
    problem, solution, trace = solved.problem, solved.solution, solved.solution.trace
    run = Run(
        method=solved.route.method,
        alpha=trace.alpha if trace else None,
        batch_size=rule.batch_size,
        status=solution.status,
        seconds=seconds,
        layout=solved.regression.layout,
        iterations=solution.iterations,
        journey=journey_of(solution),
    )
    if solution.status == "diverged":
        run = replace(run, problem=why_diverged(solution))
        if rule.iterations is None:  # then nobody asked for the step at which it was stopped
            return run
    return replace(
        run,
        coefficients=reported_theta(problem, solution),
        cost=problem.cost(solution.phi),
        digits=digits_of_agreement(exact.problem, exact.solution, solution) if exact else None,
        problem=why_not_converged(solution, rule) if run.status == "not-converged" else run.problem,
    )


def _verdict(runs: list[Run], shares_factor: bool, is_singular: bool) -> str:
    exact, tuned = runs[:2]
    size = count(len(exact.layout), "term")
    stands_alone = tuned.status == "converged" and not shares_factor
    not_unique = is_singular and not shares_factor
    if exact.seconds is None:
        lines = [f"Use gradient descent: the normal equation is out of reach at {size}."]
    elif stands_alone and _CLEAR_LEAD * (tuned.seconds or 0) + _CLEAR_SECONDS < exact.seconds:
        ratio = exact.seconds / (tuned.seconds or 1e-9)
        lines = [f"Use gradient descent: at {size} it is {ratio:.1f} times as fast."]
    else:
        lines = [f"Use the normal equation: at {size} it is quick and exact, and needs no α."]
    if tuned.digits is not None and tuned.status == "converged":
        cause = ": some terms are redundant, so many θ have the same cost" if not_unique else ""
        pair = "Conjugate gradient and the normal equation" if runs[2:] else "The two methods"
        lines[0] += f" {pair} agree to {tuned.digits:.0f} digits{cause}."
    lines.append(
        "Conjugate gradient is descent that picks its own step and momentum, and so needs about "
        "one step for each feature at most."
        + ("" if runs[2:] else " --alpha adds the textbook rule.")
    )
    troubles = [f"{run.label}: {run.problem}" for run in runs[:2] if run.problem]
    return "\n".join([*map(_outcome, runs[2:]), *lines, *troubles])


def _outcome(run: Run) -> str:
    """Says in a sentence how a textbook run ended."""
    if run.problem:
        return f"{run.label}: {run.problem}"
    agreement = (
        "" if run.digits is None else f", to {run.digits:.0f} digits of the normal equation's fit"
    )
    return f"{run.label}: Descent converged in {count(run.iterations or 0, 'step')}{agreement}."
