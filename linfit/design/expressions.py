"""Arithmetic and logic on columns, as data. Only the functions in the tables here can ever run.

True is 1 and false is 0. What is missing or undefined is NaN, and so is any comparison with it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.arrays import Floats, Texts
from linfit.data.rows import Rows
from linfit.data.zones import column_behind
from linfit.design.calendar import PARTS
from linfit.design.labels import is_missing_label

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "abs": np.abs,
    "sin": np.sin,
    "cos": np.cos,
    "not": np.logical_not,
    **PARTS,
}
_LOGIC, _COMPARING, _ADDING, POWER = 1, 2, 3, 5
OPERATORS: dict[str, tuple[Callable[..., Any], int]] = {  # with how tightly each binds
    "or": (np.logical_or, _LOGIC),
    "and": (np.logical_and, _LOGIC),
    "<": (np.less, _COMPARING),
    "<=": (np.less_equal, _COMPARING),
    ">": (np.greater, _COMPARING),
    ">=": (np.greater_equal, _COMPARING),
    "==": (np.equal, _COMPARING),
    "!=": (np.not_equal, _COMPARING),
    "+": (np.add, _ADDING),
    "-": (np.subtract, _ADDING),
    "*": (np.multiply, 4),
    "/": (np.divide, 4),
    "^": (np.power, POWER),
}


def spellings_of(level: str) -> tuple[str, ...]:
    """The ways of writing a level.

    True and false equal 1 and 0, and their own names in any case.
    """
    for name, digit in ("true", "1"), ("false", "0"):
        if level.lower() in (name, digit):
            return level, digit, name, name.upper(), name.title()
    return (level,)


@dataclass(frozen=True)
class Among:
    """Whether a column's label is one of some levels."""

    column: str
    levels: tuple[str, ...]

    @property
    def spellings(self) -> Texts:
        """The levels, with every way of writing any that is true or false."""
        return self._spellings

    @cached_property  # under a private name, which the model file leaves out
    def _spellings(self) -> Texts:
        return pa.array([own for level in self.levels for own in spellings_of(level)], pa.string())


@dataclass(frozen=True)
class Within:
    """Whether a number lies in one of many spans, each from a start up to but not at its stop."""

    source: Expression
    starts: tuple[float, ...]  # rising
    stops: tuple[float, ...]

    def __post_init__(self) -> None:
        if not 0 < len(self.starts) == len(self.stops):
            raise ValueError("the spans of a list do not pair up")

    @cached_property
    def _bounds(self) -> Floats:
        bounds: Floats = np.array([(-np.inf, *self.starts), (-np.inf, *self.stops)])
        return np.maximum.accumulate(bounds, axis=1)

    def holds(self, values: Floats) -> Floats:
        starts, stops = self._bounds
        is_within = values < stops[starts.searchsorted(values, "right") - 1]
        return np.asarray(np.where(np.isfinite(values), is_within, np.nan))


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple[Expression, ...]

    def __post_init__(self) -> None:
        arity = 1 if self.function in FUNCTIONS else 2 if self.function in OPERATORS else None
        if len(self.arguments) != arity:
            raise ValueError(f"{self.function} is not a known function")


type Expression = str | float | Among | Within | Call  # a string is a column's name


def evaluate(expression: Expression, rows: Rows) -> Floats:
    """Its value in each row: not finite where a number is missing or outside a domain."""
    if isinstance(expression, str):
        return rows[expression]
    if isinstance(expression, Among):
        labels = rows.labels[expression.column]
        otherwise = np.where(is_missing_label(labels, rows.na), np.nan, 0.0)
        return np.where(pc.is_in(labels, expression.spellings), 1.0, otherwise)
    if isinstance(expression, Within):
        return expression.holds(evaluate(expression.source, rows))
    if not isinstance(expression, Call):
        return np.full(len(rows), float(expression))
    arguments = np.array([evaluate(argument, rows) for argument in expression.arguments])
    function = FUNCTIONS.get(expression.function) or OPERATORS[expression.function][0]
    is_known = np.isfinite(arguments).all(axis=0)  # exp(log(0)) and x^0 would hide a bad value
    if expression.function in ("and", "or"):  # one side may be enough
        is_known |= (arguments == (expression.function == "or")).any(axis=0)
    with np.errstate(all="ignore"):
        values: Floats = np.where(is_known, function(*arguments), np.nan)
    return values


def _leaves(expression: Expression | None) -> Iterator[object]:
    if isinstance(expression, Call):
        for argument in expression.arguments:
            yield from _leaves(argument)
    elif isinstance(expression, Within):
        yield from _leaves(expression.source)
    else:
        yield expression


def columns_in(expression: Expression | None) -> Iterator[str]:
    """The columns that an expression reads as numbers."""
    return (leaf for leaf in _leaves(expression) if isinstance(leaf, str))


def tests_in(expression: Expression | None) -> Iterator[Among]:
    return (leaf for leaf in _leaves(expression) if isinstance(leaf, Among))


def is_condition(expression: Expression) -> bool:
    if isinstance(expression, Call) and expression.function in OPERATORS:
        return OPERATORS[expression.function][1] <= _COMPARING
    return (
        expression.function == "not"
        if isinstance(expression, Call)
        else isinstance(expression, Among | Within)
    )


def describe(expression: Expression, binding: int = 0) -> str:
    """Writes it as a person would, in brackets if it binds less tightly than `binding`."""
    if isinstance(expression, str):
        return column_behind(expression)
    if isinstance(expression, Among):
        levels = ", ".join(f'"{level}"' for level in expression.levels)
        test = f" in ({levels})" if len(expression.levels) > 1 else f"=={levels}"
        return f"({expression.column}{test})" if binding > _LOGIC else expression.column + test
    if isinstance(expression, Within):
        first, last = describe(expression.starts[0]), describe(expression.starts[-1])
        test = f"{describe(expression.source, _ADDING)} in ({first}, ..., {last})"
        return f"({test})" if binding > _LOGIC else test
    if not isinstance(expression, Call):
        return "pi" if expression == np.pi else f"{expression:.15g}"
    if expression.function in FUNCTIONS:
        return f"{expression.function}({describe(expression.arguments[0])})"
    (left, right), own = expression.arguments, OPERATORS[expression.function][1]
    if (expression.function, left) == ("*", -1):
        text, own = "-" + describe(right, own), _ADDING
    else:
        symbol = f" {expression.function} " if own == _LOGIC else expression.function
        text = describe(left, own + (own in (_LOGIC, POWER))) + symbol + describe(right, own + 1)
    return f"({text})" if own < binding else text
