"""Typed rows, and turning the text of cells into them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.arrays import Floats, Ints, Texts
from linfit.data import dates, numbers
from linfit.data.columns import Column
from linfit.data.texts import end_to_end, matches
from linfit.errors import DataError
from linfit.notices import FIRST_SEEN, Notice, excerpt, option, warning


@dataclass(frozen=True)
class Selection:
    """The columns to read. One column may be read both as numbers and as labels."""

    numbers: Sequence[str] = ()
    labels: Sequence[str] = ()
    watched: Sequence[str] = ()  # left out as empty, so a value in one is news

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.numbers)}


@dataclass
class Rows:
    index: Mapping[str, int]  # of each numeric column in `values`
    values: Floats  # (columns, rows). NaN is missing, and dates are days
    labels: Mapping[str, Texts]
    location: Callable[[int], str] = str  # where a row is in the input, for messages
    notices: list[Notice] = field(default_factory=list)

    def __len__(self) -> int:
        return int(self.values.shape[1])

    def __getitem__(self, name: str) -> Floats:
        return self.values[self.index[name], :]

    @staticmethod
    def joined(parts: Sequence["Rows"]) -> "Rows":
        """One after another, and free of the blocks that they came from."""
        labels = {n: pa.concat_arrays([part.labels[n] for part in parts]) for n in parts[0].labels}
        return Rows(parts[0].index, np.hstack([part.values for part in parts]), labels)

    def with_number(self, name: str, values: Floats) -> "Rows":
        index = {**self.index, name: len(self.index)}
        return replace(self, index=index, values=np.vstack([self.values, values]))

    def filled(self, fills: Floats) -> "Rows":
        """With each column's fill in place of its missing numbers."""
        return replace(self, values=np.where(np.isnan(self.values), fills[:, None], self.values))

    def take(self, rows: Ints) -> "Rows":
        return replace(
            self,
            values=self.values.take(rows, axis=1),
            labels={name: labels.take(rows) for name, labels in self.labels.items()},
            location=lambda row: self.location(rows[row]),
        )


class Block(Protocol):
    """A run of rows that any thread or worker can read."""

    def read(self) -> Rows: ...


class Dataset(Protocol):
    """Files or a data frame, with the kinds of their columns settled."""

    name: str
    columns: list[Column]
    has_header: bool
    sampled: int  # rows in the opening sample
    size: int | None  # about how many bytes, if that can be known

    def blocks(self, selection: Selection) -> Iterator[Block]: ...

    def allow_rereading(self, needed: bool) -> None: ...

    def can_reread(self) -> bool: ...


class Converter:
    """Applies the settled columns to the cells of every block."""

    def __init__(self, columns: Sequence[Column], selection: Selection, na: Sequence[str]) -> None:
        self.columns = {column.name: column for column in columns}
        self.selection, self.na = selection, na
        for name in selection.numbers:
            if doubt := self.columns[name].doubt:
                raise DataError(doubt)
        marks = [self.columns[name].decimal for name in selection.numbers] if na else []
        codes = {mark: numbers.missing_codes(na, mark) for mark in set(marks)}
        self._codes = np.array([codes[mark] for mark in marks])  # (columns, markers)

    def rows(
        self,
        parsed: Floats,
        cells: Mapping[str, Texts],
        texts: Mapping[str, Texts],
        location: Callable[[int], str],
    ) -> Rows:
        """Each selected number is in `cells` or, in order, in `parsed`. `texts` has the rest."""
        values = parsed
        if len(parsed) < len(self.selection.numbers):
            is_text = np.array([name in cells for name in self.selection.numbers])
            values = np.empty((len(is_text), parsed.shape[1]))
            values[~is_text] = parsed
            for j in np.flatnonzero(is_text).tolist():
                name = self.selection.numbers[j]
                values[j] = self._numbers(self.columns[name], cells[name], location)
        if (infinite := np.isinf(values)).any():
            row, j = np.argwhere(infinite.T)[0]
            raise DataError(
                f"{location(row)}, column {self.selection.numbers[j]}: " f"the value is infinite, or too "
                "large to hold. Correct it, or leave the cell empty."
            )
        for codes in self._codes.T:
            values = np.where(values == codes[:, None], np.nan, values)
        labels = {name: _clean_labels(texts[name]) for name in self.selection.labels}
        notices = [
            n for name in self.selection.watched for n in self._late(name, texts[name], location)
        ]
        return Rows(self.selection.index, values, labels, location, notices)

    def _numbers(self, column: Column, cells: Texts, location: Callable[[int], str]) -> Floats:
        cells = pc.utf8_trim_whitespace(cells)
        if column.date_format:
            values = dates.read_dates(cells, column.date_format)
        else:
            values = numbers.read_numbers(cells, column.decimal)
        if self.na:
            values = np.where(numbers.is_missing(cells, self.na), np.nan, values)
        unread = np.flatnonzero(np.isnan(values))
        strays = unread[~numbers.is_missing(cells.take(unread), self.na)]
        if len(strays):
            raise DataError(f"{location(strays[0])}, {_stray(column, cells[strays[0]].as_py())}")
        clashes = () if column.date_format else numbers.unit_clashes(cells, column.signs)
        for clashing, reason in clashes:
            for row in np.flatnonzero(clashing & ~np.isnan(values))[:1].tolist():
                value = excerpt(cells[row].as_py())
                raise DataError(f"{location(row)}, column {column.name}: {value} {reason}")
        return values

    def _late(self, name: str, cells: Texts, location: Callable[[int], str]) -> Iterator[Notice]:
        present = ~numbers.is_missing(pc.utf8_trim_whitespace(cells), self.na)
        if present.any():
            yield warning(
                "late-values",
                f"Column {name} was left out because it opens empty, but it has values further "
                f"down. Name it in -x or -y, or use {option('--categorical', name)} or "
                f"{option('--drop', name)}.{FIRST_SEEN}"
                f"{location(int(present.argmax()))}.",
            )


def _stray(column: Column, value: str) -> str:
    """What to say of a cell that is neither a value nor missing."""
    if column.date_format:
        problem = f"is not a date like the others ({column.date_format}; see --date-format)"
    elif numbers.is_number(value):
        problem = "has another decimal mark than the opening rows (see --decimal)"
    else:
        problem = "is not a number"
    return (
        f"column {column.name}: {excerpt(value)} {problem}. Correct it, or use "
        f"{option('--na', value[:60])} if it means missing, or fit with "
        f"{option('--categorical', column.name)} if the column holds categories."
    )


def _clean_labels(cells: Texts) -> Texts:
    """Trimmed, and in one Unicode form. Plain ASCII words, the usual case, cost only a glance."""
    codes = np.frombuffer(end_to_end(cells), np.uint8)
    if codes.min(initial=33) <= 32 or codes.max(initial=0) > 127:
        cells = pc.utf8_trim_whitespace(cells)
    if (
        codes.max(initial=0) > 127
        and matches(cells, r"[\pM\x{1100}-\x{11ff}\x{2126}-\x{212b}]").any()
    ):
        cells = pc.utf8_normalize(cells, "NFC")
    return cells
