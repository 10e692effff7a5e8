"""A model's terms: products of numeric variables and categories."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from linfit.design.expressions import POWER, Among, Expression, columns_in, describe, tests_in


@dataclass(frozen=True)
class Variable:
    """(source − centre)^power, or the levels of a column or of a part of a date."""

    source: Expression
    power: int = 1
    categorical: bool = False
    centre: float = field(default=0.0, compare=False)

    @property
    def is_labelled(self) -> bool:
        """Whether it is read from a column's labels."""
        return self.categorical and isinstance(self.source, str)

    @property
    def name(self) -> str:
        if self.power == 1:
            return describe(self.source)
        return f"{describe(self.source, POWER + 1)}^{self.power}"


type Term = tuple[Variable, ...]  # the empty product is the intercept


def categories(term: Term) -> list[str]:
    return [variable.name for variable in term if variable.categorical]


def numeric_part(term: Term) -> list[Variable]:
    return [variable for variable in term if not variable.categorical]


def term_name(term: Term) -> str:
    return ":".join(variable.name for variable in term) or "intercept"


def columns_of(variables: Iterable[Variable]) -> list[str]:
    return list(dict.fromkeys(name for v in variables for name in columns_in(v.source)))


@dataclass(frozen=True)
class Design:
    """Everything needed to turn a row into terms, at training and at prediction alike."""

    target: Variable
    terms: tuple[Term, ...]  # the intercept first, if there is one
    weights: Expression | None = None
    fills: dict[str, float] = field(default_factory=dict)  # what stands in for a missing number
    absorbed: int = 0  # how many of the last terms are fixed effects, which θ does not list

    @property
    def absorbed_terms(self) -> tuple[Term, ...]:
        return self.terms[len(self.terms) - self.absorbed :]

    @property
    def has_intercept(self) -> bool:
        return self.terms[0] == ()

    def matches(self, other: Design) -> bool:
        """Whether the two make the same X and y, centres included."""
        return other is self or (other == self and other.centres == self.centres)

    @cached_property
    def centres(self) -> list[float]:
        return [v.centre for term in (*self.terms, (self.target,)) for v in term]

    def with_centres(self, centres: Iterable[float]) -> Design:
        """With these in the order of `centres`."""
        given = iter(centres)
        *terms, (target,) = (
            tuple(replace(v, centre=next(given)) for v in term)
            for term in (*self.terms, (self.target,))
        )
        return replace(self, terms=tuple(terms), target=target)

    @cached_property
    def dense(self) -> list[Term]:
        """The terms that are one column of X each."""
        return [term for term in self.terms if term and not categories(term)]

    @cached_property
    def categorical(self) -> list[Term]:
        """The terms that are one column of X for each level."""
        return [term for term in self.terms if categories(term)]

    @cached_property
    def number_features(self) -> list[str]:
        return columns_of(v for term in self.terms for v in term if not v.is_labelled)

    @cached_property
    def measured(self) -> list[str]:
        """Those of them that enter as numbers, and not only as the parts of a date."""
        return columns_of(variable for term in self.terms for variable in numeric_part(term))

    @cached_property
    def level_tests(self) -> list[Among]:
        sources = [self.target.source, self.weights, *(v.source for t in self.terms for v in t)]
        return [
            test for source in sources if not isinstance(source, str) for test in tests_in(source)
        ]

    @cached_property
    def label_features(self) -> list[str]:
        named = (v.name for term in self.categorical for v in term if v.is_labelled)
        return list(dict.fromkeys([*named, *(test.column for test in self.level_tests)]))

    @cached_property
    def features(self) -> set[str]:
        """The columns that are read as numbers or as labels."""
        return {*self.number_features, *self.label_features}

    @cached_property
    def response_columns(self) -> list[str]:
        """The columns of the target and the weights, which are never filled in."""
        return list(dict.fromkeys([*columns_in(self.target.source), *columns_in(self.weights)]))
