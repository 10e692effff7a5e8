"""Groups that were solved together. Each becomes a model only when it is asked for.

Only the arithmetic is this path's own. Its checks and their notices are those of a single fit.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from linfit.accumulate.by_group import GroupSums
from linfit.accumulate.column_stats import could_be_code
from linfit.accumulate.group_checks import GroupChecks, GroupFits, check_groups
from linfit.accumulate.passes import Runner
from linfit.arrays import Floats, Mask
from linfit.design.centring import centred, is_linear
from linfit.design.labels import LabelIndex
from linfit.design.layout import ColumnLayout
from linfit.design.spec import ModelSpec
from linfit.design.terms import term_name
from linfit.diagnostics import data
from linfit.diagnostics.influence import sway_notices, uneven_noise
from linfit.diagnostics.penalty import are_uneven, uneven_ridge
from linfit.fitting.influence import WORST_ROWS
from linfit.fitting.plan import Plan
from linfit.inference.goodness import Goodness
from linfit.inference.influence import GREAT_DISTANCE, stand_out
from linfit.inference.spread import spread_addends, spread_trend
from linfit.model.model import Model
from linfit.notices import Notice, note
from linfit.results import Recipe, inputs_of
from linfit.solver.batched import solve_batch


class Batched:
    def __init__(self, runner: Runner, plan: Plan, spec: ModelSpec, sums: GroupSums) -> None:
        self._plan, self._spec, self._sums = plan, spec, sums
        self._layout, penalty = ColumnLayout(spec.design, [], []), plan.options.penalty
        self._ridge, self.names = float(penalty.ridge), self._layout.names
        self._extremes = sums.extremes.reshape(2, -1, len(sums.keys))
        self.rows: Floats = sums.counts[0]
        self.df: Floats = self.rows - len(self.names)
        mirrored = np.swapaxes(sums.products, 0, 1) * np.tri(len(sums.products), k=-1)[..., None]
        with np.errstate(all="ignore"):
            batch = self._batch = solve_batch(
                sums.products + mirrored,
                sums.origins,
                spec.design.has_intercept,
                self._ridge,
                penalty.standardize,
                np.array(list(map(is_linear, spec.design.dense))),
            )
            self.r2: Floats = 1 - batch.squared_error / batch.total
            self._sigma = np.sqrt(batch.squared_error / self.df) * (np.nan if self._ridge else 1)
            self.std_errors: Floats = self._sigma * np.linalg.norm(batch.theta_root, axis=1)
            self._deviations = np.sqrt(batch.squares[:-1] / sums.products[0, 0])
            self.theta = batch.theta
            self.is_sound = batch.is_sound & (self.df > 0) & np.isfinite(sums.counts[2])
            self._checks = self._check_rows(runner) if self._calls_for_checks() else None

    def _calls_for_checks(self) -> bool:
        """Whether a second pass is quick, or some group's extremes show cause for one."""
        spec, batch, (low, high) = self._spec, self._batch, self._extremes
        if self.rows.sum() * len(spec.selection.columns) <= self._plan.RECHECKED_CELLS:
            return True
        if (could_be_code(low, 1) | could_be_code(high, -1)).any():
            return True
        terms = [*spec.design.dense, (spec.design.target,)]
        places = [spec.selection.index.get(t[0].name) if is_linear(t) else None for t in terms]
        if self._ridge or None in places or spec.design.weights is not None:
            return not self._ridge  # only a plain column's extremes are known
        at = np.array(places)
        reaches = np.maximum(-high[at] - batch.means, batch.means - low[at])
        return bool((stand_out(reaches, batch.squares, self.rows) & self.is_sound).any())

    def _check_rows(self, runner: Runner) -> GroupChecks:
        batch, index = self._batch, LabelIndex(self._sums.keys)
        bar = np.where(self.is_sound, GREAT_DISTANCE * len(self.names) * self._sigma**2, np.nan)
        fits = GroupFits(
            index,
            batch.centres,
            batch.phi,
            batch.root,
            bar,
            self._extremes,
            batch.means[-1],
            spread_addends,
        )
        found = check_groups(runner, self._spec, fits)
        order = np.lexsort([-np.nan_to_num(found.distances, nan=np.inf), found.groups])
        distances = GREAT_DISTANCE * found.distances[order]
        return replace(
            found, rows=found.rows.take(order), groups=found.groups[order], distances=distances
        )

    @cached_property
    def _moments(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The arguments of `hold_total`: the highest values, and the sums, squares and origins."""
        sums = self._sums
        return (
            -self._extremes[1],
            sums.products[0],
            np.einsum("jjg->jg", sums.products),
            sums.origins,
        )

    @cached_property
    def _trends(self) -> Floats:
        assert self._checks
        return spread_trend(self._checks.spreads)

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
        if self._ridge and not self._plan.options.penalty.standardize:
            found["ridge-unscaled"] = are_uneven(self._deviations)
        if checks := self._checks:
            is_low = data.stands_apart(checks.bottom, checks.top, 1)
            is_high = data.stands_apart(checks.top, checks.bottom, -1)
            found["possible-missing-code"] = (is_low | is_high).any(axis=0)
            found["uneven-noise"] = (self._trends != 0) & (not self._ridge)
            found["influential-rows"] = np.bincount(checks.groups, minlength=len(self.rows)) > 0
        return {code: groups & self.is_sound for code, groups in found.items()}

    def _notices(self, group: int) -> Iterator[Notice]:
        spec, checks, counts = self._spec, self._checks, self._sums.counts[:, group].astype(int)
        codes = {code for code, groups in self.noticed.items() if groups[group]}
        if counts[1]:
            yield from data.gap_notices(spec, int(counts[0]), int(counts[1]), counts[3:])
        if checks and "possible-missing-code" in codes:
            yield from data.code_notices(spec, checks.bottom[:, group], checks.top[:, group])
        if "total-row" in codes:
            yield from data.total_notices(spec, *(own[:, group] for own in self._moments))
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

    def _recipe(self, group: int) -> Recipe:
        spec, batch, layout = self._spec, self._batch, self._layout
        if (centres := batch.centres[:, group]).any():
            terms = layout.design.terms
            moved = {term[0].source: float(at) for term, at in zip(terms, centres) if at}
            design = centred(layout.design, list(map(is_linear, terms)), moved)
            layout = ColumnLayout(design, [], [])
        low, high = self._extremes[..., group]
        inputs = inputs_of(spec, low, -high, np.full(len(low), np.nan))
        root = None if self._ridge else self._sigma[group] * batch.root[..., group]
        return Recipe(
            layout,
            batch.phi[:, group].copy(),
            inputs,
            list(spec.na),
            spec.schema.positions,
            root,
            None,
        )

    def model(self, group: int) -> Model:
        design, batch, options = self._spec.design, self._batch, self._plan.options
        rows, dropped, log_weights = self._sums.counts[:3, group].tolist()
        goodness = Goodness(
            squared_error=float(batch.squared_error[group]),
            total=float(batch.total[group]),
            rows=int(rows),
            weight=float(self._sums.products[0, 0, group]),
            log_weights=log_weights,
            has_intercept=design.has_intercept,
            parameters=None if self._ridge else len(self.names),
        )
        return Model(
            **goodness.figures(),  # type: ignore[arg-type]
            cost=(goodness.squared_error + float(batch.penalty[group])) / (2 * rows),
            target=design.target.name,
            method="normal",
            method_reason=self._plan.method(len(self.names))[1],
            rows_used=int(rows),
            rows_dropped=int(dropped),
            rank=len(self.names),
            where=options.model.where,
            ridge=self._ridge,
            df=goodness.df,
            level=options.inference.level,
            notices=list(self._notices(group)),
            recipe=self._recipe(group),
            coefficients=self.theta[:, group].copy(),
            std_errors=None if self._ridge else self.std_errors[:, group],
        )
