"""Lays cross products out as a Gram matrix, in the order of X's columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
lazy from scipy.sparse import coo_array

from linfit.accumulate.cross_products import CrossProducts, add_repeats
from linfit.arrays import Floats, Ints
from linfit.design.layout import BASELINE, ColumnLayout
from linfit.linalg.double_double import DoubleDouble, SplitMatrix, add_parts, products
from linfit.linalg.gram import CrossBlock, FullGram, PiecewiseGram


@dataclass(frozen=True)
class Assembly:
    """Places the products in X's columns.

    Arrays have one more entry for the target, and a spare last one that BASELINE indexes.
    """

    products: CrossProducts
    layout: ColumnLayout
    positions: Sequence[Ints]  # for each categorical term, the column of each level in the products

    @staticmethod
    def of(products: CrossProducts, layout: ColumnLayout) -> Assembly:
        levels = products.levels[: len(layout.levels)]
        # A level that the layout lacks, as a table for validation may have, adds nothing.
        positions = [layout.locate(k, own.labels).clip(BASELINE) for k, own in enumerate(levels)]
        return Assembly(products, layout, positions)

    @cached_property
    def _dense(self) -> Ints:
        return np.append(self.layout.dense_columns, len(self.layout))

    @cached_property
    def margins(self) -> Floats:
        """Each column's Σw·x and Σw·x²."""
        sums, squares = margins = np.zeros((2, len(self.layout) + 2))
        for levels, columns in zip(self.products.levels, self.positions):
            sums[columns], squares[columns] = levels.sums[0, 0], levels.squares[0, 0]
        if (dense := self.products.dense) is None:
            sums[self._dense] = sum(batch @ batch[0] for batch in self.products.held)
            squares[self._dense] = sum(np.vecdot(batch, batch) for batch in self.products.held)
        else:
            sums[self._dense], squares[self._dense] = dense[0, 0], dense[0].diagonal()
        return margins

    @property
    def weight(self) -> float:
        return float(self.margins[0, self._dense[0]])

    def full(self) -> FullGram:
        block, exact = self.products.dense, self.products.exact
        if block is None:
            batches = (products(batch, exact) for batch in self.products.held)
            block = reduce(lambda total, more: add_parts([total, more]), batches)
        if not self.positions and self.layout.design.has_intercept:
            return FullGram(DoubleDouble.of_parts(block), exact)
        gram = np.zeros((len(block), len(self.layout) + 2, len(self.layout) + 2))
        for rows, columns, parts in self._entries(block):
            gram[:, rows, columns] = parts
        return FullGram(DoubleDouble.of_parts(gram[:, :-1, :-1]), exact)

    def pieces(self) -> PiecewiseGram:
        whole, runs = self.products, self.layout.level_runs
        own = slice(0 if self.layout.design.has_intercept else 1, None)  # with or without the ones
        level_sums = []
        for levels, run, within in zip(whole.levels, runs, self._within_terms):
            sums = np.zeros((len(self._dense), run.stop - run.start + 1))
            sums[:, within] = levels.sums[0]
            level_sums.append((run, sums[own, :-1]))
        dense = precise = None
        if whole.dense is not None:
            dense = FullGram(DoubleDouble.of_parts(whole.dense[:, own, own]), whole.exact)
            precise = partial(self._as_sparse, whole.dense) if whole.exact else None
        return PiecewiseGram(
            diagonal=self.margins[1, :-1],
            dense_columns=self._dense[own],
            dense=dense,
            rows=[batch[own] for batch in whole.held],
            level_sums=level_sums,
            crosses=[CrossBlock(runs[a], runs[b], self._cross(a, b)) for a, b in whole.crosses],
            precise=precise,
        )

    @cached_property
    def _within_terms(self) -> list[Ints]:
        """Each level's position among its own term's columns, or -1."""
        pairs = zip(self.positions, self.layout.level_runs)
        return [np.where(at < 0, -1, at - run.start).astype(np.int32) for at, run in pairs]

    def _cross(self, a: int, b: int) -> Any:
        cross, within = self.products.crosses[a, b], self._within_terms
        rows, columns = within[a][cross.first], within[b][cross.second]
        coded = (rows | columns) >= 0
        entries = cross.sums[0, 0], rows, columns
        values, rows, columns = entries if coded.all() else (part[coded] for part in entries)
        shape = len(self.layout.levels[a]), len(self.layout.levels[b])
        matrix = coo_array((values, (rows, columns)), shape)
        # By rows, products jump about in one vector instead of two. Repeats need not be added up.
        matrix.has_canonical_format = True
        return matrix.tocsr()

    def _entries(self, dense: Floats) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Every non-zero entry, as row and column indices that broadcast to their parts."""
        down, positions = self._dense[:, None], self.positions
        yield down, self._dense, dense
        for levels, columns in zip(self.products.levels, positions):
            yield down, columns, levels.sums
            yield columns, down, levels.sums
            yield columns, columns, levels.squares[:, 0]
        for (a, b), cross in self.products.crosses.items():
            if not self.products.exact:
                cross = add_repeats(cross, (len(positions[a]), len(positions[b])), exact=False)
            first, second = positions[a][cross.first], positions[b][cross.second]
            yield first, second, cross.sums[:, 0]
            yield second, first, cross.sums[:, 0]

    def _as_sparse(self, dense: Floats) -> SplitMatrix:
        flat = []
        for *indices, parts in self._entries(dense):
            rows, columns = np.broadcast_arrays(*indices)
            coded = (rows >= 0) & (columns >= 0)
            flat.append((rows[coded], columns[coded], parts[:, coded]))
        rows, columns, parts = (np.concatenate(arrays, axis=-1) for arrays in zip(*flat))
        return SplitMatrix(DoubleDouble.of_parts(parts), (rows, columns), len(self.layout) + 1)

    def scores(self, category: int) -> Any:
        """The sparse (levels, n) products of X with a categorical term after the layout's."""
        sums = self.products.levels[category].sums[0, : len(self.layout.dense_columns)]
        size = sums.shape[1]
        dense = np.broadcast_arrays(sums, np.arange(size), self.layout.dense_columns[:, None])
        entries = [[part.ravel() for part in dense]]
        for k, columns in enumerate(self.positions):
            cross = self.products.crosses[k, category]
            entries.append([cross.sums[0, 0], cross.second, columns[cross.first]])
        values, rows, columns = (np.concatenate(arrays) for arrays in zip(*entries))
        coded = columns >= 0
        indices = rows[coded], columns[coded]
        return coo_array((values[coded], indices), (size, len(self.layout))).tocsr()
