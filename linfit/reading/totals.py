"""Recognises the rows of totals that spreadsheets put under a table."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

LOOKED_AT = 12  # rows from the end
_TOTAL = re.compile(
    r"(.+ )?(grand|sub)?-?total[es]?\b.*|(totaal|sum|summe|somme|suma|gesamt\w*)(\W*|\s*\(.*\)\W*)",
    re.IGNORECASE,
)
_AVERAGE = re.compile(r"(average|avg|mean|all)\W*", re.IGNORECASE)  # these can be levels too
_STATISTIC = re.compile(r"(count|n|median|m(in|ax)(imum)?|sd|st(d|dev))\W*", re.IGNORECASE)


def label_of(cells: Sequence[str]) -> str:
    return next(filter(None, cells), "")


def is_total(label: str) -> bool:
    return bool(_TOTAL.fullmatch(label))


def may_be_summary(label: str) -> bool:
    return any(pattern.fullmatch(label) for pattern in (_TOTAL, _AVERAGE, _STATISTIC))


def recurring_labels(rows: Sequence[Sequence[str]]) -> frozenset[str]:
    """Words such as Average that label several rows, and so are data."""
    labels = Counter(filter(may_be_summary, map(label_of, rows)))
    return frozenset(label for label, uses in labels.items() if uses > 1 and not is_total(label))


def trailing_totals(rows: Sequence[Sequence[str]], ordinary: Collection[str]) -> list[int]:
    """Which of a file's last rows are summaries. Max or Count is one only beside a total."""
    run: dict[int, str] = {}
    for index in reversed(range(len(rows))):
        label = label_of(rows[index])
        if may_be_summary(label) and label not in ordinary:
            run[index] = label
        elif sum(map(bool, rows[index])) > 1 or len(rows[index]) == 1:  # more than a footnote
            break
    return sorted(run) if any(not _STATISTIC.fullmatch(label) for label in run.values()) else []
