"""What a command was given: rows to read, saved sums, or both as one table."""

import operator
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from numbers import Real
from typing import Any

import pandas as pd

from linfit.accumulate.passes import Clock, Runner, Threads
from linfit.accumulate.stats import SufficientStats
from linfit.data.columns import Schema
from linfit.data.formats import items_of, open_dataset, sources_of
from linfit.data.source import Source
from linfit.errors import UsageError
from linfit.fitting.fit import fit
from linfit.fitting.plan import Plan
from linfit.fitting.reading import read
from linfit.keywords import GroupKeywords
from linfit.model.model import KeptSums, Model
from linfit.options import CV_VALUES, FitOptions, ReadOptions, from_keywords, require
from linfit.sums.recognising import holds_sums
lazy from linfit.accumulate.dask import connect
lazy from linfit.fitting import summing
lazy from linfit.fitting.groups import fit_groups
lazy from linfit.model.grouped import GroupedModel
lazy from linfit.sums import file
lazy from linfit.sums.requests import amended, check_answerable, keywords_of
lazy from linfit.sums.sums import Sums

type Opener = Callable[[Schema], Runner]


@dataclass(frozen=True)
class FromRows:
    options: FitOptions
    clock: Clock
    runner: Runner
    open_validation: Opener | None

    def statistics(self, plan: Plan) -> tuple[SufficientStats, Runner | None]:
        runner, stats = read(self.runner, plan)
        return stats, runner

    def sums(self) -> Sums:
        return summing.summarise(self.runner, Plan(replace(self.options, keep_sums=True)))

    def fitted(self) -> Model | GroupedModel:
        plan, is_kept = Plan(self.options, self.open_validation), self.options.keep_sums
        if self.options.model.by:
            groups = fit_groups(self.runner, Plan(replace(self.options, keep_sums=False)))
            return replace(groups, sums=self.sums()) if is_kept else groups
        runner, stats = read(self.runner, plan)
        model = fit(stats, plan, runner)
        return replace(model, sums=summing.sums_of(runner, plan, stats)) if is_kept else model


@dataclass(frozen=True)
class FromSums:
    options: FitOptions
    clock: Clock
    total: KeptSums
    open_validation: Opener | None

    def statistics(self, plan: Plan) -> tuple[SufficientStats, Runner | None]:
        require(not self.total.spec.by, "These sums are of groups, and compare takes one table.")
        return summing.table_statistics(self.total, plan), None

    def sums(self) -> Sums:
        """They keep all their terms, whichever of them this fit uses."""
        spec = summing.statistics_for(self.total, Plan(self.options))[0]
        return replace(self.total, asked=keywords_of(self.options, spec))

    def fitted(self) -> Model | GroupedModel:
        model = summing.fit_sums(self.total, Plan(self.options, self.open_validation))
        return replace(model, sums=self.sums()) if self.options.keep_sums else model


@contextmanager
def opened(data: Any, keywords: Mapping[str, Any], allowed: Any) -> Iterator[FromRows | FromSums]:
    """`allowed` is the TypedDict of the keywords that the caller takes."""
    clock, scheduler = Clock(), keywords.get("scheduler")
    other = None if isinstance(keywords.get("cv"), Real | None) else keywords["cv"]
    keywords = {name: v for name, v in keywords.items() if name != "cv" or other is None}
    given = _validated(from_keywords(FitOptions, keywords, allowed), other)
    opener = None if other is None else _opener(other, given.reading, clock)
    with clock.while_reading():
        saved, rows = _sums_and_rows(data, scheduler)
    if not saved:
        with _runner(rows, given.reading, None, scheduler, clock) as runner:
            yield FromRows(given, clock, runner, opener)
        return
    total = reduce(operator.add, saved)
    asked = {n: v for n, v in total.asked.items() if n in allowed.__annotations__}
    own = amended(total.stored, asked, total.spec, keywords, has_rows=bool(rows))
    options = _validated(from_keywords(FitOptions, own, GroupKeywords), other)
    check_answerable(options, total.folds)
    if rows:
        stored = {**total.stored, "cv": total.folds, "keep_sums": True}
        plan = Plan(
            replace(from_keywords(FitOptions, stored, GroupKeywords), reading=options.reading)
        )
        with _runner(rows, plan.options.reading, total.spec.schema, scheduler, clock) as runner:
            total += summing.summarise(runner, plan)
    yield FromSums(options, clock, total, opener)


def _validated(options: FitOptions, other: Any) -> FitOptions:
    if other is None:
        return options
    return replace(options, inference=replace(options.inference, cv=None, cv_file=True))


def _opener(data: Any, options: ReadOptions, clock: Clock) -> Opener:
    """Opens the table of --cv FILE as the training table is written. It is read on this machine."""
    require(not isinstance(data, str) or data == "-" or os.path.exists(data), CV_VALUES)
    sources = sources_of(data)
    return lambda schema: Threads(open_dataset(sources, options, schema), clock)


def _sums_and_rows(data: Any, scheduler: Any) -> tuple[list[Sums], list[Any]]:
    """The rows are sources, or for a cluster the paths that its workers are to open."""
    items = items_of(data)
    require(items, "No data was given.")
    saved, others = [own for own in items if _is_sums(own)], [o for o in items if not _is_sums(o)]
    found: list[tuple[Any, Source | None]]
    if scheduler is None:
        sources = sources_of(others) if others else []
        found = [(source, source if holds_sums(source) else None) for source in sources]
    else:
        local = (Source.of(p) if os.path.isfile(p) else None for p in map(_shared_path, others))
        found = [(str(p), s if s and holds_sums(s) else None) for p, s in zip(others, local)]
    saved += [file.load(source) for _, source in found if source]
    return saved, [place for place, source in found if not source]


def _is_sums(item: Any) -> bool:
    """Paths and frames are ruled out first, so that a plain fit never loads the code for sums."""
    return not isinstance(item, str | os.PathLike | Source | pd.DataFrame) and isinstance(
        item, Sums
    )


@contextmanager
def _runner(
    rows: list[Any], options: ReadOptions, history: Schema | None, scheduler: Any, clock: Clock
) -> Iterator[Runner]:
    if scheduler is None:
        with clock.while_reading():
            dataset = open_dataset(rows, options, history)
        yield Threads(dataset, clock)
        return
    try:
        cluster = connect(scheduler, rows, options, history, clock)
    except ImportError as error:
        raise UsageError(
            f"--scheduler needs Dask ({error}). In linfit's folder, run: pip install '.[cluster]'"
        ) from None
    with cluster as runner:
        yield runner


def _shared_path(place: Any) -> str:
    require(
        not isinstance(place, pd.DataFrame), "A data frame cannot run on a cluster. Give files."
    )
    is_path = isinstance(place, str | os.PathLike) and place != "-"
    require(
        is_path and (os.path.isfile(place) or os.path.isdir(place) or not os.path.exists(place)),
        "A cluster's workers cannot read standard input or a pipe on this machine. "
        "Give paths or URLs that they can see.",
    )
    return str(place)
