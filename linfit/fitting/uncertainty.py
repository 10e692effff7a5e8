"""Runs the pass that the chosen standard errors need, and gives its result to their formula."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from linfit.accumulate.assembly import Assembly
from linfit.accumulate.cross_products import CrossProducts
from linfit.accumulate.residuals import Leverage, TrainingRows
from linfit.arrays import Floats
from linfit.design.layout import ColumnLayout
from linfit.design.terms import Term, categories
from linfit.diagnostics.clusters import cluster_notices
from linfit.errors import DataError
from linfit.fitting.summary import Fitted
from linfit.fitting.term_tests import theta_covariance
from linfit.inference import covariance
from linfit.inference.covariance import ClusterMeat, Covariance, RowMeat
from linfit.inference.fixed_effects import is_nested
from linfit.linalg.cholesky import Factor
from linfit.model.model import Model
from linfit.notices import Notice, count, warning
from linfit.options import InferenceOptions, require
from linfit.solver.elimination import LevelFactor
from linfit.solver.redundancy import in_relations
lazy from linfit.accumulate.scores import Scores, cluster_scores, robust_meat
lazy from linfit.accumulate.serial import lagged_meat


@dataclass(frozen=True)
class Uncertainty:
    covariance: Covariance
    std_errors: Floats
    lags: int | None = None
    clusters: dict[str, int] | None = None
    notices: list[Notice] = field(default_factory=list)


def leverage_of(factor: Factor) -> Leverage | None:
    """How to find each row's leverage.

    None beside several large categories, where each row would take a solve of its own.
    """
    is_known = not isinstance(factor, LevelFactor) or factor.levels.is_direct
    return least_leverage(factor) if is_known else None


def least_leverage(factor: Factor) -> Leverage:
    """A lower bound on each row's leverage, which ignores any large categories after the first."""
    if not isinstance(factor, LevelFactor):
        return Leverage(factor.bread)
    return Leverage(factor.bread, factor.levels.family, factor.levels.root)


def with_errors(model: Model, fitted: Fitted) -> Model:
    """Classic errors come from the sums. Any other kind takes a pass over the rows."""
    options, solved, factor = fitted.plan.options, fitted.solved, fitted.solved.solution.factor
    if not (factor and fitted.has_errors):
        return model
    found = _Estimator(fitted).estimate(options.inference)
    is_small = len(solved.problem) <= fitted.plan.SMALL_COLUMNS and not model.absorbed
    stored = None
    if options.is_robust or factor.relations or not is_small:
        sigma = fitted.goodness.sigma if options.is_robust else None
        stored = theta_covariance(solved, factor, found.covariance, found.std_errors, sigma)
    errors = found.std_errors
    if solved.solution.shares_theta and factor.relations:
        errors = np.where(in_relations(solved.problem, factor), np.nan, errors)
    return replace(
        model,
        std_errors=errors[solved.regression.layout.listed],
        stored_covariance=stored,
        recipe=replace(model.recipe, covariance_root=found.covariance.root if is_small else None),
        f=None if options.is_robust else model.f,
        df=found.covariance.df,
        clusters=found.clusters,
        lags=found.lags,
        notices=[*model.notices, *found.notices],
    )


class _Estimator:
    def __init__(self, fitted: Fitted) -> None:
        solved, goodness, census = fitted.solved, fitted.goodness, fitted.census
        factor, layout = solved.solution.factor, solved.regression.layout
        assert factor
        self._rows, self.solved, self.problem = fitted.rows, solved, solved.problem
        self.factor, self.goodness, self.census, self.df = (
            factor,
            goodness,
            census,
            goodness.df or 0,
        )
        self.clusters = solved.regression.spec.clusters
        self.count = census.rows if census else goodness.rows
        self.listed = factor.examined[
            (factor.examined >= layout.listed.start) & (factor.examined < layout.listed.stop)
        ]
        # Where the levels get no errors, only the other columns' directions are summed.
        self.directions = None
        if census:
            bread = factor.bread
            self.directions = (
                bread @ np.linalg.qr(bread[self.listed[factor.kept[self.listed]]].T)[0]
            )
        elif solved.stages or leverage_of(factor) is None:
            self.directions = factor.bread

    @property
    def rows(self) -> TrainingRows:
        assert self._rows, "robust errors are refused where the rows cannot be read again"
        return self._rows

    def estimate(self, options: InferenceOptions) -> Uncertainty:
        if self.factor.kept[self.listed].any():
            if self.clusters:
                return self._clustered()
            if options.se == "hac":
                return self._newey_west(options.lags)
            if options.se != "classic":
                return self._robust(options.se)
        found = covariance.classic(self.problem, self.factor, self.goodness.sigma or 0.0, self.df)
        return Uncertainty(found, self._errors(found))

    def _scores(self, directions: Floats | None) -> Scores:
        solved = self.solved
        along = None if directions is None else solved.projected(directions)
        return Scores.along(solved.placed(solved.solution.phi.high), along)

    def _errors(self, found: Covariance) -> Floats:
        return covariance.standard_errors(self.problem, self.factor, found)

    def _along(self, directions: Floats, meat: Floats, df: int) -> Covariance:
        return Covariance(covariance.sandwich_root(self.problem, directions, meat, self.listed), df)

    def _robust(self, kind: str) -> Uncertainty:
        power, leverage = covariance.LEVERAGE_POWERS.get(kind, 0), leverage_of(self.factor)
        require(
            leverage or not power,
            f"--se {kind} needs each row's leverage, which cannot be had beside two categories "
            "this large. Use --se hc1, or --cluster.",
        )
        scores, exact = self._scores(self.directions), self.problem.is_exact
        products = robust_meat(
            self.rows, scores, leverage or Leverage(self.factor.bread), power, exact
        )
        correction, notices = self.count / self.df if kind == "hc1" else 1, []
        if (pinned := self.count - products.rows) > 0:
            message = (
                f"The fit passes exactly through {count(pinned, 'row')}, such as a level's only "
                f"row. {kind} has no estimate of their variance, so the errors of their terms are "
                "too small."
            )
            notices.append(warning("full-leverage", message))
        if self.directions is not None and products.dense is not None:
            found = self._along(self.directions, correction * products.dense[0], self.df)
        else:
            assembly = Assembly.of(products, self.rows.layout)
            gram = assembly.pieces() if isinstance(self.factor, LevelFactor) else assembly.full()
            found = covariance.sandwich(
                self.problem, self.factor, RowMeat(gram), correction, self.df
            )
        return Uncertainty(found, self._errors(found), notices=notices)

    def _newey_west(self, lags: int | None) -> Uncertainty:
        lags = covariance.default_lags(self.goodness.rows) if lags is None else lags
        if lags >= self.goodness.rows:
            raise DataError(
                f"{lags:,} lags need more rows than {self.goodness.rows:,}. Lower --lags."
            )
        directions = self.factor.bread if self.directions is None else self.directions
        meat = lagged_meat(self.rows, self._scores(directions), lags)
        found = self._along(directions, self.count / self.df * meat, self.df)
        return Uncertainty(found, self._errors(found), lags=lags)

    def _clustered(self) -> Uncertainty:
        names, layout = self.clusters, self.solved.regression.layout
        products = cluster_scores(self.rows, self._scores(self.directions))
        labels = [one.levels[-1].labels for one in products]
        sizes, parameters = dict(zip(names, map(len, labels))), self.count - self.df
        if census := self.census:
            sizes = {
                name: min(sizes[name], census.levels(j)) for name, j in zip(names, census.clusters)
            }
            slopes = int(self.factor.kept[layout.listed].sum())
            parameters = min(parameters, slopes + census.parameters())
        name, least = min(sizes.items(), key=lambda item: item[1])
        if least < 2:
            raise DataError(f"Column {name} has one value only. --cluster needs two or more.")
        correction = float(covariance.cluster_factor(least, self.count, parameters))
        if self.directions is None:
            meat = ClusterMeat(
                [Assembly.of(one, layout).scores(len(layout.levels)) for one in products]
            )
            found = covariance.sandwich(self.problem, self.factor, meat, correction, least - 1)
        else:
            meat = ClusterMeat([one.levels[0].sums[0].T for one in products])
            square = meat.times(np.eye(self.directions.shape[1]))
            found = self._along(self.directions, correction * square, least - 1)
        errors = self._errors(found)
        for k in _inestimable(layout, names, products):
            errors[layout.bounds[k] : layout.bounds[k + 1]] = np.nan

        blank = [column for column, own in zip(names, labels) if own.index("").as_py() >= 0]
        notices = list(cluster_notices(name, least, blank))
        return Uncertainty(found, errors, clusters=sizes, notices=notices)


def _inestimable(
    layout: ColumnLayout, names: Sequence[str], products: Sequence[CrossProducts]
) -> list[int]:
    """Terms whose levels lie within clusters, and those that carry their baselines.

    The residuals of such a level sum to 0 in its cluster, which leaves nothing to estimate from.
    """
    nested: list[Term] = []
    for k, term in enumerate(layout.design.categorical):
        crosses = (one.crosses.get((k, len(layout.levels))) for one in products[: len(names)])
        is_within = any(cross and is_nested(cross.first, cross.second) for cross in crosses)
        if is_within or set(categories(term)) & set(names):
            nested.append(term)
    margins = {frozenset(v for v in term if not v.categorical) for term in nested}
    return [k for k, t in enumerate(layout.design.terms) if t in nested or frozenset(t) in margins]
