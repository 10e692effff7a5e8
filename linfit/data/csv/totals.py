"""Recognises the rows of totals that spreadsheets put under a table."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

LOOKED_AT = 12  # rows from the end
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


def label_of(cells: Sequence[str]) -> str:
    return next(filter(None, cells), "")


def is_total(label: str) -> bool:
    return bool(_SURE_TOTAL.fullmatch(label) or _TOTAL.fullmatch(label))


def may_be_summary(label: str) -> bool:
    return is_total(label) or bool(_AVERAGE.fullmatch(label) or _STATISTIC.fullmatch(label))


def recurring_labels(rows: Sequence[Sequence[str]]) -> frozenset[str]:
    """Words such as Average that label several rows, not beside totals, and so are data."""
    labels = ["", *map(label_of, rows), ""]
    apart = (
        label
        for above, label, below in zip(labels, labels[1:], labels[2:])
        if may_be_summary(label) and not any(map(is_total, (above, label, below)))
    )
    return frozenset(label for label, uses in Counter(apart).items() if uses > 1)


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
    anchors = [
        index
        for index, label in run.items()
        if (_SURE_TOTAL.fullmatch(label) if sure else not _STATISTIC.fullmatch(label))
    ]
    # Above the totals, SD or SE is more likely the last state or country.
    return sorted(i for i in run if anchors and (i >= min(anchors) or len(run[i]) > 2))


def subtotal_pattern(separator: str) -> str:
    """A record with numbers, whose first filled cell is like `East Total` or `Total for East`."""
    mark = re.escape(separator)
    label = rf"(?:[^{mark}]* )?{_BARE_TOTAL}(?: for [^{mark}]*)?[^\pL\pN{mark}]*"
    return rf'(?i)^[{mark}" ]*{label}{mark}.*[0-9]'
