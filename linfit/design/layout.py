"""Gives every term and level its position in θ, once all the levels are known."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.arrays import Floats, Ints, Mask, Texts
from linfit.data.columns import unique_names
from linfit.data.conversion import as_labels
from linfit.data.texts import matches
from linfit.design.labels import (
    MISSING_LABELS,
    LabelIndex,
    is_missing_label,
    number_labels,
    seldom_repeat,
)
from linfit.design.matrix import JOINT, ModelMatrix
from linfit.design.terms import Design, Term, Variable, categories, term_name
from linfit.errors import DataError
from linfit.notices import excerpt, suggestion
from linfit.system.parallel import in_parallel

BASELINE, UNSEEN = -1, -2  # positions for levels that have no coefficient
# Labels that spreadsheets and pandas write in more than one way.
_RESPELLED = rf"^(?:(?i:true|false)|-?[0-9]+\.0|{'|'.join(MISSING_LABELS)})$"


_MANY_LEVELS = 100_000  # whose sorting outlasts the start of a thread
_NA = pa.array(["NA"])


def _respelled(label: str, in_case: Callable[[str], str]) -> str:
    """Only true and false change case: NA must not become the level Na."""
    return "" if label in MISSING_LABELS else in_case(label.removesuffix(".0"))


@dataclass(frozen=True)
class ColumnLayout:
    design: Design
    levels: list[Texts]  # for each grouped term, the levels that have a coefficient, in order
    baselines: list[Texts]  # and those that the other terms stand for

    @cached_property
    def _is_grouped(self) -> Mask:
        return np.array([bool(categories(term)) for term in self.design.terms])

    @cached_property
    def bounds(self) -> Ints:
        """Term k has the positions from bounds[k] up to bounds[k + 1]."""
        sizes = np.ones(len(self.design.terms), int)
        sizes[self._is_grouped] = [len(levels) for levels in self.levels]
        return np.append(0, np.cumsum(sizes))

    def __len__(self) -> int:
        return int(self.bounds[-1])

    @cached_property
    def group_starts(self) -> Ints:
        return self.bounds[:-1][self._is_grouped]

    @cached_property
    def group_columns(self) -> list[slice]:
        starts = self.group_starts.tolist()
        return [slice(start, start + len(levels)) for start, levels in zip(starts, self.levels)]

    @cached_property
    def dense_columns(self) -> Ints:
        """The positions of the ones and the dense terms. With no intercept the ones have none."""
        positions = self.bounds[:-1][~self._is_grouped]
        return positions if self.design.has_intercept else np.append(BASELINE, positions)

    @cached_property
    def owners(self) -> Ints:
        """For each position, the index of its term."""
        return np.repeat(np.arange(len(self.design.terms)), np.diff(self.bounds))

    @cached_property
    def term_numbers(self) -> dict[Term, int]:
        return {term: k for k, term in enumerate(self.design.terms)}

    def term_at(self, position: int) -> Term:
        return self.design.terms[int(self.owners[position])]

    @cached_property
    def listed(self) -> slice:
        """The columns in θ. Absorbed categories come last, and take the intercept with them."""
        absorbed = self.design.absorbed
        return slice(int(absorbed > 0), int(self.bounds[len(self.design.terms) - absorbed]))

    @property
    def listed_names(self) -> list[str]:
        return self.names[self.listed]

    def name(self, column: int) -> str:
        if column < self.listed.stop:
            return self.names[column]
        group = int(self.group_starts.searchsorted(column, "right")) - 1
        label = self.levels[group].slice(column - self.group_starts[group], 1)
        return str(level_names(self.term_at(column), label)[0])

    @cached_property
    def names(self) -> list[str]:
        """Up to the absorbed columns."""
        groups, terms = iter(self.levels), self.design.terms
        names: list[str] = []
        for term, grouped in zip(terms[: len(terms) - self.design.absorbed], self._is_grouped):
            names += level_names(term, next(groups)).to_pylist() if grouped else [term_name(term)]
        return unique_names(names)

    @cached_property
    def _indexes(self) -> list[LabelIndex]:
        return [LabelIndex(pa.concat_arrays(pair)) for pair in zip(self.levels, self.baselines)]

    def locate(self, group: int, labels: Texts) -> Ints:
        """Each label's position in θ, or BASELINE, or UNSEEN."""
        codes, distinct = (slice(None), labels) if seldom_repeat(labels) else number_labels(labels)
        index = self._indexes[group]
        found = index.find(distinct)
        if len(unseen := np.flatnonzero(found < 0)):
            suspects = unseen[matches(distinct.take(unseen), _RESPELLED)]
            for in_case in str.lower, str.upper, str.title:
                others = [_respelled(key, in_case) for key in distinct.take(suspects).to_pylist()]
                found[suspects] = index.find(pa.array(others, pa.string()))
                suspects = suspects[found[suspects] < 0]
            # A frame's missing value is blank, though its file may have said NA.
            found[suspects[matches(distinct.take(suspects), "^$")]] = index.find(_NA)[0]
        positions = np.where(
            found < len(self.levels[group]), found + self.group_starts[group], BASELINE
        )
        return np.where(found < 0, UNSEEN, positions)[codes]

    def coded(self, matrix: ModelMatrix) -> "CodedMatrix":
        positions = [self.locate(k, group.labels) for k, group in enumerate(matrix.groups)]
        return CodedMatrix(matrix, self.dense_columns, positions)


@dataclass(frozen=True)
class CodedMatrix:
    """A block of X that can multiply coefficients."""

    matrix: ModelMatrix
    dense_columns: Ints
    level_columns: list[Ints]

    def times(self, coefficients: Floats, rows: slice | Ints = slice(None)) -> Floats:
        """X·c as an (m, k) array, for (n, k) coefficients."""
        dense = self.matrix.dense[: len(self.dense_columns), rows]
        result = dense.T @ (coefficients[self.dense_columns] * (self.dense_columns >= 0)[:, None])
        for group, positions in zip(self.matrix.groups, self.level_columns):
            own = coefficients.take(positions[rows], axis=0, mode="clip")
            own[np.flatnonzero(positions[rows] < 0)] = 0
            result += own if group.values is None else own * group.values[rows, None]
        return np.asarray(result)

    def levels(self, size: int) -> Any:
        """The grouped terms' part of X, as a sparse matrix of `size` columns."""
        from scipy.sparse import csr_array

        columns, ones = np.column_stack(self.level_columns), np.ones(len(self.matrix))
        values = np.column_stack(
            [ones if g.values is None else g.values for g in self.matrix.groups]
        )
        starts = np.arange(0, columns.size + 1, columns.shape[1])
        entries = (values * (columns >= 0)).ravel(), columns.clip(0).ravel(), starts
        return csr_array(entries, (len(ones), size))

    def fitted(self, coefficients: Floats) -> Floats:
        return self.times(coefficients[:, None])[:, 0]

    def residuals(self, coefficients: Floats) -> Floats:
        """For training rows, whose last dense column is the target."""
        return np.asarray(self.matrix.dense[-1] - self.fitted(coefficients))

    def squared_lengths(self, root: Floats) -> Floats:
        """‖x·root‖² for each row, a few rows at a time to bound the memory."""
        step = max((1 << 18) // max(root.shape[1], 1), 1)
        starts = range(0, len(self.matrix) + 1, step)
        pieces = (self.times(root, slice(start, start + step)) for start in starts)
        return np.concatenate([np.vecdot(piece, piece) for piece in pieces])


def level_names(term: Term, labels: Texts) -> Texts:
    """Names such as `city=Oslo` and `size:city=Oslo`."""
    parts = iter(split_labels(labels, len(categories(term))))
    pieces = []
    for variable in term:
        pieces += [":", variable.name]
        if variable.categorical:
            part = next(parts)
            pieces += ["=", pc.if_else(pc.equal(part, ""), "(blank)", part)]
    return pc.binary_join_element_wise(*pieces[1:], "")


def split_labels(labels: Texts, count: int) -> list[Texts]:
    if count == 1:
        return [labels]
    parts = pc.split_pattern(labels, JOINT)
    return [pc.list_element(parts, index) for index in range(count)]


def lay_out(
    design: Design,
    seen: Sequence[Texts],
    keep_all: bool,
    na: Sequence[str] = (),
    chosen: Mapping[str, str] | None = None,
) -> tuple[ColumnLayout, list[Ints]]:
    """Sort each grouped term's labels and choose baselines. Also gives each label's position."""
    orders, levels, baselines = [], [], []
    first_absorbed = len(seen) - design.absorbed
    each = _contrasts(design)

    def ranked(index: int) -> list[Ints]:
        parts = split_labels(seen[index], len(each[index]))
        return [_ranks(part, na, repeats=len(parts) > 1) for part in parts]

    mapping = in_parallel if sum(map(len, seen)) > _MANY_LEVELS else map
    for index, ranks in enumerate(mapping(ranked, range(len(seen)))):
        labels, contrasts = seen[index], each[index]
        keeps_all = keep_all and index < first_absorbed
        for j, name in enumerate(categories(design.grouped[index])):
            if chosen and name in chosen:
                is_chosen = _matching(name, split_labels(labels, len(ranks))[j], chosen[name])
                ranks[j] = np.where(is_chosen, 0, ranks[j] + (ranks[j] < ranks[j][is_chosen][0]))
        is_baseline = np.zeros(len(labels), bool)
        for rank, has_baseline in zip(ranks, contrasts):
            is_baseline |= (rank == 0) & (has_baseline and not keeps_all)
        order = np.lexsort(ranks) if len(ranks) > 1 else _inverse(ranks[0])
        orders.append(order[~is_baseline[order]])
        levels.append(labels.take(orders[-1]))
        baselines.append(labels.take(order[is_baseline[order]]))
    layout = ColumnLayout(design, levels, baselines)
    positions = [np.full(len(labels), BASELINE, np.int32) for labels in seen]
    for position, order, start in zip(positions, orders, layout.group_starts):
        position[order] = start + np.arange(len(order))
    return layout, positions


def _matching(name: str, labels: Texts, level: str) -> Mask:
    wanted = as_labels(pa.array(["" if level == "(blank)" else level]))
    if (found := np.asarray(pc.is_in(labels, wanted))).any():
        return found
    hint = suggestion(level, labels.unique()[:5000].to_pylist())
    raise DataError(f"--baseline: {name} has no level {excerpt(level)} in the rows used. {hint}")


def sorted_order(labels: Texts, columns: int, na: Sequence[str]) -> Ints:
    """Of distinct labels that join the levels of so many columns."""
    return np.lexsort(
        [_ranks(part, na, columns > 1) for part in split_labels(labels, columns)[::-1]]
    )


def _ranks(labels: Texts, na: Sequence[str], repeats: bool) -> Ints:
    """Each label's rank from 0: by value if all are numbers, else by code point; missing last."""
    if repeats:
        codes, distinct = number_labels(labels)
        return _ranks(distinct, na, repeats=False).take(codes)
    is_missing = is_missing_label(labels, na)
    keys = {"missing": is_missing} if is_missing.any() else {}
    with suppress(pa.ArrowInvalid):
        present = pc.if_else(is_missing, "0", labels) if keys else labels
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
    """For each category of each grouped term, whether it gives up its first level.

    It does if an earlier term already spans the term without that category, as in R.
    """
    spans = {frozenset(term) for term in design.terms if not categories(term)}
    earlier = [frozenset(term) for term in design.absorbed_terms]
    result = []
    for term in design.grouped:
        whole = frozenset(term)
        rests = [whole - {variable} for variable in term if variable.categorical]
        result.append([rest in spans or any(_spans(e, rest) for e in earlier) for rest in rests])
        earlier.append(whole)
    return result


def _spans(term: frozenset[Variable], part: frozenset[Variable]) -> bool:
    return part <= term and all(variable.categorical for variable in term - part)
