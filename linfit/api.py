"""linfit as plain functions. Keywords mirror the command line's options."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Unpack, overload

import numpy as np
import pandas as pd
import pyarrow as pa

from linfit.accumulate.passes import Clock, Runner, Threads
from linfit.data.columns import unique_names
from linfit.data.formats import open_dataset, sources_of
from linfit.data.source import Source
from linfit.errors import UsageError
from linfit.fitting import fit as fitting
from linfit.fitting.plan import Plan
from linfit.fitting.reading import read
from linfit.keywords import CompareKeywords, FitKeywords, GroupKeywords, Names
from linfit.model import file
from linfit.model.model import Data, Model, Path
from linfit.notices import enforce, pass_on
from linfit.options import FitOptions, ReadOptions, from_keywords, require
lazy from linfit.accumulate.dask import connect
lazy from linfit.comparing import methods
lazy from linfit.comparing.methods import Comparison
lazy from linfit.comparing.models import ModelComparison, side_by_side
lazy from linfit.comparing.sweep import sweep
lazy from linfit.fitting.groups import fit_groups
lazy from linfit.model.grouped import GroupedModel, Members

__all__ = [
    "Comparison",
    "GroupedModel",
    "Model",
    "ModelComparison",
    "compare",
    "compare_models",
    "fit",
    "load",
    "sweep",
]


@overload
def fit(data: Data, *, by: None = None, **keywords: Unpack[FitKeywords]) -> Model: ...
@overload
def fit(data: Data, *, by: Names, **keywords: Unpack[FitKeywords]) -> GroupedModel: ...
def fit(
    data: Data, *, by: Names | None = None, **keywords: Unpack[FitKeywords]
) -> Model | GroupedModel:
    """Fit a linear regression to a frame, a file, or several files as one table.

    With `by`, fit each group of rows on its own. Raises NoAnswer if descent fails, or if `strict`
    meets a warning.
    """
    options = from_keywords(FitOptions, {**keywords, "by": by}, GroupKeywords)
    with _runner(data, options.reading, keywords.get("scheduler")) as runner:
        model = _fitted(runner, Plan(options))
    if options.strict:
        enforce(model.notices, model)
    pass_on(model.notices)
    return model


def _fitted(runner: Runner, plan: Plan) -> Model | GroupedModel:
    if plan.options.model.by:
        return fit_groups(runner, plan)
    runner, stats = read(runner, plan)
    model = fitting.fit(stats, plan, runner)
    return replace(model, seconds={"read": runner.clock.reading, "solve": runner.clock.solving})


def compare(
    data: Data, alpha: float | Sequence[float] | None = None, **keywords: Unpack[CompareKeywords]
) -> Comparison:
    """Solve by the normal equation, by conjugate gradient, and by the textbook rule at each α."""
    options = from_keywords(FitOptions, keywords, CompareKeywords)
    given = replace(options.solver, method="gd")  # so that a wide file's rows are kept for descent
    rates = np.atleast_1d(np.array(() if alpha is None else alpha, object)).tolist()
    textbook = [replace(given, alpha=rate) for rate in rates]
    # Descent tunes itself only on scaled features; --no-scale alone adds one textbook run.
    rules = [replace(given, no_scale=False), *(textbook or [given] * given.no_scale)]
    with _runner(data, options.reading, keywords.get("scheduler")) as runner:
        plan = Plan(replace(options, solver=given))
        runner, stats = read(runner, plan)
        result = methods.compare(stats, plan, runner, runner.clock, rules)
    pass_on(result.notices, options.strict)
    return result


def compare_models(*models: Model | Path | Source) -> ModelComparison:
    """Models or their files side by side, with a test for each neighbouring pair that is nested."""
    require(models, "No model was given.")
    sources = [m if isinstance(m, Model | Source) else Source.of(m) for m in models]
    names = [f"model {j}" if isinstance(s, Model) else s.name for j, s in enumerate(sources, 1)]
    loaded = {}
    for name, source in zip(unique_names(names), sources):
        if not isinstance(model := source if isinstance(source, Model) else load(source), Model):
            raise UsageError(f"{name} has a model for each group, so it can only be shown alone.")
        loaded[name] = model
    result = side_by_side(loaded)
    pass_on(result.notices)
    return result


def load(path: Path | Source) -> Model | GroupedModel:
    """Read a model that `Model.save` or `linfit fit -o` wrote."""
    stored = file.load(path if isinstance(path, Source) else Source.of(path))
    if not isinstance(stored, file.StoredGroups):
        return Model(**vars(stored))
    members = {
        j: m if isinstance(m, str) else Model(**vars(m)) for j, m in enumerate(stored.members)
    }
    return GroupedModel(
        stored.by, pa.array(stored.labels), Members(len(members), members), stored.notices
    )


@contextmanager
def _runner(data: Data, options: ReadOptions, scheduler: Any) -> Iterator[Runner]:
    clock = Clock()
    if scheduler is None:
        with clock.while_reading():
            dataset = open_dataset(sources_of(data), options)
        yield Threads(dataset, clock)
        return
    require(not isinstance(data, pd.DataFrame), "A data frame cannot run on a cluster. Give files.")
    places = list(data) if isinstance(data, Sequence) and not isinstance(data, str) else [data]
    require(places, "No data was given.")
    try:
        cluster = connect(scheduler, [_shared_path(place) for place in places], options, clock)
    except ImportError as error:
        raise UsageError(
            f"--scheduler needs Dask ({error}). In linfit's folder, run: pip install '.[cluster]'"
        ) from None
    with cluster as runner:
        yield runner


def _shared_path(place: Any) -> str:
    is_path = isinstance(place, str | os.PathLike) and place != "-"
    require(
        is_path and (os.path.isfile(place) or os.path.isdir(place) or not os.path.exists(place)),
        "A cluster's workers cannot read standard input or a pipe on this machine. "
        "Give paths or URLs that they can see.",
    )
    return str(place)
