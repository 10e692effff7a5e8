"""The options that commands share, declared once. Their names are those of the Python API.

Typer hands every value over as text, and `Option.parsed` converts it. So each complaint about a
value is in linfit's own words, and a second value for an option that takes one is refused.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import typer

from linfit.options import ErrorKind, Interval, Method, Missing, require, require_choice

type Format = Literal["table", "json", "csv", "markdown", "html", "latex"]


@dataclass(frozen=True)
class Option:
    flags: str  # then the name of its value, if it takes one, as in `--target -y COL`
    help: str
    convert: Callable[[str], Any] = str
    repeats: bool = False
    choices: Any = None  # a Literal type
    panel: str = ""

    @property
    def takes_value(self) -> bool:
        return not self.flags.split()[-1].startswith("-")

    def parameter(self, name: str) -> inspect.Parameter:
        """The option as Typer expects to find it in a command's signature."""
        flags = self.flags.split()
        metavar = flags.pop() if self.takes_value else None
        words = get_args(self.choices.__value__) if self.choices else ()
        option = typer.Option(
            *flags,
            help=self.help,
            metavar=metavar,
            rich_help_panel=self.panel,
            autocompletion=(lambda: list(words)) if words else None,
        )
        kind: Any = list[str] | None if self.takes_value else bool | None
        return inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option]
        )

    def parsed(self, given: Any) -> Any:
        if not self.takes_value:
            return given
        flag = self.flags.split()[0]
        require(
            self.repeats or len(given) == 1,
            f"{flag} takes one value, and was given {' and '.join(given)}. Keep one.",
        )
        if self.choices:
            require_choice(flag.removeprefix("--"), given[0], self.choices)
        values = []
        for text in given:
            with suppress(ValueError):  # it then stays text, which the option's own check refuses
                text = self.convert(text)
            values.append(text)
        return values if self.repeats else values[0]


type Group = Mapping[str, Option]


def _group(panel: str, /, **options: Option) -> dict[str, Option]:
    return {name: replace(option, panel=panel) for name, option in options.items()}


def takes(
    *groups: Group, first: Sequence[str] = ()
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Show Typer these options in place of a command's `**options`, which gets those given.

    The help opens with those named as `first`.
    """
    every = {name: option for group in groups for name, option in group.items()}
    options = {name: replace(every.pop(name), panel="Most used") for name in first} | every

    def declare(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def parsing(**given: Any) -> None:
            values = {
                name: options[name].parsed(value) if name in options else value
                for name, value in given.items()
                if value is not None
            }
            if conditions := values.get("where"):
                values["where"] = _all_of(conditions)
            if values.pop("no_header", False):
                require("header" not in values, "Give --header or --no-header, not both.")
                values["header"] = False
            command(**values)

        own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        parameters = [*own, *(option.parameter(name) for name, option in options.items())]
        vars(parsing)["__signature__"] = inspect.Signature(parameters)
        parsing.__annotations__ = {p.name: p.annotation for p in parameters}
        return parsing

    return declare


def _all_of(conditions: Sequence[str]) -> str:
    return " and ".join(f"({text})" for text in conditions) if conditions[1:] else conditions[0]


def _numbers(text: str) -> list[float]:
    return [float(value) for value in text.split(",")]


Files = Annotated[list[str] | None, typer.Argument(metavar="FILE", hidden=True)]

MODEL = _group(
    "Choosing the model",
    target=Option("--target -y COL", "The column to predict. Default: the last."),
    features=Option(
        "--features -x A,B", "The columns to predict from. Default: the rest.", repeats=True
    ),
    drop=Option("--drop A,B", "Columns to leave out.", repeats=True),
    categorical=Option("--categorical A,B", "Columns to treat as categories.", repeats=True),
    formula=Option("--formula TEXT", "R notation, as in 'log(price) ~ size + city * age'."),
    baseline=Option(
        "--baseline COL=LEVEL", "A category's reference level. Repeatable.", repeats=True
    ),
    no_intercept=Option("--no-intercept", "Fit through the origin."),
    weights=Option("--weights COL", "A column of weights, or arithmetic such as 1/sd^2."),
    time=Option("--time COL", "The column that orders the rows, for lag() and diff()."),
    panel=Option("--panel A,B", "With --time: the columns that name each series.", repeats=True),
    standardize=Option("--standardize", "Penalise at unit variance, or show θ per SD."),
    missing=Option(
        "--missing HOW", "For missing values: auto (default), drop, mean or error.", choices=Missing
    ),
)
_SETTINGS = {
    "degree": Option("--degree N", "Fit powers 1 to N of each numeric feature, or auto.", int),
    "ridge": Option("--ridge NUMBER", "The ridge penalty, or auto to cross-validate it.", float),
    "lasso": Option("--lasso NUMBER", "The lasso penalty, which drops features; or auto.", float),
}
_CV = Option("--cv K", "Cross-validate with K folds, or validate on a file.", int)
SETTINGS = _group(
    "Comparing settings (each is repeatable)",
    **{name: replace(option, repeats=True) for name, option in _SETTINGS.items()},
) | _group("Choosing the model", cv=_CV)
FIT_MODEL = _group(
    "Choosing the model",
    **_SETTINGS,
    by=Option("--by A,B", "Fit each group of rows on its own.", repeats=True),
    absorb=Option(
        "--absorb A,B", "Fixed effects: categories to fit, but not to list.", repeats=True
    ),
)
_DESCENT = {
    "no_scale": Option("--no-scale", "Textbook descent on the features as they are."),
    "init": Option("--init T0,T1", "Where descent starts. Default: zeros.", _numbers),
    "iterations": Option("--iterations N", "Stop after N steps. Default: 100,000.", int),
    "tol": Option("--tol T", "How near the minimum counts as converged. Default: 1e-8.", float),
    "scheduler": Option("--scheduler ADDRESS", "Run on a Dask cluster; local starts one."),
}
SOLVING = _group(
    "Solving",
    method=Option(
        "--method NAME", "auto (default), normal (equation) or gd (descent).", choices=Method
    ),
    alpha=Option("--alpha RATE", "Use textbook descent at this learning rate.", float),
    batch_size=Option("--batch-size B", "With --alpha: mini-batches of B rows.", int),
    pinv=Option("--pinv", "If XᵀX is singular, the pseudo-inverse's θ."),
    **_DESCENT,
)
COMPARING = _group(
    "Solving",
    alpha=Option(
        "--alpha RATE", "Add textbook descent at this rate. Repeatable.", float, repeats=True
    ),
    batch_size=Option(
        "--batch-size B", "With --alpha: mini-batches. Repeatable.", int, repeats=True
    ),
    sweep=Option("--sweep", "Time both methods on generated data of growing width."),
    **_DESCENT,
)
JUDGING = _group(
    "Judging the fit",
    se=Option(
        "--se KIND", "Standard errors: classic (default), hc0 to hc3, or hac.", choices=ErrorKind
    ),
    lags=Option("--lags L", "For --se hac: how many rows apart errors may correlate.", int),
    cluster=Option(
        "--cluster A,B", "Cluster the standard errors by one column or two.", repeats=True
    ),
    level=Option("--level P", "The coverage of θ's limits. Default: 0.95.", float),
    cv=_CV,
    holdout=Option("--holdout SHARE", "Fit without this share of the rows, and score it.", float),
    learning_curve=Option("--learning-curve", "The errors of fits to ever more of the rows."),
    anova=Option("--anova", "Test each term as a whole."),
    test=Option("--test TEXT", "Test a restriction, such as 'a = 2*b'. Repeatable.", repeats=True),
    means=Option("--means COL", "Each level's adjusted mean, and every pair's difference."),
    outliers=Option("--outliers N", "List the N rows that sway the fit most.", int),
)
PREDICTING = _group(
    "Predicting",
    at=Option(
        "--at NAME=VALUE", "A value to predict at. Repeat a name for more rows.", repeats=True
    ),
    interval=Option("--interval KIND", "Add confidence or prediction limits.", choices=Interval),
    level=Option("--level P", "The limits' coverage. Default: 0.95.", float),
    replicates=Option("--replicates N", "Prediction limits for the mean of N readings.", int),
    residuals=Option("--residuals", "Add the target less the prediction."),
    inverse=Option("--inverse", "Predict the one feature from the target."),
    notes=Option("--notes", "Add a column with each row's causes for doubt."),
    keep=Option("--keep A,B", "Pass only these columns through; '' for none.", repeats=True),
    name=Option("--name NAME", "The name of the prediction's column."),
    score=Option("--score", "Instead of rows, errors against the file's target."),
)
READING = _group(
    "Reading (worked out unless given)",
    where=Option(
        "--where TEXT", """Only the rows where, say, 'age < 30 and city == "Oslo"'.""", repeats=True
    ),
    sheet=Option("--sheet NAME", "A workbook's sheet, by name or position."),
    range=Option("--range CELLS", "The table's cells with its header, as in B2:E40."),
    sep=Option("--sep CHAR", "The separator: a character, tab or space."),
    skip_rows=Option("--skip-rows N", "Lines above the table.", int),
    rows=Option("--rows N", "Read only the first N data rows of each file.", int),
    header=Option("--header", "The first row holds names."),
    no_header=Option("--no-header", "The first row is data."),
    encoding=Option("--encoding NAME", "Such as utf-8, cp1252 or shift_jis."),
    decimal=Option("--decimal MARK", "The decimal mark: '.' or ','."),
    date_format=Option("--date-format FORMAT", "Such as '%d/%m/%Y'."),
    na=Option("--na TEXT", "Another way of writing a missing value. Repeatable.", repeats=True),
)
OUTPUT = _group(
    "Output",
    format=Option("--format NAME", "table, json, csv, markdown, html or latex.", choices=Format),
    strict=Option("--strict", "Fail with status 3 on any warning."),
)
PLOTS = _group(
    "Output",
    plot=Option("--plot", "Draw charts in the terminal."),
    save_plot=Option(
        "--save-plot FILE", "Save the charts as PNG, SVG or PDF, even if the fit fails.", Path
    ),
)
_REPORTS = ".html, .md, .tex, .csv, .png, .svg or .pdf. Repeatable."
SAVE_MODEL = _group(
    "Output",
    output=Option(
        "--output -o FILE",
        f"Save as .json (the model), .sums, {_REPORTS}",
        Path,
        True,
    ),
)
SAVE_REPORT = _group(
    "Output", output=Option("--output -o FILE", f"Save as .json, {_REPORTS}", Path, True)
)
SAVE_ROWS = _group(
    "Output",
    output=Option(
        "--output -o FILE",
        "Write here, in the format that its extension names, such as .parquet.",
        Path,
    ),
)
