"""The options that commands share, declared once. Their names are those of the Python API."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from linfit.errors import UsageError
from linfit.options import ErrorKind, Interval, Method, Missing, require

Format = Literal["table", "json", "csv", "markdown", "html", "latex"]
Group = dict[str, inspect.Parameter]


def _option(kind: Any, flags: str, text: str, default: Any = None, **more: Any) -> tuple[Any, ...]:
    """`flags` may end in the name of the option's value, as in `--target -y COL`."""
    *names, last = flags.split()
    names, metavar = (names, last) if not last.startswith("-") else ([*names, last], " ")
    return kind, names, default, {"help": text, "metavar": metavar, **more}


def _group(panel: str, **options: tuple[Any, ...]) -> Group:
    return {
        name: inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=default,
            annotation=Annotated[kind, typer.Option(*flags, rich_help_panel=panel, **settings)],
        )
        for name, (kind, flags, default, settings) in options.items()
    }


def takes[Command: Callable[..., None]](*groups: Group) -> Callable[[Command], Command]:
    """Show Typer these options in place of a command's `**options`."""

    def declare(command: Command) -> Command:
        own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        parameters = [*own, *(parameter for group in groups for parameter in group.values())]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {p.name: p.annotation for p in parameters}
        return command

    return declare


_EXTENSIONS = {
    "json": "json",
    "csv": "csv",
    "tsv": "csv",
    "md": "markdown",
    "html": "html",
    "tex": "latex",
    **dict.fromkeys(["xlsx", "xls", "ods", "parquet", "feather", "pkl", "pickle", "docx"], ""),
    **dict.fromkeys(["png", "svg", "pdf", "gz", "zip", "xz", "bz2", "zst", "xml"], ""),
}


def format_for(path: Path | None) -> Any:
    return _EXTENSIONS.get(path.suffix[1:].lower()) if path else None


def check_extension(path: Path, format: str) -> None:
    require(
        format_for(path) in (None, format),
        f"-o writes {format} here, but {path} is named as another format. Change its extension. "
        "To save a report, use --format and > FILE.",
    )


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that the user set, with those that Typer leaves as text converted."""
    result = {name: value for name, value in options.items() if value is not None}
    if conditions := result.get("where"):
        result["where"] = (
            " and ".join(f"({c})" for c in conditions) if conditions[1:] else conditions[0]
        )
    for name in result.keys() & {"target", "formula"}:
        require(len(result[name]) == 1, f"--{name} was given twice. A fit has one target.")
        result[name] = result[name][0]
    for name, kind in ("ridge", float), ("lasso", float), ("degree", int):
        with suppress(KeyError, ValueError):  # auto stays text, and the options refuse other text
            result[name] = kind(result[name])
    try:
        if "init" in result:
            result["init"] = [float(value) for value in result["init"].split(",")]
    except ValueError:
        raise UsageError("--init takes numbers with commas between, as in --init=-1,2.") from None
    return result


Text, Texts, Whole, Real, File = str | None, list[str] | None, int | None, float | None, Path | None
Files = Annotated[
    list[str] | None,
    typer.Argument(metavar="FILE", help="CSV, workbook or Parquet. With none, standard input."),
]

MODEL = _group(
    "Choosing the model",
    target=_option(Texts, "--target -y COL", "The column to predict. Default: the last."),
    features=_option(Texts, "--features -x A,B", "The columns to predict from. Default: the rest."),
    drop=_option(Texts, "--drop A,B", "Columns to leave out."),
    categorical=_option(Texts, "--categorical A,B", "Columns to treat as categories."),
    degree=_option(Text, "--degree N", "Fit powers 1 to N of each numeric feature, or auto."),
    formula=_option(Texts, "--formula TEXT", "R notation, as in 'log(price) ~ size + city * age'."),
    baseline=_option(Texts, "--baseline COL=LEVEL", "A category's reference level. Repeatable."),
    no_intercept=_option(bool, "--no-intercept", "Fit through the origin.", False),
    weights=_option(Text, "--weights COL", "A column of weights, or arithmetic such as 1/sd^2."),
    ridge=_option(Text, "--ridge NUMBER", "The ridge penalty, or auto to cross-validate it."),
    standardize=_option(
        bool, "--standardize", "Penalise at unit variance, or show θ per SD.", False
    ),
    missing=_option(
        Missing, "--missing HOW", "For missing values: auto, drop, mean or error.", "auto"
    ),
)
FIT_MODEL = _group(
    "Choosing the model",
    lasso=_option(Text, "--lasso NUMBER", "The lasso penalty, which drops features; or auto."),
    by=_option(Texts, "--by A,B", "Fit each group of rows on its own."),
    absorb=_option(Texts, "--absorb A,B", "Fixed effects: categories to fit, but not to list."),
)
_DESCENT = {
    "no_scale": _option(bool, "--no-scale", "Textbook descent on the features as they are.", False),
    "init": _option(Text, "--init T0,T1", "Where descent starts. Default: zeros."),
    "iterations": _option(Whole, "--iterations N", "Stop after N steps. Default: 100,000."),
    "tol": _option(Real, "--tol T", "How near the minimum counts as converged. Default: 1e-8."),
    "scheduler": _option(Text, "--scheduler ADDRESS", "Run on a Dask cluster; local starts one."),
}
SOLVING = _group(
    "Solving",
    method=_option(Method, "--method NAME", "auto, normal (equation) or gd (descent).", "auto"),
    alpha=_option(Real, "--alpha RATE", "Use textbook descent at this learning rate."),
    **_DESCENT,
)
COMPARING = _group(
    "Solving",
    alpha=_option(
        list[float] | None, "--alpha RATE", "Add textbook descent at this rate. Repeatable."
    ),
    sweep=_option(bool, "--sweep", "Time both methods on generated data of growing width.", False),
    **_DESCENT,
)
JUDGING = _group(
    "Judging the fit",
    se=_option(
        ErrorKind, "--se KIND", "Standard errors: classic, robust hc0 to hc3, or hac.", "classic"
    ),
    lags=_option(Whole, "--lags L", "For --se hac: how many rows apart errors may correlate."),
    cluster=_option(Texts, "--cluster A,B", "Cluster the standard errors by one column or two."),
    level=_option(float, "--level P", "The coverage of θ's limits.", 0.95),
    cv=_option(Whole, "--cv K", "Cross-validate with K folds."),
    anova=_option(bool, "--anova", "Test each term as a whole.", False),
    outliers=_option(Whole, "--outliers N", "List the N rows that sway the fit most."),
)
PREDICTING = _group(
    "Predicting",
    at=_option(Texts, "--at NAME=VALUE", "Predict one row given here. Repeatable."),
    interval=_option(Interval | None, "--interval KIND", "Add confidence or prediction limits."),
    level=_option(float, "--level P", "The limits' coverage.", 0.95),
    residuals=_option(bool, "--residuals", "Add the target less the prediction.", False),
    inverse=_option(bool, "--inverse", "Predict the one feature from the target.", False),
    notes=_option(bool, "--notes", "Add a column with each row's causes for doubt.", False),
    keep=_option(Texts, "--keep A,B", "Pass only these columns through; '' for none."),
    name=_option(Text, "--name NAME", "The name of the prediction's column."),
    score=_option(bool, "--score", "Instead of rows, errors against the file's target.", False),
)
READING = _group(
    "Reading (worked out unless given)",
    where=_option(
        Texts, "--where TEXT", """Only the rows where, say, 'age < 30 and city == "Oslo"'."""
    ),
    sheet=_option(Text, "--sheet NAME", "A workbook's sheet, by name or position."),
    sep=_option(Text, "--sep CHAR", "The separator: a character, tab or space."),
    skip_rows=_option(Whole, "--skip-rows N", "Lines above the table."),
    rows=_option(Whole, "--rows N", "Read only the first N data rows of each file."),
    header=_option(bool | None, "--header/--no-header", "Whether the first row holds names."),
    encoding=_option(Text, "--encoding NAME", "Such as utf-8, cp1252 or shift_jis."),
    decimal=_option(Text, "--decimal MARK", "The decimal mark: '.' or ','."),
    date_format=_option(Text, "--date-format FORMAT", "Such as '%d/%m/%Y'."),
    na=_option(Texts, "--na TEXT", "Another way of writing a missing value. Repeatable."),
)
OUTPUT = _group(
    "Output",
    format=_option(Format | None, "--format NAME", "table, json, csv, markdown, html or latex."),
    strict=_option(bool, "--strict", "Fail with status 3 on any warning.", False),
)
PLOTS = _group(
    "Output",
    plot=_option(bool, "--plot", "Draw plots in the terminal, or in the HTML.", False),
    save_plot=_option(File, "--save-plot FILE", "Save the plots as PNG, SVG or PDF."),
)
SAVE_MODEL = _group("Output", output=_option(File, "--output -o FILE", "Save the model as JSON."))
SAVE_ROWS = _group(
    "Output", output=_option(File, "--output -o FILE", "Write here, not to the screen.")
)
