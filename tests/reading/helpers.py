import io

import numpy as np
import pandas as pd

from linfit.options import ReadOptions
from linfit.reading.csv_table import CsvTable
from linfit.reading.rows import Selection
from linfit.reading.source import Source


def read(content, careful=False, **options):
    """Every column of a file's content, as lists by name. `careful` forces the pandas way."""
    data = content if isinstance(content, bytes) else content.encode()
    table = CsvTable([Source.of(io.BytesIO(data))], ReadOptions(**options))
    labels = [column.name for column in table.columns if column.kind == "text"]
    selection = Selection([c.name for c in table.columns if c.kind != "text"], labels)
    blocks = list(table.blocks(selection))
    parts = [b.parser.carefully(b.passage) if careful else b.read() for b in blocks]
    frame = pd.concat(
        rows.numbers.assign(**{name: rows.labels[name].to_pylist() for name in labels})
        for rows in parts
    )
    frame = frame.astype(object).replace({np.nan: None})
    return {column.name: frame[column.name].tolist() for column in table.columns}
