"""Runs every method on one reading of the data, and says which to use."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from linfit.arrays import Floats
from linfit.design.coding import Coding
from linfit.model.convergence import rule_name, settings_for, why_diverged, why_not_converged
from linfit.model.data_notices import data_notices
from linfit.model.fitting import choose_ridge, solver_notices
from linfit.model.planning import DIAGNOSIS_TERMS, normal_shortfall
from linfit.model.study import Study
from linfit.notices import Notice, count
from linfit.parallel import cores
from linfit.solver import normal
from linfit.solver.descent import Settings, descend, scaled_error
from linfit.solver.factor import Factor
from linfit.solver.problem import Problem, Solution, Status


@dataclass(frozen=True, kw_only=True)
class Run:
    method: Literal["normal", "gd"]
    alpha: float | None = None
    status: Status | Literal["skipped"]
    values: Floats | None = field(default=None, repr=False)  # θ
    cost: float | None = None
    seconds: float | None = None
    iterations: int | None = None
    digits: float | None = None  # of agreement with the normal equation
    rule: str | None = None
    problem: str | None = None  # why it gave no good answer
    cost_steps: list[int] = field(default_factory=list, repr=False)
    cost_history: list[float] = field(default_factory=list, repr=False)

    @property
    def label(self) -> str:
        if self.method == "normal":
            return "normal"
        return "gd" if self.alpha is None else f"gd α={self.alpha:g}"


@dataclass(frozen=True)
class Comparison:
    methods: list[Run]
    verdict: str
    notices: list[Notice]
    seconds: dict[str, float]  # of the shared work: reading, and the diagnosis
    rows_used: int
    coding: Coding = field(repr=False)


def digits_of_agreement(problem: Problem, reference: Solution, solution: Solution) -> float:
    error = (solution.coefficients - reference.coefficients).high
    distance = scaled_error(problem, reference.coefficients.high, error)
    return round(float(-np.log10(np.clip(distance, 1e-16, 1.0))), 1) + 0.0


def compare(study: Study, alphas: Sequence[float]) -> Comparison:
    ridge, notices = choose_ridge(study)
    terms, settings = len(study.coding), settings_for(study.options, study.coding)
    factor = reference = None
    diagnosis = 0.0
    if shortfall := normal_shortfall(terms):
        runs = [Run(method="normal", status="skipped", problem=f"It would not fit: {shortfall}.")]
    else:
        start, read = time.perf_counter(), study.seconds_reading
        problem, factor = study.factorised(ridge)
        diagnosis = time.perf_counter() - start - (study.seconds_reading - read)
        start = time.perf_counter()
        reference = normal.solve(problem, factor)
        seconds = _forming(study) + diagnosis + time.perf_counter() - start
        runs = [_run(problem, factor, reference, seconds)]
        notices += solver_notices(study, problem, factor)

    setup, shared, whole = _forming(study), factor, None if reference is None else problem
    if factor is None or terms > DIAGNOSIS_TERMS:
        start = time.perf_counter()
        problem, shared = study.problem(False, ridge), None
        setup += time.perf_counter() - start
        notices += [] if factor else solver_notices(study, problem, None)
    textbook: list[float | None] = [*alphas] or [None] * (not settings.standardise)
    rules = [replace(settings, standardise=True), *(replace(settings, alpha=a) for a in textbook)]
    for rule in rules:
        start = time.perf_counter()
        solution = descend(problem, shared, rule)
        run = _descent_run(problem, shared, solution, rule, setup + time.perf_counter() - start)
        if reference and whole is not None and run.status != "diverged":
            run = replace(run, digits=digits_of_agreement(whole, reference, solution))
        runs.append(run)

    not_unique = bool(factor and factor.relations and not shared)
    return Comparison(
        methods=runs,
        verdict=_verdict(runs, terms, not_unique),
        notices=[*data_notices(study), *notices],
        seconds={"read": study.seconds_reading - _forming(study), "diagnosis": diagnosis},
        rows_used=problem.rows,
        coding=study.coding,
    )


def _forming(study: Study) -> float:
    """The share of the reading's wall time that went on products."""
    return min(study.digest.seconds / cores(), study.seconds_reading)


def _run(problem: Problem, factor: Factor | None, solution: Solution, seconds: float) -> Run:
    run = Run(method="normal", status=solution.status, seconds=seconds)
    if solution.status == "diverged":
        return run
    theta = normal.reported_theta(problem, factor, solution.coefficients)
    return replace(run, values=theta, cost=problem.cost(solution.coefficients))


def _descent_run(
    problem: Problem, factor: Factor | None, solution: Solution, rule: Settings, seconds: float
) -> Run:
    explain = {"diverged": why_diverged, "not-converged": why_not_converged}.get(solution.status)
    return replace(
        _run(problem, factor, solution, seconds),
        method="gd",
        alpha=solution.alpha,
        iterations=solution.iterations,
        rule=rule_name(rule, solution),
        problem=explain(rule, solution) if explain else None,
        cost_steps=solution.steps,
        cost_history=solution.costs,
    )


def _verdict(runs: list[Run], terms: int, not_unique: bool) -> str:
    exact, tuned = runs[:2]
    size = count(terms, "term")
    if exact.seconds is None:
        lines = [f"Use gradient descent: the normal equation is out of reach at {size}."]
    elif tuned.status == "converged" and 1.5 * (tuned.seconds or 0) + 0.05 < exact.seconds:
        ratio = exact.seconds / (tuned.seconds or 1e-9)
        lines = [f"Use gradient descent: at {size} it is {ratio:.1f} times as fast."]
    else:
        lines = [f"Use the normal equation: at {size} it is quick and exact, and needs no α."]
    if tuned.digits is not None and tuned.status == "converged":
        cause = ": some terms are redundant, so many θ have the same cost" * not_unique
        lines[0] += f" The two methods agree to {tuned.digits:.0f} digits{cause}."
    return "\n".join([*lines, *(f"{run.label}: {run.problem}" for run in runs if run.problem)])
