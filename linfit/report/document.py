"""A result in the few generic shapes that every format is drawn from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from linfit.notices import Notice
from linfit.report.chart import Chart
from linfit.report.table import Table, notice_tables


@dataclass(frozen=True)
class Story:
    """What a page tells besides the tables."""

    about: Sequence[tuple[str, str]] = ()  # what was fitted, and on what
    command: str = ""
    findings: Sequence[str] = ()
    summary: str = ""
    tables: Sequence[Table] = ()  # to follow the first
    caveat: str = ""  # on the findings


@dataclass(frozen=True)
class Document:
    """A result to show. Each of its shapes is built only if its format is asked for."""

    tables: Callable[[], Iterable[Table]]  # for people
    records: Callable[[], Mapping[str, Any]]  # the main table's exact values, as named columns
    json: Callable[[], Any]  # plain data, or JSON already
    notices: Sequence[Notice] = ()
    verdict: str = ""
    title: str = "linfit"
    charts: Callable[[], Sequence[Chart]] = tuple
    brief_charts: Callable[[], Sequence[Chart]] | None = None  # for a terminal, if fewer
    story: Callable[[], Story] = Story

    def all_tables(self) -> list[Table]:
        verdict = [Table("Verdict", [[self.verdict]])] if self.verdict else []
        return [*self.tables(), *notice_tables(self.notices), *verdict]


def as_columns(records: Sequence[Any], kind: Any) -> dict[str, list[Any]]:
    """Dataclasses of one kind, a row for each."""
    return {own.name: [getattr(record, own.name) for record in records] for own in fields(kind)}
