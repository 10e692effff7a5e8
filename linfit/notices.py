"""Notices as data, and the small phrases that messages are built from."""

import shlex
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from linfit.errors import LinfitWarning, NoAnswer


@dataclass(frozen=True)
class Notice:
    """A `note` tells of a decision. A `warning` means that the answer may mislead."""

    code: str
    level: Literal["note", "warning"]
    message: str

    @property
    def topic(self) -> str:
        """The message up to its place in brackets: a fault that recurs is told once."""
        return self.message.rpartition("(")[0] or self.message


def note(code: str, message: str) -> Notice:
    return Notice(code, "note", message)


def warning(code: str, message: str) -> Notice:
    return Notice(code, "warning", message)


def strict_failure(notices: Iterable[Notice]) -> str | None:
    """Why --strict fails on these notices, if it does."""
    codes = dict.fromkeys(notice.code for notice in notices if notice.level == "warning")
    return f"--strict makes a warning a failure: {', '.join(codes)}." if codes else None


def pass_on(notices: Sequence[Notice], strict: bool = False) -> None:
    """Give a Python caller the warnings, since it sees no report."""
    if strict and (failure := strict_failure(notices)):
        raise NoAnswer(failure)
    for notice in notices:
        if notice.level == "warning":
            warnings.warn(f"{notice.code}: {notice.message}", LinfitWarning, stacklevel=3)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(items: Sequence[str], most: int = 8) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def excerpt(value: str) -> str:
    """A cell's text, quoted and short enough for a message."""
    return repr(value if len(value) <= 60 else value[:57] + "...")


def option(flag: str, *values: str) -> str:
    """An option as it can be pasted into a shell."""
    if any("," in value for value in values) and len(values) > 1:
        return " ".join(option(flag, value) for value in values)
    text = ",".join(values)
    joint = "=" if text.startswith("-") and flag.startswith("--") else " "
    return flag + joint + shlex.quote(text)
