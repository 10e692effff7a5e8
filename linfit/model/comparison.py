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
    ridge, notices = choose_ridge(study)
    contest, settings = _Contest(study, ridge), settings_for(study.options, study.coding)
    # Descent tunes itself only on scaled features; --no-scale alone adds one textbook run.
    rules = [replace(settings, standardise=True), *(replace(settings, alpha=a) for a in alphas)]
    if settings.is_textbook and not alphas:
        rules.append(settings)
    runs = [contest.normal_run, *map(contest.descent_run, rules)]
    not_unique = bool(
        contest.factor and contest.factor.relations and not contest.shared and not ridge
    )
    return Comparison(
        methods=runs,
        verdict=_verdict(runs, len(study.coding), not_unique),
        notices=[
            *data_notices(study),
            *solver_notices(study, contest.whole or contest.problem, contest.factor),
            *notices,
        ],
        seconds={"read": study.seconds_reading - contest.forming, "diagnosis": contest.diagnosis},
        rows_used=study.summary.rows,
    )


class _Contest:
    """Each method is charged for what it would need alone: products, assembly and solving."""

    def __init__(self, study: Study, ridge: float) -> None:
        self.study, self.diagnosis = study, 0.0
        self.whole: Problem | None = None
        self.factor: Factor | None = None
        self.reference: Solution | None = None
        self.normal_run = self._normal_run(ridge)
        self.shared = self.factor if len(study.coding) <= DIAGNOSIS_TERMS else None
        start = time.perf_counter()
        self.problem = self.whole if self.shared and self.whole else study.problem(False, ridge)
        self._setup = self.forming + time.perf_counter() - start

    @property
    def forming(self) -> float:
        """The share of the reading's wall time that went on products."""
        return min(self.study.digest.seconds / cores(), self.study.seconds_reading)

    def _normal_run(self, ridge: float) -> Run:
        study = self.study
        if shortfall := normal_shortfall(len(study.coding)):
            problem = f"It would not fit: {shortfall}."
            return Run(method="normal", status="skipped", coding=study.coding, problem=problem)
        start = time.perf_counter() - study.seconds_reading  # any second reading is shared
        self.whole, self.factor = study.factorised(ridge)
        self.diagnosis = time.perf_counter() - study.seconds_reading - start
        self.reference = normal.solve(self.whole, self.factor)
        return Run(
            method="normal",
            status="solved",
            seconds=self.forming + time.perf_counter() - study.seconds_reading - start,
            coding=study.coding,
            values=normal.reported_theta(self.whole, self.factor, self.reference.coefficients),
            cost=self.whole.cost(self.reference.coefficients),
        )

    def descent_run(self, rule: Settings) -> Run:
        start = time.perf_counter()
        solution = descend(self.problem, self.shared, rule)
        run = Run(
            method="gd",
            alpha=solution.alpha,
            status=solution.status,
            seconds=self._setup + time.perf_counter() - start,
            coding=self.study.coding,
            iterations=solution.iterations,
            cost_steps=solution.steps,
            cost_history=solution.costs,
        )
        if solution.status == "diverged":
            return replace(run, problem=why_diverged(rule, solution))
        if self.whole and self.reference:
            run = replace(run, digits=digits_of_agreement(self.whole, self.reference, solution))
        return replace(
            run,
            values=normal.reported_theta(self.problem, self.shared, solution.coefficients),
            cost=self.problem.cost(solution.coefficients),
            problem=None if run.status == "converged" else why_not_converged(rule, solution),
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
        cause = ": some terms are redundant, so many θ have the same cost" if not_unique else ""
        lines[0] += f" The two methods agree to {tuned.digits:.0f} digits{cause}."
    return "\n".join([*lines, *(f"{run.label}: {run.problem}" for run in runs if run.problem)])
