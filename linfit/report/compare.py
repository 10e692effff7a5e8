"""The reports of a comparison and of a sweep."""

from typing import Any

from linfit.model.comparison import Comparison, Run
from linfit.model.sweep import Sweep
from linfit.notices import count
from linfit.report.fit import terms_to_show
from linfit.report.sheet import Sheet, notice_sheets
from linfit.report.text import duration, number

_RUN_FIELDS = ("method", "alpha", "status", "cost", "seconds", "iterations", "digits")


def comparison_sheets(comparison: Comparison) -> list[Sheet]:
    runs = comparison.methods
    places, names, caption = terms_to_show(runs[0].coding)
    labels, numbers = [run.label for run in runs], range(1, len(runs) + 1)
    theta = [
        [name, *("" if run.values is None else number(float(run.values[place])) for run in runs)]
        for name, place in zip(names, places)
    ]
    outcomes = zip(("status", "cost J", "steps", "time", "digits agreed"), *map(_outcome, runs))
    read, diagnosis = (duration(comparison.seconds[work]) for work in ("read", "diagnosis"))
    shared = f"Shared: {read} reading {count(comparison.rows_used, 'row')}, {diagnosis} diagnosis."
    return [
        Sheet("θ by method", theta, ["term", *labels], numbers, caption=caption),
        Sheet("Runs", list(outcomes), ["", *labels], numbers, caption=shared),
        *notice_sheets(comparison.notices),
        Sheet("Verdict", [[comparison.verdict]]),
    ]


def _outcome(run: Run) -> list[str]:
    steps = "" if run.iterations is None else f"{run.iterations:,}"
    return [run.status, number(run.cost), steps, duration(run.seconds), number(run.digits, 3)]


def comparison_document(comparison: Comparison) -> dict[str, Any]:
    methods = [
        {
            **{name: getattr(run, name) for name in _RUN_FIELDS},
            "theta": None
            if run.values is None
            else dict(zip(run.coding.names, run.values.tolist())),
        }
        for run in comparison.methods
    ]
    rest = ("verdict", "rows_used", "seconds", "notices")
    return {"methods": methods, **{name: getattr(comparison, name) for name in rest}}


def comparison_columns(comparison: Comparison) -> dict[str, list[Any]]:
    """One row for each method."""
    return {name: [getattr(run, name) for run in comparison.methods] for name in _RUN_FIELDS}


def sweep_sheets(sweep: Sweep) -> list[Sheet]:
    rows = [
        [
            f"{timing.features:,}",
            duration(timing.normal_seconds),
            duration(timing.gd_seconds),
            str(timing.iterations),
            number(timing.digits, 3),
            f"{timing.normal_operations:.1e}",
            f"{timing.gd_operations:.1e}",
        ]
        for timing in sweep.sweep
    ]
    headers = ["features n", "normal", "descent", "steps k", "digits", "mn²+n³/3", "4kmn"]
    title = f"Both methods on generated data, m = {sweep.sweep[0].rows:,} rows"
    caption = (
        "Measured times, then operations in theory. The features are independent, which is "
        "descent's best case."
    )
    return [
        Sheet(title, rows, headers, range(len(headers)), caption=caption),
        Sheet("Verdict", [[sweep.verdict]]),
    ]
