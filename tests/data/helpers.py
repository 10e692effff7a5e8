import io
from unittest import mock

import numpy as np
import pandas as pd

from linfit.data.csv import raw_block
from linfit.data.formats import open_dataset
from linfit.data.rows import Selection
from linfit.data.source import Source
from linfit.options import ReadOptions


def read(content, careful=False, **options):
    """Every column of a file's content, as lists by name. `careful` forces the pandas way."""
    data = content if isinstance(content, bytes) else content.encode()
    table = open_dataset([Source.of(io.BytesIO(data))], ReadOptions(**options))
    labels = [column.name for column in table.columns if column.kind == "text"]
    selection = Selection([c.name for c in table.columns if c.kind != "text"], labels)
    blocks = list(table.blocks(selection))
    with mock.patch.object(raw_block, "_SMALL_FILE", 0):
        parts = [b.parser.carefully(b.raw) if careful else b.read() for b in blocks]
    frame = pd.concat(
        pd.DataFrame(rows.values.T, columns=list(rows.index)).assign(
            **{name: rows.labels[name].to_pylist() for name in labels}
        )
        for rows in parts
    )
    frame = frame.astype(object).replace({np.nan: None})
    return {column.name: frame[column.name].tolist() for column in table.columns}
