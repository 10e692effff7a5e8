"""Sums of other columns, from the sums alone: S → AᵀSA, in extended precision.

Taking fewer terms, changing the target, moving the centres and filling in means are all this one
step, since each new column is a linear combination of the old.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import combinations

import numpy as np

from linfit.accumulate.column_stats import ColumnStats, Peaks
from linfit.accumulate.cross_products import Cross, CrossProducts, Levels
from linfit.accumulate.stats import SufficientStats
from linfit.arrays import Floats
from linfit.design.centring import expansion
from linfit.design.layout import split_labels
from linfit.design.matrix import join_labels
from linfit.design.spec import ModelSpec
from linfit.design.terms import Design, Term, Variable, categories, term_name
from linfit.errors import NeedsRows
from linfit.linalg.double_double import DoubleDouble

type Combination = Mapping[int, Fraction]  # of old columns, each with its coefficient
type Monomial = frozenset[Variable]  # a term without its centres


def combined(products: CrossProducts, columns: Sequence[Combination]) -> CrossProducts:
    """Returns the products of new dense columns, each a combination of the old ones."""
    if all(list(column.values()) == [1] for column in columns):
        return products.among(np.array([next(iter(column)) for column in columns]))
    depth = max(map(len, columns))
    padded = [[*column.items(), *[(0, Fraction(0))] * (depth - len(column))] for column in columns]
    sources = np.array([[source for source, _ in own] for own in padded]).T
    highs = np.array([[float(factor) for _, factor in own] for own in padded]).T
    lows = np.array([[float(f - Fraction(float(f))) for _, f in own] for own in padded]).T

    def along(parts: Floats) -> Floats:
        """Combines the rows of a (parts, old columns, any) array."""
        whole = DoubleDouble.of_parts(parts)
        addends = (
            whole[source] * DoubleDouble(high[:, None], low[:, None])
            for source, high, low in zip(sources, highs, lows)
        )
        return sum(addends, next(addends)).parts

    assert products.dense is not None, "rows are held only where no column is shifted anew"
    kept = len(products.dense)
    levels = [replace(own, sums=along(own.sums)[:kept]) for own in products.levels]
    return replace(
        products, dense=along(along(products.dense).swapaxes(1, 2))[:kept], levels=levels
    )


def recast(stats: SufficientStats, spec: ModelSpec) -> SufficientStats:
    """The statistics of the same rows for other terms and centres. Raises NeedsRows."""
    old, new = stats.spec.design, spec.design
    stored = _dense_terms(old)
    places = {frozenset(term): place for place, term in enumerate(stored)}
    columns = [_combination(term, stored, places) for term in _dense_terms(new)]
    terms = [_stored_place(term, old) for term in new.categorical]
    folds = tuple(_with_terms(combined(fold, columns), old, new, terms) for fold in stats.folds)
    numbers = [_number_place(name, stats.spec) for name in spec.number_columns]
    return replace(
        stats,
        spec=spec,
        folds=folds,
        columns=_with_columns(stats, spec, numbers),
        peaks=_moved_peaks(stats.peaks, columns, terms),
        checksums=stats.checksums[[*numbers, -1]],
        outside=stats.outside and replace(stats.outside, stats=_alike(stats.outside.stats, new)),
    )


def _alike(stats: SufficientStats, design: Design) -> SufficientStats:
    return recast(stats, replace(stats.spec, design=design))


def _dense_terms(design: Design) -> list[Term]:
    return [(), *design.dense, (design.target,)]


def _combination(term: Term, stored: Sequence[Term], places: Mapping[Monomial, int]) -> Combination:
    """Writes a term as a combination of stored columns, by cancelling its highest power again and
    again.
    """
    left, result = _polynomial(term), {}
    while left:
        highest = max(left, key=lambda monomial: sum(variable.power for variable in monomial))
        if highest not in places:
            raise NeedsRows(f"The term {term_name(term)}")
        factor = result[places[highest]] = left[highest]
        for monomial, coefficient in _polynomial(stored[places[highest]]).items():
            left[monomial] = left.get(monomial, Fraction(0)) - factor * coefficient
        left = {monomial: coefficient for monomial, coefficient in left.items() if coefficient}
    return result


def _polynomial(term: Term) -> dict[Monomial, Fraction]:
    lower = {monomial: coefficient for monomial, coefficient, _ in expansion(term)}
    return {frozenset(term): Fraction(1), **lower}


def _stored_place(term: Term, old: Design) -> int:
    def centres(own: Term) -> dict[Variable, float]:
        return {variable: variable.centre for variable in own}

    for place, stored in enumerate(old.categorical):
        if centres(stored) == centres(term):
            return place
    raise NeedsRows(f"The term {term_name(term)}, as a category,")


def _number_place(name: str, old: ModelSpec) -> int:
    if name not in old.number_columns:
        raise NeedsRows(f"The column {name}")
    return old.number_columns.index(name)


def _with_terms(
    products: CrossProducts, old: Design, new: Design, places: list[int]
) -> CrossProducts:
    """Keeps only the categorical terms at these places, in that order."""

    def levels(place: int, term: Term) -> Levels:
        own, names = products.levels[place], categories(old.categorical[place])
        if names == categories(term):
            return own
        parts = dict(zip(names, split_labels(own.labels, len(names))))
        return replace(own, labels=join_labels([parts[name] for name in categories(term)]))

    def cross(a: int, b: int) -> Cross:
        own = products.crosses[min(a, b), max(a, b)]
        return own if a < b else Cross(own.second, own.first, own.sums)

    return replace(
        products,
        levels=[levels(*own) for own in zip(places, new.categorical)],
        crosses={
            (i, j): cross(places[i], places[j]) for i, j in combinations(range(len(places)), 2)
        },
    )


def _with_columns(stats: SufficientStats, spec: ModelSpec, numbers: list[int]) -> ColumnStats:
    own = stats.columns
    labels = dict(zip(stats.spec.label_gaps, own.gaps[len(stats.spec.number_columns) :]))
    gaps = np.array([*own.gaps[numbers], *(labels.get(name, 0) for name in spec.label_gaps)], int)
    return replace(
        own, gaps=gaps, sums=own.sums[numbers], bottom=own.bottom[numbers], top=own.top[numbers]
    )


def _moved_peaks(peaks: Peaks, columns: Sequence[Combination], terms: list[int]) -> Peaks:
    """Gives the new columns' extremes: exactly for one that is only shifted, and otherwise as a
    bound.
    """
    ends = np.array([peaks.low, peaks.high])
    with np.errstate(invalid="ignore"):  # where there are no rows, they are infinite
        spans = [
            sum(float(factor) * ends[:: 1 if factor > 0 else -1, j] for j, factor in own.items())
            for own in columns
        ]
    low, high = np.where(np.isfinite(peaks.low[0]), np.array(spans, float).T, ends[:, :1])
    return Peaks(low, high, peaks.levels[terms], peaks.weight)
