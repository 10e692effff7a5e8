"""Tables for a terminal of any width, drawn by rich. No number is ever cut or wrapped."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import rich.table
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.text import Text

from linfit.report.table import Table
from linfit.report.text import shown

_NARROWEST_TEXT, _MANY_ROWS = 12, 250
_NUMBER = re.compile(r"(?<!\S)\(?[-<]?\d[-+.,\de%)]{0,24}(?!\S)")


def draw(tables: Iterable[Table], console: Console) -> None:
    safe = partial(shown, encoding=console.encoding)
    for table in tables:
        rows = [
            row if safe(text := "".join(row)) == text else list(map(safe, row))
            for row in table.rows
        ]
        table = replace(table, rows=rows, headers=table.headers and list(map(safe, table.headers)))
        if table.title:
            console.print(Text(safe(table.title), "bold"))
        for panel in _fitted(table, console.width):
            if len(panel.rows) > _MANY_ROWS and (lines := _unfolded(panel, console)):
                console.print(Segments(lines), crop=False)
            else:
                console.print(_table(panel, console.width), crop=False)
        if table.caption:
            console.print(Text(safe(table.caption), "dim"))


def _widths(extents: Sequence[tuple[int, int]], text_at_most: int) -> list[int]:
    """Text wraps to the limit, though never within a number."""
    return [max(min(widest, text_at_most), number) for widest, number in extents]


def _span(widths: Iterable[int]) -> int:
    return sum(width + 3 for width in widths) + 1


def _fitted(table: Table, room: int) -> Iterator[Table]:
    """Give up optional columns; then, if need be, continue in further tables."""
    extents = _extents(table)
    kept, widths = list(range(len(extents))), _widths(extents, max(room // 3, _NARROWEST_TEXT))
    for columns in table.optional:
        if _span(widths[j] for j in kept) > room:
            kept = [j for j in kept if j not in columns]
    widths, panel = _widths(extents, _NARROWEST_TEXT), kept[:2]
    for j in kept[2:]:
        if _span(widths[at] for at in (*panel, j)) > room:
            yield table.only(panel)
            panel = kept[:1]
        panel.append(j)
    yield table.only(panel)


def _table(table: Table, room: int) -> rich.table.Table:
    """Text columns fold to make room. If that is not enough, the table overruns the line."""
    limit, extents = room, _extents(table)
    while limit > 4 and (excess := _span(_widths(extents, limit)) - room) > 0:
        limit -= max(excess // len(extents), 1)
    widths = _widths(extents, max(limit, 4))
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


def _unfolded(table: Table, console: Console) -> list[Segment] | None:
    """The same picture, if no cell needs folding. rich's layout takes 15 µs for every cell."""
    widths = _widths(_extents(table), console.width)
    is_plain = not any("\n" in "".join(column) for column in table.columns)
    if _span(widths) > console.width or not is_plain or table.styles or table.rule_above:
        return None
    frame = box.ROUNDED.substitute(console.options)
    spans, side = [width + 2 for width in widths], frame.mid_vertical

    def line(cells: Iterable[str]) -> str:
        gaps = ((cell, " " * (width - cell_len(cell))) for cell, width in zip(cells, widths))
        padded = (gap + c if j in table.numbers else c + gap for j, (c, gap) in enumerate(gaps))
        return f"{side} {f' {side} '.join(padded)} {side}"

    head = [line(table.headers), frame.get_row(spans, "head")] if table.headers else []
    lines = frame.get_top(spans), *head, *map(line, table.rows), frame.get_bottom(spans)
    return [Segment("".join(f"{text}\n" for text in lines))]


def _extents(table: Table) -> list[tuple[int, int]]:
    """For each column, the width of its longest line and of its longest number."""
    texts = ["\n".join(column) for column in table.columns]
    longest = [max(map(len if text.isascii() else cell_len, text.split("\n"))) for text in texts]
    return [
        (widest, widest if j in table.numbers else max(map(len, _NUMBER.findall(text)), default=1))
        for j, (text, widest) in enumerate(zip(texts, longest))
    ]
