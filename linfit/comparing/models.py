"""Several fitted models together, with an F test for each neighbouring pair that is nested."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import pandas as pd

from linfit.design.terms import Term, categories, columns_of, numeric_part
from linfit.inference.distributions import f_p_value
from linfit.inference.wald import Restrictions, wald
from linfit.model.anova import columns_of_terms
from linfit.model.model import Model
from linfit.model.shown import Shown
from linfit.notices import Notice, note, warning
from linfit.results import Provenance


@dataclass(frozen=True)
class NestedTest:
    smaller: str
    larger: str
    f: float
    df: int
    p_value: float


@dataclass(frozen=True, repr=False)
class ModelComparison(Shown):
    models: dict[str, Model]
    tests: list[NestedTest]
    notices: list[Notice]
    provenance: Provenance | None = None

    def brief(self) -> tuple[str, pd.DataFrame, str]:
        theta = pd.concat({name: model.theta for name, model in self.models.items()}, axis=1)
        figures = {
            name: {"R²": own.r2, "CV RMSE": own.cv and own.cv.rmse, "rows": own.rows_used}
            for name, own in self.models.items()
        }
        table = pd.concat([theta, pd.DataFrame(figures, dtype=float).dropna(how="all")])
        tests = (f"{own.larger} against {own.smaller}: p {own.p_value:.2g}." for own in self.tests)
        return "Models", table, " ".join(tests)


def side_by_side(models: Mapping[str, Model]) -> ModelComparison:
    outcomes = [_test(models, *pair) for pair in pairwise(models)]
    tests = [outcome for outcome in outcomes if isinstance(outcome, NestedTest)]
    return ModelComparison(dict(models), tests, [o for o in outcomes if isinstance(o, Notice)])


def _test(models: Mapping[str, Model], first: str, second: str) -> NestedTest | Notice:
    def untested(reason: str) -> Notice:
        return note("not-tested", f"No test of {first} against {second}: {reason}.")

    if _differ_in_rows(models[first], models[second]):
        return warning(
            "different-rows",
            f"{first} and {second} differ in their rows, target or weights, so their R², AIC and "
            "BIC cannot be compared, and there is no test. Missing values are a common cause.",
        )
    names = sorted([first, second], key=lambda name: models[name].rank or 0)
    small, large = (models[name] for name in names)
    if not (small.fingerprint and large.fingerprint):
        return untested("an earlier linfit kept no record of the rows. Fit them again")
    if not (small.sigma and large.sigma and small.rank and large.rank and large.df):
        return untested("it needs standard errors in both")
    if small.instruments or large.instruments:
        return untested("a fit with instruments has no least error to compare. Use --test")
    inner, outer = (model.recipe.layout.design.terms for model in (small, large))
    extra = [term for term in outer if set(term) not in map(set, inner)]
    is_nested = all(t in outer or any(_spans(other, t) for other in outer) for t in inner)
    if not is_nested or small.rank == large.rank:
        return untested("neither has all the other's terms and more. Go by AIC, BIC or CV error")
    df = large.rank - small.rank
    if large.se == "classic":
        errors = [(m.sigma or 0) ** 2 * (m.rows_used - (m.rank or 0)) for m in (small, large)]
        f = max(errors[0] - errors[1], 0) / df / large.sigma**2
    else:
        layout, covariance = large.recipe.layout, large.theta_covariance
        columns = columns_of_terms(layout, extra) - layout.listed.start
        is_listed = covariance and (columns < len(large.coefficients)).all()
        statistic, tested = (
            wald(large.coefficients, covariance, Restrictions.all_zero(columns))
            if covariance and is_listed
            else (0, 0)
        )
        if tested != df or math.isnan(f := statistic / df):
            return untested(f"the robust errors of {names[1]} do not cover what it adds")
    return NestedTest(names[0], names[1], f, df, f_p_value(f, df, large.df))


def _differ_in_rows(a: Model, b: Model) -> bool:
    if not (a.fingerprint and b.fingerprint):
        return (a.rows_used, a.target) != (b.rows_used, b.target)
    own = {column.name: column.checksum for column in a.recipe.inputs if column.checksum}
    shared = (c for c in b.recipe.inputs if c.checksum and c.name in own)
    return a.fingerprint != b.fingerprint or any(c.checksum != own[c.name] for c in shared)


def _spans(outer: Term, inner: Term) -> bool:
    """Whether the outer term's columns can make the inner term's.

    Levels can make the intercept, coarser levels, and any number computed from their column.
    """
    levels = set(categories(outer))
    free = {v for v in numeric_part(inner) if not set(columns_of([v])) <= levels}
    return set(categories(inner)) <= levels and free == set(numeric_part(outer))
