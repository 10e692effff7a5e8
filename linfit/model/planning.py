"""Decides, from the shape and the memory at hand, how the data is summarised and solved."""

from dataclasses import dataclass
from typing import Literal

from linfit import memory
from linfit.design.passes import Runner
from linfit.errors import DataError, UsageError
from linfit.notices import count
from linfit.options import Options
from linfit.parallel import cores

DIAGNOSIS_TERMS = 500  # up to here descent shares the factorisation, and models keep intervals
NORMAL_TERMS = 3000  # beyond this, descent is the quicker
_EXACT_COLUMNS = 128  # beyond this, extended precision is spent only if conditioning calls for it


@dataclass(frozen=True)
class Plan:
    exact: bool  # whether sums are made in extended precision
    hold_rows: bool  # whether the dense columns are kept instead of their products


def normal_shortfall(terms: int, copies: int = 8) -> str | None:
    """Why the normal equation's n × n arrays would not fit in memory, if they would not."""
    needed = 8 * terms**2 * copies
    if needed < 1 << 26 or needed < (free := memory.available()):
        return None
    return (
        f"{count(terms, 'term')} need about {memory.describe(needed)} of memory, "
        f"and {memory.describe(free)} is available"
    )


def choose_method(terms: int, options: Options) -> tuple[Literal["normal", "gd"], str | None]:
    """The method, and the reason if the choice was ours."""
    if options.method == "gd":
        return "gd", None
    shortfall = normal_shortfall(terms)
    if options.method == "normal":
        if shortfall:
            raise DataError(
                f"The normal equation cannot run here: {shortfall}. "
                "Use --method gd, which never forms the n × n matrix."
            )
        return "normal", None
    if any(setting is not None for setting in (options.init, options.iterations, options.tol)):
        return "gd", "its options were given"
    if shortfall:
        return "gd", f"the normal equation is out of reach: {shortfall}"
    if terms > NORMAL_TERMS:
        return "gd", f"it is the quicker at {count(terms, 'term')}"
    return "normal", f"it is exact, and quick at {count(terms, 'term')}"


def check_options_apply(terms: int, options: Options) -> None:
    """Refuse what cannot be done with this many terms, or with more."""
    if choose_method(terms, options)[0] == "normal" or terms <= DIAGNOSIS_TERMS:
        return
    if options.robust:
        raise UsageError(
            f"Descent on more than {DIAGNOSIS_TERMS} terms has no standard errors, and there are "
            f"at least {terms:,}. Leave out --se and --cluster, or try --method normal."
        )
    if options.cv and not options.ridge and terms > NORMAL_TERMS:
        raise UsageError(
            f"With {terms:,} terms or more, --cv cannot tell which held-out rows the other folds "
            "determine. Add --ridge, under which every row can be scored."
        )


def make_plan(runner: Runner, dense: int, terms: int, options: Options) -> Plan:
    """For so many dense columns, and at least so many terms."""
    size = runner.table.size
    if options.cv and size is not None and options.cv > size / 2:
        raise DataError(f"{options.cv:,} folds need as many rows. Use a smaller --cv.")
    hold_rows = dense > DIAGNOSIS_TERMS and choose_method(dense, options)[0] == "gd"
    # Every fold of every block in flight has products of its own.
    shortfall = normal_shortfall(dense, copies=options.folds * (cores() + 5))
    if hold_rows and not shortfall and dense <= NORMAL_TERMS:  # either would do; rows are quicker
        hold_rows = runner.is_local and 8 * (size or 0) < memory.available()
    if hold_rows and not runner.is_local:
        raise UsageError(
            f"Descent on {dense:,} numeric terms keeps the rows in one machine's memory, so it "
            "cannot run on a cluster. Leave out --scheduler, or use --method normal."
        )
    if shortfall and not hold_rows:
        raise DataError(f"XᵀX cannot be formed here: {shortfall}. Use --method gd, or fewer folds.")
    exact = dense <= _EXACT_COLUMNS and terms <= NORMAL_TERMS
    return Plan(exact, hold_rows)
