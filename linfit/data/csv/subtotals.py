"""Tells subtotals from rows of data with such a label, by their numbers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from linfit.arrays import Floats
from linfit.data import numbers
from linfit.data.columns import Column
from linfit.data.csv import totals
from linfit.data.csv.cells import read_cells
from linfit.data.csv.raw_block import RawBlock
from linfit.data.csv.totals import Totals

_ROUNDING = 1e-3  # a sheet shows rounded addends, and sums the unrounded ones
_STARTS_TRIED = 1000  # how many earlier totals a sum may reach back over, short of the top
_CLEARLY_DATA = 100  # rows of one label that are no sums, after which the rest are not tried


def judge_totals(blocks: Iterable[RawBlock], columns: Sequence[Column], known: Totals) -> Totals:
    """A label marks subtotals if most of its rows are sums. Otherwise, if it recurs, it is data."""
    numeric = [j for j, column in enumerate(columns) if column.kind == "number"]
    running = np.zeros(len(numeric) + 1)  # the last is the count of rows
    starts = [running]
    sums: dict[str, list[int]] = {}
    misses, inside = Counter[str](), set[str]()
    for raw in blocks:
        raw = replace(raw, layout=replace(raw.layout, totals=Totals()))
        records = np.flatnonzero(raw.is_row)
        cells = map(pc.utf8_trim_whitespace, read_cells(raw, numeric) if numeric else [])
        values = [numbers.read_numbers(text, columns[j].decimal) for j, text in zip(numeric, cells)]
        table = np.array([*values, np.ones(len(records))])
        misses.update(raw.label(record) for record in raw.closing.totals)
        done, lines = 0, raw.origin.numbers(np.arange(len(records)))
        for row in np.flatnonzero(raw.labelled(totals.SUMMARY)[records]).tolist():
            label = raw.label(int(records[row]))
            if misses[label] > max(_CLEARLY_DATA, 2 * len(sums.get(label, ()))):
                continue
            running, done = running + np.nansum(table[:, done:row], axis=1), row + 1
            is_total = totals.is_subtotal(label)
            if is_total and _is_sum(table[:-1, row], running, starts):
                sums.setdefault(label, []).append(int(lines[row]))
            else:
                running = running + np.nan_to_num(table[:, row])
                misses[label] += 1
                inside.add(label)
            starts += [running] * is_total
        running = running + np.nansum(table[:, done:], axis=1)
    subtotals = {
        label for label, lines in sums.items() if len(lines) > misses[label] * (label in inside)
    }
    recurring = {label for label in inside if misses[label] + len(sums.get(label, ())) > 1}
    return Totals(
        subtotals=frozenset(line for label in subtotals for line in sums[label]),
        ordinary=frozenset(recurring - subtotals) | known.levels,
        levels=known.levels,
    )


def _is_sum(row: Floats, running: Floats, starts: Sequence[Floats]) -> bool:
    """Whether most numbers are sums since some start. Means count too, beside a sum."""
    since = running - np.array([starts[0], *starts[-_STARTS_TRIED:]])
    sums, counts = np.hsplit(since[since[:, -1] > 0], [-1])
    is_sum = (np.abs(sums - row) <= _ROUNDING * np.abs(row)) & (row != 0)
    is_mean = np.abs(sums / counts - row) <= 10 * _ROUNDING * np.abs(row)
    most = 2 * (is_sum | is_mean).sum(axis=1) > np.isfinite(row).sum()
    return bool((is_sum.any(axis=1) & most).any())
