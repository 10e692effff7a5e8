"""Times both methods on generated data of growing width."""

import time
from dataclasses import dataclass, replace

import numpy as np

from linfit.fitting.comparison import digits_of_agreement
from linfit.linalg.double_double import DoubleDouble
from linfit.linalg.gram import FullGram, PiecewiseGram
from linfit.solver.basis import Basis
from linfit.solver.conjugate_gradient import ConjugateGradient
from linfit.solver.normal_equation import NormalEquation
from linfit.solver.problem import Problem
from linfit.system import memory, progress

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
    order = np.arange(width + 2)

    start = time.perf_counter()
    full = FullGram(DoubleDouble.of(columns @ columns.T), exact=False)
    problem = Problem(full, columns.sum(axis=1), ROWS, ROWS, True, Basis.identity(), 0.0, order)
    exact = NormalEquation().solve(problem)
    middle = time.perf_counter()
    rows = PiecewiseGram(np.vecdot(columns, columns), order, None, [columns], [], [], None)
    descent = ConjugateGradient(tolerance=1e-8).solve(replace(problem, gram=rows))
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
