"""The reports of a comparison and of a sweep."""

from typing import Any

from linfit.comparing.methods import Comparison, Run
from linfit.comparing.sweep import Sweep, Timing
from linfit.notices import count
from linfit.report.document import Document, as_columns
from linfit.report.fit import terms_to_show
from linfit.report.table import Table
from linfit.report.text import duration, number
lazy from linfit.report.descent_charts import comparison_charts, sweep_charts
lazy from linfit.report.story import story_of

_RUN_FIELDS = ("method", "alpha", "status", "cost", "seconds", "iterations", "digits", "batch_size")


def comparison_document(comparison: Comparison) -> Document:
    runs = comparison.methods
    return Document(
        tables=lambda: _comparison_tables(comparison),
        records=lambda: {name: [getattr(run, name) for run in runs] for name in _RUN_FIELDS},
        json=lambda: _comparison_json(comparison),
        notices=comparison.notices,
        verdict=comparison.verdict,
        title="The normal equation and gradient descent",
        charts=lambda: comparison_charts(comparison),
        story=lambda: story_of(
            comparison.provenance, [("Rows", f"{comparison.rows_used:,} fitted")]
        ),
    )


def _comparison_tables(comparison: Comparison) -> list[Table]:
    runs = comparison.methods
    positions, names, caption = terms_to_show(runs[0].layout)
    labels, numbers = [run.label for run in runs], range(1, len(runs) + 1)
    theta = [
        [
            name,
            *(
                "" if run.coefficients is None else number(float(run.coefficients[position]))
                for run in runs
            ),
        ]
        for name, position in zip(names, positions)
    ]
    outcomes = zip(("status", "cost J", "steps", "time", "digits agreed"), *map(_outcome, runs))
    read, diagnosis = (duration(comparison.seconds[work]) for work in ("read", "diagnosis"))
    shared = f"Shared: {read} reading {count(comparison.rows_used, 'row')}, {diagnosis} diagnosis."
    return [
        Table("θ by method", theta, ["term", *labels], numbers, caption=caption),
        Table("Runs", list(outcomes), ["", *labels], numbers, caption=shared),
    ]


def _outcome(run: Run) -> list[str]:
    steps = "" if run.iterations is None else f"{run.iterations:,}"
    return [run.status, number(run.cost), steps, duration(run.seconds), number(run.digits, 3)]


def _comparison_json(comparison: Comparison) -> dict[str, Any]:
    methods = [
        {
            **{name: getattr(run, name) for name in _RUN_FIELDS},
            "theta": None
            if run.coefficients is None
            else dict(zip(run.layout.names, run.coefficients.tolist())),
        }
        for run in comparison.methods
    ]
    rest = ("verdict", "rows_used", "seconds", "notices")
    return {"methods": methods, **{name: getattr(comparison, name) for name in rest}}


def sweep_document(sweep: Sweep) -> Document:
    return Document(
        tables=lambda: [_sweep_table(sweep)],
        records=lambda: as_columns(sweep.sweep, Timing),
        json=lambda: sweep,
        verdict=sweep.verdict,
        title="Where descent overtakes the normal equation",
        charts=lambda: sweep_charts(sweep),
    )


def _sweep_table(sweep: Sweep) -> Table:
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
        "The best of three times, then operations in theory. Descent is by conjugate gradient, on "
        "independent features, which is its best case."
    )
    return Table(title, rows, headers, range(len(headers)), caption=caption)
