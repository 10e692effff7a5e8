"""The fitted model, as Python callers hold it."""

import os
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import IO, Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from linfit.data.formats import as_frame_if_mapping
from linfit.errors import UsageError
from linfit.inference.wald import ThetaCovariance
from linfit.keywords import PredictKeywords, ScoreKeywords
from linfit.model.shown import Shown
from linfit.notices import pass_on
from linfit.options import PredictOptions, from_keywords, require
from linfit.results import (
    Fit,
    Hypothesis,
    Journey,
    Landscape,
    LevelMean,
    LevelPair,
    Outlier,
    Provenance,
    Sample,
    ValidationCurve,
)
lazy from linfit.model import file
lazy from linfit.model.anova import covariance_from_recipe, term_tests
lazy from linfit.model.hypotheses import hypothesis
lazy from linfit.model.means import adjusted_means
lazy from linfit.predict.inverse import Inverse
lazy from linfit.predict.predictor import Predictor, check_intervals, why_no_errors
lazy from linfit.predict.stream import PredictionStream, RowPredictor, Score
lazy from linfit.sums.sums import Sums

type KeptSums = Sums  # a dataclass evaluates its fields' types, and an alias puts that import off
type Path = str | os.PathLike[str] | IO[Any]
type Data = pd.DataFrame | Path | Sequence[Path] | Any  # Any is an Arrow stream


_MOST_COVARIANCES = 20_000  # terms, whose matrix takes 3 GB


class Means(NamedTuple):
    means: pd.DataFrame  # by level
    pairs: pd.DataFrame  # by the later level and the earlier

    def __repr__(self) -> str:
        return f"{self.means}\n\n{self.pairs}"


def as_frame(records: Sequence[Any], kind: Any, keys: int) -> pd.DataFrame:
    """Dataclasses as rows, indexed by their first fields. The other fields are numbers."""
    names = [own.name for own in fields(kind)]
    frame = pd.DataFrame(map(vars, records), columns=names).set_index(names[:keys])
    return frame.astype({name: float for name in names[keys:] if name != "id"})


class FittedModel(Shown):
    """What one model and a model for each group both do."""

    @property
    @abstractmethod
    def first(self) -> Fit:
        """The model, or the first group's, whose columns are those of all."""

    @abstractmethod
    def predictor(self, columns: list[str], options: PredictOptions) -> RowPredictor: ...

    @abstractmethod
    def to_json(self, timed: bool = True) -> bytes: ...

    def stream(
        self, data: Data, options: PredictOptions, scoring: bool = False
    ) -> PredictionStream:
        """Predictions block by block, for input of any length."""
        return PredictionStream(
            self.first, getattr(self, "by", ()), self.predictor, data, options, scoring
        )

    def predict(self, data: Data, **keywords: Unpack[PredictKeywords]) -> pd.Series | pd.DataFrame:
        """One prediction for each row, NaN where there is none.

        With `interval`, `residuals` or `notes`, a frame that also has those columns.
        """
        data = as_frame_if_mapping(data)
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


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Model(FittedModel, Fit):
    # These are never saved.
    sums: KeptSums | None = None
    sample: Sample | None = None
    worst: Sample | None = None  # beside a sample that lacks some rows
    time: str | None = None  # the column that ordered them
    provenance: Provenance | None = None
    validation_curves: Sequence[ValidationCurve] = ()
    journey: Journey | None = None
    landscape: Landscape | None = None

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

    @cached_property
    def theta_covariance(self) -> ThetaCovariance | None:
        return self.stored_covariance or covariance_from_recipe(self)

    def _covariance_for(self, what: str) -> ThetaCovariance:
        if self.theta_covariance is None:
            cause = "its file does not hold it. Fit again" if self.df else why_no_errors(self)
            raise UsageError(f"{what} needs θ's covariance, and this model has none: {cause}.")
        return self.theta_covariance

    @property
    def covariance(self) -> pd.DataFrame:
        """The covariance of θ.

        NaN for a redundant term, and for the levels of a very large category.
        """
        covariance, size = self._covariance_for("This"), len(self.coefficients)
        require(size <= _MOST_COVARIANCES, f"With {size:,} terms, the covariance is too large.")
        root = np.where(np.isnan(self.std_err.to_numpy())[:, None], np.nan, covariance.root)
        return pd.DataFrame(root @ root.T, self.theta.index, self.theta.index)

    def anova(self) -> pd.DataFrame:
        """A test of each term as a whole. Very large categories need `fit(anova=True)`."""
        tests = self.term_tests or term_tests(self, self._covariance_for("anova()"))
        frame = pd.DataFrame(map(vars, tests.values()), pd.Index(tests, name="term"), dtype=float)
        return frame.astype({"df": int}) if tests else frame

    def test(self, restriction: str) -> Hypothesis:
        """Tests a linear restriction such as `size = 2*age`, or several joined by commas."""
        found, notices = hypothesis(self, self._covariance_for("test()"), restriction)
        pass_on(notices)
        return found

    def means(self, column: str) -> Means:
        """Each level's adjusted mean, and the difference of each pair."""
        found = adjusted_means(self, self._covariance_for("means()"), column)
        pass_on(found.notices)
        return Means(as_frame(found.means, LevelMean, 1), as_frame(found.pairs, LevelPair, 2))

    @property
    def outliers(self) -> pd.DataFrame:
        """The rows of greatest Cook's distance."""
        require(self.worst_rows is not None, "No rows were kept. Fit with outliers=10, say.")
        frame = as_frame(self.worst_rows or [], Outlier, 2).reset_index()
        return frame if frame["id"].notna().any() else frame.drop(columns="id")

    @property
    def first(self) -> Fit:
        return self

    def brief(self) -> tuple[str, pd.DataFrame, str]:
        r2 = "" if self.r2 is None else f"R² {self.r2:.4g}, "
        figures = (
            f"{r2}RMSE {self.rmse:.6g}, {self.rows_used:,} rows used, {self.rows_dropped:,} dropped"
        )
        return f"Coefficients for {self.target}", self.table.dropna(axis=1, how="all"), figures

    def predictor(self, columns: list[str], options: PredictOptions) -> RowPredictor:
        if options.interval:
            check_intervals(self)
        return (Inverse if options.inverse else Predictor)(self, columns, options)

    def to_json(self, timed: bool = True) -> bytes:
        return file.dump(self, timed)
