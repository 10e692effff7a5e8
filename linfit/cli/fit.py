"""linfit fit"""

from pathlib import Path
from typing import Any

from linfit.cli import options as shared
from linfit.cli.options import Files, Format
from linfit.cli.startup import load_libraries
from linfit.cli.streams import Plotting, data_files, show, showing_progress
from linfit.errors import NoAnswer
from linfit.options import require
from linfit.system.writing import check_output
lazy from linfit import api
lazy from linfit.data.source import Source
lazy from linfit.model.grouped import GroupedModel
lazy from linfit.model.model import Model
lazy from linfit.report.fit import fit_document
lazy from linfit.report.fit_charts import fit_charts
lazy from linfit.report.groups import groups_document
lazy from linfit.sums.recognising import holds_sums

EXAMPLES = (
    "linfit fit houses.csv --method normal",
    "linfit fit houses.csv -y price --drop age -o model.json",
    "linfit fit houses.csv --formula 'log(price) ~ size + district' --cv 5",
)


@shared.takes(
    shared.MODEL,
    shared.FIT_MODEL,
    shared.SOLVING,
    shared.JUDGING,
    shared.READING,
    shared.SAVE_MODEL,
    shared.OUTPUT,
    shared.PLOTS,
)
def fit(files: Files = None, **options: Any) -> None:
    """Fit a linear regression, and report the coefficients, the cost and any warnings.

    FILE is CSV, a workbook, Parquet, a folder, or saved sums. With none, standard input is read.
    """
    inputs = data_files(files, EXAMPLES[0])
    output: Path | None = options.pop("output", None)
    format: Format = options.pop("format", "table")
    plotting = Plotting(options.pop("plot", False), options.pop("save_plot", None))
    plotting.check(inputs, format)
    require(
        format != "csv"
        or len(options.keys() & {"anova", "test", "means", "learning_curve", "outliers"}) < 2,
        "CSV holds one table. Give one of --anova, --test, --means, --learning-curve and "
        "--outliers, or use --format json for all.",
    )
    if output:
        require(output != plotting.path, "-o and --save-plot need different files.")
        require(str(output) != "-", "To print the model, use --format json instead of -o -.")
        options["keep_sums"] = shared.format_for(output) == "sums"
        is_update = options["keep_sums"] and output.is_file() and holds_sums(Source.of(output))
        check_output(output, [str(options.get("cv")), *([] if is_update else inputs)])
        shared.check_extension(output, "sums" if options["keep_sums"] else "json")

    load_libraries()
    try:
        with showing_progress():
            model = api.fit(inputs, plot=plotting.wanted, **options)
    except NoAnswer as failure:
        if failure.model:
            _show(failure.model, format, plotting)
        raise NoAnswer(f"{failure}{' No model was saved.' if output else ''}") from None
    if output:  # first, so that a closed pipe cannot lose it
        (model.sums or model).save(output)
    _show(model, format, plotting)


def _show(model: Model | GroupedModel, format: Format, plotting: Plotting) -> None:
    if isinstance(model, GroupedModel):
        show(groups_document(model), format)
    elif plotting.wanted:
        plotting.show(fit_document(model), format, lambda: fit_charts(model))
    else:
        show(fit_document(model), format)
