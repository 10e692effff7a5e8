"""The report of a fit."""

from typing import Any

import numpy as np

from linfit.arrays import Ints
from linfit.data.columns import unique_names
from linfit.design.layout import ColumnLayout, level_names
from linfit.design.terms import columns_of, term_name
from linfit.inference.distributions import Statistic
from linfit.model.model import Model
from linfit.notices import count, listing, option
from linfit.report.document import Document
from linfit.report.questions import asked_records, counts, errors_kind, further_tables
from linfit.report.table import Table
from linfit.report.text import duration, number, p_value
from linfit.results import Holdout, Validation
lazy from linfit.report.fit_charts import fit_charts
lazy from linfit.report.story import fit_story

_LONG_TABLE, _MOST_NUMERIC, _FEW_LEVELS, _MOST_KEPT = 60, 50, 3, 200


def fit_document(model: Model) -> Document:
    return Document(
        tables=lambda: [_theta(model), *_scaling(model), _quality(model), *further_tables(model)],
        records=lambda: _records(model),
        json=model.to_json,
        notices=model.notices,
        title=f"What goes with {model.target}",
        charts=lambda: fit_charts(model),
        brief_charts=lambda: fit_charts(model, is_brief=True),
        story=lambda: fit_story(model),
    )


def _records(model: Model) -> dict[str, Any]:
    """The table that was asked for, or else θ."""
    if asked := asked_records(model):
        return asked
    is_scaled = model.scaled_coefficients is not None and model.rule is None
    scaled = {"scaled_theta": model.scaled_coefficients} if is_scaled else {}
    return {"term": model.recipe.layout.listed_names, **model.columns(), **scaled}


def terms_to_show(layout: ColumnLayout) -> tuple[Ints, list[str], str]:
    """The positions and names for a θ table, and a caption that accounts for any others."""
    design, first = layout.design, layout.listed.start
    if (size := layout.listed.stop - first) <= _LONG_TABLE:
        return np.arange(size), layout.listed_names, ""
    dense = layout.dense_columns[layout.dense_columns >= first]
    shown = dense[: _MOST_NUMERIC if len(dense) > _LONG_TABLE else None].tolist()
    hidden = [count(len(dense) - len(shown), "more numeric term")] * (len(dense) > len(shown))
    groups = list(zip(design.categorical, layout.level_runs))[
        : len(layout.levels) - design.absorbed
    ]
    for term, run in sorted(groups, key=lambda group: group[1].stop - group[1].start):
        if run.stop - run.start <= max(_LONG_TABLE - len(shown), _FEW_LEVELS):
            shown += range(run.start, run.stop)
        else:
            hidden.append(f"{term_name(term)} ({count(run.stop - run.start, 'level')})")
    caption = f"Not shown: {', '.join(hidden)}. For every term, use --format csv or --format json."
    names = unique_names(map(layout.bare_name, sorted(shown)))
    return np.array(sorted(shown), int) - first, names, caption if hidden else ""


def _kept_by_lasso(model: Model) -> tuple[Ints, list[str], str]:
    layout, kept = model.recipe.layout, np.flatnonzero(model.coefficients)
    shown, caption = (
        kept[:_MOST_KEPT],
        f"{count(len(layout) - len(kept), 'term')} left out, with θ = 0.",
    )
    if len(kept) > len(shown):
        caption += f" For the {len(kept) - len(shown):,} more that are kept, use --format csv."
    terms = list(dict.fromkeys(filter(None, map(layout.term_at, kept.tolist()))))
    variables = [variable for term in terms for variable in term]
    features = columns_of(variables)
    if terms and len(kept) < len(layout):
        plain = all(len(term) == 1 and isinstance(term[0].source, str) for term in terms)
        refit = (
            option("-x", *features)
            if plain
            else f"these in --formula: {', '.join(map(term_name, terms))}"
        )
        caption += f" To refit those kept, leave out --lasso and use {refit}"
    return shown, [layout.names[position] for position in shown], caption


def _theta(model: Model) -> Table:
    layout = model.recipe.layout
    positions, names, caption = _kept_by_lasso(model) if model.lasso else terms_to_show(layout)
    table = {key: values.tolist() for key, values in model.columns(positions).items()}
    redundant = set(model.redundant)
    columns = {"term": names, "θ": [number(value) for value in table["theta"]]}
    if model.scaled_coefficients is not None:
        scaled = [number(value) for value in model.scaled_coefficients[positions].tolist()]
        if model.rule:  # all that descent has found, as a course would print it
            columns["θ, scaled"] = scaled
        else:
            columns["θ per SD"] = [v * (name != "intercept") for name, v in zip(names, scaled)]
    optional = []
    if model.std_errors is not None:
        first = len(columns)
        optional = [[first + 1], [first + 3, first + 4], [first + 2], [first]]
        columns |= {
            "std err": [number(value, 4) for value in table["std_err"]],
            "t": [number(value, 3) for value in table["t_value"]],
            "p": [p_value(value) for value in table["p_value"]],
            f"{100 * model.level:g}% from": [number(value, 4) for value in table["lower"]],
            f"{100 * model.level:g}% to": [number(value, 4) for value in table["upper"]],
        }
    columns["term"] = [f"{name} (redundant)" if name in redundant else name for name in names]
    baselines = [
        level_names(term, labels)[0].as_py()
        for term, labels, run in zip(layout.design.categorical, layout.baselines, layout.level_runs)
        if len(term) == 1 and len(labels) and run.start - layout.listed.start in positions
    ]
    if baselines:
        caption = f"Levels are measured against {', '.join(baselines)}. {caption}".strip()
    rows = list(zip(*columns.values()))
    title = f"Coefficients for {model.target}"
    return Table(title, rows, list(columns), range(1, len(columns)), optional, caption)


def _quality(model: Model) -> Table:
    centred = "" if model.recipe.layout.design.has_intercept else " (uncentred)"
    dropped = f"{model.rows_used:,} used, {model.rows_dropped:,} dropped"
    rows = [
        ("cost J", number(model.cost)),
        ("RMSE", number(model.rmse)),
        (f"R²{centred}", _joined(number(model.r2, 6), _named("adjusted", number(model.adj_r2, 6)))),
    ]
    optional = {
        "sigma": model.sigma is not None
        and f"{number(model.sigma)} on {model.rows_used - (model.rank or 0):,} df",
        "F": model.f is not None
        and _joined(number(model.f, 5), _named("p", p_value(model.f_p_value))),
        "AIC, BIC": _joined(number(model.aic), number(model.bic)),
        "errors": model.se != "classic"
        and model.df
        and f"{errors_kind(model)}, t on {model.df:,} df",
        "Durbin-Watson": number(model.durbin_watson, 4),
        "absorbed": counts(model.absorbed),
        "within R²": number(model.within_r2, 6),
        "instruments": listing(model.instruments or []),
        "first-stage F": listing(
            [
                f"{name} {number(f, 5)}"
                for name, f in (model.first_stage_f or {}).items()
                if f is not None
            ]
        ),
        "Sargan χ²": _tested(model.overidentification, "the instruments agree"),
        "Wu-Hausman F": _tested(model.endogeneity, "none was needed"),
        "ridge λ": model.ridge and number(model.ridge),
        "lasso λ": model.lasso and number(model.lasso),
    }
    if model.cv:
        kind = {"folds": "", "forward": " forward"}.get(model.cv.kind)
        optional["validation file" if kind is None else f"{model.cv.folds}-fold{kind} CV"] = (
            _scores(model.cv)
        )
    if model.holdout:
        optional["held out"] = f"{count(model.holdout.rows, 'row')}: {_scores(model.holdout)}"
    rows += [(name, str(value)) for name, value in optional.items() if value]
    rows += [("where", model.where)] if model.where else []
    rows += [("rows", dropped), ("method", _method(model))]
    if model.seconds:
        read, solve = duration(model.seconds["read"]), duration(model.seconds["solve"])
        rows.append(("time", f"{read} reading, {solve} solving"))
    return Table("Fit", rows)


def _scores(found: Validation | Holdout) -> str:
    scores = _named("RMSE", number(found.rmse)), _named("R²", number(found.r2, 6))
    return _joined(*scores) or "no row could be scored"


def _scaling(model: Model) -> list[Table]:
    scales = list((model.scaling or {}).items())
    rows = [[name, number(own.mean), number(own.std_dev)] for name, own in scales[:_LONG_TABLE]]
    caption = "For the rest, use --format json." * (len(scales) > len(rows))
    return [Table("Scaling", rows, ["term", "mean", "SD"], [1, 2], caption=caption)] * bool(rows)


def _tested(test: Statistic | None, hypothesis: str) -> str | None:
    if test is None:
        return None
    return (
        f"{number(test.statistic, 5)} on {test.df:,} df, p {p_value(test.p_value)} if {hypothesis}"
    )


def _method(model: Model) -> str:
    if model.instruments:
        return "two-stage least squares"
    if model.method == "lasso":
        return f"{'elastic net' if model.ridge else 'lasso'}, by active sets"
    if model.method == "normal":
        return "normal equation" + (
            f"\n(auto: {model.method_reason})" if model.method_reason else ""
        )
    ending = "converged in" if model.converged else "not converged after"
    ending = "diverging after" if model.journey and model.journey.diverged else ending
    return f"gradient descent ({model.rule}),\n{ending} {count(model.iterations or 0, 'step')}"


def _named(name: str, value: str) -> str:
    return value and f"{name} {value}"


def _joined(*values: str) -> str:
    return ", ".join(filter(None, values))
