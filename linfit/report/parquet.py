"""Predicted rows as Parquet. Columns keep their types, and text gets one that fits it all."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from linfit.arrays import Floats, Texts
from linfit.data import dates, numbers
from linfit.data.columnar import ColumnarBlock
from linfit.data.columns import Column
from linfit.data.texts import matches
from linfit.errors import DataError
from linfit.predict.stream import PredictedRows
from linfit.report.predictions import Writer

_GROUP_BYTES = 32 << 20  # of each row group
_CODE = r"^[-+]?(?:0[0-9]|[0-9]{16,}$)"  # a leading 0, or more digits than a double holds
_WIDER = {pa.int64(): pa.float64(), pa.date32(): pa.timestamp("us")}
_DAY = 86_400_000_000  # microseconds


def write_parquet(writer: Writer, sink: BinaryIO) -> None:
    """The last cell may change a column's type, so typed and written cells both wait in a
    temporary file.
    """
    prediction, passed = writer.prediction, writer.passed
    na = prediction.first.na
    names = [*(column.name for column in passed), *prediction.added_names]

    def render(batch: PredictedRows) -> list[Any]:
        """Each column as its own type, and then each passed one's text where it was text."""
        added = [
            pa.array(own, pa.string() if own.dtype == object else None, from_pandas=True)
            for own in batch.added.values()
        ]
        writer.check_columns(batch)
        if isinstance(batch.block, ColumnarBlock):
            stored, matched = batch.block.stored(names[: len(passed)]), batch.rows.matched
            return [*(own if matched is None else own.filter(matched) for own in stored), *added]
        texts, own = writer.cells(batch), {column.name: column for column in batch.source.columns}
        return [
            *(_typed(cells, own[c.name], na) for cells, c in zip(texts, passed)),
            *added,
            *texts,
        ]

    with tempfile.TemporaryFile() as spool:
        sizes, types = [], [set[Any]() for _ in names]
        for columns in prediction.batches(render, passing=True):
            table = pa.table(columns, [str(j) for j in range(len(columns))])
            with pa.ipc.new_stream(buffer := pa.BufferOutputStream(), table.schema) as stream:
                stream.write_table(table)
            sizes.append(spool.write(buffer.getvalue()))
            for seen, column in zip(types, columns):
                seen.add(column.type)
        spool.seek(0)
        schema = pa.schema(zip(names, map(_common, types)))
        tables = (_as(schema, pa.ipc.open_stream(spool.read(size)).read_all()) for size in sizes)
        # Floats seldom repeat, so dictionary encoding of them is wasted work.
        repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
        with pq.ParquetWriter(sink, schema, use_dictionary=repeating) as file:
            for group in _gathered(tables):
                file.write_table(group)


def _typed(cells: Texts, column: Column, na: Any) -> Any:
    """The cells as numbers or as dates, if every one is. Otherwise they stay text."""
    trimmed = pc.utf8_trim_whitespace(cells)
    is_missing = numbers.is_missing(trimmed, na)
    if is_missing.all():
        return pa.nulls(len(cells))
    if form := column.date_format:
        days = np.where(is_missing, 0, dates.read_dates(trimmed, form, column.first_year))
        if column.zone or column.rivals or dates.is_clock(form) or np.isnan(days).any():
            return cells
        stamps = pa.array(np.round(days * _DAY).astype("datetime64[us]"), mask=is_missing)
        return stamps if (days % 1).any() else stamps.cast(pa.date32())
    filled = pc.if_else(is_missing, "0", trimmed) if is_missing.any() else trimmed
    values = _numbers(filled, column.decimal or ".")
    if np.isnan(values).any() or matches(filled, _CODE).any():
        return cells
    is_whole = (values == np.trunc(values)).all() and matches(filled, "^[-+]?[0-9]+$").all()
    return pa.array(values.astype(np.int64) if is_whole else values, mask=is_missing)


def _numbers(cells: Texts, decimal: str) -> Floats:
    """As `read_numbers`, but plainly written numbers need only Arrow's conversion."""
    if decimal == "." and matches(cells[:1], f"^{numbers.plain_pattern(decimal)}$")[0]:
        with suppress(pa.ArrowInvalid):
            values = np.asarray(cells.cast(pa.float64()))
            if np.isfinite(values).all():
                return values + 0.0  # turns −0 into 0
    return numbers.read_numbers(cells, decimal)


def _common(types: set[Any]) -> Any:
    types = types - {pa.null()}
    types = {_WIDER.get(own, own) for own in types} if len(types) > 1 else types
    return types.pop() if len(types) == 1 else pa.string()


def _as(schema: Any, table: Any) -> Any:
    columns, texts = table.columns[: len(schema)], table.columns[len(schema) :]
    for j, cells in enumerate(texts):
        if schema.types[j] == pa.string():
            columns[j] = pc.if_else(pc.equal(cells, ""), None, cells)
    try:
        return pa.table(columns, schema.names).cast(schema)
    except pa.ArrowException as error:
        raise DataError(
            f"The inputs give a column different types ({error}). Use --keep."
        ) from None


def _gathered(tables: Iterable[Any]) -> Iterator[Any]:
    waiting: list[Any] = []
    for table in tables:
        waiting.append(table)
        if sum(own.nbytes for own in waiting) > _GROUP_BYTES:
            yield pa.concat_tables(waiting)
            waiting = []
    yield from [pa.concat_tables(waiting)] if waiting else []
