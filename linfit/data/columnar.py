"""Inputs whose columns have types of their own: frames, Arrow streams and Parquet.

Numbers and dates are taken as they are. Text follows the same rules as a CSV file's.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.arrays import Floats, Texts
from linfit.data import dates
from linfit.data.columns import Column, Kind, clean_name, names_for
from linfit.data.conversion import Cells, Converter, as_labels
from linfit.data.dataset import OPENING_ROWS
from linfit.data.evidence import Evidence
from linfit.data.kinds import Seen, may_be_label
from linfit.data.rows import Origin, Rows
from linfit.data.texts import NO_TEXTS
from linfit.errors import DataError
from linfit.options import ReadOptions

BLOCK_CELLS, LEAST_BLOCK_ROWS = 1 << 19, 1000
_DAYS_IN_INTERVAL_PARTS = np.array([365.2425 / 12, 1, 1 / 86_400e9])  # months, days, nanoseconds
type Fetch = Callable[[str], Any]  # gives a block's column by name, as an Arrow or numpy array


class ColumnarFile(ABC):
    has_header = True
    separator: str | None = ","  # as between commas, a point is presumed to be the decimal mark

    def __init__(
        self, name: str, titles: Sequence[object], types: Sequence[Any], options: ReadOptions
    ) -> None:
        if not len(titles):
            raise DataError(f"{name} has no columns.")
        self.name, self.options = name, options
        self.titles = [clean_name(str(title).strip()) for title in titles]

        kinds = zip(self.names, map(_stored_kind, types))
        self.stored: Mapping[str, Kind] = {name: kind for name, kind in kinds if kind}

    @property
    def names(self) -> list[str]:
        return names_for(self.titles)

    @abstractmethod
    def batches(
        self, names: Sequence[str], rows: int, span: Any
    ) -> Iterator[tuple[int, int, Callable[[], Fetch]]]:
        """Runs of about so many rows: the number of the first, their count, and their columns."""

    def origin(self, start: int) -> Origin:
        return Origin(f"{self.name}, row ", lambda rows: start + rows + 1)

    def opening(self) -> tuple[int, dict[str, Seen]]:
        names, stored = self.names, self.stored
        rows = min(OPENING_ROWS, self.options.rows or OPENING_ROWS)
        _, count, load = next(self.batches(names, rows, None), (0, 0, None))
        fetch = load() if load else lambda _: pa.array([], pa.string())
        return count, {
            name: self._seen(name, fetch(name)[:rows], stored.get(name)) for name in names
        }

    def _seen(self, name: str, values: Any, stored: Kind | None) -> Seen:
        if len(values) and stored in ("number", "date"):
            least = float(np.fmin.reduce(_as_numbers(values)))
            may_be_date = stored == "number" and dates.could_be_digits_only(least, self.options)
            if not (np.isnan(least) or may_be_date or (stored == "number" and may_be_label(name))):
                return stored
        return Evidence.of(as_labels(_as_texts(values)), self.options.na)

    def with_totals_judged(self, columns: Sequence[Column], whole: bool) -> Self:
        return self  # a program's table has no totals rows

    def blocks(self, converter: Converter, span: Any = None) -> Iterator[ColumnarBlock]:
        own = dict(zip(converter.columns, self.names))  # a model may spell a name otherwise
        stored, parsed = self.stored, []
        for name in converter.numbers:
            kind, has = converter.columns[name].kind, stored.get(own[name])
            if (has, kind) == ("date", "number"):
                raise DataError(f"Column {name} holds dates, where the model has numbers.")
            is_spelt = has == "number" and dates.is_digits(converter.columns[name].date_format)
            parsed += [name] * (has in ("number", "date") and not is_spelt)
        wanted = {*converter.selection.columns, *converter.selection.passed}
        names = [own[name] for name in own if name in wanted]
        size, limit = max(BLOCK_CELLS // max(len(names), 4), LEAST_BLOCK_ROWS), self.options.rows
        for start, count, load in self.batches(names, size, span):
            if limit is not None and start >= limit:
                return
            rows = count if limit is None else min(count, limit - start)
            yield ColumnarBlock(converter, parsed, own, load, rows, self.origin(start))

    def stretches(self) -> list[Callable[[], Any]]:
        return []

    def spans(self, scanned: Sequence[Any]) -> Sequence[Any]:
        return [None]


@dataclass(frozen=True)
class ColumnarBlock:
    converter: Converter
    parsed: list[str]
    own_names: dict[str, str]
    load: Callable[[], Fetch]
    rows: int
    origin: Origin

    def read(self) -> Rows:
        fetch, converter = self.load(), self.converter
        values = np.empty((len(self.parsed), self.rows))
        for j, name in enumerate(self.parsed):
            values[j] = _as_numbers(fetch(self.own_names[name])[: self.rows])
        others = {*converter.texts, *set(converter.numbers).difference(self.parsed)}
        texts = {n: _as_texts(fetch(self.own_names[n])[: self.rows]) for n in others}
        return converter.rows(Cells(self.parsed, values, texts, self.origin))

    def texts(self, names: Sequence[str]) -> list[Texts]:
        fetch = self.load()
        return [_as_texts(fetch(self.own_names[n])[: self.rows]).fill_null("") for n in names]


def _stored_kind(type_: Any) -> Kind | None:
    """The kind that an Arrow type settles, or None where the values must be looked at."""
    types = pa.types
    if types.is_boolean(type_) or types.is_dictionary(type_) or types.is_nested(type_):
        return "text"
    if types.is_integer(type_) or types.is_floating(type_) or types.is_decimal(type_):
        return "number"
    if types.is_duration(type_) or types.is_interval(type_):
        return "number"
    return "date" if types.is_temporal(type_) else None


def _as_numbers(values: Any) -> Floats:
    """Dates, times and durations are days."""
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
    return days


def _as_texts(values: Any) -> Texts:
    """Cells as a file would have them: 3.0 is `3`, and a missing value is null."""
    values = pa.array(values, from_pandas=True) if isinstance(values, np.ndarray) else values
    if isinstance(values, pa.ChunkedArray):
        return pa.concat_arrays([NO_TEXTS, *map(_as_texts, values.chunks)])
    if pa.types.is_dictionary(values.type):
        return _as_texts(values.dictionary).take(values.indices)
    if pa.types.is_boolean(values.type):
        return pc.if_else(values, "True", "False")
    if pa.types.is_duration(values.type) or pa.types.is_interval(values.type):
        return _as_texts(_as_numbers(values))
    try:
        texts = values.cast(pa.string())
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:  # lists, structures and raw bytes
        return pa.array([None if v is None else str(v) for v in values.to_pylist()], pa.string())
    if pa.types.is_floating(values.type):
        return pc.if_else(pc.is_nan(values), None, texts)
    if pa.types.is_timestamp(values.type):
        return pc.replace_substring_regex(texts, r"(?: 00:00:00)?(?:\.0+)?$", "")
    return texts
