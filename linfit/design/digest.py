"""The per-block function: rows in, a mergeable digest out. Threads and workers both run it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from linfit.arrays import Floats, Ints, Texts
from linfit.design.choice import Choice
from linfit.design.matrix import Encoder, Matrix
from linfit.design.screening import Screen, Tally, merge_tallies
from linfit.design.summary import Summary, merge, summarise
from linfit.design.terms import Design
from linfit.options import Options
from linfit.reading.rows import Rows

Claim = Callable[[int], int]  # takes a block's count of rows; gives the number of its first
_PLOT_ROWS, _PLOT_CELLS = 2000, 2_000_000


def scramble(numbers: Ints) -> Ints:
    """A fixed pseudo-random function of whole numbers (the SplitMix64 finaliser)."""
    bits = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray((bits ^ (bits >> np.uint64(31))) >> np.uint64(2), np.int64)


def fold_of(numbers: Ints, folds: int) -> Ints:
    """Each run of K rows is dealt to the K folds from a random start.

    So the folds are equal in size, and neither sorting nor a cycle in the file can bias them.
    """
    return (numbers + scramble(numbers // folds)) % folds


@dataclass(frozen=True)
class Observed:
    """A block's usable rows, as they were read and as X."""

    rows: Rows
    numbers: Ints  # of each row in the whole input
    matrix: Matrix
    tally: Tally


class Observer:
    """The steps that every pass over the data begins with."""

    def __init__(self, choice: Choice, design: Design, options: Options) -> None:
        self.design, self.row_feature = design, choice.row_feature
        self.columns = [*choice.selection.numbers, *filter(None, [choice.row_feature])]
        self.screen = Screen(design, self.columns, options)
        self.encoder = Encoder(design, self.columns, with_target=True)

    def usable(self, rows: Rows, claim: Claim) -> tuple[Rows, Tally, Ints]:
        if self.row_feature is None:
            rows, tally = self.screen.apply(rows)
            return rows, tally, claim(len(rows)) + np.arange(len(rows))
        rows.numbers[self.row_feature] = claim(len(rows)) + np.arange(1.0, len(rows) + 1)
        rows, tally = self.screen.apply(rows)
        return rows, tally, rows.numbers[self.row_feature].to_numpy(int) - 1

    def observe(self, rows: Rows, claim: Claim) -> Observed:
        rows, tally, numbers = self.usable(rows, claim)
        return Observed(rows, numbers, self.encoder.encode_complete(rows), tally)


@dataclass(frozen=True)
class Specimen:
    """A bounded random sample of rows, to plot: those with the lowest keys."""

    keys: Ints
    numbers: pd.DataFrame
    labels: dict[str, Texts]

    def thinned(self) -> "Specimen":
        most = min(_PLOT_ROWS, _PLOT_CELLS // len(self.numbers.columns))
        chosen = np.argpartition(self.keys, most)[:most] if len(self.keys) > most else None
        if chosen is None:
            return self
        labels = {name: values.take(chosen) for name, values in self.labels.items()}
        return Specimen(self.keys[chosen], self.numbers.take(chosen), labels)


@dataclass(frozen=True)
class Digest:
    tally: Tally
    folds: list[Summary]
    specimen: Specimen | None
    seconds: float  # spent on the products, summed over threads


@dataclass(frozen=True)
class Digester:
    observer: Observer
    folds: int
    exact: bool
    hold_rows: bool
    plot: bool

    def __call__(self, rows: Rows, claim: Claim) -> Digest:
        seen = self.observer.observe(rows, claim)
        matrices = [seen.matrix]
        if self.folds > 1:
            fold = fold_of(seen.numbers, self.folds)
            order = np.argsort(fold.astype(np.min_scalar_type(self.folds)), kind="stable")
            ends = np.cumsum(np.bincount(fold, minlength=self.folds))
            matrices = [seen.matrix.take(members) for members in np.split(order, ends[:-1])]
        start = time.perf_counter()
        with np.errstate(all="ignore"):  # overflow is reported once, from the total
            summaries = [summarise(matrix, self.exact, self.hold_rows) for matrix in matrices]
        seconds = time.perf_counter() - start
        specimen = None
        if self.plot:
            specimen = Specimen(
                scramble(seen.numbers), seen.rows.numbers, seen.rows.labels
            ).thinned()
        return Digest(seen.tally, summaries, specimen, seconds)


def merge_digests(parts: Sequence[Digest]) -> Digest:
    specimen = None
    if specimens := [part.specimen for part in parts if part.specimen]:
        specimen = Specimen(
            np.concatenate([one.keys for one in specimens]),
            pd.concat([one.numbers for one in specimens], ignore_index=True),
            {
                n: pa.concat_arrays([one.labels[n] for one in specimens])
                for n in specimens[0].labels
            },
        ).thinned()
    with np.errstate(all="ignore"):
        folds = [merge(summaries) for summaries in zip(*(part.folds for part in parts))]
    tally = merge_tallies([part.tally for part in parts])
    return Digest(tally, folds, specimen, sum(part.seconds for part in parts))


def backlog_size(result: object) -> tuple[int, int]:
    """Of a pass's result: the bytes that merging adds up, and those that it must sort through."""
    parts = result.folds if isinstance(result, Digest) else [result]
    summaries = [part for part in parts if isinstance(part, Summary)]
    dense = sum(summary.products.nbytes for summary in summaries if summary.products is not None)
    return dense, sum(summary.sparse_bytes for summary in summaries)


def add_arrays(parts: Sequence[Floats]) -> Floats:
    """How the passes that only count and sum merge their results."""
    return np.asarray(np.sum(parts, axis=0))
