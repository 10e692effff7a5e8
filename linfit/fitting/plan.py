"""Every size threshold with its reason, and the only place that picks a solver."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from linfit.accumulate.stats import Accumulation
from linfit.arrays import Floats
from linfit.design.layout import ColumnLayout
from linfit.errors import DataError, UsageError
from linfit.notices import count, listing
from linfit.options import FitOptions, SolverOptions, require
from linfit.solver.conjugate_gradient import ConjugateGradient
from linfit.solver.descent import DEFAULT_ITERATIONS
from linfit.solver.gradient_descent import GradientDescent
from linfit.solver.normal_equation import NormalEquation
from linfit.solver.problem import Solver
from linfit.system import memory
from linfit.system.parallel import cores

Method = Literal["normal", "gd"]


@dataclass(frozen=True)
class Route:
    """A solver, and the form of XᵀX that it takes."""

    solver: Solver
    full: bool  # n × n, or else in pieces
    method: Method = "normal"
    reason: str | None = None  # if the choice of method was ours


@dataclass(frozen=True)
class Plan:
    options: FitOptions

    # Up to here, extended precision costs less than parsing. Beyond, it is spent only when needed.
    EXACT_COLUMNS = 128
    # Up to here an n × n matrix is next to free: descent factorises it too, and models keep one.
    SMALL_COLUMNS = 500
    # Beyond this, n³ outweighs descent's steps even on a problem that suits them badly.
    NORMAL_COLUMNS = 3000
    # Folds are only compared and scored, for which a few digits do.
    FOLD_ITERATIONS, FOLD_TOLERANCE = 2000, 1e-5

    def method(self, columns: int) -> tuple[Method, str | None]:
        """The method, and the reason if the choice was ours."""
        given = self.options.solver
        if given.method == "gd" or given.is_textbook:
            return "gd", None
        shortfall = normal_shortfall(columns)
        if given.method == "normal":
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
        self.check(len(layout))
        method, reason = self.method(len(layout))
        if method == "normal":
            return Route(NormalEquation(), True, method, reason)
        return self.descent(layout, self.options.solver, reason)

    def normal(self, layout: ColumnLayout) -> Route | str:
        """The normal equation's route, or why there is none."""
        return normal_shortfall(len(layout)) or Route(NormalEquation(), True)

    def descent(
        self, layout: ColumnLayout, given: SolverOptions, reason: str | None = None
    ) -> Route:
        is_small = len(layout) <= self.SMALL_COLUMNS
        settings: dict[str, Any] = {
            "start": _start(given, layout),
            "iterations": DEFAULT_ITERATIONS if given.iterations is None else given.iterations,
            "tolerance": given.tol,
            "measured": is_small,
            "preconditioned_columns": self.SMALL_COLUMNS,
        }
        solver: Solver = ConjugateGradient(**settings)
        if given.is_textbook:
            solver = GradientDescent(**settings, alpha=given.alpha, standardise=not given.no_scale)
        return Route(solver, is_small, "gd", reason)

    def fold_route(self, layout: ColumnLayout) -> Route:
        if len(layout) <= self.NORMAL_COLUMNS and not normal_shortfall(len(layout), copies=24):
            return Route(NormalEquation(), True)
        rough = SolverOptions(iterations=self.FOLD_ITERATIONS, tol=self.FOLD_TOLERANCE)
        return self.descent(layout, rough)

    def check(self, columns: int) -> None:
        """Refuse what cannot be done with this many columns, or with more."""
        if self.method(columns)[0] == "normal" or columns <= self.SMALL_COLUMNS:
            return
        options = self.options
        require(
            not options.is_robust,
            f"Descent on more than {self.SMALL_COLUMNS} terms has no standard errors, and there "
            f"are at least {columns:,}. Leave out --se and --cluster, or try --method normal.",
        )
        require(
            options.folds == 1 or options.penalty.is_penalised or columns <= self.NORMAL_COLUMNS,
            f"With {columns:,} terms or more, --cv cannot tell which held-out rows the other folds "
            "determine. Add --ridge, under which every row can be scored.",
        )

    def accumulation(
        self, dense: int, levels: int, size: int | None, is_local: bool
    ) -> Accumulation:
        """For so many dense columns, at least so many levels, and input of about `size` bytes."""
        folds = self.options.folds
        self.check(dense + levels)
        if self.options.inference.cv and size is not None and folds > size / 2:
            raise DataError(f"{folds:,} folds need as many rows. Use a smaller --cv.")
        hold_rows = dense > self.SMALL_COLUMNS and self.method(dense)[0] == "gd"
        # Every fold of every block in flight has products of its own.
        shortfall = normal_shortfall(dense, copies=folds * (cores() + 5))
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
        exact = dense <= self.EXACT_COLUMNS and dense + levels <= self.NORMAL_COLUMNS
        return Accumulation(exact, hold_rows, folds, self.options.plot)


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
