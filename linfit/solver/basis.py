"""The map θ = Tφ from the solvers' coefficients to the user's."""

from dataclasses import dataclass, replace

import numpy as np

from linfit.arrays import Floats, Ints, Mask
from linfit.extended import Extended, SparseMatrix


@dataclass(frozen=True)
class Basis:
    """T as the identity plus sparse entries."""

    rows: Ints
    columns: Ints
    values: Extended
    inverse_signs: Floats  # shifting back is the same expansion with some signs changed

    @property
    def transposed(self) -> "Basis":
        return replace(self, rows=self.columns, columns=self.rows)

    @property
    def inverse(self) -> "Basis":
        return replace(self, values=self.values.scaled(self.inverse_signs))

    @property
    def is_curved(self) -> bool:
        """Whether any coefficient but the intercept differs between φ and θ."""
        return bool(self.rows.any())

    def without_intercept(self) -> "Basis":
        """Only a model with an intercept, which is term 0, has any entries."""
        return self._only(self.rows != 0)

    def among(self, places: Ints) -> "Basis":
        """For the terms at these places alone, renumbered from 0."""
        part = self._only(np.isin(self.columns, places))
        return replace(
            part, rows=places.searchsorted(part.rows), columns=places.searchsorted(part.columns)
        )

    def _only(self, kept: Mask) -> "Basis":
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

    def times_precisely(self, vector: Extended) -> Extended:
        if not len(self.rows):
            return vector
        # Few places take part, perhaps among a million, so work on those alone.
        places, entries = np.unique([self.rows, self.columns], return_inverse=True)
        part, result = vector[places], vector.parts
        result[:, places] = (part + SparseMatrix(entries[0], entries[1], self.values) @ part).parts
        return Extended(*result)
