"""Sufficient statistics: all that a fit needs to know of the rows, gathered in one pass."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial

import numpy as np

from linfit.accumulate.column_stats import ColumnStats, Peaks
from linfit.accumulate.cross_products import CrossProducts, cross_products, merge
from linfit.accumulate.passes import Pass, Runner
from linfit.accumulate.sampling import KEPT_KEYS, Dealing, RowSample, checksums, keys_of
from linfit.arrays import Hashes
from linfit.data.rows import Rows
from linfit.design.centring import Shifts
from linfit.design.encoding import BlockEncoder, EncodedBlock, Numbering
from linfit.design.spec import ModelSpec


@dataclass(frozen=True)
class Accumulation:
    """How the sums are made."""

    exact: bool = True  # in extended precision
    hold_rows: bool = False  # keep the dense columns themselves, in place of their products
    shifts: Shifts = "all"
    flagged: Sequence[int] = ()  # numeric columns whose gaps get a column of ones: see means.py
    dealing: Dealing = field(default_factory=Dealing)


@dataclass(frozen=True)
class Outside:
    """Another table, on which to validate."""

    runner: Runner
    stats: SufficientStats


@dataclass(frozen=True)
class SufficientStats:
    """The sums of one table.

    Nothing that follows the reading needs to know where they came from.
    """

    spec: ModelSpec  # its design has the centres by which the columns were shifted
    how: Accumulation
    folds: tuple[CrossProducts, ...]  # one for each of the dealing's cells
    columns: ColumnStats
    peaks: Peaks
    checksums: Hashes
    keys: Hashes  # of the rows' values, if folds go by those
    seconds: float = 0.0  # spent on the products, summed over threads
    sample: RowSample | None = None  # which saved sums lack
    outside: Outside | None = None

    @staticmethod
    def of(block: EncodedBlock, spec: ModelSpec, how: Accumulation) -> SufficientStats:
        matrix = block.matrix
        if how.flagged:
            flags = np.zeros((len(how.flagged), len(matrix)))
            flags += 0 if block.gaps.filled is None else block.gaps.filled[how.flagged]
            matrix = replace(matrix, dense=np.vstack([matrix.dense, flags]))
        matrices = [matrix]
        keys = keys_of(block) if how.dealing.by_value else np.zeros(0, np.uint64)
        if (count := how.dealing.cells) > 1:
            cell = how.dealing.cell_of(block, keys)
            order = np.argsort(cell.astype(np.min_scalar_type(count)), kind="stable")
            ends = np.cumsum(np.bincount(cell, minlength=count))
            matrices = [matrix.take(members) for members in np.split(order, ends[:-1])]
        start = time.perf_counter()
        with np.errstate(all="ignore"):  # overflow is reported once, from the total
            products = partial(cross_products, exact=how.exact, hold_rows=how.hold_rows)
            nothing = cache(lambda: products(matrix.take(np.arange(0))))
            folds = tuple(products(x) if len(x) else nothing() for x in matrices)
        seconds = time.perf_counter() - start
        columns = ColumnStats.of(block.rows, block.gaps)
        sums = checksums(block.rows, spec.design.response_columns)
        read = block.rows if block.gaps.filled is None else block.rows.blanked(block.gaps.filled)
        sample = RowSample.of(read, int(sums[-1] >> np.uint64(2)))
        if spec.selection.is_digested:
            columns = columns.with_digest(spec, block.rows, sums)
        return SufficientStats(
            spec, how, folds, columns, Peaks.of(block.matrix), sums, keys, seconds, sample
        )

    @staticmethod
    def merge(parts: Sequence[SufficientStats]) -> SufficientStats:
        spec, how = parts[0].spec, parts[0].how
        if not all(part.spec.design.matches(spec.design) for part in parts):
            raise ValueError("statistics of different terms or centres cannot be merged")
        with np.errstate(all="ignore"):
            folds = tuple(map(merge, zip(*(part.folds for part in parts), strict=True)))
        samples = [part.sample for part in parts if part.sample]
        return SufficientStats(
            spec=spec,
            how=replace(how, exact=all(part.how.exact for part in parts)),
            folds=folds,
            columns=ColumnStats.merge([part.columns for part in parts]),
            peaks=Peaks.merge([part.peaks for part in parts]),
            checksums=np.array([part.checksums for part in parts]).sum(axis=0, dtype=np.uint64),
            keys=np.concatenate([part.keys for part in parts])[:KEPT_KEYS],
            seconds=sum(part.seconds for part in parts),
            sample=RowSample.merge(samples) if len(samples) == len(parts) else None,
        )

    @cached_property
    def total(self) -> CrossProducts:
        return merge(self.folds) if len(self.folds) > 1 else self.folds[0]

    def by_fold(self, number: int = -1) -> list[CrossProducts]:
        """Each fold's sums over one of the dealing's nested samples. The last is all its rows."""
        size = len(self.how.dealing.shares)
        runs = (
            self.folds[start:][: number % size + 1] for start in range(0, len(self.folds), size)
        )
        return [merge(run) if run[1:] else run[0] for run in runs]

    def sizes(self) -> tuple[int, int]:
        dense, sparse = zip(*(fold.sizes() for fold in self.folds), self.columns.findings.sizes())
        return sum(dense) + (self.sample.rows.values.nbytes if self.sample else 0), sum(sparse)


def accumulate(runner: Runner, spec: ModelSpec, how: Accumulation) -> SufficientStats:
    encoder = BlockEncoder(spec)
    is_numbered = how.dealing.needs_numbers or spec.needs_numbers
    count = encoder.usable if is_numbered else None
    job = partial(_block_stats, encoder, spec, how)
    return runner.run(
        Pass(spec.selection, job, SufficientStats.merge, count, SufficientStats.sizes)
    )


def _block_stats(
    encoder: BlockEncoder, spec: ModelSpec, how: Accumulation, rows: Rows, numbering: Numbering
) -> SufficientStats:
    return SufficientStats.of(encoder.encode(rows, numbering), spec, how)
