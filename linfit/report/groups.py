"""The report of a fit for each group."""

from typing import Any

import numpy as np

from linfit.data.columns import unique_names
from linfit.model.grouped import GroupedModel
from linfit.notices import count
from linfit.report.document import Document
from linfit.report.table import Table
from linfit.report.text import number

_MOST_GROUPS, _MOST_TERMS = 40, 12


def groups_document(model: GroupedModel) -> Document:
    return Document(
        tables=lambda: [_table(model)],
        records=lambda: _records(model),
        json=model.to_json,
        notices=model.notices,
    )


def _records(model: GroupedModel) -> dict[str, Any]:
    groups, terms, figures = model.long
    usual, keys = {"term": terms, **figures}, model.key_columns(groups)
    return dict(zip(unique_names([*usual, *keys])[len(usual) :], keys.values())) | usual


def _table(model: GroupedModel) -> Table:
    shown = np.arange(min(len(model), _MOST_GROUPS))
    keys = zip(*(levels.to_pylist() for levels in model.key_columns(shown).values()))
    theta, (used, r2) = model.theta.iloc[shown, :_MOST_TERMS], model.summary
    rows = [
        [*(level or "(blank)" for level in key), f"{size:,.0f}", number(fit, 4), *map(number, own)]
        for key, size, fit, own in zip(keys, used, r2, theta.to_numpy().tolist())
    ]
    headers = [*model.by, "rows", "R²", *theta.columns]
    hidden = (
        (len(model) - len(shown), "more group"),
        (model.theta.shape[1] - _MOST_TERMS, "more term"),
    )
    rest = " and ".join(count(*pair) for pair in hidden if pair[0] > 0)
    caption = f"Not shown: {rest}. For those and" if rest else "For"
    caption += " standard errors, use --format csv or --format json."
    if (first := model.first).cv or first.term_tests or first.worst_rows:
        caption += " Each group's cv, anova and outliers are in the JSON."
    return Table(
        f"Coefficients for {model.first.target}, by {', '.join(model.by)}",
        rows,
        headers,
        range(len(model.by), len(headers)),
        caption=caption,
    )
