"""Typed rows, and the request that says which columns they are to have."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from linfit.arrays import Floats, Ints, Mask, Texts
from linfit.data.evidence import Findings
from linfit.data.levels import SPELLING
from linfit.data.skipping.verdict import Verdict
from linfit.notices import Notice, rows_skipped


@dataclass(frozen=True)
class Selection:
    """The columns to read. One column may be read both as numbers and as labels."""

    numbers: Sequence[str] = ()
    labels: Sequence[str] = ()
    watched: Sequence[str] = ()  # those to gather evidence on, since their reading is a guess
    where: Condition | None = None
    like: Condition | None = None  # rows that fail it are only counted
    passed: Sequence[str] = ()  # those whose cells a block will be asked for, as they stand
    counter: str | None = None  # a numeric column to test for counting the rows
    needs_same_columns: bool = False  # in every file, since the first file's were taken by default
    is_digested: bool = False  # whether each input gets a digest, by which to know it again
    derived: Derived | None = None  # gives those of the numbers that the input lacks
    spelling: int = SPELLING  # the version of the rules by which levels are spelt

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.numbers)}

    @property
    def parts(self) -> list[Selection]:
        """What it takes of the input: its own columns, then those that it tests or derives from."""
        derived = self.derived.names if self.derived else ()
        own = Selection([name for name in self.numbers if name not in derived], self.labels)
        return [own, *(part.selection for part in (self.where, self.like, self.derived) if part)]

    @property
    def columns(self) -> list[str]:
        own, *others = ([*part.numbers, *part.labels] for part in self.parts)
        return list(dict.fromkeys([*own, *self.watched, *(n for part in others for n in part)]))


class Derived(Protocol):
    """Numeric columns that are computed from all of a block's rows, before any is left out."""

    @property
    def names(self) -> Sequence[str]: ...

    @property
    def selection(self) -> Selection: ...

    def columns(self, rows: Rows) -> Mapping[str, Floats]: ...


class Condition(Protocol):
    """Which rows to read at all."""

    @property
    def selection(self) -> Selection: ...

    @property
    def levels(self) -> Mapping[str, Texts]:
        """The levels that the condition names in each column."""

    def holds(self, rows: Rows) -> Mask: ...


@dataclass(frozen=True)
class Origin:
    """Where a block's rows are in the input."""

    prefix: Any = "row "  # such as "houses.csv, line ", or an array with one for each row
    numbers: Callable[[Ints], Ints] = np.asarray  # of some rows: their lines, or a frame's labels

    def _parts(self, row: int) -> tuple[str, int | str]:
        number = self.numbers(np.array([row])).tolist()[0]
        prefix = self.prefix if isinstance(self.prefix, str) else self.prefix[row]
        return prefix, number if isinstance(number, int) else str(number)

    def location(self, row: int) -> str:
        prefix, number = self._parts(row)
        return f"{prefix}{number:,}" if isinstance(number, int) else f"{prefix}{number}"

    def place(self, row: int) -> tuple[str, int | str]:
        """The input's name, and the line."""
        prefix, number = self._parts(row)
        return prefix.rpartition(", ")[0], number

    def take(self, rows: Ints) -> Origin:
        prefix = self.prefix if isinstance(self.prefix, str) else self.prefix[rows]
        return Origin(prefix, lambda chosen: self.numbers(rows[chosen]))


@dataclass(frozen=True)
class Rows:
    index: Mapping[str, int]  # of each numeric column in `values`
    values: Floats  # (columns, rows). NaN is missing, and dates are days
    labels: Mapping[str, Texts]
    origin: Origin = field(default_factory=Origin)
    notices: Sequence[Notice] = ()
    findings: Findings = field(default_factory=Findings)
    na: Sequence[str] = ()  # the user's own markers, which labels still hold
    matched: Mask | None = None  # which of the block's rows these are, under a condition
    file: int = 0  # the number of their input

    def __len__(self) -> int:
        return int(self.values.shape[1])

    def __getitem__(self, name: str) -> Floats:
        return self.values[self.index[name], :]

    def location(self, row: int) -> str:
        return self.origin.location(row)

    @staticmethod
    def joined(parts: Sequence[Rows]) -> Rows:
        """Copies rows into one run that holds no reference to the blocks that they came from."""
        labels = {n: pa.concat_arrays([part.labels[n] for part in parts]) for n in parts[0].labels}
        numbers = np.concatenate([part.origin.numbers(np.arange(len(part))) for part in parts])
        prefixes = (np.broadcast_to(np.array(p.origin.prefix, object), len(p)) for p in parts)
        origin = Origin(np.concatenate(list(prefixes)), numbers.take)
        return Rows(parts[0].index, np.hstack([part.values for part in parts]), labels, origin)

    def accounted(
        self, read: int, notices: Sequence[Notice], file: int, verdict: Verdict | None
    ) -> Rows:
        """Adds how many rows their block had, and the notices on those that were skipped."""
        unjudged = frozenset([file] if verdict and not verdict.is_sure else [])
        findings = replace(
            self.findings, unjudged=unjudged, read=read, skipped=rows_skipped(notices)
        )
        return replace(self, notices=notices, findings=findings, file=file)

    def detached(self) -> Rows:
        return Rows.joined([self])

    def with_number(self, name: str, values: Floats) -> Rows:
        index = {**self.index, name: len(self.index)}
        return replace(self, index=index, values=np.vstack([self.values, values]))

    def filled(self, fills: Floats) -> Rows:
        """Returns the rows with each column's fill in place of its missing numbers."""
        return replace(self, values=np.where(np.isnan(self.values), fills[:, None], self.values))

    def blanked(self, cells: Mask) -> Rows:
        return replace(self, values=np.where(cells, np.nan, self.values))

    def take(self, rows: Ints) -> Rows:
        return replace(
            self,
            values=self.values.take(rows, axis=1),
            labels={name: labels.take(rows) for name, labels in self.labels.items()},
            origin=self.origin.take(rows),
        )


class Block(Protocol):
    """A run of rows that any thread or worker can read."""

    def read(self) -> Rows: ...

    def texts(self, names: Sequence[str]) -> list[Texts]:
        """The cells of some columns, as the input has them."""


@dataclass(frozen=True)
class Ready:
    """A block that has been read."""

    rows: Rows

    def read(self) -> Rows:
        return self.rows

    def texts(self, names: Sequence[str]) -> list[Texts]:
        return [self.rows.labels[name] for name in names]
