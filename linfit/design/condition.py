"""--where: a condition on rows, in the closed language of formulas."""

from collections.abc import Sequence
from dataclasses import dataclass

from linfit.arrays import Mask
from linfit.data.columns import Column, Names
from linfit.data.rows import Rows, Selection
from linfit.design.expressions import Expression, columns_in, evaluate, is_condition, tests_in
from linfit.design.formula import Formula
from linfit.errors import Misread
from linfit.notices import Notice, count, note
from linfit.options import require


@dataclass(frozen=True)
class Where:
    expression: Expression
    selection: Selection

    def holds(self, rows: Rows) -> Mask:
        """Not where it is unknown, as a comparison with a missing value is."""
        return evaluate(self.expression, rows) > 0


def parse_condition(text: str | None, columns: Sequence[Column]) -> Where | None:
    if text is None:
        return None
    names = Names(columns)
    expression = Formula("--where", text, names, lambda _: False).arithmetic()
    require(is_condition(expression), f"--where {text!r}: it needs a comparison, as in 'age < 30'.")
    numbers = list(dict.fromkeys(columns_in(expression)))
    for column in columns:
        if column.name in numbers and column.kind == "text":
            message = f"--where: {column.name} holds text. Compare it by ==, != or in."
            raise Misread(message, column.name)
    labels = list(dict.fromkeys(test.column for test in tests_in(expression)))
    return Where(expression, Selection(numbers, labels))


def excluded_notice(rows: int) -> list[Notice]:
    return [note("rows-excluded", f"--where left out {count(rows, 'row')}.")] if rows else []
