"""Reads under the opening's guess, and reads again if the whole input overturns it."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from linfit.accumulate.passes import Pass, Runner
from linfit.data.dataset import Dataset
from linfit.data.evidence import Findings
from linfit.data.rows import Condition, Rows, Selection
from linfit.design.condition import parse_condition
from linfit.design.encoding import Numbering
from linfit.errors import DataError, Misread
from linfit.notices import listing, option


def settled[Result](
    runner: Runner, attempt: Callable[[Runner], tuple[Result, Findings]], where: str | None = None
) -> tuple[Runner, Result]:
    """Repeats the attempt until its findings agree with how the input was read.

    Each round settles a column or a file, so it ends.
    """
    while True:
        try:
            result, findings = attempt(runner)
        except Misread as error:
            if not runner.dataset.can_reread():
                raise
            dataset, misread = _revised(runner, _survey(runner, error.column, where))
            if not misread:
                raise
        else:
            dataset, misread = _revised(runner, findings)
            if not misread:
                return runner, result
            if not dataset.can_reread():
                raise DataError(
                    f"Later rows show that {listing(misread)} was misread at first, and the pipe "
                    "was too long to keep. Give a file, or settle it with --decimal, "
                    f"--date-format, {option('--categorical', *misread[:8])} or --drop."
                )
        runner = runner.over(dataset)


def _revised(runner: Runner, findings: Findings) -> tuple[Dataset, list[str]]:
    if not findings.evidence and not findings.unjudged:
        return runner.dataset, []
    return runner.call(partial(Dataset.revised, findings=findings))


def _survey(runner: Runner, suspect: str | None, where: str | None) -> Findings:
    """A pass that only gathers evidence, and so cannot be stopped by a wrong guess."""
    dataset = runner.dataset
    names = {column.name: column for column in dataset.columns}
    unmarked = [name for name, c in names.items() if c.kind == "number" and c.decimal is None]
    watched = [*dataset.guesses(names), *unmarked, *filter(None, [suspect])]
    if where and watched:
        with suppress(Misread):  # unless it is the condition's own columns that are misread
            return gather_evidence(runner, watched, parse_condition(where, dataset.columns))
    return gather_evidence(runner, watched) if watched else Findings()


def gather_evidence(runner: Runner, names: list[str], where: Condition | None = None) -> Findings:
    selection = Selection(watched=list(dict.fromkeys(names)), where=where)
    findings = runner.run(Pass(selection, _findings, Findings.merge, size=Findings.sizes))
    return findings if any(found.rows for found in findings.evidence.values()) else Findings()


def _findings(rows: Rows, numbering: Numbering) -> Findings:
    numbering(len(rows))
    return rows.findings
