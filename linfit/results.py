"""What a fit produces, as plain data."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from linfit.arrays import Floats, Ints
from linfit.data.columns import POSIX_FIRST_YEAR, Column, Kind
from linfit.data.dates import ISO, is_clock
from linfit.data.levels import SPELLING
from linfit.data.rows import Rows
from linfit.design.lags import Timing
from linfit.design.layout import CodedMatrix, ColumnLayout
from linfit.design.matrix import Encoder
from linfit.design.spec import ModelSpec
from linfit.inference.distributions import Statistic, coefficient_table, f_p_value
from linfit.inference.wald import ThetaCovariance
from linfit.notices import Notice


def defined(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


@dataclass(frozen=True)
class Validation:
    folds: int
    rmse: float | None
    r2: float | None
    unscored: int  # rows that the other folds do not determine
    kind: Literal["folds", "forward", "file"] = "folds"


@dataclass(frozen=True)
class Holdout:
    rows: int
    rmse: float | None
    r2: float | None  # about these rows' own mean
    unscored: int  # those among them that the model cannot predict


@dataclass(frozen=True)
class LearningPoint:
    rows: int  # that were fitted
    train_rmse: float
    cv_rmse: float


@dataclass(frozen=True)
class Scale:
    mean: float
    std_dev: float


@dataclass(frozen=True)
class TermTest:
    df: int
    f: float | None
    p_value: float | None
    partial_r2: float | None  # the share of the error without the term that the term removes
    sum_sq: float | None = None  # the error that it removes


@dataclass(frozen=True)
class Hypothesis:
    """A test of linear restrictions. The last four fields are for a single one."""

    restriction: str
    df: int
    f: float | None = None
    p_value: float | None = None
    estimate: float | None = None  # the left side less the right
    std_err: float | None = None
    lower: float | None = None
    upper: float | None = None


@dataclass(frozen=True)
class LevelMean:
    level: str
    mean: float | None
    std_err: float | None
    lower: float | None
    upper: float | None


@dataclass(frozen=True)
class LevelPair:
    level: str
    against: str
    difference: float | None
    std_err: float | None
    p_value: float | None  # with Tukey's adjustment


@dataclass(frozen=True)
class Outlier:
    file: str
    line: int | str  # or a frame's label for the row
    residual: float | None
    leverage: float | None
    studentized: float | None
    cooks_distance: float | None  # None if the row alone sets a numeric term
    id: str | None = field(default=None, kw_only=True)  # its cell in any identifier column


@dataclass(frozen=True)
class Sample:
    """Rows to draw."""

    rows: Rows
    residuals: Floats
    weights: Floats

    def __len__(self) -> int:
        return len(self.residuals)


@dataclass(frozen=True)
class Provenance:
    """What a result was made from. It is never saved, since it may name private places."""

    inputs: list[str]  # their names
    command: str  # that repeats it


@dataclass(frozen=True)
class ValidationCurve:
    """The RMSE in the training folds and in the held-out ones, at each value of a setting."""

    setting: str
    values: Floats
    training: Floats
    validation: Floats
    chosen: float


@dataclass(frozen=True)
class Journey:
    """One run of descent."""

    label: str
    steps: list[int]
    costs: list[float]
    path: Floats | None  # φ at those steps, if it has two coefficients
    diverged: bool


@dataclass(frozen=True)
class Landscape:
    """J over two coefficients, in the coordinates that descent moves in."""

    names: list[str]
    is_scaled: bool
    matrix: Floats  # with `offset`, the map from φ to those coordinates
    offset: Floats
    minimum: Floats
    axes: Floats  # a contour is a circle times this, about the minimum
    cost: float  # J there
    rows: int  # J rises by r²/2m on the circle of radius r

    def shown(self, path: Floats) -> Floats:
        return np.asarray(self.matrix @ path + self.offset[:, None])


@dataclass(frozen=True, kw_only=True)
class Facts:
    """The fields that stand in the model file just as they are. None is undefined."""

    cost: float
    rmse: float
    r2: float | None  # about the mean, or about 0 if there is no intercept
    adj_r2: float | None = None
    sigma: float | None = None
    f: float | None = None
    aic: float | None = None
    bic: float | None = None
    target: str
    method: Literal["normal", "gd", "lasso"]
    method_reason: str | None = None  # if --method auto chose it
    rows_used: int
    rows_dropped: int
    rank: int | None
    redundant: list[str] = field(default_factory=list)
    where: str | None = None  # the condition that the rows met
    ridge: float
    lasso: float = 0.0
    se: str = "classic"  # or hc0 to hc3, hac, or cluster
    clusters: dict[str, int] | None = None  # how many each column has
    lags: int | None = None
    absorbed: dict[str, int] | None = None  # how many levels each column has
    within_r2: float | None = None
    instruments: list[str] | None = None
    first_stage_f: dict[str, float | None] | None = None  # for each instrumented term
    overidentification: Statistic | None = None  # Sargan's χ²
    endogeneity: Statistic | None = None  # Wu and Hausman's F
    df: int | None  # degrees of freedom for t
    level: float = 0.95  # of the limits
    rule: str | None = None  # of descent
    iterations: int | None = None
    converged: bool = True
    cost_history: list[float] | None = None
    cost_steps: list[int] | None = None
    cv: Validation | None = None
    holdout: Holdout | None = None
    learning_curve: list[LearningPoint] | None = None
    scaling: dict[str, Scale] | None = None  # of each term, if the fit scaled them
    durbin_watson: float | None = None
    tests: list[Hypothesis] | None = None
    means_of: str | None = None  # the column whose adjusted means were asked for
    pairs: list[LevelPair] | None = None
    fingerprint: str | None = None  # of the target and the weights in the rows used
    notices: list[Notice] = field(default_factory=list)
    seconds: dict[str, float] | None = None


@dataclass(frozen=True)
class Input:
    """A column that the model reads: how training wrote it, and the range that it covered."""

    name: str
    kind: Kind
    decimal: str | None = None
    date_format: str | None = None
    low: float | None = None
    high: float | None = None
    signs: str | None = None  # of currency and percent. None is unknown
    first_year: int = POSIX_FIRST_YEAR
    zone: str | None = None  # in which a new time is, if it names none
    mean: float | None = None  # unweighted
    checksum: str | None = None  # of its values, each paired with its row's target
    is_boolean: bool = False  # whether true and false stand for 1 and 0

    @property
    def has_days(self) -> bool:
        """Whether it holds dates, and not only times of day."""
        return self.kind == "date" and not is_clock(self.date_format)

    def as_column(self, title: str) -> Column:
        return Column(
            self.name,
            self.kind,
            self.decimal,
            self.date_format or (ISO if self.kind == "date" else None),
            title,
            is_boolean=self.is_boolean,
            zone=self.zone,
            zone_is_fixed=self.zone is not None,
            first_year=self.first_year,
            signs=self.signs,
            signs_are_fixed=self.signs is not None,
        )


def inputs_of(spec: ModelSpec, low: Floats, high: Floats, means: Floats) -> list[Input]:
    """Describes the model's columns. The arrays have an entry for each numeric one."""
    figures = dict(zip(spec.number_columns, zip(low.tolist(), high.tolist(), means.tolist())))
    lagged = spec.timing if spec.timing and spec.timing.lags else Timing("")
    read = [*figures, *lagged.sources]
    inputs = []
    for name in dict.fromkeys([*read, *(spec.column(name).name for name in read)]):
        own, (least, most, mean) = spec.column(name), figures.get(name, (None, None, None))
        kind: Kind = "date" if own.kind == "date" else "number"
        written = own.decimal, own.date_format, least, most, own.signs or "", own.first_year
        inputs.append(Input(name, kind, *written, own.zone, mean, is_boolean=own.is_boolean))
    labels = dict.fromkeys([*spec.design.label_features, *lagged.series])
    return [*inputs, *(Input(name, "text") for name in labels if name not in read)]


@dataclass(frozen=True)
class Recipe:
    """What prediction needs. It works on the shifted terms, in which no digits cancel."""

    layout: ColumnLayout
    phi: Floats
    inputs: list[Input]
    na: list[str]  # markers for missing values
    positions: list[str] | None  # every column of a training file that had no header
    covariance_root: Floats | None
    probes: Floats | None  # see `relation_probes`
    spelling: int = SPELLING  # the version of the rules by which its levels are spelt
    timing: Timing | None = None  # if it has lags

    def curve(self, rows: Rows) -> tuple[CodedMatrix, Floats]:
        """X and the fitted values, for rows that were made up and so need no screening."""
        design = self.layout.design
        coded = self.layout.coded(Encoder(design, list(rows.index), with_target=False).encode(rows))
        with np.errstate(all="ignore"):
            return coded, coded.fitted(self.phi) + design.target.centre


@dataclass(frozen=True, kw_only=True)
class Fit(Facts):
    recipe: Recipe = field(repr=False)
    coefficients: Floats = field(repr=False)  # θ
    std_errors: Floats | None = field(repr=False)  # its standard errors; NaN for a redundant term
    scaled_coefficients: Floats | None = field(default=None, repr=False)  # θ per standard deviation
    # Only where it is not the recipe's own: with robust errors, redundant terms or very many.
    stored_covariance: ThetaCovariance | None = field(default=None, repr=False)
    term_tests: dict[str, TermTest] | None = field(default=None, repr=False)
    level_means: list[LevelMean] | None = field(default=None, repr=False)
    worst_rows: list[Outlier] | None = field(default=None, repr=False)

    @property
    def is_penalised(self) -> bool:
        return bool(self.ridge or self.lasso)

    @property
    def f_p_value(self) -> float | None:
        if self.f is None or not self.df or not self.rank:
            return None
        return f_p_value(self.f, self.rank - self.recipe.layout.design.has_intercept, self.df)

    def columns(self, among: Ints | slice = slice(None)) -> dict[str, Floats]:
        """θ, its standard error, t, p and limits. NaN is undefined."""
        errors = None if self.std_errors is None else self.std_errors[among]
        return coefficient_table(self.coefficients[among], errors, self.df, self.level)
