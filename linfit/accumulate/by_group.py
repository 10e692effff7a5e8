"""One pass for very many groups: each group's dense cross products, as rows of a few arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from linfit.accumulate.column_stats import ColumnStats
from linfit.accumulate.group_columns import GroupColumns
from linfit.accumulate.passes import Pass, Runner
from linfit.accumulate.sampling import checksums
from linfit.arrays import Floats, Ints, Mask, Texts
from linfit.data.rows import Rows
from linfit.design.encoding import Numbering
from linfit.design.expressions import evaluate
from linfit.design.labels import number_labels
from linfit.design.matrix import joint_labels
from linfit.design.screening import Screen
from linfit.design.spec import ModelSpec

_BACKLOG_BYTES = 24 << 20  # of rows, summed together so that each group has many


@dataclass(frozen=True)
class GroupSums:
    """The dense cross products of every group. The last axis of each array is the group."""

    keys: Texts
    counts: Floats  # rows used, rows dropped, Σ log w, and then the gaps in each column
    origins: Floats  # (d, groups): what each column was shifted by. It is the group's own
    products: Floats  # (d, d, groups), on and above the diagonal
    # Each numeric column's least value, then its greatest negated. Each is kept for the odd rows
    # and for the even, since the other half's shows whether the whole's could stand apart.
    extremes: Floats

    def __getitem__(self, groups: Ints) -> GroupSums:
        arrays = self.counts, self.origins, self.products, self.extremes
        return GroupSums(self.keys.take(groups), *(array[..., groups] for array in arrays))


@dataclass(frozen=True)
class _Rows:
    keys: Texts
    dropped: Texts  # the keys of those rows
    gaps: Mask  # and their missing cells
    dense: Floats
    values: Floats
    weights: Floats | None


@dataclass(frozen=True)
class Groups:
    columns: ColumnStats  # of all the groups together
    part: GroupSums | _Rows


def sum_groups(
    runner: Runner, spec: ModelSpec, encoder: GroupColumns | None
) -> tuple[ColumnStats, GroupSums]:
    """Without an encoder it only finds the groups and counts their rows."""
    job, merge = (
        partial(_block, spec, Screen(spec), encoder),
        partial(_merge, spec.design.has_intercept),
    )
    total = runner.run(Pass(spec.selection, job, merge, size=_size, backlog=_BACKLOG_BYTES))
    assert isinstance(total.part, GroupSums)
    return total.columns, total.part


def _size(groups: Groups) -> tuple[int, int]:
    part = groups.part
    return (2 * part.dense.nbytes + part.keys.nbytes if isinstance(part, _Rows) else 0), 0


def _block(
    spec: ModelSpec, screen: Screen, encoder: GroupColumns | None, read: Rows, numbering: Numbering
) -> Groups:
    numbering(len(read))
    rows, gaps = screen.apply(read)
    keys, nothing = joint_labels(spec.by, rows), np.empty((0, len(rows)))
    dropped = joint_labels(spec.by, read).filter(gaps.rows) if gaps.dropped else keys[:0]
    lacking = (
        np.zeros((len(gaps.counts), 0), bool) if gaps.cells is None else gaps.cells[:, gaps.rows]
    )
    part = _Rows(keys, dropped, lacking, nothing, nothing, None)
    if encoder:  # a value that is undefined spoils its own group's sums, and no other's
        weights = None if spec.design.weights is None else evaluate(spec.design.weights, rows)
        part = _Rows(keys, dropped, lacking, encoder.of(rows)[1:], rows.values, weights)
    columns = ColumnStats.of(rows, gaps)
    if spec.selection.is_digested:
        columns = columns.with_digest(spec, rows, checksums(rows, spec.design.response_columns))
    return Groups(columns, part)


def _merge(is_shifted: bool, parts: Sequence[Groups]) -> Groups:
    sums = [groups.part for groups in parts if isinstance(groups.part, GroupSums)]
    with np.errstate(all="ignore"):
        if rows := [groups.part for groups in parts if isinstance(groups.part, _Rows)]:
            sums.append(_summed(rows, is_shifted))
        return Groups(ColumnStats.merge([groups.columns for groups in parts]), _combined(sums))


def _summed(parts: Sequence[_Rows], is_shifted: bool) -> GroupSums:
    labels = [*(part.keys for part in parts), *(part.dropped for part in parts)]
    codes, keys = number_labels(pa.concat_arrays(labels))
    *each, dropped = np.split(codes.astype(np.intp), np.cumsum([len(p.keys) for p in parts]))
    size, width = len(keys), len(parts[0].dense) + 1
    counts, origins = np.zeros((3 + len(parts[0].gaps), size)), np.zeros((width, size))
    products, extremes = (
        np.zeros((width, width, size)),
        np.full((2, len(parts[0].values), 2 * size), np.inf),
    )
    counts[1] = np.bincount(dropped, minlength=size)
    for own, lacking in zip(counts[3:], np.hstack([part.gaps for part in parts])):
        own += np.bincount(dropped[lacking], minlength=size)
    codes, dense = np.concatenate(each), np.hstack([part.dense for part in parts])
    if is_shifted:  # each group's origin is one of its own rows
        chosen = np.zeros(size, np.intp)
        chosen[codes] = np.arange(len(codes))
        origins[1:] = dense.take(chosen, axis=1) if len(codes) else 0
        dense -= origins[1:].take(codes, axis=1)
    counts[0] = products[0, 0] = np.bincount(codes, minlength=size)
    weighted = dense
    if parts[0].weights is not None:
        weights = np.concatenate([part.weights for part in parts if part.weights is not None])
        counts[2], products[0, 0] = (
            np.bincount(codes, w, size) for w in (np.log(weights), weights)
        )
        weighted = dense * weights
    for j, column in enumerate(weighted, 1):  # unlike `add.at`, these let other threads run
        products[0, j] = np.bincount(codes, column, size)
        for k, other in enumerate(dense[:j], 1):
            products[k, j] = np.bincount(codes, column * other, size)
    for part, places in zip(parts, each):
        places[1::2] += size
        for low, high, column in zip(*extremes, part.values):
            np.minimum.at(low, places, column)
            np.minimum.at(high, places, -column)
    return GroupSums(
        keys, counts, origins, products, extremes.reshape(4 * len(parts[0].values), size)
    )


def _combined(parts: Sequence[GroupSums]) -> GroupSums:
    if len(parts) == 1:
        return parts[0]
    codes, keys = number_labels(pa.concat_arrays([part.keys for part in parts]))
    positions: list[Ints] = np.split(
        codes.astype(np.intp), np.cumsum([len(part.keys) for part in parts])
    )
    first = parts[0]
    counts, origins, products, extremes = (
        np.zeros((*array.shape[:-1], len(keys)))
        for array in (first.counts, first.origins, first.products, first.extremes)
    )
    extremes += np.inf
    for part, at in zip(parts, positions):
        is_new = counts[0, at] == 0
        origins[:, at[is_new]] = part.origins[:, is_new]
        # About another origin, x becomes x + δ·1, and the ones are column 0.
        shift, sums = part.origins - origins.take(at, axis=1), part.products[0]
        moved = sums + shift * sums[0]
        for j, k in zip(*np.triu_indices(len(shift))):
            own = part.products[j, k] + shift[j] * sums[k] + shift[k] * moved[j]
            products[j, k, at] += own
        counts[:, at] += part.counts
        for total, own in zip(extremes, part.extremes):
            total[at] = np.minimum(total[at], own)
    return GroupSums(keys, counts, origins, products, extremes)
