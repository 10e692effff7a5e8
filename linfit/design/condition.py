"""--where: a condition on rows, in the closed language of formulas."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from linfit.arrays import Mask, Texts
from linfit.data.columns import Column, Names
from linfit.data.evidence import Findings, LevelsMet
from linfit.data.rows import Condition, Rows, Selection
from linfit.design.expressions import (
    Expression,
    columns_in,
    evaluate,
    is_condition,
    spellings_of,
    tests_in,
)
from linfit.design.formula import Formula, shortened
from linfit.errors import DataError, Misread
from linfit.notices import Notice, count, excerpt, listing, note, suggestion, warning
from linfit.options import require


@dataclass(frozen=True)
class Where:
    expression: Expression
    selection: Selection

    @cached_property
    def levels(self) -> dict[str, Texts]:
        tests = list(tests_in(self.expression))
        return {
            name: pa.concat_arrays([test.spellings for test in tests if test.column == name])
            for name in self.selection.labels
        }

    def absent_levels(self, met: LevelsMet) -> list[str]:
        """For each column that lacks a level named here, a sentence that gives the nearest."""
        absent: dict[str, list[str]] = {}
        for test in tests_in(self.expression):
            named = met.named.get(test.column, frozenset())
            for level in (own for own in test.levels if named.isdisjoint(spellings_of(own))):
                absent.setdefault(test.column, []).append(level)
        return [
            f"{name} is never {listing(list(map(excerpt, levels)), 4)}. "
            + suggestion(levels[0], met.others[name].to_pylist())
            for name, levels in absent.items()
            if name in met.others
        ]

    def holds(self, rows: Rows) -> Mask:
        """Which rows meet the condition.

        A row for which a missing value leaves it unknown does not.
        """
        return evaluate(self.expression, rows) > 0


def parse_condition(text: str | None, columns: Sequence[Column]) -> Where | None:
    if text is None:
        return None
    names = Names(columns)
    expression = Formula("--where", text, names, lambda _: False).arithmetic()
    require(
        is_condition(expression),
        f"--where {shortened(text)!r}: it needs a comparison, as in 'age < 30'.",
    )
    numbers = list(dict.fromkeys(columns_in(expression)))
    for column in columns:
        if column.name in numbers and column.kind == "text":
            message = f"--where: {column.name} holds text. Compare it by ==, != or in."
            raise Misread(message, column.name)
    labels = list(dict.fromkeys(test.column for test in tests_in(expression)))
    return Where(expression, Selection(numbers, labels))


def condition_notices(where: Condition | None, findings: Findings) -> Iterator[Notice]:
    if findings.excluded:
        yield note("rows-excluded", f"--where left out {count(findings.excluded, 'row')}.")
    for sentence in where.absent_levels(findings.levels) if isinstance(where, Where) else ():
        yield warning("absent-level", f"--where: {sentence}")


def no_match(name: str, where: Where, findings: Findings) -> DataError:
    return DataError(
        " ".join([f"No row of {name} meets --where.", *where.absent_levels(findings.levels)])
    )
