"""Gives each level of a category one spelling."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.arrays import Texts
from linfit.data.texts import end_to_end, matches

# A saved model finds its levels by the rules of its own format. In version 1, 1.0 is not 1 and a
# null is NA. In version 2, 1.50 is not 1.5, and each spelling of a time is a level of its own.
SPELLING = 3

_WHOLE = "-?(?:0|[1-9][0-9]*)"  # with a leading 0, it is a code
_DAY, _CLOCK = "[0-9]{4}-[0-9]{2}-[0-9]{2}", "[0-9]{2}:[0-9]{2}"
_NUMBER_RULES = (
    (r"^(-?)\.([0-9]+)$", r"\10.\2"),
    (r"^(-?[0-9]+)\.0+$", r"\1"),
    (rf"^({_WHOLE}\.[0-9]*[1-9])0+$", r"\1"),
    (rf"^({_WHOLE}),00?$", r"\1"),  # three digits after a comma could be thousands
    (rf"^({_WHOLE},[1-9])0$", r"\1"),
    ("^-0$", "0"),
)
_TIME_RULES = (
    (f"^({_DAY})T({_CLOCK})", r"\1 \2"),
    (f"^({_DAY} {_CLOCK})($|[-+Z])", r"\1:00\2"),
    (rf"^((?:{_DAY} )?{_CLOCK}:[0-9]{{2}})(?:\.0+|(\.[0-9]*[1-9])0+)($|[-+Z])", r"\1\2\3"),
    (f"^({_DAY} [0-9:.]+[-+][0-9]{{2}})([0-9]{{2}})$", r"\1:\2"),
    (f"^({_DAY} [0-9:.]+)Z$", r"\1+00:00"),
    (f"^({_DAY}) 00:00:00$", r"\1"),
)
_MAY_DIFFER = f"^(?:-0$|-?[0-9]*[.,]|-?[0-9][eE][-+]|{_DAY}[ T]|{_CLOCK}:)"
# With neither a point nor a sign in its exponent, a cell such as 2E10 is a code.
_SCIENTIFIC = r"^-?[0-9](?:\.[0-9]+[eE][-+]?|[eE][-+])[0-9]{1,2}$"


def as_levels(cells: Texts, spelling: int = SPELLING) -> Texts:
    """Trims cells, and spells equal numbers and equal times alike.

    Plain ASCII words are passed through quickly.
    """
    cells = cells.fill_null("NA" if spelling == 1 else "") if cells.null_count else cells
    written = bytes(end_to_end(cells))
    codes = np.frombuffer(written, np.uint8)
    least, is_ascii = codes.min(initial=127), codes.max(initial=0) <= 127
    if least <= ord(" ") or not is_ascii:
        cells = pc.utf8_trim_whitespace(cells)
    if not is_ascii and matches(cells, r"[\pM\x{1100}-\x{11ff}\x{2126}-\x{212b}]").any():
        cells = pc.utf8_normalize(cells, "NFC")
    if spelling == 1:
        return cells
    if least <= ord("\r"):
        cells = pc.replace_substring(cells, "\r\n", "\n")
    if spelling == 2:
        return pc.replace_substring_regex(cells, *_NUMBER_RULES[1]) if b"." in written else cells
    has_marks = least <= ord(":") and any(mark in written for mark in b".,+-:")
    if not has_marks or not matches(cells, _MAY_DIFFER).any():
        return cells
    coded = pc.dictionary_encode(cells)
    levels = coded.dictionary
    is_figure = matches(levels, _MAY_DIFFER)
    figures = _without_exponents(levels.filter(is_figure))
    for rule in _NUMBER_RULES + _TIME_RULES * (b":" in written):
        figures = pc.replace_substring_regex(figures, *rule)
    return pc.replace_with_mask(levels, is_figure, figures).take(coded.indices)


def as_level(text: str) -> str:
    return str(as_levels(pa.array([text], pa.string()))[0].as_py())


def _without_exponents(figures: Texts) -> Texts:
    if not (is_scientific := matches(figures, _SCIENTIFIC)).any():
        return figures
    plain = [f"{Decimal(text):f}" for text in figures.filter(is_scientific).to_pylist()]
    return pc.replace_with_mask(figures, is_scientific, pa.array(plain))
