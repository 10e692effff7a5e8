"""Counts the rows, levels and clusters that absorbed categories leave, as fixest does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linfit.arrays import Floats, Ints


@dataclass(frozen=True)
class Census:
    """Counts of rows by the levels of some columns, and by each pair of levels."""

    counts: Sequence[Floats]
    pairs: Mapping[tuple[int, int], tuple[Ints, Ints, Floats]]
    absorbed: Sequence[int]  # which of the columns are absorbed,
    clusters: Sequence[int]  # and which are clusters

    def _pair(self, a: int, b: int) -> tuple[Ints, Ints, Floats]:
        if (a, b) in self.pairs:
            return self.pairs[a, b]
        second, first, counts = self.pairs[b, a]
        return first, second, counts

    @cached_property
    def remaining(self) -> Sequence[Floats]:
        """The counts without rows that are alone in an absorbed level, or become so.

        Each level keeps the sum of its rows' other levels. With one row left, that names them.
        """
        counts = [own.copy() for own in self.counts]
        lone = {a: np.flatnonzero(counts[a] == 1) for a in self.absorbed}
        if not any(map(len, lone.values())):
            return counts
        sums = {}
        for a in self.absorbed:
            for b in set(range(len(counts))) - {a}:
                first, second, rows = self._pair(a, b)
                sums[a, b] = np.bincount(first, rows * second, len(counts[a]))
        while waiting := [a for a in self.absorbed if len(lone[a])]:
            a = waiting[0]
            alone = np.unique(lone[a][counts[a][lone[a]] == 1])
            levels = [
                alone if b == a else sums[a, b][alone].astype(int) for b in range(len(counts))
            ]
            for b, own in enumerate(levels):
                np.subtract.at(counts[b], own, 1)
            for b, c in sums:
                np.subtract.at(sums[b, c], levels[b], levels[c])
            lone = {b: np.append(lone[b], levels[b]) if b != a else alone[:0] for b in lone}
        return counts

    @property
    def rows(self) -> int:
        return int(self.remaining[self.absorbed[0]].sum())

    def levels(self, column: int) -> int:
        return int(np.count_nonzero(self.remaining[column]))

    def parameters(self) -> int:
        """1, and the levels less one of each absorbed category that is not nested in a cluster."""
        free = (a for a in self.absorbed if not any(self._is_nested(a, c) for c in self.clusters))
        return 1 + sum(self.levels(a) - 1 for a in free)

    def _is_nested(self, inner: int, outer: int) -> bool:
        if inner == outer:
            return True
        first, second, _ = self._pair(inner, outer)
        alive = (self.remaining[inner] > 0)[first] & (self.remaining[outer] > 0)[second]
        return is_nested(first[alive], second[alive])


def is_nested(inner: Ints, outer: Ints) -> bool:
    """Whether each inner level occurs beside one outer level only."""
    owners = np.zeros(inner.max(initial=0) + 1, outer.dtype)
    owners[inner] = outer
    return bool((owners[inner] == outer).all())
