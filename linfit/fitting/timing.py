"""The passes that settle the order of the rows in time, before they are summed."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from linfit.accumulate.passes import Pass, Runner
from linfit.accumulate.serial import are_in_order
from linfit.data.dates import is_clock
from linfit.data.rows import Rows, Selection
from linfit.design.encoding import Numbering
from linfit.design.spec import ModelSpec
from linfit.design.timeline import step_name, survey_times
from linfit.errors import DataError, Misread
from linfit.notices import listing, note, option


def with_timeline(runner: Runner, spec: ModelSpec) -> ModelSpec:
    """The spec with its time's step, and with the lags among the columns that it reads."""
    assert spec.timing
    runner.dataset.allow_rereading(needed=True)
    column = spec.schema.by_name[spec.timing.time]
    timeline = survey_times(partial(_reduce, runner), spec.timing, column, spec.selection.where)
    timing, notices = timeline.timing, spec.notices
    if timing.lags and timing.step and not spec.timing.step:
        message = (
            f"Lags go by steps of {step_name(timing.step)} in {timing.time}. A row has none where "
            "that earlier time is absent, as at a gap or at the start of a series."
        )
        notices = [*notices, note("time-step", message)]
    selection = replace(spec.selection, derived=timeline if timing.lags else None)
    return replace(spec, timing=timing, timeline=timeline, selection=selection, notices=notices)


def _reduce[Result](
    runner: Runner,
    selection: Selection,
    job: Callable[[Rows], Result],
    merge: Callable[[Sequence[Result]], Result],
) -> Result:
    return runner.run(Pass(selection, partial(_unnumbered, job), merge))


def _unnumbered[Result](job: Callable[[Rows], Result], rows: Rows, _: Numbering) -> Result:
    return job(rows)


def check_file_order(runner: Runner, spec: ModelSpec) -> None:
    """Refuses --se hac without --time where the file's dates show that its order is not time's."""
    columns = (own for own in spec.schema.columns if own.kind == "date")
    names = [own.name for own in columns if not is_clock(own.date_format)]
    is_ordered = True
    with suppress(DataError):  # dates that cannot be read, and are not fitted, prove nothing
        is_ordered = not names or are_in_order(runner, spec, names)
    if not is_ordered:
        raise Misread(
            f"--se hac would follow the file's order, but its dates ({listing(names)}) are out of "
            f"order. Add {option('--time', names[0])}, and --panel COL if it holds several series."
        )
