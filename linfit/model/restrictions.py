"""Reads linear restrictions such as `a - 2*b = 0.1, c` into Lθ = c. Nothing in them is run."""

import ast
import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from linfit.arrays import Floats
from linfit.design.formula import shortened
from linfit.design.layout import ColumnLayout, level_names
from linfit.design.terms import term_name
from linfit.errors import UsageError
from linfit.inference.wald import Restrictions
from linfit.notices import excerpt, suggestion

_LONGEST, _LONGEST_NAME, _MOST_RESTRICTIONS = 20_000, 300, 3000
_NAMES_SEARCHED = 5000  # for the one nearest to an unknown name
_REPEATED = 1e-10  # what is left of a restriction, of length 1, that the earlier ones imply
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?!\w)"
_CONSTANT = -1  # its key in a linear form, whose other keys are positions in θ

type Form = dict[int, float]


class AbsentLevel(UsageError):
    """A restriction names a level that its category lacks, as it may in one group of many."""


def parse_restrictions(text: str, layout: ColumnLayout) -> Restrictions:
    return _Parser(text, layout).restrictions()


class _Parser:
    def __init__(self, text: str, layout: ColumnLayout) -> None:
        self._text, self._named = text, list[range]()
        design, first = layout.design, layout.listed.start
        self._columns = {name: range(j, j + 1) for j, name in enumerate(layout.listed_names)}
        for term, run, baselines in zip(design.categorical, layout.level_runs, layout.baselines):
            if term not in design.absorbed_terms:
                self._columns.setdefault(
                    term_name(term), range(run.start - first, run.stop - first)
                )
                for name in level_names(term, baselines).to_pylist():  # whose θ is 0
                    self._columns.setdefault(name, range(0))

    def _error(self, problem: str, kind: type[UsageError] = UsageError) -> UsageError:
        return kind(f"--test {shortened(self._text)!r}: {problem}")

    def restrictions(self) -> Restrictions:
        if len(self._text) > _LONGEST:
            raise self._error(f"it can be up to {_LONGEST:,} characters long.")
        try:
            whole = ast.parse(f"{''.join(self._with_aliases())},".strip(), mode="eval").body
            assert isinstance(whole, ast.Tuple)
            forms = [form for part in whole.elts for form in self._forms(part)]
        except SyntaxError, RecursionError, MemoryError:
            raise self._error("write it as in 'size = 2*age' or 'size, age'.") from None
        columns = sorted({column for form in forms for column in form} - {_CONSTANT})
        if len(forms) > _MOST_RESTRICTIONS:
            raise self._error(f"it can join up to {_MOST_RESTRICTIONS:,}. Use --anova.")
        table = np.array([[form.get(j, 0.0) for j in (*columns, _CONSTANT)] for form in forms])
        if not np.isfinite(table).all():
            raise self._error("its numbers are too large.")
        table = self._independent(table.reshape(len(forms), len(columns) + 1))
        return Restrictions(np.array(columns, int), table[:, :-1], -table[:, -1])

    def _independent(self, table: Floats) -> Floats:
        """Leaves out the rows of [L −c] that earlier ones imply, as `a = b, b = c` do `a = c`."""
        sizes = np.abs(table).max(axis=0, initial=0)
        basis, kept = np.zeros((0, table.shape[1])), []
        for index, row in enumerate(table / np.where(sizes > 0, sizes, 1)):
            left = row - basis.T @ (basis[:, :-1] @ row[:-1])
            if (length := np.linalg.norm(left[:-1])) > _REPEATED * np.linalg.norm(row[:-1]):
                basis = np.vstack([basis, left / length])
                kept.append(index)
            elif abs(left[-1]) > _REPEATED:
                raise self._error("no θ can meet it, since it contradicts itself.")
        if not kept:
            raise self._error("it holds for every θ, so there is nothing to test.")
        return table[kept]

    def _with_aliases(self) -> Iterator[str]:
        """The text's tokens, with each term renamed t0, t1 and so on, for Python's parser."""
        rest = self._text
        while rest := rest.lstrip():
            if found := re.match(f"{_NUMBER}|==?|[-+*/(),]", rest):
                yield "==" if found[0] == "=" else f" {found[0]} "
                rest = rest[found.end() :]
            else:
                length, columns = self._name_at(rest)
                yield f" t{len(self._named)} "
                self._named.append(columns)
                rest = rest[length:]

    def _name_at(self, text: str) -> tuple[int, range]:
        """The longest name of a term that the text starts with: its length, and its columns."""
        for end in range(min(len(text), _LONGEST_NAME), 0, -1):
            written, following = text[:end], text[end : end + 1]
            if written.count("`") % 2 or re.match(r"[\w.:^(]", following):
                continue
            name = re.sub(r"^\(Intercept\)$", "intercept", written.replace("`", ""))
            tight = re.sub(r"\(.*\)", lambda brackets: brackets[0].replace(" ", ""), name)
            tight = tight.replace(",", ", ")
            for spelling in name, tight, re.sub(r"\bI\((.*)\)", r"\1", tight):
                if spelling in self._columns:
                    return end, self._columns[spelling]
        unknown = re.match(r"`[^`]*`|[\w.:^]+(\([^()]*\))?|.", text)
        name = unknown[0].strip("`") if unknown else text
        is_level = "=" in name and re.sub("=[^:]*", "", name) in self._columns
        hint = suggestion(name, list(self._columns)[:_NAMES_SEARCHED])
        kind = AbsentLevel if is_level else UsageError
        raise self._error(f"the model has no term {excerpt(name)}. {hint}", kind)

    def _forms(self, node: ast.expr) -> list[Form]:
        """The linear forms that one of the joined restrictions sets to 0."""
        match node:
            case ast.Name(alias) | ast.Compare(ast.Name(alias), [_], [ast.Constant(0)]):
                return [{column: 1.0} for column in self._named[int(alias[1:])]]
            case ast.Compare(left, _, rights):
                sides = map(self._form, (left, *rights))
                return [_sum(first, second, -1) for first, second in pairwise(sides)]
        return [self._form(node)]

    def _form(self, node: ast.expr) -> Form:
        match node:
            case ast.Constant(int() | float() as number) if number < 1e308:
                return {_CONSTANT: float(number)}
            case ast.Name(alias) if len(columns := self._named[int(alias[1:])]) < 2:
                return dict.fromkeys(columns, 1.0)
            case ast.Name():
                raise self._error("name one level of the category, as in `city=Oslo`.")
            case ast.UnaryOp(sign, operand):
                return _sum({}, self._form(operand), -1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
                factor = -1 if isinstance(sign, ast.Sub) else 1
                return _sum(self._form(left), self._form(right), factor)
            case ast.BinOp(left, ast.Mult() | ast.Div() as operator, right):
                form, other = self._form(left), self._form(right)
                if isinstance(operator, ast.Mult) and form.keys() == {_CONSTANT}:
                    return _sum({}, other, form[_CONSTANT])
                if other.keys() == {_CONSTANT} and isinstance(operator, ast.Mult):
                    return _sum({}, form, other[_CONSTANT])
                if other.keys() == {_CONSTANT} and other[_CONSTANT]:
                    return _sum({}, form, 1 / other[_CONSTANT])
        raise self._error("it must be linear: terms can be added, and multiplied by numbers.")


def _sum(first: Form, second: Form, factor: float) -> Form:
    return {key: first.get(key, 0.0) + factor * second.get(key, 0.0) for key in first | second}
