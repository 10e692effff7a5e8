"""Arithmetic on columns, as data. Only the functions in the table here can ever run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from linfit.arrays import Floats
from linfit.data.rows import Rows

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "log": np.log,
    "log10": np.log10,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "abs": np.abs,
}
OPERATORS: dict[str, tuple[Callable[..., Any], int]] = {  # with how tightly each binds
    "+": (np.add, 1),
    "-": (np.subtract, 1),
    "*": (np.multiply, 2),
    "/": (np.divide, 2),
    "^": (np.power, 3),
}


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple["str | float | Call", ...]

    def __post_init__(self) -> None:
        arity = 1 if self.function in FUNCTIONS else 2 if self.function in OPERATORS else None
        if len(self.arguments) != arity:
            raise ValueError(f"{self.function} is not a known function")


Expression = str | float | Call  # a string is a column's name


def evaluate(expression: Expression, rows: Rows) -> Floats:
    """Its value in each row: not finite where a number is missing or outside a domain."""
    if isinstance(expression, str):
        return rows[expression]
    if not isinstance(expression, Call):
        return np.full(len(rows), float(expression))
    arguments = [evaluate(argument, rows) for argument in expression.arguments]
    function = FUNCTIONS.get(expression.function) or OPERATORS[expression.function][0]
    with np.errstate(all="ignore"):
        # exp(log(0)) and x^0 would otherwise hide a bad value.
        return np.where(np.isfinite(arguments).all(axis=0), function(*arguments), np.nan)


def columns_in(expression: Expression | None) -> Iterator[str]:
    if isinstance(expression, str):
        yield expression
    elif isinstance(expression, Call):
        for argument in expression.arguments:
            yield from columns_in(argument)


def describe(expression: Expression, binding: int = 0) -> str:
    """As a person would write it, bracketed if it binds less tightly than `binding`."""
    if isinstance(expression, str):
        return expression
    if not isinstance(expression, Call):
        return f"{expression:.15g}"
    if expression.function in FUNCTIONS:
        return f"{expression.function}({describe(expression.arguments[0])})"
    (left, right), own = expression.arguments, OPERATORS[expression.function][1]
    if (expression.function, left) == ("*", -1):
        text, own = "-" + describe(right, own), 1
    else:
        text = describe(left, own + (own == 3)) + expression.function + describe(right, own + 1)
    return f"({text})" if own < binding else text
