"""Lays a summary out as the arrays that the solvers take."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from linfit.arrays import Floats, Ints
from linfit.design.centring import expansion, is_linear
from linfit.design.coding import Coding
from linfit.design.summary import Summary, add_repeats
from linfit.design.terms import numeric_part
from linfit.errors import DataError
from linfit.extended import Extended, SparseMatrix, add_parts, products
from linfit.solver.basis import Basis
from linfit.solver.gram import FullGram, PiecewiseGram
from linfit.solver.problem import Problem

# Arrays here have a place for each term, then the target's, then a spare that BASELINE indexes.
Entries = tuple[Ints, Ints, Floats]


class Assembler:
    def __init__(self, coding: Coding) -> None:
        self.coding = coding
        self._dense = np.append(coding.dense_places, len(coding))
        self._basis = _basis(coding)

    def locate(self, summary: Summary) -> list[Ints]:
        return [self.coding.locate(k, part.labels) for k, part in enumerate(summary.levels)]

    def problem(
        self, summary: Summary, full: bool, places: Sequence[Ints] | None = None
    ) -> Problem:
        """The problem without a penalty. `places` saves looking up the summary's levels."""
        places = self.locate(summary) if places is None else places
        sums, diagonal = np.zeros((2, len(self.coding) + 2))
        for levels, place in zip(summary.levels, places):
            sums[place], diagonal[place] = levels.sums[0, 0], levels.squares[0, 0]
        if summary.products is None:
            sums[self._dense] = sum(batch @ batch[0] for batch in summary.held)
            diagonal[self._dense] = sum(np.vecdot(batch, batch) for batch in summary.held)
        else:
            sums[self._dense] = summary.products[0, 0]
            diagonal[self._dense] = summary.products[0].diagonal()
        for extreme, is_sound in (
            ("large", diagonal < 1e280),
            ("small", ~((diagonal > 0) & (diagonal < 1e-280))),
        ):
            if not is_sound.all():
                raise too_extreme(self.coding, int(is_sound.argmin()), extreme)
        gram = self.full_gram(summary, places) if full else self._pieces(summary, places, diagonal)
        return Problem(
            gram=gram,
            sums=sums[:-1],
            weight=float(sums[self._dense[0]]),
            rows=summary.rows,
            has_intercept=self.coding.design.has_intercept,
            basis=self._basis,
            offset=self.coding.design.target.centre,
            bounds=self.coding.bounds,
        )

    def _entries(
        self, summary: Summary, places: Sequence[Ints], dense: Floats
    ) -> Iterator[Entries]:
        """Every non-zero entry, as row and column indices that broadcast to their parts."""
        down = self._dense[:, None]
        yield down, self._dense, dense
        for levels, place in zip(summary.levels, places):
            yield down, place, levels.sums
            yield place, down, levels.sums
            yield place, place, levels.squares[:, 0]
        for (a, b), cross in summary.crosses.items():
            if not summary.exact:
                cross = add_repeats(cross, (len(places[a]), len(places[b])), exact=False)
            first, second = places[a][cross.first], places[b][cross.second]
            yield first, second, cross.sums[:, 0]
            yield second, first, cross.sums[:, 0]

    def full_gram(self, summary: Summary, places: Sequence[Ints]) -> FullGram:
        block = summary.products
        if block is None:
            batches = (products(batch, summary.exact) for batch in summary.held)
            block = reduce(lambda total, more: add_parts([total, more]), batches)
        if not places and self.coding.design.has_intercept:
            return FullGram(Extended.of_parts(block), summary.exact)
        gram = np.zeros((len(block), len(self.coding) + 2, len(self.coding) + 2))
        for rows, columns, parts in self._entries(summary, places, block):
            gram[:, rows, columns] = parts
        return FullGram(Extended.of_parts(gram[:, :-1, :-1]), summary.exact)

    def _pieces(self, summary: Summary, places: Sequence[Ints], diagonal: Floats) -> PiecewiseGram:
        own = slice(0 if self.coding.design.has_intercept else 1, None)  # with or without the ones
        level_sums = []
        for levels, place, start, coded in zip(
            summary.levels, places, self.coding.group_starts, self.coding.levels
        ):
            sums = np.zeros((len(self._dense), len(coded) + 1))
            sums[:, np.where(place < 0, -1, place - start)] = levels.sums[0]
            level_sums.append((slice(start, start + len(coded)), sums[own, :-1]))
        dense = precise = None
        if summary.products is not None:
            dense = FullGram(Extended.of_parts(summary.products[:, own, own]), summary.exact)
            if summary.exact:
                precise = _as_sparse(self._entries(summary, places, summary.products))
        return PiecewiseGram(
            diagonal=diagonal[:-1],
            dense_places=self._dense[own],
            dense=dense,
            rows=[batch[own] for batch in summary.held],
            level_sums=level_sums,
            crosses=_crosses(summary, places, len(self.coding) + 1) if summary.crosses else None,
            precise=precise,
        )


def _as_sparse(entries: Iterable[Entries]) -> SparseMatrix:
    flat = []
    for *indices, parts in entries:
        rows, columns = np.broadcast_arrays(*indices)
        coded = (rows >= 0) & (columns >= 0)
        flat.append((rows[coded], columns[coded], parts[:, coded]))
    rows, columns, parts = (np.concatenate(arrays, axis=-1) for arrays in zip(*flat))
    return SparseMatrix(rows, columns, Extended.of_parts(parts))


def _crosses(summary: Summary, places: Sequence[Ints], size: int) -> Any:
    from scipy.sparse import coo_array

    pieces = [
        (places[a][cross.first], places[b][cross.second], cross.sums[0, 0])
        for (a, b), cross in summary.crosses.items()
    ]
    rows, columns, values = (np.concatenate(arrays) for arrays in zip(*pieces))
    values[(rows < 0) | (columns < 0)] = 0  # baselines
    matrix = coo_array((values, (rows.clip(0), columns.clip(0))), shape=(size, size))
    # By rows, products jump about in one vector instead of two. Repeats need not be added up.
    matrix.has_canonical_format = True
    return matrix.tocsr()


def penalised(problem: Problem, coding: Coding, ridge: float, standardize: bool) -> Problem:
    """The problem with λ on every term but the intercept."""
    if not ridge:
        return problem
    return replace(problem, penalty=ridge * penalty_units(problem, coding, standardize))


def penalty_units(problem: Problem, coding: Coding, standardize: bool) -> Floats:
    units = np.ones(len(problem))
    if standardize:
        is_numeric = np.array([bool(numeric_part(term)) for term in coding.design.terms])
        scaled = is_numeric[coding.owners] & (problem.raw_variances > 0)
        units[scaled] = problem.raw_variances[scaled]
    units[: problem.has_intercept] = 0
    return units


def too_extreme(coding: Coding, place: int, extreme: str) -> DataError:
    name = coding.names[place] if place < len(coding) else coding.design.target.name
    return DataError(
        f"The values of {name} are too {extreme} to square in double precision. Use other units."
    )


def _basis(coding: Coding) -> Basis:
    """T, by expanding each shifted term into the lower ones."""
    terms, bounds = coding.design.terms, coding.bounds
    linear = [k for k, term in enumerate(terms) if is_linear(term) and term[0].centre]
    constants = np.array([-terms[k][0].centre for k in linear])
    zeros = np.zeros(len(linear))
    entries = [(zeros.astype(int), bounds[linear], constants, zeros, zeros - 1)]
    higher = [k for k, t in enumerate(terms) if not is_linear(t) and any(v.centre for v in t)]
    index = {frozenset(term): k for k, term in enumerate(terms)} if higher else {}
    for k in higher:
        run = np.arange(bounds[k + 1] - bounds[k])
        for lower, coefficient, degrees_lost in expansion(terms[k]):
            if abs(coefficient) > 1e290:
                raise too_extreme(coding, bounds[k], "large")
            high = float(coefficient)
            numbers = high, float(coefficient - Fraction(high)), (-1.0) ** degrees_lost
            first, second, third = (np.full(len(run), number) for number in numbers)
            entries.append((bounds[index[lower]] + run, bounds[k] + run, first, second, third))
    rows, columns, highs, lows, signs = (np.concatenate(arrays) for arrays in zip(*entries))
    return Basis(rows, columns, Extended(highs, lows), signs)
