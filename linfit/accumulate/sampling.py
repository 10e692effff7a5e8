"""Repeatable pseudo-random choices: each row's fold, a sample, and a fingerprint of the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from linfit.arrays import Floats, Hashes, Ints
from linfit.data.rows import Origin, Rows
from linfit.data.texts import hashed, scramble
from linfit.design.encoding import EncodedBlock
from linfit.design.split import marks, value_keys

SAMPLED_ROWS, _SAMPLED_CELLS, _LEAST_SAMPLE = 2000, 400_000, 200  # enough to draw, and quick
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, and so share out a row's copies
KEPT_KEYS = 1_000_000  # of the first rows: 8 MB
_FAIR_VARIETY = 10_000  # equally common rows, among which a hash makes folds even to a few percent


def random_keys(numbers: Ints) -> Ints:
    return (scramble(numbers.astype(np.uint64)) >> np.uint64(2)).astype(np.int64)


def fold_of(numbers: Ints, folds: int) -> Ints:
    """Each run of K rows is dealt to the K folds from a random start.

    So the folds are equal in size, and neither sorting nor a cycle in the file can bias them.
    """
    return (numbers + random_keys(numbers // folds)) % folds


def keys_of(block: EncodedBlock) -> Hashes:
    return value_keys(block.rows, block.categories)


def are_varied(keys: Hashes) -> bool:
    """Whether a hash can share out rows like these evenly."""
    copies = np.unique(keys, return_counts=True)[1]
    return bool(len(keys) ** 2 > _FAIR_VARIETY * np.square(copies).sum())


@dataclass(frozen=True, eq=False)
class Dealing:
    """How rows are dealt to folds: by position, unless the folds are to choose a setting.

    Those go by each row's values, so that the order of the rows cannot change the model. With a
    time, the folds are its successive stretches.
    """

    folds: int = 1
    by_value: bool = False
    ranks: Ints | None = None  # of each row's hash, by the row's number
    first_fold: int = 0  # that of the lowest rank
    time: str | None = None
    cuts: Floats | None = None  # the time at which each fold after the first begins
    shares: Sequence[float] = (1.0,)  # of each fold, in nested samples for a learning curve

    @property
    def cells(self) -> int:
        """How many sums are kept: for each fold, one for what each sample adds to the last."""
        return self.folds * len(self.shares)

    @property
    def needs_numbers(self) -> bool:
        return self.cells > 1 and not (self.by_value or self.time)

    def of(self, block: EncodedBlock, keys: Hashes | None = None) -> Ints:
        """Each row's fold."""
        if self.time and self.cuts is not None:
            return self.cuts.searchsorted(block.rows[self.time], "right")
        if self.by_value:
            keys = keys_of(block) if keys is None else keys
            return (keys % np.uint64(self.folds)).astype(np.intp)
        if self.ranks is None:
            return fold_of(block.numbers, self.folds)
        return (self.ranks[block.numbers] + self.first_fold) % self.folds

    def cell_of(self, block: EncodedBlock, keys: Hashes) -> Ints:
        if len(self.shares) == 1:
            return self.of(block, keys)
        if self.ranks is not None:
            draws = (self.ranks[block.numbers] + 1) * _GOLDEN % 1
        else:
            draws = keys / 2.0**64 if self.by_value else random_keys(block.numbers) / 2.0**62
        sample = np.searchsorted(self.shares[:-1], draws, "right")
        return self.of(block, keys) * len(self.shares) + sample

    def settled(self, folds: int, keys: Hashes, rows: int) -> Dealing:
        """A dealing that is fair to rows with these keys. Returns self if it is one already.

        A hash puts all copies of a row in one fold, and few rows in uneven ones. Rows are then
        dealt in the order of their keys, which spreads copies and is still free of the file's.
        """
        if self.time:
            return self
        if not (self.by_value and rows) or (are_varied(keys) and folds < _FAIR_VARIETY / 100):
            return self if self.folds == folds else replace(self, folds=folds)
        if len(keys) < rows:
            return Dealing(folds, shares=self.shares)
        ranks = np.empty(rows, np.int32)
        ranks[np.argsort(keys)] = np.arange(rows)
        first = int(keys.sum() % np.uint64(folds))
        return Dealing(folds, ranks=ranks, first_fold=first, shares=self.shares)


@dataclass(frozen=True)
class RowSample:
    """A uniform sample of a table's rows: those that drew the least keys."""

    keys: Ints
    rows: Rows

    @staticmethod
    def of(rows: Rows, seed: int) -> RowSample:
        bare = Rows(rows.index, rows.values, rows.labels, na=rows.na)
        drawn = RowSample(random_keys(np.arange(len(rows)) + seed), bare)
        return drawn.below(_bar([drawn]))

    @staticmethod
    def merge(parts: Sequence[RowSample]) -> RowSample:
        parts = [part.below(bar) for part in parts] if (bar := _bar(parts)) < np.inf else parts
        each, first = [part.rows for part in parts], parts[0].rows
        labels = {
            name: pa.concat_arrays([own.labels[name] for own in each]) for name in first.labels
        }
        rows = Rows(first.index, np.hstack([own.values for own in each]), labels, na=first.na)
        return RowSample(np.concatenate([part.keys for part in parts]), rows)

    def below(self, bar: float) -> RowSample:
        """Returns a copy of the rows whose keys are lower."""
        kept = np.flatnonzero(self.keys < bar)
        return RowSample(self.keys[kept], replace(self.rows.take(kept), origin=Origin()))


def _bar(parts: Sequence[RowSample]) -> float:
    """The key below which there are as many rows as a sample may have."""
    size = min(SAMPLED_ROWS, max(_SAMPLED_CELLS // len(parts[0].rows.values), _LEAST_SAMPLE))
    keys = np.concatenate([part.keys for part in parts])
    return np.partition(keys, size)[size].item() if size < len(keys) else np.inf


def checksums(rows: Rows, response: Sequence[str]) -> Hashes:
    """For each numeric column paired with the response, and then for the response itself.

    They are sums that wrap around, so they merge by adding and ignore the order of the rows.
    """
    keys = _response_keys(rows, response)
    return np.append(np.einsum("jm,m->j", rows.values.view(np.uint64), keys), keys.sum())


def _response_keys(rows: Rows, response: Sequence[str]) -> Hashes:
    keys = np.zeros(len(rows), np.uint64)
    for name in response:
        keys = scramble(keys + (rows[name] + 0.0).view(np.uint64))
    return keys | np.uint64(1)


@dataclass(frozen=True)
class Digest:
    """Tells one input's usable rows from another's, whatever their order or their format."""

    rows: int
    value: int

    @staticmethod
    def of(rows: Rows, response: Sequence[str], labelled: Sequence[str], sums: Hashes) -> Digest:
        """`sums` are the rows' checksums."""
        keys = _response_keys(rows, response) if labelled else np.zeros(0, np.uint64)
        labels = np.array([hashed(rows.labels[name]) @ keys for name in labelled], np.uint64)
        factors = marks((*rows.index, "", *labelled)) | np.uint64(1)
        return Digest(len(rows), int(factors @ np.append(sums, labels)))

    def __add__(self, other: Digest) -> Digest:
        return Digest(self.rows + other.rows, (self.value + other.value) % 2**64)
