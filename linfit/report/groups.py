"""The report of a fit for each group."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import Any

import numpy as np

from linfit.data.columns import unique_names
from linfit.model.grouped import GroupedModel
from linfit.model.model import Model
from linfit.notices import count
from linfit.report.document import Document
from linfit.report.questions import asked_records, further_tables
from linfit.report.table import Table
from linfit.report.text import number
lazy from linfit.report.group_charts import group_charts
lazy from linfit.report.story import groups_story

_MOST_GROUPS, _MOST_TERMS = 40, 12


def groups_document(model: GroupedModel) -> Document:
    return Document(
        tables=lambda: [_table(model), *_further_tables(model)],
        records=lambda: _records(model),
        json=model.to_json,
        notices=model.notices,
        title=f"What goes with {model.first.target}, by {', '.join(model.by)}",
        charts=lambda: group_charts(model),
        story=lambda: groups_story(model),
    )


def _fitted(model: GroupedModel, most: int | None = None) -> dict[int, Model]:
    """The groups that were fitted one at a time, as any with a test or a validation is."""
    members = islice(sorted(model.members.alone.items()), most)
    return {group: member for group, member in members if not isinstance(member, str)}


def _keys(model: GroupedModel, groups: Sequence[int]) -> list[list[str]]:
    columns = model.key_columns(np.array(groups, int)).values()
    keys = zip(*(levels.to_pylist() for levels in columns))
    return [[level or "(blank)" for level in key] for key in keys]


def _records(model: GroupedModel) -> dict[str, Any]:
    """The table that was asked for, or else θ. Each row has its group's key and validation."""
    fitted = _fitted(model)
    asked = {group: own for group, member in fitted.items() if (own := asked_records(member))}
    usual: dict[str, Any]
    if asked:
        sizes = [len(next(iter(own.values()))) for own in asked.values()]
        groups, names = np.repeat(list(asked), sizes), next(iter(asked.values()))
        usual = {name: [cell for own in asked.values() for cell in own[name]] for name in names}
    else:
        groups, terms, figures = model.long
        usual = {"term": terms, **figures}
    for kind, name in product(("cv", "holdout"), ("rmse", "r2")):
        if getattr(model.first, kind):
            scores = {group: getattr(getattr(m, kind), name, None) for group, m in fitted.items()}
            usual[f"{kind}_{name}"] = np.array(list(map(scores.get, groups.tolist())), float)
    keys = model.key_columns(groups)
    return dict(zip(unique_names([*usual, *keys])[len(usual) :], keys.values())) | usual


def _further_tables(model: GroupedModel) -> Iterator[Table]:
    """Each table that a single fit has besides θ and its figures, for all the groups in one."""
    fitted, width = _fitted(model, _MOST_GROUPS), len(model.by)
    stacked: dict[str, Table] = {}
    for key, member in zip(_keys(model, list(fitted)), fitted.values()):
        for table in [*_validation(member), *_first_stages(member), *further_tables(member)]:
            earlier = stacked[table.title].rows if table.title in stacked else []
            stacked[table.title] = replace(
                table,
                rows=[*earlier, *([*key, *row] for row in table.rows)],
                headers=[*model.by, *(table.headers or ())],
                numbers=[width + column for column in table.numbers],
            )
    return iter(stacked.values())


def _validation(model: Model) -> Iterator[Table]:
    if own := model.cv:
        row = [f"{own.folds:,}", number(own.rmse), number(own.r2, 4)]
        yield Table("Cross-validation", [row], ["folds", "RMSE", "R²"], range(3))
    if held := model.holdout:
        row = [f"{held.rows:,}", number(held.rmse), number(held.r2, 4)]
        yield Table("Held out", [row], ["rows", "RMSE", "R²"], range(3))


def _first_stages(model: Model) -> list[Table]:
    rows = [[name, number(f, 5)] for name, f in (model.first_stage_f or {}).items()]
    return [Table("First stages", rows, ["term", "F"], [1])] * bool(rows)


def _table(model: GroupedModel) -> Table:
    shown = np.arange(min(len(model), _MOST_GROUPS))
    keys = _keys(model, shown.tolist())
    theta, (used, r2) = model.theta.iloc[shown, :_MOST_TERMS], model.summary
    rows = [
        [*key, f"{size:,.0f}", number(fit, 4), *map(number, own)]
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
    return Table(
        f"Coefficients for {model.first.target}, by {', '.join(model.by)}",
        rows,
        headers,
        range(len(model.by), len(headers)),
        caption=caption,
    )
