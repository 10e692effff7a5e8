"""Splits a formula at its bars, as fixest does: `y ~ x | firm + year | price ~ tax`."""

import re
from functools import cache
from typing import NamedTuple

from linfit.errors import UsageError

_PIECE = re.compile(r"\"[^\"]*\"|'[^']*'|`[^`]*`|.", re.DOTALL)


class Parts(NamedTuple):
    main: str
    absorbed: tuple[tuple[str, ...], ...] = ()  # each is a column's name, or several to cross
    instrumenting: str | None = None


@cache
def split_at_bars(formula: str) -> Parts:
    main, *rest = _split(formula, "|") if "|" in formula else [formula]
    instrumenting = rest.pop() if rest and len(_split(rest[-1], "~")) > 1 else None
    effects = [own.strip() for part in rest for own in _split(part, "+")]
    if len(rest) > 1 or not all(effects) or any(len(_split(part, "~")) > 1 for part in rest):
        raise UsageError(
            "--formula takes what to absorb after a bar, and instruments after the last bar, as in "
            "'y ~ x | firm + year | price ~ tax'. Either part may be left out."
        )
    crossed = (_split(effect, ":^") for effect in effects if effect != "0")
    return Parts(main, tuple(tuple(map(_name, names)) for names in crossed), instrumenting)


def _split(text: str, marks: str) -> list[str]:
    """At the marks that are outside any brackets and quotes."""
    parts, depth = [list[str]()], 0
    for piece in _PIECE.findall(text):
        depth += (piece == "(") - (piece == ")")
        if not depth and piece in marks:
            parts.append([])
        else:
            parts[-1].append(piece)
    return ["".join(part) for part in parts]


def _name(text: str) -> str:
    return re.sub(r"^(?:C|factor|as\.factor)\((.*)\)$", r"\1", text.strip()).strip().strip("`")
