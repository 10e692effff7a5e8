"""What the user should know about the rows and columns that went into a fit."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from linfit.accumulate.column_stats import ColumnStats
from linfit.accumulate.stats import SufficientStats
from linfit.arrays import Ints, Texts
from linfit.data.texts import end_to_end
from linfit.design.centring import is_linear
from linfit.design.condition import condition_notices
from linfit.design.expressions import Expression
from linfit.design.labels import is_missing_label, number_labels
from linfit.design.layout import ColumnLayout
from linfit.design.spec import ModelSpec
from linfit.design.terms import term_name
from linfit.notices import Notice, count, listing, note, option, warning

_WARN_ABOVE_SHARE_DROPPED = 0.05


def data_notices(spec: ModelSpec, stats: SufficientStats, layout: ColumnLayout) -> list[Notice]:
    return [
        *reading_notices(spec, stats.columns),
        *_hidden_total(spec, stats),
        *_levels(spec, stats, layout),
    ]


def reading_notices(spec: ModelSpec, stats: ColumnStats) -> list[Notice]:
    return [
        *stats.notices,
        *spec.notices,
        *condition_notices(spec.selection.where, stats.findings),
        *_row_counter(spec, stats),
        *_gaps(spec, stats),
        *_missing_codes(spec, stats),
    ]


def _row_counter(spec: ModelSpec, stats: ColumnStats) -> Iterator[Notice]:
    if (name := spec.selection.counter) and stats.findings.first_column.count_from_one:
        message = f"{name} counts the rows from 1, and was fitted as a feature."
        yield note("row-counter", f"{message} If it is a label, use {option('--drop', name)}.")


def _by_column(names: list[str], counts: Ints) -> str:
    worst = (j for j in np.argsort(-counts, kind="stable") if counts[j])
    return listing([f"{names[j]} ({counts[j]:,})" for j in worst], 6)


def _gaps(spec: ModelSpec, stats: ColumnStats) -> Iterator[Notice]:
    names = spec.gap_columns
    is_number = np.arange(len(names)) < len(spec.number_columns)
    filled = np.array([name in spec.design.fills for name in names], bool) & is_number
    if stats.dropped:
        share = stats.dropped / (stats.dropped + stats.used)
        lacking = stats.gaps * ~filled
        worst = names[lacking.argmax()]
        message = (
            f"Dropped {count(stats.dropped, 'row')} ({share:.1%}) with missing values: "
            f"{_by_column(names, lacking)}."
        )
        features = spec.design.features
        if worst in features - {*spec.design.response_columns, *spec.absorbed}:
            fixes = ["--missing mean"] if is_number[lacking.argmax()] else []
            fixes += [option("--drop", worst)] if len(features) > 1 else []
            message += f" To keep more, use {' or '.join(fixes)}." if fixes else ""
        yield (warning if share > _WARN_ABOVE_SHARE_DROPPED else note)("rows-dropped", message)
    if stats.weightless:
        yield note("rows-excluded", f"Left out {count(stats.weightless, 'row')} of weight 0.")
    if (stats.gaps * filled).any():
        columns = _by_column(names, stats.gaps * filled)
        is_mostly = 2 * int((stats.gaps * filled).max()) > stats.used
        message = f"Filled missing values with the column's mean: {columns}."
        yield (warning if is_mostly else note)(
            "values-filled", message + " That is most of the rows." * is_mostly
        )


def _missing_codes(spec: ModelSpec, stats: ColumnStats) -> Iterator[Notice]:
    for sign, near, far in (1, stats.bottom, stats.top), (-1, stats.top, stats.bottom):
        gap, span = near.next - near.least, -far.least - near.next
        only_negative = (sign > 0) & (near.next >= 0) & (near.least != far.least)
        is_apart = (gap > 2 * span) | (only_negative & (near.least <= -99) & (gap > span / 20))
        # A measurement: a scale of a few whole steps may well start at -1.
        is_measured = (span > 10) | (span != np.trunc(span)) | (gap != np.trunc(gap))
        is_apart = np.where(near.least == -1, only_negative & is_measured, is_apart)
        suspect = (near.counts > 1) & (span > 0) & np.isfinite(span) & is_apart
        for code in np.unique(near.least[suspect]):
            counts, text = near.counts * (suspect & (near.least == code)), f"{sign * code:.15g}"
            yield warning(
                "possible-missing-code",
                f"{text} recurs apart from the other values in "
                f"{_by_column(spec.number_columns, counts)}, and was fitted as a "
                f"number. If it means missing, use {option('--na', text)}.",
            )


def _hidden_total(spec: ModelSpec, whole: SufficientStats) -> Iterator[Notice]:
    """A totals row with no label shows by arithmetic: it holds half of each column's sum."""
    design, stats, products = (
        spec.design,
        whole.columns,
        whole.total.dense,
    )
    if products is None or design.weights is not None or stats.used < 5:
        return
    highs: dict[Expression, float] = dict(zip(spec.number_columns, stats.high.tolist()))
    summed = {}
    for j, term in enumerate([*design.dense, (design.target,)], 1):
        if is_linear(term) and (high := highs.get(term[0].source, 0)) > 0:
            centre, shifted = term[0].centre, float(products[0, 0, j])
            total = shifted + stats.used * centre
            squares = float(products[0, j, j]) + centre * (shifted + total)
            # Two equal values among zeros would pass the first test alone.
            if abs(total - 2 * high) < 1e-5 * high and squares < 1.99 * high * high:
                summed[term[0].name] = f"{term[0].name} is {high:.15g}"
    if design.target.name in summed and len(summed) > 1:
        yield warning(
            "total-row",
            f"The row where {listing(list(summed.values()), 4)} holds the sums of all the others, "
            "and was fitted. If it is a totals row, delete it, or put it last, labelled Total.",
        )


def _levels(spec: ModelSpec, whole: SufficientStats, layout: ColumnLayout) -> Iterator[Notice]:
    with_missing, single = [], []
    for term, seen, coded in zip(spec.design.categorical, whole.total.levels, layout.levels):
        if len(term) > 1:
            continue
        if is_missing_label(seen.labels, spec.na).any():
            with_missing.append(term_name(term))
        if not len(coded):
            single.append(term_name(term))
        if twins := _case_twins(seen.labels):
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
