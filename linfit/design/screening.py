"""Decides which rows are used."""

from typing import NamedTuple

import numpy as np

from linfit.arrays import Ints, Mask
from linfit.data.rows import Rows
from linfit.design.expressions import evaluate
from linfit.design.labels import is_missing_label
from linfit.design.spec import ModelSpec
from linfit.errors import DataError


class Gaps(NamedTuple):
    dropped: int  # rows
    counts: Ints  # of missing values, in each of the spec's `gap_columns`
    cells: Mask | None = None  # where those are, if there are any
    rows: Mask | None = None  # those that were dropped
    filled: Mask | None = None  # the cells, in the rows that are left
    weightless: int = 0  # rows of weight 0
    held_out: int = 0


class Screen:
    """Applies --missing, and removes rows of weight 0."""

    def __init__(self, spec: ModelSpec) -> None:
        design, columns = spec.design, spec.number_columns
        self.design, self.policy, self.na = design, spec.missing, spec.na
        self.columns, self.labels = spec.gap_columns, spec.label_gaps
        self.fillable, self.lags = spec.fillable, spec.timing.lags if spec.timing else {}
        is_required = [self.policy != "mean" or name not in self.fillable for name in columns]
        self.required = np.array([*is_required, *[True] * len(self.labels)])
        self.fills = np.array([design.fills.get(name, np.nan) for name in columns])

    def apply(self, rows: Rows) -> tuple[Rows, Gaps]:
        gaps = np.isnan(rows.values)
        if self.labels:
            blanks = (
                is_missing_label(rows.labels[name], self.na, kept)
                for name, kept in self.labels.items()
            )
            gaps = np.vstack([gaps, *blanks])
        present = np.ones(len(rows), bool)
        if self.design.weights is not None:
            present = evaluate(self.design.weights, rows) != 0
            gaps &= present
        counts, dropped = np.zeros(len(gaps), int), np.zeros(len(rows), bool)
        if gaps.any():
            self._refuse(gaps, rows)
            dropped = gaps[self.required].any(axis=0)
            gaps[~self.required] &= ~dropped
            counts = np.count_nonzero(gaps, axis=1)
        if not (kept := present & ~dropped).all():
            rows = rows.take(np.flatnonzero(kept))
        filled = None
        if counts[~self.required].any():
            filled, rows = np.isnan(rows.values), rows.filled(self.fills)
        return rows, Gaps(
            int(dropped.sum()),
            counts,
            gaps if counts.any() else None,
            dropped,
            filled,
            int((~present).sum()),
        )

    def _refuse(self, gaps: Mask, rows: Rows) -> None:
        if self.policy != "error":
            return
        is_read = [name not in self.lags for name in self.columns]  # a series must start somewhere
        for row, column in np.argwhere(gaps.T & is_read)[:1].tolist():
            raise DataError(
                f"{rows.location(row)}, column {self.columns[column]}: the value is missing. "
                "Fill it in, or use --missing drop"
                + " or --missing mean" * (self.columns[column] in self.fillable)
                + "."
            )
