"""The means that --missing mean fills in.

They are known only once every row is read. So the pass fills in the opening's means, and carries a
column of ones at each feature's gaps. Adding a multiple of that column then puts the true mean in
place, in the sums themselves. Only a feature that is also in a curve or a product needs more.
"""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np

from linfit.accumulate.column_stats import ColumnStats
from linfit.accumulate.passes import Pass, Runner
from linfit.accumulate.stats import SufficientStats
from linfit.accumulate.transform import combined
from linfit.arrays import Floats, Mask
from linfit.data.rows import Rows
from linfit.design.centring import is_linear
from linfit.design.encoding import BlockEncoder, Numbering
from linfit.design.spec import ModelSpec
from linfit.design.terms import Variable, columns_of
from linfit.errors import DataError


def filled_with(spec: ModelSpec, means: Floats) -> ModelSpec:
    design = spec.design
    fillable = spec.fillable
    fills = {n: mean for n, mean in zip(spec.number_columns, means.tolist()) if n in fillable}
    return replace(spec, design=replace(design, fills=fills))


def to_flag(spec: ModelSpec, has_gaps: Mask) -> list[int] | None:
    """The features with gaps, or None if any is more than one plain column of X."""
    terms = spec.design.terms
    curved = columns_of(v for t in terms for v in t if not is_linear(t) or v.source != v.name)
    flagged = [
        j for j, n in enumerate(spec.number_columns) if has_gaps[j] and n in spec.design.fills
    ]
    return None if set(curved) & {spec.number_columns[j] for j in flagged} else flagged


def with_true_means(stats: SufficientStats) -> tuple[ModelSpec, SufficientStats | None]:
    """Puts the true means into the spec and the sums.

    The sums are None if a feature that was not flagged had gaps.
    """
    spec, flagged = stats.spec, stats.how.flagged
    columns, names = stats.columns, spec.number_columns
    guesses = np.array([spec.design.fills.get(name, 0.0) for name in names])
    gaps = columns.gaps[: len(names)] * np.isin(names, list(spec.design.fills))
    means = (columns.sums - gaps * guesses) / (columns.used - gaps).clip(1)
    means = np.minimum(np.maximum(means, columns.low), columns.high)  # a constant stays exact
    spec = filled_with(spec, means)
    if np.delete(gaps, list(flagged)).any():
        return spec, None
    size = len(spec.design.dense) + 2  # the flags follow the ones, the terms and the target
    moved = [{place: Fraction(1)} for place in range(size)]
    for flag, j in enumerate(flagged, size):
        moved[1 + spec.design.dense.index((Variable(names[j]),))][flag] = Fraction(
            means[j] - guesses[j]
        )
    folds = tuple(combined(fold, moved) for fold in stats.folds)
    return spec, replace(stats, spec=spec, how=replace(stats.how, flagged=()), folds=folds)


def feature_means(runner: Runner, spec: ModelSpec) -> Floats:
    """Reads the rows once just to find each numeric column's mean."""
    encoder = BlockEncoder(spec)
    count = encoder.usable if spec.needs_numbers else None
    counts, sums, low, high = runner.run(
        Pass(spec.unwatched, partial(_totals, encoder), _merge, count)
    )
    if counts.any() and not counts.all():
        name = spec.number_columns[counts.argmin()]
        raise DataError(f"Column {name} has no values to take a mean of. Use --drop.")
    return np.asarray(np.minimum(np.maximum(sums / counts.clip(1), low), high))


def _totals(encoder: BlockEncoder, rows: Rows, numbering: Numbering) -> Floats:
    """Each numeric column's count, sum, least and greatest value, over the usable rows."""
    rows, gaps, _ = encoder.usable(rows, numbering)
    present, stats = ~np.isnan(rows.values), ColumnStats.of(rows, gaps)
    sums = rows.values.sum(axis=1, where=present)
    return np.array([present.sum(axis=1), sums, stats.low, stats.high])


def _merge(parts: Sequence[Floats]) -> Floats:
    counts, sums, low, high = np.swapaxes(parts, 0, 1)
    return np.array([counts.sum(axis=0), sums.sum(axis=0), low.min(axis=0), high.max(axis=0)])
