"""Inputs whose columns have types of their own: frames, Arrow streams and Parquet.

Numbers and dates are taken as they are. Text follows the same rules as a CSV file's.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.arrays import Floats, Ints, Texts
from linfit.data import dates, numbers
from linfit.data.columns import Column, Stored, clean_name, names_for
from linfit.data.conversion import Cells, Converter
from linfit.data.dataset import OPENING_ROWS
from linfit.data.evidence import Evidence
from linfit.data.kinds import Seen, may_be_label
from linfit.data.levels import SPELLING, as_levels
from linfit.data.rows import Origin, Rows
from linfit.data.skipping import words
from linfit.data.skipping.ending import ENDING_ROWS
from linfit.data.skipping.judge import Judge
from linfit.data.skipping.page import Page
from linfit.data.skipping.verdict import Verdict, is_kept, notices_for
from linfit.data.texts import NO_TEXTS, end_to_end
from linfit.data.zones import column_behind
from linfit.errors import DataError
from linfit.notices import Notice
from linfit.options import ReadOptions

BLOCK_CELLS, LEAST_BLOCK_ROWS = 1 << 19, 1000
_DAYS_IN_INTERVAL_PARTS = np.array([365.2425 / 12, 1, 1 / 86_400e9])  # months, days, nanoseconds
_INFINITE_DAYS = 2**31 - 1
_EXACT_WHOLE = 2**53  # doubles hold every whole number up to this
type Fetch = Callable[[str], Any]  # gives a block's column by name, as an Arrow or numpy array
type Batch = tuple[int, int, Callable[[], Fetch]]  # its first row, its count of rows, its columns


class ColumnarFile(ABC):
    has_header = True
    is_literal = False  # whether its numbers are never taken for dates or labels
    separator: str | None = ","  # as between commas, a point is presumed to be the decimal mark

    def __init__(
        self,
        name: str,
        titles: Sequence[object],
        types: Sequence[Any],
        length: int,
        options: ReadOptions,
    ) -> None:
        if not len(titles):
            raise DataError(f"{name} has no columns.")
        self.name, self.options = name, options
        self.titles = [clean_name(str(title).strip()) for title in titles]

        kinds = zip(self.names, map(_stored_kind, types))
        self.stored: Mapping[str, Stored] = {name: kind for name, kind in kinds if kind}
        zoned = ((name, getattr(own, "tz", None)) for name, own in zip(self.names, types))
        self.zones: Mapping[str, str] = {name: zone for name, zone in zoned if zone}
        self.orders: Mapping[str, tuple[str, ...]] = {}
        self.length, self.judge = min(length, options.rows or length), Judge(options.decimal or ".")
        self.label_columns = [name for name, own in zip(self.names, types) if _is_text(own)]
        self.notices: list[Notice] = []

    @property
    def names(self) -> list[str]:
        return names_for(self.titles)

    @abstractmethod
    def batches(self, names: Sequence[str], rows: int, span: Any) -> Iterator[Batch]:
        """Cuts the input into runs of about so many rows."""

    def origin(self, start: int) -> Origin:
        return Origin(f"{self.name}, row ", lambda rows: start + rows + 1)

    def opening(self) -> tuple[int, dict[str, Seen]]:
        names, stored = self.names, self.stored
        size = min(OPENING_ROWS, self.options.rows or OPENING_ROWS)
        _, count, load = next(self.batches(names, size, None), (0, 0, None))
        count, fetch = min(count, size), load() if load else lambda _: NO_TEXTS
        columns = {name: fetch(name)[:count] for name in names}
        self.orders = {name: order for name in names if (order := _order_of(columns[name]))}
        self.label_columns = [n for n in self.label_columns if _are_short(_as_texts(columns[n]))]
        is_whole = count == self.length
        if self.judge.verdict is None and count and self._is_suspect(fetch, count, is_whole):
            page = self._page(fetch, 0, count)
            self.judge, verdict = self.judge.after_opening(page, is_whole, self.pages)
            kept = np.flatnonzero(is_kept(verdict.at(page.positions)))
            columns = {name: values.take(kept) for name, values in columns.items()}
        elif self.judge.verdict is None and is_whole:
            self.judge = replace(self.judge, verdict=Verdict())
        return count, {name: self._seen(name, columns[name], stored.get(name)) for name in names}

    def _is_suspect(self, fetch: Fetch, rows: int, is_last: bool) -> bool:
        """Whether a run of rows has a summary's label, or a row with no number near the end."""
        labels = [_as_texts(fetch(name)[:rows]) for name in self.label_columns]
        if self.judge.suspects(labels, np.zeros((0, rows))):
            return True
        is_empty = np.full(min(rows, ENDING_ROWS), is_last and "number" in self.stored.values())
        for name in (name for name, kind in self.stored.items() if kind == "number"):
            if not is_empty.any():
                break
            is_empty &= np.isnan(_as_numbers(fetch(name)[rows - len(is_empty) : rows]))
        return bool(is_empty.any())

    def _page(self, fetch: Fetch, start: int, rows: int) -> Page:
        texts = (_as_texts(fetch(name)[:rows]).fill_null("") for name in self.names)
        cells = list(map(pc.utf8_trim_whitespace, texts))
        return Page(start + np.arange(rows), cells, np.ones(rows, bool), np.zeros(rows + 1, bool))

    def pages(self) -> Iterator[Page]:
        for start, rows, load in self._runs(self.names, None):
            yield self._page(load(), start, rows)

    def _runs(self, names: Sequence[str], span: Any) -> Iterator[Batch]:
        """Gives the batches, up to the last row that --rows allows."""
        size = max(BLOCK_CELLS // max(len(names), 4), LEAST_BLOCK_ROWS)
        for start, count, load in self.batches(names, size, span):
            if start >= self.length:
                return
            yield start, min(count, self.length - start), load

    def _seen(self, name: str, values: Any, stored: Stored | None) -> Seen:
        if self.is_literal and stored == "number":
            return stored
        if len(values) and stored in ("number", "date"):
            least = float(np.fmin.reduce(_as_numbers(values)))
            may_be_date = stored == "number" and dates.could_be_digits_only(least, self.options)
            if not (np.isnan(least) or may_be_date or (stored == "number" and may_be_label(name))):
                return stored
        return Evidence.of(
            pc.utf8_trim_whitespace(_as_texts(values).fill_null("")), self.options.na
        )

    def blocks(self, converter: Converter, span: Any = None) -> Iterator[ColumnarBlock]:
        own = dict(zip(converter.columns, self.names))  # a model may spell a name otherwise
        own |= {name: own[column_behind(name)] for name in converter.numbers if name not in own}
        parsed = [
            name for name in converter.numbers if self._is_parsed(own[name], converter.column(name))
        ]
        wanted = {*converter.selection.columns, *converter.selection.passed}
        labels = self.label_columns if self.judge.verdict is None else []
        names = list(
            dict.fromkeys(own[name] for name in own if name in wanted or own[name] in labels)
        )
        for start, rows, load in self._runs(names, span):
            yield ColumnarBlock(self, converter, parsed, own, load, start, rows)

    def _is_parsed(self, name: str, column: Column) -> bool:
        """Whether the stored values can be taken as they are. Otherwise they are read as text."""
        if (self.stored.get(name), column.kind) == ("date", "number"):
            raise DataError(f"Column {name} holds dates, where the model has numbers.")
        if self.stored.get(name) == "number":  # a duration is one too
            return column.kind != "date" or dates.is_clock(column.date_format)
        is_unplaced = column.zone_is_fixed and name not in self.zones
        return self.stored.get(name) == "date" and not is_unplaced

    def stretches(self) -> list[Callable[[], Any]]:
        return []

    def spans(self, scanned: Sequence[Any]) -> Sequence[Any]:
        return [None]


@dataclass
class ColumnarBlock:
    file: ColumnarFile
    converter: Converter
    parsed: list[str]
    own_names: dict[str, str]
    load: Callable[[], Fetch]
    start: int
    rows: int
    kept: Ints | None = None  # the rows that are data, if some are not

    def read(self) -> Rows:
        fetch, converter, file = self.load(), self.converter, self.file
        values = np.empty((len(self.parsed), self.rows))
        for j, name in enumerate(self.parsed):
            stored = fetch(self.own_names[name])[: self.rows]
            is_local = name not in converter.columns and self.own_names[name] in file.zones
            values[j] = _as_numbers(pc.local_timestamp(stored) if is_local else stored)
            if converter.na and _is_single(
                stored
            ):  # --na 9.9 means the 32-bit float nearest to 9.9
                codes = numbers.missing_codes(converter.na, ".").astype(np.float32)
                values[j, np.isin(values[j], codes)] = np.nan
        others = {
            *converter.texts,
            *map(converter.source_of, set(converter.numbers) - set(self.parsed)),
        }
        spelling = converter.selection.spelling
        texts = {n: _as_texts(fetch(self.own_names[n])[: self.rows], spelling) for n in others}
        cells = Cells(self.parsed, values, texts, file.origin(self.start))
        notices = [*file.notices] if self.start == 0 else []
        verdict = file.judge.verdict or self._own_verdict(fetch, values)
        if verdict and verdict.touches(self.start, self.start + self.rows):
            reasons = verdict.at(self.start + np.arange(self.rows))
            notices += notices_for(reasons, cells.origin.location)
            self.kept = np.flatnonzero(is_kept(reasons))
            cells = cells.take(self.kept)
        return converter.rows(cells).accounted(self.rows, notices, converter.file, verdict)

    def _own_verdict(self, fetch: Fetch, values: Floats) -> Verdict | None:
        """Marks a block that may hold a summary row as unsure.

        It has too few columns to be judged alone.
        """
        file = self.file
        labels = [_as_texts(fetch(name)[: self.rows]) for name in file.label_columns]
        ending = values[:, max(file.length - ENDING_ROWS - self.start, 0) :]
        has_break = ending.size and np.isnan(ending).all(axis=0).any()
        return Verdict(is_sure=False) if has_break or file.judge.suspects(labels, values) else None

    def stored(self, names: Sequence[str]) -> list[Any]:
        """Some columns with the types that the input gives them."""
        fetch = self.load()
        columns = [pa.chunked_array(fetch(self.own_names[n])[: self.rows]) for n in names]
        return columns if self.kept is None else [column.take(self.kept) for column in columns]

    def texts(self, names: Sequence[str]) -> list[Texts]:
        fetch = self.load()
        cells = [_as_texts(fetch(self.own_names[n])[: self.rows]).fill_null("") for n in names]
        return cells if self.kept is None else [column.take(self.kept) for column in cells]


def _order_of(values: Any) -> tuple[str, ...]:
    if not getattr(getattr(values, "type", None), "ordered", False):
        return ()
    chunks = values.chunks if isinstance(values, pa.ChunkedArray) else [values]
    return tuple(
        level for own in chunks for level in as_levels(_as_texts(own.dictionary)).to_pylist()
    )


def _are_short(cells: Texts) -> bool:
    """Whether a column could hold labels. One of long text is not read just to look for them."""
    return (pc.mean(pc.binary_length(cells)).as_py() or 0) <= words.LONGEST_LABEL


def _is_text(type_: Any) -> bool:
    type_ = type_.value_type if pa.types.is_dictionary(type_) else type_
    return type_ in (pa.string(), pa.large_string(), pa.string_view())


def _is_single(values: Any) -> bool:
    return bool(
        values.dtype == np.float32
        if isinstance(values, np.ndarray)
        else values.type == pa.float32()
    )


def _stored_kind(type_: Any) -> Stored | None:
    """The kind that an Arrow type settles, or None where the values must be looked at."""
    types = pa.types
    if types.is_boolean(type_) or types.is_dictionary(type_) or types.is_nested(type_):
        return "text"
    if types.is_integer(type_) or types.is_floating(type_) or types.is_decimal(type_):
        return "number"
    if types.is_duration(type_) or types.is_interval(type_):
        return "number"
    return "date" if types.is_temporal(type_) else "string" if _is_text(type_) else None


def _as_numbers(values: Any) -> Floats:
    """Converts a column to doubles. Dates, times and durations become days."""
    if isinstance(values, np.ndarray):
        return values
    if pa.types.is_interval(values.type):
        parts = np.reshape([part or [np.nan] * 3 for part in values.to_pylist()], (-1, 3))
        return np.asarray(parts @ _DAYS_IN_INTERVAL_PARTS)
    if pa.types.is_date(values.type):
        values = values.cast(pa.timestamp("ms"))
    if not pa.types.is_temporal(values.type):
        # A decimal's own cast can be off in its last digit, and that of its text is not.
        exact = values.cast(pa.string()) if pa.types.is_decimal(values.type) else values
        return np.asarray(exact.cast(pa.float64(), safe=False))
    ticks = values.cast(pa.int32() if values.type.bit_width == 32 else pa.int64())
    per_day = 86_400 * {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[values.type.unit]
    days: Floats = np.asarray(ticks.cast(pa.float64(), safe=False)) / per_day
    if pa.types.is_timestamp(values.type):  # DuckDB writes `infinity` as the greatest number
        days[np.abs(days) >= min(_INFINITE_DAYS, 0.999999 * 2**63 / per_day)] = np.inf
    return days


def _as_texts(values: Any, spelling: int = SPELLING) -> Texts:
    """Cells as a file would have them: 3.0 is `3`, and a missing value is null."""
    values = pa.array(values, from_pandas=True) if isinstance(values, np.ndarray) else values
    if isinstance(values, pa.ChunkedArray):
        return pa.concat_arrays([NO_TEXTS, *(_as_texts(part, spelling) for part in values.chunks)])
    if pa.types.is_dictionary(values.type):
        return _as_texts(values.dictionary, spelling).take(values.indices)
    if pa.types.is_boolean(values.type):
        return pc.if_else(values, "True", "False")
    if pa.types.is_duration(values.type) or pa.types.is_interval(values.type):
        return _as_texts(_as_numbers(values))
    try:
        texts = values.cast(pa.string())
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:  # lists, structures and raw bytes
        return pa.array([None if v is None else str(v) for v in values.to_pylist()], pa.string())
    if pa.types.is_floating(values.type):
        if spelling > 2 and b"+" in bytes(end_to_end(texts)):  # Arrow writes 1e10 with an exponent
            doubles = np.asarray(values.cast(pa.float64()))
            is_whole = (doubles == np.trunc(doubles)) & (np.abs(doubles) <= _EXACT_WHOLE)
            texts = pc.if_else(
                is_whole, values.cast(pa.int64(), safe=False).cast(pa.string()), texts
            )
        return pc.if_else(pc.is_nan(values), None, texts)
    if pa.types.is_timestamp(values.type):
        return pc.replace_substring_regex(texts, r"(?: 00:00:00)?(?:\.0+)?$", "")
    return texts
