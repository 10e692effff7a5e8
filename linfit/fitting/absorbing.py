"""What absorbed categories change in a fit's counts and figures."""

import numpy as np

from linfit.accumulate.residuals import TrainingRows
from linfit.accumulate.scores import row_counts
from linfit.accumulate.stats import SufficientStats
from linfit.design.terms import term_name
from linfit.fitting.solving import Solved
from linfit.inference.fixed_effects import Census
from linfit.linalg.gram import FullGram
from linfit.solver.elimination import LevelFactor
from linfit.solver.normal_equation import NormalEquation


def absorbed_levels(stats: SufficientStats) -> dict[str, int]:
    names, levels = stats.spec.absorbed, stats.total.levels
    return {name: len(own.labels) for name, own in zip(names, levels[len(levels) - len(names) :])}


def take_census(stats: SufficientStats, rows: TrainingRows | None) -> Census | None:
    """Counts rows by absorbed level and cluster.

    Unweighted sums are those counts. Otherwise it reads the rows, or gives None without them.
    """
    spec, products = stats.spec, stats.total
    names = [term_name(term) for term in spec.design.categorical]
    if spec.design.weights is not None or not set(spec.clusters) <= set(spec.absorbed):
        if rows is None:
            return None
        names = list(dict.fromkeys([*spec.absorbed, *spec.clusters]))
        products = row_counts(rows, names[len(spec.absorbed) :])
    at = {names.index(name): None for name in (*spec.absorbed, *spec.clusters)}
    number = {category: index for index, category in enumerate(at)}
    pairs = {
        (number[a], number[b]): (cross.first, cross.second, cross.sums[0, 0])
        for (a, b), cross in products.crosses.items()
        if a in at and b in at
    }
    counts = [products.levels[category].squares[0, 0] for category in at]
    clusters = [number[names.index(name)] for name in spec.clusters]
    return Census(counts, pairs, range(len(spec.absorbed)), clusters)


def within_r2(solved: Solved, squared_error: float) -> float | None:
    """R² of what the absorbed categories leave."""
    if not isinstance(factor := solved.solution.factor, LevelFactor):
        return None
    reduced, listed = factor.reduced, solved.regression.layout.listed
    assert isinstance(reduced.gram, FullGram)
    effects = np.flatnonzero((factor.rest < listed.start) | (factor.rest >= listed.stop))
    alone = reduced.among(effects, reduced.gram.among(effects))
    total = alone.squared_error(NormalEquation().solve(alone).phi)
    is_real = total > solved.problem.gram.noise * solved.problem.gram.diagonal[-1]
    least = -np.inf if solved.stages else 0.0  # least squares falls below 0 only by rounding
    return max(1 - squared_error / total, least) if is_real else None
