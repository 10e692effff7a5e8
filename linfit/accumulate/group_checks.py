"""A second pass over groups that were solved together: for swaying rows, and recurring extremes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from linfit.accumulate.column_stats import Extremes, could_be_code
from linfit.accumulate.passes import Pass, Runner
from linfit.accumulate.residuals import FULL_LEVERAGE
from linfit.arrays import Floats, Ints
from linfit.data.rows import Rows
from linfit.design.encoding import Numbering
from linfit.design.expressions import evaluate
from linfit.design.labels import LabelIndex
from linfit.design.matrix import Encoder, joint_labels
from linfit.design.screening import Screen
from linfit.design.spec import ModelSpec


@dataclass(frozen=True)
class GroupFits:
    """What each row is checked against. The last axis is the group."""

    index: LabelIndex
    centres: Floats  # of the columns of X
    phi: Floats
    root: Floats  # R with RRᵀ = (XᵀWX)⁻¹
    bar: Floats  # the w·e²·h/(1 − h)² above which a row sways its group. NaN to find none
    extremes: Floats  # (2, numeric columns, groups): the least values, and the greatest negated
    levels: Floats  # near the target's mean
    addends: Callable[[Floats, Floats], Floats]  # to sum, from the predictions and the residuals


@dataclass(frozen=True)
class GroupChecks:
    bottom: Extremes
    top: Extremes
    rows: Rows  # those that sway their groups
    groups: Ints
    distances: Floats  # in multiples of the bar. NaN for a row that alone sets a term
    spreads: Floats  # each group's sums for `spread_trend`

    @staticmethod
    def merge(parts: Sequence[GroupChecks]) -> GroupChecks:
        return GroupChecks(
            Extremes.merge([part.bottom for part in parts]),
            Extremes.merge([part.top for part in parts]),
            Rows.joined([part.rows for part in parts]),
            np.concatenate([part.groups for part in parts]),
            np.concatenate([part.distances for part in parts]),
            np.sum([part.spreads for part in parts], axis=0),
        )

    def sizes(self) -> tuple[int, int]:
        return 4 * self.top.least.nbytes, 0


def check_groups(runner: Runner, spec: ModelSpec, fits: GroupFits) -> GroupChecks:
    encoder = Encoder(spec.design, spec.number_columns, with_target=True)
    job = partial(_of_block, spec, Screen(spec), encoder, fits)
    return runner.run(Pass(spec.selection, job, GroupChecks.merge, size=GroupChecks.sizes))


def _of_block(
    spec: ModelSpec,
    screen: Screen,
    encoder: Encoder,
    fits: GroupFits,
    read: Rows,
    numbering: Numbering,
) -> GroupChecks:
    numbering(len(read))
    rows = screen.apply(read)[0]
    groups, dense = fits.index.find(joint_labels(spec.by, rows)), encoder.encode(rows).dense
    weights = evaluate(1.0 if spec.design.weights is None else spec.design.weights, rows)
    with np.errstate(all="ignore"):
        x = dense[-1 - len(fits.phi) : -1] - fits.centres.take(groups, axis=1)
        errors = dense[-1] - np.einsum("im,im->m", x, fits.phi.take(groups, axis=1))
        along = (
            np.einsum("im,im->m", x, own.take(groups, axis=1)) for own in fits.root.swapaxes(0, 1)
        )
        leverages = weights * sum(map(np.square, along))
        free = np.where(leverages < FULL_LEVERAGE, 1 - leverages, np.nan)
        distances = weights * errors**2 * leverages / free**2 / fits.bar[groups]
        addends = fits.addends(dense[-1] - errors - fits.levels[groups], errors * np.sqrt(weights))
    found = np.flatnonzero(~(distances <= 1) & np.isfinite(fits.bar[groups]))
    bottom, top = (_extremes(rows.values, groups, *own) for own in zip(fits.extremes, (1, -1)))
    spreads = np.array([np.bincount(groups, own, len(fits.bar)) for own in addends])
    swaying = rows.take(found).detached(), groups[found], distances[found]
    return GroupChecks(bottom, top, *swaying, spreads)


def _extremes(values: Floats, groups: Ints, least: Floats, sign: int) -> Extremes:
    counts, following = np.zeros(least.shape, int), np.full(least.shape, np.inf)
    is_code = could_be_code(least, sign)
    for j in np.flatnonzero(is_code.any(axis=1)):
        is_least = sign * values[j] == least[j, groups]
        counts[j] = np.bincount(groups[is_least], minlength=least.shape[1]) * is_code[j]
        np.minimum.at(following[j], groups[~is_least], sign * values[j, ~is_least])
    return Extremes(least, counts, following)
