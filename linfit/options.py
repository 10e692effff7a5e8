"""Every option as plain data, checked once for the command line and Python alike."""

import codecs
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal, get_args

from linfit.errors import UsageError

Method = Literal["auto", "normal", "gd"]
Missing = Literal["auto", "drop", "mean", "error"]
ErrorKind = Literal["classic", "hc0", "hc1", "hc2", "hc3"]
Interval = Literal["confidence", "prediction"]

MAX_DEGREE = 30
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def require(holds: object, message: str) -> None:
    if not holds:
        raise UsageError(message)


def _within(value: Any, low: float, high: float = math.inf, kind: type = Real) -> bool:
    """Whether an optional number is absent, or finite and in the closed range."""
    if value is None:
        return True
    number: Any = value
    return isinstance(value, kind) and math.isfinite(number) and low <= float(number) <= high


def check_alpha(alpha: float | None) -> None:
    require(_within(alpha, 1e-300), "--alpha takes a number above 0, such as 0.1.")


def _as_list(value: Any) -> list[Any]:
    return [value] if isinstance(value, str | Real) else [] if value is None else list(value)


@dataclass(kw_only=True)
class ReadOptions:
    """Overrides for what linfit would otherwise work out from the file."""

    sep: str | None = None
    skip_rows: int | None = None
    header: bool | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    na: Sequence[str] = ()

    def __post_init__(self) -> None:
        self.na = [str(text).strip() for text in _as_list(self.na)]
        if self.sep is not None:
            self.sep = _SEPARATOR_NAMES.get(self.sep, self.sep)
            require(
                len(self.sep) == 1 and self.sep.isascii() and self.sep not in '"\r\n\0',
                "--sep takes one ASCII character, or the word tab or space.",
            )
        require(self.decimal in (None, ".", ","), "--decimal takes '.' or ','.")
        require(
            _within(self.skip_rows, 0, kind=Integral), "--skip-rows takes a whole number from 0."
        )
        if self.encoding is not None:
            try:
                "".encode(self.encoding)
            except (LookupError, ValueError):
                raise UsageError(
                    f"--encoding {self.encoding} is unknown. Try utf-8, cp1252 or utf-16."
                ) from None
            self.encoding = codecs.lookup(self.encoding).name


@dataclass(kw_only=True)
class Options(ReadOptions):
    """What `fit` and `compare` take. Each field mirrors the option of the same name."""

    target: str | None = None
    features: Sequence[str] = ()
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    degree: int = 1
    formula: str | None = None
    no_intercept: bool = False
    weights: str | None = None
    ridge: float | Literal["auto"] = 0.0
    standardize: bool = False
    missing: Missing = "auto"
    method: Method = "auto"
    alpha: float | None = None
    no_scale: bool = False
    init: Sequence[float] | Mapping[str, float] | None = None  # in order, or by term
    iterations: int | None = None
    tol: float | None = None
    se: ErrorKind = "classic"
    cluster: str | None = None
    cv: int | None = None
    plot: bool = False  # keep a sample of rows to draw
    strict: bool = False
    scheduler: Any = None  # an address, "local", or a Dask client

    def __post_init__(self) -> None:
        super().__post_init__()
        self.features, self.drop, self.categorical = (
            [str(name) for name in _as_list(names)]
            for names in (self.features, self.drop, self.categorical)
        )
        self.target = None if self.target is None else str(self.target)
        self.ridge = self.ridge or 0.0
        if self.init is not None:
            given: Any = self.init  # perhaps a Series, whose labels may be names or only positions
            is_named = hasattr(given, "keys") and all(isinstance(k, str) for k in given.keys())  # noqa: SIM118
            self.init = dict(given) if is_named else _as_list(given)
        self._check_values()
        self._check_combinations()
        self.cv = self.cv and int(self.cv)  # perhaps a numpy integer, and bound for JSON
        if self.alpha is not None or self.no_scale:
            self.method = "gd"

    @property
    def robust(self) -> bool:
        return self.se != "classic" or self.cluster is not None

    @property
    def folds(self) -> int:
        """How many summaries each block makes."""
        return self.cv or (5 if self.ridge == "auto" else 1)

    def _check_values(self) -> None:
        for name, kind in ("method", Method), ("missing", Missing), ("se", ErrorKind):
            choices = get_args(kind)
            require(getattr(self, name) in choices, f"--{name} takes {', '.join(choices)}.")
        require(
            _within(self.degree, 1, MAX_DEGREE, Integral),
            f"--degree takes a whole number from 1 to {MAX_DEGREE}.",
        )
        require(
            self.ridge == "auto" or _within(self.ridge, 0, 1e200),
            "--ridge takes a number from 0 to 1e200, or auto.",
        )
        check_alpha(self.alpha)
        require(_within(self.tol, 0, 1), "--tol takes a number from 0 to 1, such as 1e-6.")
        require(
            _within(self.iterations, 0, kind=Integral), "--iterations takes a whole number from 0."
        )
        require(_within(self.cv, 2, kind=Integral), "--cv takes a whole number of folds from 2.")
        for name in "weights", "cluster", "formula":
            require(
                isinstance(getattr(self, name), str | None),
                f"--{name} takes text, such as a column's name.",
            )
        starts = self.init.values() if isinstance(self.init, Mapping) else self.init or ()
        require(
            all(value is not None and _within(value, -1e100, 1e100) for value in starts),
            "--init takes one number for each term, of size below 1e100.",
        )

    def _check_combinations(self) -> None:
        require(
            self.formula is None or not (self.target or self.features or self.degree > 1),
            "--formula replaces -y, -x and --degree. Give one or the others.",
        )
        tuning = (self.alpha, self.init, self.iterations, self.tol, self.no_scale or None)
        require(
            self.method != "normal" or all(setting is None for setting in tuning),
            "--alpha, --no-scale, --init, --iterations and --tol steer gradient descent, "
            "so they cannot apply to --method normal.",
        )
        require(
            not (self.robust and self.ridge),
            "A ridge fit has no standard errors, so --se and --cluster cannot apply to it.",
        )
        require(
            self.cluster is None or self.se in ("classic", "hc1"),
            "--cluster has its own small-sample factor. Leave out --se.",
        )


@dataclass(kw_only=True)
class PredictOptions(ReadOptions):
    """What `predict` takes."""

    interval: Interval | None = None
    level: float = 0.95
    notes: bool = False
    keep: Sequence[str] | None = None
    name: str | None = None
    strict: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.keep is not None:
            self.keep = [str(name) for name in _as_list(self.keep) if name != ""]
        require(
            self.interval in (None, *get_args(Interval)),
            "--interval takes confidence or prediction.",
        )
        require(0 < self.level < 1, "--level takes a number between 0 and 1, such as 0.95.")
