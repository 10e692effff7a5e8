"""A pass that gathers rows of X, in an order that follows from their values alone."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from linfit.accumulate.residuals import TrainingRows
from linfit.accumulate.sampling import keys_of
from linfit.arrays import Floats, Hashes
from linfit.design.encoding import EncodedBlock
from linfit.design.layout import CodedMatrix
from linfit.errors import DataError
from linfit.system import memory

_COPIES = 3  # of the rows: as they are gathered, as they are merged, and as they are scaled
_MOSTLY_DISTINCT = 0.9  # the share of distinct rows at which copies hardly skew a sample
type Drawn = tuple[Hashes, Floats]


def shuffled_rows(rows: TrainingRows, wanted: int, total: int) -> Floats:
    """The first rows of [X y] in that order, each times the root of its weight.

    Copies of a row come together, so if there are many, the first are no fair sample
    and all are kept.
    """
    width = len(rows.layout)
    if (needed := 8 * _COPIES * wanted * (width + 1)) > memory.available():
        raise DataError(
            f"Mini-batch descent keeps the rows that it draws, which takes about "
            f"{memory.describe(needed)} here. Use fewer --iterations, or leave out --batch-size."
        )
    job, merge = partial(_of_block, width, wanted), partial(_first, wanted)
    drawn: Drawn = rows.reduce(job, merge, lambda own: (0, own[1].nbytes // 8))
    is_fair = wanted == total or len(np.unique(drawn[0])) >= _MOSTLY_DISTINCT * wanted
    return drawn[1] if is_fair else shuffled_rows(rows, total, total)


def _of_block(width: int, wanted: int, block: EncodedBlock, x: CodedMatrix) -> Drawn:
    matrix = np.column_stack([x.times(np.eye(width)), x.matrix.dense[-1]])
    return _first(wanted, [(keys_of(block), (matrix.T * np.sqrt(x.matrix.weight)).T)])


def _first(wanted: int, parts: Sequence[Drawn]) -> Drawn:
    keys, rows = map(np.concatenate, zip(*parts))
    order = np.argsort(keys)[:wanted]
    return keys[order], rows[order]
