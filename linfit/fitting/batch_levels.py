"""Which columns each group of a batch has. Groups with the same levels share one layout."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linfit.accumulate.by_group import GroupSums
from linfit.arrays import Ints, Mask, Texts
from linfit.design.layout import ColumnLayout
from linfit.design.spec import ModelSpec
from linfit.diagnostics.data import level_notices
from linfit.fitting.regression import laid_out
from linfit.notices import Notice


@dataclass(frozen=True)
class Pattern:
    layout: ColumnLayout
    columns: Ints  # where each of its columns is among the batch's
    notices: list[Notice]

    @staticmethod
    def of(spec: ModelSpec, levels: Sequence[Texts], is_present: Mask) -> Pattern:
        first = spec.design.has_intercept + len(spec.design.dense)
        each = np.split(is_present, np.cumsum([len(own) for own in levels], dtype=int))
        labels = [own.filter(mask) for own, mask in zip(levels, each)]
        layout, positions = laid_out(spec, labels)
        places = np.concatenate([layout.dense_columns[-first:], *positions])
        columns = np.append(np.arange(first), first + np.flatnonzero(is_present))
        ordered = columns[np.argsort(places)[np.count_nonzero(places < 0) :]]
        return Pattern(layout, ordered, list(level_notices(spec, labels, layout)))


def patterns_of(
    spec: ModelSpec, levels: Sequence[Texts], sums: GroupSums
) -> tuple[list[Pattern], Ints]:
    """The distinct patterns, and the number of each group's."""
    dummies = slice(1 + len(spec.design.dense), -1)
    is_present = (sums.origins[dummies] > 0) | (sums.products[0, dummies] > 0)
    is_present |= sums.counts[0] == 0  # a group with no usable row is never sound
    _, firsts, numbers = np.unique(2 ** np.arange(len(is_present)) @ is_present, True, True)
    return [Pattern.of(spec, levels, is_present[:, group]) for group in firsts], numbers
