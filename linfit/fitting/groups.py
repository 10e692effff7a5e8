"""One fit for each group. Plain groups are solved together, and the rest go through `fit` alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow.compute as pc

from linfit.accumulate.by_group import GroupSums, sum_groups
from linfit.accumulate.column_stats import ColumnStats
from linfit.accumulate.passes import Clock, Pass, Runner, Threads
from linfit.accumulate.settling import settled
from linfit.arrays import Ints, Mask, Texts
from linfit.data.dataset import Dataset, HeldRows
from linfit.data.evidence import Findings
from linfit.data.rows import Condition, Rows, Selection
from linfit.design.contrasts import sorted_order
from linfit.design.encoding import Numbering
from linfit.design.matrix import JOINT, joint_labels
from linfit.design.spec import ModelSpec, specify
from linfit.diagnostics.data import reading_notices
from linfit.errors import DataError, NoAnswer, UsageError
from linfit.fitting.batch import Batched
from linfit.fitting.fit import fit_regression
from linfit.fitting.plan import Plan
from linfit.fitting.reading import check_matched, read_spec
from linfit.model.grouped import GroupedModel, Member, Members
from linfit.notices import Notice, count, enforce, listing, warning
from linfit.options import FitOptions
from linfit.system import progress

_HELD_CELLS = 12_000_000  # of the groups that are in memory at once


def fit_groups(runner: Runner, options: FitOptions) -> GroupedModel:
    plan = Plan(options)
    runner.dataset.allow_rereading(needed=True)
    runner, (spec, stats, sums) = settled(
        runner, partial(_first_reading, plan), options.model.where
    )
    order = sorted_order(sums.keys, len(spec.by), spec.na)
    keys, sizes = sums.keys.take(order), sums.counts[:2, order].sum(axis=0)
    batched = None
    if len(sums.products) > 1 and len(keys) > plan.FEW_GROUPS:
        batched = Batched(runner.dataset, spec, sums, order, options)
    waiting = np.flatnonzero(~batched.is_sound) if batched else np.arange(len(keys))

    alone: dict[int, Member] = {}
    for batch in _batches(waiting, sizes[waiting] * len(spec.selection.columns)):
        progress.tell("Fitting groups", len(alone) / len(waiting))
        some = keys.take(batch)
        if sizes[batch].sum() * len(spec.selection.columns) > _HELD_CELLS:  # one, and large
            where = _InGroup(spec.by, some, spec.selection.where)
            streamed = replace(spec, selection=replace(spec.selection, where=where))
            alone[int(batch[0])] = _fit_alone(runner, plan, streamed)
        else:
            job = partial(_fit_held, plan, spec, some)
            found = job(runner) if runner.is_local else runner.call(partial(_on_worker, job))
            alone.update(zip(batch.tolist(), found))

    members = Members(len(keys), alone, batched)
    if len(alone) == len(keys) and all(isinstance(member, str) for member in alone.values()):
        raise DataError(f"No group could be fitted. For the first: {alone[0]}")
    notices = [*reading_notices(spec, stats), *_gathered(spec.by, keys, alone)]
    model = GroupedModel(list(spec.by), keys, members, notices)
    if options.strict:
        enforce(notices, model)
    return model


def _first_reading(
    plan: Plan, runner: Runner
) -> tuple[tuple[ModelSpec, ColumnStats, GroupSums], Findings]:
    spec = specify(runner.dataset, plan.options)
    stats, sums = sum_groups(runner, spec, plan.can_batch(spec.design))
    stats.check_accounts()
    check_matched(runner, spec, stats)
    return (replace(spec, selection=spec.unwatched), stats, sums), stats.findings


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


def _on_worker(job: partial[list[Member]], dataset: Dataset) -> list[Member]:
    return job(Threads(dataset, Clock()))


def _fit_held(plan: Plan, spec: ModelSpec, keys: Texts, runner: Runner) -> list[Member]:
    where = _InGroup(spec.by, keys, None)
    rows = runner.run(Pass(spec.selection, partial(_picked, where), Rows.joined, backlog=1 << 40))
    group = np.asarray(pc.index_in(joint_labels(spec.by, rows), keys))
    ends = np.cumsum(np.bincount(group, minlength=len(keys)))
    return [
        _fit_alone(Threads(HeldRows(runner.dataset, rows.take(members)), runner.clock), plan, spec)
        for members in np.split(np.argsort(group, kind="stable"), ends[:-1])
    ]


def _picked(where: _InGroup, rows: Rows, numbering: Numbering) -> Rows:
    numbering(len(rows))
    return rows.take(np.flatnonzero(where.holds(rows))).detached()


def _fit_alone(runner: Runner, plan: Plan, spec: ModelSpec) -> Member:
    try:
        model = fit_regression(runner, plan, read_spec(runner, plan, replace(spec, notices=[])))
    except (DataError, NoAnswer, UsageError) as error:
        return str(error)
    return replace(
        model, notices=[n for n in model.notices if n.code not in ("rows-excluded", "absent-level")]
    )


def _gathered(by: Sequence[str], keys: Texts, members: dict[int, Member]) -> Iterator[Notice]:
    """Each kind of notice once, with the groups that have it."""
    kinds: dict[str, list[tuple[int, Notice]]] = {}
    for index, member in sorted(members.items()):
        failure = [warning("group-failed", member)] if isinstance(member, str) else member.notices
        for code, notice in {notice.code: notice for notice in failure}.items():
            kinds.setdefault(code, []).append((index, notice))
    for code, found in kinds.items():
        if code != "rows-dropped":  # which is told for all the rows together
            names = [keys[index].as_py().replace(JOINT, "/") or "(blank)" for index, _ in found]
            which = f"In {count(len(names), 'group')} ({listing(names, 4)}). For {names[0]}"
            lead = f"For {'/'.join(by)}={names[0]}" if len(names) == 1 else which
            yield replace(found[0][1], message=f"{lead}: {found[0][1].message}")
