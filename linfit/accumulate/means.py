"""The means that --missing mean fills in."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from linfit.accumulate.column_stats import ColumnStats
from linfit.accumulate.passes import Pass, Runner
from linfit.arrays import Floats
from linfit.data.rows import Rows
from linfit.design.encoding import BlockEncoder, Numbering
from linfit.design.spec import ModelSpec
from linfit.errors import DataError


def feature_means(runner: Runner, spec: ModelSpec) -> dict[str, float]:
    encoder, design = BlockEncoder(spec), spec.design
    count = encoder.usable if spec.row_feature else None
    counts, sums, low, high = runner.run(
        Pass(spec.unwatched, partial(_totals, encoder), _merge, count)
    )
    if counts.any() and not counts.all():
        name = spec.number_columns[counts.argmin()]
        raise DataError(f"Column {name} has no values to take a mean of. Use --drop.")
    means = np.minimum(np.maximum(sums / counts.clip(1), low), high)  # a constant stays exact
    fillable = set(design.number_features) - set(design.response_columns)
    return {n: mean for n, mean in zip(spec.number_columns, means.tolist()) if n in fillable}


def _totals(encoder: BlockEncoder, rows: Rows, numbering: Numbering) -> Floats:
    """Each numeric column's count, sum, least and greatest value, over the usable rows."""
    rows, gaps, _ = encoder.usable(rows, numbering)
    present, stats = ~np.isnan(rows.values), ColumnStats.of(rows, gaps)
    sums = rows.values.sum(axis=1, where=present)
    return np.array([present.sum(axis=1), sums, stats.low, stats.high])


def _merge(parts: Sequence[Floats]) -> Floats:
    counts, sums, low, high = np.swapaxes(parts, 0, 1)
    return np.array([counts.sum(axis=0), sums.sum(axis=0), low.min(axis=0), high.max(axis=0)])
