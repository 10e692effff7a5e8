"""Decides which rows are used, and keeps count of what was seen in them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.arrays import Floats, Ints, Mask, Texts
from linfit.design.expressions import evaluate
from linfit.design.terms import Design
from linfit.errors import DataError
from linfit.notices import Notice, distinct
from linfit.options import Options
from linfit.reading.rows import Rows

MISSING_LABELS = ("", "NA", "N/A", "n/a", "null", "NULL")


def is_missing_label(labels: Texts, extra: Sequence[str] = ()) -> Mask:
    return np.asarray(pc.is_in(labels, pa.array([*MISSING_LABELS, *extra])))


@dataclass(frozen=True)
class Tally:
    """Arrays have one entry for each numeric column, and `gaps` one more for each of text."""

    used: int
    dropped: int
    gaps: Ints
    low: Floats
    high: Floats
    at_low: Ints  # where the lowest value could be a code for missing: how often it occurs,
    above_low: Floats  # and the next value up
    notices: list[Notice]


def merge_tallies(parts: Sequence[Tally]) -> Tally:
    lows = np.array([part.low for part in parts])
    is_lowest = lows == lows.min(axis=0)
    return Tally(
        used=sum(part.used for part in parts),
        dropped=sum(part.dropped for part in parts),
        gaps=np.sum([part.gaps for part in parts], axis=0),
        low=lows.min(axis=0),
        high=np.max([part.high for part in parts], axis=0),
        at_low=(is_lowest * [part.at_low for part in parts]).sum(axis=0),
        above_low=np.where(is_lowest, [part.above_low for part in parts], lows).min(axis=0),
        notices=distinct(notice for part in parts for notice in part.notices),
    )


class Screen:
    """Applies --missing, and removes rows of weight 0."""

    def __init__(self, design: Design, columns: list[str], options: Options) -> None:
        self.design, self.policy, self.na = design, options.missing, options.na
        self.labels = design.label_features if self.policy in ("drop", "error") else []
        self.columns = [*columns, *self.labels]
        never_filled = set(design.response_columns)
        self.required = np.array([self.policy != "mean" or n in never_filled for n in self.columns])
        self.fills = np.array([design.fills.get(name, np.nan) for name in columns])

    def apply(self, rows: Rows) -> tuple[Rows, Tally]:
        gaps = np.isnan(rows.values)
        if self.labels:
            blanks = (is_missing_label(rows.labels[name], self.na) for name in self.labels)
            gaps = np.vstack([gaps, *blanks])
        present = np.ones(len(rows), bool)
        if self.design.weights is not None:
            present = evaluate(self.design.weights, rows.numbers) != 0
            gaps &= present
        counts, dropped = np.zeros(len(gaps), int), np.zeros(len(rows), bool)
        if gaps.any():
            self._refuse(gaps, rows)
            dropped = gaps[self.required].any(axis=0)
            gaps[~self.required] &= ~dropped
            counts = np.count_nonzero(gaps, axis=1)
        if not (kept := present & ~dropped).all():
            rows = rows.take(kept)
        if counts[~self.required].any():
            rows = rows.filled(self.fills)
        return rows, _tally(rows, int(dropped.sum()), counts)

    def _refuse(self, gaps: Mask, rows: Rows) -> None:
        if self.policy == "error":
            row, column = np.argwhere(gaps.T)[0]
            raise DataError(
                f"{rows.place(row)}, column {self.columns[column]}: the value is missing. "
                "Fill it in, or use --missing drop or --missing mean."
            )


def _tally(rows: Rows, dropped: int, gaps: Ints) -> Tally:
    values = rows.values
    low = np.fmin.reduce(values, axis=1, initial=np.inf)
    high = np.fmax.reduce(values, axis=1, initial=-np.inf)
    at_low, above_low = np.zeros(len(low), int), low.copy()
    nines = np.isin(low, [-9.9, -9.99, -99.9, -99.99, -999.9, -999.99, -9999.9, -9999.99])
    if (codes := (low <= -9) & ((low == np.trunc(low)) | nines)).any():
        suspects = values[codes]
        is_low = suspects == low[codes, None]
        at_low[codes] = np.count_nonzero(is_low, axis=1)
        above_low[codes] = np.fmin.reduce(np.where(is_low, np.inf, suspects), axis=1)
    return Tally(len(rows), dropped, gaps, low, high, at_low, above_low, rows.notices)
