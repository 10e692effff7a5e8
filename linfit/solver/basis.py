"""The map θ = Tφ from the solvers' coefficients to the user's."""

from dataclasses import dataclass, replace

import numpy as np

from linfit.arrays import Floats, Ints
from linfit.extended import Addends, Extended, power_above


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

    def without_row(self, row: int) -> "Basis":
        kept = self.rows != row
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
        touched, groups = np.unique(self.rows, return_inverse=True)
        addends = self.values * vector[self.columns]
        # Sums of very different sizes are made alike, so that one grid suits them all.
        scale = power_above(np.bincount(groups, np.abs(addends.high)).astype(float))
        sums = Addends(addends.parts[:, None] / scale[groups], exact=True).sum_by(
            groups, len(touched)
        )
        result = vector.parts
        result[:, touched] = (vector[touched] + Extended(*sums[:, 0] * scale)).parts
        return Extended(*result)
