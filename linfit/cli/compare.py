"""linfit compare"""

import sys
from typing import Any

from linfit.cli import options as shared
from linfit.cli.options import Files, Format
from linfit.cli.startup import loading
from linfit.cli.streams import Plotting, data_files, nothing_piped, show, showing_progress
from linfit.errors import DataError
from linfit.notices import enforce
from linfit.options import require

EXAMPLES = ("linfit compare houses.csv --alpha 0.01 --alpha 0.3 --plot", "linfit compare")


@shared.takes(shared.MODEL, shared.COMPARING, shared.READING, shared.OUTPUT, shared.PLOTS)
def compare(files: Files = None, **options: Any) -> None:
    """Run the normal equation and gradient descent side by side.

    With no data, time both on generated data, to show where descent overtakes on this machine.
    """
    format: Format = options.pop("format") or "table"
    plotting = Plotting(options.pop("plot"), options.pop("save_plot"))
    plotting.check(files or ["-"])
    strict, sweep = options.pop("strict"), options.pop("sweep")
    if sweep or (not files and nothing_piped()):
        needs_data = files or any(value not in (None, False, "auto") for value in options.values())
        require(not needs_data, "The sweep makes its own data. Those options need a CSV file.")
        _sweep(format, plotting)
        return
    if not files and not sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        raise DataError("Standard input is empty. Give a file, or use --sweep for generated data.")

    with loading():
        from linfit import api
    from linfit.report.charts import comparison_charts
    from linfit.report.compare import comparison_document

    with showing_progress():
        result = api.compare(data_files(files, EXAMPLES[0]), **shared.given(options))
    show(comparison_document(result), format)
    plotting.draw(lambda: comparison_charts(result), format)
    if strict:
        enforce(result.notices)


def _sweep(format: Format, plotting: Plotting) -> None:
    with loading():
        from linfit import api
    from linfit.report.charts import sweep_charts
    from linfit.report.compare import sweep_document

    with showing_progress():
        result = api.sweep()
    show(sweep_document(result), format)
    plotting.draw(lambda: sweep_charts(result), format)
