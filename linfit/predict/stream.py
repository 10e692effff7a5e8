"""Predicts blocks of new rows, and counts those that cannot be trusted."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from linfit.data.columns import Names, unique_names
from linfit.data.dataset import OPTIONAL_SPOOL_BYTES, Reading, judged_whole
from linfit.data.evidence import Findings, LevelsMet
from linfit.data.formats import open_file, sources_of
from linfit.data.rows import Block, Rows, Selection
from linfit.data.texts import NO_TEXTS
from linfit.data.zones import column_behind
from linfit.design.condition import Where, condition_notices, no_match, parse_condition
from linfit.design.expressions import FUNCTIONS, Call, columns_in, describe, evaluate
from linfit.design.formula import shortened
from linfit.design.terms import term_name
from linfit.errors import DataError, LinfitError
from linfit.notices import Notice, count, distinct, note, warning
from linfit.options import PredictOptions, require
from linfit.predict.inverse import feature_of
from linfit.predict.new_data import open_new
from linfit.predict.predictor import BlockPredictions, Cause, cause_notices, own_units
from linfit.results import Fit, Input, defined
from linfit.system.parallel import in_parallel
lazy from linfit.design.timeline import survey_times


@dataclass(frozen=True)
class PredictedRows:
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
    bias: float = 0.0  # the mean of the prediction less the target
    mape: float | None = None  # the mean error in percent of the target. None if any is 0


class RowPredictor(Protocol):
    def predict(self, rows: Rows) -> BlockPredictions: ...


class PredictionStream:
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
        design, known = fit.recipe.layout.design, {column.name for column in fit.recipe.inputs}
        keys = [Input(name, "text") for name in by if name not in known]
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
        self._timing = fit.recipe.timing
        self._predictor = predictor(list(self._selection.numbers), options)
        self._scoring, self._sources = scoring, sources_of(data)
        self._where: Where | None = None
        self._r2: float | None = None  # once the rows have been scored
        self._readings: dict[int, Reading] = {}
        self.first = self._reading_of(0)
        if timing := self._timing:
            column = next(own for own in self.first.columns if own.name == timing.time)
            timeline = survey_times(self._reduce, timing, column, None)
            self._selection = replace(self._selection, derived=timeline)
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
        self._findings, self._rows = Findings(), 0
        self._counts: Counter[Cause] = Counter()
        self._examples: dict[Cause, str] = {}

    def _reading_of(self, number: int) -> Reading:
        if number not in self._readings:
            source, known = self._sources[number], {column.name for column in self._recipe.inputs}
            file = open_file(self._reading, source, known=known)
            if (
                self._timing
                and not number
                and set(self._timing.lags) & set(self._selection.numbers) <= set(file.titles)
            ):
                self._timing = None  # the lags are given as columns
            names = self._selection.columns
            if timing := self._timing:
                names = [name for name in names if name not in timing.lags]
                names += [timing.time, *timing.series, *timing.sources]
            needed = dict.fromkeys(map(column_behind, names))
            reading = open_new(file, self._recipe, needed, self._reading, self._scoring)
            if source.spool and not timing:
                source.spool.limit = OPTIONAL_SPOOL_BYTES if self._scoring else 0
            self._readings[number] = replace(reading, number=number)
        return self._readings[number]

    def _reduce[Result](
        self,
        selection: Selection,
        job: Callable[[Rows], Result],
        merge: Callable[[Sequence[Result]], Result],
    ) -> Result:
        selection = replace(selection, spelling=self._selection.spelling)
        readings = map(self._reading_of, range(len(self._sources)))
        blocks = (block for reading in readings for block in reading.blocks(selection))
        nothing = Rows(
            selection.index,
            np.zeros((len(selection.numbers), 0)),
            dict.fromkeys(selection.labels, NO_TEXTS),
        )
        return merge([job(nothing), *in_parallel(lambda block: job(block.read()), blocks)])

    def _training_condition(self, source: Reading) -> Where | None:
        """The model's own --where, if the new data has the columns to test it by."""
        with suppress(LinfitError):
            return parse_condition(self.fit.where, source.columns)
        return None

    def batches[Rendered](
        self, render: Callable[[PredictedRows], Rendered], passing: bool = False
    ) -> Iterator[Rendered]:
        """Each block's predictions, in order. `render` runs on the same threads.

        If it is `passing` the input's cells through, their columns are read too.
        """
        passed = [column.name for column in self.passed if passing]

        def blocks() -> Iterator[tuple[Reading, Block]]:
            for source in map(self._reading_of, range(len(self._sources))):
                where = self._where = parse_condition(self.options.where, source.columns)
                like = self._training_condition(source)
                selection = replace(self._selection, where=where, like=like, passed=passed)
                yield from ((source, block) for block in source.blocks(selection))

        def process(item: tuple[Reading, Block]) -> tuple[Rendered, BlockPredictions, Rows]:
            rows = item[1].read()
            predicted = self._predictor.predict(rows)
            columns = list(predicted.columns)
            if self.options.residuals:
                columns.append(evaluate(self._target, rows) - columns[0])
            columns += [predicted.notes()] if self.options.notes else []
            added = dict(zip(self.added_names, columns))
            return render(PredictedRows(*item, rows, added)), predicted, rows

        for rendered, predicted, rows in in_parallel(process, blocks()):
            self._findings = Findings.merge([self._findings, rows.findings])
            self._rows += len(rows)
            self._notices = distinct([*self._notices, *rows.notices])
            self._counts.update(predicted.counts)
            for cause, first_row in predicted.first_rows.items():
                if cause not in self._examples:
                    self._examples[cause] = predicted.example(cause, first_row)
            yield rendered
        if self._where and self._findings.excluded and not self._rows:
            raise no_match(self.first.file.name, self._where, self._findings)

    def score(self) -> Score:
        """Scores the predictions, unweighted and in their own units, over the rows that have a
        target too.
        """

        source = self.fit.recipe.layout.design.target.source
        is_log = isinstance(source, Call) and source.function.startswith("log")

        def totals(batch: PredictedRows) -> list[float]:
            """A block's totals, as a list.

            An array kept from each block would stop its memory being freed.
            """
            actual, predicted = evaluate(self._target, batch.rows), batch.added[self.added_names[0]]
            errors, logs = actual - predicted, np.zeros(0)
            if is_log and isinstance(source, Call):
                with np.errstate(all="ignore"):
                    logs = evaluate(source, batch.rows) - FUNCTIONS[source.function](predicted)
                logs = logs[np.isfinite(errors)]
            actual, errors = actual[np.isfinite(errors)], errors[np.isfinite(errors)]
            mean = np.clip(actual.mean(), *np.minmax(actual)) if len(actual) else 0.0
            spread = np.square(actual - mean).sum()
            shares = np.abs(errors / np.where(actual == 0, np.nan, actual)).sum()
            sizes = errors @ errors, logs @ logs, np.abs(errors).sum(), errors.sum(), shares
            return list(map(float, [len(actual), *sizes, mean, spread]))

        found = list(self.batches(totals))
        if self._findings.unjudged and all(source.can_reread for source in self._sources):
            for number in self._findings.unjudged:
                reading = self._readings[number]
                self._readings[number] = replace(reading, file=judged_whole(reading.file))
            self._forget()
            found = list(self.batches(totals))
        counts, squares, logs, sizes, errors, shares, means, spreads = np.reshape(found, (-1, 8)).T
        if not (rows := int(counts.sum())):
            raise DataError("No row has both a target value and a prediction, so none is scored.")
        offsets = means - means[counts.argmax()]
        spread = float(spreads.sum() + counts @ (offsets - counts @ offsets / rows) ** 2)
        total = float(squares.sum())
        r2 = self._r2 = 1 - total / spread if spread else None
        log_rmse = float(np.sqrt(logs.sum() / rows)) if is_log else None  # NaN, at a target of 0
        mae, bias = float(sizes.sum()) / rows, 0.0 - float(errors.sum()) / rows
        mape = defined(100 * shares.sum() / rows)
        return Score((total / rows) ** 0.5, mae, r2, total / (2 * rows), rows, log_rmse, bias, mape)

    def notices(self) -> list[Notice]:
        notices = [notice for notice in self._notices if notice.code != "no-header"]
        notices += condition_notices(self._where, self._with_trained_levels(self._findings))
        if unlike := self._findings.unlike:
            message = (
                f"The model was fitted where {shortened(self.fit.where or '')}, which fails in"
            )
            notices.append(note("outside-where", f"{message} {count(unlike, 'row')} here."))
        if self._r2 is not None and self._r2 < 0:
            message = f"R² is {self._r2:.4g}, so the model does worse than the mean of these rows."
            notices.append(warning("poor-score", f"{message} Check their units and their range."))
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
        return [*notices, *cause_notices(self._counts, self._examples, self._rows)]

    def _with_trained_levels(self, findings: Findings) -> Findings:
        """Counts the model's own levels as met, since one that only these rows lack is no
        misspelling.
        """
        layout, sought = self.fit.recipe.layout, self._where.levels if self._where else {}
        known = {
            term_name(term): pa.concat_arrays(own)
            for term, *own in zip(layout.design.categorical, layout.levels, layout.baselines)
        }
        trained = LevelsMet.of({name: known.get(name, NO_TEXTS) for name in sought}, sought)
        return replace(findings, levels=LevelsMet.merge([findings.levels, trained]))
