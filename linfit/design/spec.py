"""Chooses the target, the weights and the terms, from the options and the table's columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from linfit.data.columns import Column, Names, unique_names
from linfit.data.rows import Dataset, Selection
from linfit.design.expressions import Expression, columns_in
from linfit.design.formula import Formula
from linfit.design.terms import Design, Term, Variable, columns_of
from linfit.errors import DataError, UsageError
from linfit.notices import Notice, excerpt, listing, note, option
from linfit.options import FitOptions, Missing

_EMPTY = "no values"
_WEIGHS = "it sets the weights. To keep it, name the features with -x"
_PRECISION = re.compile(
    r"(?<![a-z])(s|sd|se|sem|std|stdev|stddev|stderr|sigma|err|error|unc|uncertainty|var|variance"
    r"|w|wt|weights?|n|count)(?![a-z])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ModelSpec:
    design: Design
    selection: Selection
    cluster: str | None
    row_feature: str | None  # the name of the row's number, where that is the only feature
    missing: Missing
    na: Sequence[str]
    keeps_all_levels: bool  # a penalty needs no baseline
    notices: list[Notice]

    @cached_property
    def number_columns(self) -> list[str]:
        return [*self.selection.numbers, *filter(None, [self.row_feature])]

    @cached_property
    def gap_columns(self) -> list[str]:
        """The columns in which a cell can be missing. In the others, a blank is a level."""
        labels = self.design.label_features if self.missing in ("drop", "error") else []
        return [*self.number_columns, *labels]


def specify(dataset: Dataset, options: FitOptions) -> ModelSpec:
    return _Chooser(dataset, options).spec()


class _Chooser:
    def __init__(self, dataset: Dataset, given: FitOptions) -> None:
        options = self.options = given.model
        self.dataset, self.given = dataset, given
        self.names = Names(dataset.columns)
        self.by_name = {column.name: column for column in dataset.columns}
        self.features = self.names.find_all(options.features)
        self.dropped = {column.name for column in self.names.find_all(options.drop)}
        self.categorical = {column.name for column in self.names.find_all(options.categorical)}
        self.notices: list[Notice] = []
        self.watched: list[str] = []
        self.guessed: str | None = None
        self.row_feature: str | None = None

    def spec(self) -> ModelSpec:
        options, weights = self.options, self.weights()
        if options.formula is None:
            target: Expression = self.target(weights)
            terms = self.listed_terms(target, weights)
        else:
            formula = Formula("--formula", options.formula, self.names, self.is_category)
            target = formula.target()
            terms = formula.terms(self.defaults(target, weights) if formula.uses_defaults else [])
            terms = [term for term in terms if self.dropped.isdisjoint(columns_of(term))]
        terms = [term for term in terms if term or not options.no_intercept]
        if not terms:
            raise UsageError("The model has no terms at all. Add a feature or the intercept.")
        if (Variable(target),) in terms:
            raise UsageError(f"{Variable(target).name} cannot be both the target and a feature.")

        design = Design(Variable(target), tuple(terms), weights)
        numbers = list(dict.fromkeys([*design.number_features, *design.response_columns]))
        numbers = [name for name in numbers if name != self.row_feature]
        self.check(numbers, design.label_features)
        used = {*numbers, *design.label_features}
        cluster = None if options.cluster is None else self.names.find(options.cluster).name
        labels = list(dict.fromkeys([*design.label_features, *filter(None, [cluster])]))
        return ModelSpec(
            design=design,
            selection=Selection(numbers, labels, sorted(set(self.watched) - used)),
            cluster=cluster,
            row_feature=self.row_feature,
            missing=options.missing,
            na=self.given.reading.na,
            keeps_all_levels=self.given.penalty.is_penalised,
            notices=self.notices,
        )

    def is_category(self, column: Column) -> bool:
        return column.kind == "text" or column.name in self.categorical

    def weights(self) -> Expression | None:
        if (text := self.options.weights) is None:
            return None
        if column := self.names.get(text):
            return column.name
        if text.strip().isdigit():
            self.names.find(text)  # a position past the last column, and not a constant weight
        return Formula("--weights", text, self.names, self.is_category).arithmetic()

    def target(self, weights: Expression | None) -> str:
        if self.options.target is not None:
            return self.names.find(self.options.target).name
        taken = {*_weighing(weights), *self.dropped, *(column.name for column in self.features)}
        free = [c for c in self.dataset.columns if c.kind != "empty" and c.name not in taken]
        if not free:
            raise DataError(f"No column of {self.dataset.name} is left to be the target. Use -y.")
        if len(self.dataset.columns) > 1:
            message = f"The target is {free[-1].name}, the last column. Choose another with -y."
            self.notices.append(note("target-guessed", message))
        self.guessed = free[-1].name
        return self.guessed

    def listed_terms(self, target: Expression, weights: Expression | None) -> list[Term]:
        if len(self.dataset.columns) == 1 and not self.features:
            self.row_feature = unique_names([self.dataset.columns[0].name, "row"])[1]
            message = f"There is one column, so it is fitted against {self.row_feature}, from 1."
            self.notices.append(note("row-feature", message))
            features = [Column(self.row_feature, "number")]
        elif self.features:
            features = [column for column in self.features if column.name not in self.dropped]
        else:
            features = self.defaults(target, weights)
        if not features:
            reasons = "".join(f" {n.message}" for n in self.notices if n.code == "column-skipped")
            raise DataError(
                f"{self.dataset.name} has no usable feature besides the target.{reasons}"
            )
        terms: list[Term] = [()]
        for column in features:
            if self.is_category(column):
                terms.append((Variable(column.name, categorical=True),))
            else:
                terms += [(Variable(column.name, p + 1),) for p in range(self.options.degree)]
        return terms

    def defaults(self, target: Expression, weights: Expression | None) -> list[Column]:
        """Every usable column that has no other part to play."""
        taken, weighing = {weights, *columns_in(target), *self.dropped}, _weighing(weights)
        skipped: dict[str, list[str]] = {}
        usable = []
        for position, column in enumerate(self.dataset.columns):
            if column.name in taken:
                continue
            reason = _WEIGHS if column.name in weighing else self.reason_to_skip(position, column)
            if reason:
                skipped.setdefault(reason, []).append(column.name)
            else:
                usable.append(column)
        self.watched = skipped.get(_EMPTY, [])
        for reason, names in skipped.items():
            advice = reason.format(option("--categorical", *names[:8]))
            self.notices.append(note("column-skipped", f"Left out {listing(names)}: {advice}."))
        return usable

    def reason_to_skip(self, position: int, column: Column) -> str | None:
        if column.name in self.categorical:
            return None
        if column.kind == "empty":
            return _EMPTY
        unnamed = position == 0 and self.dataset.has_header and column.title in ("", "Unnamed: 0")
        if unnamed or column.name.lower() in ("id", "index"):
            return "it looks like a row label. To keep it, name the features with -x"
        if column.kind == "text" and 2 * column.distinct > self.dataset.sampled:
            return "most values differ, as identifiers do. To fit them, use {}, or --date-format"
        return None

    def check(self, numbers: list[str], labels: list[str]) -> None:
        titles = Counter(self.by_name[name].title for name in {*numbers, *labels})
        if repeated := [title for title, uses in titles.items() if title and uses > 1]:
            raise DataError(
                f"{self.dataset.name}: {titles[repeated[0]]} columns in the header line "
                f"are named {excerpt(repeated[0])}. Rename one, or --drop it by its position."
            )
        if texts := [name for name in numbers if self.by_name[name].kind == "text"]:
            raise DataError(self.not_numeric(texts[0]))
        if dated := [name for name in numbers if self.by_name[name].kind == "date"]:
            spelled = [f"{name} ({self.by_name[name].date_format or 'datetime'})" for name in dated]
            message = f"Read {listing(spelled)} as dates or times, in days since 1970-01-01."
            self.notices.append(note("date-column", message))

    def not_numeric(self, name: str) -> str:
        numeric = [c.name for c in self.dataset.columns if c.kind == "number" and not c.doubt]
        problem = f"Column {name} holds text, where numbers are needed."
        if name == self.guessed:
            problem = f"The default target is the last column, {name}, but it holds text. Use -y."
        if not numeric:
            return f"{problem} No column is numeric: check --sep and --decimal."
        return f"{problem} The numeric columns are {listing(numeric, 20)}."


def _weighing(weights: Expression | None) -> list[str]:
    """The columns that only weigh: sd in 1/sd^2, but not x in a calibration's 1/x^2."""
    return [name for name in columns_in(weights) if name == weights or _PRECISION.search(name)]
