"""The steps that every pass over the data begins with: screen a block's rows, and encode them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from linfit.arrays import Ints, Mask
from linfit.data.rows import Rows
from linfit.design.matrix import Encoder, ModelMatrix
from linfit.design.screening import Gaps, Screen
from linfit.design.spec import ModelSpec
from linfit.design.split import holdout_keys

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
        self._row_feature, self._screen, self._split = spec.row_feature, Screen(spec), spec.split
        self._encoder = Encoder(spec.design, spec.number_columns, with_target=True)

    def usable(self, rows: Rows, numbering: Numbering) -> tuple[Rows, Gaps, Ints]:
        """The rows to fit, what the others lacked, and each row's number."""
        if self._row_feature:
            ordinals = numbering(len(rows)) + np.arange(1.0, len(rows) + 1)
            rows, gaps = self._screen.apply(rows.with_number(self._row_feature, ordinals))
            return rows, gaps, rows.values[-1].astype(int) - 1
        rows, gaps = self._screen.apply(rows)
        if self._split and self._split.held is not None:
            numbers = numbering(len(rows)) + np.arange(len(rows))
            is_held = self._split.held[numbers]
            own = self._split.numbers[numbers[is_held == self._split.wants_held]]
            return *self._on_one_side(rows, gaps, is_held), own
        rows, gaps = self._on_one_side(rows, gaps)
        return rows, gaps, numbering(len(rows)) + np.arange(len(rows))

    def _on_one_side(
        self, rows: Rows, gaps: Gaps, is_held: Mask | None = None
    ) -> tuple[Rows, Gaps]:
        if (split := self._split) is None:
            return rows, gaps
        if is_held is None:
            categories = self._encoder.design.label_features
            keys = rows[split.time] if split.time else holdout_keys(rows, categories, gaps.filled)
            is_held = keys >= split.cut
        kept = np.flatnonzero(is_held == split.wants_held)
        return rows.take(kept), gaps._replace(held_out=len(rows) - len(kept), filled=None)

    def encode(self, rows: Rows, numbering: Numbering) -> EncodedBlock:
        rows, gaps, numbers = self.usable(rows, numbering)
        return EncodedBlock(
            rows,
            numbers,
            self._encoder.encode_complete(rows),
            gaps,
            self._encoder.design.label_features,
        )
