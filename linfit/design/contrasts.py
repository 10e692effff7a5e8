"""Puts each category's levels in order, and chooses which are baselines."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.arrays import Ints, Mask, Texts
from linfit.data.levels import as_level
from linfit.design.labels import (
    is_missing_label,
    number_labels,
)
from linfit.design.layout import BASELINE, ColumnLayout, split_labels
from linfit.design.terms import Design, Term, Variable, categories
from linfit.errors import DataError
from linfit.notices import excerpt, suggestion
from linfit.system.parallel import in_parallel

_MANY_LEVELS = 100_000  # whose sorting outlasts the start of a thread


def lay_out(
    design: Design,
    seen: Sequence[Texts],
    keep_all: bool,
    na: Sequence[str] = (),
    chosen: Mapping[str, str] | None = None,
    with_baselines: Sequence[Term] = (),
    given_orders: Mapping[str, Sequence[str]] = frozendict(),
) -> tuple[ColumnLayout, list[Ints]]:
    """Sort each categorical term's labels and choose baselines. Also gives their positions."""
    orders, levels, baselines = [], [], []
    first_absorbed = len(seen) - design.absorbed
    each = _contrasts(design)

    def ranked(index: int) -> list[Ints]:
        parts = split_labels(seen[index], len(each[index]))
        known = (given_orders.get(name, ()) for name in categories(design.categorical[index]))
        return [_ranks(part, na, len(parts) > 1, order) for part, order in zip(parts, known)]

    mapping = in_parallel if sum(map(len, seen)) > _MANY_LEVELS else map
    for index, ranks in enumerate(mapping(ranked, range(len(seen)))):
        labels, contrasts = seen[index], each[index]
        keeps_all = keep_all and index < first_absorbed
        for j, name in enumerate(categories(design.categorical[index])):
            if chosen and name in chosen:
                contrasts[j] |= design.categorical[index] in with_baselines
                is_chosen = _matching(name, split_labels(labels, len(ranks))[j], chosen[name])
                ranks[j] = np.where(is_chosen, 0, ranks[j] + (ranks[j] < ranks[j][is_chosen][0]))
        is_baseline = np.zeros(len(labels), bool)
        for rank, has_baseline in zip(ranks, contrasts):
            is_baseline |= (rank == 0) & (has_baseline and not keeps_all)
        order = np.lexsort(ranks) if len(ranks) > 1 else _inverse(ranks[0])
        if index >= first_absorbed:  # crossed or not, it gives up one level for the intercept
            is_baseline = np.arange(len(labels)) == order[0]
        orders.append(order[~is_baseline[order]])
        levels.append(labels.take(orders[-1]))
        baselines.append(labels.take(order[is_baseline[order]]))
    layout = ColumnLayout(design, levels, baselines)
    positions: list[Ints] = [np.full(len(labels), BASELINE, np.int32) for labels in seen]
    for position, order, start in zip(positions, orders, layout.level_starts):
        position[order] = start + np.arange(len(order))
    return layout, positions


def _matching(name: str, labels: Texts, level: str) -> Mask:
    wanted = as_level("" if level == "(blank)" else level)
    if (found := np.asarray(pc.equal(labels, wanted))).any():
        return found
    hint = suggestion(level, labels.unique()[:5000].to_pylist())
    raise DataError(f"--baseline: {name} has no level {excerpt(level)} in the rows used. {hint}")


def sorted_order(labels: Texts, columns: int, na: Sequence[str]) -> Ints:
    """The order that sorts distinct labels, each of which joins the levels of so many columns."""
    return np.lexsort(
        [_ranks(part, na, columns > 1) for part in split_labels(labels, columns)[::-1]]
    )


def _ranks(labels: Texts, na: Sequence[str], repeats: bool, given: Sequence[str] = ()) -> Ints:
    """Each label's rank from 0: in any given order, by value if all are numbers, or else by code
    point. Missing ones come last.
    """
    if repeats:
        codes, distinct = number_labels(labels)
        return _ranks(distinct, na, False, given).take(codes)
    is_missing = is_missing_label(labels, na)
    keys = {"missing": is_missing} if is_missing.any() else {}
    if given:
        keys["given"] = pc.index_in(labels, pa.array(given, pa.string())).fill_null(len(given))
    with suppress(pa.ArrowInvalid):
        present = pc.if_else(is_missing, "0", labels) if "missing" in keys else labels
        present.slice(0, 10).cast(pa.float64())  # failing on all of a million words is slow
        keys["value"] = present.cast(pa.float64())
    keys["text"] = labels
    order = pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys])
    return _inverse(np.asarray(order).astype(np.intp))


def _inverse(permutation: Ints) -> Ints:
    inverse = np.empty_like(permutation)
    inverse[permutation] = np.arange(len(permutation))
    return inverse


def _contrasts(design: Design) -> list[list[bool]]:
    """For each category of each categorical term, whether it gives up its first level.

    It does if an earlier term already spans the term without that category, as in R.
    """
    spans = {frozenset(term) for term in design.terms if not categories(term)}
    earlier = [frozenset(term) for term in design.absorbed_terms]
    result = []
    for term in design.categorical:
        whole = frozenset(term)
        rests = [whole - {variable} for variable in term if variable.categorical]
        result.append([rest in spans or any(_spans(e, rest) for e in earlier) for rest in rests])
        earlier.append(whole)
    return result


def _spans(term: frozenset[Variable], part: frozenset[Variable]) -> bool:
    return part <= term and all(variable.categorical for variable in term - part)
