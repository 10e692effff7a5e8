"""Gives every term and level its position in θ, once all the levels are known."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy from scipy.sparse import csr_array

from linfit.arrays import Floats, Ints, Mask, Texts
from linfit.data.columns import unique_names
from linfit.data.texts import matches
from linfit.design.labels import (
    MISSING_LABELS,
    LabelIndex,
    number_labels,
    seldom_repeat,
)
from linfit.design.matrix import JOINT, ModelMatrix
from linfit.design.terms import Design, Term, categories, term_name

BASELINE, UNSEEN = -1, -2  # positions for levels that have no coefficient
# Labels that spreadsheets and pandas write in more than one way.
_RESPELLED = rf"^(?:(?i:true|false)|-?[0-9]+\.0|{'|'.join(MISSING_LABELS)})$"


_NA = pa.array(["NA"])


def _respelled(label: str, in_case: Callable[[str], str]) -> str:
    """Another spelling of a label. Only true and false change case, since NA must not become Na."""
    return "" if label in MISSING_LABELS else in_case(label.removesuffix(".0"))


@dataclass(frozen=True)
class ColumnLayout:
    design: Design
    levels: list[Texts]  # for each categorical term, the levels that have a coefficient, in order
    baselines: list[Texts]  # and those that the other terms stand for

    @cached_property
    def _is_categorical(self) -> Mask:
        return np.array([bool(categories(term)) for term in self.design.terms])

    @cached_property
    def bounds(self) -> Ints:
        """Term k has the positions from bounds[k] up to bounds[k + 1]."""
        sizes = np.ones(len(self.design.terms), int)
        sizes[self._is_categorical] = [len(levels) for levels in self.levels]
        return np.append(0, np.cumsum(sizes))

    def __len__(self) -> int:
        return int(self.bounds[-1])

    @cached_property
    def level_starts(self) -> Ints:
        return self.bounds[:-1][self._is_categorical]

    @cached_property
    def level_runs(self) -> list[slice]:
        starts = self.level_starts.tolist()
        return [slice(start, start + len(levels)) for start, levels in zip(starts, self.levels)]

    @cached_property
    def dense_columns(self) -> Ints:
        """The positions of the ones and the dense terms. With no intercept the ones have none."""
        positions = self.bounds[:-1][~self._is_categorical]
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
        """The columns that θ lists: all but the absorbed categories and, beside those, the
        intercept.
        """
        absorbed = self.design.absorbed
        return slice(int(absorbed > 0), int(self.bounds[len(self.design.terms) - absorbed]))

    @property
    def listed_names(self) -> list[str]:
        return self.names[self.listed]

    def name(self, column: int) -> str:
        return self.names[column] if column < self.listed.stop else self.bare_name(column)

    def bare_name(self, column: int) -> str:
        """One column's name, without the ` (2)` of a repeat, which takes naming every column."""
        if not categories(term := self.term_at(column)):
            return term_name(term)
        category = int(self.level_starts.searchsorted(column, "right")) - 1
        label = self.levels[category].slice(column - self.level_starts[category], 1)
        return str(level_names(term, label)[0])

    @cached_property
    def names(self) -> list[str]:
        """The name of every column but the absorbed ones."""
        categoricals, terms = iter(self.levels), self.design.terms
        names: list[str] = []
        for term, categorical in zip(
            terms[: len(terms) - self.design.absorbed], self._is_categorical
        ):
            names += (
                level_names(term, next(categoricals)).to_pylist()
                if categorical
                else [term_name(term)]
            )
        return unique_names(names)

    @cached_property
    def _indexes(self) -> list[LabelIndex]:
        return [LabelIndex(pa.concat_arrays(pair)) for pair in zip(self.levels, self.baselines)]

    def takes_blank_for_na(self, category: int) -> bool:
        blank, na = self._indexes[category].find(pa.array(["", "NA"]))
        return bool(blank < 0 <= na)

    def locate(self, category: int, labels: Texts) -> Ints:
        """Each label's position in θ, or BASELINE, or UNSEEN."""
        codes, distinct = (slice(None), labels) if seldom_repeat(labels) else number_labels(labels)
        index = self._indexes[category]
        found = index.find(distinct)
        if len(unseen := np.flatnonzero(found < 0)):
            suspects = unseen[matches(distinct.take(unseen), _RESPELLED)]
            for in_case in str.lower, str.upper, str.title:
                others = [_respelled(key, in_case) for key in distinct.take(suspects).to_pylist()]
                found[suspects] = index.find(pa.array(others, pa.string()))
                suspects = suspects[found[suspects] < 0]
            # A frame's missing value is blank, though its file may have said NA.
            found[suspects[matches(distinct.take(suspects), "^$")]] = index.find(_NA)[0]
        positions: Ints = np.where(
            found < len(self.levels[category]), found + self.level_starts[category], BASELINE
        )
        positions[found < 0] = UNSEEN
        return positions[codes]

    def coded(self, matrix: ModelMatrix) -> CodedMatrix:
        positions = [
            self.locate(k, category.labels) for k, category in enumerate(matrix.categorical)
        ]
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
        for category, positions in zip(self.matrix.categorical, self.level_columns):
            own = coefficients.take(positions[rows], axis=0, mode="clip")
            own[np.flatnonzero(positions[rows] < 0)] = 0
            result += own if category.values is None else own * category.values[rows, None]
        return np.asarray(result)

    def levels(self, size: int) -> Any:
        """The categorical terms' part of X, as a sparse matrix of `size` columns."""
        columns, ones = np.column_stack(self.level_columns), np.ones(len(self.matrix))
        values = np.column_stack(
            [ones if g.values is None else g.values for g in self.matrix.categorical]
        )
        starts = np.arange(0, columns.size + 1, columns.shape[1])
        entries = (values * (columns >= 0)).ravel(), columns.clip(0).ravel(), starts
        return csr_array(entries, (len(ones), size))

    def fitted(self, coefficients: Floats) -> Floats:
        return self.times(coefficients[:, None])[:, 0]

    def residuals(self, coefficients: Floats) -> Floats:
        """y − Xc, for training rows, whose last dense column is the target."""
        return np.asarray(self.matrix.dense[-1] - self.fitted(coefficients))

    def squared_lengths(self, root: Floats) -> Floats:
        """‖x·root‖² for each row, a few rows at a time to bound the memory."""
        step = max((1 << 18) // max(root.shape[1], 1), 1)
        starts = range(0, len(self.matrix) + 1, step)
        pieces = (self.times(root, slice(start, start + step)) for start in starts)
        return np.concatenate([np.vecdot(piece, piece) for piece in pieces])


def level_names(term: Term, labels: Texts) -> Texts:
    """Names each level's column, as in `city=Oslo` and `size:city=Oslo`."""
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
