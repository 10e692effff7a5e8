"""linfit fit"""

from typing import Any

from linfit.cli import options as shared
from linfit.cli.options import Files
from linfit.cli.startup import load_libraries
from linfit.cli.streams import Outputs, data_files, showing_progress
from linfit.errors import NoAnswer
from linfit.extensions import IMAGES, REPORTS
from linfit.options import require
lazy from linfit import api

EXAMPLES = (
    "linfit fit houses.csv --method normal",
    "linfit fit houses.csv -y price --drop age -o model.json -o report.html",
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
    first=("target", "features", "drop", "formula", "where", "method", "output", "format", "plot"),
)
def fit(files: Files = None, **options: Any) -> None:
    """Fit a linear regression, and report the coefficients, the cost and any warnings.

    FILE is CSV, a workbook, Parquet, a folder, or saved sums. With none, standard input is read.
    """
    inputs = data_files(files, EXAMPLES[0])
    outputs = Outputs.taken_from(options, inputs, (*REPORTS, *IMAGES, "sums"))
    tables = options.keys() & {"anova", "test", "means", "learning_curve", "outliers"}
    require(
        not outputs.has("csv") or len(tables) < 2,
        "CSV holds one table. Give one of --anova, --test, --means, --learning-curve and "
        "--outliers, or use --format json for all.",
    )

    load_libraries()
    try:
        with showing_progress():
            model = api.fit(inputs, plot=outputs.draws, keep_sums=outputs.has("sums"), **options)
    except NoAnswer as failure:
        if failure.model:
            outputs.deliver(failure.model, is_sound=False)
        raise NoAnswer(f"{failure}{' No model was saved.' * bool(outputs.files)}") from None
    outputs.deliver(model)
