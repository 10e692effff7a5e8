"""Every size threshold with its reason, and the only place that picks a solver."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from linfit.accumulate.passes import Runner
from linfit.accumulate.sampling import Dealing
from linfit.accumulate.stats import Accumulation
from linfit.arrays import Floats
from linfit.data.columns import Schema
from linfit.design.centring import Shifts
from linfit.design.layout import ColumnLayout
from linfit.design.terms import Design, Term, categories, numeric_part
from linfit.errors import DataError, UsageError
from linfit.linalg.gram import LargeTerms
from linfit.notices import count, listing
from linfit.options import FitOptions, InferenceOptions, SolverOptions, require
from linfit.solver.descent import DEFAULT_ITERATIONS
from linfit.solver.elimination import Elimination
from linfit.solver.normal_equation import NormalEquation
from linfit.solver.problem import Solver
from linfit.system import memory
from linfit.system.parallel import cores
lazy from linfit.solver.conjugate_gradient import ConjugateGradient
lazy from linfit.solver.gradient_descent import GradientDescent
lazy from linfit.solver.lasso import Lasso
lazy from linfit.solver.mini_batch import MiniBatch

_LISTED_LEVELS = 100  # a category with no more levels is never eliminated, and keeps its errors
type Method = Literal["normal", "gd", "lasso"]


@dataclass(frozen=True)
class Route:
    """A solver, and the form of XᵀX that it takes."""

    solver: Solver
    full: bool  # n × n, or else in pieces
    method: Method = "normal"
    reason: str | None = None  # if the choice of method was ours
    screens: Sequence[slice] = ()  # large categories, within which descent looks for constants
    batch_size: int | None = None  # if the solver needs the rows themselves


@dataclass(frozen=True)
class Plan:
    options: FitOptions
    open_validation: Callable[[Schema], Runner] | None = None  # for the table of --cv FILE

    # Up to here, extended precision costs less than parsing. Beyond, it is spent only when needed.
    EXACT_COLUMNS = 128
    # Up to here an n × n matrix is next to free: descent factorises it too, and models keep one.
    SMALL_COLUMNS = 500
    # Beyond this, n³ outweighs descent's steps even on a problem that suits them badly.
    NORMAL_COLUMNS = 3000
    # Eliminating levels takes a few arrays of (levels × other columns) cells.
    LIFT_CELLS = 30_000_000
    # Beyond this many folds, count the rows first: one fold for each row needs no folds at all.
    MANY_FOLDS = 20
    # So few groups take under a second one at a time, in extended precision.
    FEW_GROUPS = 100
    # Each group in a batch has this many columns squared, summed without BLAS.
    BATCHED_COLUMNS = 24
    # Up to so many cells, a second pass is hardly noticed, and is made whatever the extremes show.
    RECHECKED_CELLS = 2_000_000
    # The samples of a learning curve, as shares of the rows. They thin out where they may be empty.
    SHARES = (
        *(0.25**k for k in range(12, 3, -1)),
        *(0.5**k for k in (6, 5, 4, 3, 2)),
        0.35,
        0.5,
        0.7,
        1.0,
    )
    # Folds are only compared and scored, for which a few digits do.
    FOLD_ITERATIONS, FOLD_TOLERANCE = 2000, 1e-5

    def method(self, columns: int) -> tuple[Method, str | None]:
        """The method, and the reason if the choice was ours."""
        given, shortfall = self.options.solver, normal_shortfall(columns)
        if self.options.penalty.lasso:
            problem = (
                f"it takes up to {self.NORMAL_COLUMNS:,} terms, and there are {columns:,} or more"
            )
            require(
                columns <= self.NORMAL_COLUMNS and not shortfall,
                f"--lasso cannot run here: {shortfall or problem}. Use --ridge, or fewer features.",
            )
            return "lasso", None
        if given.method == "gd" or given.is_textbook:
            return "gd", None
        if given.method == "normal" or given.pinv or self.options.model.has_instruments:
            if shortfall:
                raise DataError(
                    f"The normal equation cannot run here: {shortfall}. "
                    "Use --method gd, which never forms the n × n matrix."
                )
            return "normal", None
        if given.steers_descent:
            return "gd", "its options were given"
        if shortfall:
            return "gd", f"the normal equation is out of reach: {shortfall}"
        if columns > self.NORMAL_COLUMNS:
            return "gd", f"it is the quicker at {count(columns, 'term')}"
        return "normal", f"it is exact, and quick at {count(columns, 'term')}"

    def route(self, layout: ColumnLayout) -> Route:
        given = self.options.solver
        if (
            given.method != "gd"
            and not given.steers_descent
            and (route := self._elimination_route(layout))
        ):
            return route
        self.check(len(layout))
        method, reason = self.method(len(layout))
        if method != "gd":
            return Route(
                Lasso() if method == "lasso" else NormalEquation(given.pinv), True, method, reason
            )
        return self.descent(layout, self.options.solver, reason)

    def normal(self, layout: ColumnLayout) -> Route | str:
        """The normal equation's route, or why there is none."""
        if len(layout) > self.NORMAL_COLUMNS and (route := self._elimination_route(layout)):
            return route
        return normal_shortfall(len(layout)) or Route(NormalEquation(), True)

    def _elimination_route(self, layout: ColumnLayout, for_folds: bool = False) -> Route | None:
        """The normal equation with large categories eliminated, if that is possible and pays."""
        design, size, options = layout.design, len(layout), self.options
        if options.penalty.lasso or not design.categorical:
            return None
        if size <= self.SMALL_COLUMNS and not design.absorbed:
            return None
        is_large, is_penalised = size > self.NORMAL_COLUMNS, options.penalty.is_penalised
        asked = options.inference
        is_tested = asked.test or asked.means or (asked.anova and options.is_robust)
        if (options.model.has_instruments or options.solver.pinv) and not design.absorbed:
            return None
        if is_tested and not (is_large or design.absorbed):
            return None  # such a test of a category needs the covariance of its levels
        runs = dict(zip(design.categorical, layout.level_runs))
        families: dict[frozenset[str], list[Term]] = {}
        for term in design.absorbed_terms or design.categorical:
            families.setdefault(frozenset(categories(term)), []).append(term)
        if not (
            is_large or for_folds or design.absorbed
        ):  # keep crossed levels, so that redundant ones go last
            families = {key: terms for key, terms in families.items() if len(key) == 1}

        def width(terms: Sequence[Term]) -> int:
            return sum(runs[term].stop - runs[term].start for term in terms)

        ranked = sorted(families.values(), key=width, reverse=True)
        if not ranked:
            return None
        family, others = ranked[0], list[Term]()
        wants_leverage = options.inference.se in ("hc2", "hc3") or options.inference.outliers
        for terms in ranked[1:]:
            rest = size - width([*family, *others])
            is_heavy = rest > self.SMALL_COLUMNS or size * rest > self.LIFT_CELLS
            if rest > self.NORMAL_COLUMNS or (is_heavy and is_large and not wants_leverage):
                others += terms if width(terms) > _LISTED_LEVELS or design.absorbed else []
        rest = size - width([*family, *others])
        if not design.absorbed:
            # A penalty on shifted slopes is not diagonal. And with a penalty descent is certified.
            is_shifted = any(v.centre for term in family for v in term)
            is_slow = others or rest > self.SMALL_COLUMNS
            if is_penalised and (is_shifted or (is_slow and (is_large or for_folds))):
                return None
            if rest > self.NORMAL_COLUMNS or (2 * rest > size and not is_large):
                return None
        if shortfall := normal_shortfall(int((size * rest) ** 0.5), copies=5):
            require(not design.absorbed, f"--absorb cannot run here: {shortfall}.")
            return None
        free = [
            t
            for t in (*family, *others)
            if not numeric_part(t) and (design.absorbed or not is_penalised)
        ]
        terms_ = LargeTerms(*([runs[t] for t in some] for some in (family, others, free)))
        reason = f"it is exact, and quick once {count(size - rest, 'level')} are eliminated"
        return Route(
            Elimination(terms_), False, reason=reason if options.solver.method == "auto" else None
        )

    def descent(
        self, layout: ColumnLayout, given: SolverOptions, reason: str | None = None
    ) -> Route:
        is_small = len(layout) <= self.SMALL_COLUMNS
        settings: dict[str, Any] = {
            "start": _start(given, layout),
            "iterations": DEFAULT_ITERATIONS if given.iterations is None else given.iterations,
            "stops_early": given.iterations is None,
            "tolerance": given.tol,
            "measured": is_small,
            "preconditioned_columns": self.SMALL_COLUMNS,
        }
        solver: Solver = ConjugateGradient(**settings)
        if given.is_textbook:
            solver = GradientDescent(**settings, alpha=given.alpha, standardise=not given.no_scale)
            if given.batch_size:
                require(
                    is_small,
                    f"--batch-size takes up to {self.SMALL_COLUMNS} terms, not {len(layout):,}.",
                )
                solver = MiniBatch(solver, given.batch_size)
        screens = [
            run
            for term, run in zip(layout.design.categorical, layout.level_runs)
            if not numeric_part(term) and run.stop - run.start > _LISTED_LEVELS
        ]
        is_screened = not is_small and not self.options.penalty.is_penalised
        return Route(
            solver, is_small, "gd", reason, screens if is_screened else (), given.batch_size
        )

    def fold_route(self, layout: ColumnLayout) -> Route:
        if self.options.penalty.lasso:
            return self.route(layout)
        if route := self._elimination_route(layout, for_folds=True):
            return route
        # With a penalty, every held-out row can be scored without knowing the rank.
        is_sparse = self.options.penalty.is_penalised and layout.design.categorical
        most = self.SMALL_COLUMNS if is_sparse else self.NORMAL_COLUMNS
        if len(layout) <= most and not normal_shortfall(len(layout), copies=24):
            return Route(NormalEquation(self.options.solver.pinv), True)
        rough = SolverOptions(iterations=self.FOLD_ITERATIONS, tol=self.FOLD_TOLERANCE)
        return replace(self.descent(layout, rough), screens=())

    def can_batch(self, design: Design) -> bool:
        """Whether groups can be solved together, with any levels as dense columns."""
        options, model = self.options, self.options.model
        plain = InferenceOptions(level=options.inference.level, se=options.inference.se)
        is_plain = options.inference == plain and plain.se != "hac" and options.folds == 1
        is_plain &= options.solver in (SolverOptions(), SolverOptions(method="normal"))
        is_plain &= not (model.has_instruments or model.time or model.missing == "mean")
        is_plain &= not (options.penalty.lasso or options.penalty.reports_scaled)
        is_plain &= len(",".join(model.cluster).split(",")) == 1
        if design.categorical:
            is_plain &= design.has_intercept and not (
                design.absorbed or model.baseline or model.cluster
            )
            is_plain &= all(len(term) == 1 for term in design.categorical)
        return (
            is_plain
            and bool(design.dense or design.categorical)
            and len(design.dense) <= self.BATCHED_COLUMNS
        )

    def folds(self, rows: int) -> int:
        """How many folds to deal so many rows to."""
        if self.options.folds > rows and (self.options.inference.cv or rows < 2):
            fix = "Use a smaller --cv" if self.options.inference.cv else "Give a number for auto"
            raise DataError(f"{self.options.folds} folds need as many rows, not {rows:,}. {fix}.")
        return self.options.folds

    def check(self, columns: int) -> None:
        """Refuse what cannot be done with this many columns, or with more."""
        if self.method(columns)[0] != "gd" or columns <= self.SMALL_COLUMNS:
            return
        options = self.options
        require(
            not options.needs_errors,
            f"Descent on more than {self.SMALL_COLUMNS} terms has no standard errors, and there "
            f"are at least {columns:,}. --se, --cluster, --anova, --test, --means and "
            "--outliers need them. Try --method normal.",
        )
        require(
            options.folds == 1 or options.penalty.is_penalised or columns <= self.NORMAL_COLUMNS,
            f"With {columns:,} terms or more, --cv cannot tell which held-out rows the other folds "
            "determine. Add --ridge, under which every row can be scored.",
        )

    def accumulation(
        self, dense: int, levels: int, size: int | None, is_local: bool
    ) -> Accumulation:
        """Chooses how to sum so many dense columns and at least so many levels, from about `size`
        bytes.
        """
        folds, given, is_kept = (
            self.options.stored_folds,
            self.options.solver,
            self.options.keep_sums,
        )
        self.check(dense + levels * (given.method == "gd" or given.steers_descent))
        if self.options.inference.cv and size is not None and folds > size / 2:
            raise DataError(f"{folds:,} folds need as many rows. Use a smaller --cv.")
        folds = 1 if folds > self.MANY_FOLDS else folds
        hold_rows = dense > self.SMALL_COLUMNS and self.method(dense)[0] == "gd" and not is_kept
        # Each cell takes a byte or more, so the smallest samples may be sure to be empty.
        most_rows = (size or 1 << 40) / (dense + 1)
        shares = [share for share in self.SHARES if share * most_rows >= 1 or share > 0.1]
        shares = shares if self.options.inference.learning_curve else [1.0]
        # Every fold of every block in flight has products of its own.
        shortfall = normal_shortfall(dense, copies=folds * len(shares) * (cores() + 5))
        if hold_rows and not shortfall and dense <= self.NORMAL_COLUMNS:
            hold_rows = is_local and 8 * (size or 0) < memory.available()  # rows are the quicker
        if hold_rows and not is_local:
            raise UsageError(
                f"Descent on {dense:,} numeric terms keeps the rows in one machine's memory, so it "
                "cannot run on a cluster. Leave out --scheduler, or use --method normal."
            )
        if shortfall and not hold_rows:
            raise DataError(
                f"XᵀX cannot be formed here: {shortfall}. Use --method gd, or fewer folds."
            )
        # Sums that are kept cannot be made again, so they are exact wherever that is affordable.
        exact = (is_kept or dense <= self.EXACT_COLUMNS) and dense + levels <= self.NORMAL_COLUMNS
        dealing = Dealing(folds, by_value=self.options.deals_by_value, shares=shares)
        return Accumulation(exact, hold_rows, self.shifts(hold_rows), dealing=dealing)

    def shifts(self, hold_rows: bool) -> Shifts:
        """Kept sums move only dense terms. Once powers shift, the lasso's Σ|θ| is no sum over φ,
        and an instrumented column may mix into the others.
        """
        if hold_rows or self.options.penalty.lasso or self.options.model.has_instruments:
            return "linear"
        return "dense" if self.options.keep_sums else "all"


def normal_shortfall(columns: int, copies: int = 8) -> str | None:
    """Why the normal equation's n × n arrays would not fit in memory, if they would not."""
    needed = 8 * columns**2 * copies
    if needed < 1 << 26 or needed < (free := memory.available()):
        return None
    return (
        f"{count(columns, 'term')} need about {memory.describe(needed)} of memory, "
        f"and {memory.describe(free)} is available"
    )


def _start(given: SolverOptions, layout: ColumnLayout) -> Floats | None:
    if (values := given.init) is None:
        return None
    names = listing(layout.names)
    if isinstance(values, Mapping):
        require(set(values) == set(layout.names), f"--init must name each term: {names}.")
        values = [values[name] for name in layout.names]
    require(
        len(values) == len(layout),
        f"--init has {count(len(values), 'value')}, but the model has "
        f"{count(len(layout), 'term')}: {names}.",
    )
    return np.array(values, float)
