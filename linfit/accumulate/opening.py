"""A look at the first usable rows, before the long read: where to centre, and how many levels."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.accumulate.passes import RowCounter
from linfit.arrays import Floats, Mask, Texts
from linfit.data.dataset import Dataset
from linfit.design.centring import opening_centres
from linfit.design.encoding import BlockEncoder
from linfit.design.expressions import Expression
from linfit.design.matrix import Encoder
from linfit.design.spec import ModelSpec
from linfit.design.terms import Design, Variable, numeric_part

_ROWS, _MOST_ROWS, _CELLS = 5000, 20_000, 50_000


@dataclass(frozen=True)
class Opening:
    middles: dict[Expression, tuple[float, float]]  # a round centre, and one that shifts exactly
    means: Floats  # of each numeric column, or NaN if it has no value yet
    has_gaps: Mask
    levels: int  # there will be at least this many terms for levels

    def centres(self, curved: Collection[Expression]) -> dict[Expression, float]:
        return {source: pair[source not in curved] for source, pair in self.middles.items()}


def look_at_opening(spec: ModelSpec, dataset: Dataset) -> Opening:
    design = spec.design
    variables = (v for term in design.terms for v in numeric_part(term))
    sources = list(dict.fromkeys(v.source for v in (*variables, design.target)))
    screen, counter = BlockEncoder(spec), RowCounter()
    terms = ((), *((Variable(source),) for source in sources), *design.categorical)
    encoder = Encoder(Design(design.target, terms), spec.number_columns, with_target=False)
    values: list[Floats] = []
    labels: list[list[Texts]] = []
    cells: list[Floats] = []
    rows_read = 0
    for block in dataset.blocks(spec.unwatched):
        rows = block.read()
        rows_read += len(rows)
        usable = screen.usable(rows, counter.numbering)[0]
        matrix = encoder.encode(
            usable.take(np.arange(0, len(usable), len(usable) // _MOST_ROWS + 1))
        )
        values.append(matrix.dense[1:])
        cells.append(usable.values)
        labels.append([category.labels for category in matrix.categorical])
        is_enough = rows_read >= 20 and rows_read * len(sources) >= _CELLS
        if is_enough or rows_read >= (1 if spec.selection.where else _ROWS):
            break
    with np.errstate(all="ignore"):  # the long read reports bad values, with their lines
        middles = zip(*(found.tolist() for found in opening_centres(np.hstack(values))))
        known = ~np.isnan(read := np.hstack(cells))
        low, high = np.minmax(read, axis=1, where=known, initial=(np.inf, -np.inf))
        means = np.clip(read.sum(axis=1, where=known) / known.sum(axis=1), low, high)
    distinct = (pc.count_distinct(pa.chunked_array(category)).as_py() for category in zip(*labels))
    levels = sum(max(count - 1, 0) for count in distinct)
    return Opening(dict(zip(sources, middles)), means, known.sum(axis=1) < known.shape[1], levels)
