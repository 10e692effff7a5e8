"""Tells rows apart by their values: for folds, and for the rows that --holdout keeps back."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pyarrow as pa

from linfit.arrays import Hashes, Ints, Mask
from linfit.data.rows import Rows
from linfit.data.texts import hashed, scramble


def value_keys(rows: Rows, categories: Sequence[str], filled: Mask | None = None) -> Hashes:
    """Hashes each row, without any cells that were `filled`.

    Only a value's leading bits count, since the last bits of a filled mean depend on the rows'
    order.
    """
    values = rows.values + 0.0 if filled is None else np.where(filled, np.inf, rows.values + 0.0)
    # Each column is marked by its name and not by its place, so that their order cannot matter.
    keys = np.einsum("j,jm->m", marks(tuple(rows.index)), values.view(np.uint64) >> np.uint64(28))
    for mark, name in zip(marks(tuple(categories)), categories):
        keys += scramble(hashed(rows.labels[name]) + mark)
    return scramble(keys)


@cache
def marks(names: tuple[str, ...]) -> Hashes:
    return hashed(pa.array(names, pa.string()))


@dataclass(frozen=True, eq=False)
class Split:
    """Holds out the rows from a time on, or from a hash on, or those of certain numbers."""

    time: str | None = None
    cut: float = 0.0  # the first time, or the first hash, that is held out
    held: Mask | None = None  # for each usable row, in the input's order
    wants_held: bool = False  # which side a pass is to see

    @cached_property
    def numbers(self) -> Ints:
        """Each row's number among those of its own side."""
        assert self.held is not None
        return np.cumsum(self.held == self.wants_held) - 1


def holdout_keys(rows: Rows, categories: Sequence[str], filled: Mask | None) -> Hashes:
    """Scrambled once more, so that they say nothing of the rows' folds."""
    return scramble(value_keys(rows, categories, filled) + np.uint64(1))
