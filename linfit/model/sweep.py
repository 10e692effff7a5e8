"""Times both methods on generated data of growing width."""

import time
from dataclasses import dataclass, replace

import numpy as np

from linfit import memory, progress
from linfit.design.coding import Coding
from linfit.design.matrix import Matrix
from linfit.design.summary import summarise
from linfit.design.terms import Design, Variable
from linfit.model.assembly import Assembler
from linfit.model.comparison import digits_of_agreement
from linfit.solver import normal
from linfit.solver.descent import Settings, descend
from linfit.solver.factor import factorise

ROWS = 10_000
WIDTHS = (10, 30, 100, 300, 600, 1000, 1500, 2000, 3000, 4000)
_SECONDS, _QUICK_WIDTH = 7, 300


@dataclass(frozen=True)
class Timing:
    rows: int
    features: int
    normal_seconds: float
    gd_seconds: float
    digits: float
    iterations: int

    @property
    def normal_operations(self) -> float:
        return self.rows * self.features**2 + self.features**3 / 3

    @property
    def gd_operations(self) -> float:
        return 4.0 * self.iterations * self.rows * self.features


@dataclass(frozen=True)
class Sweep:
    sweep: list[Timing]
    verdict: str


def sweep() -> Sweep:
    started = time.perf_counter()
    timings: list[Timing] = []
    for width in WIDTHS:
        spent = time.perf_counter() - started
        if width > _QUICK_WIDTH:
            last = timings[-1]
            expected = (last.normal_seconds + last.gd_seconds) * (width / last.features) ** 2.5
            if spent + expected > _SECONDS or 16 * width * (ROWS + 4 * width) > memory.available():
                break
        progress.tell(f"Timing {width:,} features", spent / _SECONDS)
        # A short run is at the mercy of a cold start or one stall, so take the best of three.
        tries = [_time(width) for _ in range(3 if width <= _QUICK_WIDTH and spent < 2 else 1)]
        normal_seconds = min(timing.normal_seconds for timing in tries)
        gd_seconds = min(timing.gd_seconds for timing in tries)
        timings.append(replace(tries[0], normal_seconds=normal_seconds, gd_seconds=gd_seconds))
    return Sweep(timings, _verdict(timings))


def _time(width: int) -> Timing:
    """Each method starts from the same rows in memory, and does all of its own work."""
    random = np.random.default_rng(width)
    columns = random.random((width + 2, ROWS))
    columns -= 0.5
    columns[0] = 1
    columns[-1] += random.normal(size=width + 1) @ columns[:-1]
    terms = ((), *((Variable(f"x{j}"),) for j in range(width)))
    assembler = Assembler(Coding(Design(Variable("y"), terms), [], []))
    summary = summarise(Matrix(columns, []), exact=False, hold_rows=True)

    start = time.perf_counter()
    problem = assembler.problem(summary, full=True)
    exact = normal.solve(problem, factorise(problem))
    middle = time.perf_counter()
    descent = descend(assembler.problem(summary, full=False), None, Settings(tolerance=1e-8))
    seconds = middle - start, time.perf_counter() - middle
    digits = digits_of_agreement(problem, exact, descent)
    return Timing(ROWS, width, *seconds, digits, descent.iterations or 0)


def _verdict(timings: list[Timing]) -> str:
    behind = [index for index, t in enumerate(timings) if t.gd_seconds >= t.normal_seconds]
    theory = "The normal equation costs O(mn² + n³), and k steps of descent cost O(kmn)."
    if behind and behind[-1] == len(timings) - 1:
        found = (
            f"descent had not overtaken the normal equation by {timings[-1].features:,} features"
        )
    elif behind:
        before, after = timings[behind[-1]].features, timings[behind[-1] + 1].features
        found = f"descent overtakes the normal equation between {before:,} and {after:,} features"
    else:
        found = "descent was the quicker at every width tried"
    return f"On this machine, with {ROWS:,} rows, {found}. {theory}"
