"""A block's rows as X and y. A category stays one label per row, never a run of dummies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow.compute as pc

from linfit.arrays import Floats, Ints, Texts
from linfit.data.rows import Rows
from linfit.design.calendar import part_levels
from linfit.design.centring import is_linear
from linfit.design.expressions import Call, Expression, columns_in, describe, evaluate
from linfit.design.terms import Design, Term, numeric_part
from linfit.errors import DataError

JOINT = "\0"  # between the levels of crossed categories; no cell can hold it


@dataclass(frozen=True)
class LevelColumn:
    """A categorical term: in each row, the one level that is not zero, and its value if not 1."""

    labels: Texts
    values: Floats | None


@dataclass(frozen=True)
class ModelMatrix:
    dense: Floats  # (d, m): ones, the dense terms, and at training the target
    categorical: list[LevelColumn]
    weights: Floats | None = None

    def __len__(self) -> int:
        return int(self.dense.shape[1])

    @property
    def weight(self) -> Floats | float:
        return 1.0 if self.weights is None else self.weights

    def take(self, rows: Ints) -> ModelMatrix:
        def part(values: Floats | None) -> Floats | None:
            return None if values is None else values[rows]

        categoricals = [
            LevelColumn(category.labels.take(rows), part(category.values))
            for category in self.categorical
        ]
        return ModelMatrix(self.dense.take(rows, axis=1), categoricals, part(self.weights))


class Encoder:
    """Evaluates a design on frames that have the given columns."""

    def __init__(self, design: Design, columns: list[str], with_target: bool) -> None:
        self.design = design
        self._terms = [(), *design.dense, *([(design.target,)] if with_target else [])]
        position: dict[Expression, int] = {name: j for j, name in enumerate(columns)}
        # Plain columns, which may be very many, are copied in one step. The rest are computed.
        plain = [is_linear(term) and term[0].source in position for term in self._terms]
        pairs = list(zip(self._terms, plain))
        self._sources = np.array([position[t[0].source] if p else 0 for t, p in pairs])
        self._centres = np.array([t[0].centre if p else 0.0 for t, p in pairs])
        self._computed = [row for row, is_plain in enumerate(plain) if not is_plain]

    def encode(self, rows: Rows) -> ModelMatrix:
        """X, with a value that is not finite wherever a term is undefined."""
        if len(rows.values):
            dense = rows.values.take(self._sources, axis=0)
        else:
            dense = np.empty((len(self._terms), len(rows)))
        if self._centres.any():
            dense -= self._centres[:, None]
        for row in self._computed:
            values = numeric_product(self._terms[row], rows)
            dense[row] = 1.0 if values is None else values
        categoricals = [
            LevelColumn(levels_of(term, rows), numeric_product(term, rows))
            for term in self.design.categorical
        ]
        return ModelMatrix(dense, categoricals)

    def encode_complete(self, rows: Rows) -> ModelMatrix:
        """X with its weights, for rows that lack nothing. An undefined value is an error."""
        matrix = self.encode(rows)
        computed = [(self._terms[row], matrix.dense[row]) for row in self._computed[1:]]
        for term, values in (
            *computed,
            *zip(self.design.categorical, (g.values for g in matrix.categorical)),
        ):
            if values is not None and not np.isfinite(values).all():
                _raise_undefined([v.source for v in numeric_part(term)], values, rows)
        if (expression := self.design.weights) is None:
            return matrix
        weights = evaluate(expression, rows)
        if not np.isfinite(weights).all():
            _raise_undefined([expression], weights, rows)
        if (weights < 0).any():
            row = int((weights < 0).argmax())
            raise DataError(
                f"{rows.location(row)}: the weight, {describe(expression)}, is {weights[row]:g}. "
                "Weights cannot be negative; a weight of 0 leaves the row out."
            )
        return ModelMatrix(matrix.dense, matrix.categorical, weights)


def numeric_product(term: Term, rows: Rows) -> Floats | None:
    """The product of a term's numeric variables, or None if it has none."""
    with np.errstate(all="ignore"):
        factors = [_power(evaluate(v.source, rows) - v.centre, v.power) for v in numeric_part(term)]
        return reduce(np.multiply, factors) if factors else None


def _power(values: Floats, power: int) -> Floats:
    """Raises the sizes and restores the signs, since numpy is slow on a negative base."""
    if power <= 2:
        return values**power
    sizes = np.abs(values) ** power
    return np.copysign(sizes, values) if power % 2 else sizes


def levels_of(term: Term, rows: Rows) -> Texts:
    """Each row's level of a categorical term."""
    return join_labels(
        [
            part_levels(v.source.function, evaluate(v.source, rows))
            if isinstance(v.source, Call)
            else rows.labels[v.name]
            for v in term
            if v.categorical
        ]
    )


def joint_labels(columns: Sequence[str], rows: Rows) -> Texts:
    return join_labels([rows.labels[name] for name in columns])


def join_labels(labels: Sequence[Texts]) -> Texts:
    return labels[0] if len(labels) == 1 else pc.binary_join_element_wise(*labels, JOINT)


def _raise_undefined(sources: list[Expression], values: Floats, rows: Rows) -> None:
    row = int(np.isfinite(values).argmin())
    numbers = rows.take(np.array([row]))
    undefined = [source for source in sources if not np.isfinite(evaluate(source, numbers)[0])]
    source = (undefined or sources)[0]
    where = ", ".join(f"{n} is {numbers[n][0]:g}" for n in dict.fromkeys(columns_in(source)))
    problem = "has no finite value" if undefined else "makes a term too large to hold"
    raise DataError(
        f"{rows.location(row)}: {describe(source)} {problem} where {where or 'it stands'}. Correct "
        "the row, change the formula, or mark that value as missing with --na."
    )
