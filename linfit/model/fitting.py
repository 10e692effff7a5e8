"""From a study to a model: solve, then judge."""

import time
from dataclasses import dataclass, replace

import numpy as np

from linfit.arrays import Floats
from linfit.errors import NoAnswer
from linfit.model.convergence import descent_notices, rule_name, settings_for, why_diverged
from linfit.model.covariance import Covariance, covariance
from linfit.model.data_notices import data_notices
from linfit.model.dependence import dependence_notices, perfect_fit
from linfit.model.model import Model
from linfit.model.planning import DIAGNOSIS_TERMS, check_options_apply, choose_method
from linfit.model.results import Input, Recipe
from linfit.model.statistics import quality
from linfit.model.study import Study
from linfit.model.validation import Folds, Validation
from linfit.notices import Notice, count, enforce, note, warning
from linfit.solver import normal
from linfit.solver.descent import PROMISE, Settings, descend
from linfit.solver.diagnosis import relation_probes
from linfit.solver.factor import Factor
from linfit.solver.problem import Problem, Solution
from linfit.solver.rules import standardised_theta


def fit(study: Study, started: float) -> Model:
    """The model, or NoAnswer. `started` is when the work began, by `time.perf_counter`."""
    options = study.options
    check_options_apply(len(study.coding), options)
    method, reason = choose_method(len(study.coding), options)
    settings = settings_for(options, study.coding) if method == "gd" else None
    ridge, notices = choose_ridge(study)
    if settings and reason:
        notices.append(note("method-chosen", f"Chose gradient descent because {reason}."))
    solved = _solve(study, ridge, settings)
    if settings:
        if solved.solution.status == "diverged":
            raise NoAnswer(why_diverged(settings, solved.solution))
        notices += descent_notices(settings, solved.solution)

    model = solved.model(reason, notices)
    solving = time.perf_counter() - started - study.seconds_reading
    model = replace(model, seconds={"read": study.seconds_reading, "solve": solving})
    if not model.converged and model.iterations != options.iterations:
        raise NoAnswer("Descent did not converge, so this θ is not the answer.", model)
    if options.strict:
        enforce(model.notices, model)
    return model


def _solve(study: Study, ridge: float, settings: Settings | None) -> "_Solved":
    if settings and len(study.coding) > DIAGNOSIS_TERMS:
        problem, solution = study.descended(ridge, settings)
        return _Solved(study, problem, None, solution, settings, ridge)
    problem, factor = study.factorised(ridge)
    solution = descend(problem, factor, settings) if settings else normal.solve(problem, factor)
    return _Solved(study, problem, factor, solution, settings, ridge)


def choose_ridge(study: Study) -> tuple[float, list[Notice]]:
    if study.options.ridge != "auto":
        return float(study.options.ridge), []
    folds = Folds(study)
    ridge = folds.best_ridge()
    message = f"Chose λ = {ridge:g}, which has the least error in {folds.count}-fold validation."
    return ridge, [note("ridge-chosen", message)]


def solver_notices(
    study: Study, problem: Problem, factor: Factor | None, solution: Solution | None = None
) -> list[Notice]:
    notices = list(dependence_notices(study.coding, problem, factor))
    wants_precision = factor.had_suspects if factor else solution and solution.wants_precision
    if wants_precision and not study.plan.exact and not study.table.can_reread():
        message = (
            "The problem is ill-conditioned, and the pipe was too long to keep for a second, more "
            "precise reading. θ may have few correct digits. Give the data as a file."
        )
        notices.append(warning("low-precision", message))
    return notices


@dataclass
class _Solved:
    study: Study
    problem: Problem
    factor: Factor | None
    solution: Solution
    settings: Settings | None  # of descent
    ridge: float

    def model(self, reason: str | None, notices: list[Notice]) -> Model:
        study, problem, factor, solution = self.study, self.problem, self.factor, self.solution
        options, coefficients = study.options, solution.coefficients
        converged = solution.status != "not-converged"
        # Inference holds only at the unpenalised minimum.
        rank = factor.rank if factor and converged and not self.ridge else None
        is_tight = solution.distance <= PROMISE
        exact_fit = is_tight and rank == problem.rows
        squared_error = 0.0 if exact_fit else study.squared_error(problem, coefficients)
        at_minimum = converged and (is_tight or self._is_near_minimum(squared_error))
        rank = rank if at_minimum else None
        cost = problem.cost(coefficients, squared_error)
        judged = quality(problem, cost, squared_error, rank, study.summary.log_weights)

        diagnosis = solver_notices(study, problem, factor, solution)
        notices = [*data_notices(study), *diagnosis, *notices]
        if judged.sigma is not None and self._is_perfect(squared_error):
            notices.append(perfect_fit(study.coding, problem, coefficients))
        spread = None
        if factor and judged.sigma is not None:
            spread = covariance(study, factor, coefficients.high, judged.sigma)
            notices += spread.notices
        if not at_minimum and (converged or options.cv):
            message = (
                "θ is not near enough to the minimum for standard errors or cross-validation to "
                "describe it, so they are left out."
            )
            notices.append(note("off-minimum", message + " Use a smaller --tol." * converged))
        validation = self._validation(notices) if at_minimum else None

        theta = normal.reported_theta(problem, factor, coefficients)
        is_scaled = self.settings and self.settings.is_textbook and self.settings.standardise
        return Model(
            **vars(replace(judged, f=None) if options.robust else judged),
            target=study.design.target.name,
            method="gd" if self.settings else "normal",
            method_reason=reason,
            rows_used=problem.rows,
            rows_dropped=study.digest.tally.dropped,
            rank=len(problem) if self.ridge else factor.rank if factor else None,
            redundant=[study.coding.names[place] for place in self._left_out],
            ridge=self.ridge,
            se="cluster" if options.cluster is not None else options.se,
            df=spread.freedom if spread else None,
            rule=rule_name(self.settings, solution) if self.settings else None,
            iterations=solution.iterations,
            converged=converged,
            cost_history=[*solution.costs[:-1], cost] if self.settings else None,
            cost_steps=solution.steps if self.settings else None,
            cv=validation,
            notices=notices,
            recipe=self._recipe(spread),
            values=theta,
            errors=self._standard_errors(spread) if spread else None,
            scaled_values=standardised_theta(problem, theta, coefficients.high)
            if is_scaled
            else None,
            specimen=study.digest.specimen,
        )

    @property
    def _left_out(self) -> list[int]:
        return sorted(self.factor.relations) if self.factor and not self.ridge else []

    def _excess_error(self) -> float:
        """The part of Σw·e² that is descent's distance from the minimum, and not the data's."""
        assert self.factor
        overlap = self.problem.residual(self.solution.coefficients) @ self.factor.root
        return float(overlap @ overlap)

    def _is_near_minimum(self, squared_error: float) -> bool:
        """Whether a loose --tol has still left θ within a hundredth of a standard error."""
        if not self.factor:
            return True
        return self._excess_error() <= 1e-4 * squared_error / self.problem.rows

    def _is_perfect(self, squared_error: float) -> bool:
        total = self.problem.spreads[-1]
        return bool(total and squared_error - self._excess_error() < 1e-20 * total)

    def _validation(self, notices: list[Notice]) -> Validation | None:
        if self.study.options.folds == 1:
            return None
        rank = self.factor.rank if self.factor else None
        folds = Folds(self.study)
        validation = folds.validate(self.problem, self.ridge, rank)
        if not folds.converged:
            message = (
                "Descent did not converge on every fold, so the validation's figures are rough."
            )
            notices.append(warning("not-converged", message))
        if validation.unscored:
            message = (
                f"Cross-validation could not score {count(validation.unscored, 'row')}: the other "
                "folds lack their levels, or have too few rows. With --ridge every row is scored."
            )
            notices.append(note("cv-unscored", message))
        return validation

    def _standard_errors(self, spread: Covariance) -> Floats:
        assert self.factor
        root = self.problem.basis.times(spread.root)
        root = normal.without_redundant(self.problem, self.factor, root)
        return np.where(self.factor.kept, np.sqrt(np.vecdot(root, root)), np.nan)

    def _recipe(self, spread: Covariance | None) -> Recipe:
        study, tally = self.study, self.study.digest.tally
        ranges = dict(zip(study.number_columns, zip(tally.low.tolist(), tally.high.tolist())))
        columns = {column.name: column for column in study.table.columns}
        inputs = [
            Input(name, "number", None, None, *span)
            if (c := columns.get(name)) is None
            else Input(
                name, "date" if c.kind == "date" else "number", c.decimal, c.date_format, *span
            )
            for name, span in ranges.items()
        ]
        inputs += [
            Input(name, "text") for name in study.design.label_features if name not in ranges
        ]
        is_small = len(self.problem) <= DIAGNOSIS_TERMS
        return Recipe(
            coding=study.coding,
            coefficients=self.solution.coefficients.high,
            inputs=inputs,
            na=list(study.options.na),
            positions=None if study.table.header_line else list(columns),
            covariance_root=spread.root if spread and is_small else None,
            probes=relation_probes(self.problem, self.factor)
            if self.factor and self._left_out
            else None,
        )
