"""A table's columns as plain data, and finding them by what the user typed."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from typing import Literal
from unicodedata import normalize

from linfit.errors import DataError
from linfit.notices import excerpt, listing

type Kind = Literal["number", "date", "text", "empty"]
type Stored = Kind | Literal["string"]  # as a format states it. A string may spell any kind
# Whole numbers can be a code that repeats, or a row's label. An identifier may be text too.
type Role = Literal["identifier", "code", "row label"]
POSIX_FIRST_YEAR = 1969


@dataclass(frozen=True)
class Column:
    name: str  # unique in its table
    kind: Kind = "empty"
    decimal: str | None = None  # None while nothing has settled it
    date_format: str | None = None
    title: str = ""  # as the header has it: perhaps blank, perhaps repeated
    role: Role | None = None
    rivals: tuple[str, ...] = ()  # date formats that fit as well: an error if one ever differs
    first_year: int = POSIX_FIRST_YEAR  # of the hundred that two digits can stand for
    signs: str | None = None  # of currency and percent, the commonest first. None is unknown
    is_boolean: bool = False  # text that is only true or false, and so can be read as 1 and 0
    # A change in the rest is no reason to read again.
    zone: str | None = field(default=None, compare=False)  # of its times, by the opening rows
    zone_is_fixed: bool = field(default=False, compare=False)  # by a model, for times with none
    plain: bool = field(default=False, compare=False)  # numbers that a CSV parser reads unaided
    signs_are_fixed: bool = field(default=False, compare=False)  # by a model's training data
    is_presumed: bool = field(default=False, compare=False)  # no value proves the decimal mark
    is_digit_text: bool = field(
        default=False, compare=False
    )  # numbers that a program keeps as text
    order: tuple[str, ...] = field(default=(), compare=False)  # of its levels, if the input has one

    @property
    def is_numeric(self) -> bool:
        return self.kind != "text" or self.is_boolean


@dataclass(frozen=True)
class Schema:
    """What is known of a table apart from its rows."""

    name: str
    columns: list[Column]
    has_header: bool
    inputs: int  # how many files or frames it has

    @cached_property
    def by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @property
    def positions(self) -> list[str] | None:
        """The columns' names, if the table has no header to find them by."""
        return None if self.has_header else [column.name for column in self.columns]


def clean_name(name: str) -> str:
    return normalize("NFC", re.sub(r"\s*[\r\n]\s*", " ", name))


def names_for(titles: Sequence[str]) -> list[str]:
    return unique_names(title or f"c{j + 1}" for j, title in enumerate(titles))


def name_columns(titles: Sequence[str]) -> list[Column]:
    return [Column(name, title=title) for name, title in zip(names_for(titles), titles)]


def unique_names(names: Iterable[str]) -> list[str]:
    """The names, with ` (2)`, ` (3)` and so on after repeats."""
    result = list(names)
    taken = set(result)
    if len(taken) < len(result):
        seen: Counter[str] = Counter()
        for index, name in enumerate(result):
            seen[name] += 1
            while seen[name] > 1 and result[index] in taken:
                result[index] = f"{name} ({seen[name]})"
                seen[name] += result[index] in taken
            taken.add(result[index])
    return result


class Names:
    """Finds columns by name, by name in any case, or by position from 1."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._has_commas = any("," in column.name for column in columns)
        self._exact: dict[str, list[Column]] = {}
        self._folded: dict[str, list[Column]] = {}
        for column in columns:
            self._folded.setdefault(column.name.casefold(), []).append(column)
            for name in {column.name, column.title or column.name}:
                self._exact.setdefault(name, []).append(column)

    def get(self, name: str, by_position: bool = True) -> Column | None:
        name = normalize("NFC", name.strip())
        found = self._exact.get(name, [])
        if len(found) > 1:
            raise DataError(
                f"{len(found)} columns in the header line are named {excerpt(name)}. "
                "Rename them, or name the one that you mean by its position."
            )
        found = found or self._folded.get(name.casefold(), [])
        if len(found) == 1:
            return found[0]
        position = int(name) if by_position and re.fullmatch("[0-9]{1,9}", name) else 0
        return self._columns[position - 1] if 1 <= position <= len(self._columns) else None

    def find(self, name: str) -> Column:
        if column := self.get(name):
            return column
        names = {column.name.casefold(): column.name for column in self._columns}
        if near := [names[key] for key in get_close_matches(name.casefold(), names)]:
            raise DataError(
                f"No column is named {excerpt(name)}. Did you mean {' or '.join(near)}?"
            )
        known = listing(list(names.values()), 20)
        raise DataError(f"No column is named {excerpt(name)}. The columns are {known}.")

    def find_all(self, entries: Iterable[str]) -> list[Column]:
        """The columns in comma-separated lists, where a name may itself hold commas."""
        found: dict[str, Column] = {}
        for entry in entries:
            pieces = entry.split(",")
            while pieces:
                spans = range(min(len(pieces), 8), 1, -1)
                joined = (n for n in spans if self._holds(",".join(pieces[:n])))
                span = next(joined, 1)
                name, pieces = ",".join(pieces[:span]), pieces[span:]
                if name.strip():
                    column = self.find(name)
                    found[column.name] = column
        return list(found.values())

    def _holds(self, name: str) -> bool:
        return self._has_commas and self.get(name) is not None
