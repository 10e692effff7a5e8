"""Times both methods on generated data of growing width."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from linfit.comparing.methods import digits_of_agreement
from linfit.fitting.plan import Plan
from linfit.linalg.basis import Basis
from linfit.linalg.double_double import DoubleDouble
from linfit.linalg.gram import FullGram, PiecewiseGram
from linfit.notices import listing
from linfit.solver.conjugate_gradient import ConjugateGradient
from linfit.solver.normal_equation import NormalEquation
from linfit.solver.problem import Problem
from linfit.system import memory, progress
from linfit.system.parallel import one_blas_thread

ROWS = 10_000
WIDTHS = (10, 30, 100, 300, 1000, 2000)
_ROUNDS = 3
_NOISE = 1.15  # timings that are nearer than this can change places from one run to the next


@dataclass(frozen=True)
class Timing:
    rows: int
    features: int
    normal_seconds: float
    gd_seconds: float
    digits: float
    iterations: int
    is_clear: bool = True  # whether one method was plainly the quicker, in every round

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
    """Times every width once per round, so that a busy spell on the machine slows them alike."""
    widths = [n for n in WIDTHS if 16 * n * (ROWS + 4 * n) < memory.available() or n == WIDTHS[0]]
    tries: dict[int, list[Timing]] = {width: [] for width in widths}
    with one_blas_thread():
        for done, (_, width) in enumerate(product(range(_ROUNDS), widths)):
            progress.tell(f"Timing {width:,} features", done / (_ROUNDS * len(widths)))
            tries[width].append(_time(width))
    timings = [_best(own) for own in tries.values()]
    return Sweep(timings, _verdict(timings))


def _best(tries: list[Timing]) -> Timing:
    normal, descent = np.array([(one.normal_seconds, one.gd_seconds) for one in tries]).T
    lead = normal.min() / descent.min()
    is_clear = max(lead, 1 / lead) > _NOISE and len(set(normal < descent)) == 1
    return replace(
        tries[0],
        normal_seconds=float(normal.min()),
        gd_seconds=float(descent.min()),
        is_clear=bool(is_clear),
    )


@contextmanager
def _timed(seconds: list[float]) -> Iterator[None]:
    """Appends the processor time of this thread, which other programs do not add to."""
    start, wall = time.thread_time(), time.perf_counter()
    yield
    seconds.append(time.thread_time() - start or time.perf_counter() - wall)  # it may tick slowly


def _time(width: int) -> Timing:
    """Times both methods on the same generated rows. Neither reuses the other's work."""
    random = np.random.default_rng(width)
    columns = random.random((width + 2, ROWS))
    columns -= 0.5
    columns[0] = 1
    columns[-1] += random.normal(size=width + 1) @ columns[:-1]
    order, seconds = np.arange(width + 2), list[float]()
    with _timed(seconds):
        full = FullGram(DoubleDouble.of(columns @ columns.T), exact=False)
        problem = Problem(full, columns.sum(axis=1), ROWS, ROWS, True, Basis.identity(), 0.0, order)
        exact = NormalEquation().solve(problem)
    with _timed(seconds):
        rows = PiecewiseGram(np.vecdot(columns, columns), order, None, [columns], [], [], None)
        descent = ConjugateGradient(tolerance=1e-8).solve(replace(problem, gram=rows))
    digits = digits_of_agreement(problem, exact, descent)
    return Timing(ROWS, width, seconds[0], seconds[1], digits, descent.iterations or 0)


def _verdict(timings: list[Timing]) -> str:
    clear = [timing for timing in timings if timing.is_clear]
    before = max((t.features for t in clear if t.normal_seconds < t.gd_seconds), default=0)
    after = min((t.features for t in clear if t.features > before), default=0)
    if before and after:
        found = f"descent overtakes the normal equation between {before:,} and {after:,} features."
    elif before:
        found = f"the normal equation is the quicker up to {before:,} features at least."
    elif after:
        found = f"descent is the quicker from {after:,} features on."
    else:
        found = "neither method is clearly the quicker."
    if hidden := [f"{t.features:,}" for t in timings if before < t.features < (after or np.inf)]:
        found += f" At {listing(hidden)} features, noise hides which is ahead."
    return (
        f"On one core of this machine, with {ROWS:,} rows, {found}\n"
        "The normal equation costs O(mn² + n³), and k steps of descent cost O(kmn).\n"
        f"--method auto still keeps the normal equation up to {Plan.NORMAL_COLUMNS:,} terms: it "
        "gives standard errors, names redundant terms and holds no rows in memory, and correlated "
        "features would take descent many more steps than these."
    )
