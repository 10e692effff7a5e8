"""linfit compare"""

import os
import sys
from typing import Any

from linfit.cli import options as shared
from linfit.cli.options import Files
from linfit.cli.startup import load_libraries
from linfit.cli.streams import Outputs, data_files, nothing_piped, showing_progress
from linfit.errors import DataError
from linfit.extensions import IMAGES, REPORTS
from linfit.notices import enforce
from linfit.options import require
lazy from linfit import api
lazy from linfit.data.source import Source
lazy from linfit.model.file import holds_model
lazy from linfit.report.outputs import document_of

EXAMPLES = (
    "linfit compare houses.csv --alpha 0.01 --alpha 0.3 --plot",
    "linfit compare small.json large.json",
    "linfit compare",
)


@shared.takes(
    shared.MODEL,
    shared.SETTINGS,
    shared.COMPARING,
    shared.READING,
    shared.SAVE_REPORT,
    shared.OUTPUT,
    shared.PLOTS,
)
def compare(files: Files = None, **options: Any) -> None:
    """Put the normal equation and gradient descent side by side, or penalties, or saved models.

    With no data, time both on generated data, to show where descent overtakes on this machine.
    """
    strict, sweep = options.pop("strict", False), options.pop("sweep", False)
    sweep = sweep or (not files and nothing_piped())
    inputs = [] if sweep else data_files(files, EXAMPLES[0])
    outputs = Outputs.taken_from(options, inputs, (*REPORTS, *IMAGES))
    require(
        not (sweep and (files or options)),
        "The sweep makes its own data. Those options need a CSV file.",
    )
    if not (sweep or files or sys.stdin.buffer.peek(1)):  # type: ignore[union-attr]
        raise DataError("Standard input is empty. Give a file, or use --sweep for generated data.")

    load_libraries()
    with showing_progress():
        result = api.sweep() if sweep else _compared(list(inputs), options, outputs.draws)
    notices = document_of(result).notices
    outputs.deliver(result, is_sound=not strict or all(own.level == "note" for own in notices))
    if strict:
        enforce(notices)


def _compared(inputs: list[Any], options: dict[str, Any], draws: bool) -> Any:
    if "scheduler" not in options and not os.path.isdir(inputs[0]):
        inputs[0] = Source.of(inputs[0])  # a pipe can be looked at only through this
    if not (isinstance(inputs[0], Source) and holds_model(inputs[0])):
        return api.compare(inputs, plot=draws, **options)
    require(
        not options,
        "Saved models are shown as they were fitted, so only the output's options apply.",
    )
    if len(inputs) == 1 and isinstance(model := api.load_model(inputs[0]), api.GroupedModel):
        return model
    return api.compare_models(*inputs)
