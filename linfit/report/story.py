"""What a page says of a fit before its tables: what was fitted, and what was found."""

from collections.abc import Iterator

import numpy as np

from linfit.design.expressions import describe
from linfit.design.formula import shortened
from linfit.design.terms import term_name
from linfit.model.grouped import GroupedModel
from linfit.model.model import Model
from linfit.notices import count, listing
from linfit.report.document import Story
from linfit.report.effects import Effects
from linfit.report.findings import amount, findings, fit_summary
from linfit.report.questions import counts, errors_kind, limit_headers
from linfit.report.table import Table
from linfit.report.text import number
from linfit.results import Provenance

_LONG_CATEGORY, _AT_EACH_END, _MOST_GROUP_TERMS = 8, 5, 8


def story_of(provenance: Provenance | None, about: list[tuple[str, str]]) -> Story:
    source = listing(provenance.inputs) if provenance else "a saved model"
    rows = [(name, text) for name, text in [("Data", source), *about] if text]
    return Story(rows, provenance.command if provenance else "")


def _about(model: Model) -> list[tuple[str, str]]:
    design = model.recipe.layout.design
    terms = design.terms[: len(design.terms) - design.absorbed]
    return [
        ("Target", model.target),
        ("Terms", listing(list(map(term_name, terms)), 30)),
        ("Absorbed", counts(model.absorbed)),
        ("Instruments", listing(model.instruments or [])),
        ("Weights", "" if design.weights is None else describe(design.weights)),
        ("Condition", shortened(model.where or "")),
        ("Standard errors", errors_kind(model) if model.df else ""),
    ]


def fit_story(model: Model) -> Story:
    rows = f"{model.rows_used:,} fitted"
    rows += f", {model.rows_dropped:,} dropped for missing values" * bool(model.rows_dropped)
    rows += f", {model.holdout.rows:,} held out" if model.holdout else ""
    story = story_of(model.provenance, [("Rows", rows), *_about(model)])
    caveat = "Each is with the other terms held fixed." + " A link need not be a cause." * (
        not model.instruments
    )
    if model.recipe.layout.design.categorical:
        caveat += " A predicted value, here or in a chart, counts each level of a category equally."
    told, summary = findings(model, Effects(model)), fit_summary(model) if model.converged else ""
    return Story(
        story.about,
        story.command,
        told,
        summary,
        list(_largest_effects(model)),
        caveat * bool(told),
    )


def _largest_effects(model: Model) -> Iterator[Table]:
    layout = model.recipe.layout
    for term, run in zip(layout.design.categorical, layout.level_runs):
        if run.stop - run.start >= _LONG_CATEGORY and term not in layout.design.absorbed_terms:
            first = run.start - layout.listed.start
            order = first + np.argsort(-model.coefficients[first:][: run.stop - run.start])
            shown = np.array(list(dict.fromkeys([*order[:_AT_EACH_END], *order[-_AT_EACH_END:]])))
            table = model.columns(shown)
            rows = [
                [
                    layout.bare_name(at + layout.listed.start),
                    *(number(table[key][j], 5) for key in ("theta", "lower", "upper")),
                ]
                for j, at in enumerate(shown.tolist())
            ]
            title = f"The highest and lowest levels of {term_name(term)}"
            yield Table(
                title,
                rows,
                ["term", "θ", *limit_headers(model)],
                [1, 2, 3],
                rule_above=_AT_EACH_END,
            )


def groups_story(model: GroupedModel) -> Story:
    used, r2 = model.summary
    rows = f"{used.sum():,.0f} fitted, in {count(len(model), 'group')} by {', '.join(model.by)}"
    story = story_of(model.provenance, [("Rows", rows), *_about(model.first)])
    names = [key if isinstance(key, str) else "/".join(key) for key in model]
    told = []
    for term in [term for term in model.theta.columns if term != "intercept"][:_MOST_GROUP_TERMS]:
        values = model.theta[term].to_numpy()
        low, high = (
            f"{amount(values[at])} in {names[at] or '(blank)'}"
            for at in (np.nanargmin(values), np.nanargmax(values))
        )
        told.append(
            f"For {term}, θ runs from {low} to {high}, with a median of "
            f"{amount(float(np.nanmedian(values)))}."
        )
    summary = (
        f"The median R² of the groups is {np.nanmedian(r2):.3g}." if np.isfinite(r2).any() else ""
    )
    return Story(story.about, story.command, told, summary)
