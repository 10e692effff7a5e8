"""linfit predict"""

import csv
import io
import math
import re
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stdout
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import typer

from linfit.cli import options as shared
from linfit.cli.options import Files, Format
from linfit.cli.startup import load_libraries
from linfit.cli.streams import (
    data_files,
    nothing_piped,
    show,
    show_tables,
    showing_progress,
    tell_notices,
    until_reader_leaves,
    write,
)
from linfit.errors import DataError
from linfit.extensions import REPORTS, format_for
from linfit.keywords import PredictKeywords
from linfit.notices import enforce
from linfit.options import PredictOptions, from_keywords, require, require_unicode
from linfit.system.writing import check_output, replacing
lazy from linfit import api
lazy from linfit.data.columns import Column, Names
lazy from linfit.data.source import Source
lazy from linfit.model.grouped import GroupedModel
lazy from linfit.model.model import Model
lazy from linfit.predict.stream import PredictionStream
lazy from linfit.report.parquet import write_parquet
lazy from linfit.report.predictions import Writer, score_document

EXAMPLES = (
    "linfit predict model.json new.csv > priced.csv",
    "linfit predict model.json --at size=1650 --at bedrooms=3 --interval prediction",
    "linfit fit houses.csv --format json | linfit predict - new.csv",
)
_MOST_TYPED_ROWS = 100_000
ModelFile = Annotated[str, typer.Argument(metavar="MODEL", hidden=True)]


@shared.takes(shared.PREDICTING, shared.READING, shared.SAVE_ROWS, shared.OUTPUT)
def predict(model_file: ModelFile, files: Files = None, **options: Any) -> None:
    """Append a prediction to each row of new data.

    MODEL is a saved model, or - for standard input. With no FILE, standard input is read.
    """
    at, scoring = options.pop("at", None), options.pop("score", False)
    output: Path | None = options.pop("output", None)
    output = None if str(output) == "-" else output
    given_format = options.pop("format", None)
    format: Any = given_format or ("table" if at or scoring else "csv")
    if output:
        format = format_for(output, format, (format, *REPORTS, *["parquet"] * (not scoring)))
        require(
            given_format in (None, format),
            f"--format is {given_format}, but {output} is named as another format. Change its "
            "extension.",
        )
    require(not (at and files), "Give --at or files, not both.")
    require(model_file != "-" or not nothing_piped(), f"Pipe a model in, as in: {EXAMPLES[2]}")
    inputs = [] if at else data_files(files, EXAMPLES[0])
    require(
        [model_file, *inputs].count("-") < 2,
        "Standard input can carry the model or the data, not both. Give a file, or --at.",
    )
    if output:
        check_output(output, [model_file, *inputs])

    load_libraries()
    model = api.load_model(Source.of(model_file))
    if at:
        options |= {"sep": ",", "header": True, "skip_rows": 0}
    data: list[Any] = [_typed_rows(model, at)] if at else inputs
    given = from_keywords(PredictOptions, options, PredictKeywords)
    with ExitStack() as stack:
        stack.enter_context(_without_lines() if at else nullcontext())
        prediction = model.stream(data, given, scoring)
        if output:
            text = io.TextIOWrapper(
                stack.enter_context(replacing(output)), "utf-8", write_through=True
            )
            stack.enter_context(redirect_stdout(text))
            stack.callback(text.detach)
        with showing_progress(not sys.stdout.isatty()):
            (_score if scoring else _rows)(prediction, format)
        tell_notices(prediction.notices())
        if given.strict:
            enforce(prediction.notices())


@contextmanager
def _without_lines() -> Iterator[None]:
    """Removes the line number from an error about --at, whose values are read as a hidden file."""
    try:
        yield
    except DataError as error:
        raise DataError(re.sub(r"^--at, line \d+", "--at", str(error))) from None


def _typed_rows(model: Model | GroupedModel, pairs: list[str]) -> Source:
    """Every combination of the values of --at, as a file that is read like any other."""
    known = list(
        dict.fromkeys([*(own.name for own in model.recipe.inputs), *getattr(model, "by", [])])
    )
    names = Names(
        [Column(name) for name in dict.fromkeys([*(model.recipe.positions or ()), *known])]
    )
    values: dict[str, list[str]] = {}
    require_unicode("at", pairs)
    marks = {c.name: c.decimal or "." for c in model.recipe.inputs if c.kind == "number"}
    for pair in pairs:
        require("=" in pair, f"--at takes NAME=VALUE, and {pair!r} has no =.")
        name = max(
            (n for n in known if pair.startswith(f"{n}=")), key=len, default=pair.split("=")[0]
        )
        column = names.find(name).name
        values.setdefault(column, []).append(value := pair[len(name) + 1 :])
        require(
            marks.get(column) != "." or not re.fullmatch(r"[^,]*\d,(\d{1,2}|\d{4,})(,.*)?", value),
            f"--at takes one value for {column}, with a decimal point, and not {value!r}. For "
            "several rows, repeat --at.",
        )
    size = math.prod(map(len, values.values()))
    require(size <= _MOST_TYPED_ROWS, f"--at gives {size:,} combinations. Use a file for so many.")
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows([values, *product(*values.values())])
    return Source.of_text("--at", text.getvalue())


def _rows(prediction: PredictionStream, format: Any) -> None:
    writer = Writer(prediction)
    if format == "parquet":
        write_parquet(writer, sys.stdout.buffer)
        return
    pieces: Iterator[Any] = (
        writer.csv()
        if format == "csv"
        else writer.json()
        if format == "json"
        else writer.tables(upright=format == "table")
    )
    with until_reader_leaves():
        if format in ("csv", "json"):
            for data in pieces:
                write(data)
        else:
            show_tables(pieces, format)
    if prediction.options.strict:  # a warning in the rows that nobody read is still a failure
        deque(pieces, maxlen=0)


def _score(prediction: PredictionStream, format: Format) -> None:
    show(score_document(prediction.score(), prediction.notices()), format)
