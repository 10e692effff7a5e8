"""Counts and ranges of the input's columns, over the rows that are used."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linfit.arrays import Floats, Ints
from linfit.data.rows import Rows
from linfit.design.screening import Gaps
from linfit.notices import Notice, distinct

_NINES = [-9.9, -9.99, -99.9, -99.99, -999.9, -999.99, -9999.9, -9999.99]


@dataclass(frozen=True)
class ColumnStats:
    """Arrays have one entry for each numeric column, and `gaps` one more for each of text."""

    used: int
    dropped: int
    gaps: Ints
    low: Floats
    high: Floats
    at_low: Ints  # where the lowest value could be a code for missing: how often it occurs,
    above_low: Floats  # and the next value up
    notices: list[Notice]

    @staticmethod
    def of(rows: Rows, gaps: Gaps) -> "ColumnStats":
        values = rows.values
        low = np.fmin.reduce(values, axis=1, initial=np.inf)
        high = np.fmax.reduce(values, axis=1, initial=-np.inf)
        at_low, above_low = np.zeros(len(low), int), low.copy()
        if (codes := (low <= -9) & ((low == np.trunc(low)) | np.isin(low, _NINES))).any():
            suspects = values[codes]
            is_low = suspects == low[codes, None]
            at_low[codes] = np.count_nonzero(is_low, axis=1)
            above_low[codes] = np.fmin.reduce(np.where(is_low, np.inf, suspects), axis=1)
        return ColumnStats(len(rows), *gaps, low, high, at_low, above_low, rows.notices)

    @staticmethod
    def merge(parts: Sequence["ColumnStats"]) -> "ColumnStats":
        lows = np.array([part.low for part in parts])
        is_lowest = lows == lows.min(axis=0)
        return ColumnStats(
            used=sum(part.used for part in parts),
            dropped=sum(part.dropped for part in parts),
            gaps=np.sum([part.gaps for part in parts], axis=0),
            low=lows.min(axis=0),
            high=np.max([part.high for part in parts], axis=0),
            at_low=(is_lowest * [part.at_low for part in parts]).sum(axis=0),
            above_low=np.where(is_lowest, [part.above_low for part in parts], lows).min(axis=0),
            notices=distinct(notice for part in parts for notice in part.notices),
        )
