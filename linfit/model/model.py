"""The fitted model, as Python callers hold it."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO, Any, Unpack

import pandas as pd

from linfit.data.rows import Rows
from linfit.keywords import PredictKeywords, ScoreKeywords
from linfit.model import file
from linfit.model.prediction import Prediction, Score
from linfit.model.results import Fit
from linfit.notices import pass_on
from linfit.options import PredictOptions, from_keywords
from linfit.system.writing import replacing

Place = str | os.PathLike[str] | IO[Any]


@dataclass(frozen=True, kw_only=True, eq=False)
class Model(Fit):
    sample: Rows | None = field(default=None, repr=False)  # rows to plot; never saved

    @cached_property
    def theta(self) -> pd.Series:
        return pd.Series(self.coefficients, index=self.recipe.layout.listed_names, name="theta")

    @cached_property
    def table(self) -> pd.DataFrame:
        """θ with its standard error, t, p and 95% limits. NaN is undefined."""
        return pd.DataFrame(self.columns(), index=self.theta.index.rename("term"))

    @property
    def std_err(self) -> pd.Series:
        return self.table["std_err"]

    @property
    def p_value(self) -> pd.Series:
        return self.table["p_value"]

    def predict(
        self, data: pd.DataFrame | Place, **keywords: Unpack[PredictKeywords]
    ) -> pd.Series | pd.DataFrame:
        """One prediction for each row, NaN where there is none.

        With `interval` or `notes`, a frame that also has those columns.
        """
        prediction = Prediction(
            self, data, from_keywords(PredictOptions, keywords, PredictKeywords)
        )
        parts = list(prediction.batches(lambda batch: pd.DataFrame(batch.added)))
        empty = pd.DataFrame(columns=prediction.added_names, dtype=float)
        frame = pd.concat(parts, ignore_index=True) if parts else empty
        if isinstance(data, pd.DataFrame):
            frame.index = data.index
        pass_on(prediction.notices(), prediction.options.strict)
        return frame if len(frame.columns) > 1 else frame.iloc[:, 0]

    def score(self, data: pd.DataFrame | Place, **keywords: Unpack[ScoreKeywords]) -> Score:
        """How well the predictions match the target in other data."""
        options = from_keywords(PredictOptions, keywords, ScoreKeywords)
        prediction = Prediction(self, data, options, scoring=True)
        score = prediction.score()
        pass_on(prediction.notices(), prediction.options.strict)
        return score

    def to_json(self) -> bytes:
        return file.dump(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(path) as stream:
            stream.write(file.dump(self, timed=False))
