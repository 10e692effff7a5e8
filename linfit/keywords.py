"""The keywords of the Python functions, typed so that editors complete them and mypy checks them.

Each is the command line's option of the same name, and None stands for its default.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from linfit.options import ErrorKind, Interval, Method, Missing

type Name = str | int  # of a column, or its position from 1
type Names = Name | Sequence[Name]
type Degree = int | Literal["auto"]
type Penalty = float | Literal["auto"]


class _Reading(TypedDict, total=False):
    sep: str | None
    skip_rows: int | None
    rows: int | None
    sheet: str | int | None
    range: str | None
    where: str | None
    header: bool | None
    encoding: str | None
    decimal: Literal[".", ","] | None
    date_format: str | None
    na: str | float | Sequence[str | float] | None
    strict: bool


class _Solving(_Reading, total=False):
    target: Name | None
    features: Names | None
    drop: Names | None
    categorical: Names | None
    formula: str | None
    no_intercept: bool
    weights: str | None
    baseline: Mapping[str, object] | Sequence[str] | None
    missing: Missing
    time: Name | None
    panel: Names | None
    standardize: bool
    no_scale: bool
    init: Sequence[float] | Mapping[str, float] | None
    iterations: int | None
    tol: float | None
    scheduler: Any  # an address, "local", or a Dask client
    plot: bool


class _OneSetting(_Solving, total=False):
    degree: Degree | None
    ridge: Penalty | None


class FitKeywords(_OneSetting, total=False):
    lasso: Penalty | None
    batch_size: int | None
    pinv: bool
    method: Method
    alpha: float | None
    se: ErrorKind
    level: float
    lags: int | None
    absorb: Names | None
    cluster: Names | None
    cv: Any  # a number of folds, or other data to validate on
    holdout: float | None
    learning_curve: bool
    anova: bool
    test: str | Sequence[str] | None
    means: str | None
    outliers: int | None
    keep_sums: bool


class GroupKeywords(FitKeywords, total=False):
    by: Names | None


class CompareKeywords(_OneSetting, total=False):
    batch_size: int | Sequence[int] | None


class SettingsKeywords(_Solving, total=False):
    degree: Degree | Sequence[Degree] | None
    ridge: Penalty | Sequence[Penalty] | None
    lasso: Penalty | Sequence[Penalty] | None
    cv: Any


class ScoreKeywords(_Reading, total=False):
    pass


class PredictKeywords(_Reading, total=False):
    interval: Interval | None
    level: float
    replicates: int | None
    inverse: bool
    residuals: bool
    notes: bool
    keep: Names | None
    name: str | None
