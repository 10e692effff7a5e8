"""Reads R-style formulas and arithmetic into terms and expressions. Nothing in them is run."""

import ast
import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence

import pyarrow as pa
lazy from formulaic.errors import FormulaicError
lazy from formulaic.parser import DefaultFormulaParser

from linfit.data import dates
from linfit.data.columns import Column, Names
from linfit.data.levels import as_level
from linfit.design.expressions import FUNCTIONS, Among, Call, Expression
from linfit.design.skeleton import (
    MOST_TERMS,
    has_bare_arithmetic,
    most_terms,
    removes_intercept,
    skeleton_of,
)
from linfit.design.terms import Term, Variable
from linfit.errors import DataError, Misread, UsageError
from linfit.options import MAX_DEGREE

_TOKEN = re.compile(
    r"(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
    r"|(?P<text>\"[^\"]*\"|'[^']*')|(?P<logic>\b(?:and|or|not|in|AND|OR|NOT|IN)\b|[<>=!]=|<>|&&?|\|\|?|[<>=!])"
    r"|(?P<function>[^\W\d][\w.]*)\s*(?=\()"
    r"|`(?P<quoted>[^`]+)`|(?P<name>[^\W\d][\w.]*)"
    r"|(?P<symbol>[-+*/^:~.,()\s])|(?P<other>.)"
)
_OPERATORS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "^",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.And: "and",
    ast.Or: "or",
}
_SYNONYMS = {"=": "==", "<>": "!=", "!": "not", "&": "and", "&&": "and", "|": "or", "||": "or"}
_CATEGORY = ("C", "factor", "as.factor")
_MOST_OPERATIONS = 100  # the model file nests them, and JSON writers limit nesting
_ALLOWED = f"C, factor, I, {', '.join(name for name in FUNCTIONS if name != 'not')}"


class Formula:
    """Column names are swapped for aliases first, so that the parsers meet nothing unusual."""

    def __init__(
        self, flag: str, text: str, names: Names, is_category: Callable[[Column], bool]
    ) -> None:
        self._flag, self._text, self._names, self._is_category = flag, text, names, is_category
        self._columns: dict[str, Column] = {}
        self._aliases: dict[str, str] = {}
        self._texts: dict[str, str] = {}
        tokens = list(_TOKEN.finditer(text))
        for token in tokens:
            if token["other"]:
                raise self._error(f"{token[0]} is not allowed; put odd names in `backticks`")
            if token["function"] == "poly":
                raise self._error("for powers use --degree N in its place, or write x + I(x^2)")
            if token["function"] not in (None, *_CATEGORY, "I", *FUNCTIONS):
                raise self._error(f"the functions are {_ALLOWED}, and not {token['function']}")
        self._sides = "".join(map(self._swap, tokens)).split("~")

    def _swap(self, token: re.Match[str]) -> str:
        if token["text"]:
            self._texts[alias := f"s{len(self._texts)}"] = token[0][1:-1]
            return f" {alias} "
        if token["function"] in _CATEGORY:
            return "C"
        is_name = (
            token[0].isalpha()
            and token["logic"]
            and self._flag != "--where"
            and self._names.get(token[0])
        )
        if token["logic"] and not is_name:
            return f" {_SYNONYMS.get(token[0], token[0].lower())} "
        if token["name"] == "pi" and not self._names.get("pi"):
            return repr(math.pi)
        if name := token["quoted"] or token["name"] or token["logic"]:
            try:
                return f" {self._alias(self._names.find(name))} "
            except DataError as error:
                is_compared = re.search(r"(=|\bin\b[^)]*)\s*$", self._text[: token.start()])
                hint = f' If it is a value, put it in quotes: "{name}".' * bool(is_compared)
                raise DataError(f"{error}{hint}") from None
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

    def terms(self, defaults: Sequence[Column], categorical: Collection[str]) -> list[Term]:
        """The right-hand side, in which `.` stands for the defaults."""
        texts = [alias for alias, column in self._columns.items() if column.kind == "text"]
        texts += [alias for alias, c in self._columns.items() if c.name in categorical]
        if has_bare_arithmetic(skeleton := skeleton_of(self._sides[1], texts)):
            raise self._error("arithmetic goes inside I(), as in I(size^2) or I(a/b)")
        if re.search("[<>=,]", skeleton):
            raise self._error("a comparison goes inside I(), as in I(age > 30)")
        if most_terms(skeleton, len(defaults)) > MOST_TERMS:
            raise self._error(f"it expands to more than {MOST_TERMS:,} terms")
        context = {"__formulaic_variables_available__": list(map(self._alias, defaults))}
        try:
            parsed = DefaultFormulaParser().get_terms(f"y ~ {self._sides[1]}", context=context).rhs
        except FormulaicError, SyntaxError, AttributeError, StopIteration, RecursionError:
            raise self._error("its brackets or operators are out of place") from None
        terms = [self._term(factor.expr for factor in term.factors) for term in parsed]
        if removes_intercept(skeleton):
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
        except SyntaxError, RecursionError, MemoryError:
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
            case ast.UnaryOp(ast.Not(), operand):
                return Call("not", (self._expression(operand),))
            case ast.BoolOp(operator, operands):
                return _joined(_OPERATORS[type(operator)], map(self._expression, operands))
            case ast.Compare(left, operators, rights):
                pairs = zip([left, *rights], operators, rights)
                return _joined("and", (self._comparison(*pair) for pair in pairs))
        raise self._error(
            f"only arithmetic, comparisons and {_ALLOWED} of one argument are understood"
        )

    def _comparison(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Expression:
        if isinstance(operator, ast.In | ast.NotIn):
            items = right.elts if isinstance(right, ast.Tuple) and right.elts else [right]
            tests = [self._comparison(left, ast.Eq(), item) for item in items]
            levels = [level for test in tests if isinstance(test, Among) for level in test.levels]
            found = _joined("or", tests)
            if isinstance(tests[0], Among) and len(levels) == len(tests):
                found = Among(tests[0].column, tuple(levels))
            return found if isinstance(operator, ast.In) else Call("not", (found,))
        sides = [side.id if isinstance(side, ast.Name) else "" for side in (left, right)]
        column = next(filter(None, map(self._columns.get, sides)), None)
        text = next((self._texts[side] for side in sides if side in self._texts), None)
        symbol = _OPERATORS[type(operator)]
        number = next((s.value for s in (left, right) if isinstance(s, ast.Constant)), None)
        is_dated = column and column.kind == "date"
        if (
            column
            and is_dated
            and (text is not None or (number and not dates.is_clock(column.date_format)))
        ):
            days = self._date(f"{number!r}" if text is None else text)
            a, b = (column.name if side in self._columns else days for side in sides)
            return Call(symbol, (a, b))
        is_long = isinstance(number, int) and number > 2**53  # which doubles cannot tell apart
        if (
            column
            and symbol in ("==", "!=")
            and (text is not None or column.kind == "text" or is_long)
        ):
            if text is None and not isinstance(number, int | float):
                raise self._error(f'compare {column.name} with text in quotes, as in == "a"')
            level = as_level(f"{number!r}" if text is None else text)
            found = Among(column.name, (level,))
            return found if symbol == "==" else Call("not", (found,))
        if text is not None:
            problem = "quoted text takes ==, != or in, unless the column holds dates"
            raise Misread(
                f"{self._flag} {self._text!r}: {problem}.", column.name if column else None
            )
        return Call(symbol, (self._expression(left), self._expression(right)))

    def _date(self, text: str) -> float:
        for form in *dates.DIGITS_ONLY, dates.ISO, "%H:%M":
            if not math.isnan(days := float(dates.read_dates(pa.array([text]), form)[0])):
                return days
        raise self._error(f'write a date in quotes, as "2024-01-31", and not as {text}')


def _joined(operator: str, operands: Iterable[Expression]) -> Expression:
    first, *rest = operands
    for operand in rest:
        first = Call(operator, (first, operand))
    return first
