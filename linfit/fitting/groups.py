"""One fit for each group. Plain groups are solved together, and the rest go through `fit` alone."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow.compute as pc

from linfit.accumulate.by_group import GroupSums, sum_groups
from linfit.accumulate.column_stats import ColumnStats
from linfit.accumulate.group_columns import GroupColumns, find_levels
from linfit.accumulate.passes import Clock, Pass, Runner, Threads
from linfit.accumulate.settling import settled
from linfit.arrays import Ints, Mask, Texts
from linfit.data.dataset import Dataset, HeldRows
from linfit.data.evidence import Findings
from linfit.data.rows import Condition, Rows, Selection
from linfit.design.contrasts import sorted_order
from linfit.design.encoding import Numbering
from linfit.design.matrix import JOINT, joint_labels
from linfit.design.spec import ModelSpec
from linfit.design.terms import Design
from linfit.diagnostics.data import code_notices, gap_notices, reading_notices
from linfit.errors import DataError, NoAnswer, UsageError
from linfit.fitting.fit import attempt
from linfit.fitting.plan import Plan
from linfit.fitting.reading import check_reading, prepared, read_spec
from linfit.model.grouped import GroupedModel, Member, Members
from linfit.notices import Notice, count, listing, warning
from linfit.system import progress
lazy from linfit.fitting.batch import Batched

_HELD_CELLS = 12_000_000  # of the groups that are in memory at once


type Job[Result] = Callable[[Runner, ModelSpec], Result]  # for one group, whose rows the runner has
type Outcome = tuple[Member, str | None]  # and why the model is not the answer, if it is not


def fit_groups(runner: Runner, plan: Plan) -> GroupedModel:
    runner, spec, stats, sums = read_groups(runner, plan, plan.can_batch)
    is_batched = plan.can_batch(spec.design) and len(sums.keys) > plan.FEW_GROUPS
    batched = _batched(runner, plan, spec, sums) if is_batched else None
    waiting = np.flatnonzero(~batched.is_sound) if batched else np.arange(len(sums.keys))
    outcomes = for_each_group(runner, spec, sums[waiting], partial(_fit_alone, plan))
    return gather(spec, stats, sums.keys, dict(zip(waiting.tolist(), outcomes)), batched)


def _batched(runner: Runner, plan: Plan, spec: ModelSpec, sums: GroupSums) -> Batched | None:
    if not spec.design.categorical:
        return Batched(runner, plan, spec, sums, GroupColumns(spec))
    levels = find_levels(runner, spec, plan.BATCHED_COLUMNS - len(spec.design.dense))
    if levels is None:
        return None
    columns = GroupColumns(spec, levels)
    return Batched(
        runner, plan, spec, _in_order(spec, sum_groups(runner, spec, columns)[1]), columns
    )


def _in_order(spec: ModelSpec, sums: GroupSums) -> GroupSums:
    return sums[sorted_order(sums.keys, len(spec.by), spec.na)]


def read_groups(
    runner: Runner, plan: Plan, with_products: Callable[[Design], bool]
) -> tuple[Runner, ModelSpec, ColumnStats, GroupSums]:
    """The first pass, which settles the reading and finds the groups, in sorted order."""

    def first_pass(runner: Runner) -> tuple[tuple[ModelSpec, ColumnStats, GroupSums], Findings]:
        spec = prepared(runner, plan)
        is_summed = with_products(spec.design) and not spec.design.categorical  # levels come later
        stats, sums = sum_groups(runner, spec, GroupColumns(spec) if is_summed else None)
        check_reading(runner, spec, stats)
        return (replace(spec, selection=spec.unwatched), stats, sums), stats.findings

    runner.dataset.allow_rereading(needed=True)
    runner, (spec, stats, sums) = settled(runner, first_pass, plan.options.model.where)
    return runner, spec, stats, _in_order(spec, sums)


def for_each_group[Result](
    runner: Runner, spec: ModelSpec, groups: GroupSums, job: Job[Result]
) -> Iterator[Result]:
    """Each pass gathers the rows of as many groups as memory may hold. A larger one is streamed."""
    cells = groups.counts[:2].sum(axis=0) * len(spec.selection.columns)
    for batch in _batches(np.arange(len(cells)), cells):
        progress.tell("Fitting groups", batch[0] / len(cells))
        keys = groups.keys.take(batch)
        if cells[batch].sum() > _HELD_CELLS:
            where = _InGroup(spec.by, keys, spec.selection.where)
            yield job(runner, replace(spec, selection=replace(spec.selection, where=where)))
        else:
            held = partial(_with_rows_held, job, spec, keys)
            yield from held(runner) if runner.is_local else runner.call(partial(_on_worker, held))


def gather(
    spec: ModelSpec,
    stats: ColumnStats,
    keys: Texts,
    outcomes: Mapping[int, Outcome],
    batched: Batched | None = None,
) -> GroupedModel:
    """The groups as one model, or NoAnswer if descent failed in any."""
    members = Members(
        len(keys), {group: member for group, (member, _) in outcomes.items()}, batched
    )
    if len(outcomes) == len(keys) and all(isinstance(own, str) for own in members.alone.values()):
        raise DataError(f"No group could be fitted. For the first: {members[0]}")
    notices = [
        *reading_notices(spec, stats),
        *gap_notices(spec, stats.used, stats.dropped, stats.gaps),
        *code_notices(spec, stats.bottom, stats.top),
        *_gathered(spec.by, keys, members, batched.noticed if batched else {}),
        *(batched.unchecked if batched else ()),
    ]
    model = GroupedModel(list(spec.by), keys, members, notices)
    if failures := {group: failure for group, (_, failure) in outcomes.items() if failure}:
        raise NoAnswer(_for_groups(spec.by, keys, list(failures), failures[min(failures)]), model)
    return model


def _batches(groups: Ints, cells: np.ndarray) -> Iterator[Ints]:
    start, held = 0, 0.0
    for index, size in enumerate(cells.tolist()):
        if held and held + size > _HELD_CELLS:
            yield groups[start:index]
            start, held = index, 0.0
        held += size
    if len(groups):
        yield groups[start:]


@dataclass(frozen=True)
class _InGroup:
    by: Sequence[str]
    keys: Texts
    within: Condition | None

    @property
    def selection(self) -> Selection:
        own = self.within.selection if self.within else Selection()
        return Selection(own.numbers, list(dict.fromkeys([*own.labels, *self.by])))

    @property
    def levels(self) -> Mapping[str, Texts]:
        return {}

    def holds(self, rows: Rows) -> Mask:
        found = np.asarray(pc.is_in(joint_labels(self.by, rows), self.keys))
        return found & self.within.holds(rows) if self.within else found


def _on_worker[Result](job: Callable[[Runner], Result], dataset: Dataset) -> Result:
    return job(Threads(dataset, Clock()))


def _with_rows_held[Result](
    job: Job[Result], spec: ModelSpec, keys: Texts, runner: Runner
) -> list[Result]:
    where = _InGroup(spec.by, keys, None)
    rows = runner.run(Pass(spec.selection, partial(_picked, where), Rows.joined, backlog=1 << 40))
    group = np.asarray(pc.index_in(joint_labels(spec.by, rows), keys))
    ends = np.cumsum(np.bincount(group, minlength=len(keys)))
    return [
        job(Threads(HeldRows(runner.dataset, rows.take(members)), runner.clock), spec)
        for members in np.split(np.argsort(group, kind="stable"), ends[:-1])
    ]


def _picked(where: _InGroup, rows: Rows, numbering: Numbering) -> Rows:
    numbering(len(rows))
    return rows.take(np.flatnonzero(where.holds(rows))).detached()


def _fit_alone(plan: Plan, runner: Runner, spec: ModelSpec) -> Outcome:
    return outcome_of(lambda: attempt(read_spec(runner, plan, spec), plan, runner))


def outcome_of(fitting: Callable[[], Outcome]) -> Outcome:
    """Runs one group's fit, and turns its error into a message so that the other groups go on."""
    try:
        return fitting()
    except (DataError, UsageError) as error:
        return str(error), None
    except NoAnswer as error:
        return str(error), str(error)


def _gathered(
    by: Sequence[str], keys: Texts, members: Members, noticed: Mapping[str, Mask]
) -> Iterator[Notice]:
    """Each kind of notice once, with the groups that have it."""

    def notices_of(group: int) -> list[Notice]:
        member = members[group]
        return [warning("group-failed", member)] if isinstance(member, str) else member.notices

    kinds = {code: set(np.flatnonzero(groups).tolist()) for code, groups in noticed.items()}
    for group in members.alone:
        for notice in notices_of(group):
            kinds.setdefault(notice.code, set()).add(group)
    kinds.pop("rows-dropped", None)  # which is told for all the rows together
    for code, groups in sorted(kinds.items()):
        if groups:
            first = next(notice for notice in notices_of(min(groups)) if notice.code == code)
            yield replace(first, message=_for_groups(by, keys, groups, first.message))


def _for_groups(by: Sequence[str], keys: Texts, groups: Collection[int], message: str) -> str:
    """A message about the first of some groups, which names the others."""
    names = [key.replace(JOINT, "/") or "(blank)" for key in keys.take(sorted(groups)).to_pylist()]
    which = f"In {count(len(names), 'group')} ({listing(names, 4)}). For {names[0]}"
    return f"{f'For {"/".join(by)}={names[0]}' if len(names) == 1 else which}: {message}"
