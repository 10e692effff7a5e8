"""What a fit needs to know of any number of rows: XᵀX, Xᵀy and yᵀy. They merge by adding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import combinations

import numpy as np
import pyarrow as pa

from linfit.arrays import Floats, Ints, Texts
from linfit.design.labels import number_labels, seldom_repeat
from linfit.design.matrix import ModelMatrix
from linfit.linalg.double_double import Addends, add_parts, products, two_product
from linfit.system.parallel import in_parallel

_MANY_LABELS = 1_000_000


@dataclass(frozen=True)
class Levels:
    """A categorical term's part of XᵀX. Until it is unified, a label may repeat."""

    labels: Texts
    sums: Floats  # (parts, d, levels): products with the dense columns
    squares: Floats  # (parts, 1, levels): with itself


@dataclass(frozen=True)
class Cross:
    """The products of two categorical terms, as sparse entries. An entry may repeat."""

    first: Ints
    second: Ints
    sums: Floats  # (parts, 1, entries)


type Crosses = dict[tuple[int, int], Cross]  # by the indices of the two categorical terms


@dataclass(frozen=True)
class CrossProducts:
    rows: int
    log_weights: float  # Σ log w, for the likelihood
    dense: Floats | None  # (parts, d, d), of the dense columns
    held: list[Floats]  # or, where d × d is too much, the columns themselves, times √w
    levels: list[Levels]
    crosses: Crosses
    exact: bool  # whether sums are kept in extended precision

    def among(self, columns: Ints) -> CrossProducts:
        """Returns the products of only these dense columns."""
        return replace(
            self,
            dense=None if self.dense is None else self.dense[:, columns[:, None], columns],
            held=[batch[columns] for batch in self.held],
            levels=[replace(levels, sums=levels.sums[:, columns]) for levels in self.levels],
        )

    def rounded(self) -> CrossProducts:
        """Returns the products without their low-order parts."""
        return replace(
            self,
            dense=None if self.dense is None else self.dense[:1],
            levels=[Levels(own.labels, own.sums[:1], own.squares[:1]) for own in self.levels],
            crosses={key: replace(own, sums=own.sums[:1]) for key, own in self.crosses.items()},
            exact=False,
        )

    def sizes(self) -> tuple[int, int]:
        """The bytes that merging adds up, and those that it must sort through."""
        levels = sum(part.sums.nbytes + 16 * len(part.labels) for part in self.levels)
        crosses = sum(2 * cross.sums.nbytes for cross in self.crosses.values())
        return 0 if self.dense is None else self.dense.nbytes, levels + crosses


def cross_products(matrix: ModelMatrix, exact: bool, hold_rows: bool = False) -> CrossProducts:
    """Summarise one block. Every row starts as a level of its own, and unifying adds them up."""
    count, weights = len(matrix), matrix.weights
    root = None if weights is None else np.sqrt(weights)
    dense = matrix.dense if root is None else matrix.dense * root
    entries = [
        category.values
        if root is None
        else root
        if category.values is None
        else root * category.values
        for category in matrix.categorical
    ]
    ones = np.broadcast_to(1.0, (1, count))

    def times(values: Floats | None, factor: Floats | None) -> Floats:
        values = ones if values is None else np.atleast_2d(values)
        if factor is None:
            return values[None]
        return two_product(values, factor).parts if exact else (values * factor)[None]

    # Where labels hardly repeat within a block, it is much quicker to unify many blocks at once.
    is_deferred = not exact and any(
        seldom_repeat(category.labels) for category in matrix.categorical
    )
    plain = cache(lambda: Addends(dense[None], exact))  # shared by terms whose entries are all 1
    levels: list[Levels] = []
    codes: list[Ints] = []
    for category, entry in zip(matrix.categorical, entries):
        own = Levels(category.labels, times(dense, entry), times(entry, entry))
        if is_deferred:
            levels.append(own)
            codes.append(np.arange(count, dtype=np.int32))
        else:
            compacted, (code,) = _unify([own], exact, plain() if entry is None else None)
            levels.append(compacted)
            codes.append(code)
    crosses = {
        (a, b): Cross(codes[a], codes[b], times(entries[a], entries[b]))
        for a, b in combinations(range(len(entries)), 2)
    }
    return CrossProducts(
        rows=count,
        log_weights=0.0 if weights is None else float(np.log(weights[weights > 0]).sum()),
        dense=None if hold_rows else products(dense, exact),
        held=[dense] if hold_rows else [],
        levels=levels,
        crosses=crosses if is_deferred else _compacted(crosses, levels, exact),
        exact=exact,
    )


def merge(parts: Sequence[CrossProducts]) -> CrossProducts:
    """One summary of all the rows, in which no label repeats."""
    if not (exact := all(part.exact for part in parts)):
        parts = [part.rounded() if part.exact else part for part in parts]
    terms = zip(*(part.levels for part in parts))
    is_large = sum(len(levels.labels) for part in parts for levels in part.levels) > _MANY_LABELS
    unify = partial(_unify, exact=exact)
    unified = list(in_parallel(unify, terms) if is_large else map(unify, terms))
    levels, crosses = [levels for levels, _ in unified], {}
    for a, b in parts[0].crosses:
        pieces = [part.crosses[a, b] for part in parts]
        crosses[a, b] = Cross(
            _join([codes.take(piece.first) for codes, piece in zip(unified[a][1], pieces)]),
            _join([codes.take(piece.second) for codes, piece in zip(unified[b][1], pieces)]),
            _join([piece.sums for piece in pieces]),
        )
    dense = [part.dense for part in parts if part.dense is not None]
    return CrossProducts(
        rows=sum(part.rows for part in parts),
        log_weights=sum(part.log_weights for part in parts),
        dense=add_parts(dense) if dense else None,
        held=[columns for part in parts for columns in part.held],
        levels=levels,
        crosses=_compacted(crosses, levels, exact),
        exact=exact,
    )


def _unify(
    parts: Sequence[Levels], exact: bool, sums: Addends | None = None
) -> tuple[Levels, list[Ints]]:
    """The levels of several summaries as one, and where each summary's own levels went."""
    codes, labels = number_labels(pa.concat_arrays([part.labels for part in parts]))
    own_codes = np.split(codes, np.cumsum([len(part.labels) for part in parts[:-1]], dtype=int))

    def total(pieces: list[Floats]) -> Floats:
        if exact or len(pieces) == 1:
            return Addends(_join(pieces), exact).sum_by(codes, len(labels))
        result = np.zeros((*pieces[0].shape[:2], len(labels)))
        for piece, places in zip(pieces, own_codes):  # joining them first would double the memory
            for row, addends in zip(result[0], piece[0]):
                np.add.at(row, places, addends)
        return result

    level_sums = sums.sum_by(codes, len(labels)) if sums else total([part.sums for part in parts])
    return Levels(labels, level_sums, total([part.squares for part in parts])), own_codes


def _compacted(crosses: Crosses, levels: Sequence[Levels], exact: bool) -> Crosses:
    """Adds up entries for the same pair of levels, unless too few can repeat to repay the time."""
    result = {}
    for (a, b), cross in crosses.items():
        shape = len(levels[a].labels), len(levels[b].labels)
        worthwhile = exact or shape[0] * shape[1] <= 4 * len(cross.first)
        result[a, b] = add_repeats(cross, shape, exact) if worthwhile else cross
    return result


def add_repeats(cross: Cross, shape: tuple[int, int], exact: bool) -> Cross:
    keys = cross.first.astype(np.intp) * shape[1] + cross.second
    if (size := shape[0] * shape[1]) <= 8 * len(keys):
        present = np.bincount(keys, minlength=size) > 0
        cells, entries = np.flatnonzero(present), (np.cumsum(present) - 1)[keys]
    else:
        cells, entries = np.unique(keys, return_inverse=True)
    first, second = np.divmod(cells, max(shape[1], 1))
    sums = Addends(cross.sums, exact).sum_by(entries, len(cells))
    return Cross(first.astype(np.int32), second.astype(np.int32), sums)


def _join(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=-1)
