"""Every option as frozen data, split by who needs it, and checked once for every interface."""

import codecs
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, Literal, get_args

from linfit.bars import Parts, split_at_bars
from linfit.errors import UsageError

type Method = Literal["auto", "normal", "gd"]
type Missing = Literal["auto", "drop", "mean", "error"]
type ErrorKind = Literal["classic", "hc0", "hc1", "hc2", "hc3", "hac"]
type Interval = Literal["confidence", "prediction"]

MAX_DEGREE = 30
RANGE = r"\$?([A-Za-z]{1,3})\$?([1-9][0-9]{0,11})?:\$?([A-Za-z]{1,3})\$?([1-9][0-9]{0,11})?"
CV_VALUES = "--cv takes a whole number of folds from 2, or a file that exists."
DEFAULT_FOLDS = 5
_MOST_OUTLIERS = 10_000
_DATE_FIELDS = frozenset("aAbBcdDefFGHIjmMpRSTuUVwWxXyYzZ")  # those of strptime
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def require(holds: object, message: str) -> None:
    if not holds:
        raise UsageError(message)


def require_unicode(name: str, value: object) -> None:
    """Refuses bytes that the shell passed in another encoding.

    They could match nothing, nor be saved.
    """
    texts = value if isinstance(value, list | tuple) else [value]
    require(
        not any(re.search("[\ud800-\udfff]", text) for text in texts if isinstance(text, str)),
        f"--{name.replace('_', '-')} is not valid UTF-8. Set the terminal's encoding to UTF-8.",
    )


def only_given(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Leaves out None and False, which mean "not given". `header=False` is a real choice."""
    return {
        name: value
        for name, value in keywords.items()
        if value is not None and (value is not False or name == "header")
    }


def from_keywords[Options](
    kind: type[Options], keywords: Mapping[str, Any], schema: Any
) -> Options:
    """Options from a caller's flat keywords, which must be among those of a TypedDict."""
    known = schema.__annotations__
    for name in keywords.keys() - known.keys():
        near = "".join(f" Did you mean {n}?" for n in get_close_matches(name, known, 1))
        raise UsageError(f"{name} is not an option here.{near}")

    def build(part: Any) -> Any:
        values = {}
        for own in fields(part):
            if is_dataclass(own.type):
                values[own.name] = build(own.type)
            elif (value := keywords.get(own.name)) is not None:
                require_unicode(own.name, value)
                is_flag = own.type in (bool, bool | None)
                require(not is_flag or value in (True, False), f"{own.name} takes True or False.")
                values[own.name] = value
        return part(**values)

    options: Options = build(kind)
    return options


def _normalise(options: object, **values: object) -> None:
    """Store values in their one form, while a frozen object is still being made."""
    vars(options).update(values)


def _within(value: Any, low: float, high: float = math.inf, kind: type = Real) -> bool:
    """Whether an optional number is absent, or finite and in the closed range."""
    if value is None:
        return True
    number: Any = value
    return isinstance(value, kind) and math.isfinite(number) and low <= float(number) <= high


def _several(value: Any) -> tuple[Any, ...]:
    return (value,) if isinstance(value, str | Real) else tuple(value)


def _texts(value: Any) -> tuple[str, ...]:
    return tuple(map(str, _several(value)))


def require_choice(name: str, value: object, kind: Any) -> None:
    *others, last = choices = get_args(kind.__value__)
    require(value in choices, f"--{name} takes {', '.join(others)} or {last}.")


def _require_text(**values: object) -> None:
    for name, value in values.items():
        require(isinstance(value, str | None), f"--{name} takes text, such as a column's name.")


def _require_level(level: float) -> None:
    require(
        _within(level, 0, 1) and 0 < level < 1,
        "--level takes a number between 0 and 1, such as 0.95.",
    )


def _require_date_format(text: str) -> None:
    fields = re.findall("%(.?)", text.replace("%%", ""))
    example = "An example is '%d/%m/%Y'."
    for letter in fields:
        require(letter in _DATE_FIELDS, f"--date-format has no field %{letter}. {example}")
        require(fields.count(letter) == 1, f"--date-format has %{letter} twice. {example}")
    require(fields, f"--date-format needs fields such as %d, %m and %Y. {example}")
    require(
        set(fields).isdisjoint("dembBjUWV") or not set(fields).isdisjoint("YyGcxDF"),
        f"--date-format {text} has no year, so it cannot tell one date from another. Add the "
        "year to the cells and %Y to the format, or use --categorical for the column.",
    )


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Overrides for what linfit would otherwise work out from the file."""

    sep: str | None = None
    skip_rows: int | None = None
    rows: int | None = None
    sheet: str | int | None = None
    range: str | None = None
    header: bool | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    na: Sequence[str] = ()
    mentions: Sequence[str] = ()  # -x, -y and the formula, whose names mark a workbook's table

    def __post_init__(self) -> None:
        if self.range is not None:
            require(
                isinstance(self.range, str) and re.fullmatch(RANGE, self.range),
                "--range takes two corners, as in B2:E40. Name a sheet with --sheet.",
            )
            require(self.skip_rows is None, "--range sets the first row. Leave out --skip-rows.")
        _require_text(sep=self.sep, encoding=self.encoding, **{"date-format": self.date_format})
        _normalise(self, na=tuple(text.strip() for text in _texts(self.na)))
        if self.sep is not None:
            _normalise(self, sep=_SEPARATOR_NAMES.get(self.sep, self.sep))
            require(
                len(self.sep) == 1 and self.sep.isascii() and self.sep not in '"\r\n\0',
                "--sep takes one ASCII character, or the word tab or space.",
            )
        if self.date_format is not None:
            _require_date_format(self.date_format)
        require(self.decimal in (None, ".", ","), "--decimal takes '.' or ','.")
        require(
            _within(self.skip_rows, 0, kind=Integral), "--skip-rows takes a whole number from 0."
        )
        require(_within(self.rows, 1, kind=Integral), "--rows takes a whole number from 1.")
        if self.encoding is not None:
            try:
                "".encode(self.encoding)
            except LookupError, ValueError:
                raise UsageError(
                    f"--encoding {self.encoding} is unknown. Try utf-8, cp1252 or utf-16."
                ) from None
            _normalise(self, encoding=codecs.lookup(self.encoding).name)


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """Which rows and columns make X and y."""

    target: str | None = None
    features: Sequence[str] = ()
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    degree: int | Literal["auto"] = 1
    formula: str | None = None
    no_intercept: bool = False
    weights: str | None = None
    missing: Missing = "auto"
    where: str | None = None
    baseline: Mapping[str, str] = frozendict()
    by: Sequence[str] = ()
    absorb: Sequence[str] = ()
    cluster: Sequence[str] = ()
    time: str | None = None
    panel: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in "features", "drop", "categorical", "absorb", "cluster", "by", "panel":
            _normalise(self, **{name: _texts(getattr(self, name))})
        _normalise(self, target=None if self.target is None else str(self.target))
        _normalise(self, time=None if self.time is None else str(self.time))
        require(self.time or not self.panel, "--panel belongs to --time. Add that.")
        given: Any = self.baseline
        if not isinstance(given, Mapping):
            require(all("=" in pair for pair in _texts(given)), "--baseline takes COL=LEVEL.")
            given = dict(pair.split("=", 1) for pair in _texts(given))
        _normalise(self, baseline={str(name): str(level) for name, level in given.items()})
        require_choice("missing", self.missing, Missing)
        _require_text(weights=self.weights, where=self.where, formula=self.formula)
        require(
            self.degree == "auto" or _within(self.degree, 1, MAX_DEGREE, Integral),
            f"--degree takes a whole number from 1 to {MAX_DEGREE}, or auto.",
        )
        require(
            self.formula is None or not (self.target or self.features or self.degree != 1),
            "--formula replaces -y, -x and --degree. Give one or the others.",
        )

    @property
    def parts(self) -> Parts:
        return split_at_bars(self.formula or "")

    @property
    def absorbs(self) -> bool:
        return bool(self.absorb or self.parts.absorbed)

    @property
    def has_instruments(self) -> bool:
        return self.parts.instrumenting is not None


@dataclass(frozen=True, kw_only=True)
class PenaltyOptions:
    ridge: float | Literal["auto"] = 0.0
    lasso: float | Literal["auto"] = 0.0
    standardize: bool = False

    def __post_init__(self) -> None:
        for name, value in ("ridge", self.ridge), ("lasso", self.lasso):
            message = f"--{name} takes a number from 0 to 1e200, or auto."
            require(value == "auto" or _within(value, 0, 1e200), message)
        require(
            (self.ridge, self.lasso) != ("auto", "auto"),
            "Only one of --ridge and --lasso can be auto. Give the other a number.",
        )
        _normalise(self, standardize=self.standardize or self.lasso != 0)

    @property
    def is_penalised(self) -> bool:
        return self.ridge != 0 or self.lasso != 0

    @property
    def reports_scaled(self) -> bool:
        """With no penalty to scale, --standardize asks for θ per standard deviation."""
        return self.standardize and not self.is_penalised


@dataclass(frozen=True, kw_only=True)
class SolverOptions:
    method: Method = "auto"
    alpha: float | None = None
    no_scale: bool = False
    init: Sequence[float] | Mapping[str, float] | None = None  # in order, or by name
    iterations: int | None = None
    tol: float | None = None
    batch_size: int | None = None
    pinv: bool = False

    def __post_init__(self) -> None:
        require(
            _within(self.batch_size, 1, kind=Integral), "--batch-size takes a whole number from 1."
        )
        require(
            self.alpha or not self.batch_size, "--batch-size needs a learning rate. Add --alpha."
        )
        require(
            not (self.pinv and (self.method == "gd" or self.steers_descent)),
            "--pinv solves the normal equation, so descent and its options cannot apply.",
        )
        if self.init is not None:
            given: Any = self.init  # perhaps a Series, whose labels may be names or only positions
            is_named = hasattr(given, "keys") and all(isinstance(k, str) for k in given.keys())  # noqa: SIM118
            _normalise(self, init=dict(given) if is_named else _several(given))
        starts = self.init.values() if isinstance(self.init, Mapping) else self.init or ()
        require(
            all(value is not None and _within(value, -1e100, 1e100) for value in starts),
            "--init takes one number for each term, as in --init=-1,2, each of size below 1e100.",
        )
        require_choice("method", self.method, Method)
        require(_within(self.alpha, 1e-300), "--alpha takes a number above 0, such as 0.1.")
        require(_within(self.tol, 0, 1), "--tol takes a number from 0 to 1, such as 1e-6.")
        require(
            _within(self.iterations, 0, kind=Integral), "--iterations takes a whole number from 0."
        )
        require(
            self.method != "normal" or not self.steers_descent,
            "--alpha, --no-scale, --init, --iterations and --tol steer gradient descent, "
            "so they cannot apply to --method normal.",
        )

    @property
    def is_textbook(self) -> bool:
        return self.alpha is not None or self.no_scale

    @property
    def steers_descent(self) -> bool:
        return self.is_textbook or (self.init, self.iterations, self.tol) != (None, None, None)


@dataclass(frozen=True, kw_only=True)
class InferenceOptions:
    se: ErrorKind = "classic"
    lags: int | None = None
    cv: int | None = None
    cv_file: bool = False  # whether another table stands in for the folds
    holdout: float | None = None
    learning_curve: bool = False
    level: float = 0.95
    anova: bool = False
    test: Sequence[str] = ()
    means: str | None = None
    outliers: int | None = None

    def __post_init__(self) -> None:
        _normalise(self, test=_texts(self.test))
        _require_text(means=self.means)
        _require_level(self.level)
        require(
            _within(self.outliers, 1, _MOST_OUTLIERS, Integral),
            f"--outliers takes a whole number from 1 to {_MOST_OUTLIERS:,}. For every row, use "
            "predict --residuals.",
        )
        require(_within(self.lags, 0, kind=Integral), "--lags takes a whole number from 0.")
        require(self.lags is None or self.se == "hac", "--lags belongs to --se hac. Add that.")
        _normalise(self, lags=self.lags and int(self.lags))
        require_choice("se", self.se, ErrorKind)
        require(_within(self.cv, 2, kind=Integral), CV_VALUES)
        require(
            self.holdout is None or (_within(self.holdout, 0, 1) and 0 < self.holdout < 1),
            "--holdout takes a share of the rows between 0 and 1, such as 0.2.",
        )
        _normalise(self, cv=self.cv and int(self.cv))  # perhaps numpy's, and bound for JSON


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """What `fit` and `compare` take. Each field mirrors the option of the same name."""

    reading: ReadOptions = ReadOptions()
    model: ModelOptions = ModelOptions()
    penalty: PenaltyOptions = PenaltyOptions()
    solver: SolverOptions = SolverOptions()
    inference: InferenceOptions = InferenceOptions()
    plot: bool = False  # find the worst rows, to draw them too
    keep_sums: bool = False  # make the sums so that they can be saved
    strict: bool = False

    def __post_init__(self) -> None:
        mentions = filter(None, [self.model.target, *self.model.features, self.model.formula])
        _normalise(self, reading=replace(self.reading, mentions=tuple(mentions)))
        require(
            not (self.needs_errors and self.penalty.is_penalised),
            "A fit with --ridge or --lasso has no standard errors, so --se, --cluster, --anova, "
            "--test, --means and --outliers cannot apply to it.",
        )
        require(
            not self.model.cluster or self.inference.se in ("classic", "hc1"),
            "--cluster has its own small-sample factor. Leave out --se.",
        )

        require(
            not self.model.absorbs
            or not (self.solver.method == "gd" or self.solver.steers_descent),
            "--absorb eliminates levels from the normal equation, so descent cannot apply. For "
            "descent, name the columns in --categorical.",
        )

        require(
            not self.penalty.lasso or self.solver == SolverOptions(),
            "--lasso has a solver of its own, so --method and descent's options cannot apply.",
        )
        require(
            not (self.penalty.lasso and self.model.absorbs),
            "--lasso cannot run beside --absorb. Name those columns in --categorical.",
        )
        require(
            self.inference.se != "hac" or self.model.time or not self.model.absorbs,
            "--se hac cannot take the file's order for time beside absorbed categories. Add --time "
            "COL, and --panel COL for each series.",
        )
        require(
            not (self.solver.pinv and (self.penalty.is_penalised or self.model.absorbs)),
            "--pinv settles a singular XᵀX, so it cannot go with --ridge, --lasso or --absorb.",
        )
        require(
            not (self.keep_sums and self.inference.holdout),
            "Sums that were saved under --holdout would lack those rows for good. Leave out one.",
        )
        require(
            not (self.model.by and self.inference.cv_file),
            "--cv FILE validates one fit, and not each group. Use predict --score, or --holdout.",
        )
        if self.model.has_instruments:
            self._check_for_instruments()

    def _check_for_instruments(self) -> None:
        solver, inference = self.solver, self.inference
        is_biased, is_direct = "which would bias θ", "since they are solved by the normal equation"
        is_causal = "since they do not aim at the least error in prediction"
        needs_leverage = "since a row has no agreed leverage there"
        for is_given, name, reason in (
            (self.penalty.ridge, "--ridge", is_biased),
            (self.penalty.lasso, "--lasso", is_biased),
            (solver.alpha, "--alpha", is_direct),
            (
                solver.method == "gd" or solver.steers_descent,
                "--method gd or its options",
                is_direct,
            ),
            (solver.pinv, "--pinv", is_direct),
            (inference.cv or inference.cv_file, "--cv", is_causal),
            (inference.holdout, "--holdout", is_causal),
            (inference.learning_curve, "--learning-curve", is_causal),
            (inference.outliers, "--outliers", needs_leverage),
            (inference.se in ("hc2", "hc3"), f"--se {inference.se}", f"{needs_leverage}. Use hc1"),
        ):
            require(not is_given, f"Instruments cannot take {name}, {reason}.")

    @property
    def is_robust(self) -> bool:
        return self.inference.se != "classic" or bool(self.model.cluster)

    @property
    def needs_errors(self) -> bool:
        own = self.inference
        return bool(self.is_robust or own.anova or own.test or own.means or own.outliers)

    @property
    def is_tuned(self) -> bool:
        """Whether cross-validation chooses a setting."""
        return "auto" in (self.penalty.ridge, self.penalty.lasso, self.model.degree)

    @property
    def folds(self) -> int:
        is_needed = (self.is_tuned or self.inference.learning_curve) and not self.inference.cv_file
        return self.inference.cv or (DEFAULT_FOLDS if is_needed else 1)

    @property
    def stored_folds(self) -> int:
        """Sums that are kept always have folds, since a later fit may need them."""
        return self.inference.cv or DEFAULT_FOLDS if self.keep_sums else self.folds

    @property
    def deals_by_value(self) -> bool:
        """Whether the folds may shape a result that the order of the rows must not change."""
        return self.is_tuned or self.keep_sums or self.inference.learning_curve

    @property
    def rereads(self) -> bool:
        """Whether the rows will surely be read twice, so that a pipe must be kept whole."""
        own = self.inference
        is_asked = own.cv or own.holdout or own.outliers or self.solver.batch_size
        is_needed = self.is_robust or self.deals_by_value or self.model.missing == "mean"
        return bool(is_asked or is_needed or self.model.time)


@dataclass(frozen=True, kw_only=True)
class PredictOptions:
    reading: ReadOptions = ReadOptions()
    where: str | None = None
    inverse: bool = False
    residuals: bool = False
    interval: Interval | None = None
    level: float = 0.95
    replicates: int | None = None  # readings, whose mean the prediction limits are for
    notes: bool = False
    keep: Sequence[str] | None = None
    name: str | None = None
    strict: bool = False

    def __post_init__(self) -> None:
        if self.keep is not None:
            _normalise(self, keep=tuple(filter(None, _texts(self.keep))))
        if self.interval is not None:
            require_choice("interval", self.interval, Interval)
        require(
            _within(self.replicates, 1, 1e15, Integral), "--replicates takes a whole number from 1."
        )
        require(
            self.replicates is None or self.interval == "prediction",
            "--replicates belongs to --interval prediction. Add that.",
        )
        _require_text(name=self.name, where=self.where)
        require(not (self.inverse and self.residuals), "Give --inverse or --residuals, not both.")
        _require_level(self.level)
