"""Reads R-style formulas and arithmetic into terms and expressions. Nothing in them is run."""

import ast
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from linfit.data.columns import Column, Names
from linfit.design.expressions import FUNCTIONS, Call, Expression
from linfit.design.terms import Term, Variable
from linfit.errors import UsageError
from linfit.options import MAX_DEGREE

_TOKEN = re.compile(
    r"(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
    r"|(?P<function>[^\W\d][\w.]*)\s*(?=\()"
    r"|`(?P<quoted>[^`]+)`|(?P<name>[^\W\d][\w.]*)"
    r"|(?P<symbol>[-+*/^:~.()\s])|(?P<other>.)"
)
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
_MOST_OPERATIONS = 100  # the model file nests them, and JSON writers limit nesting
_ALLOWED = f"C, I, {', '.join(FUNCTIONS)}"


MOST_TERMS = 20_000  # beyond which expanding alone takes many seconds. A plain `.` is exempt


def _without_calls(side: str) -> str:
    """A side's operators, with `v` for each variable, function call, or bracket around just one."""
    stack = [""]
    for token in re.findall(r"[A-Za-z]\w*\(?|\S", side):
        if token.endswith("("):
            stack.append(token)
        elif token == ")" and len(stack) > 1:
            inner = stack.pop()
            stack[-1] += f"{inner})" if inner[0] == "(" and inner != "(v" else "v"
        else:
            stack[-1] += "v" if token[0].isalpha() else token
    return "".join(stack)


def _most_terms(skeleton: str, defaults: int) -> float:
    """A bound on the terms that products and powers make, found without making them."""

    def size(node: ast.expr) -> float:
        match node:
            case ast.BinOp(base, ast.Pow(), ast.Constant(int(power))):
                count = int(min(size(base), 1e6))
                return sum(min(math.comb(count, k), 10**9) for k in range(1, min(power, 20) + 1))
            case ast.BinOp(left, ast.Mult(), right):
                return (size(left) + 1) * (size(right) + 1) - 1
            case ast.BinOp(left, ast.MatMult(), right):
                return size(left) * size(right)
            case ast.BinOp(left, _, right):
                return size(left) + size(right)
        return float(defaults) if isinstance(node, ast.Name) and node.id == "d" else 1.0

    text = skeleton.replace(".", "d").replace("^", "**").replace(":", "@")
    try:
        return size(ast.parse(text, mode="eval").body) - defaults
    except (SyntaxError, RecursionError):  # the formula's own parser has the last word
        return 0


class Formula:
    """Column names are swapped for aliases first, so that the parsers meet nothing unusual."""

    def __init__(
        self, flag: str, text: str, names: Names, is_category: Callable[[Column], bool]
    ) -> None:
        self._flag, self._text, self._names, self._is_category = flag, text, names, is_category
        self._columns: dict[str, Column] = {}
        self._aliases: dict[str, str] = {}
        tokens = list(_TOKEN.finditer(text))
        for token in tokens:
            if token["other"]:
                raise self._error(f"{token[0]} is not allowed; put odd names in `backticks`")
            if token["function"] not in (None, "C", "I", *FUNCTIONS):
                raise self._error(f"the functions are {_ALLOWED}, and not {token['function']}")
        self._sides = "".join(map(self._swap, tokens)).split("~")

    def _swap(self, token: re.Match[str]) -> str:
        if name := token["quoted"] or token["name"]:
            return f" {self._alias(self._names.find(name))} "
        return token["function"] or (" " if token[0].isspace() else token[0])

    def _alias(self, column: Column) -> str:
        alias = self._aliases.setdefault(column.name, f"v{len(self._aliases)}")
        self._columns[alias] = column
        return alias

    def _error(self, problem: str) -> UsageError:
        return UsageError(f"{self._flag} {self._text!r}: {problem}.")

    def arithmetic(self) -> Expression:
        return self._expression(self._parse("~".join(self._sides)))

    def target(self) -> Expression:
        if len(self._sides) != 2 or not all(side.strip() for side in self._sides):
            raise self._error("it needs a target, one ~, and terms, as in 'price ~ size + age'")
        return self._expression(self._parse(self._sides[0]))

    @property
    def named(self) -> list[str]:
        return list(self._aliases)

    @property
    def uses_defaults(self) -> bool:
        return bool(re.search(r"(?<!\d)\.(?!\d)", self._sides[-1]))

    def terms(self, defaults: Sequence[Column]) -> list[Term]:
        """The right-hand side, in which `.` stands for the defaults."""
        from formulaic.errors import FormulaicError
        from formulaic.parser import DefaultFormulaParser

        if re.search(r"v(\^|\*\*|/)", skeleton := _without_calls(self._sides[1])):
            raise self._error("arithmetic goes inside I(), as in I(size^2) or I(a/b)")
        if _most_terms(skeleton, len(defaults)) > MOST_TERMS:
            raise self._error(f"it expands to more than {MOST_TERMS:,} terms")
        context = {"__formulaic_variables_available__": list(map(self._alias, defaults))}
        try:
            parsed = DefaultFormulaParser().get_terms(f"y ~ {self._sides[1]}", context=context).rhs
        except (FormulaicError, SyntaxError, AttributeError, StopIteration, RecursionError):
            raise self._error("its brackets or operators are out of place") from None
        terms = [self._term(factor.expr for factor in term.factors) for term in parsed]
        if re.findall(r"-1|(?<![-\d.^])[01](?![\d.])|-0", skeleton)[-1:] in (["-1"], ["0"]):
            terms = [term for term in terms if term]  # the parser keeps it after `x + (z - 1)`
        # One order in every term, as in R, so that crossed levels are listed alike in each.
        sources = dict.fromkeys(variable.source for term in terms for variable in term)
        order = {source: rank for rank, source in enumerate(sources)}
        terms = [tuple(sorted(term, key=lambda v: order[v.source])) for term in terms]
        distinct = {frozenset(term): term for term in terms}
        return sorted(distinct.values(), key=len)  # main effects first, as in R

    def _term(self, factors: Iterable[str]) -> Term:
        powers: Counter[tuple[Expression, bool]] = Counter()
        for variable in (self._variable(self._parse(text)) for text in factors if text != "1"):
            powers[variable.source, variable.categorical] += variable.power
        return tuple(
            Variable(source, 1 if categorical else power, categorical)
            for (source, categorical), power in powers.items()
        )

    def _variable(self, node: ast.expr) -> Variable:
        match node:
            case ast.Call(ast.Name("C"), [ast.Name(alias)]):
                return Variable(self._columns[alias].name, categorical=True)
            case ast.Name(alias) if alias in self._columns:
                column = self._columns[alias]
                return Variable(column.name, categorical=self._is_category(column))
        match expression := self._expression(node):
            case Call("^", (base, float(power))) if power in range(1, MAX_DEGREE + 1):
                return Variable(base, int(power))
            case float():
                raise self._error("a bare number other than 0 or 1 is not a term")
        return Variable(expression)

    def _parse(self, text: str) -> ast.expr:
        try:
            tree = ast.parse(text.replace("^", "**").strip(), mode="eval").body
        except (SyntaxError, RecursionError, MemoryError):
            raise self._error("its brackets or operators are out of place") from None
        if (
            sum(isinstance(node, ast.BinOp | ast.UnaryOp | ast.Call) for node in ast.walk(tree))
            > _MOST_OPERATIONS
        ):
            raise self._error(f"one term can hold up to {_MOST_OPERATIONS} operations")
        return tree

    def _expression(self, node: ast.expr) -> Expression:
        match node:
            case ast.Constant(int() | float() as number) if number < 1e308:
                return float(number)
            case ast.Name(alias) if alias in self._columns:
                return self._columns[alias].name
            case ast.UnaryOp(ast.UAdd(), operand) | ast.Call(ast.Name("I"), [operand]):
                return self._expression(operand)
            case ast.UnaryOp(ast.USub(), operand):
                inner = self._expression(operand)
                return -inner if isinstance(inner, float) else Call("*", (-1.0, inner))
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                operands = self._expression(left), self._expression(right)
                return Call(_OPERATORS[type(operator)], operands)
            case ast.Call(ast.Name(function), [argument]) if function in FUNCTIONS:
                return Call(function, (self._expression(argument),))
        raise self._error(f"only arithmetic and {_ALLOWED} of one argument are understood")
