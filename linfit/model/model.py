"""The fitted model, as Python callers hold it."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO, Any, Unpack

import numpy as np
import pandas as pd

from linfit.data.rows import Rows
from linfit.keywords import PredictKeywords, ScoreKeywords
from linfit.model import file
from linfit.model.prediction import Prediction, RowPredictor, Score
from linfit.model.predictor import Predictor, check_intervals
from linfit.model.results import Fit
from linfit.notices import pass_on
from linfit.options import PredictOptions, from_keywords
from linfit.system.writing import replacing

Path = str | os.PathLike[str] | IO[Any]
Data = pd.DataFrame | Path | Sequence[Path] | Any  # or anything with the Arrow stream interface


class Predicting(ABC):
    """What one model and a model for each group both do."""

    @property
    @abstractmethod
    def first(self) -> Fit:
        """The model, or the first group's, whose columns are those of all."""

    @property
    @abstractmethod
    def shown(self) -> pd.DataFrame: ...

    @abstractmethod
    def predictor(self, columns: list[str], options: PredictOptions) -> RowPredictor: ...

    @abstractmethod
    def to_json(self, timed: bool = True) -> bytes: ...

    def stream(self, data: Data, options: PredictOptions, scoring: bool = False) -> Prediction:
        """Predictions block by block, for input of any length."""
        return Prediction(
            self.first, getattr(self, "by", ()), self.predictor, data, options, scoring
        )

    def predict(self, data: Data, **keywords: Unpack[PredictKeywords]) -> pd.Series | pd.DataFrame:
        """One prediction for each row, NaN where there is none.

        With `interval`, `residuals` or `notes`, a frame that also has those columns.
        """
        prediction = self.stream(data, from_keywords(PredictOptions, keywords, PredictKeywords))
        parts = list(
            prediction.batches(lambda batch: (batch.added, batch.rows.matched, len(batch.rows)))
        )
        frames = [pd.DataFrame(added) for added, _, _ in parts]
        empty = pd.DataFrame(columns=prediction.added_names, dtype=float)
        frame = pd.concat(frames, ignore_index=True) if parts else empty
        if isinstance(data, pd.DataFrame) and parts:
            kept = np.concatenate([np.ones(size, bool) if m is None else m for _, m, size in parts])
            frame.index = data.index[: len(kept)][kept]
        pass_on(prediction.notices(), prediction.options.strict)
        return frame if len(frame.columns) > 1 else frame.iloc[:, 0]

    def score(self, data: Data, **keywords: Unpack[ScoreKeywords]) -> Score:
        """How well the predictions match the target in other data."""
        options = from_keywords(PredictOptions, keywords, ScoreKeywords)
        prediction = self.stream(data, options, scoring=True)
        score = prediction.score()
        pass_on(prediction.notices(), options.strict)
        return score

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(path) as stream:
            stream.write(self.to_json(timed=False))

    def __str__(self) -> str:
        return f"Coefficients for {self.first.target}\n{self.shown}"

    def _repr_html_(self) -> str:
        return self.shown.to_html(max_rows=60, na_rep="")


@dataclass(frozen=True, kw_only=True, eq=False)
class Model(Fit, Predicting):
    sample: Rows | None = field(default=None, repr=False)  # rows to plot; never saved

    @cached_property
    def theta(self) -> pd.Series:
        return pd.Series(self.coefficients, index=self.recipe.layout.listed_names, name="theta")

    @cached_property
    def table(self) -> pd.DataFrame:
        """θ with its standard error, t, p and limits. NaN is undefined."""
        return pd.DataFrame(self.columns(), index=self.theta.index.rename("term"))

    @property
    def std_err(self) -> pd.Series:
        return self.table["std_err"]

    @property
    def p_value(self) -> pd.Series:
        return self.table["p_value"]

    @property
    def first(self) -> Fit:
        return self

    @property
    def shown(self) -> pd.DataFrame:
        return self.table

    def predictor(self, columns: list[str], options: PredictOptions) -> Predictor:
        if options.interval:
            check_intervals(self)
        return Predictor(self, columns, options)

    def to_json(self, timed: bool = True) -> bytes:
        return file.dump(self, timed)
