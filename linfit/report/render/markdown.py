"""Tables as Markdown."""

import re
from collections.abc import Iterable, Iterator

from linfit.report.table import Table
from linfit.report.text import printable


def render(tables: Iterable[Table]) -> Iterator[str]:
    for index, table in enumerate(tables):
        width = len(table.columns)
        lines = []
        if not table.continues:
            lines += [""] * (index > 0) + [f"**{_escaped(table.title)}**", ""] * bool(table.title)
            rules = ["--:" if j in table.numbers else "---" for j in range(width)]
            lines += map(_row, (table.headers or [""] * width, rules))
        lines += map(_row, table.rows)
        lines += ["", _escaped(table.caption)] if table.caption else []
        yield "".join(f"{line}\n" for line in lines)


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(_escaped, cells))} |"


def _escaped(text: str) -> str:
    escaped = re.sub(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))
    return escaped.replace("\n", "<br>")
