"""Tests of whole terms, with θ's covariance and the smaller models that they need."""

from dataclasses import replace
from functools import partial

import numpy as np

from linfit.arrays import Floats, Ints
from linfit.fitting.solving import Solved
from linfit.fitting.summary import Fitted
from linfit.inference.covariance import Covariance, theta_root
from linfit.inference.wald import ThetaCovariance
from linfit.linalg.cholesky import Factor
from linfit.linalg.double_double import DoubleDouble
from linfit.linalg.gram import FullGram, LargeTerms
from linfit.model.anova import term_tests
from linfit.model.model import Model
from linfit.notices import note
from linfit.solver.elimination import LevelFactor, eliminate
from linfit.solver.normal_equation import NormalEquation


def with_term_tests(model: Model, fitted: Fitted) -> Model:
    if not fitted.plan.options.inference.anova:
        return model
    if model.theta_covariance is None:
        untested = note("not-tested", "--anova needs standard errors, which this fit lacks.")
        return replace(model, notices=[*model.notices, untested])
    refit = partial(_refit_without, fitted.solved, fitted.goodness.sigma or 0.0)
    return replace(model, term_tests=term_tests(model, model.theta_covariance, refit))


def theta_covariance(
    solved: Solved, factor: Factor, covariance: Covariance, std_errors: Floats, sigma: float | None
) -> ThetaCovariance:
    """θ's covariance, from that of φ. `sigma` is given if the errors are not the classic ones."""
    problem, listed = solved.problem, solved.regression.layout.listed
    is_known = np.zeros(len(problem), bool)
    is_known[factor.examined] = True

    def known(rows: Floats, is_known: np.ndarray) -> Floats:
        rows, is_known = rows[listed], is_known[listed]
        return rows if is_known.all() else np.where(is_known[:, None], rows, np.nan)

    root = known(
        theta_root(problem, factor, covariance), is_known & ~(np.isnan(std_errors) & factor.kept)
    )
    classic = root if sigma is None else known(sigma * problem.basis.times(factor.bread), is_known)
    relations = np.reshape(list(factor.relations.values()), (-1, len(problem))).T
    sizes = np.sqrt(problem.raw_variances) if factor.relations else np.ones(len(problem))
    sizes = np.where(sizes > 0, sizes, 1)
    return ThetaCovariance(root, classic, problem.basis.times(relations)[listed], sizes[listed])


def _refit_without(solved: Solved, sigma: float, columns: Ints) -> tuple[float, int] | None:
    """The rise in Σe²/σ², and the fall in rank. None if no such model can be had."""
    problem, factor = solved.problem, solved.solution.factor
    spills = np.isin(problem.basis.rows, columns) & ~np.isin(problem.basis.columns, columns)
    if not isinstance(factor, LevelFactor) or np.isin(columns, factor.rest).all() or spills.any():
        return None
    terms, gone = factor.levels.terms, set(columns.tolist())
    family, others, dummies = (
        [run for run in runs if run.start not in gone]
        for runs in (terms.family, terms.others, terms.dummies)
    )
    if family or others:
        family, others = (family, others) if family else (others[:1], others[1:])
        smaller = eliminate(problem, LargeTerms(family, others, dummies), columns)
        error = problem.squared_error(DoubleDouble.of(smaller.phi))
        rank = int(np.delete(smaller.kept, columns).sum())
    else:
        rest = np.append(np.setdiff1d(factor.rest, columns), len(problem))
        gram = FullGram(DoubleDouble.of(problem.gram.columns(rest)[rest]), exact=False)
        small = problem.among(rest[:-1], gram)
        error, rank = small.squared_error(NormalEquation().solve(small).phi), small.factor.rank
    rise = error - problem.squared_error(solved.solution.phi)
    return rise / (sigma**2 or np.nan), factor.rank - rank
