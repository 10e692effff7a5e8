"""Reads R-style formulas and arithmetic into terms and expressions. Nothing in them is run."""

import ast
import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import accumulate

lazy from formulaic.errors import FormulaicError
lazy from formulaic.parser import DefaultFormulaParser

from linfit.data import dates
from linfit.data.columns import Column, Names
from linfit.data.zones import wall_clock_name
from linfit.design.calendar import PARTS
from linfit.design.comparisons import (
    QUOTED_DATE,
    Comparer,
    Literal,
    NeedsAnotherKind,
    NotComparable,
    among_numbers,
    joined,
)
from linfit.design.expressions import FUNCTIONS, Call, Expression, columns_in, tests_in
from linfit.design.lags import MOST_STEPS, Lag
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
_MOST_CHARACTERS, _MOST_COMPARISONS, _DEEPEST = 2_000_000, 1000, 50
_QUOTED_CHARACTERS = 200  # of an expression, in a message about it
_BARE_DATE = r"\b(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/]\d\d?[-/]\d{4})\b|\b\d{4}-0\d\b"
_MIRRORED = str.maketrans("<>", "><")
_LAGS, _DEEPEST_DIFFERENCE = ("lag", "diff"), 8  # each level of diff() doubles the work
_ALLOWED = f"C, factor, I, lag, diff, {', '.join(name for name in FUNCTIONS if name != 'not')}"


class Formula:
    """Parses one option's text.

    Names are swapped for plain aliases first, since the parsers accept only those.
    """

    def __init__(
        self,
        flag: str,
        text: str,
        names: Names,
        is_category: Callable[[Column], bool],
        lags: dict[str, Lag] | None = None,
    ) -> None:
        """Any lags are added to `lags`, and stand in expressions as columns of those names."""
        self._lags = lags
        self._flag, self._text, self._names, self._is_category = flag, text, names, is_category
        self._columns: dict[str, Column] = {}
        self._aliases: dict[str, str] = {}
        self._texts: dict[str, str] = {}
        if len(text) > _MOST_CHARACTERS:
            raise self._error(f"it can be up to {_MOST_CHARACTERS:,} characters long")
        tokens = list(_TOKEN.finditer(text))
        depths = accumulate((token[0] == "(") - (token[0] == ")") for token in tokens)
        if max(depths, default=0) > _DEEPEST:
            raise self._error(f"brackets can nest up to {_DEEPEST} deep")
        for token in tokens:
            if token["other"]:
                raise self._error(f"{token[0]} is not allowed; put odd names in `backticks`")
            if token["function"] == "poly":
                raise self._error("for powers use --degree N in its place, or write x + I(x^2)")
            if token["function"] not in (None, *_CATEGORY, "I", *_LAGS, *FUNCTIONS):
                raise self._error(f"the functions are {_ALLOWED}, and not {token['function']}")
        self._sides = "".join(map(self._swap, tokens)).split("~")
        bare = re.search(_BARE_DATE, re.sub(r"\"[^\"]*\"|'[^']*'|`[^`]*`", "", text))
        if bare and any(column.kind == "date" for column in self._columns.values()):
            raise self._error(f"{QUOTED_DATE}, and not as {bare[0]}, which is arithmetic")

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
        if (token["name"] or "").lower() in ("true", "false") and not self._names.get(token[0]):
            return f" {token[0].title()} "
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
        return UsageError(f"{self._flag} {shortened(self._text)!r}: {problem}.")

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
        return self._terms(self._sides[1], defaults, categorical)

    def both_sides(self, categorical: Collection[str]) -> list[list[Term]]:
        """The terms of each side, without intercepts."""
        if len(self._sides) != 2 or not all(map(str.strip, self._sides)) or self.uses_defaults:
            raise self._error("name the terms, then ~ and their instruments, as in 'price ~ tax'")
        return [list(filter(None, self._terms(side, [], categorical))) for side in self._sides]

    def _terms(
        self, side: str, defaults: Sequence[Column], categorical: Collection[str]
    ) -> list[Term]:
        texts = [alias for alias, column in self._columns.items() if column.kind == "text"]
        texts += [alias for alias, c in self._columns.items() if c.name in categorical]
        if has_bare_arithmetic(skeleton := skeleton_of(side, texts)):
            raise self._error("arithmetic goes inside I(), as in I(size^2) or I(a/b)")
        if re.search("[<>=,]", skeleton):
            raise self._error("a comparison goes inside I(), as in I(age > 30)")
        if most_terms(skeleton, len(defaults)) > MOST_TERMS:
            raise self._error(f"it expands to more than {MOST_TERMS:,} terms")
        context = {"__formulaic_variables_available__": list(map(self._alias, defaults))}
        try:
            parsed = DefaultFormulaParser().get_terms(f"y ~ {side}", context=context).rhs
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
            case ast.Call(ast.Name("C"), [ast.Call(ast.Name(part)) as call]) | (
                ast.Call(ast.Name(part)) as call
            ) if part in PARTS:
                return Variable(self._expression(call), categorical=True)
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
        too_long = self._error(
            f"one expression can hold up to {_MOST_OPERATIONS} operations and "
            f"{_MOST_COMPARISONS:,} comparisons. For many values, use in (...)"
        )
        # A sign after a comma belongs to a value in a list, and is no operation.
        operations = re.findall(r"(?<![,\s])\s*[-+*/^]|\bnot\b(?!\s*in)|\w\(", f"0{text}")
        comparisons = re.findall(r"[<>=!]=?|\bin\b|\b(?:and|or)\b", text)
        if len(operations) > _MOST_OPERATIONS or len(comparisons) >= 2 * _MOST_COMPARISONS:
            raise too_long
        try:
            return ast.parse(text.replace("^", "**").strip(), mode="eval").body
        except SyntaxError, RecursionError, MemoryError:
            raise self._error("its brackets or operators are out of place") from None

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
            case ast.Call(ast.Name(part), [argument]) if part in PARTS:
                return Call(part, (self._date(part, argument),))
            case ast.Call(ast.Name("lag" | "diff" as function), [argument, *steps]):
                return self._lag(function, self._expression(argument), steps)
            case ast.Call(ast.Name(function), [argument]) if function in FUNCTIONS:
                return Call(function, (self._expression(argument),))
            case ast.UnaryOp(ast.Not(), operand):
                return Call("not", (self._expression(operand),))
            case ast.BoolOp(operator, operands):
                return joined(_OPERATORS[type(operator)], list(map(self._expression, operands)))
            case ast.Compare(left, operators, rights):
                pairs = zip([left, *rights], operators, rights)
                return joined("and", [self._comparison(*pair) for pair in pairs])
        raise self._error(
            f"only arithmetic, comparisons and {_ALLOWED} of one argument are understood"
        )

    def _date(self, part: str, node: ast.expr) -> str:
        if (column := self._column(node)) is None:
            raise self._error(f"{part}() takes a column of dates")
        if column.kind != "date":
            problem = f"{part}() takes dates, and {column.name} has none. See --date-format"
            raise Misread(str(self._error(problem)), column.name)
        return wall_clock_name(column.name) if column.zone else column.name

    def _lag(self, function: str, source: Expression, given: list[ast.expr]) -> str:
        if self._lags is None:
            fix = "Add --time COL" if self._flag == "--formula" else "It belongs in --formula"
            raise self._error(f"{function}() needs the column that orders the rows. {fix}")
        steps = list(map(self._literal, given)) or [1]
        if steps[1:] or type(steps[0]) is not int or not 1 <= steps[0] <= MOST_STEPS:
            raise self._error(f"{function}(x, N) takes a whole N from 1 to {MOST_STEPS:,}")
        if any(tests_in(source)) or not any(columns_in(source)):
            raise self._error(f"{function}() takes a column of numbers, or arithmetic on such")
        lag = Lag(source, steps[0], function == "diff")
        if lag.name.count("diff(") > _DEEPEST_DIFFERENCE:
            raise self._error(f"diff() can nest up to {_DEEPEST_DIFFERENCE} deep")
        name = lag.name + " (2)" * bool(self._names.get(lag.name))
        self._lags[name] = lag
        return name

    def _literal(self, node: ast.expr) -> Literal | None:
        match node:
            case ast.Constant(int() | float() as number) if number < 1e308:
                return number
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)) if number < 1e308:
                return -number
            case ast.Name(alias):
                return self._texts.get(alias)
        return None

    def _comparison(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Expression:
        is_list = isinstance(operator, ast.In | ast.NotIn)
        symbol = (
            ("==" if isinstance(operator, ast.In) else "!=")
            if is_list
            else _OPERATORS[type(operator)]
        )
        if not is_list and self._literal(left) is not None and self._column(right):
            column = self._column(right)
            if column and (column.kind != "number" or isinstance(self._literal(left), str)):
                left, symbol, right = right, symbol.translate(_MIRRORED), left
        items = right.elts if is_list and isinstance(right, ast.Tuple) and right.elts else [right]
        try:
            if symbol not in ("==", "!="):
                return self._ordering(left, symbol, right)
            found = self._equality(left, items)
        except NotComparable as problem:
            error, column = self._error(str(problem)), self._column(left)
            if isinstance(problem, NeedsAnotherKind) and column:
                raise Misread(str(error), column.name) from None
            raise error from None
        if symbol == "!=" and not is_list and isinstance(found, Call) and found.function == "==":
            return Call(symbol, found.arguments)
        return found if symbol == "==" else Call("not", (found,))

    def _column(self, node: ast.expr) -> Column | None:
        return self._columns.get(node.id) if isinstance(node, ast.Name) else None

    def _comparer(self, node: ast.expr) -> Comparer | None:
        column = self._column(node)
        return Comparer(column, by_own_clock=self._flag == "--where") if column else None

    def _ordering(self, left: ast.expr, symbol: str, right: ast.expr) -> Expression:
        comparer, value = self._comparer(left), self._literal(right)
        if comparer and value is not None:
            return comparer.ordered(symbol, value)
        return Call(symbol, self._sides_of(left, right))

    def _equality(self, left: ast.expr, items: list[ast.expr]) -> Expression:
        comparer, literals = self._comparer(left), list(map(self._literal, items))
        values = [value for value in literals if value is not None]
        others = [item for item, value in zip(items, literals) if value is None]
        tests: list[Expression] = [Call("==", self._sides_of(left, item)) for item in others]
        if values:
            own = (
                comparer.equals_any(values)
                if comparer
                else among_numbers(self._expression(left), values)
            )
            tests.insert(0, own)
        return joined("or", tests)

    def _sides_of(self, left: ast.expr, right: ast.expr) -> tuple[Expression, Expression]:
        """Reads both sides of a comparison that is not of a column with one written value."""
        if any(isinstance(self._literal(side), str) for side in (left, right)):
            raise NotComparable("only a column can be compared with text in quotes")
        sides = self._expression(left), self._expression(right)
        for column, other in zip(map(self._column, (left, right)), sides[::-1]):
            if column and column.kind == "text":
                raise NotComparable(f'compare {column.name} with text in quotes, as in == "a"')
            is_dated = column and column.kind == "date" and not dates.is_clock(column.date_format)
            if is_dated and not list(columns_in(other)):
                raise NotComparable(f"{QUOTED_DATE}, and not as a number")
        return sides


def shortened(text: str) -> str:
    return text if len(text) <= _QUOTED_CHARACTERS else f"{text[: _QUOTED_CHARACTERS - 3]}..."
