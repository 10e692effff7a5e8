"""Robust and clustered covariances for groups that were solved together."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from linfit.accumulate.group_checks import GroupChecks, outer_sums
from linfit.arrays import Floats, Mask
from linfit.design.labels import LabelIndex
from linfit.design.layout import split_labels
from linfit.design.matrix import join_labels
from linfit.inference.covariance import cluster_factor


@dataclass(frozen=True)
class Sandwiches:
    roots: Floats  # (k, k, groups): of each meat, along the columns of its bread
    is_sound: Mask
    clusters: Floats | None = None  # how many each group has
    has_blank: Mask | None = None  # whether one of them has no name


def sandwiches(
    checks: GroupChecks, kind: str, keys: tuple[LabelIndex, int], rows: Floats, ranks: Floats
) -> Sandwiches:
    """`keys` finds a group by its levels of so many columns."""
    if checks.clusters is None:
        return Sandwiches(*_roots(checks.meats * (rows / (rows - ranks) if kind == "hc1" else 1)))
    (pairs,), (index, columns) = checks.clusters.levels, keys
    *parts, names = split_labels(pairs.labels, columns + 1)
    groups, size = index.find(join_labels(parts)), len(rows)
    clusters = 1.0 * np.bincount(groups, minlength=size)
    has_blank = np.bincount(groups, np.asarray(pc.equal(names, "")), size) > 0
    meats = outer_sums(pairs.sums[0], groups, size) * cluster_factor(clusters, rows, ranks)
    return Sandwiches(*_roots(meats), clusters, has_blank)


def _roots(meats: Floats) -> tuple[Floats, Mask]:
    width, is_sound = int(np.sqrt(2 * len(meats))), np.isfinite(meats).all(axis=0)
    square = np.zeros((len(is_sound), width, width))
    square[:, *np.tril_indices(width)] = np.where(is_sound, meats, 0).T
    values, vectors = np.linalg.eigh(square)
    return np.moveaxis(vectors * np.sqrt(values.clip(0))[:, None], 0, -1), is_sound
