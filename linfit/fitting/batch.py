"""Groups that were solved together. Each becomes a model only when it is asked for.

Only the arithmetic is this path's own. Its checks and their notices are those of a single fit.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from linfit.accumulate.by_group import GroupSums
from linfit.accumulate.column_stats import Extremes, could_be_code
from linfit.accumulate.group_checks import GroupChecks, GroupFits, check_groups
from linfit.accumulate.group_columns import GroupColumns
from linfit.accumulate.passes import Runner
from linfit.arrays import Floats, Mask
from linfit.design.centring import centred, is_linear
from linfit.design.labels import LabelIndex
from linfit.design.shifts import shift_basis
from linfit.design.spec import ModelSpec
from linfit.design.terms import term_name
from linfit.diagnostics import data
from linfit.diagnostics.clusters import FEW_CLUSTERS, cluster_notices
from linfit.diagnostics.dependence import redundancy
from linfit.diagnostics.influence import sway_notices, uneven_noise
from linfit.diagnostics.penalty import are_uneven, uneven_ridge
from linfit.fitting.batch_errors import Sandwiches, sandwiches
from linfit.fitting.batch_levels import Pattern, patterns_of
from linfit.fitting.influence import WORST_ROWS
from linfit.fitting.plan import Plan
from linfit.inference.collinearity import relation_probes
from linfit.inference.covariance import LEVERAGE_POWERS
from linfit.inference.goodness import Goodness
from linfit.inference.influence import GREAT_DISTANCE, stand_out
from linfit.inference.spread import spread_addends, spread_trend
from linfit.inference.wald import ThetaCovariance
from linfit.linalg.cholesky import Factor
from linfit.linalg.double_double import DoubleDouble
from linfit.linalg.gram import FullGram
from linfit.model.model import Model
from linfit.notices import Notice, note
from linfit.results import Recipe, Scale, inputs_of
from linfit.solver.batched import BatchSolution, solve_batch
from linfit.solver.problem import Problem


class Batched:
    def __init__(
        self, runner: Runner, plan: Plan, spec: ModelSpec, sums: GroupSums, columns: GroupColumns
    ) -> None:
        self._plan, self._spec, self._sums = plan, spec, sums
        self._ridge, dense = float(plan.options.penalty.ridge), len(spec.design.dense)
        halves = sums.extremes.reshape(2, -1, 2, len(sums.keys))
        self._extremes, self._lesser_extremes = np.minmax(halves, axis=2)
        self._numeric = np.append(np.arange(dense), -1)  # among the columns after the ones
        self._patterns, self._numbers = patterns_of(spec, columns.levels, sums)
        width = len(sums.products) - 2 + spec.design.has_intercept
        is_used = np.array([np.isin(np.arange(width), own.columns) for own in self._patterns])[
            self._numbers
        ].T
        has_term, self._is_constant = is_used, np.zeros(is_used.shape, bool)
        if spec.design.has_intercept and all(map(is_linear, spec.design.dense)):
            self._is_constant[1 : 1 + dense] = (
                np.einsum("jjg->jg", sums.products)[1 : 1 + dense] == 0
            )
            is_used = has_term & ~self._is_constant
        self.rows: Floats = sums.counts[0]
        self._ranks: Floats = 1.0 * is_used.sum(axis=0)
        self.df: Floats = self.rows - self._ranks
        with np.errstate(all="ignore"):
            batch = self._batch = self._solved(is_used[spec.design.has_intercept :])
            self.r2: Floats = 1 - batch.squared_error / batch.total
            self._sigma = np.sqrt(batch.squared_error / self.df) * (np.nan if self._ridge else 1)
            self._deviations = np.sqrt(batch.squares[:dense] / sums.products[0, 0])
            self.is_sound = batch.is_sound & (self.df > 0) & np.isfinite(sums.counts[2])
            self._checks: GroupChecks | None = None
            self._robust: Sandwiches | None = None
            if plan.options.is_robust or self._calls_for_checks():
                self._read_again(runner, columns)
            self._errors = np.linalg.norm(self._covariance_root(batch.theta_root), axis=1)
            self._errors[self._is_constant] = np.nan
        every = np.ones(width - dense - spec.design.has_intercept, bool)
        whole = Pattern.of(replace(spec, keeps_all_levels=True), columns.levels, every)
        self.names, self.std_errors = whole.layout.names, self._errors[whole.columns]
        self.theta = np.where(has_term, batch.theta + 0.0, np.nan)[whole.columns]

    def _solved(self, is_used: Mask) -> BatchSolution:
        sums, design = self._sums, self._spec.design
        mirrored = np.swapaxes(sums.products, 0, 1) * np.tri(len(sums.products), k=-1)[..., None]
        is_numeric = np.arange(len(is_used)) < len(design.dense)
        can_centre = np.zeros(len(is_used), bool)
        can_centre[is_numeric] = list(map(is_linear, design.dense))
        return solve_batch(
            sums.products + mirrored,
            sums.origins,
            design.has_intercept,
            self._ridge,
            is_numeric & self._plan.options.penalty.standardize,
            can_centre,
            is_used,
        )

    def _covariance_root(self, bread: Floats, groups: int | slice = slice(None)) -> Floats:
        if self._robust is None:
            return np.asarray(bread[..., groups] * self._sigma[groups])
        meat = self._robust.roots[..., groups]
        return np.asarray(np.einsum("ij...,jk...->ik...", bread[..., groups], meat))

    def _calls_for_checks(self) -> bool:
        """Whether a second pass is quick, or some group's extremes show cause for one."""
        spec, batch, (low, high) = self._spec, self._batch, self._extremes
        if self.rows.sum() * len(spec.selection.columns) <= self._plan.RECHECKED_CELLS:
            return True
        bottom, top = (
            Extremes(least, 2 * could_be_code(least, sign), lesser)
            for least, lesser, sign in zip(self._extremes, self._lesser_extremes, (1, -1))
        )
        for near, far, sign in (bottom, top, 1), (top, bottom, -1):
            is_open = (near.next == near.least) | (near.next >= -far.least) | (near.least == -1)
            if (data.stands_apart(near, far, sign) | (is_open & (near.counts > 0))).any():
                return True
        terms = [*spec.design.dense, (spec.design.target,)]
        places = [spec.selection.index.get(t[0].name) if is_linear(t) else None for t in terms]
        if self._ridge or None in places or spec.design.weights is not None:
            return not self._ridge  # only a plain column's extremes are known
        at = np.array(places)
        means, squares = batch.means[self._numeric], batch.squares[self._numeric]
        reaches = np.maximum(-high[at] - means, means - low[at])
        return bool((stand_out(reaches, squares, self.rows) & self.is_sound).any())

    def _read_again(self, runner: Runner, columns: GroupColumns) -> None:
        batch, index, options = self._batch, LabelIndex(self._sums.keys), self._plan.options
        fits = GroupFits(
            columns=columns,
            index=index,
            centres=batch.centres,
            phi=batch.phi,
            root=batch.root,
            bar=np.where(self.is_sound, GREAT_DISTANCE * self._ranks * self._sigma**2, np.nan),
            extremes=self._extremes,
            means=batch.means[-1],
            addends=spread_addends,
            power=LEVERAGE_POWERS.get(options.inference.se, 0) if options.is_robust else None,
        )
        found = check_groups(runner, self._spec, fits)
        order = np.lexsort([-np.nan_to_num(found.distances, nan=np.inf), found.groups])
        distances = GREAT_DISTANCE * found.distances[order]
        self._checks = replace(
            found, rows=found.rows.take(order), groups=found.groups[order], distances=distances
        )
        if options.is_robust:
            keys = index, len(self._spec.by)
            own = self._robust = sandwiches(
                found, options.inference.se, keys, self.rows, self._ranks
            )
            self.is_sound &= own.is_sound
            self.df = self.df if own.clusters is None else own.clusters - 1

    @cached_property
    def _moments(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The arguments of `hold_total`: the highest values, and the sums, squares and origins."""
        sums, numeric = self._sums, np.append(np.arange(len(self._numeric)), -1)
        figures = sums.products[0], np.einsum("jjg->jg", sums.products), sums.origins
        totals, squares, origins = (own[numeric] for own in figures)
        return -self._extremes[1], totals, squares, origins

    @cached_property
    def _trends(self) -> Floats:
        assert self._checks
        return spread_trend(self._checks.spreads) * (self._ranks > self._spec.design.has_intercept)

    @property
    def unchecked(self) -> list[Notice]:
        message = (
            "With so many groups and rows, their noise was not checked for evenness. --se hc3 "
            "allows for it."
        )
        return [] if self._checks or self._ridge else [note("not-checked", message)]

    @cached_property
    def noticed(self) -> dict[str, Mask]:
        """For each code of a notice, the groups that have it."""
        found = {"total-row": data.hold_total(self._spec, *self._moments).any(axis=0)}
        found["redundant"] = np.asarray(self._is_constant.any(axis=0) & (not self._ridge))
        if self._ridge and not self._plan.options.penalty.standardize:
            found["ridge-unscaled"] = are_uneven(self._deviations)
        if checks := self._checks:
            is_low = data.stands_apart(checks.bottom, checks.top, 1)
            is_high = data.stands_apart(checks.top, checks.bottom, -1)
            found["possible-missing-code"] = (is_low | is_high).any(axis=0)
            found["uneven-noise"] = (self._trends != 0) & (not (self._ridge or self._robust))
            found["influential-rows"] = np.bincount(checks.groups, minlength=len(self.rows)) > 0
        for code in {notice.code for pattern in self._patterns for notice in pattern.notices}:
            has_it = [
                any(own.code == code for own in pattern.notices) for pattern in self._patterns
            ]
            found[code] = np.array(has_it)[self._numbers]
        if (
            (robust := self._robust)
            and robust.clusters is not None
            and robust.has_blank is not None
        ):
            found["few-clusters"], found["missing-level"] = (
                robust.clusters < FEW_CLUSTERS,
                robust.has_blank,
            )
        return {code: groups & self.is_sound for code, groups in found.items()}

    def _notices(self, group: int, dependence: Sequence[Notice]) -> Iterator[Notice]:
        spec, checks, counts = self._spec, self._checks, self._sums.counts[:, group].astype(int)
        codes = {code for code, groups in self.noticed.items() if groups[group]}
        if counts[1]:
            yield from data.gap_notices(spec, int(counts[0]), int(counts[1]), counts[3:])
        if checks and "possible-missing-code" in codes:
            yield from data.code_notices(spec, checks.bottom[:, group], checks.top[:, group])
        if "total-row" in codes:
            yield from data.total_notices(spec, *(own[:, group] for own in self._moments))
        yield from self._patterns[self._numbers[group]].notices
        yield from dependence
        for name, clusters in (self._clusters(group) or {}).items():
            yield from cluster_notices(name, clusters, [name] * ("missing-level" in codes))
        if "ridge-unscaled" in codes:
            yield from uneven_ridge(
                list(map(term_name, spec.design.dense)), self._deviations[:, group]
            )
        if "uneven-noise" in codes:
            yield from uneven_noise(self._trends[group])
        if checks and "influential-rows" in codes:
            own = np.arange(*checks.groups.searchsorted([group, group + 1]))[:WORST_ROWS]
            yield from sway_notices(
                checks.rows.origin.take(own), checks.distances[own], spec.schema.inputs > 1, False
            )

    def _clusters(self, group: int) -> dict[str, int] | None:
        counts = self._robust.clusters if self._robust else None
        return None if counts is None else {self._spec.clusters[0]: int(counts[group])}

    def _constants(self, group: int) -> tuple[list[Notice], Floats | None]:
        """The notice and the probes for a group's constant columns, as a single fit makes them."""
        if self._ridge or not self._is_constant[:, group].any():
            return [], None
        spec, sums, pattern = self._spec, self._sums, self._patterns[self._numbers[group]]
        origins = dict(
            zip((term[0].source for term in spec.design.dense), sums.origins[1:, group].tolist())
        )
        shifted = centred(spec.design, list(map(is_linear, spec.design.terms)), origins)
        layout, kept = replace(pattern.layout, design=shifted), np.append(pattern.columns, -1)
        upper = sums.products[..., group]
        gram = (upper + np.triu(upper, 1).T)[np.ix_(kept, kept)]
        problem = Problem(
            FullGram(DoubleDouble.of(gram), exact=False),
            gram[0],
            gram[0, 0],
            int(self.rows[group]),
            True,
            shift_basis(layout),
            0.0,
            layout.bounds,
        )
        is_constant = self._is_constant[pattern.columns, group]
        constants, units = np.flatnonzero(is_constant).tolist(), np.eye(len(layout))
        factor = Factor(0 * units, ~is_constant, {j: units[j] for j in constants})
        return [redundancy(layout, problem, factor, constants, False)], relation_probes(
            problem, factor
        )

    def _recipe(self, group: int, probes: Floats | None) -> Recipe:
        spec, batch, pattern = self._spec, self._batch, self._patterns[self._numbers[group]]
        layout, terms = pattern.layout, spec.design.terms
        if (centres := batch.centres[spec.design.has_intercept :, group]).any():
            moved = {
                term[0].source: float(at) for term, at in zip(spec.design.dense, centres) if at
            }
            layout = replace(
                layout, design=centred(spec.design, list(map(is_linear, terms)), moved)
            )
        low, high = self._extremes[..., group]
        means = np.full(len(low), np.nan)  # only a plain column's unweighted mean is known
        for term, mean in zip(
            [*spec.design.dense, (spec.design.target,)], batch.means[self._numeric, group]
        ):
            if (
                is_linear(term)
                and term[0].name in spec.selection.index
                and spec.design.weights is None
            ):
                means[spec.selection.index[term[0].name]] = mean
        inputs = inputs_of(spec, low, -high, means)
        root = None if self._ridge else self._covariance_root(batch.root, group)[pattern.columns]
        return Recipe(
            layout,
            batch.phi[pattern.columns, group],
            inputs,
            list(spec.na),
            spec.schema.positions,
            root,
            probes,
        )

    def model(self, group: int) -> Model:
        design, batch, options = self._spec.design, self._batch, self._plan.options
        columns = self._patterns[self._numbers[group]].columns
        dependence, probes = self._constants(group)
        recipe, rank = self._recipe(group, probes), int(self._ranks[group])
        redundant = np.flatnonzero(self._is_constant[columns, group]).tolist() if dependence else []
        rows, dropped, log_weights = self._sums.counts[:3, group].tolist()
        goodness = Goodness(
            squared_error=float(batch.squared_error[group]),
            total=float(batch.total[group]),
            rows=int(rows),
            weight=float(self._sums.products[0, 0, group]),
            log_weights=log_weights,
            has_intercept=design.has_intercept,
            parameters=None if self._ridge else rank,
        )
        return Model(
            **goodness.figures() | ({"f": None} if self._robust else {}),  # type: ignore[arg-type]
            cost=(goodness.squared_error + float(batch.penalty[group])) / (2 * rows),
            target=design.target.name,
            method="normal",
            method_reason=self._plan.method(len(columns))[1],
            rows_used=int(rows),
            rows_dropped=int(dropped),
            rank=len(columns) if self._ridge else rank,
            redundant=[recipe.layout.names[j] for j in redundant],
            where=options.model.where,
            ridge=self._ridge,
            se="cluster" if self._spec.clusters else options.inference.se,
            clusters=self._clusters(group),
            df=goodness.df and int(self.df[group]),
            level=options.inference.level,
            notices=list(self._notices(group, dependence)),
            recipe=recipe,
            coefficients=batch.theta[columns, group] + 0.0,
            std_errors=None if self._ridge else self._errors[columns, group],
            stored_covariance=self._robust_covariance(group, recipe) if self._robust else None,
            scaling=self._scaling(group) if options.penalty.standardize else None,
        )

    def _robust_covariance(self, group: int, recipe: Recipe) -> ThetaCovariance:
        bread, columns = self._batch.theta_root, self._patterns[self._numbers[group]].columns
        root, classic = self._covariance_root(bread, group), self._sigma[group] * bread[..., group]
        constants = np.eye(len(columns))[:, self._is_constant[columns, group]]
        relations = shift_basis(recipe.layout).times(constants) if constants.size else constants
        return ThetaCovariance(root[columns], classic[columns], relations, np.ones(len(columns)))

    def _scaling(self, group: int) -> dict[str, Scale]:
        figures = zip(self._batch.means[:, group].tolist(), self._deviations[:, group].tolist())
        return {term_name(t): Scale(*own) for t, own in zip(self._spec.design.dense, figures)}
