"""The words that nominate a row as a summary, and the shapes of headings and remarks."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.arrays import Mask, Texts
from linfit.data import dates, numbers
from linfit.data.texts import end_to_end, matches

# These patterns are run by both Python and Arrow, so they use only the syntax that the two share.
_TOTAL = (
    "(?:(?:grand|sub)[- ]?)?total(?:s|es?)?|totaal|sums?|(?:zwischen)?summe|somm[ae]|s[ou]ma"
    "|(?:ins)?gesamt[a-z]*|итого|всего|[合总總小][计計]"
)
_MEAN = "averages?|avg|means?|mittelwert|durchschnitt|moyenne|promedio|gemiddelde"
_EITHER = "all|overall"
_STATISTIC = (
    "count|n|median|mode|range|m(?:in|ax)(?:imum)?|r?sd|sem?|cv|var(?:iance)?"
    "|st(?:d|andard)?[. ]*(?:dev(?:iation)?|err(?:or)?)?"
)
_SUMMARY = f"{_TOTAL}|{_MEAN}|{_EITHER}"
_PUNCTUATION = "[- .:*#%=_()]"
_LETTERS = b"amtAMT"  # every ASCII word of _SUMMARY has one of these, and no number has
LONGEST_LABEL = 60  # characters. A longer cell is a sentence that happens to hold the word

_VALUE = re.compile(f"{numbers.EITHER_MARK}|{dates.PATTERN}")
MISSING = {marker.lower() for marker in numbers.MISSING}


def _at_either_end(words: str) -> str:
    return f"(?is)^{_PUNCTUATION}*(?:{words})(?:{_PUNCTUATION}.*)?$|{_at_end(words)}"


def _at_end(words: str) -> str:
    return rf"(?:^|{_PUNCTUATION})(?:{words})(?: *\(.*\))?{_PUNCTUATION}*$"


_NOMINATING = _at_either_end(_SUMMARY)
_IS_STATISTIC = f"(?i)^{_PUNCTUATION}*(?:{_STATISTIC}){_PUNCTUATION}*$"


class Claim(NamedTuple):
    """What a label says of its row. A statistic such as `SD` claims none of these."""

    sums: bool
    means: bool
    is_sure: bool  # as `East Total` is, where `Total Wine` could be a name


@lru_cache(1024)
def claim_of(label: str) -> Claim:
    return Claim(
        sums=bool(re.search(_at_either_end(f"{_TOTAL}|{_EITHER}"), label)),
        means=bool(re.search(_at_either_end(f"{_MEAN}|{_EITHER}"), label)),
        is_sure=bool(re.search(f"(?is){_at_end(_TOTAL)}|^(?:{_TOTAL}) for ", label)),
    )


def could_be_a_name(label: str) -> bool:
    """Whether it only begins like a total, as many a title or a shop's name does."""
    claim = claim_of(label)
    return claim.sums and not claim.is_sure and " " in label.strip()


def holds_summary_word(text: bytes, separator: str | None = None) -> bool:
    """A quick search of many cells at once. With a separator, the word must start or end a cell."""
    highest = np.frombuffer(text, np.uint8).max(initial=0)
    if highest < ord("A") or (highest < 128 and not any(letter in text for letter in _LETTERS)):
        return False
    pattern = f"(?:{_SUMMARY})"
    if separator:
        edge = rf'["\t\r\n{re.escape(separator)}]'
        pattern = rf"(?:^|{edge}){_PUNCTUATION}*{pattern}(?:{_PUNCTUATION}|{edge}|$)"
        pattern += rf"|{_PUNCTUATION}(?:{_SUMMARY})(?: *\(|{_PUNCTUATION}*(?:{edge}|$))"
    return bool(matches(pa.array([text], pa.binary()).view(pa.string()), f"(?i){pattern}")[0])


def nominate(cells: Texts) -> Mask:
    """Which cells label their row as a total or a mean."""
    if not holds_summary_word(bytes(end_to_end(cells))):
        return np.zeros(len(cells), bool)
    cells = cells.fill_null("")
    return matches(cells, _NOMINATING) & (np.asarray(pc.utf8_length(cells)) <= LONGEST_LABEL)


def name_statistics(cells: Texts) -> Mask:
    return matches(cells, _IS_STATISTIC)


def is_label(cell: str) -> bool:
    return bool(re.search(_NOMINATING, cell[: LONGEST_LABEL + 1]) or re.match(_IS_STATISTIC, cell))


def is_value(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell))


def is_wording(cell: str) -> bool:
    """Whether a cell is words or a period of years, and so not a number that was mistyped."""
    if cell.lower() in MISSING:
        return False
    is_period = re.fullmatch(r"\d{4} ?(?:[-–/]|to) ?\d\d(?:\d\d)?|\d{4}s", cell)
    has_words = re.match(r"(?!.?\d[\d.,]* ?\S{0,4}$).*?[^\W\d]{2}|[^\W\d]", cell, re.DOTALL)
    return bool(is_period or (has_words and not is_value(cell)) or re.fullmatch("[-=_*]{3,}", cell))


def is_marked(cell: str) -> bool:
    """Whether it starts as a footnote or a comment does."""
    return bool(re.match(r"[#*(†]\D|\w[\w ]*:(\s|$)", cell)) and cell.lower() not in MISSING
