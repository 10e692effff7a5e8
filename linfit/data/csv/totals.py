"""Recognises by their labels the totals and remarks that people put under a table."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

LOOKED_AT = 40  # rows from the end
_BARE_TOTAL = "(?:grand|sub)?-?total[es]?"
_SURE_TOTAL = re.compile(
    rf"((.+ )?{_BARE_TOTAL}|totaal|sum|summe|somme|suma|gesamt\w*)(\W*|\s*\(.*\)\W*)", re.IGNORECASE
)
# These can be names and levels too.
_TOTAL = re.compile(rf"(.+ )?{_BARE_TOTAL}\b.*", re.IGNORECASE)
_AVERAGE = re.compile(r"(average|avg|mean|all|overall)\W*", re.IGNORECASE)
_STATISTIC = re.compile(
    r"\W*(count|n|median|mode|range|m(in|ax)(imum)?|r?sd|sem?|cv|var(iance)?"
    r"|st(d|andard)?[. ]*(dev(iation)?|err(or)?)?)\W*",
    re.IGNORECASE,
)


SUBTOTAL = rf"(?:[^{{0}}]* )?{_BARE_TOTAL}(?: for [^{{0}}]*)?"  # such as `East Total`
SUMMARY = f"{SUBTOTAL}|totaal|sum|summe|somme|suma|gesamt|average|avg|mean|all|overall"


@dataclass(frozen=True)
class Totals:
    """What is known of the rows with such labels."""

    subtotals: frozenset[int] = frozenset()  # their lines
    ordinary: frozenset[str] = frozenset()  # labels that are data here
    levels: frozenset[str] = frozenset()  # those of them that a model vouches for
    are_judged: bool = False  # in the whole file


class Closing(NamedTuple):
    """Records that close a table, and are not data."""

    totals: list[int]
    remarks: list[int]


def is_subtotal(label: str) -> bool:
    return bool(re.fullmatch(SUBTOTAL.format("\0") + r"\W*", label, re.IGNORECASE))


def label_of(cells: Sequence[str]) -> str:
    return next(filter(None, cells), "")


def is_total(label: str) -> bool:
    return bool(_SURE_TOTAL.fullmatch(label) or _TOTAL.fullmatch(label))


def may_be_summary(label: str) -> bool:
    return is_total(label) or bool(_AVERAGE.fullmatch(label) or _STATISTIC.fullmatch(label))


def trailing_totals(
    rows: Sequence[Sequence[str]], ordinary: Collection[str], sure: bool
) -> list[int]:
    """Which of a table's last rows are summaries. Max or Count is one only beside a total.

    If we must be `sure`, so is Average or Total Wine.
    """
    run: dict[int, str] = {}
    for index in reversed(range(len(rows))):
        label = label_of(rows[index])
        if may_be_summary(label) and label not in ordinary:
            run[index] = label
        elif sum(map(bool, rows[index])) > 1 or len(rows[index]) == 1:  # more than a footnote
            break
    uses = Counter(run.values())
    run = {index: label for index, label in run.items() if uses[label] == 1}
    anchors = [
        index
        for index, label in run.items()
        if (_SURE_TOTAL.fullmatch(label) if sure else not _STATISTIC.fullmatch(label))
    ]
    # Above the totals, SD or SE is more likely the last state or country.
    return sorted(i for i in run if anchors and (i >= min(anchors) or len(run[i]) > 2))


def labelled(label: str, separator: str) -> str:
    """A pattern for a record with numbers, whose first filled cell is such a label."""
    mark = re.escape(separator)
    return rf'(?i)^[{mark}" ]*(?:{label.format(mark)})[^\pL\pN{mark}]*{mark}.*[0-9]'
