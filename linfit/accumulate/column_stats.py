"""Counts and ranges of the input's columns, over the rows that are used."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linfit.accumulate.sampling import Digest
from linfit.arrays import Floats, Hashes, Ints, Mask
from linfit.data.evidence import Findings
from linfit.data.rows import Rows
from linfit.design.matrix import ModelMatrix
from linfit.design.screening import Gaps
from linfit.design.spec import ModelSpec
from linfit.notices import Notice, distinct

_NINES = np.sort([-9.9, -9.99, -99.9, -99.99, -999.9, -999.99, -9999.9, -9999.99])
_NEGATED_HIGH_CODES = np.sort([*(1 - 10.0 ** np.arange(2, 9)), *_NINES[:-2]])


@dataclass(frozen=True)
class Extremes:
    """Each column's least value.

    Where that could be a code for missing, also how often it occurs and the next least value.
    """

    least: Floats
    counts: Ints
    next: Floats

    @staticmethod
    def of(values: Floats, least: Floats, sign: int) -> Extremes:
        """`least` is that of the values times the sign."""
        counts, following = np.zeros(len(least), int), least.copy()
        if (is_code := could_be_code(least, sign)).any():
            suspects = sign * values[is_code]
            is_least = suspects == least[is_code, None]
            counts[is_code] = np.count_nonzero(is_least, axis=1)
            following[is_code] = np.fmin.reduce(np.where(is_least, np.inf, suspects), axis=1)
        return Extremes(least, counts, following)

    def __getitem__(self, index: Any) -> Extremes:
        return Extremes(self.least[index], self.counts[index], self.next[index])

    @staticmethod
    def merge(parts: Sequence[Extremes]) -> Extremes:
        each = np.array([part.least for part in parts])
        is_least = each == each.min(axis=0)
        return Extremes(
            each.min(axis=0),
            (is_least * [part.counts for part in parts]).sum(axis=0),
            np.where(is_least, [part.next for part in parts], each).min(axis=0),
        )


@dataclass(frozen=True)
class ColumnStats:
    """Counts and ranges.

    Arrays have an entry for each numeric column, and `gaps` also for each text column that can be
    missing.
    """

    used: int
    dropped: int
    weightless: int
    gaps: Ints
    sums: Floats  # with any fills, and without weights
    bottom: Extremes
    top: Extremes  # of the negated values
    notices: Sequence[Notice]
    findings: Findings
    digests: Mapping[int, Digest] = frozendict()  # of each input, by its number
    held_out: int = 0  # rows on the other side of the spec's split

    @property
    def low(self) -> Floats:
        return self.bottom.least

    @property
    def high(self) -> Floats:
        return -self.top.least

    def with_digest(self, spec: ModelSpec, rows: Rows, checksums: Hashes) -> ColumnStats:
        """Adds the digest of the block of rows that these counts are of."""
        digest = Digest.of(rows, spec.design.response_columns, spec.digested, checksums)
        return replace(self, digests={rows.file: digest})

    def check_accounts(self) -> None:
        """Every row that was read has been used, or is counted in a notice."""
        found = self.findings
        counted = self.used + self.dropped + self.weightless + found.excluded + found.skipped
        counted += self.held_out
        assert counted == found.read, f"read {found.read} rows, but can account for {counted}"

    @staticmethod
    def of(rows: Rows, gaps: Gaps) -> ColumnStats:
        values = rows.values
        low = np.fmin.reduce(values, axis=1, initial=np.inf)
        high = np.fmax.reduce(values, axis=1, initial=-np.inf)
        bottom, top = Extremes.of(values, low, 1), Extremes.of(values, -high, -1)
        sums = values.sum(axis=1)
        return ColumnStats(
            len(rows),
            gaps.dropped,
            gaps.weightless,
            gaps.counts,
            sums,
            bottom,
            top,
            rows.notices,
            rows.findings,
            held_out=gaps.held_out,
        )

    @staticmethod
    def merge(parts: Sequence[ColumnStats]) -> ColumnStats:
        digests: dict[int, Digest] = {}
        for file, digest in (item for part in parts for item in part.digests.items()):
            digests[file] = digests.get(file, Digest(0, 0)) + digest

        return ColumnStats(
            used=sum(part.used for part in parts),
            dropped=sum(part.dropped for part in parts),
            weightless=sum(part.weightless for part in parts),
            gaps=np.sum([part.gaps for part in parts], axis=0),
            sums=np.sum([part.sums for part in parts], axis=0),
            bottom=Extremes.merge([part.bottom for part in parts]),
            top=Extremes.merge([part.top for part in parts]),
            findings=Findings.merge([part.findings for part in parts]),
            digests=digests,
            held_out=sum(part.held_out for part in parts),
            notices=distinct(notice for part in parts for notice in part.notices),
        )


def could_be_code(least: Floats, sign: int) -> Mask:
    """Which extremes are such as people write for missing, like -1, -999 or 9999."""
    listed = _NEGATED_HIGH_CODES if sign < 0 else _NINES
    is_listed = listed.take(listed.searchsorted(least), mode="clip") == least
    if sign < 0:
        return np.asarray(is_listed)
    return np.asarray(is_listed | (least == -1) | ((least <= -9) & (least == np.trunc(least))))


@dataclass(frozen=True)
class Peaks:
    """The extremes of X's own columns, which bound how far one row can sway the fit."""

    low: Floats  # of each dense column: the ones, the terms and the target
    high: Floats
    levels: Floats  # the greatest size of each categorical term's entries
    weight: float

    @staticmethod
    def of(matrix: ModelMatrix) -> Peaks:
        low, high = np.minmax(matrix.dense, axis=1, initial=(np.inf, -np.inf))
        values = (1 if own.values is None else own.values for own in matrix.categorical)
        levels = np.array([np.abs(own).max(initial=0) for own in values], float)
        return Peaks(low, high, levels, float(np.max(matrix.weight, initial=0)))

    @staticmethod
    def merge(parts: Sequence[Peaks]) -> Peaks:
        return Peaks(
            np.min([part.low for part in parts], axis=0),
            np.max([part.high for part in parts], axis=0),
            np.max([part.levels for part in parts], axis=0),
            max(part.weight for part in parts),
        )
