"""The passes over the data that a fit or a comparison makes, and what they gather."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from linfit.arrays import Floats
from linfit.design.centring import centred, is_linear, round_centres, shiftable
from linfit.design.choice import choose
from linfit.design.coding import Coding, Placed, code
from linfit.design.digest import (
    Claim,
    Digester,
    Observed,
    Observer,
    add_arrays,
    backlog_size,
    merge_digests,
)
from linfit.design.expressions import Expression
from linfit.design.opening import look_at_opening
from linfit.design.passes import Pass, Result, Runner
from linfit.design.summary import merge
from linfit.design.terms import numeric_part
from linfit.errors import DataError
from linfit.extended import Extended
from linfit.model.assembly import Assembler, penalised
from linfit.model.planning import check_options_apply, make_plan
from linfit.notices import listing
from linfit.options import Options
from linfit.reading.rows import Rows, Selection
from linfit.solver.descent import Settings, descend
from linfit.solver.factor import Factor, factorise
from linfit.solver.problem import Problem, Solution


class Study:
    """Reads the data once on creation, and again only when an option or accuracy calls for it."""

    def __init__(self, runner: Runner, options: Options, seconds_reading: float) -> None:
        self.runner, self.options, self.table = runner, options, runner.table
        self.seconds_reading = seconds_reading
        self.choice = choose(self.table, options)
        self.design = self.choice.design
        with self._reading():
            opening = runner.call(partial(look_at_opening, self.choice, options))
        dense = len(self.design.dense) + self.design.has_intercept
        check_options_apply(dense + opening.levels, options)
        self.plan = make_plan(runner, dense, dense + opening.levels, options)
        self.table.allow_rereading(options.robust or options.missing == "mean" or bool(options.cv))
        self._shifts = shiftable(self.design, linear_only=self.plan.hold_rows)
        self.design = centred(self.design, self._shifts, opening.centres(self._curved()))
        if options.missing == "mean":
            self.design = replace(self.design, fills=self._means())
        self._summarise()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds_reading += time.perf_counter() - start

    def _run(self, work: Pass[Result], numbered: bool = False) -> Result:
        if numbered or self.choice.row_feature:
            work = replace(work, count=self._observer().usable)
        with self._reading():
            return self.runner.run(work)

    def _observer(self) -> Observer:
        return Observer(self.choice, self.design, self.options)

    def _curved(self) -> set[Expression]:
        """The sources of shifted powers and products, which need a centre wherever they lie."""
        terms = (
            t for t, shifts in zip(self.design.terms, self._shifts) if shifts and not is_linear(t)
        )
        return {variable.source for term in terms for variable in numeric_part(term)}

    def _means(self) -> dict[str, float]:
        observer = self._observer()
        totals = self._run(
            Pass(self.choice.selection, partial(_column_totals, observer), _add_totals)
        )
        counts, sums, low, high = totals
        if counts.any() and not counts.all():
            name = observer.columns[counts.argmin()]
            raise DataError(f"Column {name} has no values to take a mean of. Use --drop.")
        means = np.minimum(np.maximum(sums / counts.clip(1), low), high)  # a constant stays exact
        fillable = set(self.design.number_features) - set(self.design.response_columns)
        return {
            name: mean for name, mean in zip(observer.columns, means.tolist()) if name in fillable
        }

    def _summarise(self) -> None:
        options, observer = self.options, self._observer()
        job = Digester(observer, options.folds, self.plan.exact, self.plan.hold_rows, options.plot)
        work = Pass(self.choice.selection, job, merge_digests, size=backlog_size)
        self.digest = self._run(work, numbered=options.folds > 1 or options.plot)
        self.number_columns, self.gap_columns = observer.columns, observer.screen.columns
        folds = self.digest.folds
        self.summary = merge(folds) if len(folds) > 1 else folds[0]
        self._check_rows()
        labels = [levels.labels for levels in self.summary.levels]
        self.coding, self._places = code(self.design, labels, keep_all=bool(options.ridge))
        self.assembler = Assembler(self.coding)

    def _check_rows(self) -> None:
        tally = self.digest.tally
        if not tally.used:
            worst = [self.gap_columns[j] for j in np.argsort(-tally.gaps)[:4] if tally.gaps[j]]
            raise DataError(
                f"No rows of {self.table.name} are left to fit: "
                + (f"each lacks a value, most often in {listing(worst)}. " if worst else "")
                + ("Use --drop, or --missing mean." if worst else "every weight is 0.")
            )
        size = np.maximum(np.abs(tally.low), np.abs(tally.high))
        curved = (v for term in self.design.terms for v in term if v.power > 1)
        powers = {v.source: v.power for v in sorted(curved, key=lambda v: v.power)}
        least = [1e-140 ** (1 / powers.get(name, 1)) for name in self.number_columns]
        if (tiny := (size > 0) & (size < least)).any():
            name = self.number_columns[tiny.argmax()]
            raise DataError(f"The values of {name} are too small to square. Use other units.")

    def problem(self, full: bool, ridge: float) -> Problem:
        problem = self.assembler.problem(self.summary, full, self._places)
        return penalised(problem, self.coding, ridge, self.options.standardize)

    def factorised(self, ridge: float) -> tuple[Problem, Factor]:
        """The full problem and its factor. Ill-conditioning may call for `sharpen` on the way."""
        problem = self.problem(True, ridge)
        can_sharpen = not self.plan.exact and self.table.can_reread()
        factor = factorise(problem, stop_at_suspect=can_sharpen)
        if factor.had_suspects and self.sharpen(problem):
            del problem, factor  # they may be large
            problem = self.problem(True, ridge)
            factor = factorise(problem)
        return problem, factor

    def descended(self, ridge: float, settings: Settings) -> tuple[Problem, Solution]:
        """Descent with no shared factorisation, which likewise may call for `sharpen`."""
        problem = self.problem(False, ridge)
        solution = descend(problem, None, settings)
        if solution.wants_precision and not self.plan.hold_rows and self.sharpen(problem):
            problem = self.problem(False, ridge)
            solution = descend(problem, None, settings)
        return problem, solution

    def sharpen(self, problem: Problem) -> bool:
        """Summarise the data afresh, more precisely, if that is possible."""
        centres = self._better_centres(problem)
        if not self.table.can_reread() or (self.plan.exact and not centres):
            return False
        self.design = centred(self.design, self._shifts, centres)
        self.plan = replace(self.plan, exact=True)
        self._summarise()
        return True

    def _better_centres(self, problem: Problem) -> dict[Expression, float]:
        """For powers of a column whose opening rows, as in a sorted file, were not typical."""
        curved, deviations, centres = self._curved(), problem.deviations, {}
        for term, place in zip(self.design.terms, self.coding.bounds):
            is_curved = is_linear(term) and term[0].source in curved
            if is_curved and 4 * abs(problem.means[place]) > deviations[place] > 0:
                mean = problem.means[place] + term[0].centre
                centres[term[0].source] = float(round_centres(mean, deviations[place]))
        return centres

    def revisit(
        self,
        job: Callable[[Observed, Placed], Result],
        merge: Callable[[Sequence[Result]], Result],
        *,
        labels: Sequence[str] = (),
        numbered: bool = False,
    ) -> Result:
        """Another pass, in which the job can multiply the rows by coefficients."""
        first = self.choice.selection
        selection = Selection(first.numbers, list(dict.fromkeys([*first.labels, *labels])))
        placed_job = partial(_with_places, self._observer(), self.coding, job)
        return self._run(Pass(selection, placed_job, merge, size=backlog_size), numbered)

    def squared_error(self, problem: Problem, coefficients: Extended) -> float:
        """Σw·e²: from the summary, unless the fit is so close that its digits cancel there."""
        total = problem.squared_error(coefficients)
        least = 1e-12 if problem.is_exact else 1e-6
        cancelled = np.square(np.append(coefficients.high, 1)) @ problem.gram.diagonal
        if total >= least * cancelled or not self.table.can_reread():
            return total
        return float(self.revisit(partial(_squared_errors, coefficients.high), add_arrays))


def residuals(placed: Placed, coefficients: Floats) -> Floats:
    return np.asarray(placed.matrix.dense[-1] - placed.fitted(coefficients))


def _squared_errors(coefficients: Floats, seen: Observed, placed: Placed) -> Floats:
    return np.asarray((seen.matrix.weight * residuals(placed, coefficients) ** 2).sum())


def _with_places(
    observer: Observer,
    coding: Coding,
    job: Callable[[Observed, Placed], Result],
    rows: Rows,
    claim: Claim,
) -> Result:
    seen = observer.observe(rows, claim)
    return job(seen, coding.place(seen.matrix))


def _column_totals(observer: Observer, rows: Rows, claim: Claim) -> Floats:
    """Each numeric column's count, sum, least and greatest value, over the usable rows."""
    rows, tally, _ = observer.usable(rows, claim)
    present = ~np.isnan(rows.values)
    return np.array(
        [present.sum(axis=1), rows.values.sum(axis=1, where=present), tally.low, tally.high]
    )


def _add_totals(parts: Sequence[Floats]) -> Floats:
    counts, sums, low, high = np.swapaxes(parts, 0, 1)
    return np.array([counts.sum(axis=0), sums.sum(axis=0), low.min(axis=0), high.max(axis=0)])
