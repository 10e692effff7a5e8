"""X for groups that are solved together. Each level of a small category is a dense column."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.accumulate.passes import Pass, Runner
from linfit.arrays import Floats, Texts
from linfit.data.rows import Rows
from linfit.design.encoding import Numbering
from linfit.design.matrix import Encoder
from linfit.design.spec import ModelSpec


class GroupColumns:
    def __init__(self, spec: ModelSpec, levels: Sequence[Texts] = ()) -> None:
        """`levels` has all those of each categorical term, in any group."""
        self._encoder, self.levels = Encoder(spec.design, spec.number_columns, True), levels

    def of(self, rows: Rows) -> Floats:
        """The ones, the dense terms, the levels and the target."""
        matrix = self._encoder.encode(rows)
        dummies = [
            np.asarray(pc.index_in(own.labels, levels)) == np.arange(len(levels))[:, None]
            for own, levels in zip(matrix.categorical, self.levels)
        ]
        return (
            np.vstack([matrix.dense[:-1], *dummies, matrix.dense[-1]]) if dummies else matrix.dense
        )


def find_levels(runner: Runner, spec: ModelSpec, most: int) -> Sequence[Texts] | None:
    """Each categorical term's levels, or None if there are more than so many in all."""
    encoder, merge = Encoder(spec.design, spec.number_columns, False), partial(_merge, most)
    found = runner.run(Pass(spec.selection, partial(_of_block, encoder, most), merge))
    return found if sum(map(len, found)) <= most else None


def _of_block(encoder: Encoder, most: int, rows: Rows, _: Numbering) -> Sequence[Texts]:
    return _merge(most, [[own.labels for own in encoder.encode(rows).categorical]])


def _merge(most: int, parts: Sequence[Sequence[Texts]]) -> Sequence[Texts]:
    return [pa.concat_arrays(own).unique()[: most + 1] for own in zip(*parts)]
