"""Makes sums that can be kept, and fits them without their rows."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import pyarrow as pa

from linfit.accumulate.column_stats import ColumnStats
from linfit.accumulate.means import filled_with
from linfit.accumulate.passes import Runner
from linfit.accumulate.sampling import Digest
from linfit.accumulate.stats import SufficientStats
from linfit.accumulate.transform import recast
from linfit.design.centring import recentred
from linfit.design.contrasts import sorted_order
from linfit.design.labels import is_missing_label
from linfit.design.layout import split_labels
from linfit.design.spec import ModelSpec, specify
from linfit.design.terms import categories, term_name
from linfit.errors import NeedsRows
from linfit.fitting.fit import attempt, fit
from linfit.fitting.groups import for_each_group, gather, outcome_of, read_groups
from linfit.fitting.plan import Plan
from linfit.fitting.reading import read, read_spec
from linfit.keywords import GroupKeywords
from linfit.model.grouped import GroupedModel
from linfit.model.model import Model
from linfit.notices import Notice, count, listing, note, warning
from linfit.options import FitOptions, from_keywords
from linfit.sums.requests import check_answerable, keywords_of
from linfit.sums.sums import Held, Sums


def summarise(runner: Runner, plan: Plan) -> Sums:
    if not plan.options.model.by:
        runner, stats = read(runner, plan)
        return sums_of(runner, plan, stats)
    runner, spec, whole, groups = read_groups(runner, plan, lambda _: False)
    parts = for_each_group(runner, spec, groups, lambda own, spec: read_spec(own, plan, spec))
    return _sums(runner, plan, spec, whole, dict(zip(groups.keys.to_pylist(), parts)))


def sums_of(runner: Runner, plan: Plan, stats: SufficientStats) -> Sums:
    """Of a table with no groups, whose statistics were made to be kept."""
    return _sums(runner, plan, stats.spec, stats.columns, {"": stats})


def _sums(
    runner: Runner,
    plan: Plan,
    read_as: ModelSpec,
    whole: ColumnStats,
    parts: Mapping[str, SufficientStats],
) -> Sums:
    keywords, notices = keywords_of(plan.options, read_as), list(whole.notices)
    spec = specify(read_as.schema, from_keywords(FitOptions, keywords, GroupKeywords))
    spec = replace(spec, selection=spec.unwatched, timing=read_as.timing)
    if plan.options.is_robust:
        message = "The fit that made the sums had robust errors, which need the rows."
        notices.append(note("not-checked", f"{message} These are classic."))
    lacking = zip(read_as.gap_columns, whole.gaps.tolist())
    return Sums(
        spec=spec,
        parts={key: _for_spec(part, spec, plan) for key, part in parts.items()},
        folds=plan.options.stored_folds,
        stored=keywords,
        asked=keywords,
        inputs=[
            Held(own.name, whole.digests.get(number, Digest(0, 0)))
            for number, own in enumerate(runner.dataset.sources)
        ],
        notices=[Notice(notice.code, notice.level, notice.message) for notice in notices],
        excluded=whole.findings.excluded,
        gaps={
            name: gaps
            for name, gaps in lacking
            if gaps and not (spec.missing == "mean" and name in spec.fillable)
        },
    )


def _for_spec(part: SufficientStats, spec: ModelSpec, plan: Plan) -> SufficientStats:
    """The part's statistics for other terms, about the centres that it has."""
    old, shifts = part.spec, plan.shifts(hold_rows=False)
    gaps = dict(zip(old.number_columns, part.columns.gaps))
    if any(gaps[name] for name in old.design.fills.keys() & spec.design.response_columns):
        raise NeedsRows("A target whose gaps were filled in")
    for term, levels in zip(old.design.categorical, part.total.levels):
        parts = split_labels(levels.labels, len(categories(term)))
        is_new = term in spec.design.absorbed_terms and term not in old.design.absorbed_terms
        if is_new and any(is_missing_label(own, spec.na).any() for own in parts):
            raise NeedsRows(f"Dropping the rows with no {term_name(term)}, to absorb it,")
    shifts = "dense" if shifts == "all" else shifts
    stats = recast(part, replace(spec, design=recentred(spec.design, shifts, old.design)))
    means = stats.columns.sums / max(stats.columns.used, 1)
    spec = filled_with(stats.spec, means) if spec.missing == "mean" else stats.spec
    how = replace(stats.how, shifts=shifts, dealing=replace(stats.how.dealing, shares=(1.0,)))
    return replace(
        stats, spec=spec, how=how, folds=tuple(stats.by_fold()), outside=None, sample=None
    )


def statistics_for(
    sums: Sums, plan: Plan
) -> tuple[ModelSpec, ColumnStats, dict[str, SufficientStats]]:
    """The spec that the options ask for, the counts of all the rows, and each part's statistics."""
    check_answerable(plan.options, sums.folds)
    spec = specify(sums.spec.schema, plan.options)
    if spec.timing and sums.spec.timing:
        spec = replace(spec, timing=replace(spec.timing, step=sums.spec.timing.step))
    most = max((v.power for term in sums.spec.design.terms for v in term), default=1)
    if plan.options.model.degree == "auto" and most > 1:  # then try only the powers that are stored
        terms = tuple(term for term in spec.design.terms if all(v.power <= most for v in term))
        spec = replace(spec, design=replace(spec.design, terms=terms))
    parts = {key: _for_spec(part, spec, plan) for key, part in sums.parts.items()}
    whole = sums.whole(list(parts.values()))
    return spec, replace(whole, notices=[*whole.notices, *_lost_rows(sums, spec)]), parts


def _lost_rows(sums: Sums, spec: ModelSpec) -> list[Notice]:
    is_filled = spec.missing == "mean"
    needed = [
        *(name for name in spec.number_columns if not (is_filled and name in spec.fillable)),
        *spec.label_gaps,
    ]
    lost = [
        f"{name} ({count(gaps, 'row')})" for name, gaps in sums.gaps.items() if name not in needed
    ]
    message = (
        f"When the sums were made, rows were dropped for lacking {listing(lost)}, which this fit "
        "does not need. The data files would keep any that lack nothing else, and give another "
        "answer."
    )
    dropped = sum(part.columns.dropped for part in sums.parts.values())
    are_needless = any(sums.gaps.get(name, 0) >= dropped for name in needed)  # they lack that too
    return [warning("rows-lost", message)] if lost and not are_needless else []


def table_statistics(sums: Sums, plan: Plan) -> SufficientStats:
    """Of sums with no groups."""
    _, whole, parts = statistics_for(sums, plan)
    return replace(parts[""], columns=whole)


def fit_sums(sums: Sums, plan: Plan) -> Model | GroupedModel:
    if not sums.spec.by:
        return fit(table_statistics(sums, plan), plan, None)
    spec, whole, parts = statistics_for(sums, plan)
    keys = pa.array(parts.keys(), pa.string())
    keys = keys.take(sorted_order(keys, len(spec.by), spec.na))
    outcomes = (outcome_of(partial(attempt, parts[key], plan, None)) for key in keys.to_pylist())
    return gather(spec, whole, keys, dict(enumerate(outcomes)))
