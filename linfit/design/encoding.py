"""The steps that every pass over the data begins with: screen a block's rows, and encode them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from linfit.arrays import Ints
from linfit.data.rows import Rows
from linfit.design.matrix import Encoder, ModelMatrix
from linfit.design.screening import Gaps, Screen
from linfit.design.spec import ModelSpec

# Takes a block's count of rows, and gives the number of its first row in the whole input.
type Numbering = Callable[[int], int]


@dataclass(frozen=True)
class EncodedBlock:
    """A block's usable rows, as they were read and as X."""

    rows: Rows
    numbers: Ints  # of each row in the whole input
    matrix: ModelMatrix
    gaps: Gaps
    categories: Sequence[str] = ()  # the columns of labels that X depends on


class BlockEncoder:
    def __init__(self, spec: ModelSpec) -> None:
        self._row_feature, self._screen = spec.row_feature, Screen(spec)
        self._encoder = Encoder(spec.design, spec.number_columns, with_target=True)

    def usable(self, rows: Rows, numbering: Numbering) -> tuple[Rows, Gaps, Ints]:
        if self._row_feature is None:
            rows, gaps = self._screen.apply(rows)
            return rows, gaps, numbering(len(rows)) + np.arange(len(rows))
        ordinals = numbering(len(rows)) + np.arange(1.0, len(rows) + 1)
        rows, gaps = self._screen.apply(rows.with_number(self._row_feature, ordinals))
        return rows, gaps, rows.values[-1].astype(int) - 1

    def encode(self, rows: Rows, numbering: Numbering) -> EncodedBlock:
        rows, gaps, numbers = self.usable(rows, numbering)
        return EncodedBlock(
            rows,
            numbers,
            self._encoder.encode_complete(rows),
            gaps,
            self._encoder.design.label_features,
        )
