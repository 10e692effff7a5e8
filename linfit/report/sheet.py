"""A table of text, and drawing it for a terminal of any width or as Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from linfit.notices import Notice
from linfit.report.text import markdown, shown

NOTICE_STYLES = {"note": "bold", "warning": "bold yellow"}
_NARROWEST_TEXT = 12
_NUMBER = re.compile(r"(?<!\S)\(?[-<]?\d[-+.,\de%)]{0,24}(?!\S)")


@dataclass(frozen=True)
class Sheet:
    title: str
    rows: Sequence[Sequence[str]]
    headers: Sequence[str] | None = None
    numbers: Sequence[int] = ()  # the columns that are aligned right, and never cut or wrapped
    optional: Sequence[Sequence[int]] = ()  # sets of columns to give up, in order, for room
    caption: str = ""
    styles: Sequence[str] = ()  # of each row's first cell

    @property
    def columns(self) -> list[tuple[str, ...]]:
        return list(zip(*([self.headers] if self.headers else []), *self.rows))

    @cached_property
    def extents(self) -> list[tuple[int, int]]:
        """For each column, the width of its longest line and of its longest number."""
        texts = ("\n".join(column) for column in self.columns)
        return [
            (max(map(cell_len, text.split("\n"))), max(map(len, _NUMBER.findall(text)), default=1))
            for text in texts
        ]

    def only(self, kept: Sequence[int]) -> "Sheet":
        return replace(
            self,
            rows=[[row[j] for j in kept] for row in self.rows],
            headers=self.headers and [self.headers[j] for j in kept],
            numbers=[at for at, j in enumerate(kept) if j in self.numbers],
            optional=(),
        )


def notice_sheets(notices: Sequence[Notice]) -> list[Sheet]:
    """Warnings come last, where the eye lands."""
    notices = sorted(notices, key=lambda notice: notice.level == "warning")
    rows = [[f"{n.level} [{n.code}]\n{n.message}"] for n in notices]
    styles = [NOTICE_STYLES[notice.level] for notice in notices]
    return [Sheet("Notices", rows, styles=styles)] if notices else []


def markdown_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(markdown, cells))} |"


def as_markdown(sheets: Iterable[Sheet]) -> str:
    lines = []
    for sheet in sheets:
        width = len(sheet.columns)
        rules = ["--:" if j in sheet.numbers else ":--" for j in range(width)]
        lines += [f"**{markdown(sheet.title)}**", ""] if sheet.title else []
        lines += map(markdown_row, (sheet.headers or [""] * width, rules, *sheet.rows))
        lines += ["", markdown(sheet.caption), ""] if sheet.caption else [""]
    return "\n".join(lines)


def draw(sheets: Iterable[Sheet], console: Console) -> None:
    safe = partial(shown, encoding=console.encoding)
    for sheet in sheets:
        rows = [list(map(safe, row)) for row in sheet.rows]
        sheet = replace(sheet, rows=rows, headers=sheet.headers and list(map(safe, sheet.headers)))
        if sheet.title:
            console.print(Text(safe(sheet.title), "bold"))
        for panel in _fitted(sheet, console.width):
            console.print(_table(panel, console.width), crop=False)
        if sheet.caption:
            console.print(Text(safe(sheet.caption), "dim"))


def _widths(sheet: Sheet, text_at_most: int) -> list[int]:
    """Text wraps to the limit, though never within a number."""
    return [
        widest if j in sheet.numbers else max(min(widest, text_at_most), number)
        for j, (widest, number) in enumerate(sheet.extents)
    ]


def _span(widths: Iterable[int]) -> int:
    return sum(width + 3 for width in widths) + 1


def _fitted(sheet: Sheet, room: int) -> Iterator[Sheet]:
    """Give up optional columns; then, if need be, continue in further tables."""
    kept, widths = list(range(len(sheet.columns))), _widths(sheet, max(room // 3, _NARROWEST_TEXT))
    for columns in sheet.optional:
        if _span(widths[j] for j in kept) > room:
            kept = [j for j in kept if j not in columns]
    widths, panel = _widths(sheet, _NARROWEST_TEXT), kept[:2]
    for j in kept[2:]:
        if _span(widths[at] for at in (*panel, j)) > room:
            yield sheet.only(panel)
            panel = kept[:1]
        panel.append(j)
    yield sheet.only(panel)


def _table(sheet: Sheet, room: int) -> Table:
    """Text columns fold to make room. If that is not enough, the table overruns the line."""
    limit = room
    while limit > 4 and _span(_widths(sheet, limit)) > room:
        limit -= max((_span(_widths(sheet, limit)) - room) // len(sheet.columns), 1)
    widths = _widths(sheet, max(limit, 4))
    table = Table(box=box.ROUNDED, border_style="dim", show_header=bool(sheet.headers))
    table.width, table.show_lines = _span(widths), bool(sheet.styles)
    for j, width in enumerate(widths):
        header = Text(sheet.headers[j] if sheet.headers else "")
        side = "right" if j in sheet.numbers else "left"
        table.add_column(header, justify=side, width=width, overflow="fold")  # type: ignore[arg-type]
    for index, row in enumerate(sheet.rows):
        cells = [Text(cell) for cell in row]
        if sheet.styles:
            cells[0].stylize(sheet.styles[index], 0, row[0].find("\n"))
        table.add_row(*cells)
    return table
