"""Predicts blocks of new rows, and counts those that cannot be trusted."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from linfit.arrays import Floats
from linfit.data.columns import Names, unique_names
from linfit.data.dataset import Reading
from linfit.data.formats import sources_of
from linfit.data.rows import Block, Rows, Selection
from linfit.data.source import Source
from linfit.design.expressions import columns_in, describe, evaluate
from linfit.errors import DataError
from linfit.model.new_data import open_new
from linfit.model.predictor import Cause, Predicted, Predictor, cause_notices
from linfit.model.results import Fit
from linfit.notices import Notice, distinct, note, warning
from linfit.options import PredictOptions
from linfit.system.parallel import in_parallel

Rendered = TypeVar("Rendered")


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


class Prediction:
    """A stream of predictions. Its notices are complete once the stream has been read."""

    def __init__(self, fit: Fit, data: Any, options: PredictOptions, scoring: bool = False) -> None:
        self.fit, self.options = fit, options
        self._reading = replace(options.reading, na=[*fit.recipe.na, *options.reading.na])
        design = fit.recipe.layout.design
        numbers = list(design.number_features)
        if options.interval == "prediction":
            numbers += columns_in(design.weights)
        if scoring:
            numbers += columns_in(design.target.source)
        self._selection = Selection(
            list(dict.fromkeys(numbers)), design.label_features, verbatim=fit.recipe.verbatim_levels
        )
        self._predictor = Predictor(fit, list(self._selection.numbers), options)
        self._notices: list[Notice] = []
        self._counts: Counter[Cause] = Counter()
        self._examples: dict[Cause, str] = {}
        first, *self._rest = sources_of(data)
        self.first = self._open(first)

        columns = self.first.columns
        self.passed = columns if options.keep is None else Names(columns).find_all(options.keep)
        added = [options.name or f"predicted_{describe(self._predictor.target)}"]
        added += ["lower", "upper"] if options.interval else []
        added += ["notes"] if options.notes else []
        taken = [column.name for column in self.passed]
        self.added_names = unique_names([*taken, *added])[len(taken) :]

    def _open(self, source: Source) -> Reading:
        needed = dict.fromkeys(self._selection.columns)
        return open_new(source, self.fit.recipe, needed, self._reading)

    def batches(self, render: Callable[[Batch], Rendered]) -> Iterator[Rendered]:
        """Each block's predictions, in order. `render` runs on the same threads."""

        def blocks() -> Iterator[tuple[Reading, Block]]:
            for index in range(len(self._rest) + 1):
                source = self._open(self._rest[index - 1]) if index else self.first
                yield from ((source, block) for block in source.blocks(self._selection))

        def process(item: tuple[Reading, Block]) -> tuple[Rendered, Predicted, Rows]:
            rows = item[1].read()
            predicted = self._predictor.predict(rows)
            added = dict(zip(self.added_names, predicted.columns))
            return render(Batch(*item, rows, added)), predicted, rows

        for rendered, predicted, rows in in_parallel(process, blocks()):
            self._notices = distinct([*self._notices, *rows.notices])
            self._counts.update(predicted.counts)
            for cause, first_row in predicted.first_rows.items():
                if cause not in self._examples:
                    self._examples[cause] = predicted.example(cause, first_row)
            yield rendered

    def score(self) -> Score:
        """Unweighted, in the units of the predictions, over the rows that have both values."""

        def totals(batch: Batch) -> Floats:
            actual = evaluate(self._predictor.target, batch.rows)
            errors = actual - batch.added[self.added_names[0]]
            actual, errors = actual[np.isfinite(errors)], errors[np.isfinite(errors)]
            mean = np.clip(actual.mean(), actual.min(), actual.max()) if len(actual) else 0.0
            spread = np.square(actual - mean).sum()
            return np.array([len(actual), errors @ errors, np.abs(errors).sum(), mean, spread])

        counts, squares, sizes, means, spreads = np.reshape(list(self.batches(totals)), (-1, 5)).T
        if not (rows := int(counts.sum())):
            raise DataError("No row has both a target value and a prediction, so none is scored.")
        offsets = means - means[counts.argmax()]
        spread = float(spreads.sum() + counts @ (offsets - counts @ offsets / rows) ** 2)
        total = float(squares.sum())
        r2 = 1 - total / spread if spread else None
        return Score((total / rows) ** 0.5, float(sizes.sum()) / rows, r2, total / (2 * rows), rows)

    def notices(self) -> list[Notice]:
        notices = [notice for notice in self._notices if notice.code != "no-header"]
        if not self.fit.converged:
            notices.append(warning("not-converged", "This model's descent had not converged."))
        if self._predictor.undo:
            message = (
                f"The model fits {self.fit.target}, and predictions are turned back into "
                f"{describe(self._predictor.target)}. They are typical values, not means."
            )
            notices.append(note("back-transformed", message))
        return [*notices, *cause_notices(self._counts, self._examples)]
