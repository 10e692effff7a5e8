"""linfit compare"""

import os
import sys
from collections.abc import Sequence
from typing import Any

from linfit.cli import options as shared
from linfit.cli.options import Files, Format
from linfit.cli.startup import load_libraries
from linfit.cli.streams import Plotting, data_files, nothing_piped, show, showing_progress
from linfit.errors import DataError
from linfit.notices import Notice, enforce
from linfit.options import require
lazy from linfit import api
lazy from linfit.data.source import Source
lazy from linfit.model.file import holds_model
lazy from linfit.report.compare import comparison_document, sweep_document
lazy from linfit.report.descent_charts import comparison_charts, sweep_charts
lazy from linfit.report.fit_charts import settings_charts
lazy from linfit.report.groups import groups_document
lazy from linfit.report.models import models_document

EXAMPLES = (
    "linfit compare houses.csv --alpha 0.01 --alpha 0.3 --plot",
    "linfit compare small.json large.json",
    "linfit compare",
)


@shared.takes(
    shared.MODEL, shared.SETTINGS, shared.COMPARING, shared.READING, shared.OUTPUT, shared.PLOTS
)
def compare(files: Files = None, **options: Any) -> None:
    """Put the normal equation and gradient descent side by side, or penalties, or saved models.

    With no data, time both on generated data, to show where descent overtakes on this machine.
    """
    format: Format = options.pop("format", "table")
    plotting = Plotting(options.pop("plot", False), options.pop("save_plot", None))
    plotting.check(files or ["-"], format)
    strict, sweep = options.pop("strict", False), options.pop("sweep", False)
    needs_data = bool(options)
    if sweep or (not files and nothing_piped()):
        require(
            not (files or needs_data),
            "The sweep makes its own data. Those options need a CSV file.",
        )
        _sweep(format, plotting)
        return
    if not files and not sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        raise DataError("Standard input is empty. Give a file, or use --sweep for generated data.")

    load_libraries()
    inputs: list[Any] = data_files(files, EXAMPLES[0])
    if "scheduler" not in options and not os.path.isdir(inputs[0]):
        inputs[0] = Source.of(inputs[0])  # a pipe can be looked at only through this
    if isinstance(inputs[0], Source) and holds_model(inputs[0]):
        require(
            not (needs_data or plotting.wanted),
            "Saved models are shown as they were fitted, so only --format and --strict apply.",
        )
        notices = _saved(inputs, format)
    else:
        with showing_progress():
            result: Any = api.compare(inputs, plot=plotting.wanted, **options)
        if isinstance(result, api.Comparison):
            plotting.show(comparison_document(result), format, lambda: comparison_charts(result))
        else:
            plotting.show(models_document(result), format, lambda: settings_charts(result))
        notices = result.notices
    if strict:
        enforce(notices)


def _saved(inputs: list[Any], format: Format) -> Sequence[Notice]:
    if len(inputs) == 1 and isinstance(model := api.load_model(inputs[0]), api.GroupedModel):
        document = groups_document(model)
    else:
        document = models_document(api.compare_models(*inputs))
    show(document, format)
    return document.notices


def _sweep(format: Format, plotting: Plotting) -> None:
    load_libraries()
    with showing_progress():
        result = api.sweep()
    plotting.show(sweep_document(result), format, lambda: sweep_charts(result))
