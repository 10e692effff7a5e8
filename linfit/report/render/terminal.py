"""Tables for a terminal of any width, drawn by rich. No number is ever cut or wrapped."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import rich.table
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from linfit.report.table import Table
from linfit.report.text import shown

_NARROWEST_TEXT = 12
_NUMBER = re.compile(r"(?<!\S)\(?[-<]?\d[-+.,\de%)]{0,24}(?!\S)")


def draw(tables: Iterable[Table], console: Console) -> None:
    safe = partial(shown, encoding=console.encoding)
    for table in tables:
        rows = [list(map(safe, row)) for row in table.rows]
        table = replace(table, rows=rows, headers=table.headers and list(map(safe, table.headers)))
        if table.title:
            console.print(Text(safe(table.title), "bold"))
        for panel in _fitted(table, console.width):
            console.print(_table(panel, console.width), crop=False)
        if table.caption:
            console.print(Text(safe(table.caption), "dim"))


def _widths(table: Table, text_at_most: int) -> list[int]:
    """Text wraps to the limit, though never within a number."""
    return [
        widest if j in table.numbers else max(min(widest, text_at_most), number)
        for j, (widest, number) in enumerate(_extents(table))
    ]


def _span(widths: Iterable[int]) -> int:
    return sum(width + 3 for width in widths) + 1


def _fitted(table: Table, room: int) -> Iterator[Table]:
    """Give up optional columns; then, if need be, continue in further tables."""
    kept, widths = list(range(len(table.columns))), _widths(table, max(room // 3, _NARROWEST_TEXT))
    for columns in table.optional:
        if _span(widths[j] for j in kept) > room:
            kept = [j for j in kept if j not in columns]
    widths, panel = _widths(table, _NARROWEST_TEXT), kept[:2]
    for j in kept[2:]:
        if _span(widths[at] for at in (*panel, j)) > room:
            yield table.only(panel)
            panel = kept[:1]
        panel.append(j)
    yield table.only(panel)


def _table(table: Table, room: int) -> rich.table.Table:
    """Text columns fold to make room. If that is not enough, the table overruns the line."""
    limit = room
    while limit > 4 and _span(_widths(table, limit)) > room:
        limit -= max((_span(_widths(table, limit)) - room) // len(table.columns), 1)
    widths = _widths(table, max(limit, 4))
    drawn = rich.table.Table(box=box.ROUNDED, border_style="dim", show_header=bool(table.headers))
    drawn.width, drawn.show_lines = _span(widths), bool(table.styles)
    for j, width in enumerate(widths):
        header = Text(table.headers[j] if table.headers else "")
        side = "right" if j in table.numbers else "left"
        drawn.add_column(header, justify=side, width=width, overflow="fold")  # type: ignore[arg-type]
    for index, row in enumerate(table.rows):
        cells = [Text(cell) for cell in row]
        if table.styles:
            cells[0].stylize(table.styles[index], 0, row[0].find("\n"))
        drawn.add_row(*cells, end_section=index + 1 == table.rule_above)
    return drawn


def _extents(table: Table) -> list[tuple[int, int]]:
    """For each column, the width of its longest line and of its longest number."""
    texts = ("\n".join(column) for column in table.columns)
    return [
        (max(map(cell_len, text.split("\n"))), max(map(len, _NUMBER.findall(text)), default=1))
        for text in texts
    ]
