"""Chooses the target, the weights and the terms, from the options and the table's columns."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from linfit.data.columns import Column, Names, Schema, unique_names
from linfit.data.dataset import Dataset
from linfit.data.dates import is_clock
from linfit.data.rows import Selection
from linfit.data.zones import column_behind, wall_clock_name
from linfit.design.calendar import PARTS
from linfit.design.condition import parse_condition
from linfit.design.expressions import Expression, columns_in
from linfit.design.formula import Formula
from linfit.design.lags import Lag, Timeline, Timing
from linfit.design.split import Split
from linfit.design.terms import Design, Term, Variable, categories, columns_of, term_name
from linfit.errors import DataError, Misread, UsageError
from linfit.notices import Notice, count, excerpt, listing, note, option
from linfit.options import FitOptions, Missing, require

_AUTO_DEGREE, _AUTO_TERMS = 10, 120  # more terms would not be summed in extended precision
_EMPTY = "no values"
_WEIGHS = "it sets the weights. To keep it, name the features with -x"
_LABEL_NAMES = re.compile(r"index|row[ ._]?names?", re.IGNORECASE)  # whatever the values
_PRECISION = re.compile(
    r"(?<![a-z])(s|sd|se|sem|std|stdev|stddev|stderr|sigma|err|error|unc|uncertainty|var|variance"
    r"|w|wt|weights?|n|count)(?![a-z])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ModelSpec:
    """How a table's rows become a regression."""

    schema: Schema
    design: Design
    selection: Selection
    clusters: Sequence[str]
    by: Sequence[str]
    baselines: Mapping[str, str]
    row_feature: str | None  # the name of the row's number, where that is the only feature
    missing: Missing
    na: Sequence[str]
    keeps_all_levels: bool  # a penalty needs no baseline
    notices: list[Notice]
    with_baselines: Sequence[Term] = ()  # interactions that give up the level in `baselines`
    instrumented: Sequence[Term] = ()  # the endogenous terms
    instruments: Sequence[Term] = ()  # terms that are summed, but are not in the model
    identifier: str | None = None  # a column that is read only to name the rows
    timing: Timing | None = None
    timeline: Timeline | None = None  # once the rows have been surveyed
    split: Split | None = None  # if some rows are held out

    def column(self, name: str) -> Column:
        """The input's column behind some numbers, or a stand-in where linfit computes them."""
        known = self.schema.by_name
        return known.get(name) or known.get(column_behind(name)) or Column(name, "number")

    @property
    def needs_numbers(self) -> bool:
        """Whether every pass must know each row's number."""
        return bool(self.row_feature or (self.split and self.split.held is not None))

    @cached_property
    def fillable(self) -> set[str]:
        """The columns in which a mean can stand for a missing number."""
        timed = [self.timing.time, *self.timing.lags] if self.timing else []
        return set(self.design.measured) - {*self.design.response_columns, *timed}

    def find_all(self, names: Sequence[str]) -> list[str]:
        """The columns that an option names."""
        return [column.name for column in Names(self.schema.columns).find_all(map(str, names))]

    @property
    def absorbed(self) -> list[str]:
        return list(map(term_name, self.design.absorbed_terms))

    @property
    def absorbed_columns(self) -> list[str]:
        return columns_of(v for term in self.design.absorbed_terms for v in term if v.is_labelled)

    def without_instruments(self) -> ModelSpec:
        terms = tuple(term for term in self.design.terms if term not in self.instruments)
        design = replace(self.design, terms=terms)
        needed = {
            *design.number_features,
            *design.response_columns,
            self.timing and self.timing.time,
        }
        numbers = [name for name in self.selection.numbers if name in needed]
        selection = replace(self.selection, numbers=numbers)
        return replace(self, design=design, selection=selection, instruments=())

    @property
    def digested(self) -> list[str]:
        """The columns of labels that the sums depend on."""
        return [*self.design.label_features, *self.by]

    @property
    def unwatched(self) -> Selection:
        """The selection for later passes, which gather no evidence on the columns."""
        return replace(self.selection, watched=())

    @cached_property
    def number_columns(self) -> list[str]:
        return [*self.selection.numbers, *filter(None, [self.row_feature])]

    @cached_property
    def gap_columns(self) -> list[str]:
        """The columns in which a cell can be missing. In the others, a blank is a level."""
        return [*self.number_columns, *self.label_gaps]

    @cached_property
    def label_gaps(self) -> dict[str, list[str]]:
        """The columns of text in which a blank is missing, each with the markers that are not."""
        if self.missing in ("drop", "error"):
            return {name: [] for name in self.selection.labels if name != self.identifier}
        gaps: dict[str, list[str]] = {name: [] for name in self.absorbed_columns}
        for test in self.design.level_tests:
            gaps.setdefault(test.column, []).extend(test.levels)
        return gaps


def specify(schema: Schema, options: FitOptions) -> ModelSpec:
    """Chooses the model for a table.

    Its selection watches every column whose kind decided anything.
    """
    return _Chooser(schema, options).spec()


def specify_for(dataset: Dataset, options: FitOptions) -> ModelSpec:
    """Chooses the model for a dataset, and watches only the columns whose kind is still a guess."""
    spec = specify(dataset.schema, options)
    watched = dataset.guesses(set(spec.selection.watched))
    return replace(spec, selection=replace(spec.selection, watched=watched))


class _Chooser:
    def __init__(self, schema: Schema, given: FitOptions) -> None:
        options = self.options = given.model
        self.schema, self.given = schema, given
        self.names = Names(schema.columns)
        self.by_name = schema.by_name
        self.features = self.names.find_all(options.features)
        self.dropped = {column.name for column in self.names.find_all(options.drop)}
        self.categorical = {column.name for column in self.names.find_all(options.categorical)}
        self.effects = self.absorbed_terms()
        self.absorbed = columns_of(v for term in self.effects for v in term if v.is_labelled)
        self.time = self.names.find(options.time).name if options.time else None
        self.panel = [column.name for column in self.names.find_all(options.panel)]
        self.lags: dict[str, Lag] | None = {} if self.time else None
        self.by = [column.name for column in self.names.find_all(options.by)]
        self.baselines = {self.category(n).name: level for n, level in options.baseline.items()}
        self.clusters = [column.name for column in self.names.find_all(options.cluster)]
        self.categorical.update(self.baselines)
        self.dropped.update(self.by)
        self.notices: list[Notice] = []
        self.judged: set[str] = set()  # the columns whose kinds have decided anything
        self.coded: set[str] = set()  # those of whole numbers that are categories by default
        self.guessed: str | None = None
        self.row_feature: str | None = None
        self.took_defaults = False
        self.passed_over: dict[str, str] = {}  # why a last column is neither target nor feature
        self.counter: str | None = None  # the first column, if it is a number and a default feature

    def spec(self) -> ModelSpec:
        options, weights, effects = self.options, self.weights(), self.effects
        instrumented, instruments = list[Term](), list[Term]()
        if options.formula is None:
            target: Expression = self.target(weights)
            terms = self.listed_terms(target, weights)
        else:
            formula = Formula(
                "--formula", options.parts.main, self.names, self.is_term_category, self.lags
            )
            target, (instrumented, instruments) = formula.target(), self.instrumenting()
            others = columns_of(v for term in (*instrumented, *instruments) for v in term)
            defaults = self.defaults(target, weights, others) if formula.uses_defaults else []
            self.coded -= set(formula.named)
            terms = self.undropped(formula.terms(defaults, self.categorical))
            terms, instrumented, instruments = self.in_order(terms, instrumented, instruments)
        terms = [term for term in terms if term or not options.no_intercept]
        if effects:
            absorbed = set(map(frozenset, effects))
            terms = [(), *(t for t in terms if t and frozenset(t) not in absorbed), *effects]
        if not terms:
            raise UsageError("The model has no terms at all. Add a feature or the intercept.")
        if (Variable(target),) in terms:
            raise UsageError(f"{Variable(target).name} cannot be both the target and a feature.")

        design = Design(Variable(target), tuple(terms), weights, absorbed=len(effects))
        numbers = [*design.number_features, *design.response_columns, *filter(None, [self.time])]
        numbers = [name for name in dict.fromkeys(numbers) if name != self.row_feature]
        timing = self.timing(numbers)
        read = (
            n for n in (*numbers, *(timing.sources if timing else ())) if n not in (self.lags or ())
        )
        own = list(dict.fromkeys(n if n in self.by_name else column_behind(n) for n in read))
        self.check(own, design.label_features)
        self.judged.update(own)
        clusters = self.clusters
        require(len(clusters) <= 2, "--cluster takes one column, or two for two-way clustering.")
        labels = list(dict.fromkeys([*design.label_features, *clusters, *self.by, *self.panel]))
        identifier = self.identifier({*labels, *own}) if self.given.inference.outliers else None
        labels += filter(None, [identifier])
        for name in self.baselines.keys() - {n for term in terms for n in categories(term)}:
            raise UsageError(f"--baseline: {name} is not a category in the model.")
        where = parse_condition(options.where, self.schema.columns)
        return ModelSpec(
            schema=self.schema,
            design=design,
            selection=Selection(
                numbers,
                labels,
                sorted(self.judged),
                where,
                counter=self.counter if len(design.features) > 1 else None,
                is_digested=self.given.keep_sums,
                needs_same_columns=self.took_defaults or self.guessed is not None,
            ),
            clusters=clusters,
            by=self.by,
            baselines=self.baselines,
            row_feature=self.row_feature,
            missing=options.missing,
            na=self.given.reading.na,
            keeps_all_levels=self.given.penalty.is_penalised,
            notices=self.notices,
            instrumented=[term for term in instrumented if term in design.terms],
            instruments=[term for term in instruments if term not in effects],
            identifier=identifier,
            timing=timing,
        )

    def identifier(self, used: set[str]) -> str | None:
        found = (
            column.name
            for position, column in enumerate(self.schema.columns)
            if column.role == "identifier" or self.is_row_label(position, column)
        )
        return next((name for name in found if name not in used), None)

    def is_row_label(self, position: int, column: Column) -> bool:
        is_unnamed = self.schema.has_header and column.title in ("", "Unnamed: 0")
        is_first = position == 0 and (is_unnamed or column.role == "row label")
        is_odd_id = column.name.lower() == "id" and column.kind != "text" and not column.role
        return bool(is_first or is_odd_id or _LABEL_NAMES.fullmatch(column.name))

    def timing(self, numbers: list[str]) -> Timing | None:
        """With only the lags that these numbers need."""
        if self.time is None or self.lags is None:
            return None
        if self.by_name[self.time].kind == "text":
            raise Misread(
                f"--time takes dates or numbers, and {self.time} holds text. If those are dates, "
                "use --date-format.",
                self.time,
            )
        needed = set(numbers)
        for name, lag in reversed(self.lags.items()):
            needed.update(columns_in(lag.source) if name in needed else ())
        lags = {name: lag for name, lag in self.lags.items() if name in needed}
        return Timing(self.time, tuple(dict.fromkeys([*self.by, *self.panel])), lags)

    def category(self, name: str) -> Variable:
        """A column, or a part of a date such as `month(day)`."""
        if (
            (call := re.fullmatch(r"(\w+)\(.*\)", name))
            and call[1] in PARTS
            and not self.names.get(name)
        ):
            part = Formula("--formula", name, self.names, lambda _: False).arithmetic()
            return Variable(part, categorical=True)
        return Variable(self.names.find(name).name, categorical=True)

    def absorbed_terms(self) -> list[Term]:
        """Those of --absorb, where `firm:year` crosses two columns, and those after a bar."""
        crossings = list(self.options.parts.absorbed)
        for entry in self.options.absorb:
            if not re.search("[:(]", entry) or self.names.get(entry):
                crossings += [(column.name,) for column in self.names.find_all([entry])]
            else:
                pieces = filter(str.strip, entry.split(","))
                crossings += [(p,) if self.names.get(p) else tuple(p.split(":")) for p in pieces]
        terms = (tuple(dict.fromkeys(map(self.category, names))) for names in crossings)
        return list({frozenset(term): term for term in terms}.values())

    def undropped(self, terms: list[Term]) -> list[Term]:
        gone = {*self.dropped, *map(wall_clock_name, self.dropped)}
        return [t for t in terms if all(gone.isdisjoint(self.behind(v.source)) for v in t)]

    def instrumenting(self) -> tuple[list[Term], list[Term]]:
        """The terms on each side of a formula's last part, as in `price ~ tax + cost`."""
        if (text := self.options.parts.instrumenting) is None:
            return [], []
        formula = Formula("--formula", text, self.names, self.is_term_category, self.lags)
        left, right = (self.undropped(side) for side in formula.both_sides(self.categorical))
        return left, right

    def in_order(
        self, terms: list[Term], instrumented: list[Term], instruments: list[Term]
    ) -> tuple[list[Term], list[Term], list[Term]]:
        """All of a formula's terms, each once: the exogenous, the instrumented, the instruments."""
        for (name,) in (names for names in self.options.parts.absorbed if len(names) == 1):
            require(
                (Variable(self.category(name).name),) not in terms,
                f"--formula: {name} is both a number and, after the bar, absorbed. Leave out one. "
                "Instruments are written as in 'y ~ x | price ~ tax'.",
            )
        if not self.options.has_instruments:
            return terms, [], []
        endogenous, given = set(map(frozenset, instrumented)), set(map(frozenset, terms))
        for term in (term for term in instruments if frozenset(term) in endogenous):
            raise UsageError(f"--formula: {term_name(term)} cannot be its own instrument.")
        instruments = [term for term in instruments if frozenset(term) not in given]
        require(instrumented, "--formula: name a term to instrument, as in 'y ~ x | price ~ tax'.")
        if not any(v.categorical for term in instruments for v in term):
            check_enough_instruments(len(instruments), len(instrumented))
        exogenous = [term for term in terms if frozenset(term) not in endogenous]
        return [*exogenous, *instrumented, *instruments], instrumented, instruments

    def is_category(self, column: Column) -> bool:
        return column.kind == "text" or column.name in self.categorical or column.name in self.coded

    def is_named_category(self, column: Column) -> bool:
        """Whether a column that is to be a term is a category. An identifier is refused."""
        if column.name in self.categorical:
            return True
        self.judged.add(column.name)
        if column.kind == "text" and column.role == "identifier":
            raise Misread(
                f"Column {column.name} is an identifier: most rows hold a value that occurs only "
                f"once. To fit a level for each, use {option('--categorical', column.name)}. If "
                "it holds dates, use --date-format.",
                column.name,
            )
        return self.is_category(column)

    def is_term_category(self, column: Column) -> bool:
        """In a formula, as in R, digits that are stored as text are labels too."""
        return self.is_named_category(column) or column.is_digit_text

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
        taken = {
            *_weighing(weights),
            *self.dropped,
            *self.absorbed,
            *(column.name for column in self.features),
        }
        free = [column for column in self.schema.columns if column.name not in taken]
        named = {
            "--cluster": self.clusters,
            "--weights": columns_in(weights),
            "--panel": self.panel,
            "--time": [self.time],
        }
        roles = {name: flag for flag, names in named.items() for name in names}
        self.judged.update(column.name for column in free[-1:])
        while free and (
            free[-1].name in roles or free[-1].kind == "empty" or free[-1].role == "identifier"
        ):
            if (name := free.pop().name) in roles:
                self.passed_over[name] = (
                    f"it is last, and in {roles[name]}. Name it in -y or -x to use it"
                )
            self.judged.update(column.name for column in free[-1:])
        if not free:
            raise Misread(f"No column of {self.schema.name} is left to be the target. Use -y.")
        if free[-1].role == "code":
            self.coded.add(free[-1].name)
        if len(self.schema.columns) > 1:
            message = f"The target is {free[-1].name}, the last column. Choose another with -y."
            self.notices.append(note("target-guessed", message))
        self.guessed = free[-1].name
        return self.guessed

    def listed_terms(self, target: Expression, weights: Expression | None) -> list[Term]:
        if len(self.schema.columns) == 1 and not self.features:
            self.row_feature = unique_names([self.schema.columns[0].name, "row"])[1]
            message = f"There is one column, so it is fitted against {self.row_feature}, from 1."
            self.notices.append(note("row-feature", message))
            features = [Column(self.row_feature, "number")]
        elif self.features:
            unwanted = {*self.dropped, *self.absorbed}
            features = [column for column in self.features if column.name not in unwanted]
        else:
            features = self.defaults(target, weights)
        if not features and not self.absorbed:
            reasons = "".join(f" {n.message}" for n in self.notices if n.code == "column-skipped")
            raise Misread(f"{self.schema.name} has no usable feature besides the target.{reasons}")
        terms: list[Term] = [()]
        if (degree := self.options.degree) == "auto":  # the highest to try
            numeric = sum(not self.is_named_category(column) for column in features)
            degree = min(max(_AUTO_TERMS // max(numeric, 1), 2), _AUTO_DEGREE)
        for column in features:
            if self.is_named_category(column):
                terms.append((Variable(column.name, categorical=True),))
            else:
                terms += [(Variable(column.name, p + 1),) for p in range(degree)]
        return terms

    def defaults(
        self, target: Expression, weights: Expression | None, others: Sequence[str] = ()
    ) -> list[Column]:
        """Every usable column that has no other part to play."""
        taken, weighing = (
            {weights, *self.behind(target), *self.dropped, *self.absorbed, *others},
            _weighing(weights),
        )
        skipped: dict[str, list[str]] = {}
        usable = []
        for position, column in enumerate(self.schema.columns):
            if column.name in taken:
                continue
            reason = _WEIGHS if column.name in weighing else self.reason_to_skip(position, column)
            if reason:
                skipped.setdefault(reason, []).append(column.name)
            else:
                usable.append(column)
        self.took_defaults, first = True, self.schema.columns[0]
        self.counter = first.name if first in usable and first.kind == "number" else None
        self.judged.update(c.name for c in self.schema.columns if c.name not in taken)
        self.judged -= self.categorical
        if codes := [c.name for c in usable if c.role == "code" and c.name not in self.categorical]:
            self.coded.update(codes)
            message = f"Took the whole numbers of {listing(codes)} for labels, by the name."
            self.notices.append(note("labels-guessed", f"{message} Named in -x, they are numbers."))
        for reason, names in skipped.items():
            advice = reason.format(option("--categorical", *names[:8]))
            self.notices.append(note("column-skipped", f"Left out {listing(names)}: {advice}."))
        return usable

    def behind(self, expression: Expression) -> Iterator[str]:
        """The columns that it reads, directly or through a lag."""
        for name in columns_in(expression):
            lag = (self.lags or {}).get(name)
            yield from self.behind(lag.source) if lag else [name]

    def reason_to_skip(self, position: int, column: Column) -> str | None:
        if column.name in self.categorical:
            return None
        if column.name in self.passed_over:
            return self.passed_over[column.name]
        if column.kind == "empty":
            return _EMPTY
        if self.is_row_label(position, column):
            return "it looks like a row label. To keep it, name the features with -x"
        if column.role == "identifier":
            other = "--date-format" if column.kind == "text" else "-x for numbers"
            return f"most values are unique, as identifiers are. Use {{}}, or {other}"
        return None

    def check(self, numbers: list[str], labels: list[str]) -> None:
        titles = Counter(column.title for column in self.schema.columns if column.title)
        if self.guessed and (uses := titles[title := self.by_name[self.guessed].title]) > 1:
            raise DataError(
                f"{self.schema.name}: {uses} columns in the header line are named "
                f"{excerpt(title)}, and the last is the target. Rename one, or give -y a position."
            )
        if renamed := [n for n in (*numbers, *labels) if self.by_name[n].title not in ("", n)]:
            message = f"Columns share a name, so the later ones are called {listing(renamed)}."
            self.notices.append(note("columns-renamed", message))
        if texts := [n for n in numbers if not self.by_name[n].is_numeric or n in self.coded]:
            raise Misread(self.not_numeric(texts[0]), texts[0])
        if dated := [name for name in numbers if self.by_name[name].kind == "date"]:
            spelled = [f"{name} ({self.by_name[name].date_format or 'datetime'})" for name in dated]
            since = (
                ""
                if all(is_clock(self.by_name[n].date_format) for n in dated)
                else " since 1970-01-01"
            )
            message = f"Read {listing(spelled)} as dates or times, in days{since}."
            self.notices.append(note("date-column", message))

    def not_numeric(self, name: str) -> str:
        numeric = [c.name for c in self.schema.columns if c.kind == "number"]
        problem = f"Column {name} holds text, where numbers are needed."
        if name == self.guessed:
            problem = f"The default target is the last column, {name}, but it holds text. Use -y."
        if not numeric:
            return f"{problem} No column is numeric: check --sep and --decimal."
        return f"{problem} The numeric columns are {listing(numeric, 20)}."


def check_enough_instruments(instruments: int, instrumented: int) -> None:
    require(
        instruments >= instrumented,
        f"{count(instrumented, 'instrumented term')} cannot be fitted with "
        f"{count(instruments, 'instrument')}. Give at least one for each, that the model's other "
        "terms do not already determine.",
    )


def _weighing(weights: Expression | None) -> list[str]:
    """The columns whose only use is to weigh, such as sd in 1/sd^2.

    The x in 1/x^2 is also a feature.
    """
    return [name for name in columns_in(weights) if name == weights or _PRECISION.search(name)]
