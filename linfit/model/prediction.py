"""Predicts blocks of new rows, and counts those that cannot be trusted."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from linfit.data.columns import Names, unique_names
from linfit.data.dataset import Reading, judged_whole
from linfit.data.formats import sources_of
from linfit.data.rows import Block, Rows, Selection
from linfit.design.condition import excluded_notice, parse_condition
from linfit.design.expressions import FUNCTIONS, Call, columns_in, describe, evaluate
from linfit.errors import DataError
from linfit.model.inverse import feature_of
from linfit.model.new_data import open_new
from linfit.model.predictor import Cause, Predicted, cause_notices, own_units
from linfit.model.results import Fit, Input
from linfit.notices import Notice, distinct, note, warning
from linfit.options import PredictOptions, require
from linfit.system.parallel import in_parallel


@dataclass(frozen=True)
class Batch:
    source: Reading
    block: Block
    rows: Rows
    added: dict[str, Any]  # the new columns, by name


@dataclass(frozen=True)
class Score:
    rmse: float
    mae: float
    r2: float | None
    cost: float
    rows: int
    log_rmse: float | None = None  # for a model of a logarithm, on that scale


class RowPredictor(Protocol):
    def predict(self, rows: Rows) -> Predicted: ...


class Prediction:
    """A stream of predictions. Its notices are complete once the stream has been read."""

    def __init__(
        self,
        fit: Fit,
        by: Sequence[str],
        predictor: Callable[[list[str], PredictOptions], RowPredictor],
        data: Any,
        options: PredictOptions,
        scoring: bool = False,
    ) -> None:
        self.fit, self.options = fit, options
        self._reading = replace(options.reading, na=[*fit.recipe.na, *options.reading.na])
        design, keys = fit.recipe.layout.design, [Input(name, "text") for name in by]
        self._recipe = replace(fit.recipe, inputs=[*fit.recipe.inputs, *keys])
        self._target, self._undo = own_units(design.target.source)
        require(not (scoring and options.inverse), "Give --inverse or --score, not both.")
        numbers = list(design.number_features)
        if options.interval == "prediction":
            numbers += columns_in(design.weights)
        if scoring or options.residuals or options.inverse:
            numbers += columns_in(design.target.source)
        unknown = feature_of(fit) if options.inverse else describe(self._target)
        numbers = [name for name in numbers if not options.inverse or name != unknown]
        labels, spelling = [*design.label_features, *by], fit.recipe.spelling
        self._selection = Selection(list(dict.fromkeys(numbers)), labels, spelling=spelling)
        self._predictor = predictor(list(self._selection.numbers), options)
        self._scoring, self._sources = scoring, sources_of(data)
        self._unjudged: set[int] = set()  # inputs with rows that only the whole input can judge
        self._readings: dict[int, Reading] = {}
        self.first = self._reading_of(0)
        self._forget()

        columns = self.first.columns
        self.passed = columns if options.keep is None else Names(columns).find_all(options.keep)
        added = [options.name or f"predicted_{unknown}"]
        added += ["lower", "upper"] if options.interval else []
        added += ["residual"] if options.residuals else []
        added += ["notes"] if options.notes else []
        taken = [column.name for column in self.passed]
        self.added_names = unique_names([*taken, *added])[len(taken) :]

    def _forget(self) -> None:
        self._notices: list[Notice] = []
        self._excluded = 0
        self._counts: Counter[Cause] = Counter()
        self._examples: dict[Cause, str] = {}

    def _reading_of(self, number: int) -> Reading:
        if number not in self._readings:
            needed, source = dict.fromkeys(self._selection.columns), self._sources[number]
            reading = open_new(source, self._recipe, needed, self._reading, self._scoring)
            self._readings[number] = replace(reading, number=number)
        return self._readings[number]

    def batches[Rendered](
        self, render: Callable[[Batch], Rendered], passing: bool = False
    ) -> Iterator[Rendered]:
        """Each block's predictions, in order. `render` runs on the same threads.

        If it is `passing` the input's cells through, their columns are read too.
        """
        passed = [column.name for column in self.passed if passing]

        def blocks() -> Iterator[tuple[Reading, Block]]:
            for source in map(self._reading_of, range(len(self._sources))):
                where = parse_condition(self.options.where, source.columns)
                selection = replace(self._selection, where=where, passed=passed)
                yield from ((source, block) for block in source.blocks(selection))

        def process(item: tuple[Reading, Block]) -> tuple[Rendered, Predicted, Rows]:
            rows = item[1].read()
            predicted = self._predictor.predict(rows)
            columns = list(predicted.columns)
            if self.options.residuals:
                columns.append(evaluate(self._target, rows) - columns[0])
            columns += [predicted.notes()] if self.options.notes else []
            added = dict(zip(self.added_names, columns))
            return render(Batch(*item, rows, added)), predicted, rows

        matched = 0
        for rendered, predicted, rows in in_parallel(process, blocks()):
            self._excluded, matched = self._excluded + rows.findings.excluded, matched + len(rows)
            self._notices = distinct([*self._notices, *rows.notices])
            self._counts.update(predicted.counts)
            self._unjudged |= rows.findings.unjudged
            for cause, first_row in predicted.first_rows.items():
                if cause not in self._examples:
                    self._examples[cause] = predicted.example(cause, first_row)
            yield rendered
        if self._excluded and not matched:
            raise DataError(f"No row of {self.first.file.name} meets --where.")

    def score(self) -> Score:
        """Unweighted, in the units of the predictions, over the rows that have both values."""

        source = self.fit.recipe.layout.design.target.source
        is_log = isinstance(source, Call) and source.function.startswith("log")

        def totals(batch: Batch) -> list[float]:
            """Not an array: one kept from each block would pin that block's freed memory."""
            actual, predicted = evaluate(self._target, batch.rows), batch.added[self.added_names[0]]
            errors, logs = actual - predicted, np.zeros(0)
            if is_log and isinstance(source, Call):
                with np.errstate(all="ignore"):
                    logs = evaluate(source, batch.rows) - FUNCTIONS[source.function](predicted)
                logs = logs[np.isfinite(errors)]
            actual, errors = actual[np.isfinite(errors)], errors[np.isfinite(errors)]
            mean = np.clip(actual.mean(), *np.minmax(actual)) if len(actual) else 0.0
            spread = np.square(actual - mean).sum()
            sizes = errors @ errors, logs @ logs, np.abs(errors).sum()
            return list(map(float, [len(actual), *sizes, mean, spread]))

        found = list(self.batches(totals))
        if self._unjudged and all(source.can_reread for source in self._sources):
            for number in self._unjudged:
                reading = self._readings[number]
                self._readings[number] = replace(reading, file=judged_whole(reading.file))
            self._forget()
            found = list(self.batches(totals))
        counts, squares, logs, sizes, means, spreads = np.reshape(found, (-1, 6)).T
        if not (rows := int(counts.sum())):
            raise DataError("No row has both a target value and a prediction, so none is scored.")
        offsets = means - means[counts.argmax()]
        spread = float(spreads.sum() + counts @ (offsets - counts @ offsets / rows) ** 2)
        total = float(squares.sum())
        r2 = 1 - total / spread if spread else None
        log_rmse = float(np.sqrt(logs.sum() / rows)) if is_log else None  # NaN, at a target of 0
        mae = float(sizes.sum()) / rows
        return Score((total / rows) ** 0.5, mae, r2, total / (2 * rows), rows, log_rmse)

    def notices(self) -> list[Notice]:
        notices = [notice for notice in self._notices if notice.code != "no-header"]
        notices += excluded_notice(self._excluded)
        if self.options.inverse and self.fit.recipe.inputs[0].kind == "date":
            notices.append(note("date-column", "The predicted dates are days since 1970-01-01."))
        if not self.fit.converged:
            notices.append(warning("not-converged", "This model's descent had not converged."))
        if self._undo and not self.options.inverse:
            message = (
                f"The model fits {self.fit.target}, and predictions are turned back into "
                f"{describe(self._target)}. They are typical values, not means."
            )
            notices.append(note("back-transformed", message))
        return [*notices, *cause_notices(self._counts, self._examples)]
