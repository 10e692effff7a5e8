"""What the user should know about the rows and columns that went into a fit."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from linfit.arrays import Ints, Texts
from linfit.design.centring import is_linear
from linfit.design.expressions import Expression
from linfit.design.labels import number_labels
from linfit.design.screening import is_missing_label
from linfit.design.terms import term_name
from linfit.model.study import Study
from linfit.notices import Notice, count, listing, note, option, warning
from linfit.reading.records import end_to_end

_WARN_ABOVE_SHARE_DROPPED = 0.05


def data_notices(study: Study) -> list[Notice]:
    return [
        *study.digest.tally.notices,
        *study.choice.notices,
        *_gaps(study),
        *_missing_codes(study),
        *_hidden_total(study),
        *_levels(study),
    ]


def _by_column(names: list[str], counts: Ints) -> str:
    worst = (j for j in np.argsort(-counts, kind="stable") if counts[j])
    return listing([f"{names[j]} ({counts[j]:,})" for j in worst], 6)


def _gaps(study: Study) -> Iterator[Notice]:
    tally, names = study.digest.tally, study.gap_columns
    filled = np.array([name in study.design.fills for name in names], bool)
    if tally.dropped:
        share = tally.dropped / (tally.dropped + tally.used)
        lacking = tally.gaps * ~filled
        worst = names[lacking.argmax()]
        message = (
            f"Dropped {count(tally.dropped, 'row')} ({share:.1%}) with missing values: "
            f"{_by_column(names, lacking)}."
        )
        if worst not in study.design.response_columns:
            fill = "--missing mean or " if worst in study.number_columns else ""
            message += f" To keep more, use {fill}{option('--drop', worst)}."
        yield (warning if share > _WARN_ABOVE_SHARE_DROPPED else note)("rows-dropped", message)
    if (tally.gaps * filled).any():
        columns = _by_column(names, tally.gaps * filled)
        yield note("values-filled", f"Filled missing values with the column's mean: {columns}.")


def _missing_codes(study: Study) -> Iterator[Notice]:
    tally = study.digest.tally
    gap, span = tally.above_low - tally.low, tally.high - tally.above_low
    lone_negative = (tally.above_low >= 0) & (tally.low <= -99) & (tally.low != -tally.high)
    far = (gap > 2 * span) | (lone_negative & (gap > span / 20))
    suspect = (tally.at_low > 1) & (span > 0) & far
    for code in np.unique(tally.low[suspect]):
        columns = _by_column(study.number_columns, tally.at_low * (suspect & (tally.low == code)))
        yield warning(
            "possible-missing-code",
            f"{code:.15g} recurs far below the other values in {columns}, and was fitted as a "
            f"number. If it means missing, use {option('--na', f'{code:.15g}')}.",
        )


def _hidden_total(study: Study) -> Iterator[Notice]:
    """A totals row with no label shows by arithmetic: it holds half of each column's sum."""
    design, tally, products = study.design, study.digest.tally, study.summary.products
    if products is None or design.weights is not None or tally.used < 5:
        return
    highs: dict[Expression, float] = dict(zip(study.number_columns, tally.high.tolist()))
    summed = {}
    for j, term in enumerate([*design.dense, (design.target,)], 1):
        if is_linear(term) and (high := highs.get(term[0].source, 0)) > 0:
            centre, shifted = term[0].centre, float(products[0, 0, j])
            total = shifted + tally.used * centre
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


def _levels(study: Study) -> Iterator[Notice]:
    with_missing, single = [], []
    for term, seen, coded in zip(study.design.grouped, study.summary.levels, study.coding.levels):
        if len(term) > 1:
            continue
        if is_missing_label(seen.labels, study.options.na).any():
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
