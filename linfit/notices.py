"""Notices as data, and the small phrases that messages are built from."""

import shlex
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

from linfit.errors import LinfitWarning, NoAnswer

FIRST_SEEN = " First seen: "  # ends the message of a fault that may recur in every block
_MOST_OF_A_CODE = 10


@dataclass(frozen=True)
class Notice:
    """A `note` tells of a decision. A `warning` means that the answer may mislead."""

    code: str
    level: Literal["note", "warning"]
    message: str


@dataclass(frozen=True)
class Counted(Notice):
    """A notice about some rows, whose count adds up over blocks and files."""

    _template: str = ""  # with {} for the count
    _rows: int = 0
    _are_skipped: bool = False  # whether the rows were left out as no part of the table


def counted(notice: Notice, rows: int, first_seen: str = "", skipped: bool = False) -> Counted:
    ending = first_seen and f"{FIRST_SEEN}{first_seen}."
    message = notice.message.replace("{}", count(rows, "row"), 1) + ending
    return Counted(notice.code, notice.level, message, notice.message, rows, skipped)


def rows_skipped(notices: Iterable[Notice]) -> int:
    return sum(n._rows for n in notices if isinstance(n, Counted) and n._are_skipped)


def note(code: str, message: str) -> Notice:
    return Notice(code, "note", message)


def warning(code: str, message: str) -> Notice:
    return Notice(code, "warning", message)


def enforce(notices: Iterable[Notice], model: object = None) -> None:
    """Raises NoAnswer if any notice is a warning, as --strict asks."""
    if codes := dict.fromkeys(notice.code for notice in notices if notice.level == "warning"):
        raise NoAnswer(f"--strict makes a warning a failure: {', '.join(codes)}.", model)


def pass_on(notices: Sequence[Notice], strict: bool = False) -> None:
    """Give a Python caller the warnings, since it sees no report."""
    if strict:
        enforce(notices)
    for notice in notices:
        if notice.level == "warning":
            warnings.warn(f"{notice.code}: {notice.message}", LinfitWarning, stacklevel=3)


def distinct(notices: Iterable[Notice]) -> list[Notice]:
    """Merges the notices of a fault that recurs, keeping its first place, and keeps only a few of
    each code.
    """
    first: dict[str, Notice] = {}
    for notice in notices:
        if not isinstance(notice, Counted):
            first.setdefault(notice.message.partition(FIRST_SEEN)[0], notice)
        elif isinstance(earlier := first.get(template := notice._template), Counted):
            where = earlier.message.partition(FIRST_SEEN)[2].removesuffix(".")
            blank = Notice(notice.code, notice.level, template)
            first[template] = counted(
                blank, earlier._rows + notice._rows, where, notice._are_skipped
            )
        else:
            first[template] = notice
    told: Counter[str] = Counter()
    result = []
    for notice in first.values():
        told[notice.code] += 1
        if told[notice.code] <= _MOST_OF_A_CODE:
            result.append(notice)
    return result


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(items: Sequence[str], most: int = 8) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def excerpt(value: str) -> str:
    """A cell's text, quoted and short enough for a message."""
    return repr(value if len(value) <= 60 else value[:57] + "...")


def nearest(level: str, known: Sequence[str]) -> str | None:
    folded = {own.casefold(): own for own in known}
    return next((folded[near] for near in get_close_matches(level.casefold(), folded, 1)), None)


def suggestion(level: str, known: Sequence[str]) -> str:
    if (near := nearest(level, known)) is not None:
        return f"Did you mean {excerpt(near)}?"
    return f"It has {listing(sorted(map(excerpt, known)))}."


def option(flag: str, *values: str) -> str:
    """An option as it can be pasted into a shell."""
    if any("," in value for value in values) and len(values) > 1:
        return " ".join(option(flag, value) for value in values)
    text = ",".join(values)
    joint = "=" if text.startswith("-") and flag.startswith("--") else " "
    return flag + joint + shlex.quote(text)
