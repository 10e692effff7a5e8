"""A second pass over groups that were solved together, for all that needs their rows' residuals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from linfit.accumulate.column_stats import Extremes, could_be_code
from linfit.accumulate.cross_products import CrossProducts, cross_products, merge
from linfit.accumulate.group_columns import GroupColumns
from linfit.accumulate.passes import Pass, Runner
from linfit.accumulate.residuals import FULL_LEVERAGE
from linfit.accumulate.scores import cluster_labels
from linfit.accumulate.shortlist import NO_SHARE
from linfit.arrays import Floats, Ints
from linfit.data.rows import Rows
from linfit.design.encoding import Numbering
from linfit.design.expressions import evaluate
from linfit.design.labels import LabelIndex
from linfit.design.matrix import LevelColumn, ModelMatrix, join_labels, joint_labels
from linfit.design.screening import Screen
from linfit.design.spec import ModelSpec


@dataclass(frozen=True)
class GroupFits:
    """What each row is checked against. The last axis is the group."""

    columns: GroupColumns
    index: LabelIndex
    centres: Floats  # of the columns of X
    phi: Floats
    root: Floats  # R with RRᵀ = (XᵀWX)⁻¹
    bar: Floats  # the w·e²·h/(1 − h)² above which a row sways its group. NaN to find none
    extremes: Floats  # (2, numeric columns, groups): the least values, and the greatest negated
    means: Floats  # each group's mean target
    addends: Callable[[Floats, Floats], Floats]  # to sum, from the predictions and the residuals
    power: int | None  # of 1 − h in each row's part of a robust meat, if one is wanted


@dataclass(frozen=True)
class GroupChecks:
    bottom: Extremes
    top: Extremes
    rows: Rows  # those that sway their groups
    groups: Ints
    distances: Floats  # in multiples of the bar. NaN for a row that alone sets a term
    spreads: Floats  # each group's sums of the addends
    meats: Floats  # along the columns of each root, as `outer_sums` gives them
    clusters: CrossProducts | None  # whose levels are the pairs of a group and a cluster

    @staticmethod
    def merge(parts: Sequence[GroupChecks]) -> GroupChecks:
        clusters = [part.clusters for part in parts if part.clusters]
        return GroupChecks(
            Extremes.merge([part.bottom for part in parts]),
            Extremes.merge([part.top for part in parts]),
            Rows.joined([part.rows for part in parts]),
            np.concatenate([part.groups for part in parts]),
            np.concatenate([part.distances for part in parts]),
            sum((part.spreads for part in parts[1:]), parts[0].spreads),
            sum((part.meats for part in parts[1:]), parts[0].meats),
            merge(clusters) if clusters else None,
        )

    def sizes(self) -> tuple[int, int]:
        dense = 4 * self.top.least.nbytes + self.spreads.nbytes + self.meats.nbytes
        return dense, self.clusters.sizes()[1] if self.clusters else 0


def check_groups(runner: Runner, spec: ModelSpec, fits: GroupFits) -> GroupChecks:
    job = partial(_of_block, spec, Screen(spec), fits)
    return runner.run(Pass(spec.selection, job, GroupChecks.merge, size=GroupChecks.sizes))


def outer_sums(scores: Floats, groups: Ints, size: int) -> Floats:
    """Each group's Σssᵀ: its entries on and below the diagonal, row by row."""
    pairs = zip(*np.tril_indices(len(scores)))
    return np.array([np.bincount(groups, scores[j] * scores[k], size) for j, k in pairs], float)


def _of_block(
    spec: ModelSpec, screen: Screen, fits: GroupFits, read: Rows, _: Numbering
) -> GroupChecks:
    rows, size = screen.apply(read)[0], len(fits.bar)
    keys, dense = joint_labels(spec.by, rows), fits.columns.of(rows)
    groups = fits.index.find(keys)
    weights = evaluate(1.0 if spec.design.weights is None else spec.design.weights, rows)
    meats, clusters = np.zeros(0), None
    with np.errstate(all="ignore"):
        x = dense[-1 - len(fits.phi) : -1] - fits.centres.take(groups, axis=1)
        errors = dense[-1] - np.einsum("im,im->m", x, fits.phi.take(groups, axis=1))
        along = np.array(
            [np.einsum("im,im->m", x, own.take(groups, axis=1)) for own in fits.root.swapaxes(0, 1)]
        )
        leverages = weights * np.einsum("km,km->m", along, along)
        free = np.where(leverages < FULL_LEVERAGE, 1 - leverages, np.nan)
        distances = weights * errors**2 * leverages / free**2 / fits.bar[groups]
        pinned = np.flatnonzero(np.isnan(free))
        shares = weights[pinned] * _shares(spec, fits.root[..., groups[pinned]], along[:, pinned])
        distances[pinned[shares <= NO_SHARE]] = 0  # the only row of a level sets only that level
        addends = fits.addends(dense[-1] - errors - fits.means[groups], errors * np.sqrt(weights))
        if spec.clusters:
            labels = join_labels([keys, cluster_labels(rows.labels[spec.clusters[0]], spec.na)])
            scores = ModelMatrix(along * weights * errors, [LevelColumn(labels, None)])
            clusters = cross_products(scores, exact=False)
        elif fits.power is not None:
            meats = outer_sums(along * weights * errors / free ** (fits.power / 2), groups, size)
    found = np.flatnonzero(~(distances <= 1) & np.isfinite(fits.bar[groups]))
    bottom, top = (_extremes(rows.values, groups, *own) for own in zip(fits.extremes, (1, -1)))
    spreads = np.array([np.bincount(groups, own, size) for own in addends], float)
    swaying = rows.take(found).detached(), groups[found], distances[found]
    return GroupChecks(bottom, top, *swaying, spreads, meats, clusters)


def _shares(spec: ModelSpec, roots: Floats, along: Floats) -> Floats:
    """The greatest share that each row has in the variance of a numeric term's coefficient."""
    slopes = roots[spec.design.has_intercept :][: len(spec.design.dense)]
    shares = np.einsum("jkm,km->jm", slopes, along) ** 2 / np.einsum("jkm,jkm->jm", slopes, slopes)
    return np.asarray(np.fmax.reduce(shares, axis=0, initial=0))


def _extremes(values: Floats, groups: Ints, least: Floats, sign: int) -> Extremes:
    counts, following = np.zeros(least.shape, int), np.full(least.shape, np.inf)
    is_code = could_be_code(least, sign)
    for j in np.flatnonzero(is_code.any(axis=1)):
        is_least = sign * values[j] == least[j, groups]
        counts[j] = np.bincount(groups[is_least], minlength=least.shape[1]) * is_code[j]
        np.minimum.at(following[j], groups[~is_least], sign * values[j, ~is_least])
    return Extremes(least, counts, following)
