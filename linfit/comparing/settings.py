"""One model for each penalty or degree, all from one reading, with their errors side by side."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any

from linfit.accumulate.transform import recast
from linfit.comparing.models import ModelComparison, side_by_side
from linfit.fitting.fit import fit
from linfit.fitting.inputs import opened
from linfit.fitting.plan import Plan
from linfit.keywords import SettingsKeywords
from linfit.notices import distinct
from linfit.options import DEFAULT_FOLDS, FitOptions, from_keywords, require

_MOST_MODELS = 100


def compare_settings(
    data: Any, settings: Mapping[str, list[Any]], keywords: Mapping[str, Any]
) -> ModelComparison:
    """`settings` has the values of each of degree, ridge and lasso that was given."""
    each = [dict(zip(settings, values)) for values in product(*settings.values())]
    require(
        len(each) <= _MOST_MODELS, f"compare takes up to {_MOST_MODELS} combinations of values."
    )
    checked = [
        from_keywords(FitOptions, {**keywords, **own, "cv": None}, SettingsKeywords) for own in each
    ]
    degrees = settings.get("degree", [None])
    require("auto" not in degrees or len(degrees) == 1, "Give --degree numbers, or auto alone.")
    # The reading is for the model with the most terms. The lasso shifts the fewest of them.
    widest = {"degree": max(degrees), "lasso": 1.0 if "lasso" in settings else None}
    with opened(data, {**keywords, **widest, "ridge": "auto"}, SettingsKeywords) as table:
        options = table.options
        stats, runner = table.statistics(Plan(options))
        folds = (
            None
            if options.inference.cv_file
            else options.inference.cv or min(DEFAULT_FOLDS, stats.total.rows)
        )
        models = {}
        for own, given in zip(each, checked):
            degree = own.get("degree")
            terms = (
                t
                for t in stats.spec.design.terms
                if not isinstance(degree, int) or all(v.power <= degree for v in t)
            )
            spec = replace(
                stats.spec,
                design=replace(stats.spec.design, terms=tuple(terms)),
                keeps_all_levels=given.penalty.is_penalised,
            )
            asked = replace(
                options,
                model=replace(options.model, degree=degree or options.model.degree),
                penalty=given.penalty,
                inference=replace(options.inference, cv=folds),
            )
            name = ", ".join(
                f"{name} {value:g}" if value != "auto" else f"{name} auto"
                for name, value in own.items()
                if len(settings[name]) > 1 or len(each) == 1
            )
            models[name] = fit(recast(stats, spec), Plan(asked, table.open_validation), runner)
    counts = Counter(notice for model in models.values() for notice in model.notices)
    notices = (
        notice
        if counts[notice] >= len(models)
        else replace(notice, message=f"With {name}: {notice.message}")
        for name, model in models.items()
        for notice in model.notices
    )
    return replace(side_by_side(models), notices=distinct(notices))
