"""The map θ = Tφ from the solvers' coefficients to the user's."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linfit.arrays import Floats, Ints, Mask
from linfit.linalg.double_double import DoubleDouble, SparseMatrix


@dataclass(frozen=True)
class Basis:
    """T as the identity plus sparse entries."""

    rows: Ints
    columns: Ints
    values: DoubleDouble
    inverse_signs: Floats  # shifting back is the same expansion with some signs changed

    @staticmethod
    def identity() -> Basis:
        return Basis(np.arange(0), np.arange(0), DoubleDouble.of(np.zeros(0)), np.zeros(0))

    @cached_property
    def transposed(self) -> Basis:
        return replace(self, rows=self.columns, columns=self.rows)

    @cached_property
    def inverse(self) -> Basis:
        return replace(self, values=self.values.scaled(self.inverse_signs))

    @property
    def is_curved(self) -> bool:
        """Whether any coefficient but the intercept differs between φ and θ."""
        return bool(self.rows.any())

    def without_intercept(self) -> Basis:
        """T without the row of the intercept, which is term 0 in any model that has shifts."""
        return self._only(self.rows != 0)

    def among(self, columns: Ints) -> Basis:
        """T for these columns of X alone, renumbered in the order given."""
        part = self._only(np.isin(self.columns, columns) & np.isin(self.rows, columns))
        number = np.zeros(columns.max(initial=0) + 1, int)
        number[columns] = np.arange(len(columns))
        return replace(part, rows=number[part.rows], columns=number[part.columns])

    def _only(self, kept: Mask) -> Basis:
        return Basis(
            self.rows[kept], self.columns[kept], self.values[kept], self.inverse_signs[kept]
        )

    def times(self, operand: Floats) -> Floats:
        """T times a vector or a matrix."""
        if not len(self.rows):
            return operand
        result = operand.copy()
        np.add.at(result, self.rows, (self.values.high * operand[self.columns].T).T)
        return result

    def times_precisely(self, vector: DoubleDouble) -> DoubleDouble:
        if not len(self.rows):
            return vector
        positions, matrix = self._compact
        part, result = vector[positions], vector.parts
        result[:, positions] = (part + matrix @ part).parts
        return DoubleDouble(*result)

    @cached_property
    def _compact(self) -> tuple[Ints, SparseMatrix]:
        """The positions that take part, perhaps few among a million, and the entries among them."""
        positions, entries = np.unique([self.rows, self.columns], return_inverse=True)
        return positions, SparseMatrix(entries[0], entries[1], self.values)
