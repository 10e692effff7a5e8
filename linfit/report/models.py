"""The report of saved models side by side, as papers print them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

lazy import pandas as pd

from linfit.comparing.models import ModelComparison
from linfit.model.file import fields_of
from linfit.model.model import Model
from linfit.report.document import Document, Story
from linfit.report.fit import fit_document, terms_to_show
from linfit.report.questions import counts, errors_kind
from linfit.report.table import Table
from linfit.report.text import number, p_value
lazy from linfit.report.group_charts import model_charts
lazy from linfit.report.story import story_of

_SUMMARY: dict[str, Callable[[Model], str]] = {
    "target": lambda model: model.target,
    "absorbed": lambda model: counts(model.absorbed),
    "errors": lambda model: errors_kind(model) if model.se != "classic" else "",
    "ridge λ": lambda model: number(model.ridge or None),
    "lasso λ": lambda model: number(model.lasso or None),
    "where": lambda model: model.where or "",
    "rows": lambda model: f"{model.rows_used:,}",
    "R²": lambda model: number(model.r2, 4),
    "RMSE": lambda model: number(model.rmse, 5),
    "AIC": lambda model: number(model.aic, 6),
    "BIC": lambda model: number(model.bic, 6),
    "CV RMSE": lambda model: number(model.cv.rmse if model.cv else None, 5),
    "hold-out RMSE": lambda model: number(model.holdout.rmse if model.holdout else None, 5),
}


def models_document(comparison: ModelComparison) -> Document:
    first, *others = comparison.models.values()
    if not others:
        return replace(fit_document(first), json=lambda: _json(comparison))
    return Document(
        tables=lambda: [_models(comparison), *_tests(comparison)],
        records=lambda: _records(comparison),
        json=lambda: _json(comparison),
        notices=comparison.notices,
        title="Models side by side",
        charts=lambda: model_charts(comparison.models),
        story=lambda: _story(comparison),
    )


def _story(comparison: ModelComparison) -> Story:
    models, told = comparison.models, []
    errors = {name: model.cv.rmse for name, model in models.items() if model.cv and model.cv.rmse}
    if len(errors) == len(models) and len({model.fingerprint for model in models.values()}) == 1:
        told.append(
            "On rows that were not fitted, the error is least with "
            f"{min(errors, key=errors.__getitem__)}."
        )
    for test in comparison.tests:
        verdict = (
            "fits clearly"
            if test.p_value < 1 - models[test.larger].level
            else "does not clearly fit"
        )
        told.append(
            f"The model {test.larger} {verdict} better than {test.smaller} (p "
            f"{p_value(test.p_value)})."
        )
    return replace(story_of(comparison.provenance, [("Models", ", ".join(models))]), findings=told)


def _models(comparison: ModelComparison) -> Table:
    models = list(comparison.models.values())
    shown = [terms_to_show(model.recipe.layout) for model in models]
    cells = []
    for model, (positions, names, _) in zip(models, shown):
        table = model.columns(positions)
        theta, errors = table["theta"].tolist(), table["std_err"].tolist()
        pairs = (
            (number(a, 5), number(b, 4) and f"({number(b, 4)})") for a, b in zip(theta, errors)
        )
        cells.append(dict(zip(names, pairs)))
    rows = []
    for term in dict.fromkeys(name for own in cells for name in own):
        theta, errors = zip(*(own.get(term, ("", "")) for own in cells))
        rows += [[term, *theta], *[["", *errors]] * any(errors)]
    summary = [[name, *map(cell, models)] for name, cell in _SUMMARY.items()]
    hidden = "".join(f" {caption}" for caption in dict.fromkeys(c for *_, c in shown) if caption)
    return Table(
        "Models",
        [*rows, *(row for row in summary if any(row[1:]))],
        ["term", *comparison.models],
        range(1, len(models) + 1),
        caption="θ"
        + ", with its standard error in brackets" * any(m.df for m in models)
        + f".{hidden}",
        rule_above=len(rows),
    )


def _tests(comparison: ModelComparison) -> list[Table]:
    rows = [
        [test.smaller, test.larger, f"{test.df:,}", number(test.f, 5), p_value(test.p_value)]
        for test in comparison.tests
    ]
    headers, caption = ["smaller", "larger", "df", "F", "p"], "A small p favours the larger model."
    return [Table("Tests of nested models", rows, headers, [2, 3, 4], caption=caption)] * bool(rows)


def _records(comparison: ModelComparison) -> dict[str, Any]:
    tables = {name: model.table for name, model in comparison.models.items()}
    whole = pd.concat(tables, names=["model"]).reset_index()
    return {n: c.to_numpy() if c.dtype == float else c.tolist() for n, c in whole.items()}  # type: ignore[misc]


def _json(comparison: ModelComparison) -> dict[str, Any]:
    models = [
        {"name": name} | {k: v for k, v in fields_of(model, timed=False).items() if k != "recipe"}
        for name, model in comparison.models.items()
    ]
    return {"models": models, "tests": comparison.tests, "notices": comparison.notices}
