"""The charts of several fits together: the groups of --by, and models side by side."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from linfit.design.matrix import JOINT
from linfit.model.grouped import GroupedModel
from linfit.model.model import Model
from linfit.report.chart import MOST_NAMED_ROWS, Chart, Series
from linfit.report.fit_charts import MOST_LINES, actual, grid_over, is_date, only_feature

_MOST_TERMS = 9


def group_charts(model: GroupedModel) -> list[Chart]:
    names = (label.replace(JOINT, "/") or "(blank)" for label in model.labels.to_pylist())
    fitted = ((name, own) for name, own in zip(names, model.members) if not isinstance(own, str))
    models, kind = dict(islice(fitted, MOST_NAMED_ROWS)), "/".join(model.by)
    shown = f"The first {len(models)} of {len(model):,} groups" * (len(model) > MOST_NAMED_ROWS)
    thetas = (replace(chart, subtitle=shown) for chart in _thetas(models, kind))
    return [*_curves(models, kind, shares_rows=False), *thetas]


def model_charts(models: Mapping[str, Model]) -> list[Chart]:
    shares_rows = len({model.fingerprint for model in models.values()}) == 1
    return [*_curves(models, "model", shares_rows), *_errors(models), *_thetas(models, "model")]


def _curves(models: Mapping[str, Model], kind: str, shares_rows: bool) -> Iterator[Chart]:
    first, series = next(iter(models.values())), []
    name = only_feature(first)
    are_alike = all(
        only_feature(m) == name and not m.recipe.layout.design.label_features
        for m in models.values()
    )
    if not (name and are_alike and len(models) <= MOST_LINES):
        return
    is_sampled = False
    for colour, (label, model) in enumerate(models.items()):
        assert model.sample
        x, grid = model.sample.rows[name], grid_over(name, model.sample.rows[name], {})
        if not (shares_rows and colour):
            series.append(
                Series(x, actual(model, model.sample), colour=7 if shares_rows else colour)
            )
        series.append(Series(grid[name], model.recipe.curve(grid)[1], "line", label, colour))
        is_sampled |= len(x) < model.rows_used
    hint, subtitle = (
        "Look for lines that differ in slope or in height.",
        "A random sample of the rows" * is_sampled,
    )
    yield Chart(
        f"The data and the fit, by {kind}",
        name,
        first.target,
        series,
        subtitle,
        hint,
        is_date(first, name),
    )


def _errors(models: Mapping[str, Model]) -> Iterator[Chart]:
    errors = np.array([model.cv.rmse if model.cv else None for model in models.values()], float)
    if np.isfinite(errors).all():
        ranges, hint = np.array([errors] * 3), "The model furthest to the left predicts best."
        yield Chart.of_ranges(
            "Error on rows that were not fitted", "RMSE", list(models), ranges, hint
        )


def _thetas(models: Mapping[str, Model], kind: str) -> Iterator[Chart]:
    tables = [model.table for model in models.values()]
    terms = list(dict.fromkeys(term for table in tables for term in table.index[: _MOST_TERMS + 1]))
    for term in ([term for term in terms if term != "intercept"] or terms)[:_MOST_TERMS]:
        rows = [
            table.reindex([term])[["lower", "theta", "upper"]].to_numpy()[0] for table in tables
        ]
        hint = "Each θ with its limits. Bars that do not overlap are a clear difference."
        hint = hint if any(model.df for model in models.values()) else "Look for how far θ moves."
        yield Chart.of_ranges(
            f"θ for {term}, by {kind}", "θ", list(models), np.transpose(rows), hint, True
        )
