"""linfit as plain functions. Keywords mirror the command line's options."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack, overload

import numpy as np
import pyarrow as pa

from linfit.data.columns import unique_names
from linfit.data.source import Source
from linfit.errors import ModelError, UsageError
from linfit.fitting.inputs import opened
from linfit.fitting.plan import Plan
from linfit.keywords import CompareKeywords, FitKeywords, GroupKeywords, Names, SettingsKeywords
from linfit.model.model import Data, Model, Path
from linfit.notices import enforce, pass_on
from linfit.options import require
from linfit.provenance import provenance_of
from linfit.sums.recognising import holds_sums
lazy from linfit.comparing import methods
lazy from linfit.comparing.methods import Comparison
lazy from linfit.comparing.models import ModelComparison, side_by_side
lazy from linfit.comparing.settings import compare_settings
lazy from linfit.comparing.sweep import sweep
lazy from linfit.model import file
lazy from linfit.model.grouped import GroupedModel, Members
lazy from linfit.sums import file as sums_file
lazy from linfit.sums.sums import Sums

__all__ = [
    "Comparison",
    "GroupedModel",
    "Model",
    "ModelComparison",
    "Sums",
    "compare",
    "compare_models",
    "fit",
    "load",
    "summarise",
    "sweep",
]
_DESCENT = "batch_size", "no_scale", "init", "iterations", "tol"


@overload
def fit(data: Data, *, by: None = None, **keywords: Unpack[FitKeywords]) -> Model: ...
@overload
def fit(data: Data, *, by: Names, **keywords: Unpack[FitKeywords]) -> GroupedModel: ...
def fit(
    data: Data, *, by: Names | None = None, **keywords: Unpack[FitKeywords]
) -> Model | GroupedModel:
    """Fit a linear regression to a frame, a file or sums, or to several of those as one table.

    With `by`, fit each group of rows on its own. Raises NoAnswer if descent fails, or if `strict`
    meets a warning.
    """
    given = {**keywords, "by": by}
    provenance = provenance_of("fit", data, given)
    with opened(data, given, GroupKeywords) as table:
        model = table.fitted()
    model = replace(model, provenance=provenance)
    if isinstance(model, Model):
        model = replace(model, seconds={"read": table.clock.reading, "solve": table.clock.solving})
    if table.options.strict:
        enforce(model.notices, model)
    pass_on(model.notices)
    return model


def summarise(data: Data, **keywords: Unpack[GroupKeywords]) -> Sums:
    """The sums of a table, which `fit` takes in place of its rows. They add with `+`."""
    with opened(data, keywords, GroupKeywords) as table:
        sums = table.sums()
    pass_on(sums.notices, table.options.strict)
    return sums


@overload
def compare(
    data: Data, alpha: float | Sequence[float] | None = None, **keywords: Unpack[CompareKeywords]
) -> Comparison: ...
@overload
def compare(data: Data, **keywords: Unpack[SettingsKeywords]) -> ModelComparison: ...
def compare(data: Data, alpha: Any = None, **keywords: Any) -> Comparison | ModelComparison:
    """Solve by the normal equation, by conjugate gradient, and by the textbook rule at each α.

    With several values of `ridge` or `degree`, or any of `lasso`, fit a model for each instead.
    """
    provenance = provenance_of("compare", data, {**keywords, "alpha": alpha})
    settings = {name: _each(keywords.pop(name, None)) for name in ("degree", "ridge", "lasso")}
    settings = {name: values for name, values in settings.items() if values}
    if "lasso" in settings or "cv" in keywords or any(own[1:] for own in settings.values()):
        require(settings, "In compare, --cv belongs to --ridge, --lasso or --degree. Add those.")
        steering = {"alpha": alpha} | {n: keywords.get(n) for n in _DESCENT}
        for name in (name for name, value in steering.items() if value not in (None, False)):
            raise UsageError(
                f"--{name.replace('_', '-')} compares methods, so give one --ridge or --degree, "
                "and no --lasso or --cv."
            )
        models = replace(compare_settings(data, settings, keywords), provenance=provenance)
        pass_on(models.notices, keywords.get("strict", False))
        return models
    rates, sizes = _each(alpha), _each(keywords.pop("batch_size", None)) or [None]
    require(rates or sizes == [None], "--batch-size needs a learning rate. Add --alpha.")
    keywords |= {name: values[0] for name, values in settings.items()}
    with opened(data, keywords, CompareKeywords) as table:
        options = table.options
        require(
            not (options.model.has_instruments or options.model.absorbs),
            "compare runs descent, which cannot absorb effects or take instruments. Use fit.",
        )
        given = replace(options.solver, method="gd")  # so that a wide file's rows are kept for it
        textbook = [replace(given, alpha=rate, batch_size=size) for rate in rates for size in sizes]
        # Descent tunes itself only on scaled features; --no-scale alone adds one textbook run.
        rules = [replace(given, no_scale=False), *(textbook or [given] * given.no_scale)]
        plan = Plan(replace(options, solver=given))
        stats, runner = table.statistics(
            Plan(replace(options, solver=textbook[0])) if sizes[0] else plan
        )
        result = methods.compare(stats, plan, runner, table.clock, rules)
    pass_on(result.notices, options.strict)
    return replace(result, provenance=provenance)


def _each(values: Any) -> list[Any]:
    return list(np.atleast_1d(np.array(() if values is None else values, object)))


def compare_models(*models: Model | Path | Source) -> ModelComparison:
    """Models or their files side by side, with a test for each neighbouring pair that is nested."""
    require(models, "No model was given.")
    sources = [m if isinstance(m, Model | Source) else Source.of(m) for m in models]
    names = [f"model {j}" if isinstance(s, Model) else s.name for j, s in enumerate(sources, 1)]
    loaded = {}
    for name, source in zip(unique_names(names), sources):
        if not isinstance(
            model := source if isinstance(source, Model) else load_model(source), Model
        ):
            raise UsageError(f"{name} has a model for each group, so it can only be shown alone.")
        loaded[name] = model
    result = replace(side_by_side(loaded), provenance=provenance_of("compare", sources, {}))
    pass_on(result.notices)
    return result


def load(path: Path | Source) -> Model | GroupedModel | Sums:
    """Read a model or sums that `save` or `linfit fit -o` wrote."""
    source = path if isinstance(path, Source) else Source.of(path)
    return sums_file.load(source) if holds_sums(source) else load_model(source)


def load_model(source: Source) -> Model | GroupedModel:
    if holds_sums(source):
        raise ModelError(
            f"{source.name} holds sums, not a model. To make one, run: linfit fit {source.name} "
            "-o model.json"
        )
    stored = file.load(source)
    if not isinstance(stored, file.StoredGroups):
        return Model(**vars(stored))
    members = {
        j: m if isinstance(m, str) else Model(**vars(m)) for j, m in enumerate(stored.members)
    }
    return GroupedModel(
        stored.by, pa.array(stored.labels), Members(len(members), members), stored.notices
    )
