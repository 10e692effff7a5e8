"""What the user should know about the rows and columns that went into a fit."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow.compute as pc

from linfit.accumulate.column_stats import ColumnStats, Extremes
from linfit.accumulate.stats import SufficientStats
from linfit.arrays import Floats, Ints, Mask, Texts
from linfit.data.texts import end_to_end
from linfit.design.centring import is_linear
from linfit.design.condition import condition_notices
from linfit.design.labels import is_missing_label, number_labels
from linfit.design.layout import ColumnLayout
from linfit.design.spec import ModelSpec
from linfit.design.terms import term_name
from linfit.notices import Notice, count, listing, note, option, warning

_WARN_ABOVE_SHARE_DROPPED = 0.05
# Lags always cost each series its first rows. Losing more than this suggests a wrong time step.
_WARN_ABOVE_SHARE_UNLAGGED = 1 / 3
_TOTAL_ROUNDING, _TOTAL_ROWS = 1e-5, 5  # among fewer rows, one may equal the rest by chance


def reading_notices(spec: ModelSpec, stats: ColumnStats) -> Iterator[Notice]:
    """Notices on the input as a whole, whatever groups it is then fitted in."""
    yield from stats.notices
    yield from spec.notices
    yield from condition_notices(spec.selection.where, stats.findings)
    yield from _row_counter(spec, stats)
    if stats.weightless:
        yield note("rows-excluded", f"Left out {count(stats.weightless, 'row')} of weight 0.")


def row_notices(stats: SufficientStats, layout: ColumnLayout) -> Iterator[Notice]:
    """Notices on the rows of one fit: their gaps, odd values and levels."""
    spec, columns, products = stats.spec, stats.columns, stats.total.dense
    yield from gap_notices(spec, columns.used, columns.dropped, columns.gaps)
    yield from code_notices(spec, columns.bottom, columns.top)
    if products is not None:
        origins = np.array([0, *(t[0].centre for t in (*spec.design.dense, (spec.design.target,)))])
        yield from total_notices(
            spec, columns.high, products[0, 0], products[0].diagonal(), origins
        )
    yield from level_notices(spec, [own.labels for own in stats.total.levels], layout)


def _row_counter(spec: ModelSpec, stats: ColumnStats) -> Iterator[Notice]:
    if (name := spec.selection.counter) and stats.findings.first_column.count_from_one:
        message = f"{name} counts the rows from 1, and was fitted as a feature."
        yield note("row-counter", f"{message} If it is a label, use {option('--drop', name)}.")


def _by_column(names: list[str], counts: Ints) -> str:
    worst = (j for j in np.argsort(-counts, kind="stable") if counts[j])
    return listing([f"{names[j]} ({counts[j]:,})" for j in worst], 6)


def gap_notices(spec: ModelSpec, used: int, dropped: int, gaps: Ints) -> Iterator[Notice]:
    names = spec.gap_columns
    is_number = np.arange(len(names)) < len(spec.number_columns)
    filled = np.array([name in spec.design.fills for name in names], bool) & is_number
    if dropped:
        share = dropped / (dropped + used)
        lacking = gaps * ~filled
        worst = names[lacking.argmax()]
        message = (
            f"Dropped {count(dropped, 'row')} ({share:.1%}) with missing values: "
            f"{_by_column(names, lacking) or 'in other columns of the sums'}."
        )
        features = spec.design.features
        lags = spec.timing.lags if spec.timing else {}
        optional = features - {*spec.design.response_columns, *spec.absorbed_columns, *lags}
        if lacking.any() and worst in optional:
            fixes = ["--missing mean"] if worst in spec.fillable else []
            fixes += [option("--drop", worst)] if len(features) > 1 else []
            message += f" To keep more, use {' or '.join(fixes)}." if fixes else ""
        others = sum(gap for name, gap in zip(names, lacking) if name not in lags)
        is_grave = min(share, others / (dropped + used)) > _WARN_ABOVE_SHARE_DROPPED
        is_grave |= share > _WARN_ABOVE_SHARE_UNLAGGED
        yield (warning if is_grave else note)("rows-dropped", message)
    if (gaps * filled).any():
        columns = _by_column(names, gaps * filled)
        is_mostly = 2 * int((gaps * filled).max()) > used
        message = f"Filled missing values with the column's mean: {columns}."
        yield (warning if is_mostly else note)(
            "values-filled", message + " That is most of the rows." * is_mostly
        )


def stands_apart(near: Extremes, far: Extremes, sign: int) -> Mask:
    """Which columns have an extreme that recurs apart from the rest, as a code for missing does."""
    with np.errstate(invalid="ignore"):
        gap, span = near.next - near.least, -far.least - near.next
    only_negative = (sign > 0) & (near.next >= 0) & (near.least != far.least)
    is_apart = (gap > 2 * span) | (only_negative & (near.least <= -99) & (gap > span / 20))
    # A scale of a few whole steps may well start at -1, and a measurement may not.
    is_measured = (span > 10) | (span != np.trunc(span)) | (gap != np.trunc(gap))
    is_apart = np.where(near.least == -1, only_negative & is_measured, is_apart)
    return np.asarray((near.counts > 1) & (span > 0) & np.isfinite(span) & is_apart)


def code_notices(spec: ModelSpec, bottom: Extremes, top: Extremes) -> Iterator[Notice]:
    for sign, near, far in (1, bottom, top), (-1, top, bottom):
        suspect = stands_apart(near, far, sign)
        for code in np.unique(near.least[suspect]):
            counts, text = near.counts * (suspect & (near.least == code)), f"{sign * code:.15g}"
            yield warning(
                "possible-missing-code",
                f"{text} recurs apart from the other values in "
                f"{_by_column(spec.number_columns, counts)}, and was fitted as a "
                f"number. If it means missing, use {option('--na', text)}.",
            )


def hold_total(
    spec: ModelSpec, highs: Floats, sums: Floats, squares: Floats, origins: Floats
) -> Mask:
    """For each numeric column, whether its highest value is half of its sum.

    That gives away a totals row with no label, if it holds for the target and for one more column.
    `sums` and `squares` are those of the dense columns, each less its origin.
    """
    design, found = spec.design, np.zeros(highs.shape, bool)
    for j, term in enumerate([*design.dense, (design.target,)], 1):
        if is_linear(term) and (at := spec.selection.index.get(term[0].name)) is not None:
            high, total = highs[at], sums[j] + sums[0] * origins[j]
            # Two equal values among zeros would pass the first test alone.
            is_single = squares[j] + origins[j] * (sums[j] + total) < 1.99 * high * high
            found[at] = (np.abs(total - 2 * high) < _TOTAL_ROUNDING * high) & is_single
    target = spec.selection.index.get(design.target.name)
    if target is None or design.weights is not None:
        return np.zeros(highs.shape, bool)
    return np.asarray(found & found[target] & (found.sum(axis=0) > 1) & (sums[0] >= _TOTAL_ROWS))


def total_notices(
    spec: ModelSpec, highs: Floats, sums: Floats, squares: Floats, origins: Floats
) -> Iterator[Notice]:
    if len(found := np.flatnonzero(hold_total(spec, highs, sums, squares, origins))):
        values = [f"{spec.number_columns[j]} is {highs[j]:.15g}" for j in found]
        yield warning(
            "total-row",
            f"The row where {listing(values, 4)} holds the sums of all the others, and was "
            "fitted. If it is a totals row, delete it, or label it Total.",
        )


def level_notices(
    spec: ModelSpec, labels: Sequence[Texts], layout: ColumnLayout
) -> Iterator[Notice]:
    with_missing, single = [], []
    for term, seen, coded in zip(spec.design.categorical, labels, layout.levels):
        if len(term) > 1:
            continue
        if is_missing_label(seen, spec.na).any():
            with_missing.append(term_name(term))
        if not len(coded):
            single.append(term_name(term))
        if twins := _case_twins(seen):
            yield warning(
                "similar-levels",
                f"Levels of {term_name(term)} differ only in case, and were kept apart: "
                f"{listing(twins, 6)}. If they are the same, spell them alike.",
            )
    if with_missing:
        yield note(
            "missing-level",
            f"Blank or NA is a level of its own in {listing(with_missing, 6)}. "
            "To drop those rows instead, use --missing drop.",
        )
    if single:
        message = f"No terms for {listing(single)}: only one level occurs in the rows used."
        yield note("column-skipped", message)


def _case_twins(labels: Texts) -> list[str]:
    written = bytes(end_to_end(labels))
    if written.isascii() and written in (written.lower(), written.upper()):  # one case throughout
        return []
    codes, _ = number_labels(pc.utf8_lower(labels))
    twins = labels.filter(np.bincount(codes)[codes] > 1).to_pylist()
    return [repr(label) for label in sorted(twins, key=lambda label: (label.lower(), label))]
