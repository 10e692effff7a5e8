"""Runs every method on one reading of the data, and says which to use."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from linfit.arrays import Floats
from linfit.design.coding import Coding
from linfit.model.convergence import settings_for, why_diverged, why_not_converged
from linfit.model.data_notices import data_notices
from linfit.model.fitting import choose_ridge, solver_notices
from linfit.model.planning import DIAGNOSIS_TERMS, normal_shortfall
from linfit.model.study import Study
from linfit.notices import Notice, count
from linfit.parallel import cores
from linfit.solver import normal
from linfit.solver.descent import Settings, descend
from linfit.solver.distance import scaled_error
from linfit.solver.factor import Factor
from linfit.solver.problem import Problem, Solution, Status


@dataclass(frozen=True, kw_only=True)
class Run:
    method: Literal["normal", "gd"]
    alpha: float | None = None
    status: Status | Literal["skipped"]
    coding: Coding = field(repr=False)
    values: Floats | None = field(default=None, repr=False)  # θ
    cost: float | None = None
    seconds: float | None = None
    iterations: int | None = None
    digits: float | None = None  # of agreement with the normal equation
    problem: str | None = None  # why it gave no good answer
    cost_steps: list[int] = field(default_factory=list, repr=False)
    cost_history: list[float] = field(default_factory=list, repr=False)

    @property
    def theta(self) -> pd.Series | None:
        return (
            None if self.values is None else pd.Series(self.values, self.coding.names, name="theta")
        )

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


def digits_of_agreement(problem: Problem, reference: Solution, solution: Solution) -> float:
    error = (solution.coefficients - reference.coefficients).high
    distance = scaled_error(problem, reference.coefficients.high, error)
    return round(float(-np.log10(np.clip(distance, 1e-16, 1.0))), 1) + 0.0


def compare(study: Study, alphas: Sequence[float]) -> Comparison:
    """Each method is charged for what it would need alone: products, assembly and solving."""
    ridge, notices = choose_ridge(study)
    settings = settings_for(study.options, study.coding)
    # Descent tunes itself only on scaled features; --no-scale alone adds one textbook run.
    rules = [replace(settings, standardise=True), *(replace(settings, alpha=a) for a in alphas)]
    if settings.is_textbook and not alphas:
        rules.append(settings)
    first, exact = _normal_run(study, ridge)
    runs = [first]
    for rule in rules:
        run, problem = _descent_run(study, ridge, rule, exact)
        runs.append(run)
    not_unique = bool(exact and exact.factor.relations and not exact.is_shared and not ridge)
    problem, factor = (exact.problem, exact.factor) if exact else (problem, None)
    return Comparison(
        methods=runs,
        verdict=_verdict(runs, len(study.coding), not_unique),
        notices=[*data_notices(study), *solver_notices(study, problem, factor), *notices],
        seconds={
            "read": study.seconds_reading - _forming(study),
            "diagnosis": exact.diagnosis_seconds if exact else 0.0,
        },
        rows_used=study.summary.rows,
    )


@dataclass(frozen=True)
class _Exact:
    """The normal equation's answer, by which descent is judged."""

    problem: Problem
    factor: Factor
    solution: Solution
    diagnosis_seconds: float

    @property
    def is_shared(self) -> bool:
        return len(self.problem) <= DIAGNOSIS_TERMS


def _forming(study: Study) -> float:
    """The share of the reading's wall time that went on products."""
    return min(study.digest.seconds / cores(), study.seconds_reading)


def _clock(study: Study) -> float:
    """It stops during any second reading, which all the methods share."""
    return time.perf_counter() - study.seconds_reading


def _normal_run(study: Study, ridge: float) -> tuple[Run, _Exact | None]:
    if shortfall := normal_shortfall(len(study.coding)):
        why = f"It would not fit: {shortfall}."
        return Run(method="normal", status="skipped", coding=study.coding, problem=why), None
    start = _clock(study)
    problem, factor = study.factorised(ridge)
    diagnosis_seconds = _clock(study) - start
    solution = normal.solve(problem, factor)
    run = Run(
        method="normal",
        status="solved",
        seconds=_forming(study) + _clock(study) - start,
        coding=study.coding,
        values=normal.reported_theta(problem, factor, solution.coefficients),
        cost=problem.cost(solution.coefficients),
    )
    return run, _Exact(problem, factor, solution, diagnosis_seconds)


def _descent_run(
    study: Study, ridge: float, rule: Settings, exact: _Exact | None
) -> tuple[Run, Problem]:
    start, factor = _clock(study), exact.factor if exact and exact.is_shared else None
    if exact:  # whose factorisation has had the data read as precisely as it needs
        problem = exact.problem if factor else study.problem(False, ridge)
        solution = descend(problem, factor, rule)
    else:
        problem, solution = study.descended(ridge, rule)
    run = Run(
        method="gd",
        alpha=solution.alpha,
        status=solution.status,
        seconds=_forming(study) + _clock(study) - start,
        coding=study.coding,
        iterations=solution.iterations,
        cost_steps=solution.steps,
        cost_history=solution.costs,
    )
    if solution.status == "diverged":
        return replace(run, problem=why_diverged(rule, solution)), problem
    run = replace(
        run,
        values=normal.reported_theta(problem, factor, solution.coefficients),
        cost=problem.cost(solution.coefficients),
        digits=digits_of_agreement(exact.problem, exact.solution, solution) if exact else None,
        problem=None if run.status == "converged" else why_not_converged(rule, solution),
    )
    return run, problem


def _verdict(runs: list[Run], terms: int, not_unique: bool) -> str:
    exact, tuned = runs[:2]
    size = count(terms, "term")
    # With fewer terms, descent needs the normal equation's factorisation as well.
    stands_alone = tuned.status == "converged" and terms > DIAGNOSIS_TERMS
    if exact.seconds is None:
        lines = [f"Use gradient descent: the normal equation is out of reach at {size}."]
    elif stands_alone and 1.5 * (tuned.seconds or 0) + 0.05 < exact.seconds:
        ratio = exact.seconds / (tuned.seconds or 1e-9)
        lines = [f"Use gradient descent: at {size} it is {ratio:.1f} times as fast."]
    else:
        lines = [f"Use the normal equation: at {size} it is quick and exact, and needs no α."]
    if tuned.digits is not None and tuned.status == "converged":
        cause = ": some terms are redundant, so many θ have the same cost" if not_unique else ""
        lines[0] += f" The two methods agree to {tuned.digits:.0f} digits{cause}."
    return "\n".join([*lines, *(f"{run.label}: {run.problem}" for run in runs if run.problem)])
