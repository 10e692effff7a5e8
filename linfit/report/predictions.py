"""Predicted rows in each format. CSV appends to the input's own text, in the input's dialect."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import batched
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.arrays import Texts
from linfit.data.csv.file import CsvFile
from linfit.data.csv.parsing import CsvBlock
from linfit.data.csv.records import SPACES, Records, split_cells
from linfit.errors import DataError
from linfit.notices import Notice, listing
from linfit.predict.stream import PredictedRows, PredictionStream, Score
from linfit.report.document import Document
from linfit.report.render.delimited import inert, json_objects, lines, number_cells, quoted
from linfit.report.table import Table
from linfit.report.text import number

TABLE_ROWS = 1000


class Writer:
    """Rows of every input, in the columns and the dialect of the first."""

    def __init__(self, prediction: PredictionStream) -> None:
        self.prediction, self.first = prediction, prediction.first
        file = self.first.file
        self.layout = file.layout if isinstance(file, CsvFile) else None
        columns, self.passed = self.first.columns, prediction.passed
        self.titles = [column.title or column.name for column in self.passed]
        self.separator = self.layout.separator if self.layout else ","
        marks = Counter(column.decimal for column in columns if column.kind == "number")
        known = Counter(column.decimal for column in prediction.fit.recipe.inputs)
        fallback = "." if self.separator == "," else max((".", ","), key=known.__getitem__)
        self.decimal = max((".", ","), key=lambda mark: (marks[mark], mark == fallback))
        if self.decimal == "," and len(columns) == 1:
            self.separator = ";"

    def check_columns(self, batch: PredictedRows) -> None:
        position = {column.name for column in batch.source.columns}
        lacking = [column.name for column in self.passed if column.name not in position]
        if lacking or (self.prediction.options.keep is None and len(position) > len(self.passed)):
            raise DataError(
                f"{batch.source.file.name} does not have the columns of {self.first.file.name} "
                f"({listing(self.titles)}). Choose ones that both have with --keep."
            )

    def cells(self, batch: PredictedRows) -> list[Texts]:
        """The text of the cells that pass through."""
        self.check_columns(batch)
        cells = batch.block.texts([column.name for column in self.passed])
        matched = batch.rows.matched
        return cells if matched is None else [column.filter(matched) for column in cells]

    def _passes_whole(self, file: object) -> bool:
        """Whether a CSV file's own text can be written back."""
        if self.prediction.options.keep is not None or not isinstance(file, CsvFile):
            return False
        first, own = self.layout, file.layout
        return first is not None and (own.names, own.separator) == (first.names, first.separator)

    def csv(self) -> Iterator[bytes]:
        if self.first.file.has_header:
            passed = [quoted(pa.array([c.title]), self.separator) for c in self.passed]
            if self.layout and self.layout.header and self._passes_whole(self.first.file):
                header, mark = self.layout.header, self.layout.separator
                if not any(split_cells(header, mark)[len(passed) :]):  # unless rows omit some
                    passed = [_without_excess(Records(header.encode(), mark), len(passed))]
            added = [
                quoted(inert(pa.array([n])), self.separator) for n in self.prediction.added_names
            ]
            yield lines([*passed, *added], self.separator)
        yield from self.prediction.batches(self._csv_rows, passing=True)

    def _csv_rows(self, batch: PredictedRows) -> bytes:
        if isinstance(batch.block, CsvBlock) and self._passes_whole(batch.source.file):
            raw, matched = batch.block.raw, batch.rows.matched
            text = _without_excess(raw.records, len(self.passed))
            text = text if len(text) == len(batch.rows) else text.filter(raw.is_row)
            passed = [text if matched is None else text.filter(matched)]
        else:
            passed = [quoted(cells, self.separator) for cells in self.cells(batch)]
        return lines([*passed, *map(self._added_cells, batch.added.values())], self.separator)

    def _added_cells(self, values: Any) -> Texts:
        if values.dtype == object:
            return quoted(inert(pa.array(values, pa.string())), self.separator)
        cells = number_cells(values, self.decimal)
        return quoted(cells, self.separator) if self.separator in (self.decimal, SPACES) else cells

    def json(self) -> Iterator[bytes]:
        """An array with one object for each row. Cells that pass through stay text."""
        keys = [*(column.name for column in self.passed), *self.prediction.added_names]

        def render(batch: PredictedRows) -> bytes:
            return json_objects(dict(zip(keys, [*self.cells(batch), *batch.added.values()])))

        joint = b"[\n"
        for text in filter(None, self.prediction.batches(render, passing=True)):
            yield joint + text
            joint = b",\n"
        yield b"\n]\n" if joint == b",\n" else b"[]\n"

    def _readable(self, batch: PredictedRows) -> list[list[str]]:
        passed = (cells.to_pylist() for cells in self.cells(batch))
        rows = zip(*passed, *(values.tolist() for values in batch.added.values()))
        return [[cell if isinstance(cell, str) else number(cell) for cell in row] for row in rows]

    def tables(self, upright: bool) -> Iterator[Table]:
        """One table, a bounded number of rows at a time. A lone row may be turned `upright`."""
        headers = [*self.titles, *self.prediction.added_names]
        numbers = [j for j in range(len(self.titles), len(headers)) if headers[j] != "notes"]
        begun = False
        for rows in self.prediction.batches(self._readable, passing=True):
            if upright and len(rows) == 1 and not begun:
                aligned = [] if self.prediction.options.notes else [1]
                yield Table("", list(zip(headers, rows[0])), numbers=aligned)
                continue
            for some in batched(rows, TABLE_ROWS, strict=False):
                yield Table("", some, headers, numbers, continues=begun)
                begun = True


def _without_excess(records: Records, width: int) -> Texts:
    """Each record's text, less any separators after its last column."""
    text, mark = records.text, re.escape(records.separator)
    codes, mark_code = np.frombuffer(records.data, np.uint8), ord(records.separator)
    last = codes[records.bounds[:-1] + np.asarray(pc.binary_length(text)) - 1]
    if records.separator == SPACES or not np.isin(last, [mark_code, *b' "']).any():
        return text
    excess = records.cell_counts() - width
    for count in np.unique(excess[excess > 0]).tolist():
        shorter = pc.replace_substring_regex(text, rf'(?:{mark}[ "]*){{{min(count, 1000)}}}$', "")
        text = pc.if_else(excess == count, shorter, text)
    return text


def score_document(score: Score, notices: list[Notice]) -> Document:
    names = {
        "rmse": "RMSE",
        "log_rmse": "RMSE, log scale",
        "mae": "MAE",
        "mape": "mean error, %",
        "bias": "bias",
        "r2": "R²",
        "cost": "cost J",
    }
    figures = {k: v for k, v in vars(score).items() if k != "log_rmse" or v is not None}
    rows = [(name, number(figures[key])) for key, name in names.items() if key in figures]
    return Document(
        tables=lambda: [Table("Score", [*rows, ("rows", f"{score.rows:,}")], numbers=[1])],
        records=lambda: {key: [value] for key, value in figures.items()},
        json=lambda: {**figures, "notices": notices},
        title="The model's errors on these rows",
    )
